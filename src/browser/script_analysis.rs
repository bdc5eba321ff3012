//! What a served page says about its scripts. Pure functions.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use regex::regex;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use sitemend_page::{Element, Page, Syntax};
use url::Url;

use crate::network::trackers::is_tracker;

/// A page with fewer letters than this has no content of its own.
const SHELL_LETTERS: usize = 40;
/// Text up to this length may be a placeholder that a script replaces.
const PLACEHOLDER_BYTES: usize = 40;
/// This much of an inline script is enough to tell it from another.
const SCRIPT_BYTES: usize = 4096;
/// The ids and element names at which frameworks mount an app.
const MOUNTS: &[&str] = &["app", "root", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "app-root", "ember-app"];

/// Pages with the same signature are expected to be changed by their scripts in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) struct TemplateSignature {
    /// A hash of the script files, and of the names in inline scripts.
    pub scripts: u64,
    /// A hash of the empty, named elements that a script could fill.
    pub slots: u64,
}

impl TemplateSignature {
    /// Returns `None` if no script would run, so that rendering could change nothing.
    pub(crate) fn of(page: &Page) -> Option<Self> {
        let scripts: BTreeSet<u64> = scripts(page).map(|script| script.signature()).collect();
        if scripts.is_empty() {
            return None;
        }
        let slots: BTreeSet<String> = page.body().descendants().filter_map(|element| slot(page, element)).collect();
        Some(Self { scripts: FxBuildHasher.hash_one(scripts), slots: FxBuildHasher.hash_one(slots) })
    }
}

/// Whether loading the page runs any script besides analytics.
pub fn has_scripts(page: &Page) -> bool {
    scripts(page).next().is_some()
}

/// Whether the page's content is left for a script to make.
pub fn is_script_shell(page: &Page) -> bool {
    let letters = |element: Element| {
        page.text[element.text_range()].chars().filter(|c| c.is_alphanumeric()).take(SHELL_LETTERS).count()
    };
    let is_bare = |element: Element| {
        letters(element) < SHELL_LETTERS
            && !element.descendants().any(|inner| matches!(inner.name(), "a" | "img" | "p"))
    };
    let by_name = page.elements_named(MOUNTS).filter(|element| element.attribute("id").is_none());
    let by_id = page.attributes(&["id"]).filter(|(.., id)| MOUNTS.contains(id)).map(|(element, ..)| element);
    page.elements_named(&["body", "main"]).chain(by_name).chain(by_id).any(is_bare) && has_scripts(page)
}

/// A script that loading the page would run.
pub(crate) enum Script<'p> {
    File(Url),
    Inline(&'p str),
}

impl Script<'_> {
    /// Returns a hash that is the same on every page of a template.
    fn signature(&self) -> u64 {
        match self {
            Self::File(url) => FxBuildHasher.hash_one((url.host_str(), without_digits(url.path()))),
            // Strings and numbers are the page's data; the names around them are the template's.
            Self::Inline(code) => {
                let token = regex!(r#"(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|[A-Za-z_$]+"#);
                let start = &code[..code.floor_char_boundary(SCRIPT_BYTES)];
                let names = token.find_iter(start).map(|token| token.as_str());
                FxBuildHasher.hash_one(names.filter(|name| !name.starts_with(['"', '\''])).collect::<BTreeSet<_>>())
            }
        }
    }
}

/// Lists the page's scripts, without analytics.
pub(crate) fn scripts(page: &Page) -> impl Iterator<Item = Script<'_>> {
    page.elements_named(&["script", "body", "svg"]).filter(|_| page.syntax == Syntax::Html).filter_map(move |element| {
        let source = || element.attribute("src").or_else(|| element.attribute("href"));
        match element.name() {
            "script" if is_javascript(element) => match source() {
                Some(source) => page.base.join(source).ok().filter(|url| !is_tracker(url, &page.url)).map(Script::File),
                None => Some(element.inner_source()).filter(|code| !code.trim().is_empty()).map(Script::Inline),
            },
            "body" | "svg" => element.attribute("onload").map(Script::Inline),
            _ => None,
        }
    })
}

