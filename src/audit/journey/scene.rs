//! The page at one moment of a journey, and which of its elements a step means. No I/O.

use sitemend_browser::{RenderError, Survey, Unready};
use sitemend_page::relocate::{Fingerprint, Known, Lost};
use sitemend_page::{Element, Page, Selector, Syntax};

use super::{Failure, Secrets};

pub struct Scene {
    /// What the config's selectors are matched against. Nothing else is taken from it.
    raw: Page,
    /// The same elements, without any secret.
    pub clean: Page,
}

pub struct Target {
    /// For the driver.
    pub number: u32,
    /// As it is before the step. `healed` is set if the selector did not name it.
    pub known: Known,
}

impl Scene {
    pub fn new(survey: &Survey, secrets: &Secrets) -> Result<Self, RenderError> {
        let parse = |html| {
            let address = secrets.redact_address(&survey.address);
            Page::parse(address, html, Syntax::Html).map_err(|error| RenderError::Failed(error.to_string()))
        };
        Ok(Self { raw: parse(survey.html(str::to_owned))?, clean: parse(survey.html(|data| secrets.redact(data)))? })
    }

    pub fn shows(&self, selector: &Selector) -> bool {
        self.raw.select(selector).into_iter().any(is_seen)
    }

    /// With `known`, a selector that matches nothing, or several things, is healed.
    pub fn target(&self, selector: &Selector, known: Option<&Known>) -> Result<Target, Failure> {
        let matched = self.raw.select(selector);
        let seen: Vec<u32> = matched.iter().filter(|one| is_seen(**one)).filter_map(|one| number(*one)).collect();
        let (element, healed) = match (&seen[..], known) {
            ([only], _) => {
                let same = self.clean.elements().find(|element| number(*element) == Some(*only));
                (same.ok_or(Failure::Detached)?, None)
            }
            ([], _) if !matched.is_empty() => return Err(Unready::Hidden.into()),
            ([], None) => return Err(Failure::NotFound(None)),
            (_, None) => return Err(Failure::Ambiguous(seen.len(), None)),
            (_, Some(known)) => match known.find(&self.clean, &is_seen) {
                Ok(found) => (found.element, Some(known.selector_for(found.element))),
                Err(Lost::Gone) if seen.is_empty() => return Err(Failure::NotFound(Some(Lost::Gone))),
                Err(lost) => return Err(Failure::Ambiguous(seen.len(), Some(lost))),
            },
        };
        let known = Known { fingerprint: Fingerprint::of_control(element), healed, suggested: None };
        Ok(Target { number: number(element).ok_or(Failure::Detached)?, known })
    }

    /// The innermost elements that show a secret.
    pub fn showing(&self, secrets: &Secrets) -> Vec<u32> {
        let page = &self.raw;
        let in_text = secrets.places_in(&page.text).into_iter().filter_map(|place| {
            page.element(page.text.element_at(place.start)).ancestry().find(|outer| outer.text_range().end >= place.end)
        });
        // A style can print any attribute.
        let has_secret = |element: &Element| {
            let mut printable =
                element.attributes().filter(|(name, _)| !matches!(*name, "id" | "class" | "href" | "action"));
            printable.any(|(_, value)| secrets.are_in(value))
        };
        in_text.chain(page.elements().filter(has_secret)).filter_map(number).collect()
    }
}

pub fn is_seen(element: Element) -> bool {
    number(element).is_some() && element.attribute(Survey::UNSEEN).is_none()
}

fn number(element: Element) -> Option<u32> {
    element.attribute(Survey::NUMBER)?.parse().ok()
}

/// Whatever the letter case and the spacing, but not within a word or a number: "13 results" is not "3 results".
pub fn holds(text: &str, expected: &str) -> bool {
    let plain = |text: &str| {
        let text = text.to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let (text, expected) = (plain(text), plain(expected));
    // Chinese, Japanese and Thai have no spaces between words.
    let is_spelt = |c: char| c.is_alphabetic() && c < '\u{e00}';
    let runs_on = |edge: Option<char>, beyond: &mut dyn Iterator<Item = char>| match (edge, beyond.next()) {
        (Some(edge), Some('.' | ',')) if edge.is_numeric() => beyond.next().is_some_and(char::is_numeric),
        (Some(edge), Some(next)) => edge.is_numeric() && next.is_numeric() || is_spelt(edge) && is_spelt(next),
        _ => false,
    };
    text.match_indices(&expected).any(|(at, _)| {
        !runs_on(expected.chars().next(), &mut text[..at].chars().rev())
            && !runs_on(expected.chars().next_back(), &mut text[at + expected.len()..].chars())
    })
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn expected_text_is_whole_words_in_any_case() {
        for text in ["3 results", "Found: 3\u{a0}RESULTS.", "13 results, or 3\nresults"] {
            assert!(holds(text, "3 results"), "{text}");
        }
        for text in ["13 results", "1,003 results", "0.3 results", "3 resultsets"] {
            assert!(!holds(text, "3 results"), "{text}");
        }
        assert!(holds("検索結果は3件です", "結果") && holds("You’re in", "You're in"));
    }
}
