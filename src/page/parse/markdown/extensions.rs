//! The syntax that generators add to Markdown, in which a word is a name and not prose.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex::{Regex, regex};

use super::masked_source::{MaskedKind, MaskedSource};
use super::parser;
use crate::parse::formulas;
use crate::span::covers;

/// What makes the parser read an indented body as the prose that it is. It has the length of `!!! `.
const LIST_MARKER: &str = "-   ";

/// Makes list items of MkDocs's admonitions and tabs, such as `!!! tip`, and of the definitions in a definition list.
pub(super) fn indented_bodies(masked: &mut MaskedSource) {
    let opener = regex!(
        r#"(?m)^[ \t>]*(?:(?:[-*+]|[0-9]+\.) +)?((?:!!!|\?\?\?\+?) ?[a-zA-Z][a-zA-Z0-9_-]+(?: [a-z-]+(?-u:\b))*|===[!+]{0,2} +"|:   )"#
    );
    if !["!!!", "???", "===", ":   "].iter().any(|mark| masked.text.contains(mark)) || !opener.is_match(&masked.text) {
        return;
    }
    let is_fence = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
    let fences: Vec<_> = parser(&masked.text).filter(|(event, _)| is_fence(event)).map(|(_, span)| span).collect();
    let starts = opener.captures_iter(&masked.text).filter_map(|found| Some(found.get(1)?.range()));
    let mut names: Vec<_> = starts.filter(|start| !covers(&fences, start.start)).collect();
    for name in &mut names {
        masked.overwrite(name.start, LIST_MARKER);
        name.start += LIST_MARKER.len();
    }
    names.retain(|name| !name.is_empty());
    masked.mask(names, MaskedKind::Syntax);
}

/// Finds the code spans and code blocks.
pub(super) fn code_spans(markdown: &str) -> Vec<Range<usize>> {
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    parser(markdown).filter(|(event, _)| is_code(event)).map(|(_, span)| span).collect()
}

pub(crate) fn formulas(markdown: &str) -> Vec<Range<usize>> {
    let text = LazyLock::new(|| text_spans(markdown));
    formulas::find(markdown, |at| covers(&text, at))
}

/// Finds wiki links, attribute lists, and the names of directives, roles and references.
pub(super) fn names(markdown: &str) -> Vec<Range<usize>> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            // [[Page|label]]
            r"\[\[[^\[\]\r\n]*[^\[\]\r\n0-9][^\[\]\r\n]*\]\]",
            // {: .class}, {#id} and {key=value}
            r"\{(?::| *[.#][\w-]| *[\w-]+=)[^{}\r\n]*\}",
            // :::note, ::: {note}, ::leaf and /// tip
            r"(?m:^)[ \t>]*(?::{2,}|///) *[\w.{}-]+",
            // MyST's {role}`text`, (target)= and :option: value
            r"\{[\w:-]+\}`|(?m:^)\([\w:.-]+\)=|(?m:^):(?:class|name|label|target|link|file): [^\r\n]*",
            // :name[label], :name{key} and :emoji:
            r":[a-zA-Z][\w+-]*[\[{:]",
            // > [!NOTE], [^note], and a [text][label] that is defined in another file
            r"\[[!^][\w-]+\]|\]\[[^\[\]\r\n]+\]",
            // A [label][] that is defined in another file
            r"\[[^\[\]\r\n]*\p{L}[^\[\]\r\n]*\]\[\]",
            // *[HTML]: and --8<-- "file"
            r"\*\[[^\]\r\n]+\]:|--8<--[^\r\n]*",
        ];
        Regex::new(&patterns.join("|")).unwrap()
    });
    // The `::: name` of mkdocstrings and the options below it, which may span the others.
    let mkdocstrings =
        regex!(r"(?m:^)[ \t>]*:{3,} *[\w.:/-]+[ \t]*\r?\n[ \t]+[\w-]+:[^\r\n]*(?:\r?\n[ \t]+\S[^\r\n]*)*");
    let text = LazyLock::new(|| text_spans(markdown));
    let mut names = Vec::new();
    for found in NAME.find_iter(markdown).chain(mkdocstrings.find_iter(markdown)) {
        let name = found.as_str().trim_start_matches([' ', '\t', '>']);
        let start = found.end() - name.len();
        let is_within_a_word = name.starts_with(':') && markdown[..start].ends_with(char::is_alphanumeric);
        if !is_within_a_word && covers(&text, start) {
            names.push(start..start + name.trim_end_matches('`').len());
        }
    }
    names
}

/// Finds what CommonMark takes for plain text, outside code.
fn text_spans(markdown: &str) -> Vec<Range<usize>> {
    let (mut spans, mut is_code) = (Vec::new(), false);
    for (event, span) in parser(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(_) if !is_code => spans.push(span),
            _ => {}
        }
    }
    spans
}
