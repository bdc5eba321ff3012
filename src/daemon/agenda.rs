//! When a site's next sweep and next run of the healer are due. No I/O, and no clock.

use std::time::Duration;

use jiff::Timestamp;
use sitemend_config::Config;

/// Between two rounds of a continuous crawl.
const REST: Duration = Duration::from_secs(5);
/// A continuous crawl asks other hosts only this often: they did not ask to be watched.
const OTHER_HOSTS_EVERY: Duration = Duration::from_secs(3600);
pub const FIRST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// Lets a check or a person finish, before a healer that made way for them goes on.
const AFTER_MAKING_WAY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub started: Timestamp,
    pub ended: Timestamp,
}

#[derive(Debug, Default)]
pub struct Agenda {
    /// A person wants a sweep now.
    pub is_asked: bool,
    /// The last sweep that ran to its end, well or not.
    last: Option<Span>,
    /// Sweeps in a row that failed.
    failures: u32,
    asked_other_hosts: Option<Timestamp>,
    /// None: as soon as there is work.
    next_drain: Option<Timestamp>,
    /// Runs of the healer in a row that got nowhere.
    idle_drains: u32,
}

/// How a run of the healer ended.
#[derive(Clone, Copy)]
pub enum Drained {
    Some,
    Nothing,
    MadeWay,
    /// The day's writes are used up until then.
    Capped(Timestamp),
}

pub fn backoff(first: Duration, doublings: u32) -> Duration {
    first.saturating_mul(1 << doublings.min(20)).min(LONGEST_PAUSE.max(first))
}

impl Agenda {
    pub fn after(last_good_sweep: Option<Span>) -> Self {
        Self { last: last_good_sweep, ..Self::default() }
    }

    /// A sweep is due at once, and nothing is written until one has gone well.
    pub fn after_failure() -> Self {
        Self { failures: 1, ..Self::default() }
    }

    /// None once a schedule has ended.
    pub fn next_sweep(&self, config: &Config, now: Timestamp) -> Option<Timestamp> {
        // A last sweep in the future means that the clock was wrong then. Waiting for it could take years.
        let Some(last) = self.last.filter(|last| !self.is_asked && last.started <= now + LONGEST_PAUSE) else {
            return Some(now);
        };
        let retry = self.failures.checked_sub(1).map(|doublings| last.ended + backoff(FIRST_RETRY, doublings));
        if config.schedule.is_continuous() {
            return retry.or(Some(last.ended + REST));
        }
        config.schedule.next_after(last.started, config.timezone.as_ref()).into_iter().chain(retry).min()
    }

    pub fn may_ask_other_hosts(&self, now: Timestamp) -> bool {
        self.asked_other_hosts.is_none_or(|then| then + OTHER_HOSTS_EVERY <= now)
    }

    pub fn swept(&mut self, span: Span, went_well: bool, asked_other_hosts: bool) {
        self.last = Some(span);
        self.failures = if went_well { 0 } else { self.failures.saturating_add(1) };
        if went_well && asked_other_hosts {
            self.asked_other_hosts = Some(span.started);
        }
    }

    /// For a site that has work. Nothing is written to a site whose last sweep failed.
    pub fn next_drain(&self, now: Timestamp) -> Option<Timestamp> {
        (self.failures == 0).then(|| self.next_drain.unwrap_or(now))
    }

    pub fn drained(&mut self, how: Drained, config: &Config, now: Timestamp) {
        self.idle_drains = if matches!(how, Drained::Nothing) { self.idle_drains.saturating_add(1) } else { 0 };
        self.next_drain = Some(match how {
            Drained::Capped(until) => until,
            Drained::MadeWay => now + AFTER_MAKING_WAY,
            Drained::Some | Drained::Nothing => now + backoff(config.daemon.drain_every.0, self.idle_drains),
        });
    }

    /// There is fresh work, which should not sit out a long pause.
    pub fn drain_by(&mut self, latest: Timestamp) {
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

    fn span(time: &str) -> Span {
        Span { started: at(time), ended: at(time) }
    }

    fn nightly() -> Config {
        toml::from_str("schedule = '0 3 * * *'\ntimezone = 'UTC'").unwrap()
    }

    #[test]
    fn a_new_site_is_due_at_once_and_missed_runs_happen_once() {
        let now = at("20T12:00");
        assert_eq!(Agenda::after(None).next_sweep(&nightly(), now), Some(now));
        let mut agenda = Agenda::after(Some(span("01T03:00")));
        assert!(agenda.next_sweep(&nightly(), now).unwrap() < now);
        agenda.swept(span("20T12:00"), true, true);
        assert_eq!(agenda.next_sweep(&nightly(), now), Some(at("21T03:00")));
        assert_eq!(agenda.next_sweep(&nightly(), at("02T00:00")), Some(at("02T00:00")));
    }

    #[test]
    fn a_failing_site_is_tried_ever_more_rarely_and_not_written_to() {
        let (mut agenda, now) = (Agenda::after(None), at("01T12:00"));
        let pauses = (0..40).map(|_| {
            agenda.swept(span("01T12:00"), false, true);
            assert_eq!(agenda.next_drain(now), None);
            agenda.next_sweep(&nightly(), now).unwrap().duration_since(now).as_secs()
        });
        let pauses: Vec<i64> = pauses.collect();
        assert_eq!((&pauses[..3], pauses[39]), (&[10, 20, 40][..], 3600));
    }

    #[test]
    fn a_healer_that_gets_nowhere_backs_off_until_there_is_fresh_work() {
        let (mut agenda, now) = (Agenda::after(None), at("01T12:00"));
        agenda.drained(Drained::Some, &nightly(), now);
        assert_eq!(agenda.next_drain(now), Some(at("01T12:00:30")));
        (0..3).for_each(|_| agenda.drained(Drained::Nothing, &nightly(), now));
        assert_eq!(agenda.next_drain(now), Some(at("01T12:04")));
        agenda.drain_by(now);
        assert_eq!(agenda.next_drain(now), Some(now));
    }
}
