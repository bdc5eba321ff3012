//! What the daemon does for a site: a cycle (sweep, then dispatch), a drain of the backlog, and a check of some pages.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::agenda::{Drained, Span};
use super::index::Row;
use super::watch::Watch;
use super::{log, screenshots};
use crate::audit::Site;
use crate::config::Mode;
use crate::crawl::locked;
use crate::findings::Report;
use crate::heal::{Request, heal};
use crate::ledger::{Purpose, Status, WriteState};
use crate::notify::Cycle;
use crate::sweep::{self, Errand};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const SCOUT_EVERY: Duration = Duration::from_secs(60);
/// Bugs that one drain looks at.
const MOST_PULLS: usize = 1000;
const PRUNE_AFTER_RUNS: u64 = 25;

/// Why the healer runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Backlog,
    Check,
}

impl Watch {
    /// A failure of the sweep or of the healer is the site's trouble, and is kept in its state.
    pub(super) async fn cycle(&self) -> Result<()> {
        let _running = self.running.lock().await;
        let (config, now) = (self.config(), Timestamp::now());
        let errand = {
            let agenda = &mut self.state().agenda;
            match std::mem::take(&mut agenda.is_asked) {
                true => Errand::Asked,
                false if config.schedule.is_continuous() && !agenda.may_ask_other_hosts(now) => Errand::Round,
                false => Errand::Scheduled,
            }
        };
        // A sweep would take a repair that a kill has cut short for somebody else's edit.
        let cut_short = self.cut_short()?;
        if !cut_short.is_empty() && config.mode != Mode::Detect {
            self.dispatch(cut_short, Occasion::Backlog).await?;
        }
        let swept = self.recorded(&errand, &self.stop, self.sweep_by_schedule(&errand)).await;
        let ended = match swept {
            _ if self.stop.is_cancelled() => Cycle::Worked,
            Ok(report) => Cycle::Swept { pages: report.summary.pages },
            Err(error) => Cycle::Failed(format!("{error:#}")),
        };
        let is_swept = matches!(ended, Cycle::Swept { .. });
        if is_swept && self.has_work_after_sweep()? {
            self.dispatch(Vec::new(), Occasion::Backlog).await?;
        }
        self.conclude(ended)?;
        if is_swept {
            screenshots::take(self).await?;
        }
        self.prune().await
    }

    /// A sweep that the CLI asks for, with its own flags.
    pub async fn sweep(&self, site: &Site, stop: CancellationToken) -> Result<Report> {
        let _running = stop.run_until_cancelled(self.running.lock()).await;
        self.recorded(&Errand::Asked, &stop, sweep::run(site, &self.ledger, &Errand::Asked, stop.clone())).await
    }

    async fn sweep_by_schedule(&self, errand: &Errand) -> Result<Report> {
        let site = if *errand == Errand::Round { self.site_alone().await? } else { self.renewed_site().await? };
        if !site.config.schedule.is_continuous() {
            return sweep::run(&site, &self.ledger, errand, self.stop.clone()).await;
        }
        let news = self.stop.run_until_cancelled(self.news()).await.unwrap_or_default();
        if !news.is_empty() {
            self.check(news).await.unwrap_or_else(|error| log::error(&self.name, "check failed", &error));
        }
        let scouting = async {
            loop {
                tokio::time::sleep(SCOUT_EVERY).await;
                self.ask_for_check(self.news().await);
            }
        };
        tokio::select! {
            swept = sweep::run(&site, &self.ledger, errand, self.stop.clone()) => swept,
            never = scouting => never,
        }
    }

    async fn recorded(
        &self,
        errand: &Errand,
        stop: &CancellationToken,
        sweep: impl Future<Output = Result<Report>>,
    ) -> Result<Report> {
        let started = Timestamp::now();
        self.state().activity = Some("sweeping");
        let swept = sweep.await;
        let span = Span { started, ended: Timestamp::now() };
        self.state().activity = None;
        if stop.is_cancelled() {
            log::info(&self.name, "sweep interrupted", json!({}));
            return swept;
        }
        {
            let mut state = self.state();
            state.agenda.swept(span, swept.is_ok(), *errand != Errand::Round);
            state.sweeps.count(swept.is_ok());
            state.sweep_trouble = swept.as_ref().err().map(|error| format!("{error:#}"));
        }
        match &swept {
            Ok(report) => {
                log::info(&self.name, "swept", about(report, started));
                locked(&self.trend).swept(span, report);
                self.mark_trend()?;
            }
            Err(error) => log::error(&self.name, "sweep failed", error),
        }
        swept
    }

    /// Files what is wrong with these pages, and heals it if the mode allows. It may run beside a sweep.
    pub(super) async fn check(&self, pages: BTreeSet<String>) -> Result<()> {
        let _checking = self.checking.lock().await;
        let (started, site) = (Timestamp::now(), self.recent_site().await?);
        let checked = sweep::run(&site, &self.ledger, &Errand::Check(pages.clone()), self.stop.clone()).await;
        self.state().checks.count(checked.is_ok());
        log::info(&self.name, "checked", about(&checked?, started));
        let is_wanted = |row: &&Row| matches!(row.status, Status::Todo | Status::Waiting) && pages.contains(&*row.page);
        let ids: Vec<u64> = self.index()?.rows().filter(is_wanted).map(|row| row.id).take(MOST_PULLS).collect();
        if !ids.is_empty() && site.config.mode != Mode::Detect {
            self.dispatch(ids, Occasion::Check).await?;
        }
        self.settle()?;
        screenshots::take(self).await?;
        self.prune().await
    }

