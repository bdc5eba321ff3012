//! How often, and for how long, sweeps have found the same thing dead.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_config::heal::HealConfig;

/// Sweeps that found a target dead, with none between that found it alive.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Strikes {
    pub count: u32,
    /// When the last of them ran. Format 1 has the first one's time here.
    #[serde(alias = "since")]
    pub last: Timestamp,
    /// The time that counts towards `strike-span`, up to `last`.
    #[serde(default)]
    pub elapsed: Duration,
}

impl Strikes {
    /// Adds one more sweep, which ran at `now`, to `earlier`.
    pub fn add(earlier: Option<Self>, settings: &HealConfig, now: Timestamp) -> Self {
        match earlier {
            Some(earlier) => {
                Self { count: earlier.count + 1, last: now, elapsed: earlier.elapsed_at(settings.strike_span.0, now) }
            }
            None => Self { count: 1, last: now, elapsed: Duration::ZERO },
        }
    }

    /// Whether there have been `strikes` sweeps over `strike-span`.
    pub fn are_enough(&self, settings: &HealConfig, now: Timestamp) -> bool {
        let span = settings.strike_span.0;
        self.count >= settings.strikes.get() && self.elapsed_at(span, now) >= span
    }

    /// Returns the earliest time at which the span can be over.
    pub fn due(&self, settings: &HealConfig, now: Timestamp) -> Timestamp {
        let span = settings.strike_span.0;
        now + span.saturating_sub(self.elapsed_at(span, now))
    }

    /// A long pause cannot be told from a clock that jumped, so none counts for more than half the span. A clock
    /// that went back was wrong at one end, and may have added such a half.
    fn elapsed_at(&self, span: Duration, now: Timestamp) -> Duration {
        match Duration::try_from(now.duration_since(self.last)) {
            Ok(pause) => self.elapsed + pause.min(span / 2),
            Err(_) => self.elapsed.saturating_sub(span / 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    /// Whether sweeps on these days, and a heal on the last of them, have had the default strikes.
    fn are_enough(days: &[i64]) -> bool {
        let (settings, at) =
            (HealConfig::default(), |day| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day));
        let (heal, sweeps) = days.split_last().unwrap();
        let strikes = sweeps.iter().fold(None, |earlier, day| Some(Strikes::add(earlier, &settings, at(*day))));
        strikes.unwrap().are_enough(&settings, at(*heal))
    }

    #[test]
    fn strikes_need_their_sweeps_and_their_span() {
        assert!(are_enough(&[0, 3, 6, 6]) && are_enough(&[0, 30, 60, 60]) && are_enough(&[0, 2, 4, 6]));
        assert!(!are_enough(&[0, 6, 12]) && !are_enough(&[0, 2, 5, 5]));
    }

    #[test]
    fn a_wrong_clock_does_not_pass_the_span() {
        for days in
            [[-365, 0, 0, 0], [0, -365, 0, 0], [0, 365, 0, 0], [0, 0, 365, 365], [0, 0, 0, 365], [0, 365, 0, 365]]
        {
            assert!(!are_enough(&days), "{days:?}");
        }
    }

    #[test]
    fn a_clock_that_was_ahead_does_not_stop_the_count_for_ever() {
        assert!(are_enough(&[365, 0, 3, 6, 6]));
    }
}
