//! Counters that are wrong whatever the database says.
//!
//! Only a label counts: an element, or a part of one between separators, that holds the counter and
//! nothing else. A sentence about NaN or a negative number is someone's writing.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};
use sitemend_page::text::PageText;
use sitemend_page::{Element, Page};

use super::numbers;

const LONGEST_LABEL: usize = 120;

/// Things that sites count, and that programmers seldom call NaN or undefined.
const SOCIAL: &str = "reviews?|comments?|likes?|followers?|following|views?|ratings?|repl(?:y|ies)|downloads?|subscribers?|\
    posts?|articles?|products?|stor(?:y|ies)|visitors?|readers?|listings?|photos?|videos?|answers?|guests?|customers?|people|\
    in stock|left in stock|sold|min(?:ute)?s? read|(?:second|minute|hour|day|week|month|year)s? ago|\
    comentarios|reseñas|opiniones|seguidores|productos|artículos|commentaires|avis|abonnés|produits|vues|\
    kommentare|bewertungen|produkte|artikel|aufrufe|comentários|avaliações|produtos|artigos";
/// Things that sites count, but that also head a manual's section: "NaN results".
const TECHNICAL: &str = "results?|items?|entries|records|users|members|pages|models|jobs|matches|files|orders|messages|\
    resultados|résultats|ergebnisse|treffer|elementos|itens";
/// Scores, which may be negative.
const SIGNED: &str = "votes?|points?|stars?|shares?";

static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let lead = "(?i:(?:based on|showing|found|view all|see all|read all|total:?|only|all|join) )?";
    let number = r"(?<number>NaN[kKM]?|undefined|null|-?Infinity|\[object Object\]|[-−][0-9][0-9,.]*)";
    let noun = format!("(?i:(?<social>{SOCIAL})|(?<technical>{TECHNICAL})|(?<signed>{SIGNED}))");
    let tail = "(?i: found(?: this helpful)?| available| left| online| in (?:your )?cart)?";
    Regex::new(&format!(r"^\(?{lead}{number} ?(?<noun>{noun}){tail}\)?\.?$")).unwrap()
});
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(?:NaN|undefined|[-−][1-9][0-9,.]*)";
    let price = r"[$€£¥] ?NaN|NaN ?[$€£%]|[$€£]undefined";
    let named = format!(r"(?i:{SOCIAL}): {number}|(?i:{SOCIAL}|results|items|cart|basket) \({number}\)");
    let rating = r"(?:Rated |Rating: )?NaN out of (?:5|10)(?: stars)?";
    Regex::new(&format!("^(?:{named}|{price}|{rating})$")).unwrap()
});
static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"[0-9]+(?:[,.' ][0-9]{3})*|NaN|undefined";
    let lead = "showing|displaying|viewing|results|items|mostrando|exibindo|resultados|affichage(?: de)?|résultats|zeige|ergebnisse";
    let range = format!(r"(?<lead>(?:{lead}):? )*(?<first>{number}) ?(?:[-–—]|to|a|à|bis) ?(?<last>{number})");
    let single = format!(r"(?:page|página|seite|{lead}) (?<only>{number})");
    let noun = format!(r"(?: (?:total )?(?:{SOCIAL}|{TECHNICAL})|(?<other> \p{{L}}+))(?: (?:for|matching) .*)?");
    let total = format!(r"(?:of|out of|de|sur|von) (?<total>-?(?:{number}))(?:{noun})?");
    Regex::new(&format!(r"(?i)^(?:{range}|{single}) {total}\.?$")).unwrap()
});

