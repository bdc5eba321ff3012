//! What may be done about a link to another host, besides removing it.

use sitemend_rules::suggestions::CandidateKind;

use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::{WritePolicy, link_removal};
use crate::archive::{CopyDates, CopySearch};
use crate::error::RepairObstacle;

impl WritePolicy<'_> {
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
