//! A site's cycle: a sweep, then the healer, and what follows any run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::{ProgressWatch, Site};
use sitemend_base::locked;
use sitemend_config::Mode;
use sitemend_heal::sweep::{self, SweepKind};
use sitemend_rules::findings::{FiledBugCounts, Report};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::notify::SiteEvent;
use crate::watched_site::heal_dispatch::{DAY, HealTrigger};
use crate::watched_site::scheduler::SweepTimes;
use crate::watched_site::{SiteActivity, WatchedSite, screenshots};

const SITEMAP_POLL_INTERVAL: Duration = Duration::from_secs(60);
const PRUNE_AFTER_RUNS: u64 = 25;

impl WatchedSite {
    /// Sweeps, and then heals. A failure of either is kept in the site's state, and is not an error here.
    pub(super) async fn run_cycle(&self) -> Result<()> {
        let _running = self.running.lock().await;
        let (config, now) = (self.config(), Timestamp::now());
        let kind = {
            let scheduler = &mut self.state().scheduler;
            match std::mem::take(&mut scheduler.is_sweep_requested) {
                true => SweepKind::Manual,
                false if config.schedule.is_continuous() && !scheduler.is_external_check_due(now) => {
                    SweepKind::ContinuousRound
                }
                false => SweepKind::Scheduled,
            }
        };
        // A sweep would take a repair that a kill has cut short for somebody else's edit.
        let interrupted = self.interrupted_bugs()?;
        if !interrupted.is_empty() && config.mode != Mode::Detect {
            self.dispatch(interrupted, HealTrigger::Backlog).await?;
        }
        let untried = self.untried_count()?;
        let swept =
            self.run_and_record_sweep(&kind, &self.stop, |progress| self.sweep_by_schedule(&kind, progress)).await;
        let ended = match swept {
            _ if self.stop.is_cancelled() => SiteEvent::BugsChanged,
            Ok(report) => {
                report.summary.failure.map_or(SiteEvent::Swept { pages: report.summary.pages }, SiteEvent::SweepFailed)
            }
            Err(error) => SiteEvent::SweepFailed(format!("{error:#}")),
        };
        let is_swept = matches!(ended, SiteEvent::Swept { .. });
        let has_filed = self.untried_count()? > untried;
        if is_swept && has_filed && config.schedule.is_continuous() {
            // The round may have met a page that was published after the last look at the sitemap.
            self.poll_sitemap().await;
        }
        if kind == SweepKind::ContinuousRound {
            // The healer asks other hosts, so bugs that wait keep their own pace, and not that of the rounds.
            if is_swept && has_filed && config.mode != Mode::Detect {
                self.dispatch_untried().await?;
            }
        } else if is_swept && self.has_work_after_sweep()? {
            self.dispatch(Vec::new(), HealTrigger::Backlog).await?;
        }
        if let Err(error) = self.setup().notifier.queue_digest(&self.ledger, ended) {
            error!(event = "notification failed", site = self.name, %error);
        }
        self.after_ledger_change()?;
        if is_swept { self.run_housekeeping().await } else { self.prune().await }
    }

    /// Runs a sweep that a command asks for, with its own flags.
    pub async fn sweep(&self, site: &Site, kind: &SweepKind, stop: CancellationToken) -> Result<Report> {
        let _running = stop.run_until_cancelled(self.running.lock()).await;
        let sweep = |progress| sweep::run_with_progress(site, &self.ledger, kind, Some(progress), stop.clone());
        self.run_and_record_sweep(kind, &stop, sweep).await
    }

    async fn sweep_by_schedule(&self, kind: &SweepKind, progress: ProgressWatch) -> Result<Report> {
        let site = if *kind == SweepKind::ContinuousRound {
            self.site_without_external_checks().await?
        } else {
            self.renewed_site().await?
        };
        let sweep = sweep::run_with_progress(&site, &self.ledger, kind, Some(progress), self.stop.clone());
        if !site.config.schedule.is_continuous() {
            return sweep.await;
        }
        self.poll_sitemap().await;
        let polling = async {
            loop {
                tokio::time::sleep(SITEMAP_POLL_INTERVAL).await;
                self.poll_sitemap().await;
            }
        };
        tokio::select! {
            swept = sweep => swept,
            never = polling => never,
        }
    }

    async fn run_and_record_sweep<Sweep: Future<Output = Result<Report>>>(
        &self,
        kind: &SweepKind,
        stop: &CancellationToken,
        sweep: impl FnOnce(ProgressWatch) -> Sweep,
    ) -> Result<Report> {
        let (started, progress) = (Timestamp::now(), ProgressWatch::default());
        self.state().activity = Some(SiteActivity::Sweeping);
        self.state().progress = Some(progress.clone());
        let swept = sweep(progress).await;
        let times = SweepTimes { started, ended: Timestamp::now() };
        self.state().activity = None;
        self.state().progress = None;
        if stop.is_cancelled() {
            info!(event = "sweep interrupted", site = self.name);
            return swept;
        }
        // A part of the site says nothing of how the whole stands.
        let counts = *kind != SweepKind::ManualPartial;
        let failure = match &swept {
            Ok(report) => report.summary.failure.clone(),
            Err(error) => Some(format!("{error:#}")),
        };
        if counts {
            let mut state = self.state();
            state.scheduler.record_sweep(times, failure.is_none(), *kind != SweepKind::ContinuousRound);
            state.sweeps.count(failure.is_none());
            state.sweep_error = failure.clone();
        }
        if let Some(error) = failure {
            error!(event = "sweep failed", site = self.name, error);
        } else if let Ok(report) = &swept {
            if counts {
                self.state().last_sweep = self.ledger.last_sweep()?.map(Arc::new);
                self.update_trend()?;
            }
            self.log_sweep("swept", report, started);
        }
        swept
    }

    /// Takes screenshots and prunes the ledger, which no webhook should have to wait for.
    pub(super) async fn run_housekeeping(&self) -> Result<()> {
        self.state().needs_housekeeping = false;
        screenshots::take_missing(self).await?;
        self.prune().await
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
            info!(event = "pruned", site = self.name, runs = pruned.runs, notes = pruned.notes);
        }
        screenshots::prune(self)
    }

    /// Wakes the background tasks and updates the trend. Call it after anything that may have changed the ledger.
    pub(crate) fn after_ledger_change(&self) -> Result<()> {
        self.notification_due.notify_one();
        let outage = self.ledger.outage()?;
        let before = std::mem::replace(&mut self.state().outage, outage.clone());
        if let (None, Some(outage)) = (before, outage) {
            warn!(event = "breaker tripped", site = self.name, "{}", outage.describe());
        }
        self.update_trend()?;
        self.run_ended.notify_one();
        self.schedule_changed.notify_one();
        Ok(())
    }

    fn update_trend(&self) -> Result<()> {
        let (counts, things) = self.index().map(|mut index| (index.counts(), index.thing_counts()))?;
        if counts.by_status.is_empty() && self.state().last_sweep.is_none() {
            return Ok(());
        }
        locked(&self.trend).record_counts(&counts, things.open.total, Timestamp::now(), &self.config())
    }

    pub(super) fn log_sweep(&self, event: &str, report: &Report, started: Timestamp) {
        let (pages, complete, unverified) = (report.summary.pages, report.summary.complete, report.unverified.len());
        let FiledBugCounts { novel, recurrences, resolved } = report.bugs.unwrap_or_default();
        let seconds = Timestamp::now().duration_since(started).as_millis() as f64 / 1000.0;
        info!(event, site = self.name, pages, complete, unverified, novel, recurrences, resolved, seconds);
    }
}
