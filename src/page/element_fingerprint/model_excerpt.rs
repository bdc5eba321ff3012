//! Cuts a page down to the little that a model is shown.

use std::collections::BTreeSet;
use std::fmt::Write;

use sitemend_base::wording::shorten;

use super::TEST_IDS;
use super::features::{ElementKind, FeatureExtractor};
use crate::Element;

const MAX_CANDIDATES: usize = 20;
const MAX_BYTES: usize = 8000;
const SHOWN: [&str; 10] =
    ["id", "class", "name", "type", "role", "href", "placeholder", "title", "itemprop", "property"];

/// Outlines the likeliest candidates within their ancestors. It shows no script, style, field value or query.
pub fn excerpt_for_model(candidates: &[Element], kind: ElementKind) -> String {
    let mut shown = candidates.len().min(MAX_CANDIDATES);
    loop {
        let excerpt = outline(&candidates[..shown], kind);
        if excerpt.len() <= MAX_BYTES {
            return excerpt;
        }
        shown /= 2;
    }
}

fn outline(candidates: &[Element], kind: ElementKind) -> String {
    let Some(page) = candidates.first().map(|first| first.page()) else { return String::new() };
    let extractor = FeatureExtractor::new(page);
    let kept: BTreeSet<u32> =
        candidates.iter().flat_map(|one| one.self_and_ancestors()).map(|outer| outer.index).collect();
    let (mut out, mut open) = (String::new(), Vec::<Element>::new());
    for element in kept.into_iter().map(|index| page.element(index)) {
        while let Some(ended) = open.pop_if(|outer| !outer.contains(element)) {
            let _ = write!(out, "</{}>", ended.name());
        }
        let _ = write!(out, "<{}", element.name());
        for (name, value) in element.attributes().filter(|(name, _)| SHOWN.contains(name) || TEST_IDS.contains(name)) {
            let value = sitemend_base::url_passwords::mask(value.split('?').next().unwrap_or_default());
            let _ = write!(out, " {name}=\"{}\"", htmlize::escape_attribute(shorten(&value, 80)));
        }
        out.push('>');
        if candidates.iter().any(|one| one.index == element.index) {
            let name = extractor.own_features(element, kind).name;
            // Digits would make each day's excerpt another question.
            let text =
                if kind == ElementKind::Value { element.text().replace(char::is_numeric, "9") } else { String::new() };
            out += &htmlize::escape_text(format!("{} [{name}]", shorten(&text, 60)).trim_start());
        }
        open.push(element);
    }
    open.iter().rev().fold(out, |out, ended| format!("{out}</{}>", ended.name()))
}
