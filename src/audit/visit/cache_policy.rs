//! What a sweep keeps in the cache, and when that may stand in for a request or a body.
//!
//! A digest holds no verdict on a link, so a target that has died since is found as in a first sweep.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxBuildHasher;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::settings::values::is_loopback;
use sitemend_browser::RenderDecision;
use sitemend_crawl::link_graph::UrlState;
use sitemend_crawl::{CacheValidators, FetchOutcome, HttpResponse, SkipReason};
use sitemend_page::Page;
use sitemend_rules::{RuleFacts, RuleOutcome, Slug};
use url::Url;

use crate::Site;
use crate::analyzer::check_page::is_about_a_value;
use crate::cache::{CacheEntry, CacheHeader, CachedKind, PageCache};
use crate::crawl_state::{AuditRun, FetchJob};
use crate::page_result::{BUILD_ID, PageCondition, PageResult};
use crate::soft_404::Soft404;

const HOUR: Duration = Duration::from_secs(3_600);
/// Less than a day, so that a daily sweep asks every time.
const EXTERNAL_LIFETIME: Duration = HOUR.saturating_mul(12);
/// Validators do not cover headers, and some servers get them wrong.
const READ_AGAIN_AFTER: Duration = HOUR.saturating_mul(30 * 24);

/// A hash of all that a digest depends on, besides its page.
pub fn settings_hash(site: &Site, facts: &RuleFacts, soft_404: &Soft404, start: Option<&Url>) -> u64 {
    let config = &site.config;
    let rules: Vec<_> = site.rules.iter().map(|rule| (&rule.slug, &rule.text)).collect();
    // Links are judged anew in every sweep.
    let ignores = config.rules.ignore.iter().filter(|ignore| ignore.rule != Some(Slug::DeadLink));
    let ignores = ignores.filter(|ignore| !facts.now.is_some_and(|now| ignore.has_expired(now)));
    let ignores: Vec<_> =
        ignores.map(|ignore| (&ignore.rule, ignore.page.written(), ignore.target.written())).collect();
    FxBuildHasher.hash_one((
        BUILD_ID,
        (&config.analysis_hash, rules, ignores, site.rules.self_links),
        (config.render.mode as u8, config.prevention.covered.is_empty()),
        (&facts.site, start, matches!(soft_404, Soft404::Page(_))),
    ))
}

impl AuditRun {
    /// What a login shows belongs to its session, and is not kept. That goes for the addresses that it links to.
    fn site_cache(&self) -> Option<&PageCache> {
        self.plan.cache.as_deref().filter(|_| !self.config.journeys.iter().any(|journey| journey.login))
    }

    /// Whether the clock or a source of truth has a say on the page.
    fn is_live(&self, url: &Url) -> bool {
        self.config.freshness.iter().any(|promise| promise.pages.is_empty_or_matches(url))
            || self.config.counters.iter().any(|counter| counter.pages.is_empty_or_matches(url))
    }

    fn entry(&self, url: &Url) -> Option<CacheEntry> {
        self.site_cache()?.get(&self.crawler.scope.identity(url)).filter(|entry| {
            entry.header.settings_hash == self.settings_hash
                && self.is_within(entry.header.read, READ_AGAIN_AFTER)
                && !(entry.header.kind == CachedKind::Page && self.is_live(url))
        })
    }

    pub fn validators_of(&self, url: &Url) -> Option<CacheValidators> {
        self.crawler.is_on_site(url).then(|| self.entry(url)?.header.validators).flatten()
    }

    /// Skips an address on another host that has answered lately. The site itself is always asked.
    pub fn skip_if_recently_alive(&self, job: &FetchJob) -> bool {
        let Some(cache) = self.site_cache().filter(|_| !self.crawler.is_on_site(&job.url)) else { return false };
        if cache.bug_targets.contains(&fingerprint(&job.url)) {
            return false;
        }
        let lasts = self.external_lifetime(&job.url);
        let is_fresh = |entry: &CacheEntry| {
            entry.header.kind == CachedKind::External && self.is_within(entry.header.confirmed, lasts)
        };
        let Some(entry) = cache.get(job.url.as_str()).filter(is_fresh) else { return false };
        if !entry.is_unfinished {
            cache.put(&entry.header, &[]);
        }
        let mut tally = self.state();
        tally.set_state(job.id, UrlState::Alive);
        tally.cached_external += 1;
        true
    }

