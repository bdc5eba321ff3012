//! `counter-sanity`: a shown number that is impossible, or differs from its source of truth.

mod impossible;
mod numbers;

use sitemend_base::wording::shorten;
use sitemend_page::element_fingerprint::SelectorOwner;
use sitemend_page::{Element, Page};

use crate::builtin::selected_elements::{SelectedElements, Verdict, spaced_text};
use crate::builtin::{BuiltinRule, RepairMethod, RuleContext, RuleSubject, WordAllowance};
use crate::findings::Occurrence;
use crate::settings::counter::CounterConfig;
use crate::settings::source_of_truth::SourceOfTruth;
use crate::{RuleFacts, RuleOutcome};

pub(crate) static RULE: BuiltinRule = BuiltinRule {
    name: "counter-sanity",
    aliases: "counter counter-mismatch count-mismatch bad-counter wrong-count counter-drift",
    check,
    subject: RuleSubject::LiveValue,
    repair: RepairMethod::None,
    depends_on_headers: false,
    word_allowance: WordAllowance::for_phrases,
    guard_advice: "compute the number from its source of truth when the page is built",
};

fn check(&RuleContext { page, facts, settings, .. }: &RuleContext, outcome: &mut RuleOutcome) {
    let impossible = impossible::find(page);
    for (range, fault) in &impossible {
        outcome.occurrences.push(Occurrence::in_text(page, range.clone(), (*fault).into()));
    }
    for counter in settings.counters.iter().filter(|counter| counter.pages.is_empty_or_matches(&page.url)) {
        let selected =
            SelectedElements::new(page, facts, SelectorOwner::Counter, &counter.select, !counter.pages.is_empty());
        let shown = &selected.elements;
        let is_reported =
            |element: &Element| impossible.iter().any(|(range, _)| element.text_range().contains(&range.start));
        let is_optional = counter.pages.is_empty() && selected.lost().is_none() || page.stored;
        if shown.iter().any(is_reported) || shown.is_empty() && is_optional {
            continue;
        }
        let verdict = compare(page, facts, counter, shown);
        match selected.conclude(verdict, outcome) {
            Ok(found) => outcome.occurrences.extend(found),
            Err(reason) => {
                outcome.leave_undecided(page, format!("the counter `{}` was not checked: {reason}", counter.select))
            }
        }
    }
}

fn compare(page: &Page, facts: &RuleFacts, counter: &CounterConfig, shown: &[Element]) -> Verdict<Occurrence> {
    let first = *shown.first().ok_or("its selector matches nothing")?;
    let found = |message: String| Occurrence::at_element(page, first, counter.select.to_string(), message);
    let text = text_of(first);
    if text.split(|c: char| !c.is_alphanumeric()).any(|word| matches!(word, "NaN" | "undefined" | "null" | "Infinity"))
    {
        return Ok(Some(found("a counter shows something that is not a number".into())));
    }
    let truth = match &counter.equals {
        None => return Ok(None),
        Some(SourceOfTruth::Count(selector)) => page.select(selector).len() as f64,
        // The publish gate asks no source.
        Some(_) if facts.now.is_none() => return Ok(None),
        Some(source) => number_in(facts.source_answer(source)?)
            .ok_or_else(|| format!("{} did not answer with a number", source.describe()))?,
    };
    // Tags may part two numbers, or the digits of one.
    let verdicts = shown.iter().map(|element| {
        let agrees = |text: &str| agrees(text, truth, counter.tolerance.allowed_difference(truth));
        agrees(&text_of(*element)).max(agrees(&spaced_text(*element, |_| false)))
    });
    let verdicts: Vec<bool> = verdicts.collect::<Option<_>>().ok_or("it shows no number")?;
    match (verdicts.contains(&true), verdicts.contains(&false)) {
        (true, true) => Err("its selector matches several different numbers; make it match one".into()),
        (true, false) => Ok(None),
        _ => {
            let source = counter.equals.as_ref().map(SourceOfTruth::describe).unwrap_or_default();
            let message = format!("shows \"{}\", but {source} is {truth}", shorten(&text, 60));
            Ok(Some(found(message).with_fix(format!("show {truth}"))))
        }
    }
}

fn text_of(element: Element) -> String {
    let text = element.text();
    if text.is_empty() {
        element.attribute("content").or(element.attribute("value")).unwrap_or_default().into()
    } else {
        text
    }
}

/// Whether a number in the text stands for `truth`. Returns `None` if the text holds no number.
fn agrees(text: &str, truth: f64, tolerance: f64) -> Option<bool> {
    let readings = numbers::readings(text);
    if readings.is_empty() {
        let first = text.split(' ').next()?.to_lowercase();
        let none = "no none zero sin ningún ninguna aucun aucune keine kein nenhum nenhuma sem";
        return none.split(' ').any(|word| word == first).then_some(truth.abs() <= tolerance);
    }
    Some(readings.iter().any(|shown| shown.stands_for(truth, tolerance)))
}

/// Parses a program's answer: a plain number, or else one written for people that can be read one way only.
fn number_in(answer: &str) -> Option<f64> {
    answer.trim().parse().ok().filter(|number: &f64| number.is_finite()).or_else(|| {
        let readings = numbers::readings(answer);
        let only = answer.trim().chars().all(|c| c.is_ascii_digit() || ",.' ".contains(c)) && !readings.is_empty();
        only.then(|| readings[0].value)
    })
}

