//! The syntax that generators add to Markdown, in which a word is a name and not prose.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex::{Regex, regex};

use super::parser;
use crate::parse::formulas;

/// What makes the parser read an indented body as the prose that it is. It has the length of `!!! `.
pub(crate) const LIST_MARKER: &str = "-   ";

/// Returns the starts of MkDocs's admonitions and tabs, such as `!!! tip`, up to their titles.
pub(crate) fn admonitions(markdown: &str) -> Vec<Range<usize>> {
    let opener = regex!(r#"(?m)^[ \t>]*((?:!!!|\?\?\?\+?) ?[a-zA-Z][a-zA-Z0-9_-]+(?: [a-z-]+\b)*|===[!+]{0,2} +")"#);
    if !opener.is_match(markdown) {
        return Vec::new();
    }
    let is_fence =
        |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)) | Tag::HtmlBlock));
    let fences: Vec<_> = parser(markdown).filter(|(event, _)| is_fence(event)).map(|(_, span)| span).collect();
    let starts = opener.captures_iter(markdown).filter_map(|found| Some(found.get(1)?.range()));
    starts.filter(|start| !covers(&fences, start.start)).collect()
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
    // Apart from the others, which these may span.
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            // MyST's directives whose body is no prose
            r"\{(?:toctree|autosummary|bibliography|code|code-block|code-cell|eval-rst|math|mermaid|raw)\}(?s:.*?)(?:\n[ \t>]*:::|\z)",
            // Those whose argument is a file or an object
            r"\{(?:include|literalinclude|figure|image|download|video|auto\w+|\w+:[\w:-]+)\}[^\r\n]*",
            // mkdocstrings' ::: name, and the options below it
            r"[\w.:/-]+[ \t]*\r?\n[ \t]+[\w-]+:[^\r\n]*(?:\r?\n[ \t]+\S[^\r\n]*)*",
        ];
        Regex::new(&format!(r"(?m:^)[ \t>]*:{{3,}} *(?:{})", patterns.join("|"))).unwrap()
    });
    let text = LazyLock::new(|| text_spans(markdown));
    let mut names = Vec::new();
    for found in NAME.find_iter(markdown).chain(DIRECTIVE.find_iter(markdown)) {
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

/// Whether one of the spans, which must be in order, holds this offset.
pub(super) fn covers(spans: &[Range<usize>], at: usize) -> bool {
    spans.get(spans.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at)
}
