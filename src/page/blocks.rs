//! Edits to WordPress content, which keep its blocks valid.

pub use super::edit::html::{replace_in_attribute, replace_text, retarget, unlink};
