//! Finds dates as sites write them, each with every way that it can be read.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use regex::{Captures, Regex, regex};
use unicode_normalization::UnicodeNormalization;

use crate::settings::freshness::DateOrder;

pub(super) const DAY: i64 = 86_400;

/// A stretch of time that a stamp may mean, in seconds since 1970, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DateInterval {
    pub from: i64,
    pub to: i64,
    /// Whether the zone is known. If not, this is local time somewhere, taken as UTC.
    pub zoned: bool,
}

/// The months' names in English, Spanish, French, German, Portuguese, Italian and Dutch, without accents.
const MONTHS: [&str; 12] = [
    "january enero janvier januar janner janeiro gennaio januari",
    "february febrero fevrier februar fevereiro febbraio februari",
    "march marzo mars marz maerz mrz marco maart mrt",
    "april abril avril aprile",
    "may mayo mai maio maggio mei",
    "june junio juin juni junho giugno",
    "july julio juillet juli julho luglio",
    "august agosto aout augustus",
    "september septiembre setiembre septembre setembro settembre",
    "october octubre octobre oktober outubro ottobre",
    "november noviembre novembre novembro",
    "december diciembre decembre dezember dezembro dicembre",
];

/// Reads a month's name, or an abbreviation that fits one month only.
fn month(word: &str) -> Option<i8> {
    let mut fitting =
        (1..).zip(MONTHS).filter(|(_, names)| word.len() >= 3 && names.split(' ').any(|name| name.starts_with(word)));
    fitting.next().filter(|_| fitting.next().is_none()).map(|(number, _)| number)
}

type DateParser = fn(&Captures, Option<DateOrder>) -> Vec<DateInterval>;

/// The ways to write a date, in order of trust: a later form is not looked for in text that an earlier one has read.
static FORMS: LazyLock<Vec<(Regex, DateParser)>> = LazyLock::new(|| {
    let day = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th|er|o|\.o|°|\.)?";
    let (month, year) = (r"(?<month>[a-z]{3,10})\.?", r"(?<year>[12][0-9]{3})\b");
    let forms: [(String, DateParser); 8] = [
        (
            r"(?<year>[12][0-9]{3}) ?[-/.年년] ?(?<month>[0-9]{1,2}) ?[-/.月월] ?(?<day>[0-9]{1,2})".to_owned()
                + r"(?:[t ](?<hour>[0-9]{2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:\.[0-9]+)?)? ?(?<zone>z\b|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?",
            unambiguous,
        ),
        (format!(r"\b{day}[ /-]?(?:de |of )?{month},?[ /-]?(?:del? )?{year}"), unambiguous),
        // As the `date` command prints it.
        (format!(r"\b{month} {day} [0-9]{{2}}:[0-9:]{{2,5}} (?:[a-z]{{3,4}} |[+-][0-9]{{4}} )?{year}"), unambiguous),
        (format!(r"\b{day}[/-]{month}[/-](?<year>[0-9]{{2}})\b"), unambiguous),
        (format!(r"\b{month}[ -]?{day}(?: ?, ?|[ -]){year}"), unambiguous),
        (r"\b([0-9]{1,2}) ?([-/.]) ?([0-9]{1,2}) ?[-/.] ?([12][0-9]{3}|[0-9]{2})\b".into(), numeric),
        (format!(r"\b{month},? (?:del? )?{year}"), unambiguous),
        (r"^(?<year>[12][0-9]{3})-(?<month>[01][0-9])$".into(), unambiguous),
    ];
    forms.into_iter().map(|(pattern, reader)| (Regex::new(&pattern).unwrap(), reader)).collect()
});

/// Returns the dates in a text. Each has at least one reading.
pub(super) fn find(text: &str, order: Option<DateOrder>, now: Timestamp) -> Vec<Vec<DateInterval>> {
    let plain = text.nfkd().filter(|c| !unicode_normalization::char::is_combining_mark(*c)).nfc().collect::<String>();
    let plain = plain.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut dates, mut taken) = (Vec::new(), Vec::<Range<usize>>::new());
    for (pattern, reader) in FORMS.iter() {
        for parts in pattern.captures_iter(&plain) {
            let (span, readings) = (parts.get_match().range(), reader(&parts, order));
            let is_date_shaped =
                parts.name("month").is_none_or(|word| word.len() <= 2 || month(word.as_str()).is_some());
            if is_date_shaped && taken.iter().all(|other| other.end <= span.start || span.end <= other.start) {
                taken.push(span);
                dates.extend(Some(readings).filter(|readings| !readings.is_empty()));
            }
        }
    }
    let mut rest = plain.clone();
    for span in taken {
        rest.replace_range(span.clone(), &"|".repeat(span.len()));
    }
    dates.extend(yearless(&rest, now).into_iter().map(|reading| vec![reading]));
    // In "1 May 2030 (6 weeks ago)" the second is the first again, less exactly.
    let is_new = |ago: &DateInterval| {
        let slack = (ago.to - ago.from).max(DAY);
        dates.iter().flatten().all(|date| date.to < ago.from - slack || ago.to + slack < date.from)
    };
    let other = machine(&plain).or_else(|| relative(&rest, now.as_second(), dates.is_empty())).filter(is_new);
    dates.extend(other.map(|reading| vec![reading]));
    dates
}

