//! Notices when it is the whole site that fails or refuses, so that this is said once and not for every page.

use std::collections::VecDeque;
use std::time::Instant;

use sitemend_base::fingerprint::{fingerprint, fingerprint_of};
use sitemend_crawl::{Answer, Ask, Doubt, Miss, Reading, Standing};
use url::Url;

use crate::appearance::Appearance;
use crate::failure::{SiteFailure, SiteFault};
use crate::graph::{Id, State};
use crate::probe::{MOST_SAMPLES, Probe, Sample, Symptom, View, spread};
use crate::run::{Run, Tally};

/// Failures in a row before the start page is asked whether the site is still up.
const FAILURES_BEFORE_CONTROL: usize = 8;
/// At the end of the crawl fewer will do, not counting dead links.
const LAST_FAILURES_BEFORE_CONTROL: usize = 3;
/// Challenges and 429s in a row. They are aimed at the crawler, so no control is needed.
const REBUFFS_TO_STOP: usize = 5;
/// Pages that worked earlier in the run and fail at its end. So many outweigh a start page that a cache may serve.
const FEWEST_LOST_IN_RUN: usize = 2;

const IF_NO_WALL: &str = "Run it again when the site is back. If this page is the site, give it a link to itself.";
pub const HOW_TO_ALLOW: &str = "Let sitemend through the site's firewall or bot protection (by its user agent, or by a \
    secret in `[crawl] headers`), or lower `[crawl] rate`.";

#[derive(Default)]
pub struct Health {
    /// The site's addresses that have failed, and when, until a request that began later works.
    unproven: VecDeque<(Id, Instant)>,
    /// Failures since a page last worked.
    streak: usize,
    doubts: usize,
    rebuffs: usize,
    last_rebuff: Option<Doubt>,
    /// The site's addresses that have failed, over the whole crawl.
    failures: usize,
    /// The start page as the run first saw it.
    pub front: Option<Appearance>,
    /// The login did not succeed, so private pages look missing or all the same.
    pub is_stranger: bool,
    pub had_second_look: bool,
    /// The content of a page that the site has begun to show for any address since the run began.
    pub catch_all: Option<u32>,
    /// The known pages that now answer with a file, or lead to another site for the time being.
    pub no_pages: Vec<Id>,
}

impl Health {
    pub fn worked(&mut self, asked: Instant) {
        self.was_up(asked);
        (self.rebuffs, self.last_rebuff) = (0, None);
    }

    /// A slow answer from before an outage says nothing of what has failed since it was `asked` for.
    fn was_up(&mut self, asked: Instant) {
        let before = self.unproven.partition_point(|(_, failed)| *failed <= asked);
        self.unproven.drain(..before);
        (self.streak, self.doubts) = (0, 0);
    }

    pub fn failed(&mut self, id: Id, miss: &Miss) {
        match miss {
            Miss::Skipped(_) => return,
            Miss::Dead(_) => {}
            Miss::Unverified(doubt) => {
                self.doubts += 1;
                match doubt {
                    Doubt::KeepsThrottling => self.rebuffs = REBUFFS_TO_STOP,
                    Doubt::Challenge(_) | Doubt::Status(429) | Doubt::Later(429, _) => self.rebuffs += 1,
                    _ => {}
                }
                if doubt.is_refusal() {
                    self.last_rebuff = Some(doubt.clone());
                }
            }
        }
        self.streak += 1;
        self.failures += 1;
        self.unproven.push_back((id, Instant::now()));
    }

    pub fn wants_control(&self, is_drained: bool) -> bool {
        self.streak >= FAILURES_BEFORE_CONTROL || is_drained && self.doubts >= LAST_FAILURES_BEFORE_CONTROL
    }
}

impl Tally {
    /// A site that has stopped or is walled off has not merely lost something.
    pub fn fail(&mut self, mut failure: SiteFailure) {
        if let Some(mut earlier) = self.failure.take() {
            failure.lost.append(&mut earlier.lost);
        }
        self.is_complete = false;
        self.failure = Some(failure);
    }
}

fn stopped(miss: Miss) -> SiteFailure {
    let (reason, advice) = match miss {
        Miss::Unverified(doubt) if doubt.is_refusal() => {
            (format!("the site began to turn the crawler away ({doubt})"), HOW_TO_ALLOW)
        }
        miss => (format!("the site stopped working ({miss}, also on its start page)"), SiteFailure::TRY_LATER),
    };
    SiteFailure::new(SiteFault::Stopped, reason, advice)
}

impl Run {
    pub fn is_walled(&self) -> bool {
        self.tally().failure.as_ref().is_some_and(|failure| failure.fault == SiteFault::Wall)
    }

    pub fn may_count_unread(&self) -> bool {
        let tally = self.tally();
        !tally.health.is_stranger && tally.failure.as_ref().is_none_or(|failure| failure.fault == SiteFault::Loss)
    }

