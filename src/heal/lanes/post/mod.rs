//! The post lane: one write to the one document behind the page, with every edit that can be proven.

pub(crate) mod dead_link_facts;
mod edit_plan;
mod final_status;
pub(crate) mod link_tasks;

use std::collections::BTreeSet;

use sitemend_audit::PageReadError;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, OccurrenceState, TrackedOccurrence, WriteRecord, WriteState};
use sitemend_page::{Page, UnreadablePage};
use sitemend_rules::findings::Occurrence;
use sitemend_stores::StoredDocument;

use self::dead_link_facts::LinkRemedies;
use self::edit_plan::EditPlan;
use super::{LaneContext, LaneOutcome, LaneResult};
use crate::addresses::same_page;
use crate::bug_page::{is_written, read_public_page};
use crate::document_change::DocumentChange;
use crate::error::{Explanation, HealError, HealResult};
use crate::source_parsing::ThemeFrame;
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::{DAY, GateOutcome, ProposedRepair};

/// A bug's public page, and the id of the document behind it.
struct LocatedPage {
    public: Page,
    /// Whether the page was read in Chrome.
    is_rendered: bool,
    id: DocumentId,
}

/// A stored document, parsed within the elements that the theme puts around it.
struct FramedSource {
    document: StoredDocument,
    page: Page,
    frame: ThemeFrame,
}

impl FramedSource {
    /// Parses the same document with another text.
    fn with_text(&self, text: &str) -> Result<Page, UnreadablePage> {
        self.frame.parse(&self.page.url, text, self.page.syntax)
    }
}

pub(crate) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let located = find_editable_document(context, bug).await?;
    match repair(context, bug, &located).await {
        Err(HealError::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            context.policy.forget_remedies();
            repair(context, bug, &located).await
        }
        result => result,
    }
}

/// Judges the source and the public page again, after the run's writes are published.
pub(crate) async fn confirm(context: &LaneContext<'_>, bug: &mut Bug, mut remedies: LinkRemedies) -> LaneResult {
    let located = find_editable_document(context, bug).await?;
    let source = read_source(context, bug, &located).await?;
    remedies.add_spellings(bug, &source.page);
    let shown = refresh_occurrences(context, bug, &located.public, &remedies).await?;
    let plan = EditPlan::make(context, bug, &source, &located.public, &remedies)?;
    final_status::conclude(context.site, bug, &shown, plan)
}

async fn repair(context: &mut LaneContext<'_>, bug: &mut Bug, located: &LocatedPage) -> LaneResult {
    let LocatedPage { ref public, is_rendered, ref id } = *located;
    let source = read_source(context, bug, located).await?;
    let remedies = LinkRemedies::decide(&mut context.policy, bug, &source).await?;
    let mut plan = EditPlan::make(context, bug, &source, public, &remedies)?;
    credit_other_repairs(context, bug, &source, &remedies, &plan)?;
    let shown = refresh_occurrences(context, bug, public, &remedies).await?;
    let Some(change) = plan.change.take() else {
        // The run may yet publish, purge a cache, or roll back the other repair that has mended this bug too.
        let is_unchecked =
            |write: &WriteRecord| write.document == *id && write.unchecked && Some(write.run) == context.gate.run_id();
        let is_awaited = bug.present_occurrences().any(is_written) || !context.ledger.writes(is_unchecked)?.is_empty();
        if is_awaited && !context.gate.is_dry_run() {
            return Ok(LaneOutcome::Written(remedies));
        }
        return final_status::conclude(context.site, bug, &shown, plan);
    };
    let (change, keys) = (DocumentChange::Text(change), repaired_keys(&context.policy, bug, &plan));
    for occurrence in &plan.repaired {
        if bug.occurrence(&occurrence.key).is_none() {
            bug.occurrences.push(TrackedOccurrence::new(occurrence));
        }
    }
    let read = &source.document;
    let repair = ProposedRepair { read, change, keys, public: Some(public), is_rendered, removed_when_built: &[] };
    Ok(match context.gate.repair(&mut context.policy, bug, repair).await? {
        GateOutcome::Passed => LaneOutcome::Written(remedies),
        GateOutcome::Deferred(deferral) => LaneOutcome::Deferred(deferral),
    })
}