/// Reads "June 3" as the last such day that has come, unless a number nearby may be its year.
fn yearless(text: &str, now: Timestamp) -> Vec<DateInterval> {
    let four_digits = regex!("[0-9]{4}");
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let (day, month) = (r"(?<day>[0-9]{1,2})(?:st|nd|rd|th|er|\.)?", r"(?<month>[a-z]{3,10})\b\.?");
        let short_year = r"(?:,? (?:de )?['’]?(?<year>[0-9]{2})\b(?<clock>:)?)?";
        [format!(r"\b{day} (?:de |of )?{month}"), format!(r"\b{month} {day}\b")]
            .map(|form| Regex::new(&(form + short_year)).unwrap())
    });
    let today = Offset::from_seconds(14 * 3600).unwrap().to_datetime(now).date();
    let read = |parts: Captures| {
        // These are words more often than months.
        let month = month(&parts["month"]).filter(|_| !matches!(&parts["month"], "ago" | "out" | "set" | "des"))?;
        let day: i8 = parts["day"].parse().ok()?;
        let year = today.year() - i16::from((month, day) > (today.month(), today.day()));
        let written = parts.name("year").filter(|_| parts.name("clock").is_none());
        let reading = whole_day(year, month, day);
        Some(reading.filter(|_| written.is_none_or(|digits| digits.as_str().parse() == Ok(year % 100))))
    };
    if four_digits.is_match(text) {
        return Vec::new();
    }
    // "3 June 19" is not also "June 19".
    let by_form = FORMS.iter().map(|form| form.captures_iter(text).filter_map(read).collect::<Vec<_>>());
    by_form.into_iter().find(|found| !found.is_empty()).into_iter().flatten().flatten().collect()
}

fn whole_day(year: i16, month: i8, day: i8) -> Option<DateInterval> {
    let from = Offset::UTC.to_timestamp(Date::new(year, month, day).ok()?.at(0, 0, 0, 0)).ok()?.as_second();
    Some(DateInterval { from, to: from + DAY - 1, zoned: false })
}

fn unambiguous(parts: &Captures, _: Option<DateOrder>) -> Vec<DateInterval> {
    Vec::from_iter(named(parts))
}

fn named(parts: &Captures) -> Option<DateInterval> {
    let number = |name: &str| parts.name(name).and_then(|digits| digits.as_str().parse::<i64>().ok());
    let year: i16 = parts["year"].parse().ok()?;
    let year = if year < 100 { year + 2000 } else { year };
    let month = parts["month"].parse().ok().or_else(|| month(&parts["month"]))?;
    let Some(day) = number("day") else {
        let last = Date::new(year, month, 1).ok()?.days_in_month();
        return Some(DateInterval { to: whole_day(year, month, last)?.to, ..whole_day(year, month, 1)? });
    };
    let date = whole_day(year, month, day as i8)?;
    let Some(hour) = number("hour") else { return Some(date) };
    let zone = parts.name("zone").map(|zone| {
        let digits: String = zone.as_str().chars().filter(char::is_ascii_digit).chain("0000".chars()).take(4).collect();
        let east = digits.parse::<i64>().map_or(0, |clock| clock / 100 * 3600 + clock % 100 * 60);
        if zone.as_str().starts_with('-') { -east } else { east }
    });
    let from = date.from + hour * 3600 + number("minute")? * 60 + number("second").unwrap_or(0) - zone.unwrap_or(0);
    Some(DateInterval { from, to: from + if number("second").is_some() { 0 } else { 59 }, zoned: zone.is_some() })
}

fn numeric(parts: &Captures, order: Option<DateOrder>) -> Vec<DateInterval> {
    let [a, b, c] = [1, 3, 4].map(|group| parts[group].parse::<i16>().unwrap_or(0));
    let read = |order: DateOrder| {
        let (year, month, day) = match order {
            DateOrder::Dmy => (c, b, a),
            DateOrder::Mdy => (c, a, b),
            DateOrder::Ymd => (Some(a).filter(|_| c < 100)?, b, c),
        };
        whole_day(if year < 100 { year + 2000 } else { year }, month as i8, day as i8)
    };
    // Those who write dates with dots put the day first.
    if let Some(reading) = order.or((&parts[2] == ".").then_some(DateOrder::Dmy)).and_then(read) {
        return vec![reading];
    }
    let mut readings: Vec<DateInterval> = [DateOrder::Dmy, DateOrder::Mdy].into_iter().filter_map(read).collect();
    readings.extend(read(DateOrder::Ymd).filter(|_| &parts[2] == "-" || readings.is_empty()));
    readings.dedup();
    readings
}

