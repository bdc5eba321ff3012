//! Judges an edit that an agent sent through MCP, by the checks that a fixer's work on one document passes.

use std::collections::BTreeSet;
use std::path::Path;

use super::verification::defects_only::ensure_only_defects_change;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::fingerprint::digest;
use sitemend_config::secret_masking::patterns::find_added_secret;
use sitemend_ledger::{Bug, BugStatus, KeptRepair};
use sitemend_page::Page;
use sitemend_rules::findings::Occurrence;
use sitemend_stores::StoredDocument;
use sitemend_stores::files::{SourceFile, SourceFormat};

use super::final_status::{occurrences_to_repair, refresh_occurrences};
use super::proposal::{FixerRepair, propose};
use super::rejection::RoundFailureClass::{NewFinding, SecretAdded, StillThere};
use super::rejection::{FixerRejection, RoundResult, describe_occurrence};
use super::repair_subject::{RepairSubject, is_same_occurrence};
use super::verification::one_document::{added_links, ensure_source_file_kept};
use crate::anchored_edit::AnchoredEdit;
use crate::confinement::Confinement;
use crate::error::{HealError, HealResult};
use crate::lanes::{LaneContext, LaneOutcome, LaneResult, published_documents, routing};

#[derive(Clone, Debug)]
pub struct AgentEdit {
    pub edit: AnchoredEdit,
    /// Whether a new link must stay within the bug's [`Confinement`].
    pub is_confined: bool,
}

/// Whether the bug's turn is for an agent's edit: this run's, or one that was shown for approval.
pub(crate) fn is_due(context: &LaneContext<'_>, bug: &Bug) -> bool {
    context.agent_edit.is_some() || kept_replacements(bug).is_some()
}

fn kept_replacements(bug: &Bug) -> Option<(&DocumentId, &[(String, String)])> {
    let kept = bug.proposal.as_ref()?.kept.as_ref()?;
    (!kept.agent_replacements.is_empty()).then_some((&kept.document, &kept.agent_replacements))
}

pub(crate) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    if routing::is_reserved_for_people(context.site, bug) {
        return Err(HealError::hold(
            "the config's [[lane]] entries leave this bug to a person",
            "No agent may edit it",
        ));
    }
    refresh_occurrences(context, bug).await?;
    let repair = match (context.agent_edit, kept_replacements(bug)) {
        (Some(sent), _) => verified_repair(context, bug, sent).await?,
        // Another approved change may have been written to the document since, so the edit is made and judged anew.
        // The gate asks for a new approval after any other edit.
        (None, kept) => {
            let (id, replacements) = kept.map(|(id, all)| (id.clone(), all.to_vec())).ok_or(HealError::Conflict)?;
            let version = digest(context.gate.read(&id, bug).await?.text());
            let edit = AnchoredEdit { document: Some(id.to_string()), version, replacements };
            match verified_repair(context, bug, &AgentEdit { edit, is_confined: false }).await {
                Err(HealError::Hold(why)) => {
                    bug.note(format!("the agent's edit no longer passes: {why}"));
                    return Ok(LaneOutcome::Finished(BugStatus::Todo, "the agent's edit is dropped"));
                }
                verified => verified?,
            }
        }
    };
    let (open, attempts) = (occurrences_to_repair(bug).count(), bug.attempts.clone());
    let outcome = propose(context, bug, repair).await?;
    // An agent may mend a page's defects one at a time, and no such edit is a failed attempt.
    if occurrences_to_repair(bug).count() < open {
        bug.attempts = attempts;
    }
    Ok(outcome)
}

