//! Where a page keeps its date stamp.

use serde_json::Value;

use crate::page::{Element, Page};

const MODIFIED: [&str; 6] =
    ["article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified", "revised"];
const PUBLISHED: [&str; 5] = ["article:published_time", "datepublished", "dcterms.date", "dc.date", "date"];

pub struct Stamp<'p> {
    pub element: Element<'p>,
    /// What may hold its date, the most exact first.
    pub texts: Vec<String>,
}

/// The selected elements; without a selector, the best stamp in the page's metadata.
pub fn find<'p>(page: &'p Page, selected: Option<&[Element<'p>]>) -> Vec<Stamp<'p>> {
    if let Some(selected) = selected {
        return selected.iter().copied().filter_map(of_element).collect();
    }
    let declared = |names: &[&str], keys: &[&str]| {
        let is_named = |element: &Element| {
            ["name", "property", "itemprop", "http-equiv"]
                .iter()
                .any(|key| names.iter().any(|name| element.lists(key, name)))
        };
        let in_meta = page.elements().filter(|element| element.name() != "input").find(is_named).and_then(of_element);
        in_meta.or_else(|| {
            page.elements().find_map(|element| Some(Stamp { element, texts: vec![linked_data(element, keys)?] }))
        })
    };
    let shown = || page.elements().find(|element| element.name() == "time").and_then(of_element);
    Vec::from_iter(
        declared(&MODIFIED, &["dateModified", "lastReviewed"])
            .or_else(|| declared(&PUBLISHED, &["datePublished"]))
            .or_else(shown),
    )
}

fn of_element(element: Element) -> Option<Stamp> {
    if element.name() == "script" {
        let text = linked_data(element, &["dateModified", "lastReviewed"])
            .or_else(|| linked_data(element, &["datePublished"]))?;
        return Some(Stamp { element, texts: vec![text] });
    }
    let exact: Vec<&str> =
        std::iter::once(element).chain(element.descendants()).filter_map(|inner| inner.attribute("datetime")).collect();
    let own = |name: &str| element.attribute(name).unwrap_or_default().to_owned();
    let texts = [exact.join(" ; "), own("content"), element.text(), own("title")];
    Some(Stamp { element, texts: texts.into_iter().filter(|text| !text.trim().is_empty()).collect() })
}

/// The value of one of these keys in a JSON-LD script. The outermost wins: a comment has dates too.
fn linked_data(script: Element, keys: &[&str]) -> Option<String> {
    if script.name() != "script" || !script.lists("type", "application/ld+json") {
        return None;
    }
    let root: Value = serde_json::from_str(script.inner_source()).ok()?;
    let mut queue = std::collections::VecDeque::from([&root]);
    while let Some(value) = queue.pop_front() {
        if let Some(date) = keys.iter().find_map(|key| value.get(key)) {
            return date.get("@value").unwrap_or(date).as_str().map(String::from);
        }
        queue.extend(value.as_array().into_iter().flatten());
        queue.extend(value.as_object().into_iter().flat_map(|object| object.values()));
    }
    None
}
