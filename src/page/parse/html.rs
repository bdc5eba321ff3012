//! Reads HTML in one lol_html pass, which feeds the tree builder.
//!
//! `application/xhtml+xml` is read as XML, where `<script/>` is closed.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use lol_html::html_content::{Element, SourceLocation};
use lol_html::{HtmlRewriter, MemorySettings, Settings, doc_comments, doctype, element, end_tag};

use crate::entities::Context;
use crate::span::shift;
use crate::tree::{TreeBuilder, tags};
use crate::{MAX_SOURCE_BYTES, UnreadablePage, entities};

const XHTML: &str = "http://www.w3.org/1999/xhtml";

/// Reads `range` of the builder's source as HTML. Elements that it leaves open stay open.
pub(crate) fn feed(builder: &mut TreeBuilder, range: Range<usize>) -> Result<(), UnreadablePage> {
    let html = builder.source[range.clone()].as_bytes();
    read(HtmlReader { builder, start: range.start, read: range.start, raw: None, is_xml: false }, html)
}

/// Reads `range` as XHTML, where `/>` closes any element and a CDATA section is text.
pub(crate) fn feed_xml(builder: &mut TreeBuilder, range: Range<usize>) -> Result<(), UnreadablePage> {
    let mut html = builder.source[range.clone()].as_bytes().to_vec();
    // lol_html is shown a copy in which these two cannot mislead it. Names and text are read from the source.
    let misleading = regex::bytes::regex!(
        r#"(?s-u)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(script|style|title|textarea|iframe|noscript|noframes)(\s([^<>"']|"[^"]*"|'[^']*')*)?/>"#
    );
    for found in misleading.find_iter(builder.source[range.clone()].as_bytes()) {
        match found.as_bytes() {
            [b'<', b'!', b'-', ..] => {}
            [b'<', b'!', ..] => html[found.range()].fill(b' '),
            _ => html[found.start() + 1] = b'x',
        }
    }
    read(HtmlReader { builder, start: range.start, read: range.start, raw: None, is_xml: true }, &html)
}

fn read(reader: HtmlReader, html: &[u8]) -> Result<(), UnreadablePage> {
    let end = reader.start + html.len();
    let reader = RefCell::new(reader);
    let settings = Settings::new()
        .with_strict(false)
        .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(4 * MAX_SOURCE_BYTES))
        .append_element_content_handler(element!("*", |element| reader.borrow_mut().start_tag(element)))
        .append_document_content_handler(doc_comments!(|comment| {
            let span = reader.borrow_mut().token(comment.source_location());
            reader.borrow_mut().builder.comment(span);
            Ok(())
        }))
        .append_document_content_handler(doctype!(|doctype| {
            reader.borrow_mut().token(doctype.source_location());
            reader.borrow_mut().builder.doctype();
            Ok(())
        }));
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    let done = rewriter.write(html).and_then(|()| rewriter.end());
    done.map_err(|error| UnreadablePage(format!("its HTML cannot be read: {error}")))?;
    reader.borrow_mut().advance(end..end);
    Ok(())
}

/// Feeds lol_html's start tags, comments and doctype to the builder. Only text and end tags lie between those, and
/// reading them from the source costs far less than handlers that decode and copy each one.
struct HtmlReader<'b, 's> {
    builder: &'b mut TreeBuilder<'s>,
    /// The source offset that lol_html's offsets count from.
    start: usize,
    /// The end of the last token.
    read: usize,
    raw: Option<RawText>,
    is_xml: bool,
}

/// An open element such as `<script>`, in which nothing is a tag until lol_html says that it has ended.
struct RawText {
    has_references: bool,
    end: Rc<Cell<Option<usize>>>,
}

impl HtmlReader<'_, '_> {
    fn span(&self, location: SourceLocation) -> Range<usize> {
        self.start + location.bytes().start..self.start + location.bytes().end
    }

    fn token(&mut self, location: SourceLocation) -> Range<usize> {
        let span = self.span(location);
        self.advance(span.clone());
        span
    }

    fn start_tag(&mut self, element: &mut Element) -> lol_html::HandlerResult {
        let (tag, source) = (self.token(element.source_location()), self.builder.source);
        let name = tag_name(&source[tag.start + 1..tag.end]);
        if name.len() + "<>".len() < tag.len() {
            self.attributes(element, &tag);
        }
        let traits = self.builder.start(name, tag.clone());
        // In HTML, only SVG and MathML honour `/>`.
        if traits & tags::VOID == 0 && (!element.can_have_content() || self.is_xml && element.is_self_closing()) {
            self.builder.close(name, tag.end..tag.end);
        } else if traits & tags::RAW != 0 && element.namespace_uri() == XHTML {
            let has_references = traits & tags::RAW_WITH_REFERENCES != 0;
            let (end, start) = (Rc::new(Cell::new(None)), self.start);
            self.raw = Some(RawText { has_references, end: end.clone() });
            element.on_end_tag(end_tag!(move |tag| {
                end.set(Some(start + tag.source_location().bytes().start));
                Ok(())
            }))?;
        }
        Ok(())
    }

