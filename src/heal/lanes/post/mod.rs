//! The post lane: one write to each place that holds the bug's occurrences, with every edit that can be proven.
//!
//! `sources` finds the places, `edit_plan` the edits for each, `proposals` sends them, and `final_status` judges.
//!
//! What is left is named in the bug's reason: a dead image, a theme's link, a listing's copy of a post. A listing's bug
//! is resolved once its post is repaired.
//!
//! A place that many pages show, such as a menu, is written once, and the other pages' bugs are healed by that write.
//! In review mode one bug has its diff, and the others wait. If you undo it, no other page's bug makes it again.
//!
//! While the source is right and the public page is not, the bug waits and nothing is written again. After a day it is
//! blocked with "purge, merge or deploy". An occurrence that returns to the source is repaired once more, and then
//! held.

pub(crate) mod dead_link_facts;
mod edit_plan;
mod final_status;
pub(crate) mod link_tasks;
mod other_repairs;
pub(crate) mod proposals;
pub(super) mod sources;

use std::collections::{BTreeMap, BTreeSet};

use sitemend_ledger::{Bug, TrackedOccurrence, WriteRecord};
use sitemend_page::Page;
use sitemend_page::editable_content::EditableContent;
use sitemend_rules::findings::Occurrence;

use self::dead_link_facts::LinkRemedies;
use self::edit_plan::EditPlan;
use self::other_repairs::{recent_repairs, shared_repair_of};
use self::proposals::PlaceWrites;
use self::sources::{PageSources, ShownOccurrence};
use super::{LaneContext, LaneOutcome, LaneResult};
use crate::bug_page::is_written;
use crate::error::{HealError, HealResult};
use crate::places::{DefectExtent, Sought};
use crate::write_gate::policy::WritePolicy;

pub(crate) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let mut page = PageSources::of_public_page(context, bug).await?;
    match Box::pin(repair(context, bug, &mut page)).await {
        Err(HealError::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            context.policy.forget_remedies();
            Box::pin(repair(context, bug, &mut page)).await
        }
        result => result,
    }
}

/// Judges the sources and the public page again, after the run's writes are published.
pub(crate) async fn confirm(context: &mut LaneContext<'_>, bug: &mut Bug, mut remedies: LinkRemedies) -> LaneResult {
    let mut page = PageSources::of_public_page(context, bug).await?;
    Box::pin(gather_sources(context, bug, &mut page)).await?;
    page.sources.iter().for_each(|source| remedies.add_spellings(bug, &source.page));
    let shown = refresh_occurrences(context, bug, &page.public, &remedies).await?;
    let plans = make_plans(context, bug, &page, &remedies)?;
    final_status::conclude(&context.policy, bug, &shown, &page, plans)
}

/// Whether the last day's writes to shared places have repaired all of the bug, so that it needs none of its own.
pub(crate) fn repaired_elsewhere(context: &LaneContext<'_>) -> anyhow::Result<impl Fn(&Bug) -> bool + use<>> {
    let recent = recent_repairs(context)?;
    Ok(move |bug: &Bug| {
        bug.present_occurrences().next().is_some()
            && bug.present_occurrences().all(|tracked| shared_repair_of(&recent, &tracked.key).is_some())
    })
}

