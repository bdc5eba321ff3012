//! Finds whether something that a secure page loads over plain HTTP may be given `https`.

use sitemend_audit::GuessVerdict;
use sitemend_ledger::Bug;
use sitemend_rules::with_https;

use super::WritePolicy;
use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use crate::error::{HealResult, RepairObstacle};

impl WritePolicy<'_> {
    pub(super) async fn find_upgrade_remedy(&self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<LinkDecision> {
        if let Some(obstacle) = self.obstacle(bug, link.tracked) {
            return Ok(obstacle.into());
        }
        let Some(url) = with_https(link.target).filter(|secure| secure != link.target) else {
            return Ok(RepairObstacle::hold("it is no `http` address", "Repair it by hand").into());
        };
        let fault = match self.check_guess(&url).await? {
            // A browser follows redirects too, so the address stays as its author chose it.
            GuessVerdict::Answers(end) if end.path() == "/" && url.path() != "/" => "redirects to a home page".into(),
            GuessVerdict::Answers(end) if end.scheme() == "https" => {
                let evidence = "the same address answers over HTTPS".into();
                return Ok(LinkDecision::Repoint(NewAddress { url, evidence, is_move: false }));
            }
            GuessVerdict::Answers(_) => "redirects back to plain HTTP".into(),
            GuessVerdict::CatchAll => "answers, but so does any address on that host".into(),
            GuessVerdict::Absent(why) | GuessVerdict::Unreachable(why) => format!("does not answer ({why})"),
            GuessVerdict::NotAllowed(why) => format!("cannot be asked ({why})"),
            GuessVerdict::Unclear(why) => {
                return Ok(RepairObstacle::wait(format!("its `https` address gave no good answer ({why})")).into());
            }
        };
        let help = format!("Put the file where HTTPS reaches it. `sitemend bugs retry {}` asks again", bug.id);
        Ok(RepairObstacle::hold(format!("its `https` address {fault}"), help).into())
    }
}
