//! Finds the links that a `replace` is about. The ledger knows only dead links, so the site is crawled for the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use sitemend_audit::{AuditPlan, LinkSearch, LinkVerdict, PageReadError, Site};
use sitemend_base::address::without_fragment;
use sitemend_base::document::DocumentId;
use sitemend_base::error::UserError;
use sitemend_base::wording::short_address;
use sitemend_ledger::{Ledger, LinkTask, ManualOverride, TrackedOccurrence};
use sitemend_page::{Link, Page, name_of};
use sitemend_stores::{Store, StoreError};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::AddressChange;
use crate::addresses::ensure_answers_200;
use crate::healer::LinkTasksByPage;
use crate::lanes::post::link_tasks::edits::needs_change;
use crate::removed_links::{add_task, standing_removals};

pub(super) struct AddressSearch<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    store: &'a dyn Store,
    change: &'a AddressChange,
    /// Whether each new address answers.
    answering: BTreeMap<Url, bool>,
    /// Whether each old page of the site is dead.
    dead: BTreeMap<Url, bool>,
    /// Several addresses may show one document, which gets one bug.
    documents: BTreeSet<DocumentId>,
    results: AddressSearchResults,
}

#[derive(Default)]
pub(super) struct AddressSearchResults {
    pub tasks: LinkTasksByPage,
    /// The pages that show the address more often than their own document has it.
    pub unwritable_pages: Vec<String>,
    /// What is wrong with each new address that does not answer.
    pub refused_addresses: Vec<String>,
    /// Each page that gave no answer, with the reason.
    pub unread_pages: Vec<String>,
    /// Why the crawl did not reach the whole site, if it did not.
    pub crawl_limits: Vec<String>,
}

impl<'a> AddressSearch<'a> {
    pub(super) fn new(site: &'a Site, ledger: &'a Ledger, store: &'a dyn Store, change: &'a AddressChange) -> Self {
        let (answering, dead, documents, results) = Default::default();
        Self { site, ledger, store, change, answering, dead, documents, results }
    }

    pub(super) fn into_results(self) -> AddressSearchResults {
        self.results
    }

    pub(super) async fn run(&mut self, is_dry_run: bool) -> Result<()> {
        let mut pages = Vec::from_iter(self.crawl().await?);
        // The shortest address of a document is its own.
        pages.sort_by_key(String::len);
        for page in pages {
            self.search_page(page).await?;
        }
        self.results.unwritable_pages.sort();
        for removal in standing_removals(&self.site.config, self.ledger, is_dry_run)? {
            let Some(new) = self.change.apply(&removal.link.address) else { continue };
            if let Some(page) = removal.page(self.site, self.ledger).await? {
                let task = removal.to_occurrence(new.clone(), self.message(&new));
                self.add(page, &removal.link.address, task).await;
            }
        }
        Ok(())
    }

    /// Returns the names of the pages that show the address. It asks no other host.
    async fn crawl(&mut self) -> Result<BTreeSet<String>> {
        let change = self.change.clone();
        let search = Arc::new(LinkSearch::new(move |address| {
            address.contains(change.old.host_str().unwrap_or_default())
                && address.parse().is_ok_and(|address| change.apply(&address).is_some())
        }));
        // A page with a bug about the address may no longer be linked to.
        let is_wanted =
            |tracked: &TrackedOccurrence| tracked.url().is_some_and(|url| self.change.apply(&url).is_some());
        let bugs = self.ledger.bugs(|bug| bug.present_occurrences().any(is_wanted))?;
        let plan = AuditPlan {
            seeds: bugs.iter().map(|bug| bug.url(self.site.config.url())).collect(),
            checks_links: false,
            takes_journeys: false,
            refuses_other_origin: true,
            link_search: Some(search.clone()),
            ..AuditPlan::default()
        };
        let audit = self.site.audit(plan, CancellationToken::new()).await?;
        if let Some(failure) = audit.failure {
            let cause = format!("the site is not healthy: {}", failure.reason);
            bail!(UserError::new(cause, "Nothing was written. Run the command again once the site is back."));
        }
        if !audit.report.summary.complete {
            self.results.crawl_limits = audit.report.notices;
            self.results.crawl_limits.push("Not every page was searched.".into());
        }
        let unread =
            audit.report.unverified.iter().filter(|page| page.target.starts_with(self.site.scope().root().as_str()));
        let site = self.site.config.url().as_str();
        self.results.unread_pages =
            unread.map(|page| format!("{} ({})", short_address(&page.target, site), page.reason)).collect();
        Ok(search.take_pages())
    }

