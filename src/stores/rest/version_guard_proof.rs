//! `doctor`'s proof that the CMS refuses a stale write.
//!
//! The proof writes to a real document. That document is saved to disk first, and the copy is removed only once the
//! CMS is seen to hold it again.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template::text_of;
use super::{RestDocument, RestStore, etag, migrate_guard_proof};
use crate::{StoreError, StoreResult, save_state_file};

const PROOF_FORMAT: u64 = 2;
const SUMMARY: &str = "sitemend doctor: test of the version guard";
const VERSION_HELP: &str = "Check how [cms.write] sends {version}.";

/// The test document as it was before the proof.
#[derive(Deserialize, Serialize)]
struct TestDocumentBackup {
    id: String,
    text: String,
    /// The whole answer, as a wrong `[cms.write]` may wipe other fields.
    document: Value,
    kept: std::collections::BTreeMap<String, String>,
    /// The version that the first write left, once the CMS has said so.
    written: Option<String>,
}

impl TestDocumentBackup {
    fn marked(&self) -> String {
        format!("{}\n<!-- sitemend -->", self.text)
    }
}

impl RestStore {
    pub(super) fn ensure_proven(&self) -> StoreResult<()> {
        if self.backup_path().exists() {
            return Err(StoreError::setup("`sitemend doctor` was cut off while it wrote to the test document")
                .help("Run it again, and it puts the text back."));
        }
        let path = self.proof_path();
        let noted: Value =
            fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        if noted == self.proof_of_settings()
            || noted == migrate_guard_proof::proof_of(&self.settings.read, &self.settings.write)
        {
            return Ok(());
        }
        if noted["format"].as_u64() > Some(PROOF_FORMAT) {
            let cause = format!("{} is from a newer sitemend", path.display());
            return Err(StoreError::setup(cause).help("Update this one."));
        }
        Err(StoreError::setup("it is not yet proved that this CMS, with these settings, refuses a stale write")
            .help("Set `test-document` in [cms], and run `sitemend doctor`."))
    }

    /// Proves the guard on the document `id`, and notes the result for later runs.
    pub(super) async fn prove_on(&self, id: &str) -> StoreResult<String> {
        let outcome = self.try_and_restore(id).await;
        if matches!(outcome, Err(StoreError::Setup(_))) {
            let _ = fs::remove_file(self.proof_path());
        }
        let remark = outcome?;
        write_json(self.proof_path(), &self.proof_of_settings())?;
        Ok(format!("the CMS refused a stale write to {id}, whose text is as it was{remark}"))
    }

    /// Finishes a proof that was cut off, if there is one.
    pub(super) async fn restore_leftover(&self) -> StoreResult<()> {
        let Ok(bytes) = fs::read(self.backup_path()) else { return Ok(()) };
        let unreadable = |error| StoreError::setup(format!("the copy of the test document is unreadable: {error}"));
        let backup = serde_json::from_slice(&bytes).map_err(|error| self.leave_backup_to_user(unreadable(error)))?;
        self.restore(&backup).await
    }

    async fn try_and_restore(&self, id: &str) -> StoreResult<String> {
        self.restore_leftover().await?;
        let first = self.fetch_published(id).await?;
        let (text, document, kept) = (first.body.clone(), first.json.clone(), self.untouchable(&first));
        let mut backup = TestDocumentBackup { id: id.into(), text, document, kept, written: None };
        write_json(self.backup_path(), &backup)?;
        let outcome = self.try_guard(&first, &mut backup).await;
        self.restore(&backup).await?;
        outcome
    }

    /// Changes the text, so that the first version is really stale, and then writes under that version.
    /// Returns a remark on how the CMS spells its versions.
    async fn try_guard(&self, first: &RestDocument, backup: &mut TestDocumentBackup) -> StoreResult<String> {
        let failed = |cause: &str, help: &str| Err(StoreError::setup(cause).help(help));
        let (id, marked) = (backup.id.clone(), backup.marked());
        let answered = match self.write_if_current(first, &marked, SUMMARY).await {
            Err(StoreError::Conflict) => {
                return failed("the CMS refused a write with the current version", VERSION_HELP);
            }
            answered => answered?,
        };
        backup.written = answered.as_ref().map(etag::normalize);
        write_json(self.backup_path(), backup)?;
        let second = self.fetch(&id).await?;
        // The text may be an editor's by now, and a stale write that got through would overwrite it.
        if second.body != marked {
            return failed("the CMS did not store the text that was sent", "Check `json` in [cms.write].");
        }
        let stale = self.write_if_current(first, &first.body, SUMMARY).await;
        if self.fetch(&id).await?.body == first.body {
            return failed("the CMS accepted a stale write, so a repair could overwrite an edit", VERSION_HELP);
        }
        match stale {
            Err(StoreError::Conflict) => remark_on_spelling(answered.as_ref(), &second.version),
            Ok(_) => failed(
                "the CMS ignored a stale write, but reported success",
                "Describe its answer in `cms.write.conflict`.",
            ),
            Err(error) => Err(StoreError::setup(format!(
                "the CMS refused a stale write in a way that `cms.write.conflict` does not describe: {error}"
            ))),
        }
    }