#[cfg(test)]
mod tests {
    use sitemend_page::Page;

    use crate::{RuleFacts, RuleSet, Slug};

    #[test]
    fn an_impossible_label_is_reported_and_writing_about_one_is_not() {
        let rules = RuleSet::sample("");
        let found = |html: &str| {
            rules.check_rule(&Slug::CounterSanity, &Page::sample(html), &RuleFacts::sample()).occurrences.len()
        };
        for wrong in [
            "<span>NaN reviews</span>",
            "<p><b>-3</b>\n comments</p>",
            "<p>By Ann · undefined followers · 3 min read</p>",
            "<a href=#c>Comments (-1)</a>",
            "<p>Based on NaN ratings</p>",
            "<div>NaN results</div>",
            "<b>$NaN</b>",
            "<p>Showing 21–40 of 12 results</p>",
            "<p>Showing <b>21</b> to <b>40</b> of <b>12</b> entries</p>",
            "<p>Mostrando 1.301-1.320 de 1.204 resultados</p>",
            "<p>Page 5 of 3</p>",
            "<p>Page 5 out of 3</p>",
            "<p>Showing 1-5 of 3 results</p>",
            "<p>Page 1 of NaN</p>",
            "<time>NaN days ago</time>",
            "<div><b>NaN</b><span>reviews</span></div>",
            "<div><div>NaN</div> <div>Reviews</div></div>",
            "<span class=item-count>NaN cameras</span>",
            "<span>NaNk followers</span>",
            "<span>NaN users online</span>",
            "<p>Rated NaN out of 5</p>",
            "<button>Cart (NaN)</button>",
            "<span>Infinity reviews</span>",
            "<p>Showing 21–40 of 12 cameras</p>",
            "<p>Showing 21–40 of 12 results for “lens”</p>",
            "<p>Showing 1–20 of -1 results</p>",
        ] {
            assert_eq!(found(wrong), 1, "{wrong}");
        }
        for right in [
            "<p>Infinity Stories</p><h2>Infinity photos</h2><a href=/i>Infinity Products</a>",
            "<p>Results: undefined</p><p>NaN payloads</p><table><tr><td>NaN<td>reviews</table><h2>NaN</h2><p>Comments",
            "<span class=delta>-12 followers</span><p><span>-12 followers</span> this week</p>",
            "<p>Showing 21–40 of 2 million results</p><p>Showing 21–40 of 30 or more</p>",
            "<p>Showing 21–40 of 12 results is a classic bug.</p>",
            "<p>Showing 1–20 of 1,204 results. It was -3 degrees, and zero by zero gives NaN values.</p>",
            "<p>Showing 1–20 of 1.204 results</p><p>Showing 21–40 of 1.2k results</p><p>Showing 21–40 of 30+ results</p>",
            "<p>Showing 0 to 0 of 0 entries</p><p>Page 1 of 0</p><p>Page 3 of 3</p>",
            "<p>Drop the rows with NaN ratings first.</p><h2>NaN results</h2><li><a href=#n>undefined results</a></li>",
            "<p>The shop said “<span>NaN reviews</span>” for a week.</p><code>NaN reviews</code><p hidden>NaN reviews</p>",
            "<p>Many journals still decline to publish <a href=/n>null results</a>, which skews the record.</p>",
            "<span>-3 votes</span><td>-3 followers</td><p>Title - 3 comments</p><p>2-3 comments</p><td>NaN</td>",
        ] {
            assert_eq!(found(right), 0, "{right}");
        }
    }

    #[test]
    fn what_cannot_be_compared_is_unverified_and_no_pass() {
        let settings = "[[counter]]\npages = ['/blog/*']\nselect = '.n'\nequals = { http = '/api' }\ntolerance = '1%'";
        let rules = RuleSet::sample(settings);
        let judge = |html: &str, answer: Result<&str, &str>| {
            let mut facts = RuleFacts::sample();
            let key = rules.settings.counters[0].equals.as_ref().unwrap().key();
            facts.source_answers.insert(key, answer.map(String::from).map_err(String::from));
            let outcome = rules.check_rule(&Slug::CounterSanity, &Page::sample(html), &facts);
            (outcome.occurrences.len(), outcome.unverified.len(), outcome.applied)
        };
        assert_eq!(judge("<p class=n>1,195 models", Ok("1204")), (0, 0, true));
        assert_eq!(judge("<p class=n>1,190 models", Ok("1204")), (1, 0, true));
        assert_eq!(judge("<p class=n><b>1,204</b><b>5 new</b>", Ok("1204")), (0, 0, true));
        assert_eq!(judge("<p class=n><b>1</b><b>2</b>", Ok("12")), (0, 0, true));
        assert_eq!(judge("<p class=n>No models", Ok("0")), (0, 0, true));
        assert_eq!(judge("<p class=n>NaN models", Err("down")), (1, 0, true));
        for (html, answer) in [
            ("<p class=n>12", Err("503")),
            ("<p class=n>12", Ok("many")),
            ("<p class=n>", Ok("12")),
            ("<p>12", Ok("12")),
            ("<p class=n>12<p class=n>99", Ok("12")),
        ] {
            assert_eq!(judge(html, answer), (0, 1, false), "{html}");
        }
    }
}