    fn attributes(&mut self, element: &Element, tag: &Range<usize>) {
        let source = self.builder.source;
        for attribute in element.attributes() {
            let name = attribute.name_source_location().and_then(|location| source.get(self.span(location)));
            let span = attribute.value_source_location().map(|location| self.span(location));
            let span = span.filter(|span| tag.start < span.start && span.end < tag.end);
            match (name, span.clone().and_then(|span| source.get(span))) {
                (Some(name), Some(value)) if !has_reference(value) => {
                    self.builder.literal_attribute(name, span.unwrap_or_default());
                }
                (Some(name), Some(value)) => self.builder.attribute(name, &htmlize::unescape_attribute(value), span),
                _ => self.builder.attribute(&attribute.name(), &htmlize::unescape_attribute(attribute.value()), None),
            }
        }
    }

    /// Hands over all that comes before the token at `next`.
    fn advance(&mut self, next: Range<usize>) {
        let (mut text, end) = (std::mem::replace(&mut self.read, next.end), next.start);
        if let Some(raw) = self.raw.take() {
            let raw_end = raw.end.get().unwrap_or(end).min(end);
            self.text(text..raw_end, raw.has_references);
            text = raw_end;
        }
        let (source, mut at) = (self.builder.source, text);
        while let Some(gap) = source.as_bytes().get(at..end).filter(|gap| !gap.is_empty()) {
            let Some(found) = (if gap[0] == b'<' { Some(0) } else { memchr::memchr(b'<', gap) }) else { break };
            let (open, rest) = (at + found, &source[at + found..end]);
            at = open + 1;
            // A start tag here is one that the end of the page cut off. Any other `<` is text.
            if !matches!(rest.as_bytes().get(1), Some(b'/' | b'!' | b'a'..=b'z' | b'A'..=b'Z')) {
                continue;
            }
            self.text(text..open, true);
            let name = rest.strip_prefix("</").map(tag_name);
            if let Some(name) = name.filter(|name| rest.as_bytes().get(2 + name.len()) == Some(&b'>')) {
                at = open + "</>".len() + name.len();
                self.builder.close(name, open..at);
            } else if let Some(data) = rest.strip_prefix("<![CDATA[") {
                let start = end - data.len();
                at = data.find("]]>").map_or(end, |length| start + length);
                self.text(start..at, false);
                at = end.min(at + 3);
            } else {
                at = tag_length(rest).map_or(end, |length| open + length);
                if let Some(name) = name.filter(|_| source[open..at].ends_with('>')) {
                    self.builder.close(name, open..at);
                }
            }
            text = at;
        }
        self.text(text..end, true);
    }

    #[inline]
    fn text(&mut self, span: Range<usize>, has_references: bool) {
        if !span.is_empty() {
            self.some_text(span, has_references);
        }
    }

    fn some_text(&mut self, span: Range<usize>, has_references: bool) {
        match self.builder.source.get(span.clone()) {
            None => {}
            Some(raw) if has_references && has_reference(raw) => {
                entities::split(raw, Context::General, |text, within| {
                    self.builder.text(text, shift(within, span.start));
                })
            }
            Some(raw) => self.builder.add_text(raw, span, true),
        }
    }
}

