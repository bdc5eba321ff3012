//! An agent's edit: the exact text to replace, and the version of the document in which it was read. No I/O.

use anyhow::{Context, Result, bail, ensure};
use sitemend_base::error::UserError;
use sitemend_base::fingerprint::digest;
use sitemend_base::wording::shorten;
use sitemend_page::Syntax;
use sitemend_stores::StoredDocument;

const MAX_REPLACEMENTS: usize = 100;

/// A stored text as an agent is given it.
#[derive(Clone, Debug)]
pub struct DocumentText {
    pub id: String,
    /// What it is to the page, if not its own document: `the menu "Footer"`.
    pub place: Option<String>,
    /// A digest of the text. The store's own version still guards the write.
    pub version: String,
    pub syntax: Syntax,
    pub text: String,
}

impl DocumentText {
    pub(crate) fn of(stored: &StoredDocument) -> Self {
        let (id, place) = (stored.id.to_string(), stored.role.place_name().map(String::from));
        Self { id, place, version: digest(stored.text()), syntax: stored.syntax, text: stored.text().into() }
    }
}

#[derive(Clone, Debug)]
pub struct AnchoredEdit {
    /// Which of the bug's documents. It may be left out if `version` tells.
    pub document: Option<String>,
    pub version: String,
    /// Each old text with its new one. All are found in the document as it was read.
    pub replacements: Vec<(String, String)>,
}

impl AnchoredEdit {
    /// Picks the document that the edit is for, if it still has the version that was read.
    pub(crate) fn choose<'d>(&self, documents: &'d [DocumentText]) -> Result<&'d DocumentText> {
        let named =
            Vec::from_iter(documents.iter().filter(|one| self.document.as_ref().is_none_or(|id| *id == one.id)));
        let ids = || documents.iter().map(|one| format!("`{}`", one.id)).collect::<Vec<_>>().join(", ");
        ensure!(
            !named.is_empty(),
            UserError::new("that document is not this bug's", format!("Its documents are {}", ids()))
        );
        match Vec::from_iter(named.into_iter().filter(|one| one.version == self.version))[..] {
            [only] => Ok(only),
            [] => bail!(UserError::new(
                "the document does not have that version: it has changed since it was read",
                "Call read_document again, and send the `version` that it gives",
            )),
            _ => bail!(UserError::new("several documents have that version", format!("Name one of {}", ids()))),
        }
    }

    /// Returns the document's text with the replacements made.
    pub(crate) fn apply(&self, document: &DocumentText) -> Result<String> {
        let (text, mut spans) = (&document.text, Vec::new());
        ensure!(self.replacements.len() <= MAX_REPLACEMENTS, "one edit makes {MAX_REPLACEMENTS} replacements at most");
        for (old, new) in &self.replacements {
            let refusal = |cause: &str, help| UserError::new(format!("`{}` {cause}", shorten(old, 200)), help);
            ensure!(!old.is_empty(), UserError::new("old_text is empty", "Give the exact text that has the defect"));
            ensure!(old != new, refusal("is both old_text and new_text", "Give the repaired text as new_text"));
            let absent =
                || refusal("is not in the document", "Copy old_text from read_document, character for character");
            let start = text.find(old).with_context(absent)?;
            let is_unique = text.rfind(old) == Some(start);
            ensure!(is_unique, refusal("is in the document more than once", "Add the text around it to old_text"));
            spans.push((start..start + old.len(), new));
        }
        spans.sort_by_key(|(span, _)| span.start);
        let (mut edited, mut end) = (String::new(), 0);
        for (span, new) in spans {
            ensure!(span.start >= end, UserError::new("two replacements overlap", "Join them into one"));
            edited.extend([&text[end..span.start], new]);
            end = span.end;
        }
        Ok(edited + &text[end..])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn apply(text: &str, replacements: &[(&str, &str)]) -> Result<String> {
        let replacements = replacements.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect();
        let (id, version) = ("a".into(), String::new());
        let document = DocumentText { id, place: None, version, syntax: Syntax::Html, text: text.into() };
        AnchoredEdit { document: None, version: String::new(), replacements }.apply(&document)
    }

    #[test]
    fn every_anchor_is_found_in_the_text_as_it_was_read() {
        assert_eq!(apply("one two", &[("two", "one"), ("one", "two")]).unwrap(), "two one");
    }

    #[test]
    fn an_anchor_that_could_mean_two_places_is_refused() {
        for (text, replacements, why) in [
            ("aaa", &[("aa", "b")][..], "more than once"),
            ("abc", &[("ab", "x"), ("bc", "y")], "overlap"),
            ("abc", &[("", "x")], "empty"),
            ("abc", &[("B", "x")], "not in the document"),
        ] {
            assert!(apply(text, replacements).unwrap_err().to_string().contains(why), "{why}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_one_anchored_span_changes(text in "[aé\n]{0,9}", old in "[aé\n]{1,3}", new in "[xé]{0,2}x") {
            let starts = Vec::from_iter(text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(&old)));
            let expected = (starts.len() == 1).then(|| text.replacen(&old, &new, 1));
            prop_assert_eq!(apply(&text, &[(&old, &new)]).ok(), expected);
        }
    }
}