/// Returns each impossible counter's place in the page's text, and what is wrong with it.
pub(super) fn find(page: &Page) -> Vec<(Range<usize>, &'static str)> {
    let mut found: Vec<(Range<usize>, &str)> = Vec::new();
    for clue in clues(&page.text) {
        let is_hyphen =
            page.text[clue..].starts_with('-') && page.text[..clue].ends_with(|c: char| c.is_ascii_alphanumeric());
        let holder = page.element_at_text(clue);
        let is_glued = is_hyphen && holder.text_range().start != clue;
        if is_glued || holder.is_code() || holder.is_hidden() || found.last().is_some_and(|(last, _)| last.end > clue) {
            continue;
        }
        for element in holder.self_and_ancestors().take(4) {
            let Some(mut label) = label_around(page, element, clue) else { break };
            // A card shows the number in one block, and what it counts in the next.
            let is_card = matches!(&page.text[label.clone()], "NaN" | "undefined")
                && element.text_range().len() <= 4 * LONGEST_LABEL
                && !holder.self_and_ancestors().take(3).any(is_topic);
            if is_card {
                let whole = element.text_range();
                label.end = label.end.max(whole.start + page.text[whole].trim_end().len());
            }
            let text = page.text[label.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
            let fault = fault_in(&text, holder, &page.text[label.end..]);
            if let Some(fault) = fault.filter(|_| !is_quoted(page, holder, &label)) {
                found.push((label, fault));
                break;
            }
        }
    }
    found
}

/// Finds each word that is no number, each minus sign, and each pager's "5 of 3". One pattern for all three would have
/// no quick way to skip the rest.
fn clues(text: &str) -> Vec<usize> {
    let non_number = regex!(r"NaN|undefined|null|Infinity|\[object");
    const STEP: usize = 32;
    let mut clues: Vec<usize> = non_number.find_iter(text).map(|word| word.start()).collect();
    let has_digit = |bytes: &[u8]| bytes.iter().fold(false, |so_far, byte| so_far | byte.is_ascii_digit());
    for (step, bytes) in text.as_bytes().chunks(STEP).enumerate().filter(|(_, bytes)| has_digit(bytes)) {
        for (at, _) in (step * STEP..).zip(bytes).filter(|(_, byte)| byte.is_ascii_digit()) {
            clues.extend(text[..at].strip_suffix(['-', '−']).map(str::len));
            let is_pager = after_space(&text[at + 1..]).is_some_and(|rest| {
                let mut totals = ["of", "out", "de", "sur", "von"].iter().filter_map(|word| rest.strip_prefix(word));
                totals.any(|rest| {
                    let total =
                        after_space(rest).map(|rest| rest.strip_prefix("of").and_then(after_space).unwrap_or(rest));
                    total.is_some_and(|total| total.starts_with(|c: char| c.is_ascii_digit()))
                })
            });
            if is_pager {
                clues.push(at);
            }
        }
    }
    clues.sort_unstable();
    clues
}

fn after_space(text: &str) -> Option<&str> {
    Some(text.trim_start()).filter(|rest| rest.len() < text.len())
}

/// Returns the part of the element's text around `offset`, up to the nearest separators.
fn label_around(page: &Page, element: Element, offset: usize) -> Option<Range<usize>> {
    let separates = |c: char| matches!(c, PageText::BREAK | '·' | '•' | '|');
    // Indentation can make a short label long in bytes.
    let (whole, reach) = (element.text_range(), 4 * LONGEST_LABEL);
    let from = page.text.ceil_char_boundary(whole.start.max(offset.saturating_sub(reach)));
    let to = page.text.floor_char_boundary(whole.end.min(offset + reach));
    let before = page.text.get(from..offset)?.rsplit(separates).next()?;
    let after = page.text.get(offset..to)?.split(separates).next()?;
    let label = offset - before.trim_start().len()..offset + after.trim_end().len();
    (page.text[label.clone()].split_ascii_whitespace().map(str::len).sum::<usize>() <= LONGEST_LABEL).then_some(label)
}

/// Whether the label is mentioned within someone's sentence, and not shown as a counter.
fn is_quoted(page: &Page, holder: Element, label: &Range<usize>) -> bool {
    let before = page.text[..label.start].trim_end_matches([' ', '\n']);
    let in_sentence = before.ends_with(|c: char| c.is_lowercase() || c == ',');
    let is_marked_up = |element: Element| matches!(element.name(), "em" | "i" | "strong" | "b" | "a" | "dfn" | "mark");
    before.ends_with(['"', '“', '‘', '«', '„'])
        || holder.self_and_ancestors().any(|element| matches!(element.name(), "q" | "blockquote"))
        || in_sentence
            && is_marked_up(holder)
            && holder.parent().is_some_and(|parent| parent.text_range().len() > LONGEST_LABEL / 2)
}

fn is_topic(element: Element) -> bool {
    matches!(element.name(), "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "title" | "a" | "td" | "th" | "dt" | "li" | "em")
}

/// Whether a word of the element's class, or of its parent's, is one of these.
fn is_classed(element: Element, words: &[&str]) -> bool {
    let classes = element.self_and_ancestors().take(2).filter_map(|one| one.attribute("class"));
    classes.flat_map(|class| class.split(|c: char| !c.is_ascii_alphabetic())).any(|word| words.contains(&word))
}

fn fault_in(label: &str, holder: Element, after: &str) -> Option<&'static str> {
    const NOT_A_NUMBER: &str = "a counter shows something that is not a number";
    const NEGATIVE: &str = "a count is negative";
    if let Some(parts) = COUNT.captures(label) {
        let number = &parts["number"];
        if number.ends_with(|c: char| c.is_ascii_digit()) {
            // In a table it is as likely a change since last month.
            let is_change = holder.self_and_ancestors().any(|element| matches!(element.name(), "td" | "del" | "ins"))
                || is_classed(holder, &["delta", "change", "trend", "diff"])
                || regex!("^ *(?:this |since |today|vs)").is_match(after);
            return (parts.name("signed").is_none() && !is_change && number.contains(|c| ('1'..='9').contains(&c)))
                .then_some(NEGATIVE);
        }
        // It is also a word, and the name of many a brand.
        if number == "Infinity" && parts["noun"].starts_with(char::is_uppercase) {
            return None;
        }
        let may_be_topic = (parts.name("social").is_none() || number == "Infinity") && label.starts_with(number);
        return (!may_be_topic || number != "null" && !holder.self_and_ancestors().take(3).any(is_topic))
            .then_some(NOT_A_NUMBER);
    }
    // This is a count of anything, in an element whose markup calls it a counter.
    let any_count = regex!(r"^(?:NaN|undefined)(?: \p{L}+){1,2}$");
    if any_count.is_match(label) && is_classed(holder, &["count", "counter", "total"]) {
        return Some(NOT_A_NUMBER);
    }
    if NAMED.is_match(label) {
        return Some(if label.contains(|c: char| c.is_ascii_digit()) { NEGATIVE } else { NOT_A_NUMBER });
    }
    let parts = RANGE.captures(label)?;
    // Any word may follow "Showing 1–20 of 12", unless it multiplies the total.
    if let Some(word) = parts.name("other")
        && (parts.name("lead").is_none() || numbers::readings(&format!("1{}", word.as_str()))[0].value > 1.0)
    {
        return None;
    }
    let whole =
        |name: &str| parts.name(name).map(|text| numbers::readings(text.as_str()).first().map(|shown| shown.value));
    let (Some(first), Some(last), Some(total)) =
        (whole("first").unwrap_or(Some(0.0)), whole("last").or(whole("only"))?, whole("total")?)
    else {
        return Some(NOT_A_NUMBER);
    };
    // An empty list often says "1–0 of 0" or "Page 1 of 0", and a bare "1990–1999 of 12" need not be a pager.
    let is_pager = label.contains(char::is_alphabetic) && label.split(' ').count() > 3
        || !label.starts_with(|c: char| c.is_ascii_digit())
        || last < 1000.0;
    (is_pager && (last > total || first > last) && !(total == 0.0 && last <= 1.0))
        .then_some("a pager counts past its own total")
}
