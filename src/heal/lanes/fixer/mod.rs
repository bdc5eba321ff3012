//! The command lane: hands a bug to the user's own fixer in a scratch copy, and trusts nothing that it says.

mod daily_budget;
pub mod final_status;
mod rejection;
pub mod run_rounds;
mod trial_build;
pub mod verification;
mod workspace;

use sitemend_audit::PageReadError;
use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::fingerprint::digest;
use sitemend_config::Config;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::health::HealthCommand;
use sitemend_ledger::{Bug, BugStatus, KeptRepair, OccurrenceState, ProposedWrite};
use sitemend_page::Page;
use sitemend_stores::StoredDocument;

use self::daily_budget::FixerBudget;
use self::verification::{FixerTask, VerifiedRepair};
use self::workspace::FixerWorkspace;
use self::workspace::scratch_copies::ChangedFile;
use crate::addresses::same_page;
use crate::document_change::DocumentChange;
use crate::lanes::post::LinkRemedies;
use crate::write_gate::{DAY, ProposedRepair};
use crate::{HealError, Healer, LaneOutcome};

const NOT_REPRODUCIBLE: &str = "the fixer is not run, as sitemend could not tell whether it had succeeded: the defect is not in the page's own document, nor in a file that [fixer] `paths` names, and no build of the copy shows it. Add the template to `paths`, set `output`, or repair the page by hand";

pub async fn heal(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
    let site = healer.site;
    let settings = site.config.fixer.as_ref().ok_or_else(|| {
        HealError::Hold(
            "the command lane has no fixer to run. Add a [fixer] section, or repair the page by hand".into(),
        )
    })?;
    if settings.verify.is_none() {
        return Err(HealError::Hold(
            "the fixer is not run, as [fixer] has no `verify` to check its work. Add one".into(),
        ));
    }
    final_status::refresh_occurrences(healer, bug).await?;
    if final_status::occurrences_to_repair(bug).next().is_none() {
        return if healer.gate.run_id().is_some() {
            Ok(LaneOutcome::Written(LinkRemedies::default()))
        } else {
            final_status::conclude(bug, healer.gate.now())
        };
    }
    let policy = &healer.policy;
    if let Some(obstacle) = final_status::occurrences_to_repair(bug)
        .filter(|one| policy.covers(bug, one))
        .find_map(|one| policy.obstacle(bug, one))
    {
        return Err(obstacle.into());
    }
    healer.gate.ensure_attempts_left(bug)?;
    if healer.gate.run_id().is_none() {
        // A fixer may cost money, and a dry run could not keep count.
        healer.gate.permit_action(bug, &format!("hand the bug to `{}`", settings.command.program()))?;
    }
    let (read, kept) = match reuse_proposed_repair(healer, bug).await? {
        Some(shown) => shown,
        None => {
            // Nothing has been written yet, so an exit need not wait for a slow fixer.
            let stop = healer.stop.clone();
            match stop.run_until_cancelled(obtain_verified_repair(healer, settings, bug)).await.transpose()? {
                Some(Some(proven)) => proven,
                Some(None) => return Ok(LaneOutcome::Written(LinkRemedies::default())),
                None => return Ok(LaneOutcome::Finished(BugStatus::Todo, "the fixer was interrupted".into())),
            }
        }
    };
    let public = site.read_page(&bug.url(site.config.url()), bug.needs_rendering()).await.ok();
    let repair = ProposedRepair {
        change: DocumentChange::between(&read.body, &kept.body).ok_or(HealError::Conflict)?,
        keys: kept.keys.clone(),
        public: public.as_ref().filter(|public| same_page(public.name(), &bug.page)),
        is_rendered: bug.needs_rendering(),
        removed_when_built: &kept.removed_when_built,
    };
    match healer.gate.document(read.id.clone()).repair(&mut healer.policy, bug, &read, repair).await {
        Ok(()) => Ok(LaneOutcome::Written(LinkRemedies::default())),
        Err(HealError::Review(proposal)) => {
            Err(HealError::Review(ProposedWrite { kept: Some(Box::new(kept)), ..proposal }))
        }
        // The fixer's run is spent, and a wait must not bring another at every turn.
        Err(stop @ HealError::Wait { .. }) => {
            healer.gate.count_attempt(bug);
            Err(stop)
        }
        Err(stop) => Err(stop),
    }
}

/// Judges the public page, after the run's writes are published.
pub async fn confirm(healer: &Healer<'_>, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
    final_status::refresh_occurrences(healer, bug).await?;
    final_status::conclude(bug, healer.gate.now())
}

/// A fixer need not do the same twice, so what a person was shown is kept, for as long as its source stays the same.
async fn reuse_proposed_repair(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
) -> Result<Option<(StoredDocument, KeptRepair)>, HealError> {
    let Some(ProposedWrite { from, kept: Some(kept), .. }) = bug.proposal.clone() else { return Ok(None) };
    let read = healer.gate.document(kept.document.clone()).read(bug).await?;
    Ok((digest(&read.body.hashed_form()) == from).then_some((read, *kept)))
}