    /// Settles a job whose server says that nothing has changed. An error asks for the body after all.
    pub async fn reuse(self: &Arc<Self>, job: &FetchJob, reply: &HttpResponse) -> Result<(), RenderDecision> {
        let is_same =
            |entry: &CacheEntry| entry.header.validators.as_ref().is_some_and(|known| known.agree_with(reply));
        let entry = self.entry(&job.url).filter(is_same).ok_or(RenderDecision::UseServedHtml)?;
        if entry.header.kind == CachedKind::Page && self.must_render(job) {
            return Err(RenderDecision::UseServedHtml);
        }
        // The page is as it was, and its scripts may not be: its template is sampled as in any sweep.
        if entry.header.likeness.is_some() {
            match self.renderer.decide(entry.header.likeness.clone()).await {
                RenderDecision::UseServedHtml => {}
                decision => return Err(decision),
            }
        }
        let entry = CacheEntry { header: CacheHeader { confirmed: self.clock.now(), ..entry.header }, ..entry };
        if let Some(cache) = self.site_cache() {
            cache.put(&entry.header, &entry.packed);
        }
        if entry.header.kind == CachedKind::Page {
            self.state().breaker.record_success(job.started);
        }
        let is_resumed = entry.is_unfinished && entry.header.kind == CachedKind::Page;
        if !self.settle_from(job, entry).await {
            return Err(RenderDecision::UseServedHtml);
        }
        if let Some(cache) = self.site_cache().filter(|_| is_resumed) {
            cache.resumed.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn settle_from(self: &Arc<Self>, job: &FetchJob, entry: CacheEntry) -> bool {
        let is_stylesheet = match entry.header.kind {
            CachedKind::Page => false,
            CachedKind::Stylesheet => true,
            CachedKind::File | CachedKind::External => {
                self.state().set_state(job.id, UrlState::Alive);
                return true;
            }
        };
        if !self.is_judged(job, is_stylesheet) {
            return false;
        }
        let job = job.clone();
        let settled = self.compute(move |run| {
            let digest = entry.page_result().filter(|digest| !run.plan.known_defects.would_clear(&job.url, digest))?;
            if !run.fits_budget(is_stylesheet) {
                run.state().set_state(job.id, UrlState::not_fetched(SkipReason::Unvisited));
                return Some(());
            }
            run.record_page(&job, digest, None);
            Some(())
        });
        settled.await.flatten().is_some()
    }

    /// Stores a page that has just been judged. Unless its links are placed, it needs the page.
    pub fn store_page(&self, job: &FetchJob, reply: &HttpResponse, digest: &mut PageResult, page: Option<&Page>) {
        let Some(cache) = self.site_cache() else { return };
        // A digest has a link's address without its password.
        if page.is_some_and(|page| !page.targets_with_passwords.is_empty()) {
            return;
        }
        let kind = match digest.condition {
            PageCondition::Read(_) if !self.is_live(&job.url) => CachedKind::Page,
            PageCondition::Stylesheet => CachedKind::Stylesheet,
            _ => return,
        };
        let is_open = |outcome: &RuleOutcome| !outcome.unverified.is_empty();
        if digest.unverified_reason.is_some() || digest.outcomes.iter().any(is_open) {
            return;
        }
        // A 304 does not speak for these. A script can change what was rendered or a number, the answer for an unknown
        // address can change what a suspect is, and a header alone can mend garbled text.
        let is_garbled =
            |outcome: &RuleOutcome| outcome.rule == Slug::EncodingArtifact && !outcome.occurrences.is_empty();
        let is_settled = !digest.was_rendered
            && !digest.was_soft_404_suspect
            && !digest.outcomes.iter().any(|found| is_about_a_value(found) || is_garbled(found));
        let Some(validators) = CacheValidators::of(reply).filter(|_| is_settled) else { return };
        if let Some(page) = page {
            digest.links.locate(page);
        }
        if let Some(packed) = CacheEntry::pack(digest) {
            let (validators, likeness) = (Some(validators), digest.likeness.clone());
            cache.put(&CacheHeader { validators, likeness, ..self.note(&job.url, kind) }, &packed);
        }
    }

    /// Stores the verdict on what is alive and not read. No other verdict is ever kept.
    pub fn store_alive(&self, job: &FetchJob, answer: &FetchOutcome) {
        let (Some(cache), Ok(reply)) = (self.site_cache(), &answer.result) else { return };
        let is_own = |url: &Url| self.crawler.scope.is_own_host(url);
        if !is_own(&job.url) && !is_own(&answer.url) && !self.external_lifetime(&job.url).is_zero() {
            cache.put(&self.note(&job.url, CachedKind::External), &[]);
        } else if self.crawler.is_on_site(&answer.url) && reply.status == 200 && !(reply.is_html() || reply.is_css()) {
            cache.put(
                &CacheHeader { validators: CacheValidators::of(reply), ..self.note(&job.url, CachedKind::File) },
                &[],
            );
        }
    }

    fn note(&self, url: &Url, kind: CachedKind) -> CacheHeader {
        let (address, now) = (url.as_str().into(), self.clock.now());
        CacheHeader {
            address,
            kind,
            settings_hash: self.settings_hash,
            read: now,
            confirmed: now,
            validators: None,
            likeness: None,
        }
    }

    fn external_lifetime(&self, url: &Url) -> Duration {
        let usual = if is_loopback(url) { Duration::ZERO } else { EXTERNAL_LIFETIME };
        self.config.crawl.external_cache.map_or(usual, |period| period.0)
    }

    /// False for a time to come: the clock has been set back.
    fn is_within(&self, at: Timestamp, period: Duration) -> bool {
        Duration::try_from(self.clock.now().duration_since(at)).is_ok_and(|age| age < period)
    }
}
