//! Upgrades the rows, undo records and exports of format 1, which version 0.1.0 wrote, as they are read.
//!
//! A database holds rows of both formats, so each upgrade leaves a record of the present format as it is.
//!
//! These records differ:
//!
//! | stored | format 2 | from format 1 |
//! | --- | --- | --- |
//! | a run | `status` is `unfinished`, `completed`, `interrupted` or `failed`, beside `failure`, `narrowed` and `uneventful`. `outcome` is a line for people | read from `outcome` |
//! | a note | `kind` is `recurrence` or `event` | read from `text` |
//! | a write to several files | `document` is the list of paths. `before` and `after` map each path to its text, or to `null` if there is no such file | unpacked from strings |
//! | a bug that a lane blocked | a digest of the settings, as the config spells them. Other settings put it back in the pool | it is tried once more |
//! | the proof of a JSON API's guard | a digest of `[cms.read]` and `[cms.write]` | it holds while those are unchanged |
//!
//! The digests leave out secrets, the plain values of `[cms] headers` and `[[host]] headers`, and those of
//! `[fixer] env`.

use serde::de::DeserializeOwned;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::url_passwords::{self, mask_in_place};
use url::Url;

use crate::{Bug, GuardProposal, KnownMove, Note, NoteKind, PulledBug, RunRecord, RunStatus, UndoRecord, WriteRecord};

/// A stored record. The default is for one that is the same in both formats.
pub(crate) trait Upgrade: DeserializeOwned {
    fn upgrade(&mut self) {}

    fn upgraded(mut self) -> Self {
        self.upgrade();
        self
    }
}

impl Upgrade for u64 {}
impl Upgrade for PulledBug {}
impl Upgrade for GuardProposal {}
impl Upgrade for KnownMove {}

impl Upgrade for RunRecord {
    /// Format 1 has only the `outcome` of a run that has ended, from which the rest is parsed.
    fn upgrade(&mut self) {
        let result = &mut self.result;
        let (Some(_), RunStatus::Unfinished, Some(outcome)) = (self.ended, result.status, &result.outcome) else {
            return;
        };
        result.failure = outcome.strip_prefix("failed: ").map(String::from);
        result.narrowed = outcome.contains(" (narrowed by flags)");
        result.uneventful = outcome.contains(": 0 new, ") && outcome.ends_with(", 0 resolved");
        result.status = match outcome.split_once(": ") {
            Some(("failed", _)) => RunStatus::Failed,
            Some(("interrupted", _)) => RunStatus::Interrupted,
            _ => RunStatus::Completed,
        };
    }
}

impl Upgrade for Note {
    fn upgrade(&mut self) {
        let kind = if self.text.starts_with("recurrence ") { NoteKind::Recurrence } else { NoteKind::Event };
        self.kind.get_or_insert(kind);
        mask_in_place(&mut self.text);
    }
}

impl Upgrade for Bug {
    /// Format 1 may have a link's password in any text.
    fn upgrade(&mut self) {
        self.reason.iter_mut().for_each(mask_in_place);
        for occurrence in &mut self.occurrences {
            mask_in_place(&mut occurrence.excerpt);
            mask_own_password(&mut occurrence.key);
            occurrence.target.iter_mut().for_each(mask_own_password);
        }
        let Some(proposal) = &mut self.proposal else { return };
        mask_in_place(&mut proposal.diff);
        if let Some(kept) = &mut proposal.kept {
            unpack_id(&mut kept.document);
            unpack_body(&kept.document, &mut kept.body);
        }
    }
}

impl Upgrade for WriteRecord {
    fn upgrade(&mut self) {
        unpack_id(&mut self.document);
    }
}

impl Upgrade for UndoRecord {
    fn upgrade(&mut self) {
        self.write.upgrade();
        self.bug.upgrade();
        unpack_body(&self.write.document, &mut self.before);
        unpack_body(&self.write.document, &mut self.after);
        if matches!(self.write.document, DocumentId::Files(_)) {
            self.edits.clear();
        }
    }
}

/// Masks only the address's own password, so that the key stays equal to the address that a page gives.
fn mask_own_password(key: &mut String) {
    if key.contains('@')
        && let Ok(mut address) = Url::parse(key)
        && url_passwords::take(&mut address).is_some()
    {
        *key = address.into();
    }
}

/// Format 1 names a set of files by a string that holds their paths as a JSON list. No store names a document so.
fn unpack_id(id: &mut DocumentId) {
    if let DocumentId::Single(name) = id
        && let Ok(paths) = serde_json::from_str(name)
    {
        *id = DocumentId::Files(paths);
    }
}