async fn verified_repair(context: &mut LaneContext<'_>, bug: &mut Bug, sent: &AgentEdit) -> HealResult<FixerRepair> {
    if occurrences_to_repair(bug).next().is_none() {
        return Err(HealError::Hold("the bug has nothing left that an agent may repair".into()));
    }
    let refused = |error: anyhow::Error| HealError::Hold(format!("{error:#}").into());
    let (public, documents) = published_documents::of_bug(context, bug).await?;
    let chosen = sent.edit.choose(&documents).map_err(refused)?;
    let (text, found) = (sent.edit.apply(chosen).map_err(refused)?, &chosen.stored);
    // A search gives a place without settling a write to it that is in doubt.
    let read = context.gate.read(&found.id, bug).await?;
    if read.body != found.body {
        return Err(HealError::Conflict);
    }
    let deletable_words = context.site.config.fixer.as_ref().map_or(0, |fixer| fixer.may_delete);
    let own = Some((public, read.clone()));
    let mut subject = RepairSubject::open(context.site, &context.policy, bug, own, deletable_words).await;
    let (after, keys) = check_text(&mut subject, &read, &text).map_err(FixerRejection::for_agent)?;
    let new_links = added_links(subject.source.as_ref(), &after);
    if sent.is_confined {
        let confinement = Confinement::to(bug);
        for link in &new_links {
            confinement.ensure_linkable(context.site, link).await.map_err(refused)?;
        }
    }
    subject.verify_new_links(&new_links).await.map_err(FixerRejection::for_agent)?;
    bug.note(format!("an agent's edit of {} passed sitemend's checks", read.id));
    let (document, body) = (read.id.clone(), DocumentBody::Text(text));
    let agent_replacements = narrowed(&sent.edit.replacements, read.text());
    Ok((read, KeptRepair { document, body, keys, removed_when_built: Vec::new(), agent_replacements }))
}

/// Cuts each replacement down to the words that differ, where those are still found only once. A wide anchor may take in
/// another bug's defect, whose repair would then leave it unfound.
fn narrowed(replacements: &[(String, String)], text: &str) -> Vec<(String, String)> {
    let narrow = |(old, new): &(String, String)| {
        let [old_words, new_words] = [old, new].map(|one| Vec::from_iter(one.split_inclusive(' ')));
        let start = old_words.iter().zip(&new_words).take_while(|(old, new)| old == new).count();
        let (old_words, new_words) = (&old_words[start..], &new_words[start..]);
        let end = old_words.iter().rev().zip(new_words.iter().rev()).take_while(|(old, new)| old == new).count();
        let [short_old, short_new] = [old_words, new_words].map(|words| words[..words.len() - end].concat());
        let is_unique = !short_old.is_empty() && text.find(&short_old) == text.rfind(&short_old);
        if is_unique { (short_old, short_new) } else { (old.clone(), new.clone()) }
    };
    replacements.iter().map(narrow).collect()
}

/// Runs the checks that need no request. Returns the edited document, and the keys of the occurrences that it repairs.
fn check_text(subject: &mut RepairSubject, read: &StoredDocument, text: &str) -> RoundResult<(Page, Vec<String>)> {
    let name = &read.id.to_string();
    if let Some(kind) = find_added_secret(read.text(), text) {
        return Err(SecretAdded.because(format!("{name} would publish what looks like {kind}")));
    }
    if let Some(format) = SourceFormat::of(Path::new(name)) {
        let [before, after] = [read.text(), text].map(|text| SourceFile::from_text(Path::new(name), format, text));
        ensure_source_file_kept(name, &before, &after)?;
    }
    ensure_only_defects_change(name, &subject.bug.rule, &subject.in_source, read.text(), text)?;
    let after = subject.frame.parse_as(read, &subject.url, text);
    let after = after.map_err(|why| NewFinding.because(format!("{name} cannot be read: {why}")))?;
    subject.check_markup(name, subject.source.as_ref(), &after, true, false)?;

    // Unlike a fixer, an agent may repair some of a bug's defects and leave others.
    let (left, all) = (subject.occurrences_in(&after).0, std::mem::take(&mut subject.in_source));
    let count = |among: &[Occurrence], key: &str| among.iter().filter(|found| found.key == key).count();
    let keys = BTreeSet::from_iter(all.iter().map(|found| found.key.clone()));
    let touched = BTreeSet::from_iter(keys.into_iter().filter(|key| count(&left, key) < count(&all, key)));
    if touched.is_empty() {
        let first = left.first().map(|found| describe_occurrence(name, found));
        return Err(StillThere.because(first.unwrap_or_else(|| format!("{name} has none of this bug's defects"))));
    }
    let is_left = |found: &Occurrence| !touched.contains(&found.key);
    subject.to_repair.retain(|tracked| !left.iter().any(|found| is_left(found) && is_same_occurrence(found, tracked)));
    subject.in_source = all.into_iter().filter(|found| !is_left(found)).collect();
    let keys = subject.verify_source(name, Some(&after), is_left)?;
    Ok((after, keys))
}
