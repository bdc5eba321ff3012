//! RFC 5545 recurrence rules. `rrule` expands one on a clock without a zone, and jiff places each time in the zone.

use anyhow::Context;
use jiff::civil::{self, Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rrule::{Frequency, RRule, RRuleSet, Tz, Unvalidated};
use sitemend_base::error::UserError;

/// Stands for a missing `DTSTART`: a Monday at midnight, so that a restart does not shift an `INTERVAL`.
const DEFAULT_START: DateTime = civil::datetime(2024, 1, 1, 0, 0, 0, 0);
/// A margin that is longer than any clock change in use.
const SHIFT: SignedDuration = SignedDuration::from_hours(3);
const MAX_COUNT: u32 = 100_000;

#[derive(Clone, Debug)]
pub(super) struct Recurrence {
    rule: RRule<Unvalidated>,
    start: DateTime,
    /// The last moment, and whether that is in UTC.
    until: Option<(DateTime, bool)>,
}

impl Recurrence {
    /// Parses a rule, perhaps after a `DTSTART` and a space. Also gives the zone that the start names.
    pub(super) fn parse(text: &str) -> Result<(Self, Option<TimeZone>), UserError> {
        let wrong = |why: &dyn std::fmt::Display| {
            let help = r#"write it like "FREQ=WEEKLY;BYDAY=TU;BYHOUR=5;BYMINUTE=0""#;
            UserError::new(format!("`{text}` is not an RRULE: {why}"), help)
        };
        let (mut start, mut zone, mut until, mut parts) = (None, None, None, Vec::new());
        for line in text.split(' ') {
            let upper = line.to_ascii_uppercase();
            if let Some((head, value)) = upper.split_once(':').filter(|(head, _)| head.starts_with("DTSTART")) {
                let (at, is_utc) = parse_date_time(value, civil::Time::MIN).map_err(|why| wrong(&why))?;
                let name = head.split(';').find_map(|parameter| parameter.strip_prefix("TZID="));
                zone = if is_utc { Some(TimeZone::UTC) } else { name.map(super::zone_named).transpose()? };
                start = Some(at);
                continue;
            }
            for part in upper.trim_start_matches("RRULE:").split(';').filter(|part| !part.is_empty()) {
                match part.strip_prefix("UNTIL=") {
                    Some(value) => until = Some(parse_date_time(value, civil::Time::MAX).map_err(|why| wrong(&why))?),
                    None => parts.push(part.to_owned()),
                }
            }
        }
        let rule: RRule<Unvalidated> = parts.join(";").parse().map_err(|error| wrong(&error))?;
        match rule.get_count() {
            _ if rule.get_interval() == 0 => return Err(wrong(&"its INTERVAL is 0")),
            Some(_) if start.is_none() => return Err(wrong(&"a COUNT needs a DTSTART to count from")),
            Some(count) if count > MAX_COUNT => return Err(wrong(&format!("its COUNT is over {MAX_COUNT}"))),
            _ => {}
        }
        let recurrence = Self { rule, start: start.unwrap_or(DEFAULT_START), until };
        let times = recurrence.times_near(recurrence.start).map_err(|why| wrong(&why))?;
        if times.into_iter().next().is_none() {
            return Err(UserError::new(format!("`{text}` names no date that exists"), "check its BY… parts"));
        }
        Ok((recurrence, zone))
    }

    pub(super) fn next_after(&self, last: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // Around a clock change, the order of local times is not the order of moments.
        let is_steady = zone.to_offset(last.checked_sub(SHIFT).ok()?) == zone.to_offset(last.checked_add(SHIFT).ok()?);
        let margin = if is_steady { 0 } else { SHIFT.as_secs() };
        let now = seconds(zone.to_datetime(last))?;
        let repeats = self.step().is_some_and(|step| step < 86_400) && self.rule.get_by_hour().is_empty();
        let mut next: Option<Timestamp> = None;
        let times = self.times_near(local(now - margin)?).ok()?;
        for time in times.into_iter().map(|time| time.timestamp()).skip_while(|time| *time < now - margin) {
            if next.is_some() && time > now + margin {
                break;
            }
            let placed = zone.to_ambiguous_timestamp(local(time)?);
            let moments = [placed.compatible().ok(), placed.later().ok().filter(|_| repeats)];
            next = moments.into_iter().flatten().filter(|moment| *moment > last).chain(next).min();
        }
        let end =
            self.until.and_then(|(at, is_utc)| if is_utc { TimeZone::UTC } else { zone.clone() }.to_timestamp(at).ok());
        next.filter(|next| end.is_none_or(|end| *next <= end))
    }

    /// Expands the rule from a start shortly before `near`. Counting every second since the real start would take too
    /// long.
    fn times_near(&self, near: DateTime) -> anyhow::Result<RRuleSet> {
        let out_of_range = "its start is out of range";
        let (mut start, near) = seconds(self.start).zip(seconds(near)).context(out_of_range)?;
        if let Some(step) = self.step().filter(|_| self.rule.get_count().is_none()) {
            let stride = step * i64::from(self.rule.get_interval());
            start += ((near - start) / stride - 1).max(0) * stride;
        }
        let start = chrono::DateTime::from_timestamp(start, 0).context(out_of_range)?.with_timezone(&Tz::UTC);
        Ok(self.rule.clone().build(start)?.limit())
    }

    /// Returns the seconds in one period, where all periods are alike.
    fn step(&self) -> Option<i64> {
        match self.rule.get_freq() {
            Frequency::Secondly => Some(1),
            Frequency::Minutely => Some(60),
            Frequency::Hourly => Some(3600),
            Frequency::Daily => Some(86_400),
            Frequency::Weekly => Some(7 * 86_400),
            Frequency::Monthly | Frequency::Yearly => None,
        }
    }
}

/// Parses a time such as `20270105T080000Z`, and says whether it is in UTC. A bare date gets the time `usual`.
fn parse_date_time(text: &str, usual: civil::Time) -> anyhow::Result<(DateTime, bool)> {
    let bare = text.trim_end_matches('Z');
    let at = if bare.contains('T') { bare.parse() } else { bare.parse().map(|date: Date| date.to_datetime(usual)) };
    Ok((at.with_context(|| format!("{text} is not a time like 20270105T080000"))?, bare != text))
}

fn seconds(local: DateTime) -> Option<i64> {
    TimeZone::UTC.to_timestamp(local).ok().map(Timestamp::as_second)
}

fn local(seconds: i64) -> Option<DateTime> {
    Timestamp::from_second(seconds).ok().map(|at| TimeZone::UTC.to_datetime(at))
}
