//! The time that a report covers, read as people type it.

use anyhow::{Result, bail};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use sitemend_base::error::UserError;
use sitemend_base::wording::{printable, shorten};

const DATE_FORMATS: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y%m%d"];
const MONTH_FORMATS: [&str; 3] = ["%d %Y-%m", "%d %B %Y", "%d %b %Y"];
const EARLIEST_YEAR: i16 = 1990;

pub struct ReportPeriod {
    pub(super) from: Timestamp,
    /// The changes are those before this time. What is left to fix is always as of `now`.
    pub(super) until: Timestamp,
    pub(super) now: Timestamp,
    pub(super) zone: TimeZone,
}

impl ReportPeriod {
    /// Reads a length of time or a date. The period starts with a day, unless it is given in hours.
    pub fn since(text: &str, now: Timestamp, zone: TimeZone) -> Result<Self> {
        let words = text.to_lowercase().replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" ");
        let shown = printable(&shorten(text, 60)).into_owned();
        let start =
            start_of(&words, &now.to_zoned_datetime(zone.clone())).filter(|start| start.year() >= EARLIEST_YEAR);
        let Some(from) = start.map(|start| start.timestamp()) else {
            let cause = format!("--since `{shown}` is neither a length of time nor a date since {EARLIEST_YEAR}");
            bail!(UserError::new(cause, r#"Write it like 30d, "1 month" or 2030-01-31."#));
        };
        if from > now {
            bail!(UserError::new(format!("--since `{shown}` is in the future"), "Give today, or an earlier day."));
        }
        Ok(Self { from, until: now, now, zone })
    }

    /// Covers the days from `first`, up to the start of `end`.
    pub fn of_days(first: Date, end: Date, now: Timestamp, zone: TimeZone) -> Result<Self> {
        let [from, until] = [first, end].map(|day| day.to_zoned_datetime(zone.clone()).map(|start| start.timestamp()));
        Ok(Self { from: from?, until: until?, now, zone })
    }

    pub(super) fn contains(&self, at: Timestamp) -> bool {
        (self.from..self.until).contains(&at)
    }

    pub(super) fn date(&self, at: Timestamp) -> Date {
        at.to_zoned_datetime(self.zone.clone()).date()
    }

    /// Writes the day out: "31 January 2030".
    pub(super) fn day(&self, at: Timestamp) -> String {
        self.date(at).strftime("%-d %B %Y").to_string()
    }

    pub(super) fn describe(&self) -> String {
        let last_moment = self.from.max(self.until - jiff::SignedDuration::from_nanos(1));
        let (first, last) = (self.date(self.from), self.date(last_moment));
        if first == last {
            self.day(self.from)
        } else if first == first.first_of_month() && last == first.last_of_month() {
            first.strftime("%B %Y").to_string()
        } else {
            format!("{} to {}", self.day(self.from), self.day(last_moment))
        }
    }
}

fn start_of(words: &str, now: &ZonedDateTime) -> Option<ZonedDateTime> {
    if let Ok(moment) = words.parse::<Timestamp>() {
        return Some(moment.to_zoned_datetime(now.time_zone().clone()));
    }
    let words = &without_ordinals(words);
    let in_year =
        |year: i16| MONTH_FORMATS.iter().find_map(|form| Date::strptime(form, format!("1 {words} {year}")).ok());
    if let Some(day) = [now.year(), now.year() - 1].into_iter().filter_map(in_year).find(|day| *day <= now.date()) {
        return day.to_zoned_datetime(now.time_zone().clone()).ok();
    }
    let day = DATE_FORMATS.iter().find_map(|format| Date::strptime(format, words).ok());
    let month = || MONTH_FORMATS.iter().find_map(|format| Date::strptime(format, format!("1 {words}")).ok());
    // "January 2030" must not be read as the 20th of January in the year 30.
    if let Some(day) = month().into_iter().chain(day).find(|day| day.year() >= EARLIEST_YEAR) {
        return day.to_zoned_datetime(now.time_zone().clone()).ok();
    }
    let length = match words.strip_suffix(" ago").unwrap_or(words) {
        "today" => "0d",
        "yesterday" => "1d",
        "last week" => "1w",
        "last month" => "1m",
        "last year" => "1y",
        length => length,
    };
    let (number, unit) = length.split_at(length.find(|c: char| !c.is_ascii_digit())?);
    let number: i64 = number.parse().ok()?;
    let span = match unit.trim() {
        "h" | "hour" | "hours" => return now.checked_sub(Span::new().try_hours(number).ok()?).ok(),
        "d" | "day" | "days" => Span::new().try_days(number),
        "w" | "week" | "weeks" => Span::new().try_weeks(number),
        // Nobody reports on minutes.
        "m" | "mo" | "month" | "months" => Span::new().try_months(number),
        "y" | "year" | "years" => Span::new().try_years(number),
        _ => return None,
    };
    now.checked_sub(span.ok()?).ok()?.start_of_day().ok()
}

/// Makes "1 march" of "1st march".
fn without_ordinals(words: &str) -> String {
    let plain = words.split(' ').map(|word| {
        let number = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending));
        number.filter(|number| number.parse::<u8>().is_ok()).unwrap_or(word)
    });
    plain.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn since(text: &str) -> Result<String> {
        Ok(ReportPeriod::since(text, "2030-03-31T12:00:00Z".parse()?, TimeZone::UTC)?.describe())
    }

    #[test]
    fn a_period_reads_as_people_type_it() {
        for text in ["30d", " 30 Days ago", "2030-03-01", "2030-03", "1 March 2030", "Mar 1, 2030", "march 2030"] {
            assert_eq!(since(text).unwrap(), "March 2030", "{text}");
        }
        for text in ["March", "1st March 2030", "2030-03-01T00:00:00Z"] {
            assert_eq!(since(text).unwrap(), "March 2030", "{text}");
        }
        assert_eq!(since("August").unwrap(), "1 August 2029 to 31 March 2030");
        for text in ["1 month", "last month", "1M", "1mo", "2030/02/28"] {
            assert_eq!(since(text).unwrap(), "28 February 2030 to 31 March 2030", "{text}");
        }
        assert_eq!(since("today").unwrap(), "31 March 2030");
    }

    #[test]
    fn what_is_no_past_time_is_refused() {
        for text in ["", "30", "soon", "-3d", "01/02/2030", "2030-02-30", "99999999999999d", "500y"] {
            assert!(since(text).unwrap_err().to_string().contains("Write it like 30d"), "{text}");
        }
        assert!(since("2030-04-01").unwrap_err().to_string().contains("in the future"));
    }
}