    /// Fails the run if the start page stands in for the whole site. `listed` are the sitemap's pages.
    pub async fn check_start(&self, answer: &Answer, listed: &[String]) {
        let (url, known) = (self.config.url(), &self.plan.pages);
        let view = View::of(&self.crawler, answer);
        let Some(&front) = view.appearance() else { return };
        self.tally().health.front = Some(front);
        let before = known.signature(fingerprint(url)).or_else(|| known.signature(fingerprint(&answer.url)));
        let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
        let has_lost_404 = known.has_404 && !self.soft_404.has_404();
        let is_suspect = has_new_heading
            || has_lost_404
            || front.says_maintenance
            || front.mentions_maintenance
            || front.is_dead_end
            || answer.url != *url && (front.turns_away || answer.url.path().to_lowercase().contains("maint"));
        if !is_suspect || before == Some(front.signature) || self.tally().health.is_stranger {
            return;
        }
        let listed = spread(listed, MOST_SAMPLES).filter_map(|address| Url::parse(address).ok());
        let listed = listed.filter(|page| *page != answer.url && self.covers(page) && known.samples.is_empty());
        let samples = Sample::all(known, url).take(MOST_SAMPLES).chain(listed.map(|url| Sample { url, before: None }));
        let samples: Vec<Sample> = samples.collect();
        let probe = Probe::take(&self.crawler, (Sample { url: url.clone(), before }, view), &samples).await;
        if let Some(reason) = probe.wall(has_lost_404).await {
            let lost = known.signatures.keys().copied().collect();
            let mut tally = self.tally();
            tally.census.stand_ins.extend([url, &answer.url].map(|url| (fingerprint(url), front.signature)));
            let advice = if front.says_maintenance { SiteFailure::TRY_LATER } else { IF_NO_WALL };
            tally.fail(SiteFailure { lost, ..SiteFailure::new(SiteFault::Wall, reason, advice) });
        }
    }

    /// A reason to stop, if the site has given one.
    pub async fn examine(&self, wants_control: bool) -> Option<SiteFailure> {
        let rebuff = {
            let health = &self.tally().health;
            health.last_rebuff.clone().filter(|_| health.rebuffs >= REBUFFS_TO_STOP)
        };
        if let Some(doubt) = rebuff {
            return Some(stopped(doubt.into()));
        }
        let start = self.start.as_ref().filter(|_| wants_control)?;
        let ask = Ask { reading: Reading::Glance, standing: Standing::Listed, fresh: true, ..Ask::PAGE };
        let asked = Instant::now();
        match self.crawler.fetch(start, ask).await.result {
            Ok(_) | Err(Miss::Skipped(_)) => {
                self.tally().health.was_up(asked);
                None
            }
            Err(miss) => Some(stopped(miss)),
        }
    }

    /// Whether the site is still what it was when the run began. If not, the last answers may be anything.
    pub async fn check_end(&self) -> Option<SiteFailure> {
        let start = self.start.as_ref()?;
        let answer = self.crawler.fetch(start, Ask { standing: Standing::Listed, fresh: true, ..Ask::PAGE }).await;
        let view = View::of(&self.crawler, &answer).of_former_page();
        match (answer.result, &view) {
            (Ok(_) | Err(Miss::Skipped(_)), View::Failed(reason)) => {
                return Some(stopped(Doubt::Other(reason.as_str().into()).into()));
            }
            (Err(Miss::Skipped(_)), _) => return None,
            (Err(miss), _) => return Some(stopped(miss)),
            (Ok(_), _) => {}
        }
        let (before, samples) = {
            let tally = self.tally();
            let before = tally.health.front.map(|front| front.signature);
            let is_same = view.appearance().map(|front| front.signature) == before;
            let is_known = |id: Id| self.plan.pages.signatures.contains_key(&fingerprint_of(&tally.graph[id].address));
            let has_losses = tally.health.failures >= LAST_FAILURES_BEFORE_CONTROL
                || tally.health.unproven.iter().any(|(id, _)| is_known(*id));
            if is_same && !has_losses {
                return None;
            }
            let mut samples = self.pages_read(&tally, start);
            // A wall that went up as the run began has made soft 404s of all its pages.
            if view.appearance().map(|front| front.signature.heading) != before.map(|before| before.heading) {
                let failing = tally.graph.iter().filter(|(_, page)| matches!(page.state, State::Failing { .. }));
                samples.extend(failing.take(MOST_SAMPLES).map(|(_, page)| Sample { url: page.url(), before: None }));
            }
            (before, samples)
        };
        let probe = Probe::take(&self.crawler, (Sample { url: start.clone(), before }, view), &samples).await;
        Some(match probe.symptom(FEWEST_LOST_IN_RUN, self.soft_404.has_404()).await? {
            Symptom::Down(reason) => SiteFailure::new(SiteFault::Stopped, reason, SiteFailure::TRY_LATER),
            Symptom::Wall(reason) => SiteFailure::new(SiteFault::Wall, reason, SiteFailure::TRY_LATER),
        })
    }

    /// Samples of the pages that this run has read, as it read them.
    fn pages_read(&self, tally: &Tally, start: &Url) -> Vec<Sample> {
        let start = tally.graph.find(&self.crawler.scope.identity(start));
        let mut pages: Vec<Id> = tally.readings.keys().copied().filter(|id| Some(*id) != start).collect();
        pages.sort_unstable();
        let sample =
            |id: &Id| Sample { url: tally.graph[*id].url(), before: tally.appearance(*id).map(|page| page.signature) };
        spread(&pages, MOST_SAMPLES).map(sample).collect()
    }

    /// What failed while the site was going away says nothing about those addresses. No task may be running.
    pub fn halt(&self, failure: SiteFailure) {
        let mut tally = self.tally();
        for (id, _) in std::mem::take(&mut tally.health.unproven) {
            let target = &mut tally.graph[id];
            if target.state.is_fault() || matches!(target.state, State::Missed { miss: Miss::Dead(_), .. }) {
                target.state = State::unverified("the whole site was failing when this was asked for");
            }
        }
        tally.fail(failure);
    }
}
