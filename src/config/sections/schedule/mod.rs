//! `schedule` and `timezone`: when the daemon sweeps a site.

mod recurrence;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::values::Period;

use self::recurrence::Recurrence;

const MAX_BYTES: usize = 4096;
const EXAMPLES: &str =
    r#"write an interval ("30m"), cron ("0 5 * * TUE"), an RRULE ("FREQ=WEEKLY;BYDAY=TU;BYHOUR=5") or "continuous""#;

/// An interval such as "30m", a cron line, an RRULE, or "continuous".
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct Schedule {
    written: String,
    timing: ScheduleKind,
    /// The zone that the text itself names.
    zone: Option<TimeZone>,
}

#[derive(Clone, Debug)]
enum ScheduleKind {
    Continuous,
    Every(Duration),
    Cron(Box<Cron>),
    Rule(Box<Recurrence>),
}

/// A time zone's IANA name, such as "Europe/Lisbon".
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ScheduleTimeZone(pub(crate) TimeZone);

impl TryFrom<String> for ScheduleTimeZone {
    type Error = UserError;

    fn try_from(name: String) -> Result<Self, UserError> {
        zone_named(&name).map(Self)
    }
}

fn zone_named(name: &str) -> Result<TimeZone, UserError> {
    let help = r#"write it like "Europe/Lisbon" or "UTC", and check that tzdata is installed"#;
    TimeZone::get(name.trim()).map_err(|_| UserError::new(format!("this machine knows no time zone `{name}`"), help))
}

impl Schedule {
    pub fn is_continuous(&self) -> bool {
        matches!(self.timing, ScheduleKind::Continuous)
    }

