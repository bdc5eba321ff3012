//! A change to a document, which is one text or a set of files. No I/O.

mod carry;
mod lexical_links;
mod passage_search;
mod sentence;
pub(crate) mod text;
mod unchanged_words;

use std::path::Path;

use sitemend_base::document::{DocumentBody, FileSet};
use sitemend_ledger::UndoRecord;
use sitemend_page::Syntax;
use sitemend_page::edit::Edit;

pub(crate) use self::passage_search::CarryFailure;
use self::text::TextChange;
use crate::source_parsing::{is_template, syntax_of};

#[derive(Clone, Debug)]
pub(crate) enum DocumentChange {
    Text(TextChange),
    /// Both sets have the same paths.
    Files {
        before: FileSet,
        after: FileSet,
    },
}

impl DocumentChange {
    /// Returns the change from one body to the other, or None if they are not of the same kind or have other paths.
    pub(crate) fn between(before: &DocumentBody, after: &DocumentBody) -> Option<Self> {
        match (before, after) {
            (DocumentBody::Text(before), DocumentBody::Text(after)) => {
                Some(Self::Text(TextChange::between(before, after)))
            }
            (DocumentBody::Files(before), DocumentBody::Files(after)) if before.keys().eq(after.keys()) => {
                Some(Self::Files { before: before.clone(), after: after.clone() })
            }
            _ => None,
        }
    }

    pub(crate) fn from_record(record: &UndoRecord) -> Self {
        match Self::between(&record.before, &record.after).expect("the ledger gives only sound records") {
            Self::Text(change) => Self::Text(TextChange { edits: record.edits.clone(), ..change }),
            files => files,
        }
    }

    /// Returns the document before and after, and the edits, as an undo record holds them.
    pub(crate) fn into_parts(self) -> (DocumentBody, DocumentBody, Vec<Edit>) {
        match self {
            Self::Text(TextChange { before, after, edits }) => {
                (DocumentBody::Text(before), DocumentBody::Text(after), edits)
            }
            Self::Files { before, after } => (DocumentBody::Files(before), DocumentBody::Files(after), Vec::new()),
        }
    }

    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Text(change) => Self::Text(change.reversed()),
            Self::Files { before, after } => Self::Files { before: after, after: before },
        }
    }

    /// Returns the same change, made after `other`, which starts from the same document. None if the two overlap.
    pub(crate) fn rebased_onto(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Text(ours), Self::Text(theirs)) => ours.rebased_onto(theirs).map(Self::Text),
            (Self::Files { before, after: ours }, Self::Files { after: theirs, .. }) => {
                let mut after = FileSet::new();
                for (path, base) in before {
                    after.insert(path.clone(), merge_file(base, ours.get(path)?, theirs.get(path)?)?);
                }
                Some(Self::Files { before: theirs.clone(), after })
            }
            _ => None,
        }
    }

    /// Returns the same change, made in a document that others have edited since. `syntax` is that of a single text.
    pub(crate) fn carried_to(&self, current: &DocumentBody, syntax: Syntax) -> Result<Self, CarryFailure> {
        match (self, current) {
            (Self::Text(change), DocumentBody::Text(text)) => change.carried_to(text, Some(syntax)).map(Self::Text),
            (Self::Files { before, after }, DocumentBody::Files(current)) if before.keys().eq(current.keys()) => {
                let mut carried = FileSet::new();
                for (((path, old), new), text) in before.iter().zip(after.values()).zip(current.values()) {
                    carried.insert(path.clone(), carry_file(Path::new(path), old, new, text)?);
                }
                Ok(Self::Files { before: current.clone(), after: carried })
            }
            _ => Err(CarryFailure::Changed),
        }
    }

    /// Whether a document that may have been edited since shows a trace of this change.
    pub(crate) fn is_visible_in(&self, stored: &DocumentBody) -> bool {
        match (self, stored) {
            (Self::Text(change), DocumentBody::Text(text)) => change.is_visible_in(text),
            (Self::Files { before, after }, DocumentBody::Files(stored)) => {
                before.values().zip(after.values()).zip(stored.values()).any(|files| match files {
                    ((before, after), _) if before == after => false,
                    ((_, after), stored) if after == stored => true,
                    ((before, Some(after)), Some(stored)) => {
                        TextChange::between(before.as_deref().unwrap_or_default(), after).is_visible_in(stored)
                    }
                    _ => false,
                })
            }
            _ => false,
        }
    }

    /// Whether the write stopped between two files: some are as they were to be, and all others as they were.
    pub(crate) fn was_cut_off_in(&self, stored: &DocumentBody) -> bool {
        let (Self::Files { before, after }, DocumentBody::Files(stored)) = (self, stored) else { return false };
        stored != before
            && stored != after
            && stored.iter().all(|(path, text)| before.get(path) == Some(text) || after.get(path) == Some(text))
    }

    /// Returns a digest of what is taken out and put in, wherever in the document that is. Approvals store it.
    pub(crate) fn fingerprint(&self) -> String {
        if let Self::Text(change) = self {
            return change.fingerprint();
        }
        let (before, after, _) = self.clone().into_parts();
        TextChange::between(&before.hashed_form(), &after.hashed_form()).fingerprint()
    }
}

