//! Sends a repair that has passed the fixer's checks to the write gate, and keeps it if it must wait for approval.

use sitemend_base::fingerprint::digest;
use sitemend_ledger::{Bug, KeptRepair, ProposedWrite};
use sitemend_stores::StoredDocument;

use crate::addresses::same_page;
use crate::bug_page::read_public_page;
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult};
use crate::lanes::post::dead_link_facts::LinkRemedies;
use crate::lanes::{LaneContext, LaneOutcome, LaneResult};
use crate::write_gate::{Deferral, GateOutcome, ProposedRepair};

/// A document as it was read, and what the fixer's work makes of it.
pub(super) type FixerRepair = (StoredDocument, KeptRepair);

/// Returns the repair that a person was shown, if its source is still the same. A fixer need not do the same twice.
pub(super) async fn reuse_proposed_repair(context: &LaneContext<'_>, bug: &mut Bug) -> HealResult<Option<FixerRepair>> {
    let Some(ProposedWrite { from, kept: Some(kept), .. }) = bug.proposal.clone() else { return Ok(None) };
    let read = context.gate.read(&kept.document, bug).await?;
    Ok((digest(&read.body.hashed_form()) == from).then_some((read, *kept)))
}

pub(super) async fn propose(context: &mut LaneContext<'_>, bug: &mut Bug, (read, kept): FixerRepair) -> LaneResult {
    let public = read_public_page(context.site, bug).await.ok();
    let repair = ProposedRepair {
        read: &read,
        change: DocumentChange::between(&read.body, &kept.body).ok_or(HealError::Conflict)?,
        keys: kept.keys.clone(),
        public: public.as_ref().filter(|public| same_page(public.name(), &bug.page)),
        is_rendered: bug.needs_rendering(),
        removed_when_built: &kept.removed_when_built,
        added_redirects: Vec::new(),
    };
    let outcome = context.gate.repair(&mut context.policy, bug, repair).await;
    // The fixer's run is spent, and a wait must not bring another at every turn.
    if matches!(outcome, Err(HealError::Wait(..))) {
        context.gate.count_attempt(bug);
    }
    let GateOutcome::Deferred(mut deferral) = outcome? else {
        return Ok(LaneOutcome::Written(LinkRemedies::default()));
    };
    if let Deferral::NeedsApproval(proposal) = &mut deferral {
        proposal.kept = Some(Box::new(kept));
    }
    Ok(LaneOutcome::Deferred(deferral))
}
