//! A copy of a source in which what CommonMark would misread is masked, with what was learnt of those parts.
//!
//! Every byte of the copy keeps its offset, so the parser's spans are spans of the source.

use std::ops::Range;

use crate::parse::written_link::WrittenLink;
use crate::{Dialect, MarkdownFlavor, SkippedPiece};

/// The byte that stands for hidden markup. The parser takes it for a letter, and it ends a bare address.
pub(super) const HIDDEN: char = '\u{1}';

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MaskedKind {
    /// A shortcode, a template's tag, an expression, a formula, or a name in an extension. It is read as code.
    Syntax,
    /// A bare address, which GFM makes a link and many generators do not.
    Address,
    /// A component's tag or a comment, of which a reader sees nothing.
    Hidden,
}

/// What a masked part adds to the tree.
pub(super) enum MaskedElement {
    Link(WrittenLink),
    /// The definition of a label, whose name is the span.
    Label,
    /// A stretch of reStructuredText.
    Rst,
    StartTag {
        name: String,
        attributes: Vec<TagAttribute>,
        is_empty: bool,
    },
    EndTag(String),
}

pub(super) struct TagAttribute {
    pub name: String,
    /// Where its value is written, unless an expression computes that.
    pub value: Option<Range<usize>>,
}

pub(super) struct MaskedSource<'s> {
    pub source: &'s str,
    pub dialect: Dialect,
    /// The source, with blank lines for its front matter and a mask over each region.
    pub text: String,
    /// The masked regions, in order and without overlap.
    regions: Vec<(Range<usize>, MaskedKind)>,
    pub elements: Vec<(Range<usize>, MaskedElement)>,
    pub skipped: Vec<SkippedPiece>,
    pub comments: Vec<Range<usize>>,
}

impl<'s> MaskedSource<'s> {
    /// Starts on a source whose Markdown begins at `body`.
    pub(super) fn new(source: &'s str, body: usize, dialect: Dialect) -> Self {
        let (regions, elements, skipped, comments) = Default::default();
        Self { source, dialect, text: "\n".repeat(body) + &source[body..], regions, elements, skipped, comments }
    }

    /// Whether the source may be in this flavor.
    pub(super) fn may_be(&self, flavor: MarkdownFlavor) -> bool {
        self.dialect.flavor == flavor || self.dialect.flavor == MarkdownFlavor::Unknown
    }

    pub(super) fn add_link(&mut self, link: WrittenLink) {
        self.elements.push((link.whole.clone(), MaskedElement::Link(link)));
    }

    pub(super) fn skip(&mut self, span: Range<usize>, what: &'static str) {
        self.skipped.push(SkippedPiece { span, what });
    }

    /// Puts a text in the place of as many bytes.
    pub(super) fn overwrite(&mut self, start: usize, text: &str) {
        self.text.replace_range(start..start + text.len(), text);
    }

    /// Makes blank lines of a span.
    pub(super) fn blank(&mut self, span: Range<usize>) {
        let blank = |byte: u8| if matches!(byte, b'\n' | b'\r') { char::from(byte) } else { ' ' };
        self.overwrite(span.start, &self.text[span].bytes().map(blank).collect::<String>());
    }

    pub(super) fn mask(&mut self, spans: Vec<Range<usize>>, kind: MaskedKind) {
        let mask = String::from(if kind == MaskedKind::Hidden { HIDDEN } else { 'x' });
        for span in &spans {
            self.overwrite(span.start, &mask.repeat(span.len()));
        }
        self.add(spans, kind);
    }

    /// Adds regions without changing the text. Regions that overlap become one.
    pub(super) fn add(&mut self, spans: Vec<Range<usize>>, kind: MaskedKind) {
        self.regions.extend(spans.into_iter().map(|span| (span, kind)));
        self.regions.sort_by_key(|(span, _)| span.start);
        self.regions.dedup_by(|(later, _), (earlier, kind)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                (earlier.end, *kind) = (earlier.end.max(later.end), MaskedKind::Syntax);
            }
            overlaps
        });
    }

    pub(super) fn regions_in(&self, span: &Range<usize>) -> &[(Range<usize>, MaskedKind)] {
        let first = self.regions.partition_point(|(region, _)| region.end <= span.start);
        let count = self.regions[first..].partition_point(|(region, _)| region.start < span.end);
        &self.regions[first..first + count]
    }

    pub(super) fn overlaps(&self, span: &Range<usize>) -> bool {
        !self.regions_in(span).is_empty()
    }
}
