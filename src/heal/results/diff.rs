//! A change to a document as a unified diff.

use std::time::Duration;

use similar::TextDiff;
use sitemend_base::document::DocumentBody;
use sitemend_base::url_passwords;
use sitemend_base::wording::printable;
use sitemend_ledger::{Bug, UndoRecord};

/// Returns a [`unified`] diff of a document, or one for each file of a set.
pub fn of_document(before: &DocumentBody, after: &DocumentBody, name: &str) -> String {
    let (DocumentBody::Files(before), DocumentBody::Files(after)) = (before, after) else {
        return unified(&before.hashed_form(), &after.hashed_form(), name);
    };
    let files = before.iter().zip(after.values());
    files.map(|((path, old), new)| unified(old.as_deref().unwrap_or(""), new.as_deref().unwrap_or(""), path)).collect()
}

/// Returns a diff that `patch` and `git apply` read, unless a password in a link had to be masked.
pub fn unified(before: &str, after: &str, name: &str) -> String {
    let name = printable(name);
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    url_passwords::mask(&diff.unified_diff().context_radius(1).header(&name, &name).to_string()).into_owned()
}

/// Returns the diff of a recorded write, under its place's name or the address at which a person edits it.
pub(crate) fn of_write(record: &UndoRecord, bug: &Bug) -> String {
    let name = record.write.place.as_ref().or(record.bug.edit_at.as_ref()).or(bug.edit_at.as_ref());
    of_document(&record.before, &record.after, name.unwrap_or(&record.write.document.to_string()))
}
