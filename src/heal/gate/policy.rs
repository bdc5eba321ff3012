//! What may be written, whoever asks. Lanes ask here in order to plan, and the gate asks again before each write.
//! This file gathers the facts; `guards` and `removal` decide.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use url::Url;

use super::edits::{self, LinkEdit};
use super::guards::Guards;
use super::removal::{self, DeadLink, Owner, Ruling};
use super::{Repair, public_check};
use crate::audit::{Site, Verdict};
use crate::changes::{EditKind, EditSummary, ExpectedPage};
use crate::cms::files::{Bundle, Files, Format};
use crate::cms::{Claim, Cms, CmsError, Document};
use crate::heal::addresses::{
    NotKnown, answers_200, is_own, is_sister, redirect, same_but_for_scheme, without_fragment,
};
use crate::heal::{Obstacle, Stop, archive};
use crate::ledger::{Bug, Filter, Ledger, Order, Outage, Survey, Tracked};
use crate::page::content::Content;
use crate::page::{Page, Syntax};
use crate::rules::dead_link::Remedy;
use crate::rules::{Facts, Slug};
use crate::sweep;
use crate::wording::shorten;

/// The first repair, and one more if it comes back.
const MOST_REPAIRS: u32 = 2;

pub struct Policy<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    store: Option<Arc<dyn Cms>>,
    pub outage: Option<Outage>,
    /// It is as large as the site, so it is read when it is first needed.
    survey: OnceLock<Survey>,
    /// The occurrences that a person's order is about. No other may be touched in its run.
    only: Option<Filter>,
    /// What was decided for the bug in hand, by key.
    remedies: BTreeMap<String, Result<Remedy, Obstacle>>,
}

/// A change that may be written.
#[derive(Default)]
pub struct Permit {
    pub summary: Vec<EditSummary>,
    pub expected: Option<ExpectedPage>,
}

/// One file of a change, or its one document.
struct Revision {
    name: String,
    before: Option<Page>,
    after: Page,
    is_page: bool,
}

impl<'a> Policy<'a> {
    pub fn new(site: &'a Site, ledger: &'a Ledger, store: Option<Arc<dyn Cms>>, only: Option<Filter>) -> Result<Self> {
        let (outage, survey, remedies) = (ledger.outage()?, OnceLock::new(), BTreeMap::new());
        Ok(Self { site, ledger, store, outage, survey, only, remedies })
    }

    pub fn survey(&self) -> Result<&Survey> {
        if let Some(survey) = self.survey.get() {
            return Ok(survey);
        }
        let survey = self.ledger.survey()?.unwrap_or_default();
        Ok(self.survey.get_or_init(|| survey))
    }

    /// What was just seen on the site counts only if this passes afterwards.
    pub async fn ensure_healthy(&self) -> Result<(), Stop> {
        Box::pin(sweep::check_health(self.site, self.survey()?)).await.map_err(Stop::Unhealthy)
    }

    /// [`Self::ensure_healthy`], for when a repair seems to have broken its page. The pages with unchecked repairs are
    /// left out, or enough such damage would pass for an outage and never be rolled back.
    pub async fn ensure_rest_is_healthy(&self) -> Result<(), Stop> {
        if self.ensure_healthy().await.is_ok() {
            return Ok(());
        }
        let mut repaired = BTreeSet::new();
        for write in self.ledger.unchecked_repairs()? {
            repaired.insert(self.ledger.bug(write.bug)?.page);
        }
        let mut known = self.survey()?.known_pages(self.site.config.url()).into_owned();
        known.samples.retain(|name| !repaired.contains(name));
        let probed = Box::pin(self.site.probe(&known)).await;
        probed.map_err(|symptom| Stop::Unhealthy(format!("the site is not healthy: {symptom}")))
    }

    pub fn guards<'g>(&'g self, bug: &'g Bug, facts: &'g Facts, public: Option<&'g Page>) -> Result<Guards<'g>> {
        Ok(Guards { site: self.site, survey: self.survey()?, bug, facts, public })
    }

