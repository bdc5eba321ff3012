//! The page at one moment of a journey, and which of its elements a step means. No I/O.

use sitemend_browser::{DomSnapshot, NotActionable, RenderError};
use sitemend_page::element_fingerprint::{ElementFingerprint, ElementNotFound, RememberedElement};
use sitemend_page::{Element, Page, Selector, Syntax};

use super::{JourneyFailure, JourneySecrets};

pub(super) struct PageSnapshot {
    /// The page that the config's selectors are matched against. Nothing else is taken from it.
    raw: Page,
    /// The same elements, without any secret.
    pub redacted: Page,
}

pub(super) struct StepTarget {
    /// The number by which the driver knows the element.
    pub number: u32,
    /// The element as it is before the step. `healed` is set if the selector did not name it.
    pub known: RememberedElement,
}

impl PageSnapshot {
    pub(super) fn new(dom: &DomSnapshot, secrets: &JourneySecrets) -> Result<Self, RenderError> {
        let address = secrets.redact_address(&dom.address);
        let parse = |html| Page::parse(address.clone(), html, Syntax::Html).map_err(RenderError::failed);
        Ok(Self { raw: parse(dom.html(str::to_owned))?, redacted: parse(dom.html(|data| secrets.redact(data)))? })
    }

    pub(super) fn shows(&self, selector: &Selector) -> bool {
        self.raw.select(selector).into_iter().any(is_visible)
    }

    /// Finds a step's element. With `known`, a selector that matches nothing, or several things, is healed.
    pub(super) fn target(
        &self,
        selector: &Selector,
        known: Option<&RememberedElement>,
    ) -> Result<StepTarget, JourneyFailure> {
        let matched = self.raw.select(selector);
        let seen: Vec<u32> = matched.iter().filter(|one| is_visible(**one)).filter_map(|one| number(*one)).collect();
        let (element, healed) = match (&seen[..], known) {
            ([only], _) => {
                let same = self.redacted.elements().find(|element| number(*element) == Some(*only));
                (same.ok_or(JourneyFailure::Detached)?, None)
            }
            ([], _) if !matched.is_empty() => return Err(NotActionable::Hidden.into()),
            ([], None) => return Err(JourneyFailure::NotFound(None)),
            (_, None) => return Err(JourneyFailure::Ambiguous(seen.len(), None)),
            (_, Some(known)) => match known.find(&self.redacted, &is_visible) {
                Ok(found) => (found.element, Some(known.selector_for(found.element))),
                Err(ElementNotFound::Gone) if seen.is_empty() => {
                    return Err(JourneyFailure::NotFound(Some(ElementNotFound::Gone)));
                }
                Err(lost) => return Err(JourneyFailure::Ambiguous(seen.len(), Some(lost))),
            },
        };
        let known = RememberedElement { fingerprint: ElementFingerprint::of_control(element), healed, suggested: None };
        Ok(StepTarget { number: number(element).ok_or(JourneyFailure::Detached)?, known })
    }

    /// Returns the innermost elements that show a secret.
    pub(crate) fn elements_showing(&self, secrets: &JourneySecrets) -> Vec<u32> {
        let page = &self.raw;
        let in_text = secrets.places_in(&page.text).into_iter().filter_map(|place| {
            let first = page.element(page.text.element_at(place.start));
            first.self_and_ancestors().find(|outer| outer.text_range().end >= place.end)
        });
        // A style can print any attribute.
        let is_printable = |name: &str| !matches!(name, "id" | "class" | "href" | "action");
        let has_secret =
            |element: &Element| element.attributes().any(|(name, value)| is_printable(name) && secrets.are_in(value));
        in_text.chain(page.elements().filter(has_secret)).filter_map(number).collect()
    }
}

pub(super) fn is_visible(element: Element) -> bool {
    number(element).is_some() && element.attribute(DomSnapshot::INVISIBLE_ATTRIBUTE).is_none()
}

fn number(element: Element) -> Option<u32> {
    element.attribute(DomSnapshot::NUMBER_ATTRIBUTE)?.parse().ok()
}

/// Whether the text has the expected words, in any case and spacing. "13 results" does not have "3 results".
pub(crate) fn contains_words(text: &str, expected: &str) -> bool {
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
    use super::contains_words;

    #[test]
    fn expected_text_is_whole_words_in_any_case() {
        for text in ["3 results", "Found: 3\u{a0}RESULTS.", "13 results, or 3\nresults"] {
            assert!(contains_words(text, "3 results"), "{text}");
        }
        for text in ["13 results", "1,003 results", "0.3 results", "3 resultsets"] {
            assert!(!contains_words(text, "3 results"), "{text}");
        }
        assert!(contains_words("検索結果は3件です", "結果") && contains_words("You’re in", "You're in"));
    }
}
