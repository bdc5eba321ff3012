//! One run of `lint`: the drafts as they read now, and all that they are judged by.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_audit::LinkVerdict;
use sitemend_config::idle_settings::{self, RunExtent};
use sitemend_config::{Config, rule_files};
use sitemend_page::edit;
use sitemend_rules::findings::{Occurrence, Report, ReportSummary};
use sitemend_rules::unique_values::UniqueValues;
use sitemend_rules::{RuleFacts, RuleSet, Slug};
use sitemend_stores::files::generators::{Project, Projects, paths};
use sitemend_stores::files::{SourceFile, SourceFormat};
use url::Url;

use super::draft::Draft;
use super::draft_selection::{DraftFile, DraftSelection, from_working_folder, project_folder};
use super::former_state::FormerState;
use super::git_memory::GitMemory;
use super::inbound_links::InboundLinks;
use super::link_judge::LinkJudge;
use super::linter::Linter;
use super::offline_site::OfflineSite;
use super::source_links::SourceLinks;
use super::threads::{block_on, in_parallel};
use super::unsaved_files::UnsavedFiles;
use super::{DraftChange, FixMode, LintOptions, LintResult, navigation_links, source_walk};

/// An edit to one file, such as a table of contents, may publish the page that a link in another should lead to.
const MAX_PASSES: usize = 4;
const SKIPPED_PIECES_NAMED: usize = 5;

pub(super) struct LintSession<'c> {
    config: &'c Config,
    rules: RuleSet,
    site: OfflineSite<'c>,
    projects: Arc<Projects>,
    git: GitMemory,
    /// Whether the run is about what has changed, so that the older defects of other files are left out.
    is_of_changes: bool,
    follows_changes: bool,
    pub drafts: Vec<Draft>,
    unsaved: UnsavedFiles,
    answers: FxHashMap<Url, LinkVerdict>,
    failures: Vec<anyhow::Error>,
    notices: BTreeSet<String>,
    /// A hook may split its files over runs that edit the same others, so those take turns. The lock is on `.git`,
    /// as saving a file locks the folder that holds it.
    _checkout_lock: Option<File>,
}

impl<'c> LintSession<'c> {
    pub(super) fn open(
        config: &'c Config,
        has_config: bool,
        selection: &DraftSelection,
        options: &LintOptions,
    ) -> Result<Self> {
        let rules = rule_files::load(config)?;
        let mut site = if has_config { OfflineSite::open(config)? } else { OfflineSite::unknown(config) };
        let first = if selection.has_stdin() {
            selection.stdin_name.clone()
        } else {
            selection.paths.first().cloned().or(Some(".".into()))
        };
        let git = GitMemory::around(first.map(|path| paths::absolute(&path)).as_deref());
        let is_writing = options.fix == FixMode::Apply && !selection.has_stdin();
        let folder = git.checkout.as_ref().filter(|_| is_writing).and_then(|top| File::open(top.join(".git")).ok());
        let _checkout_lock = folder.filter(|folder| folder.lock().is_ok());
        let (projects, unsaved) = (options.unsaved.projects(), options.unsaved.clone());

        let changes = options.changed_since.as_deref().map(|commit| git.compare_with(commit)).transpose()?;
        let named = match changes {
            _ if !selection.paths.is_empty() => selection.paths.clone(),
            Some(changes) => {
                let changed = changes.files().filter_map(|file| file.now.as_ref()).chain(&changes.added);
                let changed: FxHashSet<&PathBuf> = changed.collect();
                let all = drafts_of_checkout(&git, &projects).into_iter();
                all.filter(|file| changed.contains(file)).map(|file| from_working_folder(&file)).collect()
            }
            None => vec![project_folder(&projects, site.root())],
        };
        let (mut drafts, mut failures) = (Vec::new(), Vec::new());
        for draft in selection.read(&selection.list(&named, &projects)?, &site, &projects, &unsaved) {
            match draft {
                Ok(draft) => drafts.push(draft),
                Err(why) => failures.push(why),
            }
        }

        let names_files = selection.url.is_none() && selection.paths.iter().any(|path| path.is_file());
        let is_of_changes = changes.is_some() || names_files;
        if is_of_changes && git.before_changes().may_break_links(&projects) {
            let read: FxHashSet<&Path> = drafts.iter().map(|draft| draft.source.path.as_path()).collect();
            let mut others = drafts_of_checkout(&git, &projects);
            others.retain(|file| file.canonicalize().is_ok_and(|real| !read.contains(real.as_path())));
            let others: Vec<_> =
                others.iter().map(|file| Ok(DraftFile::bystander(from_working_folder(file)))).collect();
            // That a file which nobody named cannot be read is one of its older defects.
            drafts.extend(selection.read(&others, &site, &projects, &unsaved).into_iter().flatten());
        }
        drafts.iter_mut().for_each(|draft| draft.page.stop = Some(options.stop.clone()));
        site.add_draft_routes(&drafts)?;
        let follows_changes = is_of_changes || options.fix != FixMode::Off;
        let (answers, notices) = Default::default();
        Ok(Self {
            config,
            rules,
            site,
            projects,
            git,
            is_of_changes,
            follows_changes,
            drafts,
            unsaved,
            answers,
            failures,
            notices,
            _checkout_lock,
        })
    }

