//! The post lane's work on a bug that holds link tasks: a person's `replace`, or removed links that answer again.
//!
//! `edits` finds what each task changes in the document, and `public_page` sees the changes arrive.

pub(crate) mod edits;
mod public_page;

use sitemend_base::url_passwords::mask;
use sitemend_base::wording::{short_address, shorten};
use sitemend_config::heal::{Lane, LaneConfig};
use sitemend_ledger::{Bug, BugStatus, ManualOverride, OccurrenceState, TrackedOccurrence};
use sitemend_page::edit::Edit;
use sitemend_page::text::collapse;
use sitemend_page::{Page, excerpt_with_context};

use super::dead_link_facts::LinkRemedies;
use super::final_status::wait_or_hold;
use super::{FramedSource, LocatedPage, find_editable_document, read_source};
use crate::bug_page::is_written;
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::lanes::{AWAITING_DEPLOY, DEPLOY_OVERDUE, LaneContext, LaneOutcome, LaneResult, close_bug};
use crate::write_gate::policy::link_tasks::LinkTaskDecision;
use crate::write_gate::{DAY, GateOutcome, ProposedRepair};

/// What can be written for a bug's tasks, and why the others cannot.
#[derive(Default)]
struct LinkTaskPlan {
    /// The edits of each task, by its key.
    ready: Vec<(String, Vec<Edit>)>,
    /// The same, for the tasks that a person must approve whatever the mode.
    doubted: Vec<(String, Vec<Edit>)>,
    obstacles: Vec<(String, RepairObstacle)>,
}

pub(crate) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    ensure_page_is_not_held(context, bug)?;
    bug.seen = context.gate.now();
    let located = find_editable_document(context, bug).await?;
    match try_to_write(context, bug, &located).await {
        Err(HealError::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            try_to_write(context, bug, &located).await
        }
        result => result,
    }
}

/// Judges the public page once the run's writes are published, and turns to what is left.
pub(crate) async fn confirm(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let located = find_editable_document(context, bug).await?;
    let source = read_source(context, bug, &located).await?;
    public_page::settle_written_tasks(context, bug, &located.public, &source.page).await?;
    let plan = make_plan(context, bug, &source).await?;
    let is_approved = bug.proposal.as_ref().is_some_and(|proposal| proposal.approved);
    if !plan.ready.is_empty() || !plan.doubted.is_empty() && is_approved {
        return Ok(LaneOutcome::Finished(BugStatus::Todo, "a link is left for the next run"));
    }
    if plan.doubted.is_empty() {
        return conclude(context, bug, plan.obstacles);
    }
    // The gate only shows these, so nothing is written after the run has published.
    propose(context, bug, &located, &source, plan.doubted).await
}

/// Says why a person must approve the bug's diff whatever the mode, and how to say yes or no. None if nothing is in doubt.
pub(crate) fn review_reason(bug: &Bug, keys: &[String]) -> Option<String> {
    let mut lines = Vec::new();
    for task in bug.link_tasks(keys) {
        let address = shorten(task.new.as_str(), 200);
        lines.extend(task.doubt.as_ref().map(|doubt| format!("{address} answers again, but {doubt}.")));
    }
    let answers =
        format!("If it is the same page: sitemend bugs approve {0}\nIf it is not: sitemend bugs ignore {0}", bug.id);
    (!lines.is_empty()).then(|| format!("{}\n{answers}", lines.join("\n")))
}

/// Fails if a `[[lane]]` keeps every rule's repairs off the page.
fn ensure_page_is_not_held(context: &LaneContext<'_>, bug: &Bug) -> HealResult<()> {
    let config = &context.site.config;
    let names_page =
        |lane: &&LaneConfig| lane.rules.is_empty() && lane.pages.is_empty_or_matches(&bug.url(config.url()));
    if config.lanes.iter().find(names_page).is_some_and(|lane| lane.name == Lane::Hold && !lane.pages.is_empty()) {
        return Err(HealError::hold("a [[lane]] holds this page", "Change its link by hand"));
    }
    Ok(())
}

async fn try_to_write(context: &mut LaneContext<'_>, bug: &mut Bug, located: &LocatedPage) -> LaneResult {
    let source = read_source(context, bug, located).await?;
    let plan = make_plan(context, bug, &source).await?;
    // What needs no person does not wait for one.
    let tasks = if plan.ready.is_empty() { plan.doubted } else { plan.ready };
    if !tasks.is_empty() {
        return propose(context, bug, located, &source, tasks).await;
    }
    if bug.present_occurrences().any(is_written) && !context.gate.is_dry_run() {
        return Ok(LaneOutcome::Written(LinkRemedies::default()));
    }
    conclude(context, bug, plan.obstacles)
}

