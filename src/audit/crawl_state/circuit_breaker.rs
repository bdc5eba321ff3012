//! Notices when it is the whole site that fails or refuses, so that this is said once and not for every page.

use std::collections::VecDeque;
use std::time::Instant;

use sitemend_base::fingerprint::{fingerprint, fingerprint_of};
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{BodyLimit, FetchError, FetchOptions, FetchOutcome, UnverifiedReason, UrlSource};
use url::Url;

use crate::crawl_state::{AuditRun, CrawlState};
use crate::page_result::appearance::PageAppearance;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::probe::{HealthProbe, MAX_SAMPLES, ProbeResponse, ProbeSample, SiteSymptom, evenly_spaced};

/// Failures in a row before the start page is asked whether the site is still up.
const FAILURES_BEFORE_CONTROL: usize = 8;
/// At the end of the crawl fewer will do, not counting dead links.
const LAST_FAILURES_BEFORE_CONTROL: usize = 3;
/// Challenges and 429s in a row. They are aimed at the crawler, so no control is needed.
const REFUSALS_TO_STOP: usize = 5;
/// Pages that worked earlier in the run and fail at its end. So many outweigh a start page that a cache may serve.
const FEWEST_LOST_IN_RUN: usize = 2;

const IF_NO_WALL: &str = "Run it again when the site is back. If this page is the site, give it a link to itself.";
pub const HOW_TO_ALLOW: &str = "Let sitemend through the site's firewall or bot protection (by its user agent, or by a \
    secret in `[crawl] headers`), or lower `[crawl] rate`.";

#[derive(Default)]
pub struct CircuitBreaker {
    /// The site's addresses that have failed, and when, until a request that began later works.
    unconfirmed_failures: VecDeque<(UrlId, Instant)>,
    /// Failures since a page last worked.
    failure_streak: usize,
    unverified_streak: usize,
    refusal_streak: usize,
    last_refusal: Option<UnverifiedReason>,
    /// The site's addresses that have failed, over the whole crawl.
    failures: usize,
    /// The start page as the run first saw it.
    pub front: Option<PageAppearance>,
    /// The login did not succeed, so private pages look missing or all the same.
    pub is_stranger: bool,
    pub had_second_look: bool,
    /// The content of a page that the site has begun to show for any address since the run began.
    pub catch_all: Option<u32>,
    /// The known pages that now answer with a file, or lead to another site for the time being.
    pub no_pages: Vec<UrlId>,
}

impl CircuitBreaker {
    pub fn record_success(&mut self, asked: Instant) {
        self.record_site_up(asked);
        (self.refusal_streak, self.last_refusal) = (0, None);
    }

    /// A slow answer from before an outage says nothing of what has failed since it was `asked` for.
    fn record_site_up(&mut self, asked: Instant) {
        let before = self.unconfirmed_failures.partition_point(|(_, failed)| *failed <= asked);
        self.unconfirmed_failures.drain(..before);
        (self.failure_streak, self.unverified_streak) = (0, 0);
    }

    pub fn record_failure(&mut self, id: UrlId, miss: &FetchError) {
        match miss {
            FetchError::Skipped(_) => return,
            FetchError::Dead(_) => {}
            FetchError::Unverified(doubt) => {
                self.unverified_streak += 1;
                match doubt {
                    UnverifiedReason::KeepsThrottling => self.refusal_streak = REFUSALS_TO_STOP,
                    UnverifiedReason::Challenge(_)
                    | UnverifiedReason::Status(429)
                    | UnverifiedReason::RetryAfter(429, _) => self.refusal_streak += 1,
                    _ => {}
                }
                if doubt.is_refusal() {
                    self.last_refusal = Some(doubt.clone());
                }
            }
        }
        self.failure_streak += 1;
        self.failures += 1;
        self.unconfirmed_failures.push_back((id, Instant::now()));
    }

    pub fn needs_control_request(&self, is_drained: bool) -> bool {
        self.failure_streak >= FAILURES_BEFORE_CONTROL
            || is_drained && self.unverified_streak >= LAST_FAILURES_BEFORE_CONTROL
    }
}

