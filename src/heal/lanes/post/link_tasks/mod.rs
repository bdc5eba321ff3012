//! The post lane's work on a bug that holds link tasks: a person's `replace`, or removed links that answer again.
//!
//! `edits` finds what each task changes in the document, and `public_page` sees the changes arrive.

pub(crate) mod edits;
mod public_page;

use sitemend_base::url_passwords::mask;
use sitemend_base::wording::{short_address, shorten};
use sitemend_ledger::{Bug, BugStatus, ManualOverride, OccurrenceState, TrackedOccurrence};
use sitemend_page::edit::Edit;
use sitemend_page::{Page, excerpt_with_context};

use super::dead_link_facts::LinkRemedies;
use super::final_status::wait_or_hold;
use super::proposals::PlaceWrites;
use super::sources::{PageSources, ShownOccurrence};
use crate::bug_page::is_written;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::lanes::{AWAITING_DEPLOY, DEPLOY_OVERDUE, LaneContext, LaneOutcome, LaneResult, close_bug, routing};
use crate::places::{DefectExtent, Sought};
use crate::write_gate::DAY;
use crate::write_gate::policy::link_tasks::LinkTaskDecision;

/// The edits of one task in one of the page's sources.
struct TaskEdits {
    key: String,
    /// An index into [`PageSources::sources`].
    source: usize,
    edits: Vec<Edit>,
}

/// What can be written for a bug's tasks, and why the others cannot.
#[derive(Default)]
struct LinkTaskPlan {
    ready: Vec<TaskEdits>,
    /// The tasks that a person must approve whatever the mode.
    doubted: Vec<TaskEdits>,
    obstacles: Vec<(String, RepairObstacle)>,
}

pub(crate) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    if !routing::allows_post_lane(context.site, &bug.rule, &bug.url(context.site.config.url())) {
        return Err(HealError::hold(
            "a [[lane]] entry of the config keeps sitemend off this page",
            "Change its link by hand",
        ));
    }
    bug.seen = context.gate.now();
    let mut page = PageSources::of_public_page(context, bug).await?;
    match Box::pin(try_to_write(context, bug, &mut page)).await {
        Err(HealError::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            Box::pin(try_to_write(context, bug, &mut page)).await
        }
        result => result,
    }
}

/// Judges the public page once the run's writes are published, and turns to what is left.
pub(crate) async fn confirm(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let mut page = PageSources::of_public_page(context, bug).await?;
    gather_sources(context, bug, &mut page).await?;
    public_page::settle_written_tasks(context, bug, &page).await?;
    let plan = make_plan(context, bug, &page).await?;
    let is_approved = bug.proposal.as_ref().is_some_and(|proposal| proposal.approved);
    if !plan.ready.is_empty() || !plan.doubted.is_empty() && is_approved {
        return Ok(LaneOutcome::Finished(BugStatus::Todo, "a link is left for the next run"));
    }
    if plan.doubted.is_empty() {
        return conclude(context, bug, plan.obstacles);
    }
    // The gate only shows these, so nothing is written after the run has published.
    propose(context, bug, &page, plan.doubted).await
}

