//! Finds a program's error message in place of a page. An article that quotes one is left alone.

use std::sync::LazyLock;

use regex::{Regex, regex};
use sitemend_base::wording::shorten;
use sitemend_page::span::text_before;
use sitemend_page::text::{PageText, collapse};
use sitemend_page::{Element, LinkKind, Page};

/// Error pages are short and link to next to nothing.
const MAX_NOTICE_BYTES: usize = 800;
const MAX_NOTICE_LINKS: usize = 2;
const MAX_TRACE_BYTES: usize = 16 << 10;

/// Messages that name a file and a line.
static TRACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?s)^((\( ! \) )?(PHP )?(Fatal|Parse) error: .+ on line [0-9]",
        r#"|Traceback \(most recent call last\):.+File ".+", line [0-9]"#,
        r"|(Unexpected Application Error!.*?|Unhandled [Ee]xception[.:] )?[A-Za-z.]*(Error|Exception)(: .*?)?[ \r\n\t\x0c\u{a0}]+at [^\n]+\.[a-z]{1,5}:(line )?[0-9]",
        r"|Server Error in '.*' Application",
        r"|Whitelabel Error Page",
        r"|SQLSTATE\[[0-9A-Z]{5}\])",
    )).unwrap()
});

/// The first line of a server's or a framework's own error page.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)^((HTTP (Status |Error )?)?(50[0-4][ :-]*)?(Internal Server Error|Bad Gateway|Service (Temporarily )?Unavailable|Gateway Time-?out)",
        r"|Server Error \(500\)|Error establishing a (database|Redis) connection",
        r"|There has been a critical error on (this|your) website",
        r"|The website encountered an unexpected error.*|We're sorry, but something went wrong",
        r"|Whoops, looks like something went wrong",
        r"|Application error: a (client|server)-side exception has occurred.*)[.!]?$",
    )).unwrap()
});

/// Returns where in the source the crash message starts, and its text.
pub(super) fn find(page: &Page) -> Option<(usize, String)> {
    let main = page.elements_named(&["main"]).next();
    let start = cut_off(page)
        .or_else(|| [Some(page.body()), main].into_iter().flatten().find_map(|root| trace(page, root)))
        .or_else(|| notice(page))?;
    Some((page.text.source_offset(start), shorten(&block_from(page, start), 160).into()))
}

/// Returns the text from `start` to the end of its block, on one line.
fn block_from(page: &Page, start: usize) -> String {
    collapse(page.text[start..].split(PageText::BREAK).next().unwrap_or_default())
}

fn tail(page: &Page, bytes: usize) -> &str {
    text_before(&page.source, page.source.len(), bytes)
}

/// Finds PHP's fatal error at the end of the source. PHP stops where it fails, whatever it had sent before.
fn cut_off(page: &Page) -> Option<usize> {
    let fatal_error = regex!(
        r"(?s)(<b>(Fatal|Parse) error</b>|(^|\n)(Fatal|Parse) error): .*? in .+ on line (<b>)?[0-9]+(</b>)?(<br ?/?>)?[ \r\n]*$"
    );
    if !tail(page, 64).contains(" on line ") || !fatal_error.is_match(tail(page, MAX_TRACE_BYTES)) {
        return None;
    }
    let start = page.text.rfind("Fatal error").max(page.text.rfind("Parse error"))?;
    (!page.element_at_text(start).is_code()).then_some(start)
}

fn first_text(page: &Page, root: Element) -> usize {
    let range = root.text_range();
    range.end - page.text[range].trim_start().len()
}

/// Finds a trace that is all that `root` has to say. An article would start with a heading, or go on to explain.
fn trace(page: &Page, root: Element) -> Option<usize> {
    let start = first_text(page, root);
    let text = &page.text[start..page.text.floor_char_boundary(root.text_range().end.min(start + MAX_TRACE_BYTES))];
    // Spares the patterns nearly every page.
    let opening = &text[..text.floor_char_boundary(60)];
    if !["rror", "xception", "Traceback", "SQLSTATE"].iter().any(|word| opening.contains(word)) {
        return None;
    }
    let has_main = root.self_and_ancestors().chain(root.descendants()).any(|element| element.name() == "main");
    let is_authored = |element: Element| match element.name() {
        "article" | "nav" => true,
        "p" => element.text_range().start > start && has_main,
        "h1" | "h2" => has_main,
        _ => false,
    };
    let links =
        page.links.iter().filter(|link| link.kind == LinkKind::Anchor && root.contains(page.element(link.element)));
    (links.count() <= MAX_NOTICE_LINKS && !root.descendants().any(is_authored) && TRACE.is_match(text)).then_some(start)
}

fn notice(page: &Page) -> Option<usize> {
    // WordPress adds its notice to whatever it had sent already.
    let has_died = tail(page, 2048).contains("wp-die-message");
    let root = has_died.then(|| page.elements().find(|element| element.has_token("class", "wp-die-message"))).flatten();
    let is_bare = || {
        page.body().text_range().len() <= MAX_NOTICE_BYTES
            && page.links.iter().filter(|link| link.kind == LinkKind::Anchor).count() <= MAX_NOTICE_LINKS
            && !page.has_element(&["main", "article", "nav"])
    };
    let start = first_text(page, root.or_else(|| is_bare().then(|| page.body()))?);
    let line = block_from(page, start);
    let is_worth_matching =
        ["rror", "RROR", "ateway", "navailable", "went wrong"].iter().any(|word| line.contains(word));
    (is_worth_matching && NOTICE.is_match(&line)).then_some(start)
}
