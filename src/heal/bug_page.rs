//! Reads and audits the public page of one bug.

use sitemend_audit::{AuditPlan, AuditResult, PageReadError, Site};
use sitemend_ledger::{Bug, OccurrenceState, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::RuleFacts;
use sitemend_rules::findings::Finding;
use tokio_util::sync::CancellationToken;

use crate::error::{HealError, HealResult};

/// Reads the bug's page as it was read when the bug was found: plainly, or in Chrome.
pub(crate) async fn read_public_page(site: &Site, bug: &Bug) -> Result<Page, PageReadError> {
    site.read_page(&bug.url(site.config.url()), bug.needs_rendering()).await
}

/// Returns an audit plan that includes the bug's page.
pub(crate) fn plan_for_bug(bug: &Bug) -> AuditPlan {
    let watched_pages = [(bug.page.clone(), bug.needs_rendering())].into_iter().collect();
    AuditPlan { refuses_other_origin: true, watched_pages, ..AuditPlan::default() }
}

/// Audits only the bug's page, as a sweep would.
pub(crate) async fn audit_page(site: &Site, bug: &Bug) -> HealResult<AuditResult> {
    let plan = AuditPlan { seeds: vec![bug.url(site.config.url())], follows_links: false, ..plan_for_bug(bug) };
    site.audit(plan, CancellationToken::new()).await.map_err(HealError::unavailable)
}

/// Returns what the audit found for the bug's rule on its page.
pub(crate) fn finding_for<'a>(audit: &'a AuditResult, bug: &Bug) -> Option<&'a Finding> {
    audit.report.findings.iter().find(|finding| finding.page == bug.page && finding.rule == bug.rule)
}

/// Returns the facts that the rules get when nothing is known but the site's address and the time.
pub(crate) fn current_facts(site: &Site) -> RuleFacts {
    RuleFacts::new(site.config.url().clone(), Some(site.clock.now()))
}

/// Whether the occurrence is repaired in the source, and the public page has not shown that yet.
pub(crate) fn is_written(tracked: &TrackedOccurrence) -> bool {
    matches!(tracked.fate, OccurrenceState::Written(_))
}
