//! The post lane: one write to the one document behind the page, with every edit that can be proven.

mod edit_plan;
mod final_status;
mod link_remedies;

use std::collections::BTreeSet;

use sitemend_audit::PageReadError;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, OccurrenceState, TrackedOccurrence, WriteRecord, WriteState};
use sitemend_page::editable_content::{EditableContent, ThemeWrapper};
use sitemend_page::{Page, UnreadablePage};
use sitemend_rules::findings::Occurrence;
use sitemend_stores::StoredDocument;

use self::edit_plan::EditPlan;
pub use self::final_status::{AWAITING_DEPLOY, DEPLOY_OVERDUE};
pub use self::link_remedies::LinkRemedies;
use crate::addresses::same_page;
use crate::document_change::DocumentChange;
use crate::write_gate::{DAY, ProposedRepair};
use crate::{HealError, Healer, LaneOutcome};

/// A stored document, read within the elements that the theme puts around it.
pub struct FramedSource {
    page: Page,
    frame: Vec<ThemeWrapper>,
}

impl FramedSource {
    /// The same document with another text.
    fn with_text(&self, text: String) -> Result<Page, UnreadablePage> {
        Page::stored(self.page.url.clone(), text, self.page.syntax)?.wrapped_in(&self.frame)
    }
}

pub async fn heal(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
    let is_rendered = bug.needs_rendering();
    let (public, id) = find_editable_document(healer, bug).await?;
    match repair(healer, bug, &public, is_rendered, &id).await {
        Err(HealError::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            healer.policy.forget_remedies();
            repair(healer, bug, &public, is_rendered, &id).await
        }
        ended => ended,
    }
}

/// Judges the source and the public page again, after the run's writes are published.
pub async fn confirm(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    mut remedies: LinkRemedies,
) -> Result<LaneOutcome, HealError> {
    let (public, id) = find_editable_document(healer, bug).await?;
    let (_, source) = read_source(healer, bug, &public, &id).await?;
    remedies.add_spellings(bug, &source.page);
    let shown = refresh_occurrences(healer, bug, &public, &remedies).await?;
    let plan = EditPlan::make(healer, bug, &source, &public, &remedies)?;
    final_status::conclude(healer.site, bug, &shown, plan)
}

async fn repair(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    is_rendered: bool,
    id: &DocumentId,
) -> Result<LaneOutcome, HealError> {
    let (document, source) = read_source(healer, bug, public, id).await?;
    let remedies = LinkRemedies::decide(healer, bug, &document, &source.page).await?;
    let mut plan = EditPlan::make(healer, bug, &source, public, &remedies)?;
    credit_other_repairs(healer, bug, &document, &source, &remedies, &plan)?;
    let shown = refresh_occurrences(healer, bug, public, &remedies).await?;
    let Some(change) = plan.change.take() else {
        // The run may yet publish, purge a cache, or roll back the other repair that has mended this bug too.
        let is_unchecked =
            |write: &WriteRecord| write.document == *id && write.unchecked && Some(write.run) == healer.gate.run_id();
        let awaited = bug.present_occurrences().any(|tracked| matches!(tracked.fate, OccurrenceState::Written(_)))
            || !healer.ledger.writes(is_unchecked)?.is_empty();
        return match awaited && healer.gate.run_id().is_some() {
            true => Ok(LaneOutcome::Written(remedies)),
            false => final_status::conclude(healer.site, bug, &shown, plan),
        };
    };
    let mut keys: BTreeSet<String> = plan.repaired.iter().map(|occurrence| occurrence.key.clone()).collect();
    // A CMS may show a text otherwise than it stores it, with other quotes or dashes. Then the keys differ.
    if keys.iter().any(|key| !bug.occurrence(key).is_some_and(TrackedOccurrence::is_present)) {
        let unmatched = bug.present_occurrences().filter(|one| {
            one.target.is_none() && healer.policy.obstacle(bug, one).is_none() && !plan.keys.contains(&one.key)
        });
        keys.extend(unmatched.map(|tracked| tracked.key.clone()).collect::<Vec<_>>());
    }
    for occurrence in &plan.repaired {
        if bug.occurrence(&occurrence.key).is_none() {
            bug.occurrences.push(TrackedOccurrence::new(occurrence));
        }
    }
    let repair = ProposedRepair {
        change: DocumentChange::Text(change),
        keys: keys.into_iter().collect(),
        public: Some(public),
        is_rendered,
        removed_when_built: &[],
    };
    healer.gate.document(id.clone()).repair(&mut healer.policy, bug, &document, repair).await?;
    Ok(LaneOutcome::Written(remedies))
}

