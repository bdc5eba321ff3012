//! How fast one host is asked: gently at first, faster while it stays quick, slower when it struggles.
//!
//! A host's rate starts at 2 requests a second and gains 10% with each quick answer. It slows down, to 1 a second at
//! the least, on 429, 502 to 504, a time-out, or an answer that takes over 0.5 seconds and three times the host's
//! usual.
//!
//! A `Retry-After` of up to 30 seconds pauses the whole host. A longer one makes that link unverified at once. A host
//! that throttles or times out 9 times in a row is left alone for a minute, and its links in that time are unverified.

use std::time::{Duration, Instant};

use crate::outcome::UnverifiedReason;

/// A longer `Retry-After` is not waited for.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(30);
const FIRST_RATE: f64 = 2.0;
const LOWEST_RATE: f64 = 1.0;
/// A host without a limit starts at this rate when it asks for one, and is free again at `FREE_RATE`.
const FIRST_IMPOSED_RATE: f64 = 10.0;
const STRAINED_RATE: f64 = 200.0;
const FREE_RATE: f64 = 1_000.0;
const SPEED_UP: f64 = 1.1;
/// An answer is slow when it takes this long, and three times the host's usual.
const SLOW: Duration = Duration::from_millis(500);
const STRIKES_TO_CLOSE: u32 = 9;
const CLOSED_FOR: Duration = Duration::from_secs(60);

/// How a host took a request.
#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub enum LoadSignal {
    Answered,
    /// It answered 502, 503 or 504: one page is broken, or the host is under load.
    Strained,
    /// It answered 429, or a 503 that says when to come back.
    Throttled(Option<Duration>),
    TimedOut,
}

pub(crate) struct AdaptiveRate {
    ceiling: Option<f64>,
    rate: Option<f64>,
    usual: Option<Duration>,
    slowed_at: Option<Instant>,
    paused_until: Option<Instant>,
    closed: Option<(Instant, UnverifiedReason)>,
    strikes: u32,
}

impl AdaptiveRate {
    pub(crate) fn new(ceiling: Option<f64>) -> Self {
        let rate = ceiling.map(|ceiling| ceiling.min(FIRST_RATE));
        Self { ceiling, rate, usual: None, slowed_at: None, paused_until: None, closed: None, strikes: 0 }
    }

