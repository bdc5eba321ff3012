//! Runs the `[[health]]` commands, which ask the site's own automation whether it works. A failure is filed under the
//! command's page.

use sitemend_base::wording::shorten;
use sitemend_config::health::HealthCommand;
use sitemend_config::process::{self, ProcessOutput, ToCommand};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Unverified, detail_of};

use super::Site;
use crate::plan::AuditPlan;
use crate::result::{AuditResult, PageCoverage};

impl Site {
    /// Runs the commands of the pages that the plan covers.
    pub(super) async fn run_health_commands(&self, plan: &AuditPlan, audit: &mut AuditResult) {
        for check in &self.config.health {
            let page = &check.page.0;
            let Ok(url) = self.config.url().join(page) else { continue };
            let is_covered = plan.follows_links || plan.watched_pages.names.contains(page) || plan.seeds.contains(&url);
            if !is_covered || !self.rules.runs_on(&Slug::ReaderError, &url) {
                continue;
            }
            let command = check.command.command_with_secrets_in(&self.config.folder);
            match process::run(command, None, check.timeout.0).await {
                Ok(output) if output.status.success() => {}
                Ok(output) => self.file_failure(page, failure_occurrence(check, &output), &mut audit.report.findings),
                Err(error) => {
                    let reason = format!("its health check gave no answer: {error:#}");
                    audit.report.unverified.push(Unverified { target: url.into(), reason });
                    audit.coverage.modify(page, PageCoverage::doubt_working);
                }
            }
        }
    }

    /// Adds the failure to `findings`, which are in order and stay so.
    fn file_failure(&self, page: &str, failure: Occurrence, findings: &mut Vec<Finding>) {
        let rule = &Slug::ReaderError;
        match findings.binary_search_by(|finding| (&*finding.page, &finding.rule).cmp(&(page, rule))) {
            Ok(at) => {
                findings[at].occurrences_mut().push(failure);
                findings[at].detail = detail_of(&findings[at].occurrences);
            }
            Err(at) => drop(findings.splice(at..at, self.rules.finding(page, rule, vec![failure]))),
        }
    }
}

fn failure_occurrence(check: &HealthCommand, output: &ProcessOutput) -> Occurrence {
    let (program, tail) = (check.command.program(), output.output_tail());
    let last_line = tail.lines().last().map(|line| format!(": {}", shorten(line, 160))).unwrap_or_default();
    Occurrence {
        key: check.occurrence_key(),
        line: 1,
        column: 1,
        message: format!("the page's health check `{program}` ended with {}{last_line}", output.status),
        excerpt: tail,
        fix: Some("mend the job that it watches".into()),
        ..Occurrence::default()
    }
}
