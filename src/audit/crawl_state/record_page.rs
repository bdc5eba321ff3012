//! Adds a page's result to the crawl's state: settles its address, files its findings, and queues its new links.
//!
//! This runs in the one loop, which all cores wait for. So what does not need the state is done before, in
//! [`AnalyzedPage::new`], or after, in [`UnlocatedLinks::locate`].

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_browser::{ScriptProfile, is_tracker, menu_page_of};
use sitemend_crawl::link_graph::anchors::element_name;
use sitemend_crawl::link_graph::generated_links::LinkOrigin;
use sitemend_crawl::link_graph::session_ids::PageLook;
use sitemend_crawl::link_graph::traps::LinkTrail;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{LinkSource, SkipReason};
use sitemend_page::{LinkKind, Page, ReferrerPolicy, name_of};
use sitemend_rules::Slug;
use sitemend_rules::findings::Unverified;
use url::Url;

use super::pending_links::{PendingLink, PendingLinkBatch};
use super::{CrawlState, FetchJob, ReadPageInfo};
use crate::context::AuditContext;
use crate::page_result::links::{PackedLink, PageLinks, UnpackedLink, location_of};
use crate::page_result::{PageCondition, PageResult};

/// A page's result, ready to be recorded.
pub(crate) struct AnalyzedPage {
    pub job: FetchJob,
    pub result: PageResult,
    /// A worker read the page, so a finding on another page may not rest on it.
    pub is_provisional: bool,
    /// The page itself, which is needed unless the result's links are located.
    page: Option<Page>,
    /// For each of the links' targets, the address that the graph knows it by, if that may be another.
    identities: Vec<Option<String>>,
    /// The page announces maintenance, or looks new and would close a bug.
    needs_confirmation: bool,
}

impl AnalyzedPage {
    pub(crate) fn new(context: &AuditContext, job: FetchJob, result: PageResult, page: Option<Page>) -> Box<Self> {
        let identity = |target| match context.crawler.scope.identity_of(target) {
            Cow::Owned(identity) => Some(identity),
            Cow::Borrowed(_) => None,
        };
        let identities = result.links.targets.iter().map(identity).collect();
        let needs_confirmation = result.appearance_if_read().is_some_and(|appearance| {
            let before = context.known_signature(job.url.as_str());
            let looks_new = before.is_none() || appearance.has_new_heading(before);
            appearance.is_new_maintenance_notice(before)
                || job.roles.watched && looks_new && context.plan.known_defects.would_clear(&job.url, &result)
        });
        Box::new(Self { job, result, is_provisional: false, page, identities, needs_confirmation })
    }
}

impl FetchJob {
    fn as_link_source(&self, policy: ReferrerPolicy) -> Arc<LinkSource> {
        Arc::new(LinkSource { page: self.url.clone(), policy, cookies: self.cookies.clone() })
    }
}

/// The links of a recorded page that may yet turn out dead, before they have their positions and excerpts.
pub(crate) struct UnlocatedLinks {
    page_id: UrlId,
    page: Option<Page>,
    links: PageLinks,
    /// For each link, its target if it is pending.
    pending: Vec<Option<UrlId>>,
}

impl UnlocatedLinks {
    pub(crate) fn locate(self) -> PendingLinkBatch {
        let mut batch = PendingLinkBatch::default();
        for (index, (link, target)) in self.links.iter().zip(self.pending).enumerate() {
            let Some(target) = target else { continue };
            let (position, excerpt) = match link.location {
                Some((position, excerpt)) => (position, Cow::from(excerpt)),
                None => {
                    let page = self.page.as_ref().expect("links that are not located come with their page");
                    let (position, excerpt) = location_of(page, &page.links[index], false);
                    (position, excerpt.into())
                }
            };
            let (page, address, excerpt) = (self.page_id, &*link.address(), &*excerpt);
            let PackedLink { kind, needs_anchor, .. } = link.packed;
            batch.push(&PendingLink { page, target, position, kind, needs_anchor, address, excerpt });
        }
        batch
    }
}

