//! Reads one tag of JSX or Vue, whose attributes may be expressions.

use std::ops::Range;

use super::javascript;
use crate::span::text_after;

pub(super) struct JsxTag<'t> {
    /// The name as it is written, which is empty for a fragment.
    pub name: &'t str,
    pub span: Range<usize>,
    pub is_end: bool,
    pub is_empty: bool,
    pub attributes: Vec<JsxAttribute<'t>>,
}

pub(super) struct JsxAttribute<'t> {
    /// The name, without Vue's `:` or `v-bind:`. It is empty for `{...props}`.
    pub name: &'t str,
    /// The value, without its quotes or braces.
    pub value: Range<usize>,
    pub is_code: bool,
}

impl<'t> JsxTag<'t> {
    /// Reads the tag whose `<` is at `start`.
    pub(super) fn at(text: &'t str, start: usize) -> Option<Self> {
        let text = &text[..start + text_after(text, start, javascript::MAX_BYTES).len()];
        let seek = |from: usize, ends: &dyn Fn(char) -> bool| text[from..].find(ends).map(|length| from + length);
        let is_end = text[start..].starts_with("</");
        let name_start = start + 1 + usize::from(is_end);
        let mut at = seek(name_start, &|c| !c.is_alphanumeric() && !"._-".contains(c))?;
        let name = &text[name_start..at];
        let is_name = if name.is_empty() { text[at..].starts_with('>') } else { name.starts_with(char::is_alphabetic) };
        if !is_name || !text[at..].starts_with(|c: char| c.is_whitespace() || "/>".contains(c)) {
            return None;
        }
        let mut attributes = Vec::new();
        loop {
            at = seek(at, &|c| !c.is_whitespace())?;
            if let Some(end) = [">", "/>"].into_iter().find(|end| text[at..].starts_with(end)) {
                return Some(Self { name, span: start..at + end.len(), is_end, is_empty: end == "/>", attributes });
            }
            let key_end = seek(at, &|c| !c.is_alphanumeric() && !"._-:@#[]".contains(c))?;
            let key = &text[at..key_end];
            let next = seek(key_end, &|c| !c.is_whitespace())?;
            let value = match text.as_bytes()[next] {
                b'{' if key.is_empty() => next,
                _ if key.is_empty() => return None,
                b'=' => seek(next + 1, &|c| !c.is_whitespace())?,
                _ => {
                    attributes.push(JsxAttribute { name: key, value: key_end..key_end, is_code: false });
                    at = key_end;
                    continue;
                }
            };
            let first = text.as_bytes()[value];
            at = match first {
                b'{' => javascript::expression_end(text, value)?,
                b'"' | b'\'' => seek(value + 1, &|c| c == char::from(first))? + 1,
                b'>' => return None,
                _ => seek(value, &|c| c.is_whitespace() || c == '>')?,
            };
            let marks = usize::from(matches!(first, b'{' | b'"' | b'\''));
            let bound = key.strip_prefix("v-bind:").or(key.strip_prefix(':'));
            let is_code = first == b'{' || bound.is_some();
            attributes.push(JsxAttribute { name: bound.unwrap_or(key), value: value + marks..at - marks, is_code });
        }
    }

    pub(super) fn is_component(&self) -> bool {
        !self.name.starts_with(|c: char| c.is_ascii_lowercase()) || self.name.contains(['.', '-'])
    }
}
