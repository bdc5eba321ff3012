//! Decides whether an allowed write happens now: by the bug's attempts, the run's limit, a dry run and review mode.

use sitemend_base::fingerprint::digest;
use sitemend_base::wording::count;
use sitemend_config::Mode;
use sitemend_ledger::{Bug, ProposedPlaceWrite, ProposedWrite};

use super::{DAY, Deferral, GateOutcome, ProposedRepair, WriteGate};
use crate::error::{Explanation, HealError, HealResult};
use crate::results::diff;

impl WriteGate<'_> {
    pub(crate) fn writes_left(&self) -> usize {
        self.writes_left
    }

    pub(crate) fn is_write_limit_reached(&self) -> bool {
        self.writes_left == 0
    }

    /// Fails if the bug has had all its attempts for the day.
    pub(crate) fn ensure_attempts_left(&self, bug: &mut Bug) -> HealResult<()> {
        let now = self.now();
        bug.attempts.retain(|at| now.duration_since(*at) < DAY);
        let most = self.config.heal.attempts_per_day.get() as usize;
        if self.attempted == Some(bug.id) || bug.attempts.len() < most {
            return Ok(());
        }
        let cause = format!("not healed in {}, which is the most for one day", count(most, "attempt"));
        let help = format!("`sitemend bugs retry {}` allows more", bug.id);
        Err(HealError::Wait(Explanation::new(cause, help), Some(bug.attempts[bug.attempts.len() - most] + DAY)))
    }

    /// Counts an attempt at the bug. One turn in a run is one attempt, whatever it tries.
    pub(crate) fn count_attempt(&mut self, bug: &mut Bug) {
        if self.attempted.replace(bug.id) != Some(bug.id) {
            bug.attempts.push(self.now());
        }
    }

    /// Asks leave for an action on the site that is no edit, such as a hook. `what` is shown in place of a diff.
    pub(crate) fn permit_action(&mut self, bug: &mut Bug, what: &str) -> HealResult<GateOutcome> {
        let proposal = ProposedWrite { diff: what.into(), fingerprint: digest(what), ..ProposedWrite::default() };
        let is_approved = approval_of(bug, &proposal).is_some();
        let outcome = self.admit(bug, proposal, is_approved)?;
        if matches!(outcome, GateOutcome::Passed) {
            self.count_attempt(bug);
            self.writes_left -= 1;
            bug.proposal = None;
        }
        Ok(outcome)
    }

    /// Asks leave for a repair that the policy has authorized.
    pub(super) fn admit_repair(&mut self, bug: &mut Bug, repair: &ProposedRepair) -> HealResult<GateOutcome> {
        let (before, after, _) = repair.change.clone().into_parts();
        let (read, from, fingerprint) = (repair.read, digest(&before.hashed_form()), repair.change.fingerprint());
        let place = read.role.place_name().map(|_| ProposedPlaceWrite {
            document: read.id.clone(),
            from: from.clone(),
            fingerprint: fingerprint.clone(),
        });
        let proposal = ProposedWrite {
            diff: diff::of_document(&before, &after, read.role.place_name().unwrap_or(&read.edit_at)),
            from,
            fingerprint,
            keys: repair.keys.clone(),
            places: Vec::from_iter(place),
            ..ProposedWrite::default()
        };
        // Another approved repair of the same document leaves the approval good. Any other edit ends it.
        let is_approved = match approval_of(bug, &proposal) {
            Some(shown) => self.own_writes_between(&read.id, shown, &proposal.from)?.is_some(),
            None => false,
        };
        self.admit(bug, proposal, is_approved)
    }

    fn admit(&mut self, bug: &mut Bug, proposal: ProposedWrite, is_approved: bool) -> HealResult<GateOutcome> {
        self.ensure_attempts_left(bug)?;
        if self.is_write_limit_reached() {
            return Err(HealError::wait("this run has made all the writes that it may"));
        }
        if self.is_dry_run() {
            self.writes_left -= 1;
            return Ok(GateOutcome::Deferred(Deferral::DryRun(proposal)));
        }
        let is_in_doubt = bug.link_tasks(&proposal.keys).any(|task| task.doubt.is_some());
        if (self.config.mode == Mode::Review || is_in_doubt) && !is_approved {
            return Ok(GateOutcome::Deferred(Deferral::NeedsApproval(proposal)));
        }
        Ok(GateOutcome::Passed)
    }
}

/// If a person has approved the same edits for the bug, returns the digest of the text that they were shown in.
fn approval_of<'b>(bug: &'b Bug, proposal: &ProposedWrite) -> Option<&'b str> {
    let shown = bug.proposal.as_ref().filter(|shown| shown.approved)?;
    let Some(wanted) = proposal.places.first() else {
        return (shown.fingerprint == proposal.fingerprint).then_some(&shown.from);
    };
    let is_same =
        |place: &&ProposedPlaceWrite| place.document == wanted.document && place.fingerprint == wanted.fingerprint;
    shown.places.iter().find(is_same).map(|place| place.from.as_str())
}
