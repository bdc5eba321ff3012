//! Finds an element again after its selector has stopped matching: pure functions of a page and a fingerprint.
//! The wrong element is worse than none.

mod features;
mod memory;
mod model_excerpt;
mod search;
mod shown_value;
mod similarity;
#[cfg(test)]
mod tests;
mod unique_selector;
mod words;

pub use self::features::ElementKind;
pub use self::memory::{
    ElementMemory, ElementSighting, ModelUse, RememberedElement, SelectorKey, SelectorOwner, SelectorState,
};
pub use self::model_excerpt::excerpt_for_model;
pub use self::search::{ElementFingerprint, ElementMatch, ElementNotFound};
pub use self::unique_selector::{REDACTED, matches_only, selector_for};
use crate::Element;

/// An element with more text than this is a section, not a control or a value.
const MAX_TEXT_BYTES: usize = 600;

/// Attributes whose only job is to say which element this is.
const TEST_IDS: [&str; 5] = ["data-testid", "data-test-id", "data-test", "data-qa", "data-cy"];

/// Returns the element's text, up to `MAX_TEXT_BYTES`.
fn start_of(element: Element<'_>) -> &str {
    let text = &element.page().text[element.text_range()];
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