/// Returns the `current` file with the change from `old` to `new`. A file that has been edited is never deleted.
fn carry_file(
    path: &Path,
    old: &Option<String>,
    new: &Option<String>,
    current: &Option<String>,
) -> Result<Option<String>, CarryFailure> {
    match (old, new, current) {
        _ if old == new || current == new => Ok(current.clone()),
        _ if current == old => Ok(new.clone()),
        (Some(old), Some(new), Some(current)) => {
            let syntax = syntax_of(path).filter(|_| !is_template(path));
            Ok(Some(TextChange::between(old, new).carried_to(current, syntax)?.after))
        }
        _ => Err(CarryFailure::Changed),
    }
}

/// Returns the file with both changes to `base`, or None if they overlap.
fn merge_file(base: &Option<String>, ours: &Option<String>, theirs: &Option<String>) -> Option<Option<String>> {
    match (base, ours, theirs) {
        _ if theirs == base => Some(ours.clone()),
        _ if ours == base => Some(theirs.clone()),
        (Some(base), Some(ours), Some(theirs)) => TextChange::between(base, ours)
            .rebased_onto(&TextChange::between(base, theirs))
            .map(|merged| Some(merged.after)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files([a, b]: [&str; 2]) -> DocumentBody {
        DocumentBody::Files([("a".into(), Some(a.into())), ("b".into(), Some(b.into()))].into())
    }

    fn change(before: [&str; 2], after: [&str; 2]) -> DocumentChange {
        DocumentChange::between(&files(before), &files(after)).unwrap()
    }

    #[test]
    fn a_write_that_was_cut_off_is_told_from_one_that_was_edited() {
        let write = change(["old", "old"], ["new", "new"]);
        let cut_off_and_shown = |stored| (write.was_cut_off_in(&files(stored)), write.is_visible_in(&files(stored)));
        assert_eq!(cut_off_and_shown(["new", "old"]), (true, true));
        assert_eq!(cut_off_and_shown(["new", "theirs"]), (false, true));
        assert_eq!(cut_off_and_shown(["new", "new"]), (false, true));
        assert_eq!(cut_off_and_shown(["old", "old"]), (false, false));
        assert_eq!(cut_off_and_shown(["theirs", "old"]), (false, false));
    }

    #[test]
    fn a_reversal_of_several_files_keeps_an_editors_work_in_each() {
        let undo = change(["one teh two", "c"], ["one the two", "c"]).reversed();
        let carried = |current| undo.carried_to(&files(current), Syntax::Html).map(|change| change.into_parts().1);
        assert_eq!(carried(["one the two three", "mine"]), Ok(files(["one teh two three", "mine"])));
        assert_eq!(carried(["one a two", "c"]), Err(CarryFailure::Changed));
    }

    #[test]
    fn a_reversal_carries_over_a_later_change_to_the_same_files_unless_they_meet() {
        let undo = change(["a x b", "c"], ["A x b", "C"]).reversed();
        let carried = undo.rebased_onto(&change(["A x b", "C"], ["A x B", "C"])).unwrap();
        assert_eq!(carried.into_parts().1, files(["a x B", "c"]));
        assert!(undo.rebased_onto(&change(["A x b", "C"], ["A x b", "D"])).is_none());
    }
}