impl CrawlState {
    /// A site that has stopped or is walled off has not merely lost something.
    pub fn fail(&mut self, mut failure: SiteFailure) {
        if let Some(mut earlier) = self.failure.take() {
            failure.lost_pages.append(&mut earlier.lost_pages);
        }
        self.is_complete = false;
        self.failure = Some(failure);
    }
}

fn site_stopped(miss: FetchError) -> SiteFailure {
    let (reason, advice) = match miss {
        FetchError::Unverified(doubt) if doubt.is_refusal() => {
            (format!("the site began to turn the crawler away ({doubt})"), HOW_TO_ALLOW)
        }
        miss => (format!("the site stopped working ({miss}, also on its start page)"), SiteFailure::TRY_LATER),
    };
    SiteFailure::new(SiteFailureKind::Stopped, reason, advice)
}

impl AuditRun {
    pub fn is_walled(&self) -> bool {
        self.state().failure.as_ref().is_some_and(|failure| failure.kind == SiteFailureKind::Wall)
    }

    pub fn may_count_unread(&self) -> bool {
        let tally = self.state();
        !tally.breaker.is_stranger && tally.failure.as_ref().is_none_or(|failure| failure.kind == SiteFailureKind::Loss)
    }

    /// Fails the run if the start page stands in for the whole site. `listed` are the sitemap's pages.
    pub async fn check_start(&self, answer: &FetchOutcome, listed: &[String]) {
        let (url, known) = (self.config.url(), &self.plan.known_pages);
        let view = ProbeResponse::of(&self.crawler, answer);
        let Some(&front) = view.appearance() else { return };
        self.state().breaker.front = Some(front);
        let before = known.signature(fingerprint(url)).or_else(|| known.signature(fingerprint(&answer.url)));
        let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
        let has_lost_404 = known.has_404 && !self.soft_404.has_404();
        let is_suspect = has_new_heading
            || has_lost_404
            || front.says_maintenance
            || front.mentions_maintenance
            || front.is_dead_end
            || answer.url != *url && (front.turns_away || answer.url.path().to_lowercase().contains("maint"));
        if !is_suspect || before == Some(front.signature) || self.state().breaker.is_stranger {
            return;
        }
        let listed = evenly_spaced(listed, MAX_SAMPLES).filter_map(|address| Url::parse(address).ok());
        let listed = listed.filter(|page| *page != answer.url && self.covers(page) && known.samples.is_empty());
        let samples =
            ProbeSample::all(known, url).take(MAX_SAMPLES).chain(listed.map(|url| ProbeSample { url, before: None }));
        let samples: Vec<ProbeSample> = samples.collect();
        let probe = HealthProbe::run(&self.crawler, (ProbeSample { url: url.clone(), before }, view), &samples).await;
        if let Some(reason) = probe.wall(has_lost_404).await {
            let lost_pages = known.signatures.keys().copied().collect();
            let mut tally = self.state();
            tally.census.placeholders.extend([url, &answer.url].map(|url| (fingerprint(url), front.signature)));
            let advice = if front.says_maintenance { SiteFailure::TRY_LATER } else { IF_NO_WALL };
            tally.fail(SiteFailure { lost_pages, ..SiteFailure::new(SiteFailureKind::Wall, reason, advice) });
        }
    }

    /// A reason to stop, if the site has given one.
    pub async fn examine(&self, wants_control: bool) -> Option<SiteFailure> {
        let rebuff = {
            let health = &self.state().breaker;
            health.last_refusal.clone().filter(|_| health.refusal_streak >= REFUSALS_TO_STOP)
        };
        if let Some(doubt) = rebuff {
            return Some(site_stopped(doubt.into()));
        }
        let start = self.start.as_ref().filter(|_| wants_control)?;
        let ask = FetchOptions {
            body_limit: BodyLimit::Preview,
            source: UrlSource::Listed,
            fresh: true,
            ..FetchOptions::PAGE
        };
        let asked = Instant::now();
        match self.crawler.fetch(start, ask).await.result {
            Ok(_) | Err(FetchError::Skipped(_)) => {
                self.state().breaker.record_site_up(asked);
                None
            }
            Err(miss) => Some(site_stopped(miss)),
        }
    }

