//! A run whose site was not healthy, and what is left of its findings.

use std::collections::BTreeSet;

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::url_passwords::{mask, mask_in_place};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Report, ReportSummary, Unverified};
use url::Url;

use crate::AuditResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteFailureKind {
    /// It went down or turned the crawler away during the run.
    Stopped,
    /// It shows a maintenance page or a wall in place of its pages.
    Wall,
    /// Its front page works, and much of the rest or its sitemap does not. That may be meant.
    Loss,
}

#[derive(Debug)]
pub struct SiteFailure {
    pub kind: SiteFailureKind,
    /// A clause, such as "12 of the site's 15 pages could not be read".
    pub reason: String,
    /// What to do about it, in whole sentences.
    pub help: &'static str,
    /// The [`fingerprint`]s of the pages and sitemaps that could not be read.
    pub lost_pages: BTreeSet<u64>,
    /// Those of the targets that would have been reported dead.
    pub dead_targets: BTreeSet<u64>,
}

impl SiteFailure {
    pub const TRY_LATER: &str = "Run it again when the site is back.";

    pub fn new(kind: SiteFailureKind, reason: String, help: &'static str) -> Self {
        Self { kind, reason, help, lost_pages: BTreeSet::new(), dead_targets: BTreeSet::new() }
    }
}

/// The site gave no start page, so the audit could not begin.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SiteUnreachable(String);

impl SiteUnreachable {
    pub(crate) fn from_error(error: anyhow::Error) -> anyhow::Error {
        Self(format!("{error:#}")).into()
    }

    /// The report of a failed run, if that is what the error is. Without one, an earlier report would stay in place.
    pub fn report(error: &anyhow::Error, site: &Url) -> Option<Report> {
        let Self(message) = error.downcast_ref()?;
        let reason = mask(message.lines().next().unwrap_or_default()).into_owned();
        let summary = ReportSummary { complete: false, failure: Some(reason.clone()), ..ReportSummary::default() };
        let mut report = Report::new(site.to_string(), summary, Vec::new(), Vec::new());
        report.notices.push(format!("The run failed: {reason}."));
        Some(report)
    }
}

impl AuditResult {
    /// Marks the run as failed, and takes back all that only a healthy site can prove.
    pub fn fail(&mut self, mut failure: SiteFailure) {
        mask_in_place(&mut failure.reason);
        failure.dead_targets = self.withdraw_verdicts();
        if failure.kind == SiteFailureKind::Wall {
            self.report.findings.clear();
        }
        let SiteFailure { reason, help: advice, .. } = &failure;
        self.report.notices.push(format!("The run failed, and reports no dead link: {reason}. {advice}"));
        self.report.summary.complete = false;
        self.report.summary.failure = Some(reason.clone());
        self.failure = Some(failure);
    }

    /// Leaves no page vouched for, and lists dead links and failing pages as unverified. Returns the dead targets.
    pub fn withdraw_verdicts(&mut self) -> BTreeSet<u64> {
        self.coverage.clear();
        self.selector_memory = None;
        let report = &mut self.report;
        let site = Url::parse(&report.site).ok();
        let mut doubts = BTreeSet::new();
        let mut dead = BTreeSet::new();
        for finding in report.findings.extract_if(.., |finding| needs_a_healthy_site(&finding.rule)) {
            for found in finding.occurrences.iter() {
                let target = match finding.rule {
                    Slug::DeadLink => found.target.as_ref().and_then(|target| Url::parse(target).ok()),
                    _ => site.as_ref().and_then(|site| site.join(&finding.page).ok()),
                };
                let Some(target) = target else { continue };
                dead.extend((finding.rule == Slug::DeadLink).then(|| fingerprint(&target)));
                let reason = format!("{}, while the site was not healthy", found.message);
                doubts.insert(Unverified { target: target.into(), reason });
            }
        }
        doubts.extend(report.unverified.drain(..));
        report.unverified = doubts.into_iter().collect();
        dead
    }
}

/// Whether an outage makes this rule's findings.
pub fn needs_a_healthy_site(rule: &Slug) -> bool {
    matches!(rule, Slug::DeadLink | Slug::ReaderError)
}
