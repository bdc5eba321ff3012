//! Keeps from agents what a document holds and its page does not show: a members' section, a comment, a hidden field.
//! Plugins hide text in ways that no store reports, so the document's words are looked for on the page. No I/O.

use regex::{Captures, regex};
use rustc_hash::FxHashSet;
use sitemend_page::Page;
use sitemend_stores::StoredDocument;

use crate::error::{HealError, HealResult};

const MASK: &str = "[not public]";
/// What a source's address has, and the page's does not.
const FILE_WORDS: [&str; 6] = ["md", "mdx", "rst", "html", "index", "readme"];

fn words(text: &str) -> Vec<String> {
    let unescaped = regex!(r"&#?\w+;|\\[nrt]").replace_all(text, " ");
    unescaped.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns the document's text with each hidden passage masked. Fails if the document as a whole is hidden.
pub(crate) fn of(document: &StoredDocument, source: &Page, public: &Page) -> HealResult<String> {
    let shown = FxHashSet::from_iter(words(&public.text));
    let stored = FxHashSet::from_iter(words(&source.text));
    let is_mostly_hidden = stored.difference(&shown).count() * 2 > stored.len();
    if document.is_for_members() || document.role.place_name().is_none() && is_mostly_hidden {
        let cause = "the page does not show this document's text to every reader, so no agent gets it";
        return Err(HealError::hold(cause, "A person must repair it"));
    }
    Ok(masked(document.text(), public))
}

/// Masks the passages of `text` that the page lacks. Markup stays, so that an edit can still be anchored.
pub(crate) fn masked(text: &str, public: &Page) -> String {
    let on_page = words(&public.source).into_iter().chain(words(&public.text)).chain(words(public.url.as_str()));
    let on_page = FxHashSet::from_iter(on_page.chain(FILE_WORDS.map(String::from)));
    // A block's comment, or a passage with the marks that may stand before it.
    let passages = regex!(r#"(?s)<!-- /?wp:.*?-->|([>\]"(]|<!--)?([^<>\[\](){}"\n]+)"#);
    let mask = |found: &Captures| {
        let Some(passage) = found.get(2) else { return found[0].to_owned() };
        let (before, written) = (found.get(1).map_or("", |mark| mark.as_str()), passage.as_str().trim());
        let all = words(written);
        let missing = all.iter().filter(|word| !on_page.contains(*word)).count();
        let is_address = written.starts_with("http") || written.starts_with('/') && matches!(before, "\"" | "(");
        let is_prose =
            written.contains(char::is_whitespace) || !written.is_ascii() || matches!(before, ">" | "]" | "<!--");
        let is_hidden = if is_address { missing > 0 } else { is_prose && missing * 4 > all.len() };
        if is_hidden { format!("{before}{MASK}") } else { found[0].to_owned() }
    };
    passages.replace_all(text, mask).into_owned()
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    #[test]
    fn only_what_the_page_lacks_is_masked() {
        let public = Page::sample_stored("<p>Read <a href=\"/old/\">the guide</a> first &amp; rest.</p>", Syntax::Html);
        for (source, expected) in [
            ("<!-- wp:paragraph {\"a\":1} --><p>Read <a href=\"/old/\">the guide</a> first &amp; rest.</p>", None),
            ("Read [the guide](old.md) first.\n", None),
            (r#"{"type":"text","text":"Read the guide"}"#, None),
            ("Read [members]SAVE50[/members]", Some("Read [members][not public][/members]")),
            ("<!-- ask Ann about layoffs -->", Some("<!--[not public]>")),
            (
                r#"{"text":"Paid readers win","url":"/files/paid.pdf"}"#,
                Some(r#"{"text":"[not public]","url":"[not public]"}"#),
            ),
        ] {
            assert_eq!(masked(source, &public), expected.unwrap_or(source));
        }
    }
}
