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
use sitemend_stores::{DocumentRole, Store, StoreError, StoreResult, StoredDocument};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::AddressChange;
use crate::addresses::ensure_answers_200;
use crate::healer::LinkTasksByPage;
use crate::lanes::post::link_tasks::edits::needs_change;
use crate::places::{DefectExtent, PlaceFinder, Sought};
use crate::removed_links::{add_task, standing_removals};
use crate::source_parsing::ThemeFrame;

pub(super) struct AddressSearch<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    store: Arc<dyn Store>,
    places: PlaceFinder<'a>,
    change: &'a AddressChange,
    /// Whether each new address answers.
    answering: BTreeMap<Url, bool>,
    /// Whether each old page of the site is dead.
    dead: BTreeMap<Url, bool>,
    /// Several addresses may show one document or place, which gets one bug.
    documents: BTreeSet<DocumentId>,
    results: AddressSearchResults,
}

#[derive(Default)]
pub(super) struct AddressSearchResults {
    pub tasks: LinkTasksByPage,
    /// The pages that show the address more often than any place that sitemend may write has it.
    pub unwritable_pages: Vec<String>,
    /// Each place that has the address and may not be written, with the reason and its editor.
    pub held_places: BTreeSet<String>,
    /// What is wrong with each new address that does not answer.
    pub refused_addresses: Vec<String>,
    /// Each page that gave no answer, with the reason.
    pub unread_pages: Vec<String>,
    /// Why the crawl did not reach the whole site, if it did not.
    pub crawl_limits: Vec<String>,
}

impl<'a> AddressSearch<'a> {
    pub(super) fn new(site: &'a Site, ledger: &'a Ledger, store: Arc<dyn Store>, change: &'a AddressChange) -> Self {
        let (answering, dead, documents, results) = Default::default();
        let places = PlaceFinder::new(site, Some(store.clone()));
        Self { site, ledger, store, places, change, answering, dead, documents, results }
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
        let mut shown = BTreeMap::<Url, usize>::new();
        links_in(&public, self.change).for_each(|(link, _)| *shown.entry(public.address(link)).or_default() += 1);
        let documents = match self.documents_behind(&public, &shown).await {
            Ok(documents) => documents,
            Err(error @ StoreError::Setup(_)) => return Err(error.into()),
            Err(why) => {
                self.results.unread_pages.push(format!("{name} ({why})"));
                return Ok(());
            }
        };
        let mut stored = 0;
        for (document, source) in &documents {
            let is_new = self.documents.insert(document.id.clone());
            if !is_new && document.role == DocumentRole::Body {
                return Ok(());
            }
            for (link, new) in links_in(source, self.change) {
                stored += usize::from(document.role != DocumentRole::HiddenCopy);
                if !is_new {
                    continue;
                }
                let (old, message) = (source.address(link), self.message(&new));
                let (line, column) = source.line_and_column(link.span.start);
                let task = TrackedOccurrence::of_task(LinkTask::new(new), &old, message);
                let task = TrackedOccurrence { line, column, excerpt: source.link_excerpt(link), ..task };
                self.add(public.name().into(), &old, task).await;
            }
        }
        if shown.values().sum::<usize>() > stored {
            self.results.unwritable_pages.push(name);
        }
        Ok(())
    }

    /// Reads the page's own document and the other places that hold the `shown` addresses, as far as they may be written.
    async fn documents_behind(
        &mut self,
        public: &Page,
        shown: &BTreeMap<Url, usize>,
    ) -> StoreResult<Vec<(StoredDocument, Page)>> {
        let frame = ThemeFrame::for_links(public, &self.site.config);
        let parse = |document: StoredDocument| {
            let source = frame.parse_as(&document, &public.url, document.text()).ok()?;
            Some((document, source))
        };
        let shown: Vec<(Sought, usize)> =
            shown.iter().map(|(url, count)| (Sought::Link(url.clone()), *count)).collect();
        let mut documents = Vec::new();
        if !shown.iter().all(|(sought, count)| self.places.is_known_elsewhere(public, sought, *count)) {
            match async { self.store.read(&self.store.locate(public).await?).await }.await {
                Err(StoreError::Refused(_)) => {}
                document => documents.extend(parse(document?)),
            }
        }
        for (sought, count) in &shown {
            let own = documents.first().filter(|(document, _)| document.role == DocumentRole::Body);
            let elsewhere = count.saturating_sub(own.map_or(0, |(_, source)| sought.count_in(source)));
            for place in if elsewhere > 0 {
                self.places.find(public, sought, elsewhere, DefectExtent::Anywhere).await?
            } else {
                Vec::new()
            } {
                if let Some(why) = place.obstacle {
                    let name = place.document.role.place_name().unwrap_or_default();
                    self.results.held_places.insert(format!("{name} ({}), at {}", why.cause, place.document.edit_at));
                } else if documents.iter().all(|(known, _)| known.id != place.document.id) {
                    documents.extend(parse(place.document));
                }
            }
        }
        Ok(documents)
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