/// Reads the page's own document, the places that hold its old links, and those that the bug's links were taken from or
/// written to.
async fn gather_sources(context: &mut LaneContext<'_>, bug: &mut Bug, page: &mut PageSources) -> HealResult<()> {
    (page.sources, page.no_document) = (Vec::new(), None);
    page.read_document(context, bug).await?;
    let present: Vec<TrackedOccurrence> =
        bug.present_occurrences().filter(|one| !one.is_set_aside()).cloned().collect();
    let removals = present.iter().flat_map(|one| &one.task).flat_map(|task| &task.removals);
    let removals: Vec<u64> = removals.map(|removal| removal.write).collect();
    let is_awaited = |key: &String| present.iter().any(|one| one.key == *key && is_written(one));
    let writes = context.ledger.writes(|write| {
        write.place.is_some()
            && (removals.contains(&write.id) || write.bug == bug.id && write.keys.iter().any(is_awaited))
    })?;
    for write in writes {
        match page.read(context, bug, &write.document).await {
            // The place has been deleted since.
            Err(HealError::Hold(_)) if bug.status != BugStatus::Blocked => {}
            read => read?,
        }
    }
    for tracked in present.iter().filter(|_| bug.rule.holds_replacements()) {
        let sought = Sought::of(&tracked.key, true);
        let own_count = page.shown_document().map_or(0, |source| sought.count_in(&source.page));
        let (key, count) = (tracked.key.clone(), sought.count_in(&page.public));
        let shown = ShownOccurrence { key, count, sought, extent: DefectExtent::Anywhere };
        page.find_places(context, bug, &shown, own_count).await?;
    }
    for source in page.sources.iter_mut().filter(|source| source.obstacle.is_none() && source.document.role.is_shared())
    {
        source.refresh(context, bug).await?;
    }
    page.ensure_any(bug)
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

async fn try_to_write(context: &mut LaneContext<'_>, bug: &mut Bug, page: &mut PageSources) -> LaneResult {
    gather_sources(context, bug, page).await?;
    let plan = make_plan(context, bug, page).await?;
    // What needs no person does not wait for one.
    let tasks = if plan.ready.is_empty() { plan.doubted } else { plan.ready };
    if !tasks.is_empty() {
        return propose(context, bug, page, tasks).await;
    }
    if bug.present_occurrences().any(is_written) && !context.gate.is_dry_run() {
        return Ok(LaneOutcome::Written(LinkRemedies::default()));
    }
    conclude(context, bug, plan.obstacles)
}

/// Plans each open task. One that has nothing left to change is closed, and one that has lapsed is dropped.
async fn make_plan(context: &mut LaneContext<'_>, bug: &mut Bug, page: &PageSources) -> HealResult<LinkTaskPlan> {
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
        let (mut found, obstacles) = (Vec::new(), plan.obstacles.len());
        for (index, source) in page.sources.iter().enumerate() {
            let edits = edits::of_task(context, &key, &mut task, source)?;
            let is_there =
                edits.as_ref().map_or(true, |edits| !edits.is_empty()) || source.suspected_keys.contains(&key);
            match (source.obstacle.clone(), edits) {
                _ if !is_there => {}
                (Some(obstacle), _) => plan.obstacles.push((key.clone(), source.locate(obstacle))),
                (_, Err(why)) => {
                    plan.obstacles.push((key.clone(), source.locate(RepairObstacle::hold(why, "Change it by hand"))));
                }
                (_, Ok(edits)) => found.push(TaskEdits { key: key.clone(), source: index, edits }),
            }
        }
        found.retain(|found| !found.edits.is_empty());
        match found.first() {
            None if plan.obstacles.len() > obstacles => {}
            None => {
                bug.note(format!("{name}: the document no longer has that link, or its words"));
                task.is_abandoned = true;
            }
            Some(first) => {
                let source = &page.sources[first.source];
                if !task.removals.is_empty() {
                    place_at(&mut tracked, &source.page, first.edits[0].span.start);
                }
                let decision = if bug.rule.holds_replacements() {
                    tracked.order = Some(ManualOverride::Retarget(task.new.clone()));
                    context.policy.decide_replacement(&key, &task).await
                } else {
                    context.policy.decide_restoration(&key, &mut task, &source.document).await?
                };
                match decision {
                    LinkTaskDecision::Write if task.doubt.is_some() => plan.doubted.append(&mut found),
                    LinkTaskDecision::Write => plan.ready.append(&mut found),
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
    page: &PageSources,
    tasks: Vec<TaskEdits>,
) -> LaneResult {
    let refusal = |why: &str| HealError::hold(why, "Change the links by hand");
    let mut writes = PlaceWrites::default();
    for (index, source) in page.sources.iter().enumerate() {
        let own = tasks.iter().filter(|task| task.source == index);
        let (keys, edits): (Vec<String>, Vec<Vec<Edit>>) =
            own.map(|task| (task.key.clone(), task.edits.clone())).unzip();
        if keys.is_empty() {
            continue;
        }
        let change =
            edits::combined(&source.page.source, edits.concat()).ok_or_else(|| refusal("the edits overlap"))?;
        if !source.with_text(&change.after).is_ok_and(|after| after.shown_words() == source.page.shown_words()) {
            return Err(refusal("the edits would change the words on the page"));
        }
        public_page::count_links(bug, &keys, &page.public);
        writes.propose(context, bug, (page, source), change, keys).await?;
    }
    Ok(writes.finish()?.map_or_else(|| LaneOutcome::Written(LinkRemedies::default()), LaneOutcome::Deferred))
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
