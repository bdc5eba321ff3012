//! What a sweep keeps in the cache, and when that may take the place of a request or a body.
//!
//! A page's result holds no verdict on a link, so a target that has died since is found as in a first sweep.
//!
//! For each page, the cache holds its anchors, its links with their places and excerpts, and what the rules found. A
//! later sweep sends `If-None-Match` and `If-Modified-Since`, takes that entry on a 304, and checks its links as ever.
//! Images and other files are asked for in the same way.
//!
//! Some servers answer 304 for any older file, such as one that was rolled back. So without an `ETag`, a 304 counts
//! only if it repeats the known `Last-Modified`. Where it names no date, as with `python -m http.server`, the sweep
//! asks for dates with HEAD.
//!
//! | read in full | why |
//! | --- | --- |
//! | the start page, and a page with neither `ETag` nor `Last-Modified` | nothing tells that it is unchanged |
//! | a page that a `[[freshness]]` or `[[counter]]` covers | the clock and the source of truth move. Give these a `pages` list, or every page is covered |
//! | a page that was rendered, or that `--render auto` now wants as a sample | its scripts may have changed |
//! | a page that is served like the site's answer for an unknown address | that answer may have changed |
//! | a page whose entry would clear an occurrence of a bug | the bug may be newer than the entry |
//! | a page that failed, stayed unverified, or has garbled text | a header alone can change that |
//! | a page last read over 30 days ago, or changed in the second that it was sent | validators can be wrong |
//! | a page outside the crawl's scope, which is read for its anchors | it is not kept |
//! | every page of a site with a login journey | what a session shows is not stored |
//! | every page, after a change to sitemend's source; a page that a changed setting below applies to | the findings may differ |
//!
//! After an interrupted, killed or failed sweep, the next one asks for every page again, since a deploy may have come
//! between. Where the site answers 304, it takes over what the earlier sweep read, and says for how many pages. The
//! table of pages that are read in full holds here too.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use sitemend_base::fingerprint::fingerprint;
use sitemend_browser::RenderDecision;
use sitemend_crawl::link_graph::UrlState;
use sitemend_crawl::{CacheValidators, FetchOutcome, HttpResponse};
use sitemend_page::Page;
use sitemend_rules::RuleOutcome;
use url::Url;

use super::messages::Observation;
use super::settings_hash::SettingsHash;
use super::{VisitOutcome, Visitor};
use crate::analyzer::Analyzer;
use crate::cache::{CacheEntry, CacheHeader, CachedKind, PageCache};
use crate::clock::Clock;
use crate::context::AuditContext;
use crate::crawl_state::FetchJob;
use crate::crawl_state::record_page::AnalyzedPage;
use crate::link_moves::may_be_move;
use crate::page_result::{PageCondition, PageResult, doubts_live_value};

/// An unchanged page is read in full this often, since validators do not cover headers and some servers get them wrong.
const READ_AGAIN_AFTER: Duration = Duration::from_hours(30 * 24);

/// The cache as one audit may use it.
pub(super) struct CachePolicy {
    cache: Arc<PageCache>,
    context: Arc<AuditContext>,
    clock: Arc<dyn Clock>,
    /// Results that were made under another hash are of no use.
    settings_hash: SettingsHash,
}

impl CachePolicy {
    /// Returns `None` if the audit has no cache, or has a login: what a login shows belongs to its session.
    pub(super) fn new(context: &Arc<AuditContext>, clock: Arc<dyn Clock>) -> Option<Self> {
        let cache = context.plan.cache.clone().filter(|_| !context.has_login())?;
        Some(Self { cache, context: context.clone(), clock, settings_hash: SettingsHash::new(context) })
    }

    pub(crate) fn usable_entry(&self, url: &Url) -> Option<CacheEntry> {
        self.cache.get(&self.context.crawler.scope.identity(url)).filter(|CacheEntry { header, .. }| {
            header.settings_hash == self.settings_hash.of(url, header.kind)
                && self.is_within(header.read, READ_AGAIN_AFTER)
                && !(header.kind == CachedKind::Page && self.has_live_values(url))
        })
    }

    /// Whether an address on another host has answered lately. If so, its entry is kept for the next sweep.
    pub(crate) fn renew_if_recently_alive(&self, url: &Url) -> bool {
        if self.context.crawler.is_on_site(url) || self.cache.bug_targets.contains(&fingerprint(url)) {
            return false;
        }
        let Some(CacheEntry { header, is_unfinished, .. }) = self.cache.get(url.as_str()) else { return false };
        // A rule about redirects counts each sweep's answer, so a stored one will not do.
        let is_usable = header.kind == CachedKind::External
            || header.kind == CachedKind::MovedExternal && self.context.redirect_rule.is_none();
        let is_recent = is_usable && self.is_within(header.confirmed, self.context.config.external_lifetime(url));
        if is_recent && !is_unfinished {
            self.cache.put(&header, &[]);
        }
        is_recent
    }