fn repaired_keys(policy: &WritePolicy, bug: &Bug, plan: &EditPlan) -> Vec<String> {
    let mut keys: BTreeSet<String> = plan.repaired.iter().map(|occurrence| occurrence.key.clone()).collect();
    // A CMS may show a text otherwise than it stores it, with other quotes or dashes. Then the keys differ.
    if keys.iter().any(|key| !bug.occurrence(key).is_some_and(TrackedOccurrence::is_present)) {
        for tracked in bug.present_occurrences() {
            if tracked.target.is_none() && policy.obstacle(bug, tracked).is_none() && !plan.keys.contains(&tracked.key)
            {
                keys.insert(tracked.key.clone());
            }
        }
    }
    keys.into_iter().collect()
}

/// Returns the bug's public page and the id of the document behind it. A page that seems gone or foreign may be an
/// outage's doing, which must hold no bug for good, so the site's health is checked then.
async fn find_editable_document(context: &LaneContext<'_>, bug: &mut Bug) -> HealResult<LocatedPage> {
    let found = find_document(context, bug).await;
    if matches!(found, Err(HealError::Hold(_) | HealError::Wait(..))) {
        context.policy.ensure_healthy().await?;
    }
    if matches!(found, Err(HealError::Hold(_))) {
        bug.lane = Some(Lane::Hold);
        bug.note("lane: hold, as the page is not one document that sitemend may edit");
    }
    found
}

async fn find_document(context: &LaneContext<'_>, bug: &Bug) -> HealResult<LocatedPage> {
    let public = read_public_page(context.site, bug).await.map_err(|error| match error {
        PageReadError::Gone(why) => {
            HealError::wait(Explanation::new(format!("the page is gone ({why})"), "The next sweep resolves the bug"))
        }
        PageReadError::Failed(why) | PageReadError::ServerError(why) => {
            HealError::wait(format!("the public page cannot be read: {why}"))
        }
        PageReadError::Unreachable(why) => HealError::Unavailable(format!("the public page cannot be read: {why}")),
    })?;
    if !same_page(public.name(), &bug.page) {
        return Err(HealError::wait(format!("the page now redirects to {}", public.name())));
    }
    let id = context.gate.locate(&public).await?;
    Ok(LocatedPage { public, is_rendered: bug.needs_rendering(), id })
}

async fn read_source(context: &LaneContext<'_>, bug: &mut Bug, located: &LocatedPage) -> HealResult<FramedSource> {
    let document = context.gate.read(&located.id, bug).await?;
    let frame = ThemeFrame::of(&located.public, &context.site.config);
    let unreadable =
        |why| HealError::hold(format!("the stored source cannot be read: {why}"), "Repair the page by hand");
    let page = frame.parse(&located.public.url, document.text(), document.syntax).map_err(unreadable)?;
    Ok(FramedSource { document, page, frame })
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
    if !outcome.applied || bug.present_occurrences().any(|tracked| !shown.contains(&*tracked.key)) {
        context.policy.ensure_healthy().await?;
    }
    if !outcome.applied {
        let cause = "the rule no longer applies to the public page, so a repair could not be verified";
        return Err(HealError::hold(cause, "Check `[rules] content`, and the rule's `pages`"));
    }
    bug.observe(&outcome.occurrences, bug.needs_rendering());
    bug.occurrences.iter_mut().filter(|tracked| !shown.contains(&*tracked.key)).for_each(TrackedOccurrence::mark_gone);
    Ok(outcome.occurrences)
}

/// Marks the occurrences as written that another bug's recent write has repaired. One link can be two bugs, dead and
/// absolute, and the write that removes it repairs both.
fn credit_other_repairs(
    context: &LaneContext<'_>,
    bug: &mut Bug,
    source: &FramedSource,
    remedies: &LinkRemedies,
    plan: &EditPlan,
) -> HealResult<()> {
    let is_missing =
        |tracked: &TrackedOccurrence| tracked.fate == OccurrenceState::Open && !plan.keys.contains(&tracked.key);
    if !bug.occurrences.iter().any(is_missing) {
        return Ok(());
    }
    let id = &source.document.id;
    let since = context.gate.now() - DAY;
    let recent = context.ledger.writes(|write| {
        write.document == *id && write.bug != bug.id && write.state == WriteState::Made && write.at > since
    })?;
    for write in recent {
        let DocumentBody::Text(before) = context.ledger.undo_record(write.id)?.before else { continue };
        let Ok(before) = source.with_text(&before) else { continue };
        let had = context.site.rules.check_rule(&bug.rule, &before, &remedies.facts(context.site)).occurrences;
        for tracked in bug.occurrences.iter_mut().filter(|tracked| is_missing(tracked) && tracked.repairs == 0) {
            if had.iter().any(|occurrence| occurrence.key == tracked.key) {
                (tracked.fate, tracked.repairs) = (OccurrenceState::Written(write.at), 1);
            }
        }
    }
    Ok(())
}
