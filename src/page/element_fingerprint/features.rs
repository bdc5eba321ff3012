//! Extracts an element's features: what it is, what it is called, and what stands around it.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::words::{self, WordSet, chosen_words, is_generated, stable_words};
use super::{MAX_TEXT_BYTES, TEST_IDS, shown_value, start_of};
use crate::text::collapse;
use crate::{Element, Page};

const MAX_NAME_CHARS: usize = 120;
const NEIGHBOUR_WORDS: usize = 5;
const ITEM_WORDS: usize = 12;
/// How far around an element its neighbours are looked for.
const REACH_BYTES: usize = 400;
const MAX_ANCESTORS: usize = 12;
const MAX_FORM_ELEMENTS: usize = 500;

const DESCRIPTIVE: [&str; 11] = [
    "type",
    "placeholder",
    "title",
    "autocomplete",
    "itemprop",
    "property",
    "rel",
    "accesskey",
    "for",
    "aria-controls",
    "formaction",
];

/// What an element is for. One kind never stands in for another.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ElementKind {
    /// A link, a button, a tab.
    Control,
    Field,
    Password,
    List,
    Toggle,
    /// An element that is clicked, though its markup does not say that it can be.
    Plain,
    /// A number or a date, which is expected to change.
    Value,
}

impl ElementKind {
    /// Classifies an element that a journey acts on.
    pub fn of(element: Element) -> Self {
        let is = |kind: &str| element.has_token("type", kind);
        match role(element) {
            _ if element.name() == "select" => Self::List,
            _ if is("password") => Self::Password,
            "textbox" | "searchbox" => Self::Field,
            "combobox" if element.name() == "input" => Self::Field,
            "checkbox" | "radio" | "switch" => Self::Toggle,
            "link" | "button" | "tab" | "menuitem" | "option" | "combobox" => Self::Control,
            _ if element.attribute("onclick").is_some() => Self::Control,
            _ => Self::Plain,
        }
    }

