//! What the references of one reStructuredText document may name.

use std::collections::VecDeque;
use std::ops::Range;

use regex::regex;
use rustc_hash::FxHashMap;

use super::blocks::RstBlock;
use crate::Notation;
use crate::parse::sphinx::{self, reference_name};
use crate::span::shift;

#[derive(Clone)]
pub(super) enum RstDestination {
    /// An address, or with a `_` at its end the name of another target.
    Written(Range<usize>),
    /// A place in this document, or something that is not followed.
    Other,
}

pub(super) struct RstTargets<'s> {
    source: &'s str,
    named: FxHashMap<String, RstDestination>,
    /// The ids that titles and labels have, by their names.
    ids: FxHashMap<String, String>,
    /// The anonymous targets that no reference has taken yet. It is empty unless both are equally many.
    pub anonymous: VecDeque<Range<usize>>,
    /// Whether other text joins the document, which may define any name.
    pub has_includes: bool,
}

/// Returns the name of the target that a title is: its text without markup.
pub(super) fn title_name(source: &str, text: Range<usize>) -> String {
    let markup = regex!(r":[\w.:+-]+:`~?|\s<[^<>`]*>`_*|`_*|\*");
    reference_name(&markup.replace_all(&source[text], ""))
}

impl<'s> RstTargets<'s> {
    pub(super) fn of(source: &'s str, range: Range<usize>, blocks: &[RstBlock]) -> Self {
        let (named, ids, anonymous) = Default::default();
        let mut targets = Self { source, named, ids, anonymous, has_includes: false };
        // Whatever looks like a definition counts, even in a part that is not read.
        let defined = regex!(r"\.\.\s+(?:_`?([^`\n]+?)`? ?:(?:\s|$)|\[#?([^\s\]]+)\])|_`([^`]+)`");
        for found in defined.captures_iter(&source[range]) {
            let names = found.iter().skip(1).flatten().map(|name| reference_name(name.as_str()));
            targets.named.extend(names.map(|name| (name, RstDestination::Other)));
        }
        let mut anonymous_references = 0;
        for block in blocks {
            let texts = match block {
                RstBlock::Paragraph(text) | RstBlock::Title { text, .. } => std::slice::from_ref(text),
                RstBlock::Table { cells, .. } => cells,
                _ => &[],
            };
            anonymous_references += texts.iter().map(|text| targets.add_embedded(text.clone())).sum::<usize>();
            targets.add(block);
        }
        if anonymous_references != targets.anonymous.len() {
            targets.anonymous.clear();
        }
        targets
    }

    fn add(&mut self, block: &RstBlock) {
        let name = match block {
            RstBlock::Title { text, .. } => title_name(self.source, text.clone()),
            RstBlock::Label(name) => reference_name(&self.source[name.clone()]),
            RstBlock::Target { name: None, address } => return self.anonymous.push_back(address.clone()),
            RstBlock::Target { name: Some(name), address } => {
                self.named.insert(reference_name(&self.source[name.clone()]), RstDestination::Written(address.clone()));
                return;
            }
            RstBlock::Link(link) => return self.has_includes |= link.notation == Notation::Include,
            _ => return,
        };
        self.ids.insert(name.clone(), sphinx::id_of(&name));
        self.named.entry(name).or_insert(RstDestination::Other);
    }

    /// Adds the target that each `` `name <address>`_ `` defines. Returns how many references need an anonymous one.
    fn add_embedded(&mut self, text: Range<usize>) -> usize {
        let written = &self.source[text.clone()];
        if !written.contains('_') {
            return 0;
        }
        let mut anonymous = 0;
        let reference = regex!(r"``(?s:.+?)``|`([^`]+)`(_{0,2})|(?:^|[\s(])[[:alnum:]]+(__)(?:$|[\s.,;:)])");
        for found in reference.captures_iter(written) {
            anonymous += usize::from(found.get(3).is_some());
            let Some((content, end)) = found.get(1).zip(found.get(2)) else { continue };
            match (sphinx::title_and_target(self.source, shift(content.range(), text.start)), end.as_str()) {
                ((Some(name), address), "_") => {
                    self.named.insert(reference_name(&self.source[name]), RstDestination::Written(address));
                }
                ((None, _), "__") => anonymous += 1,
                _ => {}
            }
        }
        anonymous
    }

    /// Returns where a name leads, or `None` if nothing defines it.
    pub(super) fn destination(&self, name: &str) -> Option<RstDestination> {
        self.named.get(&reference_name(name)).cloned()
    }

    pub(super) fn id(&self, name: &str) -> Option<&str> {
        self.ids.get(&reference_name(name)).map(String::as_str).filter(|id| !id.is_empty())
    }
}
