//! Decides on which bugs the daemon runs the healer, and for how many writes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::Site;
use sitemend_config::Mode;
use sitemend_heal::results::HealReport;
use sitemend_heal::{HealRequest, has_due_restorations, heal};
use sitemend_ledger::{BugStatus, WriteState};
use tracing::{error, info, warn};

use crate::watched_site::bug_index::IndexedBug;
use crate::watched_site::scheduler::HealProgress;
use crate::watched_site::{SiteActivity, WatchedSite};

pub(super) const DAY: SignedDuration = SignedDuration::from_hours(24);
/// One run of the healer looks at no more bugs than this.
pub(crate) const MAX_BUGS_PER_RUN: usize = 1000;

/// Why the healer runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HealTrigger {
    Backlog,
    Check,
}

/// Returns when the day's cap next makes room, given the times of the day's repairs. A cap of 0 never does.
pub(crate) fn cap_lifted_at(today: &[Timestamp], cap: usize) -> Option<Timestamp> {
    today.get(today.len().saturating_sub(cap)).map(|oldest| *oldest + DAY)
}

impl WatchedSite {
    pub(super) async fn drain_backlog(&self) -> Result<()> {
        let _running = self.running.lock().await;
        let ids = if self.state().has_new_settings { Vec::new() } else { self.backlog()? };
        self.dispatch(ids, HealTrigger::Backlog).await?;
        self.after_ledger_change()
    }

    pub(super) async fn dispatch_untried(&self) -> Result<()> {
        let ids = self.bug_ids(|row| row.status == BugStatus::Todo)?;
        if ids.is_empty() { Ok(()) } else { self.dispatch(ids, HealTrigger::Backlog).await }
    }

    /// Gives the oldest bugs that `is_wanted`, as many as one run looks at.
    fn bug_ids(&self, is_wanted: impl Fn(&IndexedBug) -> bool) -> Result<Vec<u64>> {
        Ok(self.index()?.rows().filter(|row| is_wanted(row)).map(|row| row.id).take(MAX_BUGS_PER_RUN).collect())
    }

    /// Lists the bugs to work on: first those that have not had their turn, then those whose wait may be over.
    fn backlog(&self) -> Result<Vec<u64>> {
        let (index, now) = (self.index()?, Timestamp::now());
        let fresh = index.rows().filter(|row| matches!(row.status, BugStatus::Todo | BugStatus::Healing));
        let waited =
            index.rows().filter(|row| row.status == BugStatus::Waiting && row.until.is_none_or(|end| end <= now));
        Ok(fresh.chain(waited).map(|row| row.id).take(MAX_BUGS_PER_RUN).collect())
    }

    pub(super) fn interrupted_bugs(&self) -> Result<Vec<u64>> {
        let in_doubt = self.ledger.writes(|write| write.state == WriteState::InDoubt)?;
        self.bug_ids(|row| row.status == BugStatus::Healing || in_doubt.iter().any(|write| write.bug == row.id))
    }

    pub(super) fn has_backlog(&self) -> Result<bool> {
        Ok(self.config().mode != Mode::Detect && (!self.backlog()?.is_empty() || self.has_follow_up_work()?))
    }

    pub(super) fn has_work_after_sweep(&self) -> Result<bool> {
        let is_waiting = self.index()?.rows().any(|row| row.status == BugStatus::Waiting);
        // The sweep may have closed the bug of a repair that broke its page.
        let is_unchecked = !self.ledger.unchecked_repairs()?.is_empty();
        let config = self.config();
        let may_restore = || has_due_restorations(&config, &self.ledger, Timestamp::now());
        Ok(config.mode != Mode::Detect && (is_waiting || is_unchecked || may_restore()?) || self.has_backlog()?)
    }

    /// Whether there are unfinished writes, or open bugs that new settings may release.
    fn has_follow_up_work(&self) -> Result<bool> {
        let has_new_settings = self.state().has_new_settings;
        Ok(!self.bugs_with_unfinished_writes()?.is_empty()
            || has_new_settings && self.index()?.rows().any(|row| row.status.is_open()))
    }

    /// Lists the bugs whose writes a kill or a failed build has left in doubt or unpublished.
    fn bugs_with_unfinished_writes(&self) -> Result<Vec<u64>> {
        let writes = self.ledger.writes(|write| {
            write.state == WriteState::InDoubt || write.state == WriteState::Made && !write.published
        })?;
        Ok(writes.iter().map(|write| write.bug).collect())
    }

