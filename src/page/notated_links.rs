//! Finds the links that a reader has marked with a [`Notation`], and the labels that such links may name.

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::notation::{ATTRIBUTES, LABEL_DEFINITION};
use crate::tree::tags;
use crate::{Element, Link, LinkKind, Notation, Page};

/// A name that `:ref:` finds from any document: `.. _name:` in reStructuredText, `(name)=` in MyST, or a `:name:`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelDefinition<'p> {
    /// The name, in lower case.
    pub name: &'p str,
    /// The id that it has on the built page.
    pub id: &'p str,
    pub span: Range<usize>,
}

impl Page {
    /// Returns the plain links and then the notated ones.
    pub fn all_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().chain(&self.notated_links)
    }

    pub fn labels(&self) -> impl Iterator<Item = LabelDefinition<'_>> {
        self.attributes(&[LABEL_DEFINITION]).map(|(element, _, name)| LabelDefinition {
            name,
            id: element.attribute("id").unwrap_or_default(),
            span: element.attribute_span(LABEL_DEFINITION).unwrap_or(element.start_tag()),
        })
    }
}

/// Finds the notated links, and for each an opaque address such as `hugo-ref:a%2Emd` that tells it from others.
pub(crate) fn collect(page: &Page) -> (Vec<Link>, Vec<Url>) {
    let (mut links, mut targets) = (Vec::new(), Vec::new());
    for (element, name, value) in page.attributes(&ATTRIBUTES.map(|(_, name)| name)) {
        let Some(&(notation, attribute)) = ATTRIBUTES.iter().find(|(_, known)| *known == name) else { continue };
        let parts = value.split_once('#').filter(|_| notation.has_fragments());
        let (name, fragment) = parts.map_or((value, None), |(name, fragment)| (name, Some(fragment.into())));
        let opaque = Url::parse(&format!("{}:{}", &attribute[1..], utf8_percent_encode(name, NON_ALPHANUMERIC)));
        let (Ok(opaque), Some(span)) = (opaque, element.attribute_span(attribute)) else { continue };
        links.push(Link {
            kind: kind_of(element, notation),
            notation,
            element: element.index,
            attribute: Some(attribute),
            target: targets.len() as u32,
            fragment,
            span,
        });
        targets.push(opaque);
    }
    (links, targets)
}

fn kind_of(element: Element, notation: Notation) -> LinkKind {
    match notation {
        _ if matches!(element.name(), "img" | tags::IMAGE) => LinkKind::Image,
        Notation::Module | Notation::Include | Notation::CodeInclude | Notation::Snippet => LinkKind::Asset,
        _ => LinkKind::Anchor,
    }
}
