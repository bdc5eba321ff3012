//! What may be done about a link to another host, other than removing it once it has had its strikes.

use sitemend_audit::LinkVerdict;
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_rules::suggestions::CandidateKind;

use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::{WritePolicy, link_removal};

use crate::addresses::configured_redirect;
use crate::archive::{CopyDates, CopySearch};
use crate::error::{Explanation, RepairObstacle};

impl WritePolicy<'_> {
    /// Keeps a link that is only probably gone from every change, unless a person has named its new address or has
    /// ordered its removal.
    pub(super) fn probably_gone_obstacle(&self, tracked: &TrackedOccurrence) -> Option<RepairObstacle> {
        let config = &self.site.config;
        if !tracked.awaits_person() || tracked.url().is_some_and(|url| configured_redirect(config, &url).is_some()) {
            return None;
        }
        let fix = link_removal::fix_command(tracked, config);
        let ignore = fix.replacen("bugs fix", "bugs ignore", 1);
        let help = format!(
            "If you know its address: {fix} --to URL\nIf it is gone for good: {fix} --unlink\nIf it works for readers: {ignore}"
        );
        Some(RepairObstacle::Hold(Explanation::on_two_lines(&tracked.message, help)))
    }

    /// Says what may be done about a link that is probably gone. It has no strikes, so only a person's word changes it.
    pub(super) async fn probably_gone_remedy(&self, bug: &Bug, link: &DeadLink<'_>) -> LinkDecision {
        let (&DeadLink { tracked, target, is_anchor, .. }, config) = (link, &self.site.config);
        let obstacle = self.obstacle(bug, tracked);
        let may_close = obstacle.is_none() || tracked.awaits_person() && self.covers(bug, tracked);
        if may_close && matches!(self.site.check_link(target).await, LinkVerdict::Alive { .. }) {
            return LinkDecision::Alive;
        }
        if let Some(obstacle) = obstacle {
            return obstacle.into();
        }
        match self.stated_address(link) {
            Some(new) => self.retarget(tracked, target, new).await,
            None if is_anchor && tracked.order == Some(ManualOverride::Unlink) => {
                LinkDecision::Unlink { evidence: "a person ordered it".into() }
            }
            None => link_removal::hold(tracked, config, "an image or another embedded file is never removed").into(),
        }
    }

    /// Leads a dead link to the archive's copy that is nearest to its document's date.
    pub(super) async fn archived_remedy(&self, link: &DeadLink<'_>) -> LinkDecision {
        let DeadLink { tracked, target, document, .. } = *link;
        let hold = |why: &str| LinkDecision::from(link_removal::hold(tracked, &self.site.config, why));
        let offered = tracked.candidates().iter().find(|candidate| candidate.kind == CandidateKind::Archived);
        let dates = CopyDates { near: document.published, before: None };
        let (url, evidence) = match (self.archive.nearest_copy(target, dates).await, offered) {
            (CopySearch::Found(copy), _) => (copy.url.clone(), copy.evidence()),
            // A sweep had more luck with the archive.
            (CopySearch::NoneYet | CopySearch::Unavailable(_), Some(copy)) => (copy.url.clone(), copy.evidence.clone()),
            (CopySearch::NoneYet, None) => {
                let why = "the Wayback Machine names no snapshot of it yet, so the next run asks again";
                return RepairObstacle::wait(why).into();
            }
            (CopySearch::Unavailable(why), None) => return RepairObstacle::wait(why).into(),
            (CopySearch::NoGoodCopy, _) => return hold("the Wayback Machine has no good snapshot of it"),
            (CopySearch::Withheld(why), _) => return hold(&format!("the Wayback Machine is not asked, as {why}")),
        };
        self.retarget(tracked, target, NewAddress { url, evidence, is_move: false }).await
    }
}
