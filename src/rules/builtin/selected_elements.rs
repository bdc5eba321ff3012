//! Finds the element of a counter or a stamp by its selector, or else by its remembered fingerprint.

use sitemend_page::element_fingerprint::{
    ElementFingerprint, ElementMatch, ElementMemory, ElementNotFound, ElementSighting, RememberedElement, SelectorKey,
    SelectorOwner,
};
use sitemend_page::text::collapse;
use sitemend_page::{Element, Page, Selector};

use crate::{RuleFacts, RuleOutcome};

/// How many other pages' fingerprints a page without one of its own tries.
const MAX_BORROWED: usize = 3;

/// A rule's fault, if it found one, or why it cannot tell.
pub(super) type Verdict<T> = Result<Option<T>, String>;

/// Returns the element's text with a space at the edges of those within it, which a style sheet usually sets apart.
/// Those that `skip` names are left out.
pub(crate) fn spaced_text(element: Element, skip: impl Fn(Element) -> bool) -> String {
    let (text, whole) = (&element.page().text, element.text_range());
    let mut edges: Vec<(usize, i32)> = Vec::new();
    for inner in element.descendants().filter(|inner| inner.name() != "sup") {
        let (range, depth) = (inner.text_range(), i32::from(skip(inner)));
        edges.extend([(range.start, depth), (range.end, -depth)]);
    }
    edges.sort_unstable();
    let (mut parts, mut from, mut skipping) = (Vec::new(), whole.start, 0);
    for (edge, depth) in edges.into_iter().chain([(whole.end, 0)]) {
        parts.extend(text.get(from..edge).filter(|_| skipping == 0));
        (from, skipping) = (edge, skipping + depth);
    }
    collapse(&parts.join(" "))
}

pub(super) struct SelectedElements<'a> {
    /// The elements that the rule should check.
    pub elements: Vec<Element<'a>>,
    subject: SelectorKey,
    memory: Option<&'a ElementMemory>,
    search: Option<Result<(ElementMatch<'a>, &'a RememberedElement), ElementNotFound>>,
}

impl<'a> SelectedElements<'a> {
    /// Selects the elements. `is_promised` says that the page should have one, even if it has never been seen there.
    pub(super) fn new(
        page: &'a Page,
        facts: &'a RuleFacts,
        owner: SelectorOwner,
        selector: &Selector,
        is_promised: bool,
    ) -> Self {
        let mut elements = page.select(selector);
        if elements.iter().any(|element| !element.is_hidden()) {
            elements.retain(|element| !element.is_hidden());
        }
        let subject = SelectorKey::new(owner, selector);
        let memory = facts.element_memory.as_deref().filter(|_| !page.stored);
        let search = memory.filter(|_| elements.len() != 1).and_then(|memory| {
            let known: Vec<&RememberedElement> = match memory.get(&subject, page.name()) {
                Some(own) => vec![own],
                None if is_promised && elements.is_empty() => {
                    memory.places(&subject).map(|(_, known)| known).take(MAX_BORROWED).collect()
                }
                None => Vec::new(),
            };
            let found = known.into_iter().map(|known| Ok((known.find(page, &|one| !one.is_hidden())?, known)));
            found.reduce(Result::or)
        });
        if let Some(Ok((found, _))) = &search {
            elements = vec![found.element];
        }
        Self { elements, subject, memory, search }
    }

    /// Says why there is no element, if there once was one.
    pub(super) fn lost(&self) -> Option<ElementNotFound> {
        self.search.and_then(Result::err).filter(|_| self.elements.is_empty())
    }

    /// Returns the verdict as it may be reported. An element that the rule could judge is remembered.
    pub(super) fn conclude<T>(self, verdict: Verdict<T>, outcome: &mut RuleOutcome) -> Verdict<T> {
        let healed = self.search.and_then(Result::ok);
        let verdict = match (verdict, self.lost(), healed) {
            (Err(_), Some(lost), _) | (_, Some(lost @ ElementNotFound::Ambiguous), _) => {
                Err(format!("its selector matches nothing, and {lost}"))
            }
            (Ok(Some(_)), _, Some((found, known))) if !found.is_certain => Err(format!(
                "its selector no longer names it; `{}` may be it, and is at fault if so",
                known.selector_for(found.element)
            )),
            (verdict, ..) => verdict,
        };
        if let (Ok(_), [element], Some(memory)) = (&verdict, &self.elements[..], self.memory) {
            let place = element.page().name();
            if healed.is_some() || memory.has_room_for(&self.subject, place) {
                let healed = healed.map(|(_, known)| known.selector_for(*element));
                let known =
                    RememberedElement { fingerprint: ElementFingerprint::of_value(*element), healed, suggested: None };
                outcome.sightings.push(ElementSighting { subject: self.subject, place: place.into(), known });
            }
        }
        verdict
    }
}
