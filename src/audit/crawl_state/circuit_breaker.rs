//! Notices when it is the whole site that fails or refuses, so that this is said once and not for every page.

use std::collections::VecDeque;
use std::time::Instant;

use sitemend_crawl::link_graph::UrlId;
use sitemend_crawl::{FetchError, UnverifiedReason};

/// After so many failures in a row, a control request asks the start page whether the site is still up.
const FAILURES_BEFORE_CONTROL: usize = 8;
/// At the end of the crawl fewer failures will do, not counting dead links.
const LAST_FAILURES_BEFORE_CONTROL: usize = 3;
/// So many challenges and 429s in a row stop the crawl. They are aimed at the crawler, so no control is needed.
const REFUSALS_TO_STOP: usize = 5;

#[derive(Default)]
pub(crate) struct CircuitBreaker {
    /// The site's addresses that have failed, and when, until a request that began later works.
    unconfirmed_failures: VecDeque<(UrlId, Instant)>,
    /// How many requests have failed since a page last worked.
    failure_streak: usize,
    unverified_streak: usize,
    refusal_streak: usize,
    last_refusal: Option<UnverifiedReason>,
    total_failures: usize,
}

impl CircuitBreaker {
    pub(crate) fn record_success(&mut self, started: Instant) {
        self.record_site_up(started);
        (self.refusal_streak, self.last_refusal) = (0, None);
    }

    /// Ends the streak. A slow answer from before an outage confirms only what had failed when its request `started`.
    pub(crate) fn record_site_up(&mut self, started: Instant) {
        let confirmed = self.unconfirmed_failures.partition_point(|(_, failed)| *failed <= started);
        self.unconfirmed_failures.drain(..confirmed);
        (self.failure_streak, self.unverified_streak) = (0, 0);
    }

    pub(crate) fn record_failure(&mut self, id: UrlId, error: FetchError, at: Instant) {
        use UnverifiedReason::{Challenge, KeepsThrottling, RetryAfter, Status};
        match error {
            FetchError::Skipped(_) => return,
            FetchError::Dead(_) => {}
            FetchError::Unverified(reason) => {
                self.unverified_streak += 1;
                match reason {
                    KeepsThrottling => self.refusal_streak = REFUSALS_TO_STOP,
                    Challenge(_) | Status(429) | RetryAfter(429, _) => self.refusal_streak += 1,
                    _ => {}
                }
                if reason.is_refusal() {
                    self.last_refusal = Some(reason);
                }
            }
        }
        self.failure_streak += 1;
        self.total_failures += 1;
        self.unconfirmed_failures.push_back((id, at));
    }

    /// Returns the latest refusal, if there have been enough in a row to stop the crawl.
    pub(crate) fn lasting_refusal(&self) -> Option<UnverifiedReason> {
        self.last_refusal.clone().filter(|_| self.refusal_streak >= REFUSALS_TO_STOP)
    }

    pub(crate) fn needs_control_request(&self, is_drained: bool) -> bool {
        self.failure_streak >= FAILURES_BEFORE_CONTROL
            || is_drained && self.unverified_streak >= LAST_FAILURES_BEFORE_CONTROL
    }

    /// Whether enough has failed, over the whole crawl, to call for a closer look at its end.
    pub(crate) fn has_several_failures(&self) -> bool {
        self.total_failures >= LAST_FAILURES_BEFORE_CONTROL
    }

    pub(crate) fn unconfirmed_failures(&self) -> impl Iterator<Item = UrlId> {
        self.unconfirmed_failures.iter().map(|(id, _)| *id)
    }
}
