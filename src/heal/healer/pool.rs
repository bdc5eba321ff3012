//! Works through the pool of bugs, one at a time, until it is empty or the run must stop.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::Mode;
use sitemend_ledger::{Bug, BugFilter, BugStatus};

use super::Healer;
use crate::bug_page::is_written;
use crate::error::HealError;
use crate::lanes;
use crate::lanes::{LaneContext, routing};
use crate::results::BugDetails;
use crate::write_gate::DAY;

/// After this many bugs in a row that got no answer, the run leaves the site and its store in peace.
const MAX_CONSECUTIVE_FAILURES: usize = 3;

impl Healer<'_> {
    pub(super) async fn process_pool(&mut self) -> Result<()> {
        let (request, ledger) = (self.request, self.context.ledger);
        let mut pool = self.select_pool()?;
        let filed = self.file_link_tasks().await?;
        let filed_ids: BTreeSet<u64> = filed.iter().map(|bug| bug.id).collect();
        pool.retain(|bug| !filed_ids.contains(&bug.id));
        pool.extend(filed.into_iter().filter(|bug| !self.is_in_report(bug)));
        if !pool.is_empty()
            && let Err(error) = self.context.policy.ensure_healthy().await
        {
            if matches!(error, HealError::Unhealthy(_)) {
                self.report.left = pool.len();
            }
            error.ensure_run_can_continue()?;
        }
        // A run that may not write still judges what is written.
        let only_confirms = self.context.gate.is_write_limit_reached();
        if only_confirms {
            pool.sort_by_key(|bug| !awaits_confirmation(bug));
        }
        let is_reviewing = self.context.site.config.mode == Mode::Review && !request.dry_run;
        let (mut failures, mut is_halted) = (0, false);
        let mut is_sorted = false;
        for index in 0..pool.len() {
            // Past the limit, the bugs that a write to a shared place has repaired are still closed.
            let mut may_write = !(only_confirms && awaits_confirmation(&pool[index]));
            if may_write && self.context.gate.is_write_limit_reached() {
                let is_repaired = lanes::post::repaired_elsewhere(&self.context)?;
                if !std::mem::replace(&mut is_sorted, true) {
                    pool[index..].sort_by_key(|bug| !is_repaired(bug));
                }
                may_write = !is_repaired(&pool[index]);
            }
            let pooled = &pool[index];
            let reasons_to_stop = [
                (self.context.stop.is_cancelled(), "The run was interrupted"),
                (request.yield_to_others.is_cancelled(), "The run made way for another"),
                (is_halted, "The store did not keep what it was sent"),
                (failures >= MAX_CONSECUTIVE_FAILURES, "The site or its store keeps failing"),
                (
                    may_write && self.context.gate.is_write_limit_reached(),
                    "The limit of changes for one run is reached",
                ),
            ];
            if let Some((_, why)) = reasons_to_stop.iter().find(|(applies, _)| *applies) {
                self.report.left = pool.len() - index;
                let pages = BTreeSet::from_iter(pool[index..].iter().map(|bug| &bug.page));
                let help = if self.context.gate.is_write_limit_reached() { " `--limit N` allows more." } else { "" };
                self.report
                    .notices
                    .push(format!("{why}. The next run looks at {}.{help}", count(pages.len(), "more page")));
                break;
            }
            // Settling another bug's write may have changed this one. A dry run settles nothing.
            let mut bug = if request.dry_run { pooled.clone() } else { ledger.bug(pooled.id)? };
            let mut details = BugDetails::new(bug.clone());
            if let Some(orders) = &request.orders {
                orders.apply(&mut bug);
            }
            // A diff that waits for approval is left as it was shown.
            if bug.status.is_open() && !(is_reviewing && bug.status == BugStatus::Review) {
                let result = lanes::process_bug(&mut self.context, &mut bug).await;
                failures = if matches!(result, Err(HealError::Unavailable(_))) { failures + 1 } else { 0 };
                if let Err(error) = self.record_result(&mut bug, result, &mut details) {
                    self.report.left = pool.len() - index - 1;
                    self.report.bugs.push(details);
                    return Err(error);
                }
                is_halted = bug.halts_writes;
            }
            self.report.bugs.push(details);
        }
        Ok(())
    }

    /// Returns the bugs to work on, without those that this run has just rolled back.
    fn select_pool(&self) -> Result<Vec<Bug>> {
        let LaneContext { site, ledger, .. } = &self.context;
        if let Some(id) = ledger.halting_bug()?.filter(|_| !self.request.dry_run) {
            bail!(UserError::new(
                format!(
                    "nothing is written until a person has looked at bug {id}, whose document the store changed and would not restore"
                ),
                format!(
                    "See `sitemend bugs show {id}`. Once the document and the store are right, run `sitemend bugs retry {id}`."
                ),
            ));
        }
        // While a person has yet to decide on a link, its host and the archive are asked about it once a day.
        let is_resting = |bug: &Bug| {
            let is_recent = site.clock.now().duration_since(bug.seen).abs() < DAY;
            self.request.is_unattended && bug.rule.holds_link_tasks() && bug.status == BugStatus::Review && is_recent
        };
        let mut pool = if self.request.files_own_bugs() {
            Vec::new()
        } else if self.request.ids.is_empty() {
            ledger.bugs(|bug| routing::is_in_pool(site, bug) && !is_resting(bug))?
        } else {
            ledger.select(&BugFilter { ids: self.request.ids.clone(), ..BugFilter::default() })?
        };
        pool.retain(|bug| !self.is_in_report(bug));
        Ok(pool)
    }
}

/// Whether a run ended between the bug's write and the look at the public page.
fn awaits_confirmation(bug: &Bug) -> bool {
    bug.status == BugStatus::Healing && bug.present_occurrences().any(is_written)
}
