//! `[[health]]`: asks the site's own automation whether it works, and files a failure under its page.

use std::sync::Arc;

use sitemend_base::wording::shorten;
use sitemend_config::health::HealthCommand;
use sitemend_config::process;
use sitemend_config::process::ToCommand;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Unverified};

use crate::{AuditPlan, AuditResult, PageCoverage, Site};

impl Site {
    /// Runs the checks of the pages that the plan covers.
    pub(crate) async fn run_health_commands(&self, plan: &AuditPlan, audit: &mut AuditResult) {
        for check in &self.config.health {
            let page = &check.page.0;
            let Ok(url) = self.config.url().join(page) else { continue };
            let is_covered = plan.follows_links || plan.watched_pages.contains_key(page) || plan.seeds.contains(&url);
            if !is_covered || !self.rules.runs_on(&Slug::ReaderError, &url) {
                continue;
            }
            match process::run(check.command.command_with_secrets_in(&self.config.folder), None, check.timeout.0).await
            {
                Ok(done) if done.status.success() => {}
                Ok(done) => self.file_failure(page, failure_occurrence(check, &done), &mut audit.report.findings),
                Err(error) => {
                    let reason = format!("its health check gave no answer: {error:#}");
                    audit.report.unverified.push(Unverified { target: url.into(), reason });
                    match audit.coverage.get_mut(page) {
                        Some(PageCoverage::Read { applied, .. }) => {
                            drop(Arc::make_mut(applied).remove(&Slug::ReaderError))
                        }
                        Some(coverage) => *coverage = PageCoverage::Unread,
                        None => {}
                    }
                }
            }
        }
    }

    /// `findings` are in order, and stay so.
    fn file_failure(&self, page: &str, failure: Occurrence, findings: &mut Vec<Finding>) {
        let rule = &Slug::ReaderError;
        match findings.binary_search_by(|finding| (&*finding.page, &finding.rule).cmp(&(page, rule))) {
            Ok(at) => {
                findings[at].occurrences_mut().push(failure);
                findings[at].detail = sitemend_rules::findings::detail_of(&findings[at].occurrences);
            }
            Err(at) => drop(findings.splice(at..at, self.rules.finding(page, rule, vec![failure]))),
        }
    }
}

fn failure_occurrence(check: &HealthCommand, done: &process::ProcessOutput) -> Occurrence {
    let (program, output) = (check.command.program(), done.output_tail());
    let said = output.lines().last().map(|line| format!(": {}", shorten(line, 160))).unwrap_or_default();
    Occurrence {
        key: check.occurrence_key(),
        line: 1,
        column: 1,
        message: format!("the page's health check `{program}` ended with {}{said}", done.status),
        excerpt: output,
        fix: Some("mend the job that it watches".into()),
        ..Occurrence::default()
    }
}
