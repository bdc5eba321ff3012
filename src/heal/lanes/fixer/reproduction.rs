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
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::RuleFacts;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::moved_link::MovedTarget;
use sitemend_stores::StoredDocument;
use url::{Position, Url};

use super::final_status::occurrences_to_repair;
use super::trial_build::TrialBuild;
use super::workspace::FixerWorkspace;
use super::workspace::copy_differences::{ListedFile, list_files};
use crate::bug_page::current_facts;
use crate::error::{HealError, HealResult};
use crate::source_parsing::ThemeFrame;
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::policy::content_guards::ContentGuards;

const MAX_SEARCHED_FILE_BYTES: u64 = 4 << 20;

/// One bug, and all that its repair is judged by.
pub(super) struct FixerTask<'a> {
    pub site: &'a Site,
    policy: &'a WritePolicy<'a>,
    pub settings: &'a FixerConfig,
    pub workspace: FixerWorkspace<'a>,
    /// A copy of the bug, in which the occurrences that this run may not touch count as ignored.
    pub bug: Bug,
    pub url: Url,
    public: Option<Page>,
    /// The document behind the bug's page, if it has one.
    pub document: Option<StoredDocument>,
    /// That document, parsed.
    pub source: Option<Page>,
    pub frame: ThemeFrame,
    pub facts: RuleFacts,
    pub to_repair: Vec<TrackedOccurrence>,
    pub reproduced: Reproduction<'a>,
}

