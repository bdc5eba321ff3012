//! Where a page keeps its date stamp.

use serde_json::Value;
use sitemend_page::{Element, Page};

use crate::builtin::selected_elements::spaced_text;

const MODIFIED: [&str; 6] =
    ["article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified", "revised"];
const PUBLISHED: [&str; 5] = ["article:published_time", "datepublished", "dcterms.date", "dc.date", "date"];

pub(super) struct DateStamp<'p> {
    pub element: Element<'p>,
    /// The texts that may hold the date, the most exact first.
    pub texts: Vec<String>,
}

/// Returns the selected elements' stamps or, without a selector, the best stamp in the page's metadata.
pub(super) fn find<'p>(page: &'p Page, selected: Option<&[Element<'p>]>) -> Vec<DateStamp<'p>> {
    if let Some(selected) = selected {
        return selected.iter().copied().filter_map(of_element).collect();
    }
    let declared = |names: &[&str], keys: &[&str]| {
        let is_named = |element: &Element| {
            ["name", "property", "itemprop", "http-equiv"].iter().any(|key| element.has_any_token(key, names))
        };
        let named = page.elements().filter(|element| element.name() != "input").filter(is_named);
        let in_meta = named.filter_map(of_element).find(|stamp| !stamp.texts.is_empty());
        in_meta.or_else(|| {
            page.elements().find_map(|element| Some(DateStamp { element, texts: vec![linked_data(element, keys)?] }))
        })
    };
    let times = || page.elements_named(&["time"]);
    let is_update = |time: &Element| {
        time.attribute("class")
            .is_some_and(|class| ["updated", "modified", "lastmod"].iter().any(|word| class.contains(word)))
    };
    Vec::from_iter(
        declared(&MODIFIED, &["dateModified", "lastReviewed"])
            .or_else(|| times().find(is_update).and_then(of_element))
            .or_else(|| declared(&PUBLISHED, &["datePublished"]))
            .or_else(|| times().next().and_then(of_element)),
    )
}

fn of_element(element: Element) -> Option<DateStamp> {
    if element.name() == "script" {
        let text = linked_data(element, &["dateModified", "lastReviewed"])
            .or_else(|| linked_data(element, &["datePublished"]))?;
        return Some(DateStamp { element, texts: vec![text] });
    }
    let exact: Vec<&str> =
        std::iter::once(element).chain(element.descendants()).filter_map(|inner| inner.attribute("datetime")).collect();
    let own = |name: &str| element.attribute(name).unwrap_or_default().to_owned();
    // A date may also stand beside a `<time>`, with no markup of its own.
    let is_exact = |inner: Element| inner.attribute("datetime").is_some();
    let beside = (!exact.is_empty() && !is_exact(element)).then(|| spaced_text(element, is_exact));
    let mixed = beside.map(|beside| format!("{} ; {beside}", exact.join(" ; "))).unwrap_or_default();
    let texts =
        [mixed, exact.join(" ; "), own("content"), spaced_text(element, |_| false), element.text(), own("title")];
    Some(DateStamp { element, texts: texts.into_iter().filter(|text| !text.trim().is_empty()).collect() })
}

/// Returns the value of one of these keys in a JSON-LD script. The outermost wins: a comment has dates too.
fn linked_data(script: Element, keys: &[&str]) -> Option<String> {
    if script.name() != "script" || !script.has_token("type", "application/ld+json") {
        return None;
    }
    let source = script.inner_source();
    // Templates often leave a last comma or a raw line break in it.
    let Ok(root) = serde_json::from_str::<Value>(source) else {
        return keys.iter().find_map(|key| {
            let value = source.split_once(&format!("\"{key}\""))?.1.trim_start().strip_prefix(':')?;
            Some(value.trim_start().strip_prefix('"')?.split_once('"')?.0.into())
        });
    };
    let mut queue = std::collections::VecDeque::from([&root]);
    while let Some(value) = queue.pop_front() {
        let is_page = !matches!(value["@type"].as_str(), Some("WebSite" | "Organization"));
        if let Some(date) = keys.iter().find_map(|key| value.get(key)).filter(|_| is_page) {
            return date.get("@value").unwrap_or(date).as_str().map(String::from);
        }
        queue.extend(value.as_array().into_iter().flatten());
        queue.extend(value.as_object().into_iter().flat_map(|object| object.values()));
    }
    None
}