    /// Each try at a bug asks for its links anew.
    pub fn forget_remedies(&mut self) {
        self.remedies.clear();
    }

    /// Whether this run may touch the occurrence. An order that waited for approval is no wider afterwards.
    pub fn covers(&self, bug: &Bug, tracked: &Tracked) -> bool {
        if let Some(only) = &self.only {
            return only.covers(tracked);
        }
        let Some(approved) = bug.proposal.as_ref().filter(|proposal| proposal.approved) else { return true };
        let is_ordered = |key: &String| bug.tracked(key).is_some_and(|one| one.order.is_some());
        approved.keys.contains(&tracked.key) || approved.keys.is_empty() || !approved.keys.iter().all(is_ordered)
    }

    /// Why the occurrence may not be repaired now, in whatever way.
    pub fn obstacle(&self, bug: &Bug, tracked: &Tracked) -> Option<Obstacle> {
        let retry = format!("`sitemend bugs retry {}`", bug.id);
        match tracked.order {
            Some(Order::Ignore) => Some(Obstacle::Hold("a person ignored it".into())),
            Some(Order::Undone) => {
                Some(Obstacle::Hold(format!("a person undid its repair. {retry} lets it be made again")))
            }
            _ if !self.covers(bug, tracked) => Some(Obstacle::Wait(
                "the order did not name it, so it is left for the next `sitemend heal`".into(),
                None,
            )),
            _ if tracked.repairs >= MOST_REPAIRS => Some(Obstacle::Hold(format!(
                "it has come back after two repairs. Find what puts it back, then run {retry}"
            ))),
            None if bug.rule == Slug::DeadLink => {
                self.outage.as_ref().map(|outage| Obstacle::Wait(outage.describe(), None))
            }
            _ => None,
        }
    }

    /// Asks for a dead link's target anew, and says what may be done about it. None if it is alive after all.
    /// `target` is its address as the document has it, and `is_anchor` false if only images and the like have it.
    pub async fn remedy(
        &mut self,
        bug: &Bug,
        tracked: &Tracked,
        target: &Url,
        is_anchor: bool,
        document: &Document,
    ) -> Result<Option<Result<Remedy, Obstacle>>, Stop> {
        if let Some(known) = self.remedies.get(&tracked.key) {
            return Ok(Some(known.clone()));
        }
        let remedy = Box::pin(self.find_remedy(bug, tracked, target, is_anchor, document)).await?;
        self.remedies.extend(remedy.clone().map(|remedy| (tracked.key.clone(), remedy)));
        Ok(remedy)
    }

