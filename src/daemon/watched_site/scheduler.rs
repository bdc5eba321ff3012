//! Works out when a site's next sweep and next run of the healer are due. It does no I/O and reads no clock.

use std::time::Duration;

use jiff::Timestamp;
use sitemend_config::Config;

const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_secs(5);
/// A continuous crawl asks other hosts only this often: they did not ask to be watched.
const EXTERNAL_CHECK_INTERVAL: Duration = Duration::from_secs(3600);
pub(crate) const FIRST_RETRY_DELAY: Duration = Duration::from_secs(10);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);
/// Lets a check or a person finish, before a healer that made way for them goes on.
const PAUSE_AFTER_YIELDING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub(crate) struct SweepTimes {
    pub started: Timestamp,
    pub ended: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Scheduler {
    /// A person wants a sweep now.
    pub is_sweep_requested: bool,
    /// The last sweep that ran to its end, well or not.
    last_sweep: Option<SweepTimes>,
    /// How many sweeps in a row have failed.
    failed_sweeps: u32,
    last_external_check: Option<Timestamp>,
    /// When the healer may next run. `None` means as soon as there is work.
    next_drain: Option<Timestamp>,
    /// How many runs of the healer in a row have got nowhere.
    idle_drains: u32,
}

/// How a run of the healer ended.
#[derive(Clone, Copy)]
pub(crate) enum HealProgress {
    Advanced,
    Stalled,
    Yielded,
    /// The day's writes are used up until then.
    Capped(Timestamp),
}

pub(crate) fn backoff(first: Duration, doublings: u32) -> Duration {
    first.saturating_mul(1 << doublings.min(20)).min(MAX_BACKOFF.max(first))
}

impl Scheduler {
    pub(crate) fn after(last_good_sweep: Option<SweepTimes>) -> Self {
        Self { last_sweep: last_good_sweep, ..Self::default() }
    }

    /// A sweep is due at once, and nothing is written until one has gone well.
    pub(crate) fn after_failure() -> Self {
        Self { failed_sweeps: 1, ..Self::default() }
    }

    /// Returns when the next sweep is due, or `None` once the schedule has ended.
    pub(crate) fn next_sweep(&self, config: &Config, now: Timestamp) -> Option<Timestamp> {
        // A last sweep in the future means that the clock was wrong then. Waiting for it could take years.
        let Some(last) = self.last_sweep.filter(|last| !self.is_sweep_requested && last.started <= now + MAX_BACKOFF)
        else {
            return Some(now);
        };
        let retry =
            self.failed_sweeps.checked_sub(1).map(|doublings| last.ended + backoff(FIRST_RETRY_DELAY, doublings));
        if config.schedule.is_continuous() {
            return retry.or(Some(last.ended + PAUSE_BETWEEN_ROUNDS));
        }
        config.schedule.next_after(last.started, config.timezone.as_ref()).into_iter().chain(retry).min()
    }

    pub(crate) fn is_external_check_due(&self, now: Timestamp) -> bool {
        self.last_external_check.is_none_or(|then| then + EXTERNAL_CHECK_INTERVAL <= now)
    }

    pub(crate) fn record_sweep(&mut self, times: SweepTimes, went_well: bool, asked_other_hosts: bool) {
        self.last_sweep = Some(times);
        self.failed_sweeps = if went_well { 0 } else { self.failed_sweeps.saturating_add(1) };
        if went_well && asked_other_hosts {
            self.last_external_check = Some(times.started);
        }
    }

    /// Returns when the healer may next run, if it has work. Nothing is written to a site whose last sweep failed.
    pub(crate) fn next_drain(&self, now: Timestamp) -> Option<Timestamp> {
        (self.failed_sweeps == 0).then(|| self.next_drain.unwrap_or(now))
    }

    pub(crate) fn record_drain(&mut self, how: HealProgress, config: &Config, now: Timestamp) {
        self.idle_drains = if matches!(how, HealProgress::Stalled) { self.idle_drains.saturating_add(1) } else { 0 };
        self.next_drain = Some(match how {
            HealProgress::Capped(until) => until,
            HealProgress::Yielded => now + PAUSE_AFTER_YIELDING,
            HealProgress::Advanced | HealProgress::Stalled => {
                now + backoff(config.daemon.drain_every.0, self.idle_drains)
            }
        });
    }

    /// Brings the healer's next run forward, so that fresh work does not sit out a long pause.
    pub(crate) fn drain_by(&mut self, latest: Timestamp) {
        self.next_drain = Some(self.next_drain.map_or(latest, |next| next.min(latest)));
        self.idle_drains = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        format!("2027-01-{time}Z").parse().unwrap()
    }

    fn times(time: &str) -> SweepTimes {
        SweepTimes { started: at(time), ended: at(time) }
    }

    fn nightly() -> Config {
        toml::from_str("schedule = '0 3 * * *'\ntimezone = 'UTC'").unwrap()
    }

    #[test]
    fn a_new_site_is_due_at_once_and_missed_runs_happen_once() {
        let now = at("20T12:00");
        assert_eq!(Scheduler::after(None).next_sweep(&nightly(), now), Some(now));
        let mut scheduler = Scheduler::after(Some(times("01T03:00")));
        assert!(scheduler.next_sweep(&nightly(), now).unwrap() < now);
        scheduler.record_sweep(times("20T12:00"), true, true);
        assert_eq!(scheduler.next_sweep(&nightly(), now), Some(at("21T03:00")));
        assert_eq!(scheduler.next_sweep(&nightly(), at("02T00:00")), Some(at("02T00:00")));
    }

    #[test]
    fn a_failing_site_is_tried_ever_more_rarely_and_not_written_to() {
        let (mut scheduler, now) = (Scheduler::after(None), at("01T12:00"));
        let pauses = (0..40).map(|_| {
            scheduler.record_sweep(times("01T12:00"), false, true);
            assert_eq!(scheduler.next_drain(now), None);
            scheduler.next_sweep(&nightly(), now).unwrap().duration_since(now).as_secs()
        });
        let pauses: Vec<i64> = pauses.collect();
        assert_eq!((&pauses[..3], pauses[39]), (&[10, 20, 40][..], 3600));
    }

    #[test]
    fn a_healer_that_gets_nowhere_backs_off_until_there_is_fresh_work() {
        let (mut scheduler, now) = (Scheduler::after(None), at("01T12:00"));
        scheduler.record_drain(HealProgress::Advanced, &nightly(), now);
        assert_eq!(scheduler.next_drain(now), Some(at("01T12:00:30")));
        (0..3).for_each(|_| scheduler.record_drain(HealProgress::Stalled, &nightly(), now));
        assert_eq!(scheduler.next_drain(now), Some(at("01T12:04")));
        scheduler.drain_by(now);
        assert_eq!(scheduler.next_drain(now), Some(now));
    }
}