    async fn search_page(&mut self, name: String) -> Result<()> {
        let public = match read_page(self.site, &name).await {
            Ok(public) => public,
            Err(PageReadError::Gone(_)) => return Ok(()),
            Err(why) => {
                self.results.unread_pages.push(format!("{name} ({why})"));
                return Ok(());
            }
        };
        let shown = links_in(&public, self.change).count();
        if shown == 0 {
            return Ok(());
        }
        let document = async { self.store.read(&self.store.locate(&public).await?).await };
        let (id, source) = match document.await {
            Ok(document) => (
                Some(document.id.clone()),
                Page::stored(public.url.clone(), document.text().into(), document.syntax).ok(),
            ),
            Err(StoreError::Refused(_)) => (None, None),
            Err(error @ StoreError::Setup(_)) => return Err(error.into()),
            Err(why) => {
                self.results.unread_pages.push(format!("{name} ({why})"));
                return Ok(());
            }
        };
        if id.is_some_and(|id| !self.documents.insert(id)) {
            return Ok(());
        }
        let mut stored = 0;
        if let Some(source) = &source {
            for (link, new) in links_in(source, self.change) {
                let (old, message) = (source.address(link), self.message(&new));
                let (line, column) = source.line_and_column(link.span.start);
                let task = TrackedOccurrence::of_task(LinkTask::new(new), &old, message);
                let task = TrackedOccurrence { line, column, excerpt: source.link_excerpt(link), ..task };
                self.add(public.name().into(), &old, task).await;
                stored += 1;
            }
        }
        if shown > stored {
            self.results.unwritable_pages.push(name);
        }
        Ok(())
    }

    fn message(&self, new: &Url) -> String {
        format!("to be replaced with {}", short_address(new.as_str(), self.site.config.url().as_str()))
    }

    /// Adds the task for the links to `old`, unless their new address does not answer.
    async fn add(&mut self, page: String, old: &Url, mut tracked: TrackedOccurrence) {
        let Some(task) = &mut tracked.task else { return };
        if self.answers(without_fragment(&task.new)).await {
            task.moved = self.known_move(old).await;
            tracked.order = Some(ManualOverride::Retarget(task.new.clone()));
            add_task(self.results.tasks.entry(page).or_default(), tracked);
        }
    }

    async fn answers(&mut self, address: Url) -> bool {
        if !self.answering.contains_key(&address) {
            let refusal = ensure_answers_200(self.site, &address).await.err();
            self.answering.insert(address.clone(), refusal.is_none());
            self.results.refused_addresses.extend(refusal.map(|why| why.to_string()));
        }
        self.answering[&address]
    }

    /// Returns the move that the order stands for, if `old` is a dead address of the site.
    async fn known_move(&mut self, old: &Url) -> Option<(String, Url)> {
        let (old, new) = self.change.moved_page(old).filter(|(old, _)| self.site.scope().is_own_host(old))?;
        if !self.dead.contains_key(&old) {
            self.dead.insert(old.clone(), matches!(self.site.check_link(&old).await, LinkVerdict::Dead { .. }));
        }
        self.dead[&old].then(|| (name_of(&old).into(), new))
    }
}

impl AddressSearchResults {
    /// Looks at the unwritable pages again, and keeps those that still show the address.
    pub(super) async fn drop_pages_that_changed(&mut self, site: &Site, change: &AddressChange) {
        let mut kept = Vec::new();
        for name in &self.unwritable_pages {
            if !read_page(site, name).await.is_ok_and(|page| links_in(&page, change).next().is_none()) {
                kept.push(name.clone());
            }
        }
        self.unwritable_pages = kept;
    }
}

async fn read_page(site: &Site, name: &str) -> Result<Page, PageReadError> {
    // The name is appended, since joining would read `//a` as a host.
    let url = Url::parse(&format!("{}{name}", &site.config.url()[..Position::BeforePath]));
    site.read_page(&url.map_err(|why| PageReadError::Failed(why.to_string()))?, false).await
}

/// Lists the page's links that are to change, each with its new address.
fn links_in<'p>(page: &'p Page, change: &AddressChange) -> impl Iterator<Item = (&'p Link, Url)> {
    let changed = page.links.iter().filter_map(|link| Some((link, change.apply(&page.address(link))?)));
    changed.filter(|(link, new)| needs_change(page, link, new))
}
