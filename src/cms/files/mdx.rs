//! MDX is Markdown with JavaScript in it. A repair is made as in Markdown, and may not touch the JavaScript.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

/// The imports, exports, expressions and component tags, in order. None if one of them never ends.
pub fn scripts(source: &str) -> Option<Vec<&str>> {
    let quoted = Parser::new_ext(source, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter();
    // MDX has no indented code.
    let is_quoted = |event: &Event| match event {
        Event::Start(Tag::CodeBlock(kind)) => kind.is_fenced(),
        _ => matches!(event, Event::Code(_) | Event::Start(Tag::MetadataBlock(_))),
    };
    let quoted: Vec<Range<usize>> = quoted.filter(|(event, _)| is_quoted(event)).map(|(_, span)| span).collect();
    let mut quoted = quoted.into_iter().peekable();

    let (bytes, mut at, mut found) = (source.as_bytes(), 0, Vec::new());
    while at < bytes.len() {
        if let Some(span) = quoted.next_if(|span| span.start <= at) {
            at = at.max(span.end);
            continue;
        }
        let rest = &bytes[at..];
        let starts_line = at == 0 || bytes[at - 1] == b'\n';
        let length = match rest {
            _ if starts_line && (rest.starts_with(b"import ") || rest.starts_with(b"export ")) => {
                extent(rest, |rest| rest.is_empty() || rest.starts_with(b"\n\n") || rest.starts_with(b"\n\r\n"))?
            }
            [b'{', inside @ ..] => extent(inside, |rest| rest.starts_with(b"}"))? + 2,
            [b'<', b'A'..=b'Z', ..] => extent(rest, |rest| rest.starts_with(b">"))? + 1,
            _ => {
                at += if rest[0] == b'\\' { 2 } else { 1 };
                continue;
            }
        };
        found.push(&source[at..at + length]);
        at += length;
    }
    Some(found)
}

/// How far it is to the first place, outside braces, strings and comments, where `ends` holds.
fn extent(code: &[u8], ends: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let (mut depth, mut at) = (0usize, 0);
    while depth > 0 || !ends(&code[at..]) {
        match &code[at..] {
            [] => return None,
            [b'{', ..] => depth += 1,
            [b'}', ..] => depth = depth.checked_sub(1)?,
            [b'/', b'*', rest @ ..] => at += memchr::memmem::find(rest, b"*/")? + 3,
            [quote @ (b'"' | b'\'' | b'`'), rest @ ..] => {
                let mut escaped = false;
                at += 1 + rest.iter().position(|byte| {
                    let closes = byte == quote && !escaped;
                    escaped = *byte == b'\\' && !escaped;
                    closes
                })?;
            }
            _ => {}
        }
        at += 1;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_told_from_prose_and_code() {
        let source = "---\na: {\n---\nimport A from './a'\n\nIt's `{` \\{é {f({a: '}'})} <A b={1 > 0} c=\"é\">x</A> {/* it's */}\n\n```\n{\n```\n";
        let expected = ["import A from './a'", "{f({a: '}'})}", "<A b={1 > 0} c=\"é\">", "{/* it's */}"];
        assert_eq!(scripts(source).unwrap(), expected);
    }

    #[test]
    fn an_open_script_does_not_parse() {
        for source in ["a {b", "<A b='c>", "export const a = {\n\nb"] {
            assert_eq!(scripts(source), None, "{source}");
        }
    }
}