/// Gets a proven repair from the fixer. Returns the document as it was read, and what is to become of it,
/// or None if another bug's repair has done the work.
async fn obtain_verified_repair(
    healer: &mut Healer<'_>,
    settings: &FixerConfig,
    bug: &mut Bug,
) -> Result<Option<(StoredDocument, KeptRepair)>, HealError> {
    let site = healer.site;
    let mut budget = FixerBudget::open(site, settings)?;
    budget.time_allowed()?;
    let own = own_document(healer, bug).await?;
    let tree = healer.gate.tree().await?;
    let own = match own {
        Err(why) if tree.is_none() || settings.paths.written.is_empty() => {
            let advice =
                if tree.is_some() { "\nName the files that the fixer may change in [fixer] `paths`." } else { "" };
            return Err(HealError::Hold(format!("the fixer has no document to work on: {why}{advice}")));
        }
        own => own.ok(),
    };
    let checks = failed_health_checks(&site.config, bug).into_iter().map(|check| &check.command);
    let commands: Vec<_> = [&settings.command].into_iter().chain(&settings.verify).chain(checks).collect();
    let refused =
        |error: anyhow::Error| HealError::Hold(format!("{error:#}. Then run `sitemend bugs retry {}`", bug.id));
    let document = own.as_ref().map(|(_, document)| document);
    let mut bench = FixerWorkspace::set_up(&site.config, settings, tree, document, &commands).await.map_err(refused)?;
    bench.sandbox.ensure_usable(&bench.scratch.empty_copy()?).await.map_err(refused)?;
    for (name, value) in [
        ("SITEMEND_DOCUMENT", bench.scope.document.clone().unwrap_or_default()),
        ("SITEMEND_PAGE", bug.page.clone()),
        ("SITEMEND_URL", bug.url(site.config.url()).into()),
        ("SITEMEND_RULE", bug.rule.to_string()),
    ] {
        bench.sandbox.set_env(name, value);
    }
    let mut case = FixerTask::open(site, &healer.policy, settings, bench, bug, own).await?;
    if !case.is_reproduced() {
        return if credit_other_repairs(healer, bug)? {
            Ok(None)
        } else {
            Err(HealError::Hold(NOT_REPRODUCIBLE.into()))
        };
    }
    let worked = run_rounds::run(&mut case, &mut budget, bug).await;
    let (document, is_tree) = (case.document.take(), case.workspace.source_root.is_some());
    drop(case);
    if worked.is_err() {
        healer.gate.count_attempt(bug);
    }
    let (changes, VerifiedRepair { keys, document_text, removed_when_built }) = worked?;
    let (read, body) = match (document_text, document, changes.as_slice()) {
        (Some(text), Some(document), [changed]) => {
            // The copy was made a moment after the document was read.
            let copied = std::path::Path::new(&changed.path);
            let is_current = !is_tree || same_text(copied, changed.before.as_deref(), document.text());
            is_current.then_some((document, DocumentBody::Text(text))).ok_or(HealError::Conflict)?
        }
        _ => as_file_set(healer, bug, &changes).await?,
    };
    let kept = KeptRepair { document: read.id.clone(), body, keys, removed_when_built };
    Ok(Some((read, kept)))
}

/// One template is a bug on every page that uses it, and its first repair has mended them all.
fn credit_other_repairs(healer: &Healer, bug: &mut Bug) -> Result<bool, HealError> {
    let mut shared = healer.ledger.standing_repairs()?;
    let since = healer.gate.now() - DAY;
    shared.retain(|write| write.bug != bug.id && write.at > since && matches!(write.document, DocumentId::Files(_)));
    let mut credited = false;
    for tracked in bug.occurrences.iter_mut().filter(|tracked| tracked.fate == OccurrenceState::Open) {
        if let Some(write) = shared.iter().rfind(|write| write.keys.contains(&tracked.key)) {
            (tracked.fate, tracked.repairs, credited) =
                (OccurrenceState::Written(write.at), tracked.repairs.max(1), true);
        }
    }
    Ok(credited)
}

fn same_text(name: &std::path::Path, bytes: Option<&[u8]>, text: &str) -> bool {
    use sitemend_stores::files::{SourceFile, SourceFormat};
    let decoded =
        SourceFormat::of(name).zip(bytes).and_then(|(format, bytes)| SourceFile::decode(name, format, bytes).ok());
    decoded.is_some_and(|source| source.text() == text)
}

/// The changed files as one document, if the store still holds what was copied.
async fn as_file_set(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    changes: &[ChangedFile],
) -> Result<(StoredDocument, DocumentBody), HealError> {
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    let before: FileSet = changes.iter().map(|one| (one.path.clone(), one.before.as_ref().map(text))).collect();
    let after = DocumentBody::Files(changes.iter().map(|one| (one.path.clone(), Some(text(&one.after)))).collect());
    let read = healer.gate.document(DocumentId::of_files(&before)).read(bug).await?;
    if read.body == DocumentBody::Files(before) { Ok((read, after)) } else { Err(HealError::Conflict) }
}

/// The public page and the document behind it, or why there is none.
async fn own_document(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
) -> Result<Result<(Page, StoredDocument), String>, HealError> {
    let site = healer.site;
    let public = match site.read_page(&bug.url(site.config.url()), bug.needs_rendering()).await {
        Ok(public) if same_page(public.name(), &bug.page) => public,
        Ok(public) => return Ok(Err(format!("the page redirects to {}", public.name()))),
        Err(PageReadError::Unreachable(why)) => {
            return Err(HealError::Unavailable(format!("the page cannot be read: {why}")));
        }
        Err(why) => return Ok(Err(format!("the page cannot be read: {why}"))),
    };
    match healer.gate.locate(&public).await {
        Ok(id) => Ok(Ok((public, healer.gate.document(id).read(bug).await?))),
        Err(HealError::Hold(why)) => Ok(Err(why)),
        Err(stop) => Err(stop),
    }
}

/// The `[[health]]` checks whose failure is part of the bug.
fn failed_health_checks<'c>(config: &'c Config, bug: &Bug) -> Vec<&'c HealthCommand> {
    let has_failed = |check: &&HealthCommand| {
        final_status::occurrences_to_repair(bug).any(|tracked| tracked.key == check.occurrence_key())
    };
    config.health.iter().filter(|check| check.page.0 == bug.page).filter(has_failed).collect()
}