impl CrawlState {
    /// Records a page if the budget still has room for it. A page that is read again had its place before.
    pub(crate) fn record_within_budget(&mut self, analyzed: AnalyzedPage) -> Option<UnlocatedLinks> {
        let is_stylesheet = matches!(analyzed.result.condition, PageCondition::Stylesheet);
        if analyzed.job.roles.is_repeated() || self.budget().allows(is_stylesheet) {
            return self.record_page(analyzed);
        }
        self.graph[analyzed.job.id].state = UrlState::not_fetched(SkipReason::Unvisited);
        None
    }

    /// Records a page. The caller must locate the links that this returns, and add them to the pending links.
    pub(crate) fn record_page(&mut self, analyzed: AnalyzedPage) -> Option<UnlocatedLinks> {
        let AnalyzedPage { job, result, is_provisional, page, identities, needs_confirmation } = analyzed;
        let (id, name, was_rendered) = (job.id, name_of(&job.url), result.was_rendered);
        if let Some(appearance) = result.appearance_if_read() {
            self.read_pages.insert(id, ReadPageInfo { appearance, was_rendered });
            let look = PageLook { heading: appearance.signature.heading, content: appearance.signature.content };
            self.session_ids.learn(id, job.url.as_str(), look, result.links.targets.iter());
        }
        if let Some(identity) = result.identity.filter(|_| self.context.plan.identifies_pages) {
            self.identities.insert(id, identity);
        }
        if let Some(indexing) = result.indexing {
            self.unlisted_pages.record(id, indexing);
        }
        if is_provisional {
            self.provisional.insert(id);
        }
        match result.condition {
            PageCondition::Stylesheet => self.counts.stylesheets += 1,
            _ => self.counts.pages += 1,
        }
        self.counts.reserved = self.counts.reserved.saturating_sub(usize::from(job.roles.is_refetched));
        self.counts.rendered += usize::from(was_rendered && !job.roles.rechecked);

        let findings = &mut self.findings;
        if let Some(reason) = result.unverified_reason {
            findings.unverified.insert(Unverified { target: job.url.to_string(), reason });
        }
        if let Some(published) = result.published {
            findings.published.insert(name.into(), published);
        }
        findings.script_made.extend(result.script_made_rules.into_iter().map(|rule| (id, rule)));

        let node = &mut self.graph[id];
        node.roles.needs_confirmation |= needs_confirmation;
        let state = match result.condition {
            PageCondition::Read(anchors) => UrlState::Read(anchors),
            PageCondition::Stylesheet => UrlState::Alive,
            PageCondition::Failing { faults, is_certain, rendered } => {
                node.state = UrlState::Failing { faults, is_certain, rendered };
                return None;
            }
        };
        if job.roles.watched {
            findings.add_watched(id, &result.outcomes, was_rendered);
        }
        findings.add_outcomes(id, name, result.variant_of, result.outcomes);
        self.settle(id, state);
        self.from_start.get_or_insert_with(|| job.as_link_source(ReferrerPolicy::NoReferrer));
        if let Some(search) = &self.context.plan.link_search {
            search.look_at(name, &result.links);
        }
        if matches!(result.script_profile, Some(ScriptProfile::Stock(_))) {
            let menu = result.links.targets.iter().find_map(menu_page_of);
            if let Some(menu) = menu.filter(|menu| self.context.covers(menu) && !self.context.is_folder()) {
                self.follow(&menu, LinkTrail::default());
            }
        }
        let pending = self.record_links(&job, &result.links, &identities);
        Some(UnlocatedLinks { page_id: id, page, links: result.links, pending })
    }

