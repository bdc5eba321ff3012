//! The `[[vocabulary]]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use sitemend_base::error::UserError;

const MAX_PHRASE_CHARS: usize = 200;

/// A term that the site uses, and those that it replaces.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct VocabularyEntry {
    /// The term to write.
    #[serde(rename = "use")]
    pub preferred: Phrase,
    /// The terms not to write. They match as whole words, in any letter case.
    #[serde(deserialize_with = "one_or_more")]
    pub instead_of: Vec<Phrase>,
    /// Whether the replacement is right in every sentence, so that `heal` and `lint --fix` may make it. Default: false.
    #[serde(default)]
    pub safe: bool,
    /// Match only in the letter case given, as for `US` or `IT`.
    #[serde(default)]
    pub match_case: bool,
}

impl VocabularyEntry {
    /// Words a notice if a term looks like several. It may be one, as "Smith, Jones" is, so it is not refused.
    pub fn mistaken_list_notice(&self) -> Option<String> {
        let separators = [';', ',', '|', '、', '，', '；'];
        let is_list = |term: &&Phrase| {
            term.0.split(separators).filter(|part| part.contains(char::is_alphabetic)).count() > 1
                && !self.preferred.0.contains(separators)
        };
        let term = &self.instead_of.iter().find(is_list)?.0;
        let terms: Vec<&str> = term.split(separators).map(str::trim).filter(|part| !part.is_empty()).collect();
        Some(format!(
            "In `[[vocabulary]]`, {term:?} is matched as one term. For several, write `instead-of = {terms:?}`."
        ))
    }
}

/// One or more words.
#[derive(Clone, Debug, Deserialize, Hash, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Phrase(pub String);

impl TryFrom<String> for Phrase {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        let words = sitemend_page::text::collapse(&text);
        match words.trim().chars().count() {
            0 => Err("a term cannot be empty".into()),
            1..=MAX_PHRASE_CHARS => Ok(Self(words)),
            _ => Err(format!("a term can have at most {MAX_PHRASE_CHARS} characters").into()),
        }
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Phrase>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of terms in quotes, such as [\"e-mail\"]")]
    enum Given {
        One(String),
        More(Vec<String>),
    }
    let terms = match Given::deserialize(from)? {
        Given::One(term) => vec![term],
        Given::More(terms) if terms.is_empty() => return Err(serde::de::Error::custom("list at least one term")),
        Given::More(terms) => terms,
    };
    terms.into_iter().map(|term| Phrase::try_from(term).map_err(serde::de::Error::custom)).collect()
}
