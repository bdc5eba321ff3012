//! Edits to a link in a generator's own notation. Only the target changes, so the notation stays.

use super::{Edit, EditResult, minimal, rst};
use crate::{Link, Notation, Page};

/// `new` has the form of [`Page::written_address`]: a target in the link's notation, with any fragment.
pub(super) fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    let (source, element) = (page.source.as_str(), page.element(link.element));
    if link.notation == Notation::UndefinedReference {
        return Err("the reference has no definition to edit".into());
    }
    if link.notation == Notation::PathAlias && Notation::of_address(new) != Notation::PathAlias {
        return Err("the new target has no alias, and the link would lose its notation".into());
    }
    let is_quoted = source[..link.span.start].ends_with(['"', '\'', '`', '<']);
    let is_special = |c: char| c.is_control() || "\"'`<>{}[]()\\|*".contains(c) || c.is_whitespace() && !is_quoted;
    if new.is_empty() || new.trim() != new || new.contains(is_special) {
        return Err("the new target has a character that this notation cannot hold".into());
    }
    let (mut target, mut edits) = (new, Vec::new());
    // The fragment of `{% link a.md %}#b` stands after the tag, and stays there.
    let is_jekyll = matches!(link.notation, Notation::JekyllLink | Notation::JekyllPost);
    let written = page.written_address(link);
    let old = &written[written.find('#').unwrap_or(written.len())..];
    let has_outer_fragment = !old.is_empty() && !source[link.span.clone()].contains('#');
    if is_jekyll || has_outer_fragment {
        let fragment;
        (target, fragment) = new.split_at(new.find('#').unwrap_or(new.len()));
        if old != fragment {
            let tag = source[link.span.end..].split_once('}').filter(|_| element.name() == "a");
            let (_, after) = tag.ok_or("the tag has no place for a fragment")?;
            let start = source.len() - after.trim_start_matches('}').len();
            if target.is_empty() || fragment.contains(' ') || !source[start..].starts_with(old) {
                return Err("the new fragment cannot be written after the tag".into());
            }
            edits.push(minimal(source, start..start + old.len(), fragment));
        }
    }
    if source[link.span.clone()] != *target || edits.is_empty() {
        rst::ensure_fits(page, element, &Edit { span: link.span.clone(), text: target.into() })?;
        edits.insert(0, minimal(source, link.span.clone(), target));
    }
    Ok(edits)
}
