//! Looks again at the other pages that showed what a run has repaired, such as the listings of a post. Otherwise they
//! would count as things to fix until the next sweep.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_ledger::{Bug, BugStatus, TrackedOccurrence};
use sitemend_page::Page;

use super::Healer;
use crate::addresses::same_page;
use crate::bug_page::{current_facts, read_public_page};
use crate::places::Sought;

/// A defect that is on more pages than this is a theme's too, and a sweep reads them faster.
const MAX_PAGES: usize = 500;

impl Healer<'_> {
    pub(super) async fn close_repeated_occurrences(&mut self) -> Result<()> {
        let (site, ledger) = (self.context.site, self.context.ledger);
        let mut writes = BTreeMap::new();
        for write in
            ledger.standing_repairs()?.into_iter().filter(|write| Some(write.run) == self.context.gate.run_id())
        {
            let rule = ledger.bug(write.bug)?.rule;
            if rule.checks_prose() || site.rules.requests_link_targets(&rule) {
                writes.extend(write.keys.into_iter().map(|key| ((rule.clone(), key), write.id)));
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        let write_of = |bug: &Bug, tracked: &TrackedOccurrence| {
            let is_untouched = tracked.is_present() && tracked.repairs == 0 && !tracked.is_set_aside();
            writes.get(&(bug.rule.clone(), tracked.key.clone())).copied().filter(|_| is_untouched)
        };
        let is_wanted = |bug: &Bug| {
            matches!(bug.status, BugStatus::Todo | BugStatus::Blocked | BugStatus::Waiting)
                && !bug.halts_writes
                && bug.proposal.is_none()
                && bug.occurrences.iter().any(|tracked| write_of(bug, tracked).is_some())
        };
        let bugs = ledger.every_bug().filter(|bug| bug.as_ref().map_or(true, is_wanted)).take(MAX_PAGES + 1);
        let bugs = bugs.collect::<Result<Vec<_>>>()?;
        for mut bug in Some(bugs).filter(|bugs| bugs.len() <= MAX_PAGES).unwrap_or_default() {
            let Some(read) = self.context.stop.run_until_cancelled(read_public_page(site, &bug)).await else { break };
            let Some(public) = read.ok().filter(|public| same_page(public.name(), &bug.page)) else { continue };
            let gone =
                |tracked: &TrackedOccurrence| write_of(&bug, tracked).filter(|_| self.lacks(&public, &bug, tracked));
            let repaired = Vec::from_iter(bug.occurrences.iter().map(gone));
            if repaired.iter().all(Option::is_none) {
                continue;
            }
            if let Err(error) = self.context.policy.ensure_page_is_genuine(&public).await {
                return error.ensure_run_can_continue();
            }
            for (tracked, write) in bug.occurrences.iter_mut().zip(repaired).filter(|(_, write)| write.is_some()) {
                tracked.mark_gone();
                (tracked.repaired_by, tracked.obstacle) = (write, None);
            }
            if bug.present_occurrences().next().is_none() {
                bug.set_status(BugStatus::Healed, "the page showed another one's text, which is repaired");
            } else if bug.present_occurrences().all(TrackedOccurrence::is_ignored) {
                bug.set_status(BugStatus::Ignored, "all that is left is what a person ignored");
            }
            self.context.gate.save_bug(&mut bug)?;
        }
        Ok(())
    }

    fn lacks(&self, public: &Page, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        if tracked.target.is_some() {
            let is_linked = public.links.iter().any(|link| public.address(link).as_str() == tracked.key);
            return !is_linked && Sought::of(&tracked.key, true).count_in(public) == 0;
        }
        let site = self.context.site;
        let outcome = site.rules.check_rule(&bug.rule, public, &current_facts(site));
        outcome.applied && outcome.occurrences.iter().all(|found| found.key != tracked.key)
    }
}
