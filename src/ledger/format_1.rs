//! Reads the rows, undo records and exports of format 1, which version 0.1.0 wrote. They are upgraded as they are read.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::url_passwords;
use url::Url;

use crate::{KeptRepair, Note, NoteKind, RunResult, RunStatus, UndoRecord};

/// A run's result in any format. Format 1 has only `outcome`, from which the rest is parsed.
#[derive(Deserialize)]
pub(super) struct RunResultRow {
    outcome: Option<String>,
    status: Option<RunStatus>,
    failure: Option<String>,
    #[serde(default)]
    narrowed: bool,
    #[serde(default)]
    uneventful: bool,
}

impl From<RunResultRow> for RunResult {
    fn from(RunResultRow { outcome, status, failure, narrowed, uneventful }: RunResultRow) -> Self {
        if let Some(status) = status {
            return Self { outcome, status, failure, narrowed, uneventful };
        }
        let text = outcome.as_deref().unwrap_or_default();
        let failure = text.strip_prefix("failed: ").map(String::from);
        let status = match text {
            "" | "known from its undo records only" => RunStatus::Unfinished,
            _ if failure.is_some() => RunStatus::Failed,
            _ if text.starts_with("interrupted: ") => RunStatus::Interrupted,
            _ => RunStatus::Completed,
        };
        let narrowed = text.contains(" (narrowed by flags)");
        let uneventful = text.contains(": 0 new, ") && text.ends_with(", 0 resolved");
        Self { outcome, status, failure, narrowed, uneventful }
    }
}

/// A note in any format. Format 1 has no `kind`.
#[derive(Deserialize)]
pub(super) struct NoteRow {
    bug: u64,
    at: Timestamp,
    kind: Option<NoteKind>,
    #[serde(deserialize_with = "masked")]
    text: String,
}

impl From<NoteRow> for Note {
    fn from(NoteRow { bug, at, kind, text }: NoteRow) -> Self {
        let by_text = if text.starts_with("recurrence ") { NoteKind::Recurrence } else { NoteKind::Event };
        Self { bug, at, kind: kind.unwrap_or(by_text), text }
    }
}

/// Format 1 names a set of files by a string that holds their paths as a JSON list. No store names a document so.
pub(super) fn document_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DocumentId, D::Error> {
    Ok(match DocumentId::deserialize(deserializer)? {
        DocumentId::Single(name) => serde_json::from_str(&name).map_or(DocumentId::Single(name), DocumentId::Files),
        files => files,
    })
}

/// Format 1 stores a set of files as its hashed form. Only the id tells that a text is one, never the text itself.
fn upgrade_body(id: &DocumentId, body: &mut DocumentBody) {
    if let (DocumentId::Files(_), DocumentBody::Text(text)) = (id, &*body)
        && let Some(Ok(files)) = text.strip_prefix(DocumentBody::FILES_HEADER).map(serde_json::from_str)
    {
        *body = DocumentBody::Files(files);
    }
}

pub(super) fn upgrade_undo_record(mut record: UndoRecord) -> UndoRecord {
    upgrade_body(&record.write.document, &mut record.before);
    upgrade_body(&record.write.document, &mut record.after);
    if matches!(record.write.document, DocumentId::Files(_)) {
        record.edits.clear();
    }
    record
}

pub(super) fn undo_record<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<UndoRecord>, D::Error> {
    UndoRecord::deserialize(deserializer).map(upgrade_undo_record).map(Box::new)
}

pub(super) fn kept<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<KeptRepair>>, D::Error> {
    let mut kept = Option::<Box<KeptRepair>>::deserialize(deserializer)?;
    if let Some(kept) = &mut kept {
        upgrade_body(&kept.document, &mut kept.body);
    }
    Ok(kept)
}

/// A row of format 1 may have a link's password.
pub(super) fn masked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let mut text = String::deserialize(deserializer)?;
    url_passwords::mask_in_place(&mut text);
    Ok(text)
}

pub(super) fn masked_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(with_login_masked)
}

pub(super) fn masked_target<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(with_login_masked))
}

/// It must stay equal to the address that a page gives, in which only the address's own password is masked.
fn with_login_masked(key: String) -> String {
    let address = if key.contains('@') { Url::parse(&key).ok() } else { None };
    address.and_then(|mut address| url_passwords::take(&mut address).map(|_| address.into())).unwrap_or(key)
}

pub(super) fn masked_if_any<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let mut text = Option::<String>::deserialize(deserializer)?;
    text.iter_mut().for_each(url_passwords::mask_in_place);
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::{ProposedWrite, RunRecord};

    fn run(outcome: Value) -> RunRecord {
        from_value(
            json!({ "id": 1, "kind": "sweep", "started": Timestamp::UNIX_EPOCH, "ended": null, "outcome": outcome }),
        )
        .unwrap()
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
            let result = run(json!(outcome)).result;
            assert_eq!((result.status, result.narrowed, result.uneventful), expected, "{outcome:?}");
            assert_eq!(result.outcome.as_deref(), outcome);
        }
        assert_eq!(run(json!("failed: no answer")).sweep_failure(), Some("no answer"));
    }

    #[test]
    fn the_outcome_of_a_run_that_has_a_status_is_not_parsed() {
        let result = RunResult::completed("failed: (narrowed by flags)".into());
        let stored = json!(RunRecord { result: result.clone(), ..run(Value::Null) });
        assert_eq!(from_value::<RunRecord>(stored).unwrap().result, result);
    }

    #[test]
    fn only_its_id_makes_the_text_of_a_proposal_a_set_of_files() {
        let text = "sitemend files 1\n{\n  \"a.html\": \"new\",\n  \"b.html\": null\n}";
        let kept_for = |document: &str| {
            let kept = json!({ "document": document, "text": text, "keys": [] });
            let proposal = json!({ "diff": "", "from": "", "fingerprint": "", "approved": true, "kept": kept });
            from_value::<ProposedWrite>(proposal).unwrap().kept.unwrap()
        };
        let files = [("a.html".into(), Some("new".into())), ("b.html".into(), None)].into();
        let set = kept_for(r#"["a.html","b.html"]"#);
        assert_eq!(set.body.hashed_form(), text);
        assert_eq!((set.document, set.body), (DocumentId::of_files(&files), DocumentBody::Files(files)));
        assert_eq!(kept_for("a.md").body, DocumentBody::Text(text.into()));
    }

    #[test]
    fn only_a_note_without_a_kind_gets_one_from_its_text() {
        let kind_of = |text: &str, kind: Option<NoteKind>| {
            from_value::<Note>(json!({ "bug": 1, "at": Timestamp::UNIX_EPOCH, "text": text, "kind": kind }))
                .unwrap()
                .kind
        };
        assert_eq!(kind_of("recurrence 2: seen again by run 3", None), NoteKind::Recurrence);
        assert_eq!(kind_of("filed by run 1", None), NoteKind::Event);
        assert_eq!(kind_of("recurrence of the outage", Some(NoteKind::Event)), NoteKind::Event);
    }
}
