//! What a run of the sweep is for, and what follows from that.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

use super::{cached, is_watched, watch};
use crate::audit::{Audit, Coverage, Plan, Site, Verdict};
use crate::ledger::{Bug, Ledger, RunKind};
use crate::rules::Slug;

/// How long the author of a page that was just published is left to correct a dead link.
const AUTHORS_TIME: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Errand {
    /// The whole site, for a person.
    Asked,
    Scheduled,
    /// A round of a continuous crawl that leaves other hosts out.
    Round,
    /// Only these pages, which have just been published or changed.
    Check(BTreeSet<String>),
}

impl Errand {
    pub(super) fn kind(&self) -> RunKind {
        if matches!(self, Self::Check(_)) { RunKind::Check } else { RunKind::Sweep }
    }

    /// The bugs that it may close.
    pub(super) fn each_bug(&self, site: &Site, ledger: &Ledger, mut each: impl FnMut(Bug)) -> Result<()> {
        let offer = |bug: Result<Bug>| bug.map(|bug| Some(bug).filter(is_watched).into_iter().for_each(&mut each));
        let Self::Check(pages) = self else { return ledger.each_bug().try_for_each(offer) };
        let rules = site.rules.summaries();
        let mut all =
            pages.iter().flat_map(|page| rules.keys().filter_map(|rule| ledger.bug_for(page, rule).transpose()));
        all.try_for_each(offer)
    }

    pub(super) async fn audit(&self, site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Audit> {
        let mut plan = Plan { stay: true, keeps_state: true, ..Plan::default() };
        self.each_bug(site, ledger, |bug| watch(&mut plan, &bug))?;
        let Self::Check(pages) = self else { return cached::audit(site, ledger, plan, stop).await };
        pages.iter().for_each(|page| _ = plan.watch.entry(page.clone()).or_default());
        let mut audit = site.audit(Plan { follow: false, ..plan }, stop).await?;
        // A crawl notices when it is the whole site that fails. A few pages cannot tell.
        let is_gone = |coverage: &Coverage| *coverage == Coverage::Gone;
        let has_failures = audit.coverage.values().any(|coverage| !matches!(coverage, Coverage::Read { .. }))
            || audit.report.findings.iter().any(|finding| matches!(finding.rule, Slug::DeadLink | Slug::ReaderError));
        if has_failures
            && let Verdict::Dead { reason, .. } | Verdict::Unverified(reason) = site.check_link(site.config.url()).await
        {
            bail!("the start page {} fails too ({reason}), so nothing was filed", site.config.url());
        }
        // It has read no sitemap, and a page that one lists is missing rather than gone.
        if audit.coverage.values().any(is_gone) {
            let listed = ledger.survey()?.unwrap_or_default().sitemap;
            audit.coverage.retain(|page, coverage| !(is_gone(coverage) && listed.contains(page)));
        }
        Ok(audit)
    }

    /// A link that a check has found dead is unlinked only once a sweep has found it too: one that a person asked for,
    /// or one after the author has had some time.
    pub(super) fn mind_author(&self, bug: &mut Bug, now: Timestamp) {
        bug.left_to_author = match self {
            Self::Check(_) => (bug.rule == Slug::DeadLink).then(|| now + AUTHORS_TIME),
            Self::Asked => None,
            Self::Scheduled | Self::Round => bug.left_to_author.filter(|until| now < *until),
        };
    }
}