    /// Returns when the sweep after one that began at `last` is due. However many were missed, that is one time.
    pub fn next_after(&self, last: Timestamp, zone: Option<&ScheduleTimeZone>) -> Option<Timestamp> {
        let zone = self.zone.as_ref().or(zone.map(|zone| &zone.0)).cloned().unwrap_or_else(TimeZone::system);
        let whole_second = Timestamp::from_second(last.as_second()).ok()?;
        match &self.timing {
            ScheduleKind::Continuous => Some(last),
            ScheduleKind::Every(interval) => last.checked_add(*interval).ok(),
            ScheduleKind::Cron(cron) => {
                cron.find_next_occurrence(&whole_second.to_zoned_datetime(zone), false).ok().map(|at| at.timestamp())
            }
            ScheduleKind::Rule(rule) => rule.next_after(whole_second, &zone),
        }
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self { written: "24h".into(), timing: ScheduleKind::Every(Duration::from_secs(86_400)), zone: None }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl FromStr for Schedule {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        if text.len() > MAX_BYTES {
            return Err(format!("a schedule may have {MAX_BYTES} bytes").into());
        }
        let written = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let lower = written.to_ascii_lowercase();
        let interval = lower.trim_start_matches('@').trim_start_matches("every ");
        let (timing, zone) = match interval.parse::<Period>() {
            _ if lower == "continuous" => (ScheduleKind::Continuous, None),
            _ if lower.contains("freq=") => {
                let (rule, zone) = Recurrence::parse(&written)?;
                (ScheduleKind::Rule(Box::new(rule)), zone)
            }
            Ok(Period(Duration::ZERO)) => {
                return Err(UserError::new("an interval cannot be zero", r#"write "continuous""#));
            }
            Ok(Period(length)) if !written.ends_with('M') => (ScheduleKind::Every(length), None),
            Ok(_) => (ScheduleKind::Every(written.parse::<Period>()?.0), None),
            Err(_) => cron(&written)?,
        };
        Ok(Self { written, timing, zone })
    }
}

fn cron(text: &str) -> Result<(ScheduleKind, Option<TimeZone>), UserError> {
    let named = text.strip_prefix("CRON_TZ=").or(text.strip_prefix("TZ=")).and_then(|rest| rest.split_once(' '));
    let (zone, line) = match named {
        Some((zone, line)) => (Some(zone_named(zone)?), line),
        None => (None, text),
    };
    let line = match &*line.to_ascii_lowercase() {
        word @ ("hourly" | "daily" | "weekly" | "monthly") => format!("@{word}"),
        word if word.starts_with('@') => word.into(),
        _ if line.split(' ').count() < 4 => {
            return Err(UserError::new(format!("`{text}` is not a schedule"), EXAMPLES));
        }
        _ => line.into(),
    };
    // As in Vixie cron, a time without a wildcard runs once on the day that the clocks change.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    let cron = parser
        .parse(&line)
        .map_err(|error| UserError::new(format!("`{text}` is not a cron line: {error}"), EXAMPLES))?;
    if cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), false).is_err() {
        return Err(UserError::new(format!("`{text}` names no date that exists"), "check its day and month"));
    }
    Ok((ScheduleKind::Cron(Box::new(cron)), zone))
}

impl TryFrom<toml::Value> for Schedule {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        value.as_str().map_or_else(|| value.to_string(), String::from).parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The three runs after `from`, in UTC, for a site in New York.
    #[track_caller]
    fn runs(schedule: &str, from: &str) -> Vec<String> {
        let (schedule, zone) =
            (schedule.parse::<Schedule>().unwrap(), ScheduleTimeZone(zone_named("America/New_York").unwrap()));
        let all = std::iter::successors(from.parse().ok(), |last| schedule.next_after(*last, Some(&zone)));
        all.skip(1).take(3).map(|at| at.strftime("%m-%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_weekly_time_stays_on_the_local_clock_across_dst() {
        for schedule in
            ["FREQ=WEEKLY;BYDAY=TU;BYHOUR=5;BYMINUTE=0", "rrule:freq=weekly;byday=tu;byhour=5;", "0 5 * * tue"]
        {
            assert_eq!(runs(schedule, "2027-03-01T00:00:00.5Z"), ["03-02 10:00", "03-09 10:00", "03-16 09:00"]);
        }
    }

    #[test]
    fn a_time_that_dst_skips_or_repeats_runs_once() {
        assert_eq!(runs("30 2 * * *", "2027-03-13T00:00Z"), ["03-13 07:30", "03-14 07:00", "03-15 06:30"]);
        let rule = "FREQ=DAILY;BYHOUR=2;BYMINUTE=30";
        assert_eq!(runs(rule, "2027-03-13T00:00Z"), ["03-13 07:30", "03-14 07:30", "03-15 06:30"]);
        assert_eq!(runs(rule, "2027-03-14T07:10Z")[0], "03-14 07:30");
        for schedule in ["30 1 * * *", "FREQ=DAILY;BYHOUR=1;BYMINUTE=30"] {
            assert_eq!(runs(schedule, "2027-11-06T00:00Z"), ["11-06 05:30", "11-07 05:30", "11-08 06:30"]);
        }
    }

    #[test]
    fn an_hourly_schedule_neither_pauses_nor_doubles_when_the_clocks_change() {
        for schedule in ["0 * * * *", "FREQ=HOURLY", "1h", "every 60 minutes", "Hourly"] {
            assert_eq!(runs(schedule, "2027-11-07T04:00Z"), ["11-07 05:00", "11-07 06:00", "11-07 07:00"]);
            assert_eq!(runs(schedule, "2027-03-14T05:00Z"), ["03-14 06:00", "03-14 07:00", "03-14 08:00"]);
        }
    }

    #[test]
    fn a_zone_in_the_schedule_wins() {
        for schedule in ["CRON_TZ=Asia/Tokyo 0 9 * * *", "DTSTART;TZID=Asia/Tokyo:20200101T090000\r\nRRULE:FREQ=DAILY"]
        {
            assert_eq!(runs(schedule, "2027-01-01T01:00Z")[0], "01-02 00:00");
        }
    }

    #[test]
    fn a_rule_keeps_its_rhythm_and_its_end() {
        let fortnightly = "DTSTART:20260105T080000Z RRULE:FREQ=WEEKLY;INTERVAL=2";
        assert_eq!(runs(fortnightly, "2027-01-01T00:00Z"), ["01-04 08:00", "01-18 08:00", "02-01 08:00"]);
        assert_eq!(runs(fortnightly, "2027-01-05T00:00Z")[0], "01-18 08:00");
        assert_eq!(runs("FREQ=MONTHLY;BYDAY=-1FR", "2027-01-01T12:00Z")[0], "01-29 05:00");
        assert_eq!(runs("FREQ=SECONDLY;INTERVAL=120", "2090-01-01T00:00Z")[0], "01-01 00:02");
        assert_eq!(runs("FREQ=DAILY;UNTIL=20270102T050000Z", "2027-01-01T00:00Z"), ["01-01 05:00", "01-02 05:00"]);
        assert_eq!(runs("DTSTART:20270101 RRULE:FREQ=DAILY;COUNT=1", "2026-01-01T00:00Z"), ["01-01 05:00"]);
    }

    #[test]
    fn a_bad_schedule_says_what_is_wrong() {
        for (schedule, words) in [
            ("sometimes", "not a schedule"),
            ("30", "not a schedule"),
            ("0s", "continuous"),
            ("3M", "minutes or months"),
            ("61 * * * *", "not a cron line"),
            ("0 0 30 2 *", "no date"),
            ("FREQ=FORTNIGHTLY", "not an RRULE"),
            ("FREQ=DAILY;BYHOUR=25", "not an RRULE"),
            ("FREQ=DAILY;INTERVAL=0", "INTERVAL"),
            ("FREQ=DAILY;COUNT=3", "DTSTART"),
            ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "no date"),
            ("CRON_TZ=Mars/Olympus 0 0 * * *", "time zone"),
        ] {
            let refusal = schedule.parse::<Schedule>().unwrap_err().to_string();
            assert!(refusal.contains(words), "{schedule}: {refusal}");
        }
    }
}