/// A page that seems gone or foreign may be an outage's doing, which must hold no bug for good.
async fn find_editable_document(healer: &Healer<'_>, bug: &mut Bug) -> Result<(Page, DocumentId), HealError> {
    let found = find_document(healer, bug).await;
    if matches!(found, Err(HealError::Hold(_) | HealError::Wait { .. })) {
        healer.policy.ensure_healthy().await?;
    }
    if matches!(found, Err(HealError::Hold(_))) {
        bug.lane = Some(Lane::Hold);
        bug.note("lane: hold, as the page is not one document that sitemend may edit");
    }
    found
}

async fn find_document(healer: &Healer<'_>, bug: &Bug) -> Result<(Page, DocumentId), HealError> {
    let site = healer.site;
    let public =
        site.read_page(&bug.url(site.config.url()), bug.needs_rendering()).await.map_err(|unread| match unread {
            PageReadError::Gone(why) => HealError::Wait {
                reason: format!("the page is gone ({why}). The next sweep resolves the bug"),
                until: None,
            },
            PageReadError::Failed(why) | PageReadError::ServerError(why) => {
                HealError::Wait { reason: format!("the public page cannot be read: {why}"), until: None }
            }
            PageReadError::Unreachable(why) => HealError::Unavailable(format!("the public page cannot be read: {why}")),
        })?;
    if !same_page(public.name(), &bug.page) {
        return Err(HealError::Wait { reason: format!("the page now redirects to {}", public.name()), until: None });
    }
    let id = healer.gate.locate(&public).await?;
    Ok((public, id))
}

async fn read_source(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    id: &DocumentId,
) -> Result<(StoredDocument, FramedSource), HealError> {
    let document = healer.gate.document(id.clone()).read(bug).await?;
    let frame = EditableContent::of(public, healer.site.config.rules.content.as_ref()).theme_wrappers();
    let page = Page::stored(public.url.clone(), document.text().into(), document.syntax)
        .and_then(|page| page.wrapped_in(&frame))
        .map_err(|why| HealError::Hold(format!("the stored source cannot be read: {why}. Repair the page by hand")))?;
    Ok((document, FramedSource { page, frame }))
}

/// Brings the bug's occurrences up to date with the public page, and returns what that shows.
async fn refresh_occurrences(
    healer: &Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    remedies: &LinkRemedies,
) -> Result<Vec<Occurrence>, HealError> {
    let mut outcome = healer.site.rules.check_rule(&bug.rule, public, &remedies.facts(healer.site));
    healer.site.redact(&mut outcome.occurrences);
    // One page alone cannot show that a value which must be unique now is.
    let shown: BTreeSet<&str> =
        outcome.occurrences.iter().chain(&outcome.claims).map(|occurrence| &*occurrence.key).collect();
    if !outcome.applied || bug.present_occurrences().any(|tracked| !shown.contains(&*tracked.key)) {
        healer.policy.ensure_healthy().await?;
    }
    if !outcome.applied {
        return Err(HealError::Hold("the rule no longer applies to the public page, so a repair could not be verified. Check `[rules] content`, and the rule's `pages`".into()));
    }
    bug.observe(&outcome.occurrences, bug.needs_rendering());
    bug.occurrences.iter_mut().filter(|tracked| !shown.contains(&*tracked.key)).for_each(TrackedOccurrence::mark_gone);
    Ok(outcome.occurrences)
}

/// One link can be two bugs: dead, and absolute. The write that removed it has repaired both.
fn credit_other_repairs(
    healer: &Healer<'_>,
    bug: &mut Bug,
    document: &StoredDocument,
    source: &FramedSource,
    remedies: &LinkRemedies,
    plan: &EditPlan,
) -> Result<(), HealError> {
    let is_missing =
        |tracked: &TrackedOccurrence| tracked.fate == OccurrenceState::Open && !plan.keys.contains(&tracked.key);
    if !bug.occurrences.iter().any(is_missing) {
        return Ok(());
    }
    let since = healer.gate.now() - DAY;
    let recent = healer.ledger.writes(|write| {
        write.document == document.id && write.bug != bug.id && write.state == WriteState::Made && write.at > since
    })?;
    for write in recent {
        let DocumentBody::Text(before) = healer.ledger.undo_record(write.id)?.before else { continue };
        let Ok(before) = source.with_text(before) else { continue };
        let had = healer.site.rules.check_rule(&bug.rule, &before, &remedies.facts(healer.site)).occurrences;
        for tracked in bug.occurrences.iter_mut().filter(|tracked| is_missing(tracked) && tracked.repairs == 0) {
            if had.iter().any(|occurrence| occurrence.key == tracked.key) {
                (tracked.fate, tracked.repairs) = (OccurrenceState::Written(write.at), 1);
            }
        }
    }
    Ok(())
}
