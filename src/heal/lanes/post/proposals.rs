//! Sends one bug's changes to the gate, one for each place, and joins what the gate only shows into one proposal.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_base::document::DocumentId;
use sitemend_config::Mode;
use sitemend_ledger::{Bug, BugStatus, Ledger, ProposedWrite};

use super::sources::{FramedSource, PageSources};
use crate::document_change::DocumentChange;
use crate::document_change::text::TextChange;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::lanes::LaneContext;
use crate::write_gate::{Deferral, GateOutcome, ProposedRepair};

/// The bug under which each change to a shared place is shown, by the place and the change's fingerprint. A menu on 400
/// pages gets one diff.
#[derive(Default)]
pub(crate) struct SharedProposals(Option<BTreeMap<(DocumentId, String), u64>>);

impl SharedProposals {
    fn all(&mut self, ledger: &Ledger) -> Result<&mut BTreeMap<(DocumentId, String), u64>> {
        if self.0.is_none() {
            let mut all = BTreeMap::new();
            for bug in ledger.bugs(|bug| bug.proposal.is_some())? {
                let writes = bug.proposal.into_iter().flat_map(|proposal| proposal.places);
                all.extend(writes.map(|write| ((write.document, write.fingerprint), bug.id)));
            }
            self.0 = Some(all);
        }
        Ok(self.0.get_or_insert_default())
    }
}

/// What has become of a bug's changes so far.
#[derive(Default)]
pub(super) struct PlaceWrites {
    pub has_written: bool,
    deferral: Option<Deferral>,
    /// Why one of the places was not written. The others still are.
    obstacle: Option<RepairObstacle>,
}

impl PlaceWrites {
    /// Proposes a change to one of the page's sources. Fails only if the bug's other places must not be tried either.
    pub(super) async fn propose(
        &mut self,
        context: &mut LaneContext<'_>,
        bug: &mut Bug,
        (page, source): (&PageSources, &FramedSource),
        change: TextChange,
        keys: Vec<String>,
    ) -> HealResult<()> {
        let (read, after) = (&source.document, change.after.clone());
        let shared = read.role.is_shared().then(|| (read.id.clone(), change.fingerprint()));
        let only_shows = context.gate.is_dry_run() || context.site.config.mode == Mode::Review;
        if let Some(shared) = shared.as_ref().filter(|_| only_shows)
            && let Some(other) = context.proposals.all(context.ledger)?.get(shared).filter(|other| **other != bug.id)
        {
            if context.gate.is_dry_run() {
                self.deferral.get_or_insert(Deferral::DryRun(ProposedWrite::default()));
            } else {
                let why = RepairObstacle::wait(format!("its repair awaits approval under bug {other}"));
                self.obstacle.get_or_insert(source.locate(why));
            }
            return Ok(());
        }
        let (public, is_rendered, change) = (Some(&page.public), page.is_rendered, DocumentChange::Text(change));
        let repair = ProposedRepair {
            read,
            change,
            keys,
            public,
            is_rendered,
            removed_when_built: &[],
            added_redirects: Vec::new(),
        };
        let approval = bug.proposal.clone().filter(|proposal| proposal.approved);
        bug.edit_at = Some(read.edit_at.clone());
        match context.gate.repair(&mut context.policy, bug, repair).await {
            Ok(GateOutcome::Passed) => {
                self.has_written = true;
                context.places.update(&read.with_text(after));
                // The approval still holds for the other places that were shown with this one.
                bug.proposal = approval.and_then(|approval| approval.without(&read.id));
            }
            Ok(GateOutcome::Deferred(deferral)) => {
                if let Some(shared) = shared {
                    context.proposals.all(context.ledger)?.insert(shared, bug.id);
                }
                self.deferral = Some(match self.deferral.take() {
                    Some(earlier) => earlier.joined_with(deferral),
                    None => deferral,
                });
            }
            Err(HealError::Hold(why)) if bug.status != BugStatus::Blocked => {
                self.obstacle.get_or_insert(source.locate(RepairObstacle::Hold(why)));
            }
            Err(HealError::Wait(why, until)) => self.obstacle = Some(source.locate(RepairObstacle::Wait(why, until))),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Returns what the gate has only shown, or else fails if a place was refused.
    pub(super) fn finish(&mut self) -> HealResult<Option<Deferral>> {
        match (self.deferral.take(), self.obstacle.take()) {
            (None, Some(obstacle)) => Err(obstacle.into()),
            (deferral, _) => Ok(deferral),
        }
    }
}