/// Measures a tag up to the first `>` that is not in a quoted value, which even an end tag may have.
fn tag_length(from: &str) -> Option<usize> {
    let (mut quote, mut last) = (None, b'<');
    for (at, byte) in from.bytes().enumerate() {
        match (quote, byte) {
            (None, b'>') => return Some(at + 1),
            (None, b'"' | b'\'') if last == b'=' => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        last = if byte.is_ascii_whitespace() { last } else { byte };
    }
    None
}

#[inline]
fn tag_name(from: &str) -> &str {
    let ends = |byte: u8| byte <= b'>' && (byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>'));
    &from[..from.bytes().position(ends).unwrap_or(from.len())]
}

#[inline]
fn has_reference(text: &str) -> bool {
    // Most pieces are shorter than one step of memchr.
    if text.len() < 16 {
        text.bytes().any(|byte| byte == b'&')
    } else {
        memchr::memchr(b'&', text.as_bytes()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::{Page, Syntax};

    fn outline(html: &str) -> String {
        fn of(element: crate::Element) -> String {
            let inner: Vec<String> = element.children().map(of).collect();
            if inner.is_empty() { element.name().into() } else { format!("{}({})", element.name(), inner.join(" ")) }
        }
        Page::sample(html).body().children().map(of).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn end_tags_are_implied_as_a_browser_implies_them() {
        for (html, expected) in [
            ("<p>a<p>b<div>c</div>", "p p div"),
            ("<UL><li>a<li><ul><li>b</ul><li>c</Ul><p>", "ul(li li(ul(li)) li) p"),
            ("<table><tr><td>a<td><b>b<tr><td>c</table><p>", "table(tbody(tr(td td(b)) tr(td))) p"),
            ("<dl><dt>a<dd>b<dt>c</dl>", "dl(dt dd dt)"),
            ("<div><span></div></span><br/><i/>x<b>", "div(span) br i(b)"),
            ("<svg><path/><g><use/></g></svg><p>", "svg(path g(use)) p"),
            ("<title>t</title><meta><h1>a</h2><p>", "h1 p"),
            ("<div><script>'</div>'</script><!-- </div> --><p></div>", "div(script p)"),
        ] {
            assert_eq!(outline(html), expected, "{html}");
        }
    }

    #[test]
    fn text_is_what_a_reader_sees() {
        let page = Page::sample(
            "<title>A &amp; B</title><style>p{}</style><p>One <b>two</b><br>&copy 3&lt;<script>no</script></p>\
             <template><p>no</p></template><noscript>no</noscript><pre>code</pre>",
        );
        assert_eq!(&*page.text, "A & B\x0cOne two\n© 3<\x0ccode\x0c");
        let prose: Vec<&str> = page.text.prose().into_iter().map(|range| page.text[range].trim()).collect();
        assert_eq!(prose.concat(), "A & B\x0cOne two\n© 3<");
    }

    #[test]
    fn a_less_than_sign_is_a_tag_only_where_a_browser_takes_it_for_one() {
        for (html, expected) in [
            ("a < b <3 </> c</b x='>'>d<i class='cut", "a < b <3  cd"),
            ("<script><!--<script></script>no--></script>yes", "yes"),
            ("<title>a</b>&lt;</title><textarea></p></textarea><xmp>&lt;</i></xmp>", "a</b>< </p> &lt;</i>"),
            ("<svg><style>no</style><text><![CDATA[a</b>]]>c</text></svg>", "a</b>c"),
            ("a<?php no ?>b<![CDATA[no]]>c<style>never closed</p>", "abc"),
        ] {
            assert_eq!(Page::sample(html).text.replace('\x0c', " ").trim(), expected, "{html}");
        }
    }

    #[test]
    fn xhtml_is_read_as_xml() {
        let xhtml = "<html><head><title/><script src='/s.js'/></head><body><a id='x'/><textarea rows='2' />One \
            <![CDATA[<a href='/no'>]]><script>//<![CDATA[ '</script>' ]]></script><a href='/b'>two</a></body></html>";
        let url = Page::SAMPLE_SITE.parse().unwrap();
        let page = Page::from_response(url, Some("application/xhtml+xml"), xhtml.as_bytes()).unwrap();
        assert_eq!(page.targets.iter().map(|url| url.path()).collect::<Vec<_>>(), ["/s.js", "/b"]);
        assert_eq!(page.body().text(), "One <a href='/no'>two");
    }

    #[test]
    fn long_text_keeps_its_references_and_places() {
        let html = format!("<p>{}</p><p>end</p>", "é&eacute;".repeat(5000));
        let page = Page::sample(&html);
        assert_eq!(&*page.text, format!("{}\x0cend\x0c", "é".repeat(10_000)));
        assert_eq!(page.text.source_of(0..20_000), Some(3..html.find("</p>").unwrap()));
    }

    #[test]
    fn endless_nesting_costs_no_stack() {
        let page = Page::sample(&format!("{}<a href=/x>x</a>", "<div>".repeat(50_000)));
        assert_eq!(page.links.len(), 1);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn any_tag_soup_gives_a_tree_whose_spans_are_in_the_source(
            parts in prop::collection::vec(prop::sample::select(vec![
                "<p>", "</p>", "<a href=", "'/é'", ">", "</a>", "<li>", "<table>", "<td>", "</table>", "é", "&amp", ";",
                "<!--", "-->", "<script>", "</script>", "<svg>", "<![CDATA[", "]]>", "/>", "<", "</", " ", "<body x>",
                "<template>", "</template>", "<title>", "</title>", "<img srcset=\"a 1x,&#98;\"", "\u{feff}", "\0",
                "<style>", "url(é)", "</style>", "<head>", "</html>",
            ]), 0..40),
        ) {
            let page = Page::sample_stored(&parts.concat(), Syntax::Html);
            for element in page.elements() {
                prop_assert!(page.source.get(element.span()).is_some() && page.source.get(element.inner_span()).is_some());
                prop_assert!(page.text.get(element.text_range()).is_some());
                prop_assert!(element.parent().is_none_or(|parent| parent.contains(element)));
            }
            for link in &page.links {
                prop_assert!(page.source.get(link.span.clone()).is_some());
            }
        }
    }
}
