//! What a write changes, as a person would say it, and what the public page must show afterwards.
//! Undo records store these.

use serde::{Deserialize, Serialize};
use sitemend_base::wording::count;
use url::Url;

#[derive(Clone, Copy, Debug, Deserialize, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EditKind {
    LinkRepointed,
    /// The link leads where it did, and is spelt otherwise.
    LinkRewritten,
    LinkRemoved,
    LinkAdded,
    TextRepaired,
    /// The generator now redirects the old address to the new one.
    RedirectAdded,
    /// The file is no page, or its edits were not recorded by kind.
    FileEdited,
}

impl EditKind {
    pub fn noun_and_verb(self) -> (&'static str, &'static str) {
        match self {
            Self::LinkRepointed => ("link", "repointed"),
            Self::LinkRewritten => ("link", "rewritten"),
            Self::LinkRemoved => ("link", "removed"),
            Self::LinkAdded => ("link", "added"),
            Self::TextRepaired => ("text", "repaired"),
            Self::RedirectAdded => ("redirect", "added"),
            Self::FileEdited => ("document", "edited"),
        }
    }
}

#[derive(Clone, Debug, Deserialize, Hash, PartialEq, Eq, Serialize)]
pub struct EditSummary {
    pub kind: EditKind,
    /// The address or text that was there, or the file's name.
    pub old: Option<String>,
    pub new: Option<String>,
    /// Why a link was changed so, in words: "renamed in commit 1a2b3c".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

impl EditSummary {
    pub fn new(kind: EditKind, old: Option<String>, new: Option<String>) -> Self {
        Self { kind, old, new, evidence: None }
    }
}

/// Words the edits, such as "9 links repointed, 1 removed, 2 texts repaired".
pub fn count_by_kind<'e>(edits: impl IntoIterator<Item = &'e EditSummary>) -> String {
    let mut kinds: Vec<EditKind> = edits.into_iter().map(|edit| edit.kind).collect();
    kinds.sort_unstable();
    let (mut parts, mut last_noun) = (Vec::new(), "");
    for alike in kinds.chunk_by(EditKind::eq) {
        let (noun, verb) = alike[0].noun_and_verb();
        let number = if noun == last_noun { alike.len().to_string() } else { count(alike.len(), noun) };
        parts.push(format!("{number} {verb}"));
        last_noun = noun;
    }
    parts.join(", ")
}

/// What worked on a public page before a write, and must still work once the write is published.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ExpectedPage {
    /// Whether the page was read in Chrome.
    pub rendered: bool,
    /// The ids that links lead to.
    pub ids: Vec<String>,
    /// The ids that the page itself linked to, and did not have.
    pub missing_ids: Vec<String>,
    pub links: Vec<ExpectedLink>,
}

/// A link whose address the write changes.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct ExpectedLink {
    pub label: String,
    pub old: Url,
    pub new: Url,
    /// How many of the page's links with this label led to either address.
    pub matching: usize,
    /// How many led elsewhere.
    pub others: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_are_counted_by_kind_without_repeating_the_noun() {
        use EditKind::{LinkRemoved, LinkRepointed, TextRepaired};
        let counted = |kinds: &[EditKind]| {
            count_by_kind(&kinds.iter().map(|kind| EditSummary::new(*kind, None, None)).collect::<Vec<_>>())
        };
        assert_eq!(
            counted(&[TextRepaired, LinkRemoved, LinkRepointed, TextRepaired, LinkRepointed]),
            "2 links repointed, 1 removed, 2 texts repaired"
        );
        assert_eq!(counted(&[LinkRemoved]), "1 link removed");
    }
}
