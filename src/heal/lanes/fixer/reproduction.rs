//! Reproduces a bug in the unchanged copy. Only a check that fails before the fixer runs can show that it succeeded.
//!
//! The fixer is run only if one of these shows the defect:
//!
//! 1. The rule, on the bug's own document.
//! 2. A failing `[[health]]` command, run in the copy.
//! 3. The site that `[cms] build` (or else `verify`) builds from the copy, audited whole from its folder. Use this for
//!    templates.
//! 4. A plain count of the bad text in the files that `paths` names.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_config::Config;
use sitemend_config::blocking_task::run_blocking;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::health::HealthCommand;
use sitemend_ledger::Bug;
use sitemend_page::Page;
use sitemend_stores::StoredDocument;
use url::Position;

use super::final_status::occurrences_to_repair;
use super::repair_subject::{RepairSubject, count_whole_matches, is_same_occurrence};
use super::trial_build::TrialBuild;
use super::workspace::FixerWorkspace;
use super::workspace::copy_differences::{ListedFile, list_files};
use crate::error::{HealError, HealResult};
use crate::write_gate::policy::WritePolicy;

const MAX_SEARCHED_FILE_BYTES: u64 = 4 << 20;

/// One bug, and all that its repair is judged by.
pub(super) struct FixerTask<'a> {
    pub subject: RepairSubject<'a>,
    pub settings: &'a FixerConfig,
    pub workspace: FixerWorkspace<'a>,
    pub reproduced: Reproduction<'a>,
}

/// The ways in which the bug shows in the unchanged copy, besides its own document.
#[derive(Default)]
pub(super) struct Reproduction<'a> {
    pub failing_checks: Vec<&'a HealthCommand>,
    pub trial_build: Option<TrialBuild>,
    /// The bad text of each occurrence that shows in no other way, if an editable file has it, by key.
    pub searched_texts: BTreeMap<String, String>,
}

impl<'a> FixerTask<'a> {
    /// Gathers the facts about the bug, and tries to reproduce it. `own` is the public page with its document.
    pub(super) async fn open(
        site: &'a Site,
        policy: &'a WritePolicy<'a>,
        settings: &'a FixerConfig,
        workspace: FixerWorkspace<'a>,
        filed: &Bug,
        own: Option<(Page, StoredDocument)>,
    ) -> HealResult<Self> {
        let subject = RepairSubject::open(site, policy, filed, own, settings.may_delete).await;
        let mut task = Self { subject, settings, workspace, reproduced: Reproduction::default() };
        task.reproduce().await?;
        Ok(task)
    }

    async fn reproduce(&mut self) -> HealResult<()> {
        for check in failed_health_checks(&self.subject.site.config, &self.subject.bug) {
            let copy = self.workspace.fresh_copy("check", &[]).await?;
            if self.workspace.sandbox.run_check(&check.command, &copy).await.is_err() {
                self.reproduced.failing_checks.push(check);
            }
        }
        let may_edit_others = !self.settings.paths.written.is_empty() && self.workspace.source_root.is_some();
        let Reproduction { failing_checks, trial_build, .. } = &mut self.reproduced;
        if self.subject.to_repair.len() > failing_checks.len() && (may_edit_others || self.subject.in_source.is_empty())
        {
            *trial_build =
                TrialBuild::reproduce(&self.subject.site.config, self.settings, &self.workspace, &self.subject.bug)
                    .await?;
        }
        if may_edit_others {
            self.reproduced.searched_texts = self.search_for_defect_texts().await.map_err(HealError::unavailable)?;
        }
        Ok(())
    }

    pub(crate) fn is_reproduced(&self) -> bool {
        let Reproduction { failing_checks, trial_build, searched_texts } = &self.reproduced;
        !self.subject.in_source.is_empty()
            || !failing_checks.is_empty()
            || trial_build.is_some()
            || !searched_texts.is_empty()
    }

    async fn search_for_defect_texts(&self) -> Result<BTreeMap<String, String>> {
        let (rule, mut sought) = (&self.subject.bug.rule, BTreeMap::new());
        for tracked in self.subject.to_repair.iter().filter(|_| rule.keys_are_source_text()) {
            let is_reproduced = self.subject.in_source.iter().any(|found| is_same_occurrence(found, tracked))
                || self.reproduced.trial_build.as_ref().is_some_and(|built| built.shows(&self.subject.bug, tracked));
            if !is_reproduced {
                let is_link = self.subject.site.rules.requests_link_targets(rule);
                let own_link = tracked.url().filter(|url| is_link && url.origin() == self.subject.url.origin());
                let text = own_link.as_ref().map_or(&*tracked.key, |url| &url[Position::BeforePath..]);
                sought.insert(tracked.key.clone(), text.to_owned());
            }
        }
        let (original, editable) = (self.workspace.scratch.original(), self.workspace.editable.clone());
        run_blocking(move || {
            let mut found = BTreeMap::new();
            for (path, entry) in list_files(&original, &editable)? {
                let is_small = matches!(entry, ListedFile::File(size) if size <= MAX_SEARCHED_FILE_BYTES);
                if !sought.is_empty() && is_small && editable.refusal(&path).is_none() {
                    let text = std::fs::read(original.join(path))?;
                    found.extend(sought.extract_if(.., |_, bad| count_whole_matches(&text, bad) > 0));
                }
            }
            Ok(found)
        })
        .await
    }
}

/// Returns the `[[health]]` checks whose failure is part of the bug.
pub(crate) fn failed_health_checks<'c>(config: &'c Config, bug: &Bug) -> Vec<&'c HealthCommand> {
    let has_failed = |check: &&HealthCommand| occurrences_to_repair(bug).any(|one| one.key == check.occurrence_key());
    config.health.iter().filter(|check| check.page.0 == bug.page).filter(has_failed).collect()
}