    /// Puts the text back, unless someone else has changed it. While the CMS cannot be reached, the copy stays.
    async fn restore(&self, backup: &TestDocumentBackup) -> StoreResult<()> {
        let id = &backup.id;
        let put_back = async {
            let now = self.fetch(id).await?;
            let is_ours = now.body == backup.marked() || backup.written == Some(etag::normalize(&now.version));
            if now.body == backup.text || !is_ours {
                return Ok(now);
            }
            self.write_if_current(&now, &backup.text, SUMMARY).await?;
            self.fetch(id).await
        };
        let now = put_back.await.map_err(|error| match error {
            StoreError::Unavailable(_) => error.help(format!(
                "The next `sitemend doctor` restores {id}. Until then, its text is in {}.",
                self.backup_path().display()
            )),
            _ => self.leave_backup_to_user(StoreError::setup(format!("{id} could not be restored: {error}"))),
        })?;
        let (before, after) = (&backup.kept, &self.untouchable(&now));
        let harm = if now.body != backup.text {
            StoreError::setup(format!("the text of {id} did not come back as it was"))
                .help("The CMS alters what it saves, or someone has edited it.")
        } else if after != before {
            StoreError::setup(format!("a write changed other values of {id}: {before:?} became {after:?}"))
                .help("Correct [cms.write].")
        } else if let Some(field) = lost_field(&backup.document, &now.json) {
            StoreError::setup(format!("a write wiped \"{field}\" of {id}")).help("Correct [cms.write].")
        } else {
            let _ = fs::remove_file(self.backup_path());
            return Ok(());
        };
        Err(self.leave_backup_to_user(harm))
    }

    /// Leaves the copy to a person, under a name that no later proof will overwrite.
    fn leave_backup_to_user(&self, harm: StoreError) -> StoreError {
        let kept = self.state.join(format!("rest-test-document-{}.json", jiff::Timestamp::now().as_millisecond()));
        let kept = if fs::rename(self.backup_path(), &kept).is_ok() { kept } else { self.backup_path() };
        harm.help(format!("The document as it was is in {}.", kept.display()))
    }

    fn proof_of_settings(&self) -> Value {
        json!({ "format": PROOF_FORMAT, "settings": self.guard_digest })
    }

    fn proof_path(&self) -> PathBuf {
        self.state.join("rest-proof.json")
    }

    fn backup_path(&self) -> PathBuf {
        self.state.join("rest-test-document.json")
    }
}

/// Compares the spellings of one version in the answers to a write and to a read.
fn remark_on_spelling(written: Option<&Value>, read: &Value) -> StoreResult<String> {
    let Some(written) = written.filter(|written| text_of(written) != text_of(read)) else { return Ok(String::new()) };
    let spellings = format!("{} after a write and {} when it is read", text_of(written), text_of(read));
    if etag::normalize(written) == etag::normalize(read) {
        return Ok(format!("; a version is spelt {spellings}, which sitemend takes as the same"));
    }
    let cause = format!("one version is spelt {spellings}, so a damaged save could not be told from an edit");
    Err(StoreError::setup(cause).help("Have `cms.read.version` and `cms.write.version` name the same value."))
}

/// Finds the pointer to a text that `before` has, and for which `after` has nothing.
fn lost_field(before: &Value, after: &Value) -> Option<String> {
    match before {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| Some(format!("/{name}{}", lost_field(field, &after[name])?)))
        }
        Value::String(text) if !text.is_empty() && (after.is_null() || after == "") => Some(String::new()),
        _ => None,
    }
}

fn write_json(path: PathBuf, content: &impl Serialize) -> StoreResult<()> {
    let save = || save_state_file(&path, &serde_json::to_vec_pretty(content)?);
    save().map_err(|error| StoreError::setup(format!("cannot write {}: {error}", path.display())))
}
