//! `freshness`: a stamp that is older than its promise, missing, in the future, or unlike its source.

mod dates;
mod stamp;

use jiff::Timestamp;
use sitemend_base::wording::shorten;
use sitemend_page::element_fingerprint::SelectorOwner;

use self::dates::{DAY, DateInterval};
use self::stamp::DateStamp;
use crate::builtin::selected_elements::{SelectedElements, Verdict};
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;
use crate::settings::freshness::FreshnessConfig;
use crate::{RuleFacts, RuleOutcome};

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "freshness",
    aliases: "stale staleness stale-content stale-page stale-date stale-stamp freshness-check",
    check,
    subject: RuleSubject::LiveValue,
    repair: RepairMethod::Reverify,
    depends_on_headers: false,
    word_allowance: |_, stamps, _| WordAllowance { removed: 2 * stamps.len(), replaced: 4 * stamps.len() },
    guard_advice: "verify the page on a timer that is shorter than its promise",
};

/// How far a local time may be from UTC.
const ZONES: i64 = 14 * 3600;
/// How far two clocks may differ.
const SKEW: i64 = 10 * 60;

fn check(&RuleContext { page, facts, settings, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    // A theme prints the stamp, so a draft cannot be judged by it.
    let Some(now) = facts.now.filter(|_| !page.is_fragment()) else {
        outcome.applied = false;
        return;
    };
    for promise in settings.freshness.iter().filter(|promise| promise.pages.is_empty_or_matches(&page.url)) {
        let key = promise.select.as_ref().map_or("the page's date".into(), ToString::to_string);
        let select = promise.select.as_ref();
        let selected = select.map(|select| SelectedElements::new(page, facts, SelectorOwner::Freshness, select, true));
        let stamps = stamp::find(page, selected.as_ref().map(|selected| &selected.elements[..]));
        let verdicts: Vec<_> = stamps.iter().map(|stamp| check_stamp(stamp, promise, facts, now)).collect();
        let is_faulty = |verdict: &Verdict<String>| matches!(verdict, Ok(Some(_)));
        let verdict = match verdicts.first() {
            None if promise.select.is_some() => Ok(Some(format!("the stamp `{key}` is missing"))),
            None => Ok(Some("the page has no date stamp".into())),
            Some(first) if verdicts.iter().any(|other| is_faulty(other) != is_faulty(first)) => {
                Err("its selector matches several stamps that disagree; make it match one".into())
            }
            Some(first) => first.clone(),
        };
        let verdict = match selected {
            Some(selected) => selected.conclude(verdict, outcome),
            None => verdict,
        };
        match verdict {
            Ok(None) => {}
            Ok(Some(message)) => {
                let place = stamps.first().map_or(page.body(), |stamp| stamp.element);
                let found = Occurrence::at_element(page, place, key, message);
                outcome.occurrences.push(found.with_fix("verify the page again, and update its stamp"));
            }
            Err(reason) => outcome.leave_undecided(page, format!("the stamp `{key}` was not checked: {reason}")),
        }
    }
}

/// Returns the stamp's fault, if it has one, or why that cannot be told.
fn check_stamp(stamp: &DateStamp, promise: &FreshnessConfig, facts: &RuleFacts, now: Timestamp) -> Verdict<String> {
    let read = |text: &String| {
        Some((text.clone(), dates::find(text, promise.date_order, now))).filter(|(_, dates)| !dates.is_empty())
    };
    let Some((text, dates)) = stamp.texts.iter().find_map(read) else {
        return match stamp.texts.last() {
            Some(text) if !["Invalid Date", "NaN", "undefined", "null"].iter().any(|fault| text.contains(fault)) => {
                Err(format!("no date can be read in \"{}\"", shorten(text, 60)))
            }
            _ => Ok(Some("the stamp holds no date".into())),
        };
    };
    let second = now.as_second();
    let is_ahead = |reading: &DateInterval| reading.from > second + if reading.zoned { SKEW } else { ZONES };
    // In "published …, updated …, next review …" the stamp is the last date that has come.
    let latest_past =
        |date: &&Vec<DateInterval>| date.iter().filter(|reading| !is_ahead(reading)).map(|reading| reading.to).max();
    let readings = dates.iter().max_by_key(latest_past).into_iter().flatten();
    let truth = promise.equals.as_ref().map(|source| {
        let dates = dates::find(facts.source_answer(source)?, promise.date_order, now);
        let truth =
            dates.into_iter().next().ok_or_else(|| format!("{} did not answer with a date", source.describe()))?;
        Ok::<_, String>((source.describe(), truth))
    });
    let fault = |reading: &DateInterval| {
        let limit = promise.max_age.map(|age| (second - age.0.as_secs() as i64, age));
        match (limit, &truth) {
            _ if is_ahead(reading) => Ok(Some("the stamp is in the future".into())),
            // A time of day without a zone may be later than it looks.
            (Some((oldest, age)), _)
                if reading.to + if reading.zoned || reading.to - reading.from > 59 { 0 } else { ZONES } < oldest =>
            {
                Ok(Some(format!("the stamp is older than its promise of {age}")))
            }
            (_, Some(Err(reason))) => Err(reason.clone()),
            (_, Some(Ok((source, truth)))) if !truth.iter().any(|truth| coincide(reading, truth)) => {
                Ok(Some(format!("the stamp differs from {source}")))
            }
            (Some((oldest, _)), _) if reading.from < oldest && reading.to - reading.from > DAY => {
                Err(format!("\"{}\" is too vague for the promise", shorten(&text, 60)))
            }
            _ => Ok(None),
        }
    };
    let faults = readings.map(fault).collect::<Result<Vec<_>, _>>()?;
    if faults.iter().any(|fault| fault.is_some() != faults[0].is_some()) {
        return Err(format!("\"{}\" can be read two ways; set `date-order` to \"dmy\" or \"mdy\"", shorten(&text, 60)));
    }
    Ok(faults.into_iter().next().flatten())
}

fn coincide(a: &DateInterval, b: &DateInterval) -> bool {
    let is_date = |reading: &DateInterval| !reading.zoned && reading.to - reading.from > 59;
    let slack = match (a.zoned, b.zoned) {
        (true, true) => 59,
        _ if is_date(a) && is_date(b) => 0,
        _ => ZONES,
    };
    a.from <= b.to + slack && b.from <= a.to + slack
}

#[cfg(test)]
mod tests {
    use sitemend_page::Page;

    use crate::{RuleFacts, RuleSet, Slug};

    /// The message, or the reason after a question mark. Today is 15 June 2030.
    fn verdict(settings: &str, html: &str, answer: Result<&str, &str>) -> String {
        let rules = RuleSet::sample(&format!("[[freshness]]\n{settings}"));
        let mut facts = RuleFacts::sample();
        let answer = answer.map(String::from).map_err(String::from);
        facts.source_answers.extend(rules.settings.freshness[0].equals.as_ref().map(|source| (source.key(), answer)));
        let outcome = rules.check_rule(&Slug::Freshness, &Page::sample(html), &facts);
        let reasons = outcome.unverified.into_iter().map(|entry| format!("? {}", entry.reason));
        outcome.occurrences.into_iter().map(|found| found.message).chain(reasons).next().unwrap_or("fresh".into())
    }

    #[test]
    fn a_stamp_is_judged_only_where_every_reading_agrees() {
        for (html, expected) in [
            ("<p class=v>8 June 2030", "fresh"),
            ("<p class=v>7 June 2030", "older than its promise of 7 days"),
            ("<p class=v>Checked <time datetime=2030-06-14>long ago</time>", "fresh"),
            ("<p class=v>From 1 May 2020, updated 14 June 2030, next on 1 July 2030", "fresh"),
            ("<p class=v>Published 3 March 2020, updated 2 days ago", "fresh"),
            ("<p class=v>Since May 2019, checked 14 June", "fresh"),
            ("<p class=v><time datetime=2020-01-01>then</time>, updated 14 June 2030", "fresh"),
            ("<p class=v><time datetime=2020-01-01>today</time>", "older"),
            ("<p class=v><b>Verified</b><b>June 14, 2030</b><b>by Ann</b>", "fresh"),
            ("<p class=v>16 June 2030", "fresh"),
            ("<p class=v>17 June 2030", "in the future"),
            ("<p class=v>hace 3 semanas", "older"),
            (
                "<p class=v>06/12/2030",
                "? the stamp `.v` was not checked: \"06/12/2030\" can be read two ways; set `date-order`",
            ),
            ("<p class=v>01/02/2030", "older"),
            ("<p class=v>June 2030", "too vague"),
            ("<p class=v>15 чэрвеня 2030", "no date can be read"),
            ("<p class=v>Invalid Date", "holds no date"),
            ("<p>", "is missing"),
        ] {
            let found = verdict("select = '.v'\nmax-age = '7 days'", html, Ok(""));
            assert!(found.contains(expected), "{html}: {found}");
        }
        assert_eq!(verdict("select = 'p'\nmax-age = '7d'\ndate-order = 'mdy'", "<p>06/12/2030", Ok("")), "fresh");
    }

    #[test]
    fn without_a_selector_the_modified_date_beats_the_published_one() {
        let old = "<meta property=article:published_time content=2020-01-01T00:00:00Z>";
        let linked = r#"<script type=application/ld+json>{"@graph": [{"dateModified": "2030-06-14"}]}</script>"#;
        assert!(verdict("max-age = '7d'", old, Ok("")).contains("older"));
        assert_eq!(verdict("max-age = '7d'", &format!("{old}{linked}"), Ok("")), "fresh");
        let script = |json: &str| format!("<script type=application/ld+json>{json}</script>");
        for newer in [
            "<time class=updated datetime=2030-06-14></time>".into(),
            format!("<meta property=article:modified_time content=''>{linked}"),
            script(r#"[{"@type": "WebSite", "dateModified": "2020-01-01"}, {"dateModified": "2030-06-14"}]"#),
            script(r#"{"dateModified": "2030-06-14",}"#),
        ] {
            assert_eq!(verdict("max-age = '7d'", &format!("{old}{newer}"), Ok("")), "fresh", "{newer}");
        }
    }

    #[test]
    fn a_stamp_must_match_its_source_give_or_take_a_time_zone() {
        let against = |answer| verdict("select = 'p'\nequals = { http = '/api' }", "<p>June 10, 2030", answer);
        assert_eq!(against(Ok("2030-06-11 02:00:00+00")), "fresh");
        assert_eq!(against(Ok("2030-06-11")), "the stamp differs from /api");
        assert!(against(Err("503")).starts_with('?'));
    }
}
