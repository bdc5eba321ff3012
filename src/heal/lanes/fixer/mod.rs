//! The `command` lane: hands a bug to the user's own fixer in a scratch copy, and trusts nothing that it says.
//!
//! `workspace` makes the copy and its sandbox. `reproduction` shows the bug in the unchanged copy. `run_rounds` runs
//! the fixer until `verification` accepts its work. `proposal` then sends the result through the write gate.
//! `tool_socket` serves a running fixer its MCP tools, and `agent_edit` judges an edit that came with no copy.
//!
//! A dead link may be given a living address at once. It may be removed only where sitemend itself would remove it;
//! otherwise nothing is written, and the bug waits or is held. A script or a frame gets a new address only from
//! `[redirects]` or a person. No fixer runs for a dead link during an outage.
//!
//! All the files of a repair are one write: one diff, one undo record and, in git, one commit. In `review` mode the
//! diff is kept, and an approval writes exactly that. A dry run does not start the fixer, and an interrupt stops it at
//! once. A template's repair heals the same bug on its other pages with no further run. A folder's files cannot be
//! replaced in one step. After a kill between two, the next run rolls the write back and holds the bug.

pub(super) mod agent_edit;
mod daily_budget;
mod final_status;
mod proposal;
mod rejection;
mod repair_subject;
mod reproduction;
mod run_rounds;
pub(crate) mod tool_socket;
mod trial_build;
mod verification;
mod workspace;

use std::path::Path;

use sitemend_audit::PageReadError;
use sitemend_base::document::{DocumentBody, DocumentId, FileSet};
use sitemend_base::error::UserError;
use sitemend_config::fixer::FixerConfig;
use sitemend_ledger::{Bug, BugStatus, KeptRepair, OccurrenceState};
use sitemend_page::Page;
use sitemend_stores::StoredDocument;
use sitemend_stores::files::{SourceFile, SourceFormat};

use self::daily_budget::FixerBudget;
use self::final_status::occurrences_to_repair;
use self::proposal::{FixerRepair, propose, reuse_proposed_repair};
use self::reproduction::{FixerTask, failed_health_checks};
use self::tool_socket::ToolSocket;
use self::verification::VerifiedRepair;
use self::workspace::FixerWorkspace;
use self::workspace::copy_differences::ChangedFile;
use super::post::dead_link_facts::LinkRemedies;
use super::{LaneContext, LaneOutcome, LaneResult};
use crate::addresses::same_page;
use crate::bug_page::read_public_page;
use crate::error::{Explanation, HealError, HealResult};
use crate::write_gate::{DAY, GateOutcome};

pub(super) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let site = context.site;
    let Some(settings) = &site.config.fixer else {
        let help = "Add a [fixer] section, or repair the page by hand";
        return Err(HealError::hold("the config sends this bug to a fixer, and names none", help));
    };
    if settings.verify.is_none() {
        return Err(HealError::hold("the fixer is not run, as [fixer] has no `verify` to check its work", "Add one"));
    }
    let written = Ok(LaneOutcome::Written(LinkRemedies::default()));
    final_status::refresh_occurrences(context, bug).await?;
    if occurrences_to_repair(bug).next().is_none() {
        return if context.gate.is_dry_run() { final_status::conclude(bug, context.gate.now()) } else { written };
    }
    for tracked in occurrences_to_repair(bug).filter(|tracked| context.policy.covers(bug, tracked)) {
        if let Some(obstacle) = context.policy.obstacle(bug, tracked) {
            return Err(obstacle.into());
        }
    }
    context.gate.ensure_attempts_left(bug)?;
    // A fixer may cost money, and a dry run could not keep count.
    let action = format!("hand the bug to `{}`", settings.command.program());
    if context.gate.is_dry_run()
        && let GateOutcome::Deferred(deferral) = context.gate.permit_action(bug, &action)?
    {
        return Ok(LaneOutcome::Deferred(deferral));
    }
    let (read, kept) = match reuse_proposed_repair(context, bug).await? {
        Some(shown) => shown,
        None => {
            // Nothing has been written yet, so an exit need not wait for a slow fixer.
            let stop = context.stop.clone();
            match stop.run_until_cancelled(obtain_verified_repair(context, settings, bug)).await.transpose()? {
                Some(Some(verified)) => verified,
                Some(None) => return written,
                None => return Ok(LaneOutcome::Finished(BugStatus::Todo, "the fixer was interrupted")),
            }
        }
    };
    propose(context, bug, (read, kept)).await
}

/// Judges the public page, after the run's writes are published.
pub(super) async fn confirm(context: &LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    final_status::refresh_occurrences(context, bug).await?;
    final_status::conclude(bug, context.gate.now())
}

