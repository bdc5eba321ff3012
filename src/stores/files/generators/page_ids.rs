//! The ids that a source's page will have, and the parts from which each generator works them out.

use std::collections::BTreeSet;

use regex::regex;
use rustc_hash::FxHashMap;
use sitemend_page::{Element, Page};

#[derive(Clone, Debug, Default)]
pub struct PageIds {
    pub ids: BTreeSet<String>,
    /// The reason why the page may have more ids than these. Without one, the list is certain.
    pub doubt: Option<String>,
    /// The number that each repeated id got last, which keeps many equal headings from costing quadratic time.
    repeats: FxHashMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FragmentVerdict {
    Present,
    Missing,
    Unverified(String),
}

/// A heading in Markdown.
pub struct SourceHeading<'p> {
    pub element: Element<'p>,
    /// What a reader sees, without a closing `{…}` of attributes.
    pub text: String,
    /// The id in those attributes.
    pub own_id: Option<&'p str>,
    /// Those attributes with their braces, and the space before them, for a generator that shows them as text.
    pub attributes: &'p str,
}

impl PageIds {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self { doubt: Some(reason.into()), ..Self::default() }
    }

    /// Starts with the ids and names that the source's own HTML gives.
    pub fn written_in(page: &Page) -> Self {
        let is_anchor = |element: &Element, name: &str| name == "id" || element.name() == "a";
        let written = page.attributes(&["id", "name"]);
        let written = written.filter(|(element, name, _)| is_anchor(element, name) && !is_markdown_heading(*element));
        Self { ids: written.map(|(.., id)| id.into()).collect(), ..Self::default() }
    }

    /// Gives each heading its own id, or else the slug of its text. Repeats end in `-1`, `-2` and so on.
    pub fn of_headings(page: &Page, slug: impl Fn(&str) -> String) -> Self {
        Self::of_whole_headings(page, |heading| slug(&heading.text))
    }

    /// Does what [`Self::of_headings`] does, for a slug that depends on more than the heading's text.
    pub fn of_whole_headings(page: &Page, slug: impl Fn(&SourceHeading) -> String) -> Self {
        let mut ids = Self::default();
        for heading in headings(page) {
            match heading.own_id {
                Some(id) => ids.add(id),
                None => ids.add_numbered(slug(&heading), "-"),
            }
        }
        ids.ids.extend(Self::written_in(page).ids);
        ids
    }

    pub fn add(&mut self, id: impl Into<String>) {
        self.ids.insert(id.into());
    }

    /// Adds the id, or if that is taken, the first free one that ends in the separator and a number.
    pub fn add_numbered(&mut self, id: String, separator: &str) {
        let mut free = id.clone();
        while self.ids.contains(&free) {
            let number = self.repeats.entry(id.clone()).or_default();
            *number += 1;
            free = format!("{id}{separator}{number}");
        }
        self.ids.insert(free);
    }

    /// Notes that the list is not certain. The first reason stays.
    pub fn add_doubt(&mut self, reason: impl Into<String>) {
        self.doubt.get_or_insert_with(|| reason.into());
    }
}

/// Lists the headings that are written in Markdown, and not as HTML.
pub fn headings(page: &Page) -> impl Iterator<Item = SourceHeading<'_>> {
    let all = page.elements_named(&["h1", "h2", "h3", "h4", "h5", "h6"]);
    all.filter(|element| is_markdown_heading(*element)).map(|element| {
        let line = page.source.get(element.span()).and_then(|source| source.lines().next()).unwrap_or_default();
        let line = line.trim_end_matches([' ', '\t', '#']);
        let attributes = regex!(r"[ \t]*\{[^{}]*\}$").find(line).map_or("", |found| found.as_str());
        let shown = element.text();
        let is_attribute_list = regex!(r"^[ \t]*\{(?::| *[.#][^\s}]| *[\w-]+=)").is_match(attributes);
        let bare = shown.strip_suffix(attributes.trim_start()).unwrap_or(&shown).trim_end();
        if !is_attribute_list {
            // The parser takes any closing braces for attributes.
            return SourceHeading { element, text: format!("{bare}{attributes}"), own_id: None, attributes: "" };
        }
        SourceHeading { element, text: bare.into(), own_id: id_in_attributes(attributes), attributes }
    })
}

/// Finds the id in a list of attributes such as `{: #a .b}` or `{id="a"}`.
pub fn id_in_attributes(attributes: &str) -> Option<&str> {
    Some(regex!(r#"[{:\s](?:#|id=["']?)([^\s"'}]+)"#).captures(attributes)?.get(1)?.as_str())
}

fn is_markdown_heading(element: Element) -> bool {
    let is_heading = matches!(element.name().as_bytes(), [b'h', b'1'..=b'6']);
    is_heading && element.page().syntax.is_markdown() && element.start_tag().is_empty()
}

impl SourceHeading<'_> {
    /// Returns the text without the `--` and `---` that a typographer turns into dashes. It leaves code as it is.
    pub fn text_without_dashes(&self) -> String {
        let source = self.element.page().source.get(self.element.span()).unwrap_or_default();
        let undashed = |text: &str| text.replace("---", "").replace("--", "");
        let (mut text, mut rest) = (String::new(), self.text.as_str());
        for code in regex!("`([^`]+)`").captures_iter(source) {
            let Some((before, after)) = rest.split_once(code[1].trim()) else { break };
            text += &(undashed(before) + code[1].trim());
            rest = after;
        }
        text + &undashed(rest)
    }
}
