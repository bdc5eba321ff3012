//! How each family of site generators makes an id from a heading's text.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::{Page, Syntax};

/// How a family of generators makes an id.
pub(crate) struct HeadingIdStyle {
    pub slug: fn(&str) -> String,
    /// What stands between a repeated id and its number.
    separator: char,
    /// The number that the first repeat gets.
    first_repeat: usize,
}

static STYLES: [HeadingIdStyle; 9] = [
    HeadingIdStyle { slug: github, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: python_markdown, separator: '_', first_repeat: 1 },
    HeadingIdStyle { slug: kramdown, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: pandoc, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: markdown_it, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: hyphenated, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: hyphenated, separator: '-', first_repeat: 2 },
    HeadingIdStyle { slug: vitepress, separator: '-', first_repeat: 1 },
    HeadingIdStyle { slug: ghost, separator: '-', first_repeat: 1 },
];

/// The tables of contents that plugins and scripts add to HTML.
static HTML_STYLES: [HeadingIdStyle; 2] = [
    HeadingIdStyle { slug: |text| format!("h-{}", hyphenated(text)), separator: '-', first_repeat: 2 },
    HeadingIdStyle { slug: underscored, separator: '-', first_repeat: 2 },
];

/// Returns the styles that may apply to this page.
pub(crate) fn styles(page: &Page) -> impl Iterator<Item = &'static HeadingIdStyle> + use<> {
    let is_html = matches!(page.syntax, Syntax::Html | Syntax::WordPress);
    STYLES.iter().chain(if is_html { &HTML_STYLES[..] } else { &[] })
}

impl HeadingIdStyle {
    pub(crate) fn ids(&self, headings: &[String]) -> Vec<String> {
        let mut repeats: FxHashMap<String, usize> = FxHashMap::default();
        let mut ids = Vec::new();
        for text in headings {
            let id = (self.slug)(text);
            let seen = repeats.entry(id.clone()).or_default();
            ids.push(if *seen == 0 { id } else { format!("{id}{}{}", self.separator, *seen - 1 + self.first_repeat) });
            *seen += 1;
        }
        ids
    }
}

/// Makes an id as GitHub, Hugo, Docusaurus, mdBook, Astro and, by default, Jekyll do.
pub fn github(text: &str) -> String {
    let words = text.trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || is_combining_mark(*c) || matches!(c, '-' | '_')).collect()
}

/// Makes an id as MkDocs and Pelican do.
fn python_markdown(text: &str) -> String {
    let kept: String = text.nfkd().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | ' ')).collect();
    let mut id = String::new();
    for c in kept.trim().to_lowercase().replace(' ', "-").chars() {
        if c != '-' || !id.ends_with('-') {
            id.push(c);
        }
    }
    id
}

fn kramdown(text: &str) -> String {
    let from_first_letter = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    github(from_first_letter).chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect()
}

/// Makes an id as Pandoc and Quarto do.
fn pandoc(text: &str) -> String {
    let kept: String = text.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ' ')).collect();
    joined(&kept.to_lowercase(), "-").trim_start_matches(|c: char| !c.is_alphabetic()).into()
}

fn markdown_it(text: &str) -> String {
    joined(&text.to_lowercase(), "-")
}

/// Makes an id as Sphinx, Zola, Eleventy and WordPress's own slugs do.
fn hyphenated(text: &str) -> String {
    let plain: String = text.nfkd().filter(|c| !is_combining_mark(*c)).collect();
    joined(&plain.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "), "-")
}

fn vitepress(text: &str) -> String {
    let id = hyphenated(text);
    if id.starts_with(|c: char| c.is_ascii_digit()) { format!("_{id}") } else { id }
}

fn ghost(text: &str) -> String {
    joined(&text.to_lowercase().replace(|c: char| c.is_ascii_punctuation() && c != '-', ""), "-")
}

/// Keeps the capitals, as wikis do.
fn underscored(text: &str) -> String {
    let kept: String = text.nfkd().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | ' ')).collect();
    joined(&kept, "_")
}

fn joined(text: &str, separator: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(separator)
}
