//! Decides whether a link may get the address that a person has ordered, and whether a removed one may come back.
//!
//! A link whose page keeps coming and going is removed twice at most, and then kept for a person. `heal` leaves a link
//! away if you ordered its removal or accepted the archive's copy, or if its words or its sentence have been rewritten
//! since.

use jiff::SignedDuration;
use sitemend_audit::LinkVerdict;
use sitemend_base::address::without_fragment;
use sitemend_ledger::{Bug, KnownMove, LinkTask, TrackedOccurrence};
use sitemend_stores::StoredDocument;

use super::WritePolicy;
use super::authorize::WritePermit;
use super::link_decision::{LinkDecision, NewAddress};
use super::returned_links::LinkReturn;
use crate::addresses::ensure_answers_200;
use crate::archive::{ArchiveComparison, CopyDates};
use crate::error::{HealError, HealResult, RepairObstacle};

/// A host that gave no answer is left in peace by the daemon for this long.
const RETRY_DELAY: SignedDuration = SignedDuration::from_hours(1);

pub(crate) enum LinkTaskDecision {
    /// The task may be written. If it has a doubt, a person must approve it first.
    Write,
    /// The link that was to come back is dead again.
    Lapsed(String),
    Keep(RepairObstacle),
}

impl WritePolicy<'_> {
    /// Asks anew for the address of a person's order, which must answer 200. The link keeps its fragment in any case.
    pub(crate) async fn decide_replacement(&mut self, key: &str, task: &LinkTask) -> LinkTaskDecision {
        if let Err(obstacle) = ensure_answers_200(self.site, &without_fragment(&task.new)).await {
            return LinkTaskDecision::Keep(obstacle);
        }
        self.allow(key, task, "a person chose this address")
    }

    /// Asks anew for the address of a removed link. A page on another host must resemble the archive's copy, or else
    /// the task is given a doubt: an expired domain is often sold on.
    pub(crate) async fn decide_restoration(
        &mut self,
        key: &str,
        task: &mut LinkTask,
        document: &StoredDocument,
    ) -> HealResult<LinkTaskDecision> {
        let retry_at = Some(self.site.clock.now() + RETRY_DELAY);
        let wait = |why: String| Ok(LinkTaskDecision::Keep(RepairObstacle::Wait(why.into(), retry_at)));
        if let Some(outage) = &self.outage {
            return wait(outage.describe());
        }
        let answers = self.ask_for_returns(std::slice::from_ref(&task.new), std::future::pending()).await;
        match answers.into_values().next().expect("nothing ended the asking") {
            LinkReturn::StillDead(why) => return Ok(LinkTaskDecision::Lapsed(why)),
            LinkReturn::Unknown(why) => return wait(format!("it gave no good answer just now ({why})")),
            LinkReturn::Answers => {}
        }
        task.doubt = None;
        if self.site.scope().is_own_host(&task.new) {
            return Ok(self.allow(key, task, "the page answers again"));
        }
        let removals = self.ledger.writes(|write| task.removals.iter().any(|removal| removal.write == write.id))?;
        let dates = CopyDates { near: document.published, before: removals.first().map(|write| write.at) };
        let page = without_fragment(&task.new);
        let doubt = match self.archive.compare(&page, &page, dates).await {
            ArchiveComparison::Alike => {
                return Ok(self.allow(key, task, "the page answers again, and resembles the archive's copy"));
            }
            ArchiveComparison::Unavailable(why) => return wait(format!("the archive cannot be asked: {why}")),
            ArchiveComparison::Different => "it does not resemble the archive's copy",
            ArchiveComparison::Withheld => "the archive is not told of this link, which may be private",
            ArchiveComparison::NoCopy => "the archive has no copy to compare it with",
        };
        task.doubt = Some(doubt.into());
        Ok(self.allow(key, task, "the page answers again, and a person approved it"))
    }

    fn allow(&mut self, key: &str, task: &LinkTask, evidence: &str) -> LinkTaskDecision {
        // The task has its own move, which is that of the address without the link's query.
        let new = NewAddress { url: task.new.clone(), evidence: evidence.into(), is_move: false };
        self.remedies.insert(key.into(), LinkDecision::Repoint(new));
        LinkTaskDecision::Write
    }

    /// Fails unless each task among the `keys` has just been allowed, and adds what the undo record keeps of it.
    pub(crate) async fn authorize_link_tasks(
        &self,
        bug: &Bug,
        keys: &[String],
        permit: &mut WritePermit,
    ) -> HealResult<()> {
        for TrackedOccurrence { key, task, .. } in keys.iter().filter_map(|key| bug.occurrence(key)) {
            let Some(task) = task else { continue };
            let Some(LinkDecision::Repoint(allowed)) = self.remedies.get(key) else {
                return Err(HealError::hold(format!("the link to {key} may not be changed"), "Change it by hand"));
            };
            for edit in permit.summary.iter_mut().filter(|edit| edit.new.as_deref() == Some(allowed.url.as_str())) {
                edit.evidence = Some(allowed.evidence.clone());
            }
            if let Some((old, new)) = task.moved.clone() {
                let evidence = allowed.evidence.clone();
                permit.moves.push(KnownMove { is_by_person: true, ..KnownMove::proven(old, new, evidence) });
            }
            // A fragment that the new page lacks is no damage of this write's. The next sweep reports it.
            if let Some(expected) = permit.expected.as_mut().filter(|_| task.new.fragment().is_some())
                && matches!(self.site.check_link(&task.new).await, LinkVerdict::Dead { .. })
            {
                expected.links.retain(|link| link.new != task.new);
            }
        }
        Ok(())
    }
}