    async fn find_remedy(
        &self,
        bug: &Bug,
        tracked: &Tracked,
        target: &Url,
        is_anchor: bool,
        document: &Document,
    ) -> Result<Option<Result<Remedy, Obstacle>>, Stop> {
        let (site, config, order) = (self.site, &self.site.config, tracked.order.as_ref());
        let keep = |obstacle: Obstacle| Ok(Some(Err(obstacle)));
        let hold = |why: &str| keep(removal::hold(tracked, config, why));
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return keep(obstacle);
        }
        let (landing, is_gone) = match site.check_link(target).await {
            Verdict::Alive { .. } => return Ok(None),
            Verdict::Dead { url, status, .. } => (url, status == Some(410)),
            Verdict::Unverified(why) | Verdict::Skipped(why) if order.is_none() => {
                return keep(Obstacle::Wait(format!("it could not be proven dead just now ({why})"), None));
            }
            _ => (target.clone(), false),
        };
        let known = match order {
            Some(Order::Retarget(new)) => Some(new.clone()),
            Some(_) => None,
            None => redirect(config, target),
        };
        if let Some(new) = known {
            return Ok(Some(self.retarget(tracked, target, new).await));
        }
        let page = without_fragment(target);
        if target.fragment().is_some() && !matches!(site.check_link(&page).await, Verdict::Dead { .. }) {
            return hold("its page is there, and a link to a missing fragment is never removed");
        }
        if !is_anchor {
            return hold("an image or another embedded file is never removed");
        }
        if order == Some(&Order::Unlink) {
            return Ok(Some(Ok(Remedy::Unlink)));
        }
        let mut ends = Vec::new();
        for address in BTreeSet::from([page.clone(), without_fragment(&landing)]) {
            match self.owner_of(&address).await? {
                Ok(Owner::Site(Ok(Claim::Moved(new)))) => return Ok(Some(self.retarget(tracked, target, new).await)),
                Ok(owner) => ends.push((address, owner)),
                Err(why) => {
                    let why = format!("the CMS cannot be asked whether a document has this address: {why}");
                    return keep(Obstacle::Wait(why, None));
                }
            }
        }
        let now = site.clock.now();
        // The page may have been edited since the bug was filed.
        let left_to_author = bug.left_to_author.max(self.ledger.checks.left_to_author(&bug.page, now));
        match removal::decide(&DeadLink { tracked, is_gone, ends, left_to_author }, config, self.survey()?, now) {
            Ruling::Remove => Ok(Some(Ok(Remedy::Unlink))),
            Ruling::Keep(obstacle) => keep(obstacle),
            Ruling::Archive => match archive::nearest(config, &page, document.published).await {
                Ok(Some(snapshot)) => Ok(Some(self.retarget(tracked, target, snapshot).await)),
                Ok(None) => hold("the Wayback Machine has no good snapshot of it"),
                Err(error) => keep(Obstacle::Wait(format!("the Wayback Machine cannot be asked: {error:#}"), None)),
            },
        }
    }

    /// The inner error says why the store cannot be asked just now.
    async fn owner_of(&self, address: &Url) -> Result<Result<Owner, String>, Stop> {
        let (site, store) = (self.site.config.url(), super::require(&self.store)?);
        let asked = if is_own(site, address) {
            match store.claim_on(address).await {
                Err(CmsError::Refused(why)) => Ok(Owner::Site(Err(why))),
                asked => asked.map(|claim| Owner::Site(Ok(claim))),
            }
        } else if is_sister(site, address) {
            Ok(Owner::Sister)
        } else {
            store.has_site_at(address).await.map(|has| if has { Owner::Sister } else { Owner::Stranger })
        };
        match asked {
            Err(error @ CmsError::Setup(_)) => Err(error.into()),
            asked => Ok(asked.map_err(|error| error.to_string())),
        }
    }

    async fn retarget(&self, tracked: &Tracked, old: &Url, mut new: Url) -> Result<Remedy, Obstacle> {
        match answers_200(self.site, &new).await {
            Ok(()) => {}
            Err(NotKnown::Wrong(why)) => {
                return Err(removal::hold(tracked, &self.site.config, &format!("its new address is no good: {why}")));
            }
            Err(NotKnown::Unverified(why)) => return Err(Obstacle::Wait(why, None)),
        }
        // The old fragment goes along where the new page has it. Where the fragment was the fault, it does not.
        if new.fragment().is_none() && old.fragment().is_some() {
            new.set_fragment(old.fragment());
            if !matches!(self.site.check_link(&new).await, Verdict::Alive { .. }) {
                new.set_fragment(None);
            }
        }
        Ok(Remedy::Retarget(new))
    }

    /// Stops a change that may not be written.
    pub(super) async fn examine(&mut self, bug: &Bug, read: &Document, repair: &Repair<'_>) -> Result<Permit, Stop> {
        let repaired = || repair.keys.iter().filter_map(|key| bug.tracked(key));
        if let Some(obstacle) = repaired().find_map(|tracked| self.obstacle(bug, tracked)) {
            return Err(obstacle.into());
        }
        let (revisions, mut summary) = self.revisions(bug, read, repair).await?;
        let facts = Facts::new(self.site.config.url().clone(), Some(self.site.clock.now()));
        let (mut all_links, mut removed) = (Vec::new(), repair.removed_when_built.to_vec());
        for Revision { name, before, after, is_page } in &revisions {
            let (guards, links) = (self.guards(bug, &facts, repair.public)?, edits::link_edits(before.as_ref(), after));
            let checked = if *is_page {
                guards.check_page(before.as_ref(), after, &links)
            } else {
                guards.check_template(before.as_ref(), after, &links)
            };
            checked.map_err(|breach| Stop::Hold(format!("{breach}. Repair it by hand")))?;
            match before.as_ref().filter(|_| *is_page) {
                Some(before) => summary.extend(edits::summarize(before, after, &links)),
                None => summary.push(file_edited(name)),
            }
            all_links.extend(links);
        }
        let mut new_addresses = BTreeSet::new();
        for edit in &all_links {
            match *edit {
                LinkEdit::Removed(old) if old.is_literal() => removed.push(old.address()),
                // A template fills the address in, so it may be that of any link that is being repaired.
                LinkEdit::Removed(_) => removed.extend(repaired().filter_map(Tracked::url)),
                LinkEdit::Changed { old, new } => {
                    let tracked = bug.tracked_link(&old.address());
                    if let Some(obstacle) = tracked.and_then(|tracked| self.obstacle(bug, tracked)) {
                        return Err(obstacle.into());
                    }
                    let is_same = same_but_for_scheme(&old.address(), &new.address());
                    new_addresses.extend((new.is_literal() && !is_same).then(|| new.address()));
                }
                LinkEdit::Added(new) => new_addresses.extend(new.is_literal().then(|| new.address())),
            }
        }
        for address in &removed {
            self.ensure_removable(bug, address, read).await?;
        }
        // Files that change together may make a page or an id. The look at the public page judges those links.
        if Bundle::paths_of(&read.id).is_some() {
            new_addresses.retain(|address| !is_own(self.site.config.url(), address));
        }
        self.ensure_alive(&new_addresses).await?;
        if !removed.is_empty() || !new_addresses.is_empty() {
            self.ensure_healthy().await?;
        }
        if summary.is_empty() {
            summary.push(file_edited(&read.id.0));
        }
        let own_source = revisions.iter().find(|one| repair.public.is_some_and(|public| public.url == one.after.url));
        let survey = self.survey()?;
        let expected = repair.public.map(|public| {
            public_check::expect(public, repair.is_rendered, own_source.map(|one| &one.after), &all_links, survey)
        });
        Ok(Permit { summary, expected })
    }

    async fn ensure_removable(&mut self, bug: &Bug, address: &Url, read: &Document) -> Result<(), Stop> {
        let name = shorten(address.as_str(), 200);
        let not_dead = || Stop::Hold(format!("the link to {name} is not dead, and may not be removed"));
        let tracked = bug.tracked_link(address).filter(|_| bug.rule == Slug::DeadLink).ok_or_else(not_dead)?;
        let kept = |why: String| format!("the link to {name} may not be removed: {why}");
        match self.remedy(bug, tracked, address, true, read).await?.ok_or_else(not_dead)? {
            Ok(Remedy::Unlink) => Ok(()),
            Ok(Remedy::Retarget(new)) => Err(Stop::Hold(kept(format!("it should lead to {new}")))),
            Ok(Remedy::None) => Err(not_dead()),
            Err(Obstacle::Hold(why)) => Err(Stop::Hold(kept(why))),
            Err(Obstacle::Wait(why, until)) => Err(Stop::Wait { reason: kept(why), until }),
        }
    }

    /// A destination is never invented: what cannot be shown to be alive does not go in.
    async fn ensure_alive(&self, addresses: &BTreeSet<Url>) -> Result<(), Stop> {
        for address in addresses {
            let is_meant = |remedy: &Result<Remedy, _>| matches!(remedy, Ok(Remedy::Retarget(new)) if new == address);
            if self.remedies.values().any(is_meant) {
                continue;
            }
            let name = shorten(address.as_str(), 200);
            match self.site.check_link(address).await {
                Verdict::Alive { .. } => {}
                Verdict::Dead { reason: why, .. } | Verdict::Skipped(why) => {
                    return Err(Stop::Hold(format!(
                        "the repair would link to {name}, which was not found alive ({why})"
                    )));
                }
                Verdict::Unverified(why) => {
                    return Err(Stop::Wait { reason: format!("{name} gave no good answer ({why})"), until: None });
                }
            }
        }
        Ok(())
    }

    /// The change's documents that can hold links, and a summary of its other files.
    async fn revisions(
        &self,
        bug: &Bug,
        read: &Document,
        repair: &Repair<'_>,
    ) -> Result<(Vec<Revision>, Vec<EditSummary>), Stop> {
        let config = &self.site.config;
        let url = repair.public.map_or_else(|| bug.url(config.url()), |public| public.url.clone());
        let frame = repair.public.map(|public| Content::of(public, config.rules.content.as_ref()).frame());
        let parse = |url: &Url, text: &str, syntax| {
            let page = Page::stored(url.clone(), text.into(), syntax);
            let page = page.and_then(|page| page.within(frame.as_deref().unwrap_or_default()));
            page.map_err(|why| Stop::Hold(format!("the repaired text cannot be read: {why}. Repair the page by hand")))
        };
        let (before, after) = (&repair.change.before, &repair.change.after);
        let bundles = Bundle::paths_of(&read.id).and(Bundle::from_body(before).zip(Bundle::from_body(after)));
        let Some((before, after)) = bundles else {
            let (before, after) = (Some(parse(&url, before, read.syntax)?), parse(&url, after, read.syntax)?);
            return Ok((vec![Revision { name: read.id.0.clone(), before, after, is_page: true }], Vec::new()));
        };
        let addresses = self.page_addresses().await?;
        let (mut revisions, mut others) = (Vec::new(), Vec::new());
        for (name, text) in after.0 {
            let Some(syntax) = syntax_of(Path::new(&name)) else {
                others.push(file_edited(&name));
                continue;
            };
            let address = addresses.get(&name);
            let old = before.0.get(&name).and_then(Option::as_deref);
            revisions.push(Revision {
                before: old.map(|old| parse(address.unwrap_or(&url), old, syntax)).transpose()?,
                after: parse(address.unwrap_or(&url), text.as_deref().unwrap_or_default(), syntax)?,
                is_page: address.is_some(),
                name,
            });
        }
        Ok((revisions, others))
    }

    async fn page_addresses(&self) -> Result<BTreeMap<String, Url>, Stop> {
        let Some(tree) = super::require(&self.store)?.tree().await? else { return Ok(BTreeMap::new()) };
        let root = tree.root.canonicalize().unwrap_or_else(|_| tree.root.clone());
        Ok(page_addresses(&tree.top, &root, self.site.config.url()).await)
    }
}

/// The page that each source file below `root` makes, by the file's path from `top`.
pub async fn page_addresses(top: &Path, root: &Path, site: &Url) -> BTreeMap<String, Url> {
    let files = Files::at(root.into(), site.clone());
    let found = tokio::task::spawn_blocking(move || files.addresses()).await.into_iter().flatten().flatten();
    found.filter_map(|(file, url)| Some((file.strip_prefix(top).ok()?.to_str()?.into(), url))).collect()
}

/// None for a file whose links sitemend cannot read.
pub fn syntax_of(file: &Path) -> Option<Syntax> {
    match Format::of(file)? {
        Format::Markdown | Format::Mdx => Some(Syntax::Markdown),
        Format::Html => Some(Syntax::Html),
        Format::Other => None,
    }
}

fn file_edited(name: &str) -> EditSummary {
    EditSummary { kind: EditKind::FileEdited, old: Some(name.into()), new: None }
}