    /// Opens a session that judges only the links which a planned change would break in `files`. `after` holds the
    /// files that it changes, as they will be.
    pub(super) fn of_planned_change(
        config: &'c Config,
        has_config: bool,
        files: Vec<PathBuf>,
        before: FormerState,
        after: UnsavedFiles,
    ) -> Result<Self> {
        let mut site = if has_config { OfflineSite::open(config)? } else { OfflineSite::unknown(config) };
        let selection = DraftSelection { paths: Vec::new(), stdin: None, url: None, language: None, stdin_name: None };
        let (projects, files) = (after.projects(), Vec::from_iter(files.into_iter().map(DraftFile::bystander).map(Ok)));
        let drafts = Vec::from_iter(selection.read(&files, &site, &projects, &after).into_iter().flatten());
        site.add_draft_routes(&drafts)?;
        let (answers, failures, notices) = Default::default();
        Ok(Self {
            config,
            rules: rule_files::load(config)?,
            site,
            projects,
            git: GitMemory::of_planned(before),
            is_of_changes: true,
            follows_changes: true,
            drafts,
            unsaved: after,
            answers,
            failures,
            notices,
            _checkout_lock: None,
        })
    }

    pub(super) fn linter(&self) -> Linter<'_> {
        let sources = SourceLinks::new(&self.projects, &self.git, &self.drafts, self.follows_changes);
        Linter { rules: &self.rules, judge: LinkJudge { site: &self.site, sources, answers: &self.answers } }
    }

    /// Returns why the session has no draft.
    pub(super) fn into_failure(mut self) -> anyhow::Error {
        self.failures.pop().unwrap_or_else(|| anyhow!("there is nothing to check"))
    }

    pub(super) fn ask_other_hosts(&mut self, cache: Option<&Path>) -> Result<()> {
        let (links, config, mut notices) =
            (self.linter().judge.links_to_other_hosts(&self.drafts), self.config, Vec::new());
        self.answers = block_on(async || links.check(config, cache, &mut notices).await)?;
        self.notices.extend(notices);
        Ok(())
    }

    /// Makes every safe edit to the drafts, and to their files too if it `saves`.
    pub(super) fn fix(&mut self, saves: bool) -> Vec<DraftChange> {
        let (mut edits, mut failures) = (vec![0; self.drafts.len()], BTreeMap::new());
        for _ in 0..MAX_PASSES {
            let (linter, inbound) = (self.linter(), InboundLinks::new(self.site.root(), &self.drafts));
            let all = in_parallel(&self.drafts, |draft| linter.fix(draft, &inbound));
            drop((linter, inbound));
            let mut is_changed = false;
            for (index, fixed) in all.into_iter().enumerate() {
                let Ok(fixed) = fixed.map_err(|why| failures.insert(index, why)) else { continue };
                self.notices.extend(fixed.held);
                if let Some(page) = fixed.page {
                    (self.drafts[index].page, is_changed) = (page, true);
                    edits[index] += fixed.edits;
                }
            }
            if !is_changed {
                break;
            }
            self.reopen_projects();
        }
        self.failures.extend(failures.into_values());

        let mut changes = Vec::new();
        for (draft, edits) in self.drafts.iter_mut().zip(edits).filter(|(_, edits)| *edits > 0) {
            match DraftChange::of(&draft.name, &draft.source, &draft.page.source, edits, saves && draft.path.is_some())
            {
                Ok(change) => changes.push(change),
                Err(why) => {
                    self.failures.push(why);
                    if let Ok(unchanged) = draft.with_text(draft.source.text().into()) {
                        draft.page = unchanged;
                    }
                }
            }
        }
        let dead_navigation = self.dead_navigation(&self.linter());
        for (config, found) in dead_navigation {
            match self.fix_navigation(&config, &found, saves) {
                Ok(change) => changes.extend(change),
                Err(why) => self.failures.push(why),
            }
        }
        changes
    }

    /// Lists the configs of the drafts' sites, each with its entries that name no file.
    fn dead_navigation(&self, linter: &Linter) -> Vec<(PathBuf, Vec<Occurrence>)> {
        let is_of_files = self.drafts.iter().all(|draft| draft.path.is_some() && !draft.has_given_url);
        let Some(rule) = self.link_rule().filter(|_| is_of_files) else { return Vec::new() };
        let (front, facts) = (self.site.url(), RuleFacts::new(self.site.url().clone(), None));
        let check =
            |site: &Arc<Project>| navigation_links::dead_entries(site, &self.projects, &self.git, self.is_of_changes);
        let mut all: Vec<_> = linter.judge.sources.sites.iter().filter_map(check).collect();
        for (_, found) in &mut all {
            found.retain(|dead| !self.rules.ignores(rule, front, dead, &facts));
        }
        all
    }

    fn link_rule(&self) -> Option<&Slug> {
        self.rules.iter().map(|rule| &rule.slug).find(|slug| slug.checks_link_targets())
    }

    fn fix_navigation(&self, config: &Path, found: &[Occurrence], saves: bool) -> Result<Option<DraftChange>> {
        let edits = found.iter().filter(|dead| !dead.edits.is_empty()).count();
        if edits == 0 {
            return Ok(None);
        }
        let (name, source) =
            (from_working_folder(config).display().to_string(), SourceFile::open(config, SourceFormat::Other)?);
        ensure!(self.projects.files().text(config).as_deref() == Some(source.text()), "{name} was saved meanwhile");
        let (text, _) = edit::apply(source.text(), found.iter().map(|dead| dead.edits.as_slice()));
        let change = DraftChange::of(&name, &source, &text, edits, saves)?;
        self.projects.files().assume(config, Some(text.into()));
        Ok(Some(change))
    }

    /// A project caches its answers, so edited drafts need a new one.
    fn reopen_projects(&mut self) {
        self.projects = self.unsaved.projects();
        for draft in &self.drafts {
            if let Some(file) = &draft.named_path {
                self.projects.files().assume(file, Some(draft.page.source.as_str().into()));
            }
        }
    }

    pub(super) fn report(&self) -> Report {
        let linter = self.linter();
        let checked = in_parallel(&self.drafts, |draft| {
            let (outcomes, judged) = linter.check(draft, &draft.page);
            (outcomes, judged.targets)
        });
        let mut found: BTreeMap<(String, Slug), Vec<Occurrence>> = BTreeMap::new();
        let (mut claims, mut unverified, mut targets) = (UniqueValues::default(), Vec::new(), FxHashMap::default());
        for (draft, (outcomes, its_targets)) in self.drafts.iter().zip(checked) {
            for (target, is_checked) in its_targets {
                *targets.entry(target).or_insert(false) |= is_checked;
            }
            for mut outcome in outcomes {
                unverified.append(&mut outcome.unverified);
                claims.add(&draft.name, &outcome.rule, outcome.claims);
                if !outcome.occurrences.is_empty() {
                    found.entry((draft.name.clone(), outcome.rule)).or_default().extend(outcome.occurrences);
                }
            }
        }
        for (name, rule, occurrence) in claims.duplicates() {
            found.entry((name, rule)).or_default().push(occurrence);
        }
        for (config, dead) in self.dead_navigation(&linter) {
            let name = from_working_folder(&config).display().to_string();
            found.extend(self.link_rule().map(|rule| ((name, rule.clone()), dead)));
        }

        let named = || self.drafts.iter().filter(|draft| !draft.is_bystander);
        let pieces: usize = named().map(|draft| draft.page.skipped.len()).sum();
        let summary = ReportSummary {
            pages: named().count(),
            links: targets.len(),
            skipped: targets.values().filter(|is_checked| !**is_checked).count(),
            skipped_pieces: (pieces > 0).then_some(pieces),
            ..ReportSummary::default()
        };
        let findings = found.into_iter().filter_map(|((name, rule), found)| self.rules.finding(&name, &rule, found));
        let mut report = Report::new(String::new(), summary, findings.collect(), unverified);
        report.rules = self.rules.summaries();
        if self.follows_changes {
            let (sites, before) = (&linter.judge.sources.sites, self.git.before_changes());
            report.notices.extend(navigation_links::menu_notices(sites, &self.projects, before));
        }
        let skipped = named().flat_map(|draft| draft.page.skipped.iter().map(move |piece| (draft, piece)));
        for (draft, piece) in skipped.take(SKIPPED_PIECES_NAMED) {
            let (line, column) = draft.page.line_and_column(piece.span.start);
            report
                .notices
                .push(format!("not understood, and so not checked: {} at {}:{line}:{column}", piece.what, draft.name));
        }
        report
    }

    pub(super) fn finish(self, mut report: Report, changes: Vec<DraftChange>, extent: RunExtent) -> Result<LintResult> {
        let ReportSummary { links, skipped, .. } = report.summary;
        if links == skipped && (links > 0 || report.findings.is_empty()) {
            report.notices.push(match skipped {
                0 => "no link was checked, as none was found".into(),
                _ => "no link was checked, as all were skipped. --external asks other hosts".into(),
            });
        }
        report.summary.complete = self.failures.is_empty();
        report.notices.extend(self.site.notice(&self.drafts, &report.unverified));
        let extent = RunExtent { is_complete: extent.is_complete && report.summary.complete, ..extent };
        report.notices.extend(idle_settings::notices(self.config, &self.rules, extent));
        let evidence: BTreeSet<String> = self.site.evidence_notice().into_iter().chain(self.git.notices()).collect();
        report.notices.extend(evidence.into_iter().chain(self.notices));
        let piped = self.drafts.iter().find(|draft| draft.path.is_none());
        let piped_text = piped.map(|draft| draft.page.source.clone());
        let piped = piped.map(|draft| draft.source.encoded(&draft.page.source)).transpose()?;
        Ok(LintResult { report, changes, failures: self.failures, piped, piped_text })
    }
}

fn drafts_of_checkout(git: &GitMemory, projects: &Arc<Projects>) -> Vec<PathBuf> {
    git.checkout.iter().flat_map(|top| source_walk::drafts_in(top, projects)).flatten().collect()
}

impl DraftChange {
    fn of(name: &str, source: &SourceFile, text: &str, edits: usize, saves: bool) -> Result<Self> {
        if saves {
            source.save(text)?;
        }
        // A patch applies only if its first line has the byte order mark that the file's has.
        let as_saved = |text: &str| {
            let saved = source.encoded(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            saved.unwrap_or_else(|| text.into())
        };
        Ok(Self { name: name.into(), before: as_saved(source.text()), after: as_saved(text), edits })
    }
}