/// Gets a verified repair from the fixer. Returns None if another bug's repair has done the work.
async fn obtain_verified_repair(
    context: &mut LaneContext<'_>,
    settings: &FixerConfig,
    bug: &mut Bug,
) -> HealResult<Option<FixerRepair>> {
    let site = context.site;
    let mut budget = FixerBudget::open(site, settings)?;
    budget.time_allowed()?;
    let own = own_document(context, bug).await?;
    let tree = context.gate.tree().await?;
    let own = match own {
        Err(mut why) if tree.is_none() || settings.paths.written.is_empty() => {
            if tree.is_some() {
                let help = "Name the files that the fixer may change in [fixer] `paths`.";
                why = Explanation::of(UserError::new(why, help));
            }
            return Err(HealError::Hold(why.context("the fixer has no document to work on")));
        }
        own => own.ok(),
    };
    let checks = failed_health_checks(&site.config, bug).into_iter().map(|check| &check.command);
    let commands: Vec<_> = [&settings.command].into_iter().chain(&settings.verify).chain(checks).collect();
    let refused = |error: anyhow::Error| HealError::hold(error, format!("Then run `sitemend bugs retry {}`", bug.id));
    let document = own.as_ref().map(|(_, document)| document);
    let mut workspace =
        FixerWorkspace::set_up(&site.config, settings, tree, document, &commands).await.map_err(refused)?;
    let sandbox = &mut workspace.sandbox;
    sandbox.ensure_usable(&workspace.scratch.empty_copy()?).await.map_err(refused)?;
    sandbox.set_env("SITEMEND_DOCUMENT", workspace.editable.document.clone().unwrap_or_default());
    sandbox.set_env("SITEMEND_PAGE", &bug.page);
    sandbox.set_env("SITEMEND_URL", bug.url(site.config.url()));
    sandbox.set_env("SITEMEND_RULE", bug.rule.to_string());
    let tools = context.tool_server.map(|server| ToolSocket::open(server, context.ledger, sandbox));
    let tools = tools.transpose().map_err(HealError::unavailable)?;
    let mut task = FixerTask::open(site, &context.policy, settings, workspace, bug, own).await?;
    if !task.is_reproduced() {
        if credit_other_repairs(context, bug)? {
            return Ok(None);
        }
        let cause = "the fixer is not run, as sitemend could not tell whether it had succeeded: the defect is not in the page's own document, nor in a file that [fixer] `paths` names, and no build of the copy shows it";
        return Err(HealError::hold(cause, "Add the template to `paths`, set `output`, or repair the page by hand"));
    }
    let result = run_rounds::run(&mut task, &mut budget, tools.as_ref(), bug).await;
    let (document, is_tree) = (task.subject.document.take(), task.workspace.source_root.is_some());
    drop(task);
    let (changes, verified) = result.inspect_err(|_| context.gate.count_attempt(bug))?;
    let (read, body) = match (verified.document_text, document, changes.as_slice()) {
        // The copy was made a moment after the document was read.
        (Some(_), Some(document), [changed]) if is_tree && !had_text(changed, document.text()) => {
            return Err(HealError::Conflict);
        }
        (Some(text), Some(document), [_]) => (document, DocumentBody::Text(text)),
        _ => as_file_set(context, bug, &changes).await?,
    };
    let VerifiedRepair { keys, removed_when_built, .. } = verified;
    let kept = KeptRepair { document: read.id.clone(), body, keys, removed_when_built, is_agent_edit: false };
    Ok(Some((read, kept)))
}

/// Marks the occurrences as written that another bug's recent repair has mended, and returns whether there were any.
/// One template is a bug on every page that uses it, and its first repair mends them all.
fn credit_other_repairs(context: &LaneContext, bug: &mut Bug) -> HealResult<bool> {
    let mut shared = context.ledger.standing_repairs()?;
    let since = context.gate.now() - DAY;
    shared.retain(|write| write.bug != bug.id && write.at > since && matches!(write.document, DocumentId::Files(_)));
    let mut is_credited = false;
    for tracked in bug.occurrences.iter_mut().filter(|tracked| tracked.fate == OccurrenceState::Open) {
        if let Some(write) = shared.iter().rfind(|write| write.keys.contains(&tracked.key)) {
            (tracked.fate, tracked.repairs) = (OccurrenceState::Written(write.at), tracked.repairs.max(1));
            is_credited = true;
        }
    }
    Ok(is_credited)
}

/// Whether the file held this text before the fixer changed it.
fn had_text(changed: &ChangedFile, text: &str) -> bool {
    let path = Path::new(&changed.path);
    let (Some(format), Some(bytes)) = (SourceFormat::of(path), &changed.before) else { return false };
    SourceFile::decode(path, format, bytes).is_ok_and(|source| source.text() == text)
}

/// Returns the changed files as one document, if the store still holds what was copied.
async fn as_file_set(
    context: &LaneContext<'_>,
    bug: &mut Bug,
    changes: &[ChangedFile],
) -> HealResult<(StoredDocument, DocumentBody)> {
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    let before: FileSet = changes.iter().map(|one| (one.path.clone(), one.before.as_ref().map(text))).collect();
    let after = DocumentBody::Files(changes.iter().map(|one| (one.path.clone(), Some(text(&one.after)))).collect());
    let read = context.gate.read(&DocumentId::of_files(&before), bug).await?;
    if read.body == DocumentBody::Files(before) { Ok((read, after)) } else { Err(HealError::Conflict) }
}

/// Returns the public page and the document behind it, or why there is none.
async fn own_document(
    context: &LaneContext<'_>,
    bug: &mut Bug,
) -> HealResult<Result<(Page, StoredDocument), Explanation>> {
    let public = match read_public_page(context.site, bug).await {
        Ok(public) if same_page(public.name(), &bug.page) => public,
        Ok(public) => return Ok(Err(format!("the page redirects to {}", public.name()).into())),
        Err(PageReadError::Unreachable(why)) => {
            return Err(HealError::Unavailable(format!("the page cannot be read: {why}")));
        }
        Err(why) => return Ok(Err(format!("the page cannot be read: {why}").into())),
    };
    match context.gate.locate(&public).await {
        Err(HealError::Hold(why)) => Ok(Err(why)),
        id => Ok(Ok((public, context.gate.read(&id?, bug).await?))),
    }
}
