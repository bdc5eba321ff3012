//! A link that is no element of its syntax, such as a role, an include or an entry of a list of documents.

use std::ops::Range;

use crate::Notation;
use crate::tree::{TreeBuilder, tags};

#[derive(Clone, Debug)]
pub(crate) struct WrittenLink {
    pub notation: Notation,
    /// All of the notation, for an excerpt.
    pub whole: Range<usize>,
    pub target: Range<usize>,
    pub is_image: bool,
}

impl WrittenLink {
    pub(crate) fn new(notation: Notation, whole: Range<usize>, target: Range<usize>) -> Self {
        Self { notation, whole, target, is_image: false }
    }

    /// Adds an empty element that holds the link.
    pub(crate) fn add_to(&self, builder: &mut TreeBuilder) {
        let (name, attribute) = if self.is_image { (tags::IMAGE, "src") } else { (tags::LINK, "href") };
        let written = &builder.source[self.target.clone()];
        // A label may be wrapped over lines, and so may the address of an image.
        let joint = if self.notation == Notation::Address { "" } else { " " };
        let target = written.lines().map(str::trim).collect::<Vec<_>>().join(joint);
        builder.attribute(self.notation.attribute().unwrap_or(attribute), &target, Some(self.target.clone()));
        builder.open(name, self.whole.clone());
        builder.close(name, self.whole.end..self.whole.end);
    }
}