    pub(super) async fn drain(&self) -> Result<()> {
        let _running = self.running.lock().await;
        let ids = if self.state().has_new_settings { Vec::new() } else { self.backlog()? };
        self.dispatch(ids, Occasion::Backlog).await?;
        self.settle()
    }

    /// Bugs that have not had their turn come first, then those whose wait may be over.
    fn backlog(&self) -> Result<Vec<u64>> {
        let (index, now) = (self.index()?, Timestamp::now());
        let fresh = index.rows().filter(|row| matches!(row.status, Status::Todo | Status::Healing));
        let waited = index.rows().filter(|row| row.status == Status::Waiting && row.until.is_none_or(|end| end <= now));
        Ok(fresh.chain(waited).map(|row| row.id).take(MOST_PULLS).collect())
    }

    fn cut_short(&self) -> Result<Vec<u64>> {
        let in_doubt = self.ledger.writes(|write| write.state == WriteState::InDoubt)?;
        let is_cut = |row: &&Row| row.status == Status::Healing || in_doubt.iter().any(|write| write.bug == row.id);
        Ok(self.index()?.rows().filter(is_cut).map(|row| row.id).take(MOST_PULLS).collect())
    }

    pub(super) fn has_backlog(&self) -> Result<bool> {
        Ok(self.config().mode != Mode::Detect && (!self.backlog()?.is_empty() || self.has_loose_ends()?))
    }

    fn has_work_after_sweep(&self) -> Result<bool> {
        let is_waiting = self.index()?.rows().any(|row| row.status == Status::Waiting);
        Ok(self.config().mode != Mode::Detect && is_waiting || self.has_backlog()?)
    }

    /// Bugs that other settings may release, and writes that a kill or a failed build has left unfinished.
    fn has_loose_ends(&self) -> Result<bool> {
        let has_new_settings = self.state().has_new_settings;
        let unfinished = self.ledger.writes(|write| {
            write.state == WriteState::InDoubt || write.state == WriteState::Made && !write.published
        })?;
        Ok(!unfinished.is_empty() || has_new_settings && self.index()?.rows().any(|row| row.status.is_open()))
    }

    /// When each repair of the last 24 hours was written, oldest first.
    pub(super) fn repairs_today(&self) -> Result<Vec<Timestamp>> {
        let since = Timestamp::now() - DAY;
        let repairs = self.ledger.writes(|write| write.purpose == Purpose::Repair && write.at > since)?;
        Ok(repairs.into_iter().map(|write| write.at).collect())
    }

    /// Runs the healer on `ids`, or on the whole pool.
    async fn dispatch(&self, ids: Vec<u64>, occasion: Occasion) -> Result<()> {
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
                log::warn(&self.name, "daily cap reached", "repairs wait; see `[daemon] writes-per-day`");
                Drained::Capped(today.get(today.len() - cap).copied().unwrap_or_else(Timestamp::now) + DAY)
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
        let untried = || self.index().map(|index| index.counts().of(Status::Todo));
        let (next_write, untried_before) = (self.ledger.next_write_id()?, untried()?);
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
                json!({ "run": worked.run, "outcome": worked.tally(), "left": worked.left }),
            ),
            Err(error) => log::error(&self.name, "dispatch failed", error),
        }
        let got_further = self.ledger.next_write_id()? > next_write || untried()? < untried_before;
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

    async fn prune(&self) -> Result<()> {
        let (now, last_run) = (Timestamp::now(), self.ledger.runs().next_back().transpose()?.map_or(0, |run| run.id));
        let is_recent = |(at, run): (Timestamp, u64)| now < at + DAY && last_run < run + PRUNE_AFTER_RUNS;
        if self.stop.is_cancelled() || self.state().pruned.is_some_and(is_recent) {
            return Ok(());
        }
        let pruned = {
            let _turn = self.ledger.turn().await;
            self.ledger.prune(now - self.config().daemon.keep.0)?
        };
        self.state().pruned = Some((now, last_run));
        if pruned != Default::default() {
            log::info(&self.name, "pruned", json!({ "runs": pruned.runs, "notes": pruned.notes }));
        }
        screenshots::prune(self)
    }

    /// After anything that may have changed the ledger.
    pub fn settle(&self) -> Result<()> {
        self.conclude(Cycle::Worked)
    }

    fn conclude(&self, ended: Cycle) -> Result<()> {
        if let Err(error) = self.setup().notifier.report(&self.ledger, ended) {
            log::error(&self.name, "notification failed", &error);
        }
        let outage = self.ledger.survey()?.and_then(|survey| survey.outage);
        let before = std::mem::replace(&mut self.state().outage, outage.clone());
        if let (None, Some(outage)) = (before, outage) {
            log::warn(&self.name, "breaker tripped", &outage.describe());
        }
        self.mark_trend()?;
        self.run_ended.notify_one();
        self.agenda_changed.notify_one();
        Ok(())
    }

    fn mark_trend(&self) -> Result<()> {
        let counts = self.index()?.counts();
        locked(&self.trend).mark(&counts, Timestamp::now(), &self.config())
    }
}

fn about(report: &Report, started: Timestamp) -> serde_json::Value {
    let filed = report.bugs.unwrap_or_default();
    json!({
        "pages": report.summary.pages, "complete": report.summary.complete, "unverified": report.unverified.len(),
        "novel": filed.novel, "recurrences": filed.recurrences, "resolved": filed.resolved,
        "seconds": Timestamp::now().duration_since(started).as_millis() as f64 / 1000.0,
    })
}
