//! The one lol_html pass, which feeds the tree builder.

use std::cell::RefCell;
use std::ops::Range;

use lol_html::html_content::{Element, SourceLocation, TextType};
use lol_html::{HtmlRewriter, MemorySettings, Settings, doc_comments, doc_text, doctype, element};

use super::entities::{self, Context};
use super::tree::Builder;
use super::{MAX_SOURCE_BYTES, Unreadable, tags};

/// Reads `range` of the builder's source as HTML. Elements that it leaves open stay open.
pub fn feed(builder: &mut Builder, range: Range<usize>) -> Result<(), Unreadable> {
    let html = &builder.source[range.clone()];
    let reader = RefCell::new(Reader { builder, start: range.start, read: range.start, text: None });
    let settings = Settings::new()
        .with_strict(false)
        .with_memory_settings(MemorySettings::new().with_max_allowed_memory_usage(4 * MAX_SOURCE_BYTES))
        .append_element_content_handler(element!("*", |element| {
            reader.borrow_mut().start_tag(element);
            Ok(())
        }))
        .append_document_content_handler(doc_text!(|chunk| {
            reader.borrow_mut().text(chunk.source_location(), chunk.text_type());
            Ok(())
        }))
        .append_document_content_handler(doc_comments!(|comment| {
            reader.borrow_mut().token(comment.source_location());
            Ok(())
        }))
        .append_document_content_handler(doctype!(|doctype| {
            reader.borrow_mut().token(doctype.source_location());
            reader.borrow_mut().builder.doctype();
            Ok(())
        }));
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    let done = rewriter.write(html.as_bytes()).and_then(|()| rewriter.end());
    done.map_err(|error| Unreadable(format!("its HTML cannot be read: {error}")))?;
    reader.borrow_mut().advance(range.end..range.end);
    Ok(())
}

struct Reader<'b, 's> {
    builder: &'b mut Builder<'s>,
    /// Where lol_html's offsets count from.
    start: usize,
    /// The end of the last token.
    read: usize,
    /// Text arrives in chunks, which may cut a reference in two. They are joined here first.
    text: Option<(Range<usize>, TextType)>,
}

impl Reader<'_, '_> {
    fn span(&self, location: SourceLocation) -> Range<usize> {
        self.start + location.bytes().start..self.start + location.bytes().end
    }

    fn token(&mut self, location: SourceLocation) -> Range<usize> {
        let span = self.span(location);
        self.advance(span.clone());
        span
    }

    fn start_tag(&mut self, element: &Element) {
        let (tag, source) = (self.token(element.source_location()), self.builder.source);
        for attribute in element.attributes() {
            let name = attribute.name_source_location().and_then(|location| source.get(self.span(location)));
            let span = attribute.value_source_location().map(|location| self.span(location));
            let span = span.filter(|span| tag.start < span.start && span.end < tag.end);
            match (name, span.clone().and_then(|span| source.get(span))) {
                (Some(name), Some(value)) => self.builder.attribute(name, &htmlize::unescape_attribute(value), span),
                _ => self.builder.attribute(&attribute.name(), &htmlize::unescape_attribute(attribute.value()), None),
            }
        }
        with_tag_name(&source[tag.start + 1..tag.end], |name| {
            self.builder.open(name, tag.clone());
            // Only SVG and MathML honour `/>`.
            if !element.can_have_content() && tags::traits(name) & tags::VOID == 0 {
                self.builder.close(name, tag.end..tag.end);
            }
        });
    }

    fn text(&mut self, location: SourceLocation, kind: TextType) {
        let span = self.span(location);
        match &mut self.text {
            _ if span.is_empty() => {}
            Some((held, held_kind)) if held.end >= span.start && *held_kind == kind => {
                held.end = held.end.max(span.end);
                self.read = held.end;
            }
            _ => {
                self.advance(span.clone());
                self.text = Some((span, kind));
            }
        }
    }

    /// Hands over all that comes before the token at `next`.
    fn advance(&mut self, next: Range<usize>) {
        let source = self.builder.source;
        if let Some((span, kind)) = self.text.take() {
            let raw = source.get(span.clone()).unwrap_or_default();
            match kind {
                TextType::Data | TextType::RCData => entities::split(raw, Context::General, |text, within| {
                    self.builder.text(text, span.start + within.start..span.start + within.end);
                }),
                _ => self.builder.text(raw, span),
            }
        }
        // Only end tags lie between tokens. Reading them here costs far less than a handler for each.
        let mut at = self.read;
        while let Some(length) = source.as_bytes().get(at..next.start).and_then(|gap| memchr::memchr(b'>', gap)) {
            let tag = at..at + length + 1;
            if let Some(rest) = source.get(tag.clone()).and_then(|tag| tag.strip_prefix("</")) {
                with_tag_name(rest, |name| self.builder.close(name, tag.clone()));
            }
            at = tag.end;
        }
        self.read = next.end;
    }
}

fn with_tag_name(from: &str, then: impl FnOnce(&str)) {
    let end = from.bytes().position(|byte| byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>'));
    let name = &from[..end.unwrap_or(from.len())];
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) { then(&name.to_ascii_lowercase()) } else { then(name) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::page::{Page, Syntax};

    fn outline(html: &str) -> String {
        fn of(element: crate::page::Element) -> String {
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
        #![proptest_config(crate::seeded(300))]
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
