//! What a served page says about its scripts, and what rendering changed. Pure functions.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;

use regex::regex;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use sitemend_page::{Element, Link, LinkKind, Page, Syntax};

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
        let scripts: BTreeSet<u64> = scripts(page).collect();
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

/// Whether rendering gave the rules other links, anchors or words than the server did.
pub(crate) fn differs(served: &Page, rendered: &Page) -> bool {
    let served_anchors: HashSet<&str> = served.anchors().collect();
    let served_words: HashSet<&str> = words(served, false).collect();
    // Widgets name their parts too. An id counts where a link uses it, or is likely to.
    let linked: HashSet<&str> = served.links.iter().filter_map(|link| link.fragment.as_deref()).collect();
    let is_new_anchor = |element: Element| {
        let id = element.attribute("id");
        id.is_some_and(|id| !served_anchors.contains(id) && (is_heading(element) || linked.contains(id)))
    };
    addresses(served) != addresses(rendered)
        || rendered.elements().any(is_new_anchor)
        || words(rendered, true).any(|word| !served_words.contains(word) && !is_year(word))
}

/// Gives a hash for each script that would run.
fn scripts(page: &Page) -> impl Iterator<Item = u64> {
    // Strings and numbers are the page's data; the names around them are the template's.
    let names = |code: &str| {
        let token = regex!(r#"(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|[A-Za-z_$]+"#);
        let tokens = token.find_iter(&code[..code.floor_char_boundary(SCRIPT_BYTES)]).map(|token| token.as_str());
        FxBuildHasher.hash_one(tokens.filter(|token| !token.starts_with(['"', '\''])).collect::<BTreeSet<_>>())
    };
    page.elements_named(&["script", "body", "svg"]).filter(|_| page.syntax == Syntax::Html).filter_map(move |element| {
        let source = || element.attribute("src").or_else(|| element.attribute("href"));
        match element.name() {
            "script" if is_javascript(element) => match source() {
                Some(source) => {
                    let url = page.base.join(source).ok().filter(|url| !is_tracker(url, &page.url))?;
                    Some(FxBuildHasher.hash_one((url.host_str(), without_digits(url.path()))))
                }
                None => Some(element.inner_source()).filter(|code| !code.trim().is_empty()).map(names),
            },
            "body" | "svg" => element.attribute("onload").map(names),
            _ => None,
        }
    })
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

/// Collects where a reader can go, and the images. Scripts, styles and fonts are left out, as scripts add them on most
/// sites.
fn addresses(page: &Page) -> HashSet<(&url::Url, &str)> {
    let shown = page.links.iter().filter(|link| link.kind.is_document() || link.kind == LinkKind::Image);
    let addresses =
        shown.map(|link| (&page.targets[link.target as usize], link.fragment.as_deref().unwrap_or_default()));
    let mut all: HashSet<_> = addresses.filter(|(url, fragment)| **url != page.url || !fragment.is_empty()).collect();
    for jump in working_jumps(page) {
        all.remove(&(page.target(jump), jump.fragment.as_deref().unwrap_or_default()));
    }
    all.into_iter().filter(|(url, _)| !is_tracker(url, &page.url)).collect()
}

/// Lists the links to an element of the page itself, such as "Skip to content". A crawl learns nothing from them.
fn working_jumps(page: &Page) -> impl Iterator<Item = &Link> {
    let anchors: HashSet<&str> = page.anchors().collect();
    let works = move |link: &&Link| link.fragment.as_deref().is_some_and(|fragment| anchors.contains(fragment));
    page.links.iter().filter(|link| link.kind == LinkKind::Anchor && *page.target(link) == page.url).filter(works)
}

/// Lists the page's words. `skip_buttons` leaves out labels such as "Copy" and "Skip to content".
fn words(page: &Page, skip_buttons: bool) -> impl Iterator<Item = &str> {
    let mut stretches = Vec::new();
    let mut from = 0;
    let jumps: HashSet<u32> = working_jumps(page).map(|link| link.element).collect();
    let buttons = page.elements().filter(|element| element.name() == "button" || jumps.contains(&element.index));
    for button in buttons.map(Element::text_range) {
        if button.start >= from {
            stretches.push(from..button.start);
            from = button.end;
            if !skip_buttons {
                stretches.push(button);
            }
        }
    }
    stretches.push(from..page.text.len());
    // A lone replacement character is a word too: it is a defect.
    let divides = |c: char| !c.is_alphanumeric() && c != char::REPLACEMENT_CHARACTER;
    stretches.into_iter().flat_map(move |stretch| page.text[stretch].split(divides)).filter(|word| !word.is_empty())
}

/// Whether the word is a year, as a footer's script writes after the ©.
fn is_year(word: &str) -> bool {
    word.len() == 4 && word.starts_with("20") && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_heading(element: Element) -> bool {
    matches!(element.name().as_bytes(), [b'h', b'1'..=b'6'])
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

    #[test]
    fn only_a_change_that_rules_can_see_counts() {
        let changes = |rendered: String| differs(&Page::sample(PROSE), &Page::sample(&rendered));
        for trim in
            ["<button>Copy</button>", "<div id=toggle>«</div>", "<p>© 2026", "<a href=#></a><script src=b.js></script>"]
        {
            assert!(!changes(format!("{PROSE}{trim}")), "{trim}");
        }
        assert!(!changes(format!("<a href=#content>Skip to content</a><main id=content>{PROSE}</main>")));
        for content in
            ["<a href=#lost></a>", "<a href=/b>More</a>", "<img src=b.png>", "<p>57", "<p>Sold out", "<p>\u{fffd}"]
        {
            assert!(changes(format!("{PROSE}{content}")), "{content}");
        }
        assert!(changes(PROSE.replace("<h2>", "<h2 id=lenses>")));
        assert!(changes(PROSE.replace("href=/a", "")));
    }
}