    pub(crate) fn admits(self, element: Element) -> bool {
        match self {
            Self::Value if element.name() == "meta" => element.attribute("content").is_some_and(words::may_be_value),
            Self::Value | Self::Plain if element.text_range().len() > MAX_TEXT_BYTES => false,
            Self::Value if matches!(element.name(), "html" | "head" | "title" | "body") => false,
            Self::Value => shown_value::shows_one_value(element),
            Self::Plain => {
                element.page().body().contains(element) && matches!(Self::of(element), Self::Plain | Self::Control)
            }
            kind => Self::of(element) == kind,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ElementFeatures {
    pub tag: String,
    pub role: String,
    /// The accessible name. For a value, the words that say what it is.
    pub name: String,
    pub gist: WordSet,
    pub reversing: WordSet,
    pub text: WordSet,
    pub label: WordSet,
    /// The attributes that a deploy is likely to leave alone.
    pub attributes: BTreeMap<String, String>,
    /// The words in its id and classes.
    pub hooks: WordSet,
    pub before: WordSet,
    pub after: WordSet,
    /// The other words of its row, card or line.
    pub item: WordSet,
    /// A wider view of `before`, `after` and `item`, for when something new is put beside the element.
    pub further: WiderContext,
    pub heading: WordSet,
    /// The names of the elements around it.
    pub region: WordSet,
    /// The action and the field names of its form.
    pub form: WordSet,
    /// How far down the page it is, from 0 to 1.
    pub position: f32,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct WiderContext {
    pub before: WordSet,
    pub after: WordSet,
    pub item: WordSet,
}

/// Extracts elements' features from one page, whose ids, labels and headings it has indexed.
pub(super) struct FeatureExtractor<'p> {
    page: &'p Page,
    ids: FxHashMap<&'p str, Element<'p>>,
    labels: FxHashMap<&'p str, Element<'p>>,
    headings: Vec<Element<'p>>,
}

impl<'p> FeatureExtractor<'p> {
    pub(super) fn new(page: &'p Page) -> Self {
        let mut extractor =
            Self { page, ids: FxHashMap::default(), labels: FxHashMap::default(), headings: Vec::new() };
        for element in page.elements() {
            extractor.ids.extend(element.attribute("id").map(|id| (id, element)));
            match element.name() {
                "label" => extractor.labels.extend(element.attribute("for").map(|id| (id, element))),
                "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "legend" | "caption" => extractor.headings.push(element),
                _ => {}
            }
        }
        extractor
    }

    /// Extracts the features that say which element this is. That is cheap, and rules out most of a page.
    pub(crate) fn own_features(&self, element: Element, kind: ElementKind) -> ElementFeatures {
        let label = self.label(element);
        let is_value = kind == ElementKind::Value;
        let name = if is_value { shown_value::caption(element) } else { self.accessible_name(element, &label) };
        let (gist, reversing) = words::gist(&name, is_value);
        ElementFeatures {
            tag: element.name().into(),
            role: role(element).into(),
            name: name.chars().take(MAX_NAME_CHARS).collect(),
            gist,
            reversing,
            label: WordSet::of(words::words(&label)),
            attributes: self.stable_attributes(element),
            ..ElementFeatures::default()
        }
    }

    /// Adds the element's context to its own features.
    pub(crate) fn add_context(&self, element: Element, own_features: ElementFeatures) -> ElementFeatures {
        let (own, all) = (element.text_range(), 0..self.page.text.len());
        let (before, after) = self.around(&own, &all);
        let earlier = &self.headings[..self.headings.partition_point(|heading| heading.index < element.index)];
        // Its own words say nothing of where it stands.
        let heading = earlier.iter().rfind(|heading| !heading.contains(element));
        let ancestors = || element.self_and_ancestors().skip(1);
        let region = ancestors().filter(|outer| !matches!(outer.name(), "body" | "html")).take(MAX_ANCESTORS);
        let region = region.flat_map(|outer| {
            let tag =
                Some(outer.attribute("role").unwrap_or(outer.name())).filter(|tag| !matches!(*tag, "div" | "span"));
            id_and_class_words(outer).into_iter().chain(tag.map(String::from))
        });
        let row = self.row(element);
        let item = |row: Option<Element>| row.map(|row| self.item(&own, row)).unwrap_or_default();
        ElementFeatures {
            text: WordSet::of(stable_words(start_of(element)).take(ITEM_WORDS)),
            hooks: WordSet::of(id_and_class_words(element)),
            before: WordSet::of(stable_words(before).rev().take(NEIGHBOUR_WORDS)),
            after: WordSet::of(stable_words(after).take(NEIGHBOUR_WORDS)),
            item: item(row),
            further: WiderContext {
                before: WordSet::of(stable_words(before).rev().take(ITEM_WORDS)),
                after: WordSet::of(stable_words(after).take(ITEM_WORDS)),
                item: item(row.and_then(|row| self.row(row))),
            },
            heading: WordSet::of(heading.iter().flat_map(|heading| stable_words(start_of(**heading)))),
            region: WordSet::of(region),
            form: ancestors().find(|outer| outer.name() == "form").map(|form| self.form(form)).unwrap_or_default(),
            position: own.start as f32 / all.end.max(1) as f32,
            ..own_features
        }
    }

    pub(super) fn features(&self, element: Element, kind: ElementKind) -> ElementFeatures {
        self.add_context(element, self.own_features(element, kind))
    }

    /// Returns the nearest element around it that has other words: its row, card or line.
    pub(super) fn row<'e>(&self, element: Element<'e>) -> Option<Element<'e>> {
        element.self_and_ancestors().skip(1).find(|outer| {
            let (before, after) = self.around(&element.text_range(), &outer.text_range());
            before.contains(char::is_alphanumeric) || after.contains(char::is_alphanumeric)
        })
    }

    /// Returns the text on either side of `own`, as far as `within` goes.
    fn around(&self, own: &Range<usize>, within: &Range<usize>) -> (&'p str, &'p str) {
        let text: &str = &self.page.text;
        let start = text.ceil_char_boundary(own.start.saturating_sub(REACH_BYTES).max(within.start));
        let end = text.floor_char_boundary((own.end + REACH_BYTES).min(within.end));
        (text.get(start..own.start).unwrap_or_default(), text.get(own.end..end).unwrap_or_default())
    }

    /// Collects the words of the element's row. Numbers count here: they may be all that tells one row from the next.
    fn item(&self, own: &Range<usize>, outer: Element) -> WordSet {
        let (before, after) = self.around(own, &outer.text_range());
        let beside = words::words(before).rev().take(ITEM_WORDS).chain(words::words(after).take(ITEM_WORDS));
        // A long row starts with its title.
        let opening = start_of(outer);
        let opening = &opening[..opening.len().min(own.start - outer.text_range().start)];
        WordSet::of(beside.chain(words::words(opening).take(NEIGHBOUR_WORDS)))
    }

    fn form(&self, form: Element) -> WordSet {
        let fields = form.descendants().take(MAX_FORM_ELEMENTS).filter_map(|field| field.attribute("name"));
        let action = form.attribute("action").and_then(|action| self.destination(action));
        WordSet::of(fields.chain(action.as_deref()))
    }

    fn label(&self, element: Element) -> String {
        if !matches!(element.name(), "input" | "select" | "textarea") {
            return String::new();
        }
        let pointing = element.attribute("id").and_then(|id| self.labels.get(id).copied());
        match (pointing, element.self_and_ancestors().find(|outer| outer.name() == "label")) {
            (Some(label), _) if !label.contains(element) => collapse(start_of(label)),
            (_, Some(label)) => {
                let (before, after) = self.around(&element.text_range(), &label.text_range());
                collapse(&format!("{before} {after}"))
            }
            _ => String::new(),
        }
    }

    /// Computes the accessible name in the order of the W3C's algorithm, without its recursion.
    fn accessible_name(&self, element: Element, label: &str) -> String {
        let attribute = |name| element.attribute(name).map(collapse).unwrap_or_default();
        let ids = element.attribute("aria-labelledby").unwrap_or_default().split_ascii_whitespace();
        let referred: Vec<&str> = ids.filter_map(|id| Some(start_of(*self.ids.get(id)?))).take(4).collect();
        let content = match (element.name(), ElementKind::of(element)) {
            ("input", ElementKind::Control) => attribute("value"),
            // What a field holds is the reader's, and may be a secret.
            (_, ElementKind::Field | ElementKind::Password | ElementKind::List) => String::new(),
            _ => collapse(start_of(element)),
        };
        let mut pictures = std::iter::once(element).chain(element.descendants().take(8));
        let pictured = pictures.find_map(|inner| inner.attribute("alt").or(inner.attribute("aria-label")));
        let names = [collapse(&referred.join(" ")), attribute("aria-label"), label.into(), content];
        let others = [collapse(pictured.unwrap_or_default()), attribute("title"), attribute("placeholder")];
        names.into_iter().chain(others).find(|name| !name.is_empty()).unwrap_or_default()
    }

    fn stable_attributes(&self, element: Element) -> BTreeMap<String, String> {
        let has_fixed_value = element.name() == "button" || ElementKind::of(element) == ElementKind::Toggle;
        let stable = element.attributes().filter_map(|(name, value)| {
            let value = match name {
                "href" => self.destination(value)?,
                "id" | "for" | "aria-controls" if is_generated(value) => return None,
                "value" if has_fixed_value => value.into(),
                "id" | "name" => value.into(),
                _ if DESCRIPTIVE.contains(&name) || TEST_IDS.contains(&name) => value.into(),
                _ if is_data(name) && !value.contains(char::is_numeric) && !is_generated(value) => value.into(),
                _ => return None,
            };
            (!value.is_empty()).then(|| (name.to_owned(), value.chars().take(2 * MAX_NAME_CHARS).collect()))
        });
        stable.take(16).collect()
    }

    /// Returns where a link leads, without what differs from one visit to the next.
    fn destination(&self, href: &str) -> Option<String> {
        let url = self.page.base.join(href).ok().filter(|url| url.scheme() != "javascript")?;
        if matches!(href.trim(), "" | "#" | "#!") {
            return None;
        }
        let is_passing = |key: &str| regex!("^utm_|nonce|token|^(?:ref|sid|_)$").is_match(key);
        let pairs = url.query_pairs().filter(|(key, _)| !is_passing(key)).map(|(key, value)| format!("?{key}={value}"));
        let host = url.host_str().filter(|host| Some(*host) != self.page.url.host_str()).unwrap_or_default();
        let fragment = url.fragment().map(|fragment| format!("#{fragment}")).unwrap_or_default();
        Some(format!("{host}/{}{}{fragment}", url.path().trim_matches('/'), pairs.collect::<String>()))
    }
}

/// Whether this is a `data-` attribute of the site's own, and no framework's note of state.
pub(super) fn is_data(name: &str) -> bool {
    let is_passing =
        |rest: &str| ["sitemend", "v-", "react", "state", "hydrat"].iter().any(|start| rest.starts_with(start));
    name.strip_prefix("data-").is_some_and(|rest| !is_passing(rest))
}

fn id_and_class_words(element: Element) -> Vec<String> {
    let names = ["id", "class"].into_iter().filter_map(|name| element.attribute(name));
    names.flat_map(str::split_ascii_whitespace).take(16).flat_map(chosen_words).collect()
}

fn role(element: Element<'_>) -> &str {
    if let Some(role) = element.attribute("role").and_then(|roles| roles.split_ascii_whitespace().next()) {
        return role;
    }
    match element.name() {
        "a" | "area" => "link",
        "button" | "summary" => "button",
        "select" => "combobox",
        "textarea" => "textbox",
        "input" => match &*element.attribute("type").unwrap_or_default().to_ascii_lowercase() {
            "submit" | "button" | "reset" | "image" | "file" => "button",
            "checkbox" => "checkbox",
            "radio" => "radio",
            "hidden" => "",
            _ => "textbox",
        },
        _ if element.attribute("contenteditable").is_some_and(|value| value != "false") => "textbox",
        _ => "",
    }
}
