//! Character references, decoded piece by piece so that each keeps its place in the source.

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use htmlize::Context;

/// The longest name that HTML defines has 31 letters.
const LONGEST_NAME: usize = 32;

/// Calls `piece` with each literal stretch and each reference in `raw`: its text, and its range.
pub(crate) fn split(raw: &str, context: Context, mut piece: impl FnMut(&str, Range<usize>)) {
    let mut literal = 0;
    for start in memchr::memchr_iter(b'&', raw.as_bytes()) {
        let Some((length, decoded)) = reference(&raw[start..], context) else { continue };
        piece(&raw[literal..start], literal..start);
        literal = start + length;
        piece(&decoded, start..literal);
    }
    piece(&raw[literal..], literal..raw.len());
}

fn reference(from: &str, context: Context) -> Option<(usize, Cow<'_, str>)> {
    let name = from.bytes().skip(1).take(LONGEST_NAME).take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'#');
    let end = 1 + name.count();
    // In an attribute, a following `=` decides whether `&copy` is a reference.
    let length = end + usize::from(matches!(from.as_bytes().get(end), Some(b';' | b'=')));
    let decoded = match &from[..length] {
        "&amp;" => "&".into(),
        "&lt;" => "<".into(),
        "&gt;" => ">".into(),
        "&quot;" => "\"".into(),
        other => Some(htmlize::unescape_in(other, context)).filter(|decoded| decoded != other)?,
    };
    Some((length, decoded))
}

/// Returns where `range` of an attribute's decoded value is in `raw`. None if it cuts a reference in two.
pub(crate) fn written_range(raw: &str, range: Range<usize>) -> Option<Range<usize>> {
    let (mut at, mut start, mut end) = (0, None, None);
    split(raw, Context::Attribute, |text, written| {
        let place = |offset: usize| match offset.checked_sub(at)? {
            0 => Some(written.start),
            into if into == text.len() => Some(written.end),
            into => (into < text.len() && raw[written.clone()] == *text).then_some(written.start + into),
        };
        (start, end) = (start.or(place(range.start)), end.or(place(range.end)));
        at += text.len();
    });
    Some(start?..end?)
}
