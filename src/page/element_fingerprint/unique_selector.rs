//! Writes a selector for an element as a person would.

use super::TEST_IDS;
use super::features::is_data;
use super::words::{is_generated, is_utility};
use crate::{Element, Page};

/// Stands where a secret stood, and so names nothing in the real page.
pub const REDACTED: &str = "REDACTED";

const MAX_HOOKS: usize = 8;
const MAX_SCOPES: usize = 6;

/// Matches this element alone. It counts positions only where no name will do.
pub fn selector_for(element: Element) -> String {
    let mut steps = Vec::new();
    for (height, outer) in element.self_and_ancestors().enumerate() {
        if height < MAX_SCOPES
            && let Some(named) = by_name(outer)
        {
            steps.push(named);
            break;
        }
        let before = std::iter::successors(outer.previous_sibling(), |sibling| sibling.previous_sibling());
        steps.push(match outer.parent() {
            Some(_) => format!("{}:nth-child({})", tag(outer), before.count() + 1),
            None => ":root".into(),
        });
    }
    steps.reverse();
    steps.join(" > ")
}

/// Whether the selector matches this element and no other.
pub fn matches_only(selector: &str, element: Element) -> bool {
    only_match(element.page(), selector).is_some_and(|only| only.index == element.index)
}

/// Returns the selector's element, if it matches exactly one.
pub(super) fn only_match<'p>(page: &'p Page, selector: &str) -> Option<Element<'p>> {
    match page.select(&selector.parse().ok()?)[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn by_name(element: Element) -> Option<String> {
    let own = simple_selectors(element);
    // A bare tag is unique only by luck.
    let alone = own.iter().filter(|hook| *hook != "*" && (*hook != element.name() || is_landmark(element))).cloned();
    let scopes = element.self_and_ancestors().skip(1).take(MAX_SCOPES).flat_map(|outer| {
        simple_selectors(outer).into_iter().filter(move |hook| hook != tag(outer) || is_landmark(outer)).take(2)
    });
    let scoped = scopes.flat_map(|scope| own.iter().map(move |hook| format!("{scope} {hook}")));
    alone.chain(scoped).find(|selector| matches_only(selector, element))
}

fn is_landmark(element: Element) -> bool {
    matches!(element.name(), "body" | "main" | "header" | "footer" | "nav" | "aside" | "article" | "form" | "h1")
}

/// Returns the simple selectors that match the element, the most lasting first.
fn simple_selectors(element: Element) -> Vec<String> {
    let tag = tag(element);
    let attribute = |name: &str| {
        let is_plain =
            |value: &&str| value.len() <= 80 && !value.contains(|c: char| c.is_control() || "'\"\\".contains(c));
        let value =
            element.attribute(name).filter(|value| !value.is_empty() && is_identifier(name)).filter(is_plain)?;
        Some(format!("{tag}[{name}='{value}']"))
    };
    let is_chosen = |name: &&str| is_identifier(name) && !is_generated(name);
    let id = element.attribute("id").filter(is_chosen).map(|id| format!("#{id}"));
    let classes = element.attribute("class").unwrap_or_default().split_ascii_whitespace();
    let classes = classes.filter(is_chosen).filter(|class| !is_utility(class)).take(3).map(|class| format!(".{class}"));
    let data = element.attributes().filter(|(name, value)| is_data(name) && !value.contains(char::is_numeric));
    let hooks = (TEST_IDS.into_iter().filter_map(attribute).chain(id))
        .chain(["name", "itemprop", "property"].into_iter().filter_map(attribute))
        .chain(classes)
        .chain(["aria-label", "href", "action", "placeholder", "type", "role"].into_iter().filter_map(attribute))
        .chain(data.filter_map(|(name, _)| attribute(name)));
    hooks.filter(|hook| !hook.contains(REDACTED)).take(MAX_HOOKS).chain([tag.into()]).collect()
}

fn tag(element: Element<'_>) -> &str {
    if is_identifier(element.name()) { element.name() } else { "*" }
}

/// Whether the name needs no escape in CSS.
fn is_identifier(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
}
