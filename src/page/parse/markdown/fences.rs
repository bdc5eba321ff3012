//! Finds fences line by line, at any indentation, and within those fences whose content is Markdown again.

use std::ops::Range;

use crate::span::{lines, trimmed};

pub(super) struct Fence {
    /// The opening line, from its first mark.
    pub opener: Range<usize>,
    /// What follows the marks on that line.
    pub info: Range<usize>,
    pub body: Range<usize>,
    /// The closing marks. It is empty if there are none.
    pub closer: Range<usize>,
    /// Whether the body is Markdown.
    pub is_container: bool,
}

impl Fence {
    pub(super) fn span(&self) -> Range<usize> {
        self.opener.start..self.closer.end
    }
}

struct OpenFence {
    index: usize,
    mark: u8,
    length: usize,
    column: usize,
}

/// Returns the fences in the order of their openers. One of colons counts only with a `{name}`, as in MyST.
/// `is_container` is given a fence's mark and its info. Without `indentation_counts`, only a closer ends a fence.
pub(super) fn find(text: &str, indentation_counts: bool, is_container: impl Fn(u8, &str) -> bool) -> Vec<Fence> {
    let (mut fences, mut open): (Vec<Fence>, Vec<OpenFence>) = Default::default();
    for line in lines(text, 0..text.len()) {
        let quoted = text[line.clone()].trim_start_matches([' ', '\t', '>']);
        if quoted.is_empty() {
            continue;
        }
        let start = line.end - quoted.len();
        if let Some(top) = open.last() {
            let fence = &mut fences[top.index];
            let marks = quoted.trim_end();
            if marks.len() >= top.length && marks.bytes().all(|byte| byte == top.mark) {
                (fence.body.end, fence.closer) = (line.start, start..start + marks.len());
                open.pop();
                continue;
            }
            // What seemed a fence was in indented code, or in a list item that has ended.
            if indentation_counts && top.column >= 4 && start - line.start + 4 <= top.column {
                (fence.body.end, fence.closer) = (line.start, line.start..line.start);
                open.pop();
            } else if !fence.is_container {
                continue;
            }
        }
        let content = after_list_markers(quoted);
        let Some(mark) = content.bytes().next().filter(|mark| matches!(mark, b'`' | b'~' | b':')) else { continue };
        let length = content.bytes().take_while(|byte| *byte == mark).count();
        let info = trimmed(text, line.end - content.len() + length..line.end);
        let written = &text[info.clone()];
        if length < 3 || mark == b'`' && written.contains('`') || mark == b':' && !written.starts_with('{') {
            continue;
        }
        let (opener, end) = (line.end - content.len()..line.end, text.len());
        open.push(OpenFence { index: fences.len(), mark, length, column: opener.start - line.start });
        let is_container = is_container(mark, written);
        fences.push(Fence { opener, info, body: line.end..end, closer: end..end, is_container });
    }
    fences
}

/// Returns a line without the indentation and the marks of the lists and quotes that it starts.
pub(super) fn after_list_markers(mut line: &str) -> &str {
    loop {
        line = line.trim_start_matches([' ', '\t', '>']);
        let number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let rest = if number.len() < line.len() {
            number.strip_prefix(['.', ')'])
        } else {
            line.strip_prefix(['-', '*', '+'])
        };
        match rest.filter(|rest| rest.starts_with([' ', '\t'])) {
            Some(rest) => line = rest,
            None => return line,
        }
    }
}
