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
use sitemend_browser::Decision;
use sitemend_crawl::{Answer, Reply, Skip, Validators};
use sitemend_page::Page;
use sitemend_rules::{Facts, Outcome, Slug};
use url::Url;

use crate::Site;
use crate::cache::{Cache, Entry, Kind, Note};
use crate::digest::{BUILD, Condition, Digest};
use crate::graph::State;
use crate::judge::is_about_a_value;
use crate::run::{Job, Run};
use crate::soft_404::Soft404;

const HOUR: Duration = Duration::from_secs(3_600);
/// Less than a day, so that a daily sweep asks every time.
const ELSEWHERE_LASTS: Duration = HOUR.saturating_mul(12);
/// Validators do not cover headers, and some servers get them wrong.
const READ_AGAIN_AFTER: Duration = HOUR.saturating_mul(30 * 24);

/// A hash of all that a digest depends on, besides its page.
pub fn basis(site: &Site, facts: &Facts, soft_404: &Soft404, start: Option<&Url>) -> u64 {
    let config = &site.config;
    let rules: Vec<_> = site.rules.iter().map(|rule| (&rule.slug, &rule.text)).collect();
    // Links are judged anew in every sweep.
    let ignores = config.rules.ignore.iter().filter(|ignore| ignore.rule != Some(Slug::DeadLink));
    let ignores = ignores.filter(|ignore| !facts.now.is_some_and(|now| ignore.has_expired(now)));
    let ignores: Vec<_> =
        ignores.map(|ignore| (&ignore.rule, ignore.page.written(), ignore.target.written())).collect();
    FxBuildHasher.hash_one((
        BUILD,
        (&config.judging, rules, ignores, site.rules.self_links),
        (config.render.mode as u8, config.prevention.covered.is_empty()),
        (&facts.site, start, matches!(soft_404, Soft404::Page(_))),
    ))
}

impl Run {
    /// What a login shows belongs to its session, and is not kept. That goes for the addresses that it links to.
    fn site_cache(&self) -> Option<&Cache> {
        self.plan.cache.as_deref().filter(|_| !self.config.journeys.iter().any(|journey| journey.login))
    }

    /// Whether the clock or a source of truth has a say on the page.
    fn is_live(&self, url: &Url) -> bool {
        self.config.freshness.iter().any(|promise| promise.pages.admits(url))
            || self.config.counters.iter().any(|counter| counter.pages.admits(url))
    }

    fn entry(&self, url: &Url) -> Option<Entry> {
        self.site_cache()?.get(&self.crawler.scope.identity(url)).filter(|entry| {
            entry.note.basis == self.basis
                && self.is_within(entry.note.read, READ_AGAIN_AFTER)
                && !(entry.note.kind == Kind::Page && self.is_live(url))
        })
    }

    pub fn validators_of(&self, url: &Url) -> Option<Validators> {
        self.crawler.is_on_site(url).then(|| self.entry(url)?.note.validators).flatten()
    }

    /// Skips an address on another host that has answered lately. The site itself is always asked.
    pub fn recall(&self, job: &Job) -> bool {
        let Some(cache) = self.site_cache().filter(|_| !self.crawler.is_on_site(&job.url)) else { return false };
        if cache.suspects.contains(&fingerprint(&job.url)) {
            return false;
        }
        let lasts = self.lasts_elsewhere(&job.url);
        let is_fresh =
            |entry: &Entry| entry.note.kind == Kind::Elsewhere && self.is_within(entry.note.confirmed, lasts);
        let Some(entry) = cache.get(job.url.as_str()).filter(is_fresh) else { return false };
        if !entry.is_unfinished {
            cache.put(&entry.note, &[]);
        }
        let mut tally = self.tally();
        tally.settle(job.id, State::Alive);
        tally.recalled += 1;
        true
    }

