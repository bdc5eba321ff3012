//! Edits to a link in a generator's own notation. Only the target changes, so the notation stays.

use super::{EditResult, minimal};
use crate::{Link, Page};

/// `new` has the form of [`Page::written_address`]: a target in the link's notation, with any fragment.
pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let source = page.source.as_str();
    let is_quoted = source[..link.span.start].ends_with(['"', '\'', '`']);
    let is_special = |c: char| c.is_control() || "\"'`<>{}[]()\\|*".contains(c) || c.is_whitespace() && !is_quoted;
    if new.is_empty() || new.trim() != new || new.contains(is_special) {
        return Err("the new target has a character that this notation cannot hold".into());
    }
    Ok(vec![minimal(source, link.span.clone(), new)])
}