    /// Adds the targets to the graph, and queues the new ones. Returns, for each link, its target if it is pending.
    fn record_links(&mut self, job: &FetchJob, links: &PageLinks, identities: &[Option<String>]) -> Vec<Option<UrlId>> {
        let context = self.context.clone();
        let checks_links = context.plan.checks_links
            && context.redirect_rule.iter().chain([&Slug::DeadLink]).any(|rule| context.rules.runs_on(rule, &job.url));
        let mut target_ids: Vec<Option<UrlId>> = vec![None; identities.len()];
        let mut sources = FxHashMap::default();
        let record_link = |link: UnpackedLink| {
            let PackedLink { target: index, kind, needs_anchor, needs_file, is_passed_over, origin, .. } = link.packed;
            // Such a link is a defect whatever its host answers, and another rule reports it.
            if context.config.former_hosts.contains_address(link.target, context.crawler.scope.root()) {
                self.findings.passed_over.insert(fingerprint_of(link.target));
                return None;
            }
            if is_passed_over {
                self.findings.passed_over.insert(fingerprint_of(link.target));
                self.findings.add_undecided(job.id, &link.address());
                return None;
            }
            // Most targets are in the graph already, and need not be parsed.
            let url = LazyCell::new(|| Url::parse(link.target).ok());
            if !(checks_links || kind.is_document() && context.covers(url.as_ref()?)) {
                return None;
            }
            let identity = identities[index as usize].as_deref().unwrap_or(link.target);
            let known = target_ids[index as usize].or_else(|| self.graph.find(identity));
            let id = known.or_else(|| url.as_ref().map(|_| self.graph.intern(identity)))?;
            target_ids[index as usize] = Some(id);
            if context.plan.keeps_state && kind.is_document() && id != job.id && !job.roles.is_repeated() {
                self.findings.add_inbound_link(id, job.id);
            }
            if let Some(fragment) = link.fragment.filter(|_| context.plan.keeps_state && id != job.id) {
                self.findings.linked_anchors.insert((id, fingerprint_of(&element_name(fragment))));
            }

            let node = &mut self.graph[id];
            if node.state.is_unrequested() || node.state.is_dead() || matches!(node.state, UrlState::Requested) {
                let policy = link.packed.referrer_policy;
                let source = sources.entry(policy).or_insert_with(|| job.as_link_source(policy));
                self.variants.add(id, node, link.target, source);
                if node.state.is_unrequested() {
                    node.linked_from.get_or_insert_with(|| source.clone());
                }
            }
            let is_deferred = origin != LinkOrigin::Written
                && url.as_ref().is_some_and(|url| self.defer(job, links, origin, id, url));
            let is_navigable = matches!(kind, LinkKind::Anchor | LinkKind::Refresh);
            let node = &mut self.graph[id];
            node.roles.linked.get_or_insert(kind);
            node.roles.navigable |= is_navigable;
            node.roles.is_document |= kind.is_document();
            node.roles.embedded = node.roles.embedded.or(needs_file.then_some(kind));
            node.roles.is_sprite |= kind == LinkKind::Image && needs_anchor;
            if let UrlState::Moved { to, .. } = node.state {
                self.graph[to].roles.navigable |= is_navigable;
            } else if let UrlState::Idle = node.state
                && !is_deferred
                && let Some(url) = &*url
            {
                if !is_navigable && is_tracker(url, &job.url) {
                    // Analytics would count the request as a visit.
                    node.state = UrlState::not_fetched(SkipReason::SideEffect);
                } else {
                    node.trail = links.trail_origin.trail_to(url, &job.url, job.trail);
                    self.enqueue(id, url);
                }
            }
            let is_pending = || {
                self.graph.is_pending(job.id, id, link.fragment.filter(|_| needs_anchor))
                    || self.is_suspect(id, link.target, needs_file)
            };
            (checks_links && is_pending()).then_some(id)
        };
        links.iter().map(record_link).collect()
    }

    /// Whether a link may be at fault although its target answers. `needs_file` says that a page will not do there.
    pub(crate) fn is_suspect(&self, target: UrlId, address: &str, needs_file: bool) -> bool {
        self.redirects.may_be_move(target)
            || self.context.is_beside_folder(address)
            || self.context.may_be_preview(address)
            || self.graph[target].roles.is_sprite
            || needs_file && self.graph.leads_to_page(target)
    }
}
