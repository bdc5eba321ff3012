//! Checks of pages that were just published. Their content is filed and healed first, one batch at a time. Their
//! links follow beside that queue, so that a slow host holds up no repair.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use sitemend_base::wording::count;
use sitemend_config::Mode;
use sitemend_crawl::with_priority;
use sitemend_heal::sweep::{self, SweepKind};
use sitemend_ledger::{AcceptedPages, Bug, BugStatus, CheckPass};
use sitemend_rules::findings::Report;
use tracing::warn;

use crate::watched_site::heal_dispatch::{HealTrigger, MAX_BUGS_PER_RUN};
use crate::watched_site::{MAX_SLEEP, WatchedSite, run_logged, time_until};

const MAX_LINK_PASSES: usize = 4;

pub(crate) async fn page_check_loop(watched: Arc<WatchedSite>) {
    let (mut running, mut in_progress) = (FuturesUnordered::new(), Vec::<(CheckPass, AcceptedPages)>::new());
    while !watched.stop.is_cancelled() {
        let look = async |watched: &WatchedSite| {
            let (checks, now) = (&watched.ledger.checks, Timestamp::now());
            let due = [CheckPass::Content, CheckPass::Links].map(|pass| (pass, checks.due(pass, now)));
            Ok((due, checks.next_retry(now)))
        };
        let Some((due, retry)) = run_logged(&watched, "check failed", look).await else { return };
        for (pass, mut pages) in due {
            // A page's links wait for its repair, and for an older reading that could be filed over theirs.
            pages.retain(|page, _| {
                pass == CheckPass::Content || in_progress.iter().all(|(_, taken)| !taken.contains_key(page))
            });
            let most = if pass == CheckPass::Content { 1 } else { MAX_LINK_PASSES };
            if !pages.is_empty() && in_progress.iter().filter(|(other, _)| *other == pass).count() < most {
                in_progress.push((pass, pages.clone()));
                running.push(tokio::spawn(run_batch(watched.clone(), pass, pages)));
            }
        }
        tokio::select! {
            Some(Ok(ended)) = running.next() => in_progress.retain(|batch| *batch != ended),
            () = watched.check_requested.notified() => {}
            () = tokio::time::sleep(time_until(retry)) => {}
            () = watched.stop.cancelled() => {}
        }
    }
}

async fn run_batch(watched: Arc<WatchedSite>, pass: CheckPass, pages: AcceptedPages) -> (CheckPass, AcceptedPages) {
    let (watched, own) = (&watched, pages.clone());
    let work = async move |watched: &WatchedSite| {
        with_priority(pass == CheckPass::Content, Box::pin(watched.check_pages(pass, &own))).await
    };
    if run_logged(watched, "check failed", work).await.is_none() {
        let own = pages.clone();
        let postpone = async move |watched: &WatchedSite| watched.ledger.checks.failed(&own, pass, Timestamp::now());
        let pause = match run_logged(watched, "check failed", postpone).await {
            Some(0) => Duration::ZERO,
            Some(pages) => {
                let pages = count(pages, "page");
                warn!(event = "check given up", site = watched.name, "left to the next sweep: {pages}");
                Duration::ZERO
            }
            // The disk cannot even record when to try again.
            None => MAX_SLEEP,
        };
        watched.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
    }
    (pass, pages)
}

impl WatchedSite {
    /// Queues pages for a check, which blocks. Returns false if too many are waiting already.
    pub(crate) fn request_check(&self, pages: &BTreeSet<String>) -> Result<bool> {
        let has_room = self.ledger.checks.accept(pages, Timestamp::now())?;
        self.check_requested.notify_one();
        Ok(has_room)
    }

    /// Files what the pass finds, and heals it if the mode allows. It may run beside a sweep.
    async fn check_pages(&self, pass: CheckPass, accepted: &AcceptedPages) -> Result<()> {
        let (started, kind) = (Timestamp::now(), SweepKind::Check(pass, accepted.keys().cloned().collect()));
        let checked = async { sweep::run(&*self.recent_site().await?, &self.ledger, &kind, self.stop.clone()).await };
        let checked = checked.await;
        if self.stop.is_cancelled() {
            // It stays due, for the next start.
            return Ok(());
        }
        if pass == CheckPass::Links || checked.is_err() {
            self.state().checks.count(checked.is_ok());
        }
        let mut report = checked?;
        let ids = self.bugs_to_heal(&report)?;
        // From here on the ledger has the bugs, and the backlog would heal them after a kill.
        self.ledger.checks.passed(accepted, pass, Timestamp::now())?;
        self.log_check(pass, &mut report, started);
        if !ids.is_empty() {
            self.dispatch(ids, HealTrigger::Check).await?;
        }
        self.state().needs_housekeeping = true;
        self.after_ledger_change()
    }

    /// Finds the bugs by the report's names for the pages, which are where a redirect or a canonical address led.
    fn bugs_to_heal(&self, report: &Report) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        if self.config().mode != Mode::Detect {
            for finding in report.findings.iter().take(MAX_BUGS_PER_RUN) {
                let bug = self.ledger.bug_for(&finding.page, &finding.rule)?;
                if let Some(Bug { id, status: BugStatus::Todo | BugStatus::Waiting, .. }) = bug {
                    ids.push(id);
                }
            }
        }
        Ok(ids)
    }

    /// Logs one line for both passes of a check.
    fn log_check(&self, pass: CheckPass, report: &mut Report, started: Timestamp) {
        let (sum, filed) = (&mut self.state().unlogged, report.bugs.unwrap_or_default());
        sum.novel += filed.novel;
        sum.recurrences += filed.recurrences;
        sum.resolved += filed.resolved;
        if pass == CheckPass::Links {
            report.bugs = Some(std::mem::take(sum));
            self.log_sweep("checked", report, started);
        }
    }
}
