//! One audit from start to end: the order of its steps.

use anyhow::{Result, bail};
use futures::future::LocalBoxFuture;
use sitemend_base::error::UserError;
use sitemend_base::url_passwords::mask_in_place;
use sitemend_browser::RenderSampler;
use sitemend_config::idle_settings::{self, RunExtent};
use sitemend_rules::findings::{Report, ReportSummary};
use tokio_util::sync::CancellationToken;

use super::journey_results::JourneyResults;
use super::{Site, template_memory};
use crate::analyzer::Analyzer;
use crate::build_report::build_report;
use crate::crawl_loop::CrawlLoop;
use crate::crawl_loop::progress::CrawlProgress;
use crate::plan::AuditPlan;
use crate::requests::first_line;
use crate::result::{AuditResult, INTERRUPTED};
use crate::site_health::placeholder_pages::withdraw_placeholders;
use crate::site_health::unread_pages::check_unread_share;

impl Site {
    /// Audits the site. It is an error if the site cannot be read at all, and a result with a failure if the site is
    /// not healthy. When it is cancelled, it reports what it has found, as incomplete.
    pub fn audit(&self, plan: AuditPlan, cancel: CancellationToken) -> LocalBoxFuture<'_, Result<AuditResult>> {
        Box::pin(async move {
            let Some(journeys) = cancel.run_until_cancelled(self.run_journeys_and_suggest(&plan)).await else {
                return Ok(AuditResult { is_interrupted: true, ..self.empty_result(INTERRUPTED.into()) });
            };
            let mut journeys = journeys?;
            let mut audit = match self.crawl(plan, &mut journeys, &cancel).await {
                // A site that is all private cannot be crawled, and the failed login is the news.
                Err(error) if journeys.lacks_login && !journeys.failures.is_empty() => {
                    self.empty_result(first_line(error))
                }
                crawled => crawled?,
            };
            journeys.add_to(self, &mut audit);
            audit.is_interrupted = cancel.is_cancelled();
            // The failure is applied only now, since an outage fails the journeys too.
            if let Some(failure) = audit.failure.take() {
                audit.fail(failure);
            }
            audit.report.notices.iter_mut().for_each(mask_in_place);
            Ok(audit)
        })
    }

    async fn crawl(
        &self,
        plan: AuditPlan,
        journeys: &mut JourneyResults<'_>,
        cancel: &CancellationToken,
    ) -> Result<AuditResult> {
        let progress = CrawlProgress::new(&plan);
        let Some(started) = cancel.run_until_cancelled(self.start_crawl(plan, journeys.runner.elements())).await else {
            return Ok(self.empty_result(INTERRUPTED.into()));
        };
        let (mut state, start_page) = started?;
        let analyzer = Analyzer::new(state.context.clone(), RenderSampler::default());
        cancel.run_until_cancelled(template_memory::recall(&analyzer)).await;
        cancel.run_until_cancelled(journeys.record_endings(&analyzer, &mut state)).await;

        let crawl_loop = CrawlLoop::new(state, analyzer.clone(), self.clock.clone(), progress.clone());
        let mut state = crawl_loop.run(start_page, self.services.workers.as_deref(), cancel).await?;
        withdraw_placeholders(&mut state)?;
        if let Some(failure) = cancel.run_until_cancelled(check_unread_share(&state)).await.flatten() {
            state.fail(failure);
        }

        if state.health.failure.is_none() && !cancel.is_cancelled() {
            state.notices.extend(cancel.run_until_cancelled(template_memory::store(&analyzer)).await.flatten());
        }

        journeys.runner.sightings.extend(Vec::from(std::mem::take(&mut state.findings.sightings)));
        let mut audit;
        (audit, journeys.ending_coverage) = build_report(state);
        audit.report.notices.extend(analyzer.renderer.notice());
        let plan = &analyzer.context.plan;
        if cancel.run_until_cancelled(self.run_health_commands(plan, &mut audit)).await.is_none() {
            audit.coverage.retain(|page, _| self.config.health.iter().all(|command| command.page.0 != *page));
        }
        let extent = RunExtent {
            is_complete: plan.follows_links
                && plan.checks_links
                && audit.report.summary.complete
                && audit.failure.is_none(),
            is_crawl: true,
            checks_other_hosts: self.config.crawl.external,
            ran_all_rules: self.config.workers.nats.is_none()
                && plan.cache.as_ref().is_none_or(|cache| !cache.was_reused.is_set()),
        };
        audit.report.notices.extend(idle_settings::notices(&self.config, &self.rules, extent));
        let report = &audit.report;
        if plan.follows_links && report.summary.pages == 0 && audit.failure.is_none() && !cancel.is_cancelled() {
            let reason = report.unverified.first().map_or("every page is left out", |unverified| &unverified.reason);
            let cause = format!("no page of {} could be read: {reason}", report.site);
            bail!(UserError::new(cause, "An audit that checked nothing is not a clean one."));
        }
        Ok(audit)
    }

    fn empty_result(&self, notice: String) -> AuditResult {
        let mut report = Report::new(self.config.url().to_string(), ReportSummary::default(), Vec::new(), Vec::new());
        report.notices.push(notice);
        AuditResult { report, ..AuditResult::default() }
    }
}