pub(crate) fn script_files(page: &Page) -> Vec<Url> {
    scripts(page).filter_map(|script| if let Script::File(url) = script { Some(url) } else { None }).collect()
}

fn is_javascript(script: Element) -> bool {
    let kind = script.attribute("type").unwrap_or_default().trim().to_ascii_lowercase();
    let runs = kind.is_empty() || kind == "module" || kind.contains("javascript") || kind.contains("ecmascript");
    runs && script.attribute("nomodule").is_none()
}

/// Returns what sets an element apart, if it looks made for a script to fill.
fn slot(page: &Page, element: Element) -> Option<String> {
    let name = element.name();
    if name.contains('-') {
        return Some(name.into());
    }
    if element.text_range().len() > PLACEHOLDER_BYTES || element.descendants().nth(1).is_some() {
        return None;
    }
    let text = page.text[element.text_range()].trim();
    let is_placeholder = !text.contains(char::is_alphabetic) || text.ends_with('…') || text.ends_with("...");
    match name {
        "div" => {}
        "section" | "aside" | "nav" | "ul" | "ol" | "table" | "tbody" | "p" | "time" | "output" if is_placeholder => {}
        // Documentation generators mark places with empty spans.
        "span" | "b" | "strong" if is_placeholder && !text.is_empty() => {}
        _ => return None,
    }
    let id = element.attribute("id");
    let data = element.attributes().map(|(name, _)| name).find(|name| name.starts_with("data-"));
    let class = element.attribute("class").filter(|_| name == "div" && element.inner_source().trim().is_empty());
    data.or(id).or(class).map(without_digits)
}

fn without_digits(text: &str) -> String {
    text.chars().filter(|c| !c.is_ascii_digit()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROSE: &str = "<h2>Lenses</h2><p>A field report on lenses, tripods and the weather. <a href=/a>More</a></p>";

    fn signature(extra: &str) -> Option<TemplateSignature> {
        TemplateSignature::of(&Page::sample(&format!("{PROSE}{extra}")))
    }

    #[test]
    fn data_and_analytics_are_not_scripts() {
        for inert in [
            "",
            "<script> </script>",
            r#"<script type="application/ld+json">{"a":1}</script>"#,
            "<script src=https://plausible.io/js/script.js></script>",
            "<template><script>a()</script></template><button onclick=a()>",
        ] {
            assert_eq!(signature(inert), None, "{inert}");
        }
        assert!(has_scripts(&Page::sample("<body onload=start()>")));
        assert!(has_scripts(&Page::sample("<script type=MODULE src=a.js></script>")));
    }

    #[test]
    fn a_signature_follows_the_template_and_not_the_content() {
        let first = signature("<script src=../a.js?v=1></script><script>show('one', 1)</script><div id=ad-1></div>");
        let second = "<h3 id=x>X</h3><span id=y></span><script>show(\"it's\", 22)</script><script src=/a.js></script>";
        assert_eq!(first, signature(&format!("{second}<div id=ad-22></div>")));
        for other in ["<ul id=reviews></ul>", "<b id=n>0</b>", "<price-list></price-list>", "<script>load()</script>"] {
            assert_ne!(first, signature(&format!("{second}<div id=ad-22></div>{other}")), "{other}");
        }
    }

    #[test]
    fn a_shell_is_a_page_whose_content_is_missing() {
        let is_shell = |html: &str| is_script_shell(&Page::sample(&format!("{html}<script src=a.js></script>")));
        assert!(is_shell(
            "<div id=x>Loading…</div><noscript>You need to enable JavaScript to run this app.</noscript>"
        ));
        assert!(is_shell(&format!("<footer>{PROSE}</footer><div id=root></div>")));
        assert!(!is_shell(&format!("<div id=root>{PROSE}</div>")));
        assert!(!is_script_shell(&Page::sample("<div id=root></div>")));
    }
}
