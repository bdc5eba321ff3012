//! Reads and edits Markdown.

use super::Unreadable;
pub use super::edit::html::{replace_in_attribute, replace_text, retarget, unlink};
use super::tree::Builder;

pub fn read(_: &mut Builder) -> Result<(), Unreadable> {
    Err(Unreadable("Markdown is not supported".into()))
}
