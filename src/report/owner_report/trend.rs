//! How the number of things to fix has gone over the period.

use std::cmp::Ordering;

use jiff::civil::Date;
use jiff::{Span, Timestamp};
use sitemend_base::wording::count;
use sitemend_ledger::OpenCount;

use super::number;
use super::period::ReportPeriod;

const MAX_STEPS: i64 = 10;

pub(super) struct TrendChart {
    pub sentence: String,
    /// The count at the start, at the end of evenly spaced days, and now.
    pub columns: Vec<TrendColumn>,
}

pub(super) struct TrendColumn {
    pub day: Date,
    pub label: String,
    pub things_to_fix: usize,
}

impl TrendChart {
    /// Returns `None` while there is nothing to compare the count of `now` with.
    pub(super) fn of(counts: &[OpenCount], now: usize, period: &ReportPeriod) -> Option<Self> {
        let start: Timestamp = counts.first()?.at.max(period.from);
        let first = counts.iter().rfind(|count| count.at <= start)?.things_to_fix;
        let (first_day, today) = (period.date(start), period.date(period.now));
        if first_day >= today && first == now {
            return None;
        }
        let format = if first_day.year() + 1 < today.year() { "%b %Y" } else { "%-d %b" };
        let column =
            |day: Date, things_to_fix| TrendColumn { day, label: day.strftime(format).to_string(), things_to_fix };
        let days = today.duration_since(first_day).as_hours() / 24;
        let (mut columns, steps) = (vec![column(first_day, first)], days.min(MAX_STEPS));
        for step in 1..steps {
            let day = first_day.saturating_add(Span::new().days(days * step / steps));
            let last = counts.iter().rfind(|count| period.date(count.at) <= day);
            columns.push(column(day, last.map_or(first, |count| count.things_to_fix)));
        }
        columns.push(TrendColumn { day: today, label: "Now".into(), things_to_fix: now });
        let (things, day) = (count(now, "thing"), period.day(start));
        let sentence = match now.cmp(&first) {
            Ordering::Less => format!("{things} to fix, down from {} on {day}.", number(first)),
            Ordering::Greater => format!("{things} to fix, up from {} on {day}.", number(first)),
            Ordering::Equal => format!("{things} to fix, as on {day}."),
        };
        Some(Self { sentence, columns })
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn at(day: u8) -> Timestamp {
        format!("2030-01-{day:02}T12:00:00Z").parse().unwrap()
    }

    fn chart(counts: &[(u8, usize)], now: usize) -> Option<TrendChart> {
        let counts: Vec<_> =
            counts.iter().map(|&(day, things_to_fix)| OpenCount { at: at(day), things_to_fix }).collect();
        TrendChart::of(&counts, now, &ReportPeriod::since("4d", at(14), TimeZone::UTC).unwrap())
    }

    #[test]
    fn a_count_stands_until_the_next_also_from_before_the_period() {
        let chart = chart(&[(1, 90), (5, 40), (12, 25)], 7).unwrap();
        let columns: Vec<_> = chart.columns.iter().map(|column| (&*column.label, column.things_to_fix)).collect();
        assert_eq!(columns, [("10 Jan", 40), ("11 Jan", 40), ("12 Jan", 25), ("13 Jan", 25), ("Now", 7)]);
        assert_eq!(chart.sentence, "7 things to fix, down from 40 on 10 January 2030.");
    }

    #[test]
    fn one_count_is_no_trend() {
        assert!(chart(&[], 7).is_none() && chart(&[(14, 7)], 7).is_none());
    }
}