/// The ways in which the bug shows in the unchanged copy.
#[derive(Default)]
pub(super) struct Reproduction<'a> {
    /// What the rule finds in the bug's own document, less what a person has ignored.
    pub in_source: Vec<Occurrence>,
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
        let (public, document) = own.unzip();
        let url = public.as_ref().map_or_else(|| filed.url(site.config.url()), |public| public.url.clone());
        let mut facts = current_facts(site);
        facts.source_answers = site.source_values(&url).await;
        for tracked in filed.present_occurrences().filter(|_| filed.rule.checks_link_targets()) {
            let dead = DeadTarget::new(&tracked.message, LinkRemedy::None);
            if let Some(shown) = tracked.url() {
                facts.dead_targets.insert(TrackedOccurrence::without_ref(&shown).into(), dead.clone());
            }
            facts.dead_targets.insert(tracked.key.clone(), dead);
        }
        for tracked in filed.present_occurrences().filter(|_| policy.checks_redirects(filed)) {
            let proven = tracked.suggestions.as_ref().and_then(|suggestions| suggestions.proven());
            let moved = MovedTarget { message: tracked.message.clone(), new: proven.map(|one| one.url.clone()) };
            let in_source = tracked.url().map(|shown| String::from(TrackedOccurrence::without_ref(&shown)));
            facts
                .moved_targets
                .extend(in_source.into_iter().chain([tracked.key.clone()]).map(|key| (key, moved.clone())));
        }
        let frame = public.as_ref().map(|public| ThemeFrame::of(public, &site.config)).unwrap_or_default();
        let source = document.as_ref().and_then(|document| frame.parse(&url, document.text(), document.syntax).ok());
        let mut bug = filed.clone();
        for tracked in
            bug.occurrences.iter_mut().filter(|tracked| !policy.covers(filed, tracked) || tracked.awaits_person())
        {
            tracked.order = Some(ManualOverride::Ignore);
        }
        let (to_repair, reproduced) = (occurrences_to_repair(&bug).cloned().collect(), Reproduction::default());
        let mut task = Self {
            site,
            policy,
            settings,
            workspace,
            bug,
            url,
            public,
            document,
            source,
            frame,
            facts,
            to_repair,
            reproduced,
        };
        task.reproduce().await?;
        Ok(task)
    }

    async fn reproduce(&mut self) -> HealResult<()> {
        self.reproduced.in_source =
            self.source.as_ref().map(|source| self.occurrences_in(source).0).unwrap_or_default();
        for check in failed_health_checks(&self.site.config, &self.bug) {
            let copy = self.workspace.fresh_copy("check", &[]).await?;
            if self.workspace.sandbox.run_check(&check.command, &copy).await.is_err() {
                self.reproduced.failing_checks.push(check);
            }
        }
        let may_edit_others = !self.settings.paths.written.is_empty() && self.workspace.source_root.is_some();
        let Reproduction { in_source, failing_checks, trial_build, .. } = &mut self.reproduced;
        if self.to_repair.len() > failing_checks.len() && (may_edit_others || in_source.is_empty()) {
            *trial_build = TrialBuild::reproduce(&self.site.config, self.settings, &self.workspace, &self.bug).await?;
        }
        if may_edit_others {
            self.reproduced.searched_texts = self.search_for_defect_texts().await.map_err(HealError::unavailable)?;
        }
        Ok(())
    }

    pub(crate) fn is_reproduced(&self) -> bool {
        let Reproduction { in_source, failing_checks, trial_build, searched_texts } = &self.reproduced;
        !in_source.is_empty() || !failing_checks.is_empty() || trial_build.is_some() || !searched_texts.is_empty()
    }

    pub(crate) fn guards(&self) -> Result<ContentGuards<'_>> {
        self.policy.guards(&self.bug, &self.facts, self.public.as_ref())
    }

    async fn search_for_defect_texts(&self) -> Result<BTreeMap<String, String>> {
        let (rule, mut sought) = (&self.bug.rule, BTreeMap::new());
        for tracked in self.to_repair.iter().filter(|_| rule.keys_are_source_text()) {
            let is_reproduced = self.reproduced.in_source.iter().any(|found| is_same_occurrence(found, tracked))
                || self.reproduced.trial_build.as_ref().is_some_and(|built| built.shows(&self.bug, tracked));
            if !is_reproduced {
                let is_link = self.site.rules.requests_link_targets(rule);
                let own_link = tracked.url().filter(|url| is_link && url.origin() == self.url.origin());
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

    /// Returns the rule's occurrences that nobody has ignored, and whether the rule could judge the source.
    pub(crate) fn occurrences_in(&self, source: &Page) -> (Vec<Occurrence>, bool) {
        let mut outcome = self.site.rules.check_rule(&self.bug.rule, source, &self.facts);
        let is_ignored = |found: &Occurrence| {
            self.bug.present_occurrences().any(|one| one.is_ignored() && is_same_occurrence(found, one))
        };
        outcome.occurrences.retain(|found| !is_ignored(found));
        // A fragment lacks what its theme adds, so a fault that readers are not shown may be none.
        let is_shown = |found: &Occurrence| self.to_repair.iter().any(|tracked| is_same_occurrence(found, tracked));
        if !self.bug.rule.checks_prose()
            && self.reproduced.in_source.is_empty()
            && !outcome.occurrences.iter().any(is_shown)
        {
            outcome.occurrences.clear();
        }
        (outcome.occurrences, outcome.applied)
    }
}

/// Returns the `[[health]]` checks whose failure is part of the bug.
pub(crate) fn failed_health_checks<'c>(config: &'c Config, bug: &Bug) -> Vec<&'c HealthCommand> {
    let has_failed = |check: &&HealthCommand| occurrences_to_repair(bug).any(|one| one.key == check.occurrence_key());
    config.health.iter().filter(|check| check.page.0 == bug.page).filter(has_failed).collect()
}

pub(crate) fn is_same_occurrence(found: &Occurrence, tracked: &TrackedOccurrence) -> bool {
    found.key == tracked.key || found.key.parse().is_ok_and(|address| tracked.is_link_to(&address))
}

/// Counts where the bad text stands whole: `/old` is not in `/old-2` or `/blog/old`.
pub(crate) fn count_whole_matches(text: &[u8], bad: &str) -> usize {
    let bad = bad.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(bad);
    let is_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    let is_address = bad.contains('/');
    let stands_alone = |at: &usize| {
        let rest = &text[at + bad.len()..];
        let rest = rest.strip_prefix(b"/").or(rest.strip_prefix(b".")).or(rest.strip_prefix(b"#")).unwrap_or(rest);
        !is_address || !is_word(text[..*at].last()) && !is_word(rest.first())
    };
    memchr::memmem::find_iter(text, bad).filter(stands_alone).count()
}