    pub(super) fn untried_count(&self) -> Result<usize> {
        Ok(self.index()?.counts().of(BugStatus::Todo))
    }

    /// Lists when each repair of the last 24 hours was written, oldest first.
    pub(crate) fn repairs_today(&self) -> Result<Vec<Timestamp>> {
        self.ledger.repairs_since(Timestamp::now() - DAY)
    }

    /// Runs the healer on `ids`, or on the whole pool.
    pub(super) async fn dispatch(&self, ids: Vec<u64>, trigger: HealTrigger) -> Result<()> {
        // Wait for any other writer first, as it may change what is counted below.
        drop(self.ledger.turn().await);
        if self.stop.is_cancelled() {
            return Ok(());
        }
        // The healer says what is wrong with a secret that has gone missing.
        let site = self.recent_site().await.unwrap_or_else(|_| self.setup().site);
        let config = &site.config;
        // A backlog that has used up the day's writes must not keep a new post from being healed.
        let cap = config.daemon.writes_per_day.saturating_mul(if trigger == HealTrigger::Check { 2 } else { 1 });
        let today = self.repairs_today()?;
        let drained = match cap.saturating_sub(today.len()) {
            0 => {
                // The cap stops new repairs, and not the end of those that were begun.
                let ids = [self.interrupted_bugs()?, self.bugs_with_unfinished_writes()?].concat();
                if !ids.is_empty() {
                    self.run_healer(&site, &HealRequest { ids, limit: Some(0), ..HealRequest::default() }, trigger)
                        .await?;
                }
                warn!(event = "daily cap reached", site = self.name, "repairs wait; see `[daemon] writes-per-day`");
                let lifted = cap_lifted_at(&today, cap).unwrap_or_else(|| Timestamp::now() + DAY);
                if self.bugs_with_unfinished_writes()?.is_empty() {
                    HealProgress::Capped(lifted)
                } else {
                    HealProgress::Stalled
                }
            }
            left => {
                let limit = Some(left.min(config.heal.dispatch_limit));
                let request = HealRequest { ids, limit, is_unattended: true, ..sitemend_mcp::heal_request() };
                self.run_healer(&site, &request, trigger).await?
            }
        };
        let (scheduler, now) = (&mut self.state().scheduler, Timestamp::now());
        match trigger {
            HealTrigger::Backlog => scheduler.record_drain(drained, config, now),
            HealTrigger::Check => scheduler.drain_by(now + config.daemon.drain_every.0),
        }
        Ok(())
    }

    async fn run_healer(&self, site: &Site, request: &HealRequest, trigger: HealTrigger) -> Result<HealProgress> {
        let (next_write, untried_before) = (self.ledger.next_write_id()?, self.untried_count()?);
        let is_backlog = trigger == HealTrigger::Backlog;
        let yielding = async {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                if is_backlog && self.ledger.has_waiting_task() {
                    request.yield_to_others.cancel();
                }
            }
        };
        if is_backlog {
            self.state().activity = Some(SiteActivity::Healing);
        }
        let healed = tokio::select! {
            healed = heal(site, &self.ledger, request, self.stop.clone()) => healed,
            never = yielding => never,
        };
        match &healed {
            Ok(report @ HealReport { run, left, .. }) => {
                info!(event = "dispatched", site = self.name, run, outcome = report.outcome(), left)
            }
            Err(error) => error!(event = "dispatch failed", site = self.name, %error),
        }
        let got_further = self.ledger.next_write_id()? > next_write || self.untried_count()? < untried_before;
        let is_current = Arc::ptr_eq(&self.setup().site.rules, &site.rules);
        let mut state = self.state();
        if is_backlog {
            state.activity = None;
        }
        state.heal_error = healed.as_ref().err().map(|error| format!("{error:#}"));
        if is_current && request.ids.is_empty() && healed.as_ref().is_ok_and(|healed| healed.left == 0) {
            state.has_new_settings = false;
        }
        Ok(match healed {
            Ok(healed) if request.yield_to_others.is_cancelled() && healed.left > 0 => HealProgress::Yielded,
            Ok(_) if got_further => HealProgress::Advanced,
            _ => HealProgress::Stalled,
        })
    }
}
