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
use sitemend_crawl::ahead_if;
use sitemend_heal::sweep;
use sitemend_heal::sweep::Errand;
use sitemend_ledger::{Accepted, Pass, Status};
use sitemend_rules::findings::Report;

use crate::dispatch::{MOST_PULLS, Occasion};
use crate::tasks::{LONGEST_NAP, attempt, time_until};
use crate::watch::Watch;
use crate::{cycle, log};

const MOST_LINK_PASSES: usize = 4;

pub async fn keep_checking(watch: Arc<Watch>) {
    let (mut running, mut in_hand) = (FuturesUnordered::new(), Vec::<(Pass, Accepted)>::new());
    while !watch.stop.is_cancelled() {
        let look = async |watch: &Watch| {
            let (checks, now) = (&watch.ledger.checks, Timestamp::now());
            Ok(([Pass::Content, Pass::Links].map(|pass| (pass, checks.due(pass, now))), checks.next_retry(now)))
        };
        let Some((due, retry)) = attempt(&watch, "check failed", look).await else { return };
        for (pass, mut pages) in due {
            // A page's links wait for its repair, and for an older reading that could be filed over theirs.
            pages.retain(|page, _| pass == Pass::Content || in_hand.iter().all(|(_, taken)| !taken.contains_key(page)));
            let most = if pass == Pass::Content { 1 } else { MOST_LINK_PASSES };
            if !pages.is_empty() && in_hand.iter().filter(|(other, _)| *other == pass).count() < most {
                in_hand.push((pass, pages.clone()));
                running.push(tokio::spawn(run_apart(watch.clone(), pass, pages)));
            }
        }
        tokio::select! {
            Some(Ok(ended)) = running.next() => in_hand.retain(|batch| *batch != ended),
            () = watch.pages_arrived.notified() => {}
            () = tokio::time::sleep(time_until(retry)) => {}
            () = watch.stop.cancelled() => {}
        }
    }
}

async fn run_apart(watch: Arc<Watch>, pass: Pass, pages: Accepted) -> (Pass, Accepted) {
    let (watch, own) = (&watch, pages.clone());
    let work = async move |watch: &Watch| ahead_if(pass == Pass::Content, Box::pin(watch.check(pass, &own))).await;
    if attempt(watch, "check failed", work).await.is_none() {
        let own = pages.clone();
        let put_off = async move |watch: &Watch| watch.ledger.checks.failed(&own, pass, Timestamp::now());
        let pause = match attempt(watch, "check failed", put_off).await {
            Some(0) => Duration::ZERO,
            Some(pages) => {
                log::warn(&watch.name, "check given up", &format!("left to the next sweep: {}", count(pages, "page")));
                Duration::ZERO
            }
            // The disk cannot even record when to try again.
            None => LONGEST_NAP,
        };
        watch.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
    }
    (pass, pages)
}

impl Watch {
    /// False if too many pages are waiting already. It blocks.
    pub(super) fn ask_for_check(&self, pages: &BTreeSet<String>) -> Result<bool> {
        let has_room = self.ledger.checks.accept(pages, Timestamp::now())?;
        self.pages_arrived.notify_one();
        Ok(has_room)
    }

    /// Files what the pass finds, and heals it if the mode allows. It may run beside a sweep.
    async fn check(&self, pass: Pass, accepted: &Accepted) -> Result<()> {
        let (started, errand) = (Timestamp::now(), Errand::Check(pass, accepted.keys().cloned().collect()));
        let checked = async { sweep::run(&*self.recent_site().await?, &self.ledger, &errand, self.stop.clone()).await };
        let checked = checked.await;
        if self.stop.is_cancelled() {
            // It stays due, for the next start.
            return Ok(());
        }
        if pass == Pass::Links || checked.is_err() {
            self.state().checks.count(checked.is_ok());
        }
        let mut report = checked?;
        let ids = self.to_heal(&report)?;
        // From here on the ledger has the bugs, and the backlog would heal them after a kill.
        self.ledger.checks.passed(accepted, pass, Timestamp::now())?;
        self.log_check(pass, &mut report, started);
        if !ids.is_empty() {
            self.dispatch(ids, Occasion::Check).await?;
        }
        self.state().wants_tidying = true;
        self.settle()
    }

    /// By the report's names for the pages, which are where a redirect or a canonical address led.
    fn to_heal(&self, report: &Report) -> Result<Vec<u64>> {
        let mut ids = Vec::new();
        if self.config().mode != Mode::Detect {
            for finding in report.findings.iter().take(MOST_PULLS) {
                let bug = self.ledger.bug_for(&finding.page, &finding.rule)?;
                ids.extend(bug.filter(|bug| matches!(bug.status, Status::Todo | Status::Waiting)).map(|bug| bug.id));
            }
        }
        Ok(ids)
    }

    /// One line for both passes.
    fn log_check(&self, pass: Pass, report: &mut Report, started: Timestamp) {
        let (sum, filed) = (&mut self.state().unlogged, report.bugs.unwrap_or_default());
        sum.novel += filed.novel;
        sum.recurrences += filed.recurrences;
        sum.resolved += filed.resolved;
        if pass == Pass::Links {
            report.bugs = Some(std::mem::take(sum));
            log::info(&self.name, "checked", cycle::about(report, started));
        }
    }
}