/// Plans each open task. One that has nothing left to change is closed, and one that has lapsed is dropped.
async fn make_plan(context: &mut LaneContext<'_>, bug: &mut Bug, source: &FramedSource) -> HealResult<LinkTaskPlan> {
    context.policy.forget_remedies();
    let mut plan = LinkTaskPlan::default();
    let is_open = |tracked: &&TrackedOccurrence| tracked.fate == OccurrenceState::Open && !tracked.is_set_aside();
    for mut tracked in bug.occurrences.iter().filter(is_open).cloned().collect::<Vec<_>>() {
        if let Some(obstacle) = context.policy.obstacle(bug, &tracked) {
            plan.obstacles.push((tracked.key, obstacle));
            continue;
        }
        let (key, Some(mut task)) = (tracked.key.clone(), tracked.task.take()) else { continue };
        let name = shorten(short_address(&key, context.site.config.url().as_str()), 200);
        match edits::of_task(context, &key, &mut task, source)? {
            Err(why) => plan.obstacles.push((key.clone(), RepairObstacle::hold(why, "Change it by hand"))),
            Ok(edits) if edits.is_empty() => {
                bug.note(format!("{name}: the document no longer has that link, or its words"));
                task.is_abandoned = true;
            }
            Ok(edits) => {
                if !task.removals.is_empty() {
                    place_at(&mut tracked, &source.page, edits[0].span.start);
                }
                let decision = if bug.rule.holds_replacements() {
                    tracked.order = Some(ManualOverride::Retarget(task.new.clone()));
                    context.policy.decide_replacement(&key, &task).await
                } else {
                    context.policy.decide_restoration(&key, &mut task, &source.document).await?
                };
                match decision {
                    LinkTaskDecision::Write if task.doubt.is_some() => plan.doubted.push((key.clone(), edits)),
                    LinkTaskDecision::Write => plan.ready.push((key.clone(), edits)),
                    LinkTaskDecision::Keep(obstacle) => plan.obstacles.push((key.clone(), obstacle)),
                    LinkTaskDecision::Lapsed(why) => {
                        bug.note(format!("{name} is not restored after all: {why}"));
                        tracked.mark_gone();
                    }
                }
            }
        }
        if task.is_abandoned {
            tracked.mark_gone();
        }
        tracked.task = Some(task);
        if let Some(known) = bug.occurrences.iter_mut().find(|known| known.key == key) {
            *known = tracked;
        }
    }
    Ok(plan)
}

/// Gives a removed link's occurrence the position and the words at an offset of the source.
fn place_at(tracked: &mut TrackedOccurrence, page: &Page, offset: usize) {
    let mut letters = page.text.char_indices().map(|(at, _)| at);
    let shown_at = letters.find(|at| page.text.source_offset(*at) >= offset).unwrap_or(page.text.len());
    (tracked.line, tracked.column) = page.line_and_column(offset);
    tracked.excerpt = mask(&excerpt_with_context(&page.text, shown_at..shown_at)).into_owned();
}

async fn propose(
    context: &mut LaneContext<'_>,
    bug: &mut Bug,
    located: &LocatedPage,
    source: &FramedSource,
    tasks: Vec<(String, Vec<Edit>)>,
) -> LaneResult {
    let (keys, edits): (Vec<String>, Vec<Vec<Edit>>) = tasks.into_iter().unzip();
    let refusal = |why: &str| HealError::hold(why, "Change the links by hand");
    let change = edits::combined(&source.page.source, edits.concat()).ok_or_else(|| refusal("the edits overlap"))?;
    if !source.with_text(&change.after).is_ok_and(|after| collapse(&after.text) == collapse(&source.page.text)) {
        return Err(refusal("the edits would change the words on the page"));
    }
    public_page::count_links(bug, &keys, &located.public);
    let repair = ProposedRepair {
        read: &source.document,
        change: DocumentChange::Text(change),
        keys,
        public: Some(&located.public),
        is_rendered: located.is_rendered,
        removed_when_built: &[],
    };
    Ok(match context.gate.repair(&mut context.policy, bug, repair).await? {
        GateOutcome::Passed => LaneOutcome::Written(LinkRemedies::default()),
        GateOutcome::Deferred(deferral) => LaneOutcome::Deferred(deferral),
    })
}

/// Closes the bug, or says what it waits for.
fn conclude(context: &LaneContext<'_>, bug: &Bug, mut left: Vec<(String, RepairObstacle)>) -> LaneResult {
    let now = context.gate.now();
    for tracked in bug.present_occurrences().filter(|tracked| !tracked.is_set_aside()) {
        if let OccurrenceState::Written(at) = tracked.fate {
            // No sweep closes this bug, so it stays in the pool however late the deploy is.
            let (why, until) = if now < at + DAY { (AWAITING_DEPLOY, at + DAY) } else { (DEPLOY_OVERDUE, now + DAY) };
            left.push((tracked.key.clone(), RepairObstacle::Wait(why.into(), Some(until))));
        }
    }
    if left.is_empty() {
        let is_all_set_aside =
            bug.present_occurrences().next().is_some() && bug.occurrences.iter().all(|one| one.repairs == 0);
        return Ok(close_bug(bug, is_all_set_aside, "no link was left to change"));
    }
    Err(wait_or_hold(context.site, bug, &left))
}