    /// Returns the requests a second, if there is a limit.
    pub(crate) fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// Returns how long the host wants no request, or why it is closed.
    pub(crate) fn pause(&self, now: Instant) -> Result<Duration, UnverifiedReason> {
        match &self.closed {
            Some((until, why)) if now < *until => Err(why.clone()),
            _ => Ok(self.paused_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))),
        }
    }

    pub(crate) fn cap(&mut self, rate: f64) {
        self.ceiling = Some(self.ceiling.map_or(rate, |ceiling| ceiling.min(rate)));
        self.rate = Some(self.rate.map_or(rate, |current| current.min(rate)));
    }

    pub(crate) fn observe(&mut self, signal: LoadSignal, sent: Instant, now: Instant) {
        // Requests that left together tell of one event, so only the first of them changes the rate.
        let is_new_event = self.slowed_at.is_none_or(|at| sent >= at);
        match signal {
            LoadSignal::Answered => {
                self.strikes = 0;
                let took = now - sent;
                let usual = self.usual.unwrap_or(took);
                self.usual = Some(usual.mul_f64(0.95) + took.mul_f64(0.05));
                match (is_new_event, took > SLOW.max(usual * 3)) {
                    (true, true) => self.slow_down(0.6, now),
                    (true, false) => self.speed_up(),
                    (false, _) => {}
                }
            }
            LoadSignal::Strained if is_new_event => {
                self.rate = self.rate.or(Some(STRAINED_RATE));
                // One broken page must not bring a server on this machine to a crawl.
                if self.ceiling.is_some() || self.rate > Some(FIRST_IMPOSED_RATE) {
                    self.slow_down(0.7, now);
                }
            }
            LoadSignal::Strained => {}
            LoadSignal::TimedOut => self.strike(u32::from(is_new_event), UnverifiedReason::KeepsTimingOut, now),
            LoadSignal::Throttled(wait) => {
                self.rate = self.rate.or(Some(FIRST_IMPOSED_RATE * 2.0));
                let is_long = wait.is_some_and(|wait| wait > LONGEST_WAIT);
                if let Some(wait) = wait.filter(|_| !is_long) {
                    self.paused_until = self.paused_until.max(Some(now + wait));
                }
                let strikes = if is_long { 3 } else { 1 };
                self.strike(strikes * u32::from(is_new_event), UnverifiedReason::KeepsThrottling, now);
            }
        }
    }

    fn strike(&mut self, strikes: u32, why: UnverifiedReason, now: Instant) {
        if strikes == 0 {
            return;
        }
        self.slow_down(0.5, now);
        self.strikes += strikes;
        if self.strikes >= STRIKES_TO_CLOSE {
            self.closed = Some((now + CLOSED_FOR, why));
        }
    }

    fn speed_up(&mut self) {
        self.rate = self.rate.map(|rate| rate * SPEED_UP).and_then(|rate| match self.ceiling {
            Some(ceiling) => Some(rate.min(ceiling)),
            None => (rate < FREE_RATE).then_some(rate),
        });
    }

    fn slow_down(&mut self, factor: f64, now: Instant) {
        self.rate = self.rate.map(|rate| (rate * factor).max(LOWEST_RATE.min(rate)));
        self.slowed_at = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK: Duration = Duration::from_millis(40);

    /// Sends requests one after another, on a clock of the test's own.
    fn run(pace: &mut AdaptiveRate, clock: &mut Instant, signal: LoadSignal, took: Duration, times: usize) {
        for _ in 0..times {
            pace.observe(signal, *clock, *clock + took);
            *clock += took;
        }
    }

    #[test]
    fn it_starts_gently_ramps_to_the_ceiling_and_yields_to_a_slowing_host() {
        let (mut pace, mut clock) = (AdaptiveRate::new(Some(10.0)), Instant::now());
        assert_eq!(pace.rate(), Some(2.0));
        run(&mut pace, &mut clock, LoadSignal::Answered, QUICK, 30);
        assert_eq!(pace.rate(), Some(10.0));
        run(&mut pace, &mut clock, LoadSignal::Answered, Duration::from_secs(2), 5);
        assert_eq!(pace.rate(), Some(1.0));
        run(&mut pace, &mut clock, LoadSignal::Answered, QUICK, 30);
        assert_eq!(pace.rate(), Some(10.0));
    }

    #[test]
    fn a_ceiling_below_the_floor_holds_whatever_happens() {
        let (mut pace, mut clock) = (AdaptiveRate::new(None), Instant::now());
        pace.cap(0.2);
        for signal in [LoadSignal::Answered, LoadSignal::Strained, LoadSignal::Throttled(None)] {
            run(&mut pace, &mut clock, signal, QUICK, 3);
            assert_eq!(pace.rate(), Some(0.2));
        }
    }

    #[test]
    fn one_burst_of_refusals_is_one_event() {
        let (mut pace, sent) = (AdaptiveRate::new(None), Instant::now());
        for _ in 0..16 {
            pace.observe(LoadSignal::Throttled(Some(Duration::from_secs(2))), sent, sent + QUICK);
        }
        assert_eq!(pace.rate(), Some(10.0));
        assert_eq!(pace.pause(sent + QUICK), Ok(Duration::from_secs(2)));
    }

    #[test]
    fn a_host_that_only_refuses_is_left_alone_for_a_minute() {
        let (mut pace, mut clock) = (AdaptiveRate::new(Some(2.0)), Instant::now());
        run(&mut pace, &mut clock, LoadSignal::Throttled(None), QUICK, 8);
        assert!(pace.pause(clock).is_ok());
        run(&mut pace, &mut clock, LoadSignal::TimedOut, QUICK, 1);
        assert_eq!(pace.pause(clock), Err(UnverifiedReason::KeepsTimingOut));
        assert_eq!(pace.pause(clock + CLOSED_FOR), Ok(Duration::ZERO));
    }
}