async fn repair(context: &mut LaneContext<'_>, bug: &mut Bug, page: &mut PageSources) -> LaneResult {
    gather_sources(context, bug, page).await?;
    let remedies = LinkRemedies::decide(&mut context.policy, bug, &page.sources).await?;
    let mut plans = make_plans(context, bug, page, &remedies)?;
    for (source, plan) in page.sources.iter_mut().zip(&mut plans).filter(|(_, plan)| plan.change.is_some()) {
        if source.refresh(context, bug).await? {
            *plan = EditPlan::make(context, bug, source, &page.public, &remedies)?;
        }
    }
    let stored: BTreeSet<String> = plans.iter().flat_map(|plan| &plan.keys).cloned().collect();
    other_repairs::credit(context, bug, page, &remedies, |key| stored.contains(key))?;
    let shown = refresh_occurrences(context, bug, &page.public, &remedies).await?;
    let mut writes = PlaceWrites::default();
    for (position, plan) in plans.iter_mut().enumerate().filter(|(_, plan)| plan.change.is_some()) {
        // A store may have one version for a post's content, title and excerpt.
        if writes.has_written && page.sources[position].refresh(context, bug).await? {
            *plan = EditPlan::make(context, bug, &page.sources[position], &page.public, &remedies)?;
        }
        let (source, Some(change)) = (&page.sources[position], plan.change.take()) else { continue };
        let keys = repaired_keys(&context.policy, bug, plan, &stored);
        for occurrence in &plan.repaired {
            if bug.occurrence(&occurrence.key).is_none() {
                bug.occurrences.push(TrackedOccurrence::new(occurrence));
            }
        }
        writes.propose(context, bug, (page, source), change, keys).await?;
    }
    if let Some(deferral) = writes.finish()? {
        let mut left = Vec::new();
        for (source, plan) in page.sources.iter().zip(plans) {
            left.extend(plan.unrepaired.into_iter().map(|(key, obstacle)| (key, source.locate(obstacle))));
        }
        final_status::remember_obstacles(&context.policy, bug, page, &left);
        return Ok(LaneOutcome::Deferred(deferral));
    }
    // The run may yet publish, purge a cache, or roll back the other repair that has mended this bug too.
    let concerns_page = |write: &WriteRecord| {
        page.sources.iter().any(|source| source.document.id == write.document)
            || write.is_shared && write.keys.iter().any(|key| bug.occurrence(key).is_some())
    };
    let is_unchecked = |write: &WriteRecord| write.unchecked && Some(write.run) == context.gate.run_id();
    let is_awaited = writes.has_written
        || bug.present_occurrences().any(is_written)
        || !context.ledger.writes(|write| is_unchecked(write) && concerns_page(write))?.is_empty();
    if is_awaited && !context.gate.is_dry_run() {
        return Ok(LaneOutcome::Written(remedies));
    }
    final_status::conclude(&context.policy, bug, &shown, page, plans)
}

/// Reads the page's own document, unless shared places are known to explain the bug, and finds the other places.
pub(super) async fn gather_sources(
    context: &mut LaneContext<'_>,
    bug: &mut Bug,
    page: &mut PageSources,
) -> HealResult<()> {
    (page.sources, page.no_document) = (Vec::new(), None);
    let mut undecided = LinkRemedies::undecided(&context.policy, bug);
    let mut shown = Vec::new();
    for (key, found) in occurrences_by_key(context, bug, &page.public, &undecided) {
        if !bug.occurrence(&key).is_some_and(TrackedOccurrence::is_ignored) {
            let (sought, extent) =
                (Sought::of(&key, found[0].target.is_some()), extent_of(context, &page.public, &found));
            shown.push(ShownOccurrence { sought, key, count: found.len(), extent });
        }
    }
    let recent = recent_repairs(context)?;
    let is_mended_elsewhere = |tracked: &TrackedOccurrence| {
        shown.iter().any(|one| one.key == tracked.key) || shared_repair_of(&recent, &tracked.key).is_some()
    };
    let is_explained = |one: &ShownOccurrence| context.places.is_known_elsewhere(&page.public, &one.sought, one.count);
    let mut wanted =
        bug.occurrences.iter().filter(|one| (one.is_present() || one.repairs > 0) && !one.is_ignored()).peekable();
    let is_all_shared = wanted.peek().is_some()
        && wanted.all(is_mended_elsewhere)
        && shown.iter().all(is_explained)
        && !recent.iter().any(|write| write.bug == bug.id && write.place.is_none());
    if !is_all_shared {
        page.read_document(context, bug).await?;
    }
    // Another page's bug may have repaired an included file, under the address that the link has on that page.
    for id in page.included_among(recent.iter().map(|write| &write.document)) {
        page.read(context, bug, &id).await?;
    }
    let mut own = BTreeMap::new();
    if let Some(source) = page.shown_document() {
        undecided.add_spellings(bug, &source.page);
        own = occurrences_by_key(context, bug, &source.page, &undecided);
    }
    for one in &shown {
        page.find_places(context, bug, one, own.get(&one.key).map_or(0, Vec::len)).await?;
    }
    // A listing whose posts or menus have been repaired needs no document.
    let is_repaired = |one: &ShownOccurrence| {
        bug.occurrence(&one.key).is_some_and(is_written) || shared_repair_of(&recent, &one.key).is_some()
    };
    if shown.is_empty() || shown.iter().any(is_repaired) { Ok(()) } else { page.ensure_any(bug) }
}