    /// Settles a job whose server says that nothing has changed. An error asks for the body after all.
    pub async fn reuse(self: &Arc<Self>, job: &Job, reply: &Reply) -> Result<(), Decision> {
        let is_same = |entry: &Entry| entry.note.validators.as_ref().is_some_and(|known| known.agree_with(reply));
        let entry = self.entry(&job.url).filter(is_same).ok_or(Decision::Stream)?;
        if entry.note.kind == Kind::Page && self.must_render(job) {
            return Err(Decision::Stream);
        }
        // The page is as it was, and its scripts may not be: its template is sampled as in any sweep.
        if entry.note.likeness.is_some() {
            match self.renderer.decide(entry.note.likeness.clone()).await {
                Decision::Stream => {}
                decision => return Err(decision),
            }
        }
        let entry = Entry { note: Note { confirmed: self.clock.now(), ..entry.note }, ..entry };
        if let Some(cache) = self.site_cache() {
            cache.put(&entry.note, &entry.packed);
        }
        if entry.note.kind == Kind::Page {
            self.tally().health.worked(job.taken);
        }
        let is_resumed = entry.is_unfinished && entry.note.kind == Kind::Page;
        if !self.settle_from(job, entry).await {
            return Err(Decision::Stream);
        }
        if let Some(cache) = self.site_cache().filter(|_| is_resumed) {
            cache.resumed.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn settle_from(self: &Arc<Self>, job: &Job, entry: Entry) -> bool {
        let is_stylesheet = match entry.note.kind {
            Kind::Page => false,
            Kind::Stylesheet => true,
            Kind::File | Kind::Elsewhere => {
                self.tally().settle(job.id, State::Alive);
                return true;
            }
        };
        if !self.is_judged(job, is_stylesheet) {
            return false;
        }
        let job = job.clone();
        let settled = self.compute(move |run| {
            let digest = entry.digest().filter(|digest| !run.plan.known.would_clear(&job.url, digest))?;
            if !run.is_affordable(is_stylesheet) {
                run.tally().settle(job.id, State::missed(Skip::Unvisited));
                return Some(());
            }
            run.enter(&job, digest, None);
            Some(())
        });
        settled.await.flatten().is_some()
    }

    /// Stores a page that has just been judged. Unless its links are placed, it needs the page.
    pub fn keep(&self, job: &Job, reply: &Reply, digest: &mut Digest, page: Option<&Page>) {
        let Some(cache) = self.site_cache() else { return };
        // A digest has a link's address without its password.
        if page.is_some_and(|page| !page.with_passwords.is_empty()) {
            return;
        }
        let kind = match digest.condition {
            Condition::Read(_) if !self.is_live(&job.url) => Kind::Page,
            Condition::Stylesheet => Kind::Stylesheet,
            _ => return,
        };
        let is_open = |outcome: &Outcome| !outcome.unverified.is_empty();
        if digest.doubt.is_some() || digest.outcomes.iter().any(is_open) {
            return;
        }
        // A 304 does not speak for these. A script can change what was rendered or a number, the answer for an unknown
        // address can change what a suspect is, and a header alone can mend garbled text.
        let is_garbled = |outcome: &Outcome| outcome.rule == Slug::EncodingArtifact && !outcome.occurrences.is_empty();
        let is_settled = !digest.was_rendered
            && !digest.was_suspect
            && !digest.outcomes.iter().any(|found| is_about_a_value(found) || is_garbled(found));
        let Some(validators) = Validators::of(reply).filter(|_| is_settled) else { return };
        if let Some(page) = page {
            digest.links.place(page);
        }
        if let Some(packed) = Entry::pack(digest) {
            let (validators, likeness) = (Some(validators), digest.likeness.clone());
            cache.put(&Note { validators, likeness, ..self.note(&job.url, kind) }, &packed);
        }
    }

    /// Stores the verdict on what is alive and not read. No other verdict is ever kept.
    pub fn keep_alive(&self, job: &Job, answer: &Answer) {
        let (Some(cache), Ok(reply)) = (self.site_cache(), &answer.result) else { return };
        let is_own = |url: &Url| self.crawler.scope.is_own_host(url);
        if !is_own(&job.url) && !is_own(&answer.url) && !self.lasts_elsewhere(&job.url).is_zero() {
            cache.put(&self.note(&job.url, Kind::Elsewhere), &[]);
        } else if self.crawler.is_on_site(&answer.url) && reply.status == 200 && !(reply.is_html() || reply.is_css()) {
            cache.put(&Note { validators: Validators::of(reply), ..self.note(&job.url, Kind::File) }, &[]);
        }
    }

    fn note(&self, url: &Url, kind: Kind) -> Note {
        let (address, now) = (url.as_str().into(), self.clock.now());
        Note { address, kind, basis: self.basis, read: now, confirmed: now, validators: None, likeness: None }
    }

    fn lasts_elsewhere(&self, url: &Url) -> Duration {
        let usual = if is_loopback(url) { Duration::ZERO } else { ELSEWHERE_LASTS };
        self.config.crawl.external_cache.map_or(usual, |period| period.0)
    }

    /// False for a time to come: the clock has been set back.
    fn is_within(&self, at: Timestamp, period: Duration) -> bool {
        Duration::try_from(self.clock.now().duration_since(at)).is_ok_and(|age| age < period)
    }
}
