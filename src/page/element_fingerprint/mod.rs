//! Finds an element again after its selector has stopped matching: pure functions of a page and a fingerprint.
//! The wrong element is worse than none.
//!
//! Each time a selector works, a sweep stores a fingerprint of its element: role, accessible name, text, label, stable
//! attributes, the words before and after it, its row, heading, form and position, and the same for its closest
//! look-alikes. Generated ids and class names, and utility classes, are left out. So are the digits and dates of a
//! value, and whatever a field holds.
//!
//! The visible elements of the same kind are scored, and the best is taken only if:
//!
//! - **something identifies it**: the same address, field name, id or name, or half of its name's words in the same
//!   place;
//! - **nothing contradicts it**: another address or value, a word such as "clear" or "cancel", or a text field in place
//!   of a password field;
//! - **it is not a neighbour**: one that the fingerprint already knew as another element, or another row's button;
//! - **it leads clearly**, over the other candidates and over the remembered look-alikes.
//!
//! A selector that matches exactly one element is always believed. A page with over 50,000 candidates is not searched.
//! The search cannot tell:
//!
//! - A removed button with no name, id or address, from one in its place whose label shares half of its words. That is
//!   taken for a rewording, and only the journey's `expect` can object.
//! - Which is which, when a menu appears twice on a page. If both copies change it gives up; if they swap places, it
//!   may take the other copy.
//! - A wholly new label on an element with no stable attribute. Synonyms and filler words are known for English only.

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