/// Format 1 stores a set of files as its hashed form. Only the id tells that a text is one, never the text itself.
fn unpack_body(id: &DocumentId, body: &mut DocumentBody) {
    if let (DocumentId::Files(_), DocumentBody::Text(text)) = (id, &*body)
        && let Some(Ok(files)) = text.strip_prefix(DocumentBody::FILES_HEADER).map(serde_json::from_str)
    {
        *body = DocumentBody::Files(files);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use sitemend_base::fingerprint::digest;

    use super::*;
    use crate::RunResult;

    const AT: &str = "2026-01-01T00:00:00Z";
    const FILES_ID: &str = r#"["a.html","b.html"]"#;
    const FILES_BEFORE: &str = "sitemend files 1\n{\n  \"a.html\": \"old\",\n  \"b.html\": null\n}";
    const FILES_AFTER: &str = "sitemend files 1\n{\n  \"a.html\": \"new\",\n  \"b.html\": null\n}";

    fn read<T: Upgrade>(row: Value) -> T {
        serde_json::from_value::<T>(row).unwrap().upgraded()
    }

    fn run(outcome: Option<&str>) -> RunRecord {
        read(json!({ "id": 1, "kind": "sweep", "started": AT, "ended": outcome.map(|_| AT), "outcome": outcome }))
    }

    /// An undo record of format 1, whose bug has the same change waiting for approval.
    fn undo_record(document: &str) -> UndoRecord {
        let kept = json!({ "document": document, "text": FILES_AFTER, "keys": [] });
        let at = FILES_BEFORE.find("old").unwrap();
        read(json!({
            "write": {
                "id": 1, "run": 1, "bug": 1, "at": AT, "purpose": "repair", "state": "made", "document": document,
                "version": "", "from": digest(FILES_BEFORE), "to": digest(FILES_AFTER), "keys": [], "published": true,
            },
            "before": FILES_BEFORE, "after": FILES_AFTER, "untouchable": {},
            "edits": [{ "span": { "start": at, "end": at + 3 }, "text": "new" }],
            "bug": {
                "id": 1, "page": "/", "rule": "dead-link", "severity": "error", "status": "review", "filed": AT, "seen": AT,
                "recurrences": 0, "occurrences": [], "attempts": [], "halts_writes": false,
                "proposal": { "diff": "", "from": "", "fingerprint": "", "approved": true, "kept": kept },
            },
        }))
    }

    #[test]
    fn a_run_gets_its_fields_from_its_outcome() {
        use RunStatus::{Completed, Failed, Interrupted, Unfinished};
        for (outcome, expected) in [
            (None, (Unfinished, false, false)),
            (Some("6 pages: 10 new, 0 seen again, 0 resolved"), (Completed, false, false)),
            (Some("6 pages: 0 new, 2 seen again, 0 resolved"), (Completed, false, true)),
            (Some("1 page (narrowed by flags): 0 new, 0 seen again, 1 resolved"), (Completed, true, false)),
            (Some("interrupted: 2 pages (incomplete): 1 new, 0 seen again, 0 resolved"), (Interrupted, false, false)),
            (Some("failed: no answer"), (Failed, false, false)),
        ] {
            let result = run(outcome).result;
            assert_eq!((result.status, result.narrowed, result.uneventful), expected, "{outcome:?}");
            assert_eq!(result.outcome.as_deref(), outcome);
        }
        assert_eq!(run(Some("failed: no answer")).sweep_failure(), Some("no answer"));
    }

    #[test]
    fn the_outcome_of_a_run_that_has_a_status_is_not_parsed() {
        let result = RunResult::completed("failed: (narrowed by flags)".into());
        assert_eq!(read::<RunRecord>(json!(RunRecord { result: result.clone(), ..run(Some("")) })).result, result);
    }

    #[test]
    fn only_a_note_without_a_kind_gets_one_from_its_text() {
        let kind_of =
            |text, kind: Option<NoteKind>| read::<Note>(json!({ "bug": 1, "at": AT, "text": text, "kind": kind })).kind;
        assert_eq!(kind_of("recurrence 2: seen again by run 3", None), Some(NoteKind::Recurrence));
        assert_eq!(kind_of("filed by run 1", None), Some(NoteKind::Event));
        assert_eq!(kind_of("recurrence of the outage", Some(NoteKind::Event)), Some(NoteKind::Event));
    }

    #[test]
    fn a_write_to_several_files_is_unpacked_and_still_matches_its_digests() {
        let files = [("a.html".into(), Some("new".into())), ("b.html".into(), None)].into();
        let expected = (DocumentId::of_files(&files), DocumentBody::Files(files));
        let upgraded = undo_record(FILES_ID);
        for record in [read(json!(upgraded)), upgraded] {
            assert!(record.is_sound());
            let kept = record.bug.proposal.unwrap().kept.unwrap();
            assert_eq!((kept.document, kept.body), expected);
            assert_eq!((record.write.document, record.after), expected);
        }
    }

    #[test]
    fn a_page_that_reads_like_a_set_of_files_stays_a_text() {
        let record = undo_record("a.md");
        assert!(record.is_sound());
        assert_eq!(record.after, DocumentBody::Text(FILES_AFTER.into()));
        assert_eq!(record.bug.proposal.unwrap().kept.unwrap().body, record.after);
    }
}