/// Reads `20300615`, or Unix time in seconds or milliseconds.
fn machine(text: &str) -> Option<DateInterval> {
    let digits = text.split('.').next()?;
    let number: i64 = digits.parse().ok()?;
    let from = match digits.len() {
        8 => return whole_day((number / 10_000) as i16, (number / 100 % 100) as i8, (number % 100) as i8),
        10 => number,
        13 => number / 1000,
        _ => return None,
    };
    Some(DateInterval { from, to: from, zoned: true })
}

/// Reads "3 days ago", "hace una semana" or "gestern". Words with another common meaning count only if `is_alone`.
fn relative(text: &str, now: i64, is_alone: bool) -> Option<DateInterval> {
    static AGO: LazyLock<Regex> = LazyLock::new(|| {
        let amount = r"([0-9]{1,4}|an?|one|un[ae]?|uma?|eine[mr]|few|un[oa]s|quelques|alguns|wenigen) ?([a-z]+)";
        Regex::new(&format!(r"\b{amount} (?:ago|atras)\b|\b(?:hace|il y a|vor|ha) {amount}")).unwrap()
    });
    const UNITS: [(&str, i64); 7] = [
        ("sec seg sek", 1),
        ("min", 60),
        ("hour hr hora heure stund", 3600),
        ("day dia jour tag", DAY),
        ("week sema woche", 7 * DAY),
        ("mo mes", 30 * DAY),
        ("year yr an jahr", 365 * DAY),
    ];
    let has = |words: &[&str]| text.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
    let (amount, unit) = match AGO.captures(text) {
        Some(parts) => {
            let (amount, word) = (parts.get(1).or(parts.get(3))?.as_str(), parts.get(2).or(parts.get(4))?.as_str());
            let short = [("s", "sec"), ("h", "hour"), ("d", "day"), ("w", "week"), ("y", "year")];
            let word = short.iter().find(|(letter, _)| *letter == word).map_or(word, |(_, long)| long);
            let (_, unit) = UNITS.iter().find(|(stems, _)| stems.split(' ').any(|stem| word.starts_with(stem)))?;
            (amount.parse().unwrap_or(1), *unit)
        }
        None if has(&["yesterday", "ayer", "gestern", "ontem"]) || is_alone && has(&["hier"]) => (1, DAY),
        None if is_alone && has(&["today", "now", "hoy", "aujourd", "heute", "hoje"]) => (0, DAY),
        // "updated today", but not "call today".
        None if ["ed today", "ado hoy", "ado hoje", "jour aujourd"].iter().any(|words| text.contains(words)) => {
            (0, DAY)
        }
        None => return None,
    };
    Some(DateInterval { from: now - (amount + 1) * unit + 1, to: now - amount * unit, zoned: true })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn days(text: &str, order: Option<DateOrder>) -> String {
        let day = |reading: &DateInterval| {
            Offset::UTC.to_datetime(Timestamp::from_second(reading.to).unwrap()).date().to_string()
        };
        find(text, order, "2030-06-15T12:00:00Z".parse().unwrap())
            .iter()
            .flatten()
            .map(day)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn one_day_in_many_spellings() {
        for text in [
            "2030-03-01",
            "2030-03-02T01:30:00+09:00",
            "Verified March 1st, 2030 at 4pm",
            "Fri, 01 Mar 2030 10:00:00 GMT",
            "01-MAR-2030",
            "the 1st of March, 2030",
            "1.º de marzo de 2030",
            "le 1er\u{a0}mars 2030",
            "Stand: 1. März 2030",
            "1 de MARÇO de 2030",
            "01.03.2030",
            "2030年3月1日",
            "20300301",
            "1898553600",
            "106 days ago",
            "106d ago",
            "March 1,2030",
            "01/mar/2030",
            "01-Mar-30",
            "1 Mar 30",
            "March 1st",
            "Fri Mar 1 10:00:00 UTC 2030",
            "1 March 2030 (3 months ago). Call today",
        ] {
            assert_eq!(days(text, None), "2030-03-01", "{text}");
        }
    }

    #[test]
    fn a_date_has_as_many_readings_as_it_allows() {
        assert_eq!(days("03/04/2030", None), "2030-04-03 2030-03-04");
        assert_eq!(days("03/04/2030", Some(DateOrder::Mdy)), "2030-03-04");
        assert_eq!(days("13/04/30 or 04/04/2030", None), "2030-04-13 2030-04-04");
        assert_eq!(days("févr. 2030", None), "2030-02-28");
        for nothing in
            ["31 February 2030", "version 2030", "1 jui 2030", "Verified", "99/99/9999", "3 June 19", "5 out of 5"]
        {
            assert_eq!(days(nothing, None), "", "{nothing}");
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn a_written_date_reads_back(
            second in 1_000_000_000i64..4_000_000_000,
            form in prop::sample::select(vec!["%F", "%B %d, %Y", "%-d %b %Y", "%d.%m.%Y", "%A %-d %B %Y", "%Y/%m/%d"]),
        ) {
            let date = Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap()).date();
            prop_assert_eq!(days(&format!("Checked {}.", date.strftime(form)), None), date.to_string());
        }
    }
}
