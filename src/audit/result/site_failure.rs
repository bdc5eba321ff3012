//! Why a site was not healthy during an audit, and what that leaves of the audit's findings.

use std::collections::BTreeSet;
use std::sync::Arc;

use sitemend_base::error::UserError;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::url_passwords::{mask, mask_in_place};
use sitemend_crawl::FetchError;
use sitemend_rules::findings::{Report, ReportSummary, Unverified};
use url::Url;

use super::AuditResult;
use crate::requests::first_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteFailureKind {
    /// The site went down or turned the crawler away during the audit.
    Stopped,
    /// The site shows a maintenance page or a wall in place of its pages.
    Wall,
    /// The front page works, and much of the rest or the sitemap does not. That may be meant.
    Loss,
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct SiteFailure {
    pub kind: SiteFailureKind,
    /// What is wrong, as a clause such as "12 of the site's 15 pages could not be read".
    pub reason: String,
    /// What to do about it, in whole sentences.
    pub help: &'static str,
    /// The [`fingerprint`]s of the pages and sitemaps that could not be read.
    pub lost_pages: BTreeSet<u64>,
    /// The fingerprints of the targets that would have been reported dead.
    pub dead_targets: BTreeSet<u64>,
    /// Only the sitemap has failed, so the pages that were read are the site's own.
    pub is_only_sitemap: bool,
}

impl SiteFailure {
    pub const TRY_LATER: &str = "Run it again when the site is back.";
    pub(crate) const HOW_TO_ALLOW: &str = "Let sitemend through the site's firewall or bot protection (by its user \
        agent, or by a secret in `[crawl] headers`), or lower `[crawl] rate`.";

    pub fn new(kind: SiteFailureKind, reason: String, help: &'static str) -> Self {
        Self { kind, reason, help, lost_pages: BTreeSet::new(), dead_targets: BTreeSet::new(), is_only_sitemap: false }
    }

    /// Returns the failure of a site that has begun to give this error for every page.
    pub(crate) fn stopped(error: FetchError) -> Self {
        let (reason, help) = match error {
            FetchError::Unverified(reason) if reason.is_refusal() => {
                (format!("the site began to turn the crawler away ({reason})"), Self::HOW_TO_ALLOW)
            }
            error => (format!("the site stopped working ({error}, also on its start page)"), Self::TRY_LATER),
        };
        Self::new(SiteFailureKind::Stopped, reason, help)
    }
}

/// robots.txt forbids sitemend the start page, so the audit could not begin.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct CrawlForbidden {
    pub(crate) error: UserError,
    pub robots_txt: Option<Arc<str>>,
}

/// The site gave no start page, so the audit could not begin.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct SiteUnreachable(pub(crate) anyhow::Error);

impl SiteUnreachable {
    /// Returns the report of a failed run, if that is what the error is. Without one, an earlier report would stay.
    pub fn report(error: &anyhow::Error, site: &Url) -> Option<Report> {
        let reason = mask(&first_line(error.downcast_ref::<Self>()?)).into_owned();
        let summary = ReportSummary { complete: false, failure: Some(reason.clone()), ..ReportSummary::default() };
        let mut report = Report::new(site.to_string(), summary, Vec::new(), Vec::new());
        report.notices.push(format!("The run failed: {reason}."));
        Some(report)
    }
}

impl AuditResult {
    /// Marks the audit as failed, and takes back all that only a healthy site can prove.
    pub fn fail(&mut self, mut failure: SiteFailure) {
        mask_in_place(&mut failure.reason);
        failure.dead_targets = self.withdraw_verdicts();
        if failure.kind == SiteFailureKind::Wall {
            self.report.findings.clear();
        }
        self.report.notices.push(format!("The run failed, and reports no dead link: {failure}. {}", failure.help));
        self.report.summary.complete = false;
        self.report.summary.failure = Some(failure.reason.clone());
        self.failure = Some(failure);
    }

    /// Leaves no page vouched for, and lists dead links and failing pages as unverified. Returns the dead targets.
    pub fn withdraw_verdicts(&mut self) -> BTreeSet<u64> {
        self.coverage.clear();
        self.selector_memory = None;
        let report = &mut self.report;
        report.findings.retain(|finding| !finding.is_about_redirects());
        let mut dead = BTreeSet::new();
        for finding in report.findings.extract_if(.., |finding| finding.rule.needs_healthy_site()) {
            for found in finding.occurrences.iter().filter(|found| !found.is_probably_gone) {
                let target = if finding.rule.checks_link_targets() {
                    let link = found.target.as_ref().and_then(|target| Url::parse(target).ok());
                    dead.extend(link.as_ref().map(fingerprint));
                    link
                } else {
                    Url::parse(&report.site).and_then(|site| site.join(&finding.page)).ok()
                };
                let Some(target) = target else { continue };
                let reason = format!("{}, while the site was not healthy", found.message);
                report.unverified.push(Unverified { target: target.into(), reason });
            }
        }
        report.unverified.sort();
        report.unverified.dedup();
        dead
    }
}
