//! When the healer runs in the daemon, on which bugs, and for how many writes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sitemend_audit::Site;
use sitemend_config::Mode;
use sitemend_heal::{Request, heal};
use sitemend_ledger::{Purpose, Status, WriteState};

use crate::agenda::Drained;
use crate::index::{Index, Row};
use crate::log;
use crate::watch::Watch;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Bugs that one run of the healer looks at.
pub const MOST_PULLS: usize = 1000;

/// Why the healer runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Backlog,
    Check,
}

impl Watch {
    pub(super) async fn drain(&self) -> Result<()> {
        let _running = self.running.lock().await;
        let ids = if self.state().has_new_settings { Vec::new() } else { self.backlog()? };
        self.dispatch(ids, Occasion::Backlog).await?;
        self.settle()
    }

    pub(super) async fn dispatch_untried(&self) -> Result<()> {
        let untried = |index: &Index| -> Vec<u64> {
            index.rows().filter(|row| row.status == Status::Todo).map(|row| row.id).take(MOST_PULLS).collect()
        };
        let ids = untried(&*self.index()?);
        if ids.is_empty() { Ok(()) } else { self.dispatch(ids, Occasion::Backlog).await }
    }

    /// Bugs that have not had their turn come first, then those whose wait may be over.
    fn backlog(&self) -> Result<Vec<u64>> {
        let (index, now) = (self.index()?, Timestamp::now());
        let fresh = index.rows().filter(|row| matches!(row.status, Status::Todo | Status::Healing));
        let waited = index.rows().filter(|row| row.status == Status::Waiting && row.until.is_none_or(|end| end <= now));
        Ok(fresh.chain(waited).map(|row| row.id).take(MOST_PULLS).collect())
    }

    pub(super) fn cut_short(&self) -> Result<Vec<u64>> {
        let in_doubt = self.ledger.writes(|write| write.state == WriteState::InDoubt)?;
        let is_cut = |row: &&Row| row.status == Status::Healing || in_doubt.iter().any(|write| write.bug == row.id);
        Ok(self.index()?.rows().filter(is_cut).map(|row| row.id).take(MOST_PULLS).collect())
    }

    pub(super) fn has_backlog(&self) -> Result<bool> {
        Ok(self.config().mode != Mode::Detect && (!self.backlog()?.is_empty() || self.has_loose_ends()?))
    }

    pub(super) fn has_work_after_sweep(&self) -> Result<bool> {
        let is_waiting = self.index()?.rows().any(|row| row.status == Status::Waiting);
        // The sweep may have closed the bug of a repair that broke its page.
        let is_unchecked = !self.ledger.unchecked_repairs()?.is_empty();
        Ok(self.config().mode != Mode::Detect && (is_waiting || is_unchecked) || self.has_backlog()?)
    }

    /// Bugs that other settings may release, and unfinished writes.
    fn has_loose_ends(&self) -> Result<bool> {
        let has_new_settings = self.state().has_new_settings;
        Ok(!self.unfinished()?.is_empty() || has_new_settings && self.index()?.rows().any(|row| row.status.is_open()))
    }

    /// The bugs of the writes that a kill or a failed build has left in doubt or unpublished.
    fn unfinished(&self) -> Result<Vec<u64>> {
        let writes = self.ledger.writes(|write| {
            write.state == WriteState::InDoubt || write.state == WriteState::Made && !write.published
        })?;
        Ok(writes.iter().map(|write| write.bug).collect())
    }

    pub(super) fn untried(&self) -> Result<usize> {
        Ok(self.index()?.counts().of(Status::Todo))
    }

    /// When each repair of the last 24 hours was written, oldest first.
    pub(super) fn repairs_today(&self) -> Result<Vec<Timestamp>> {
        let since = Timestamp::now() - DAY;
        let repairs = self.ledger.writes(|write| write.purpose == Purpose::Repair && write.at > since)?;
        Ok(repairs.into_iter().map(|write| write.at).collect())
    }

    /// Runs the healer on `ids`, or on the whole pool.
    pub(super) async fn dispatch(&self, ids: Vec<u64>, occasion: Occasion) -> Result<()> {
        // What is counted below may be changing in another's hands.
        drop(self.ledger.turn().await);
        if self.stop.is_cancelled() {
            return Ok(());
        }
        // The healer says what is wrong with a secret that has gone missing.
        let site = self.recent_site().await.unwrap_or_else(|_| self.setup().site);
        let config = &site.config;
        // A backlog that has used up the day's writes must not keep a new post from being healed.
        let cap = config.daemon.writes_per_day.saturating_mul(if occasion == Occasion::Check { 2 } else { 1 });
        let today = self.repairs_today()?;
        let drained = match cap.saturating_sub(today.len()) {
            0 => {
                // The cap stops new repairs, and not the end of those that were begun.
                let ids = [self.cut_short()?, self.unfinished()?].concat();
                if !ids.is_empty() {
                    self.run_healer(&site, &Request { ids, limit: Some(0), ..Request::default() }, occasion).await?;
                }
                log::warn(&self.name, "daily cap reached", "repairs wait; see `[daemon] writes-per-day`");
                let lifted = today.get(today.len() - cap).copied().unwrap_or_else(Timestamp::now) + DAY;
                if self.unfinished()?.is_empty() { Drained::Capped(lifted) } else { Drained::Nothing }
            }
            left => {
                let request = Request { ids, limit: Some(left.min(config.heal.dispatch_limit)), ..Request::default() };
                self.run_healer(&site, &request, occasion).await?
            }
        };
        let (agenda, now) = (&mut self.state().agenda, Timestamp::now());
        match occasion {
            Occasion::Backlog => agenda.drained(drained, config, now),
            Occasion::Check => agenda.drain_by(now + config.daemon.drain_every.0),
        }
        Ok(())
    }

    async fn run_healer(&self, site: &Site, request: &Request, occasion: Occasion) -> Result<Drained> {
        let (next_write, untried_before) = (self.ledger.next_write_id()?, self.untried()?);
        let is_backlog = occasion == Occasion::Backlog;
        let making_way = async {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                if is_backlog && self.ledger.is_awaited() {
                    request.make_way.cancel();
                }
            }
        };
        if is_backlog {
            self.state().activity = Some("healing");
        }
        let worked = tokio::select! {
            worked = heal(site, &self.ledger, request, self.stop.clone()) => worked,
            never = making_way => never,
        };
        match &worked {
            Ok(worked) => log::info(
                &self.name,
                "dispatched",
                json!({ "run": worked.run, "outcome": worked.outcome(), "left": worked.left }),
            ),
            Err(error) => log::error(&self.name, "dispatch failed", error),
        }
        let got_further = self.ledger.next_write_id()? > next_write || self.untried()? < untried_before;
        let is_current = Arc::ptr_eq(&self.setup().site.rules, &site.rules);
        let mut state = self.state();
        state.activity.take_if(|_| is_backlog);
        state.heal_trouble = worked.as_ref().err().map(|error| format!("{error:#}"));
        if is_current && request.ids.is_empty() && worked.as_ref().is_ok_and(|worked| worked.left == 0) {
            state.has_new_settings = false;
        }
        Ok(match worked {
            Ok(worked) if request.make_way.is_cancelled() && worked.left > 0 => Drained::MadeWay,
            Ok(_) if got_further => Drained::Some,
            _ => Drained::Nothing,
        })
    }
}