/// Groups the occurrences of the bug's rule by their public key.
fn occurrences_by_key(
    context: &LaneContext<'_>,
    bug: &Bug,
    page: &Page,
    remedies: &LinkRemedies,
) -> BTreeMap<String, Vec<Occurrence>> {
    let mut by_key = BTreeMap::<String, Vec<Occurrence>>::new();
    for found in context.site.rules.check_rule(&bug.rule, page, &remedies.facts(context.site)).occurrences {
        by_key.entry(remedies.public_key(&found.key).to_owned()).or_default().push(found);
    }
    by_key
}

fn extent_of(context: &LaneContext<'_>, public: &Page, found: &[Occurrence]) -> DefectExtent {
    let content = EditableContent::of(public, context.site.config.rules.content.as_ref());
    let is_within = |one: &Occurrence| content.surrounds_position(public, (one.line, one.column));
    if found.iter().all(is_within) { DefectExtent::Content } else { DefectExtent::Anywhere }
}

fn make_plans(
    context: &LaneContext<'_>,
    bug: &Bug,
    page: &PageSources,
    remedies: &LinkRemedies,
) -> HealResult<Vec<EditPlan>> {
    page.sources.iter().map(|source| EditPlan::make(context, bug, source, &page.public, remedies)).collect()
}

/// `stored` are the keys that any of the page's sources has.
fn repaired_keys(policy: &WritePolicy, bug: &Bug, plan: &EditPlan, stored: &BTreeSet<String>) -> Vec<String> {
    let mut keys: BTreeSet<String> = plan.repaired.iter().map(|occurrence| occurrence.key.clone()).collect();
    // A CMS may show a text otherwise than it stores it, with other quotes or dashes. Then the keys differ.
    if keys.iter().any(|key| !bug.occurrence(key).is_some_and(TrackedOccurrence::is_present)) {
        for tracked in bug.present_occurrences() {
            if tracked.target.is_none() && policy.obstacle(bug, tracked).is_none() && !stored.contains(&tracked.key) {
                keys.insert(tracked.key.clone());
            }
        }
    }
    keys.into_iter().collect()
}

/// Brings the bug's occurrences up to date with the public page, and returns what that shows.
async fn refresh_occurrences(
    context: &LaneContext<'_>,
    bug: &mut Bug,
    public: &Page,
    remedies: &LinkRemedies,
) -> HealResult<Vec<Occurrence>> {
    let mut outcome = context.site.rules.check_rule(&bug.rule, public, &remedies.facts(context.site));
    context.site.redact(&mut outcome.occurrences);
    // One page alone cannot show that a value which must be unique now is.
    let shown: BTreeSet<&str> =
        outcome.occurrences.iter().chain(&outcome.claims).map(|occurrence| &*occurrence.key).collect();
    let vanished = Vec::from_iter(bug.present_occurrences().filter(|tracked| !shown.contains(&*tracked.key)));
    if !outcome.applied || vanished.iter().any(|tracked| tracked.repaired_by.is_none()) {
        context.policy.ensure_healthy().await?;
    } else if !vanished.is_empty() {
        context.policy.ensure_page_is_genuine(public).await?;
    }
    if !outcome.applied {
        let cause = "the rule no longer applies to the public page, so a repair could not be verified";
        return Err(HealError::hold(cause, "Check `[rules] content`, and the rule's `pages`"));
    }
    bug.observe(&outcome.occurrences, bug.needs_rendering());
    bug.occurrences.iter_mut().filter(|tracked| !shown.contains(&*tracked.key)).for_each(TrackedOccurrence::mark_gone);
    Ok(outcome.occurrences)
}
