//! Finds where a piece of JavaScript in MDX ends, and which file or address it names. Nothing is evaluated.

use std::ops::Range;

use regex::regex;

use crate::Notation;
use crate::parse::written_link::WrittenLink;
use crate::span::{shift, text_after};

/// The longest expression, tag or statement that is read.
pub(super) const MAX_BYTES: usize = 256 << 10;

/// Returns the end of the expression whose `{` is at `start`.
pub(super) fn expression_end(text: &str, start: usize) -> Option<usize> {
    end_where(text, start, |rest| rest[0] == b'}').map(|end| end + 1)
}

/// Returns the end of the imports and exports that begin at `start`: the first blank line outside any brackets.
pub(super) fn statements_end(text: &str, start: usize) -> Option<usize> {
    let is_blank_line_next = |rest: &[u8]| {
        rest[0] == b'\n' && rest[1..].iter().find(|byte| !b" \t\r".contains(byte)).is_none_or(|byte| *byte == b'\n')
    };
    end_where(text, start, is_blank_line_next).or_else(|| {
        let last = text_after(text, start, MAX_BYTES);
        (start + last.len() == text.len() && !last.contains("\n\n")).then_some(text.len())
    })
}

/// Returns the first offset outside braces, strings and comments at which the rest of the text `is_end`.
fn end_where(text: &str, start: usize, is_end: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let bytes = text_after(text, start, MAX_BYTES).as_bytes();
    // The open braces and template literals.
    let (mut open, mut at) = (Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        let (before, rest) = (if at == 0 { b' ' } else { bytes[at - 1] }, &bytes[at + 1..]);
        match (byte, open.last()) {
            (b'\\', _) => at += 1,
            (b'`', Some(b'`')) => drop(open.pop()),
            (b'{', Some(b'`')) if before == b'$' => open.push(byte),
            (_, Some(b'`')) => {}
            (b'{' | b'`', _) => open.push(byte),
            (b'}', _) => drop(open.pop()),
            (b'/', _) if rest.starts_with(b"*") => at += memchr::memmem::find(&rest[1..], b"*/")? + 3,
            // JSX has text too, in which an address starts no comment and an apostrophe no string.
            (b'/', _) if rest.starts_with(b"/") && before != b':' => at += memchr::memchr(b'\n', rest)?,
            (b'\'' | b'"', _) if !before.is_ascii_alphanumeric() => at += string_length(rest, byte).unwrap_or(0),
            _ => {}
        }
        if open.is_empty() && bytes.get(at) == Some(&byte) && is_end(&bytes[at..]) {
            return Some(start + at);
        }
        at += 1;
    }
    None
}

/// Measures a string up to and with its closing quote, which must be on the same line.
fn string_length(rest: &[u8], quote: u8) -> Option<usize> {
    let mut is_escaped = false;
    let end = rest.iter().position(|byte| {
        let is_plain = !std::mem::take(&mut is_escaped);
        is_escaped = is_plain && *byte == b'\\';
        is_plain && (*byte == quote || *byte == b'\n')
    })?;
    (rest[end] == quote).then_some(end + 1)
}

pub(super) fn is_comment(code: &str) -> bool {
    regex!(r"^(?:\s|/\*(?:[^*]|\*+[^*/])*\*+/|//[^\n]*\n)*$").is_match(code)
}

/// Returns the content of the one string that the code is, alone or in a call that adds the site's base path.
pub(super) fn constant(text: &str, code: Range<usize>) -> Option<Range<usize>> {
    let constant = regex!(r#"^\s*(?:(?:useBaseUrl|withBase)\(\s*)?["'`]([^"'`\\$\n]*)["'`]\s*\)?\s*$"#);
    Some(shift(constant.captures(&text[code.clone()])?.get(1)?.range(), code.start))
}

/// Finds the documents and media that the code imports or requires. Other code is left to the bundler, which guesses
/// at extensions and knows the packages.
pub(super) fn modules(text: &str, code: Range<usize>) -> Vec<WrittenLink> {
    let written = &text[code.clone()];
    if !written.contains("require(") && !written.contains("import") {
        return Vec::new();
    }
    let loaded = regex!(
        r#"(?:(?-u:\b)require\(\s*|(?m:^)(?:import[^'"`;]*?|\}\s*from\s*))["'](?:![^"'\n]*!)?((?:\.\.?|@site|@|~)/[^"'\n?\\]+\.([a-zA-Z0-9]+))[?"']"#
    );
    let link = |found: regex::Captures| {
        let (whole, path, extension) = (found.get(0)?, found.get(1)?, &found[2]);
        // Within a template literal it is a sample.
        let is_sample = written[..whole.start()].contains('`');
        let is_image = is_image(extension);
        let is_content = is_image || "md mdx pdf zip mp4 webm mp3 docx csv txt".split(' ').any(|one| one == extension);
        let link =
            WrittenLink::new(Notation::Module, shift(whole.range(), code.start), shift(path.range(), code.start));
        (is_content && !is_sample).then_some(WrittenLink { is_image, ..link })
    };
    loaded.captures_iter(written).take(1000).filter_map(link).collect()
}

pub(super) fn is_image(extension: &str) -> bool {
    "png jpg jpeg gif svg webp avif ico".split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}
