//! Builds the site in a copy and audits the output folder. This shows what no single source can: templates and data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use sitemend_audit::{AuditResult, Site};
use sitemend_config::Config;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::render::RenderMode;
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::findings::{Finding, Occurrence};
use tokio_util::sync::CancellationToken;

use super::workspace::FixerWorkspace;
use super::workspace::editable_files::OUTPUT_FOLDERS;
use crate::bug_page::{finding_for, plan_for_bug, read_public_page};
use crate::error::HealResult;
use crate::sweep;

/// A pause longer than a file system's tick, so that what a build writes is newer than what was copied.
const FILE_TIME_RESOLUTION: Duration = Duration::from_millis(20);

pub(super) struct TrialBuild {
    /// The output folder, relative to the copy.
    pub folder: PathBuf,
    pub audit: AuditResult,
    /// The bug's page as it was built.
    pub page: Option<Page>,
}

impl TrialBuild {
    /// Builds the unchanged source, and returns the first output folder that shows the bug. Only that can show it gone.
    pub(crate) async fn reproduce(
        config: &Config,
        settings: &FixerConfig,
        workspace: &FixerWorkspace<'_>,
        bug: &Bug,
    ) -> HealResult<Option<Self>> {
        let Some(root) = &workspace.source_root else { return Ok(None) };
        let copy = workspace.fresh_copy("check", &[]).await?;
        let mut folders: Vec<PathBuf> = settings.output.iter().cloned().collect();
        if let Some(build) = workspace.build.as_ref().or(settings.verify.as_ref()) {
            tokio::time::sleep(FILE_TIME_RESOLUTION).await;
            let started = SystemTime::now() - FILE_TIME_RESOLUTION / 2;
            // `verify` may well fail here, over the very bug.
            let _ = workspace.sandbox.run(build, &copy, &[], settings.timeout.0).await;
            let is_new = |entry: walkdir::DirEntry| {
                entry.metadata().is_ok_and(|found| found.is_file() && found.modified().is_ok_and(|at| at > started))
            };
            let was_built =
                |folder: &&&str| walkdir::WalkDir::new(copy.folder.join(folder)).into_iter().flatten().any(is_new);
            folders.extend(OUTPUT_FOLDERS.iter().filter(was_built).map(PathBuf::from));
        }
        // A site of plain HTML is its own output.
        folders.push(root.clone());
        for folder in folders {
            if let Ok(trial) = Self::audit_folder(config, &copy.folder, &folder, bug).await
                && bug.present_occurrences().any(|tracked| trial.shows(bug, tracked))
            {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }

    pub(crate) async fn audit_folder(config: &Config, copy: &Path, folder: &Path, bug: &Bug) -> Result<Self> {
        let built = copy.join(folder).canonicalize().with_context(|| format!("there is no {}", folder.display()))?;
        ensure!(built.starts_with(copy), "{} leads out of the copy", folder.display());
        let mut config = config.clone();
        config.crawl.external = false;
        config.health.clear();
        config.journeys = Default::default();
        if !bug.needs_rendering() {
            config.render.mode = RenderMode::Never;
        }
        let site = Site::open_folder(config, sweep::StoredHistory::without_workers(), &built).await?;
        let audit = site.audit(plan_for_bug(bug), CancellationToken::new()).await?;
        let page = read_public_page(&site, bug).await.ok();
        Ok(Self { folder: folder.into(), audit, page })
    }

    pub(super) fn occurrences(&self, bug: &Bug) -> &[Occurrence] {
        finding_for(&self.audit, bug).map_or(&[], |finding| &finding.occurrences)
    }

    pub(super) fn shows(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        self.occurrences(bug).iter().any(|occurrence| occurrence.key == tracked.key)
    }

    /// Whether the build shows the occurrence gone. A page that is missing, or that the rule cannot judge, proves
    /// nothing.
    pub(super) fn proves_gone(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        let coverage = self.audit.coverage.get(&bug.page).filter(|_| self.page.is_some());
        !self.shows(bug, tracked) && coverage.is_some_and(|coverage| sweep::proves_gone(coverage, &bug.rule, tracked))
    }

    /// Returns the first occurrence, on any page, that `before` does not have.
    pub(crate) fn first_new_occurrence<'p>(&'p self, before: &'p Self) -> Option<(&'p Finding, &'p Occurrence)> {
        let all = |trial: &'p Self| {
            let findings = trial.audit.report.findings.iter();
            findings.flat_map(|finding| finding.occurrences.iter().map(move |found| (finding, found)))
        };
        let known: BTreeSet<_> =
            all(before).map(|(finding, found)| (&finding.page, &finding.rule, &found.key)).collect();
        all(self).find(|(finding, found)| !known.contains(&(&finding.page, &finding.rule, &found.key)))
    }
}