    /// Stores a fresh result, if a 304 would show that it still holds. Unless its links are located, it needs the page.
    pub(super) fn store_page(
        &self,
        url: &Url,
        validators: CacheValidators,
        result: &mut PageResult,
        page: Option<&Page>,
    ) {
        let kind = match result.condition {
            PageCondition::Read(_) if !self.has_live_values(url) => CachedKind::Page,
            PageCondition::Stylesheet => CachedKind::Stylesheet,
            _ => return,
        };
        // A script can change what was rendered or a number, the answer for an unknown address can change what a
        // suspect is, and a header alone can mend garbled text.
        let may_change = |outcome: &RuleOutcome| {
            !outcome.unverified.is_empty()
                || doubts_live_value(outcome)
                || outcome.rule.depends_on_headers() && !outcome.occurrences.is_empty()
        };
        let is_unsettled = result.was_rendered || result.was_soft_404_suspect || result.unverified_reason.is_some();
        // A result has a link's address without its password.
        let has_passwords = page.is_some_and(|page| !page.targets_with_passwords.is_empty());
        if is_unsettled || has_passwords || result.outcomes.iter().any(may_change) {
            return;
        }
        if let Some(page) = page {
            result.links.locate(page);
        }
        if let Some(packed) = CacheEntry::pack(result) {
            let header = self.header(url, kind, Some(validators));
            self.cache.put(&CacheHeader { script_profile: result.script_profile.clone(), ..header }, &packed);
        }
    }

    /// Stores that a file or another host's address is alive. No other verdict is ever kept.
    pub(crate) fn store_alive(&self, url: &Url, fetched: &FetchOutcome) {
        let (crawler, Ok(response)) = (&self.context.crawler, &fetched.result) else { return };
        // Such a verdict holds only while the config remaps the address, or accepts the status.
        if crawler.is_remapped(url) || response.status >= 400 {
            return;
        }
        let is_external = !crawler.scope.is_own_host(url) && !crawler.scope.is_own_host(&fetched.url);
        let is_file = response.status == 200 && !(response.is_html() || response.is_css());
        if is_external && !self.context.config.external_lifetime(url).is_zero() {
            let kind = if may_be_move(&fetched.redirects) { CachedKind::MovedExternal } else { CachedKind::External };
            self.cache.put(&self.header(url, kind, None), &[]);
        } else if is_file && crawler.is_on_site(&fetched.url) {
            self.cache.put(&self.header(url, CachedKind::File, CacheValidators::of(response)), &[]);
        }
    }

    fn header(&self, url: &Url, kind: CachedKind, validators: Option<CacheValidators>) -> CacheHeader {
        let (address, settings_hash, now) = (url.to_string(), self.settings_hash.of(url, kind), self.clock.now());
        CacheHeader { address, kind, settings_hash, read: now, confirmed: now, validators, script_profile: None }
    }

    /// Whether the clock or a source of truth has a say on the page.
    fn has_live_values(&self, url: &Url) -> bool {
        let config = &self.context.config;
        config.freshness.iter().any(|promise| promise.pages.is_empty_or_matches(url))
            || config.counters.iter().any(|counter| counter.pages.is_empty_or_matches(url))
    }

    /// Whether less than `period` has passed since `at`. It is false for a time to come: the clock has been set back.
    fn is_within(&self, at: Timestamp, period: Duration) -> bool {
        Duration::try_from(self.clock.now().duration_since(at)).is_ok_and(|age| age < period)
    }
}

impl Visitor {
    /// Ends a visit from the cache after a 304, or continues it with the render decision if the body is needed.
    pub(super) async fn reuse_cached(
        &self,
        job: &FetchJob,
        response: &HttpResponse,
    ) -> ControlFlow<VisitOutcome, RenderDecision> {
        let fetch_body = ControlFlow::Continue(RenderDecision::UseServedHtml);
        let is_same = |entry: &CacheEntry| entry.header.validators.as_ref().is_some_and(|own| own.agree_with(response));
        let Some(policy) = &self.cache else { return fetch_body };
        let Some(mut entry) = policy.usable_entry(&job.url).filter(is_same) else { return fetch_body };
        let (kind, is_unfinished) = (entry.header.kind, entry.is_unfinished);
        if kind == CachedKind::Page && self.analyzer.must_render(&job.url) {
            return fetch_body;
        }
        // The page is as it was, and its scripts may not be: its template is sampled as in any sweep.
        if let Some(profile) = &entry.header.script_profile {
            match self.analyzer.renderer.decide(profile) {
                Some(RenderDecision::UseServedHtml) => {}
                Some(decision) => return ControlFlow::Continue(decision),
                None => return fetch_body,
            }
        }
        entry.header.confirmed = policy.clock.now();
        policy.cache.put(&entry.header, &entry.packed);
        match kind {
            CachedKind::Page => self.crawl_loop.tell(Observation::PageAnswered(job.started)),
            CachedKind::Stylesheet => {}
            _ => return ControlFlow::Break(VisitOutcome::Settled(job.id, UrlState::Alive)),
        }
        if !self.runs_rules_on(job, kind == CachedKind::Stylesheet) {
            return fetch_body;
        }
        let (job, headers) = (job.clone(), response.headers.clone());
        let unpacked = self.analyzer.compute(move |Analyzer { context, .. }| {
            let result = entry.page_result().filter(|result| !context.plan.known_defects.would_clear(&job.url, result));
            let result = result.filter(|result| result.indexing.iter().all(|indexing| indexing.holds_with(&headers)));
            Some(AnalyzedPage::new(context, job, result?, None))
        });
        let Ok(Some(page)) = unpacked.await else { return fetch_body };
        policy.cache.was_reused.set();
        if is_unfinished && kind == CachedKind::Page {
            policy.cache.resumed.fetch_add(1, Ordering::Relaxed);
        }
        ControlFlow::Break(VisitOutcome::Analyzed(page))
    }
}