    /// Whether the site is still what it was when the run began. If not, the last answers may be anything.
    pub async fn check_end(&self) -> Option<SiteFailure> {
        let start = self.start.as_ref()?;
        let answer = self
            .crawler
            .fetch(start, FetchOptions { source: UrlSource::Listed, fresh: true, ..FetchOptions::PAGE })
            .await;
        let view = ProbeResponse::of(&self.crawler, &answer).of_former_page();
        match (answer.result, &view) {
            (Ok(_) | Err(FetchError::Skipped(_)), ProbeResponse::Failed(reason)) => {
                return Some(site_stopped(UnverifiedReason::Other(reason.as_str().into()).into()));
            }
            (Err(FetchError::Skipped(_)), _) => return None,
            (Err(miss), _) => return Some(site_stopped(miss)),
            (Ok(_), _) => {}
        }
        let (before, samples) = {
            let tally = self.state();
            let before = tally.breaker.front.map(|front| front.signature);
            let is_same = view.appearance().map(|front| front.signature) == before;
            let is_known =
                |id: UrlId| self.plan.known_pages.signatures.contains_key(&fingerprint_of(&tally.graph[id].address));
            let has_losses = tally.breaker.failures >= LAST_FAILURES_BEFORE_CONTROL
                || tally.breaker.unconfirmed_failures.iter().any(|(id, _)| is_known(*id));
            if is_same && !has_losses {
                return None;
            }
            let mut samples = self.pages_read(&tally, start);
            // A wall that went up as the run began has made soft 404s of all its pages.
            if view.appearance().map(|front| front.signature.heading) != before.map(|before| before.heading) {
                let failing = tally.graph.iter().filter(|(_, page)| matches!(page.state, UrlState::Failing { .. }));
                samples
                    .extend(failing.take(MAX_SAMPLES).map(|(_, page)| ProbeSample { url: page.url(), before: None }));
            }
            (before, samples)
        };
        let probe = HealthProbe::run(&self.crawler, (ProbeSample { url: start.clone(), before }, view), &samples).await;
        Some(match probe.symptom(FEWEST_LOST_IN_RUN, self.soft_404.has_404()).await? {
            SiteSymptom::Down(reason) => SiteFailure::new(SiteFailureKind::Stopped, reason, SiteFailure::TRY_LATER),
            SiteSymptom::Wall(reason) => SiteFailure::new(SiteFailureKind::Wall, reason, SiteFailure::TRY_LATER),
        })
    }

    /// Samples of the pages that this run has read, as it read them.
    fn pages_read(&self, tally: &CrawlState, start: &Url) -> Vec<ProbeSample> {
        let start = tally.graph.find(&self.crawler.scope.identity(start));
        let mut pages: Vec<UrlId> = tally.read_pages.keys().copied().filter(|id| Some(*id) != start).collect();
        pages.sort_unstable();
        let sample = |id: &UrlId| ProbeSample {
            url: tally.graph[*id].url(),
            before: tally.appearance(*id).map(|page| page.signature),
        };
        evenly_spaced(&pages, MAX_SAMPLES).map(sample).collect()
    }

    /// What failed while the site was going away says nothing about those addresses. No task may be running.
    pub fn halt(&self, failure: SiteFailure) {
        let mut tally = self.state();
        for (id, _) in std::mem::take(&mut tally.breaker.unconfirmed_failures) {
            let target = &mut tally.graph[id];
            if target.state.is_fault() || matches!(target.state, UrlState::NotFetched { miss: FetchError::Dead(_), .. })
            {
                target.state = UrlState::unverified("the whole site was failing when this was asked for");
            }
        }
        tally.fail(failure);
    }
}
