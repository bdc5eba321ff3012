//! sitemend's own verdict on a fixer's work. Each witness must first show the bug in the unchanged copy.

pub mod changed_files;
pub mod content_loss;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_audit::Site;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::wording::shorten;
use sitemend_config::blocking::run_blocking;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::health::HealthCommand;
use sitemend_ledger::{Bug, ManualOverride, SiteInventory, TrackedOccurrence};
use sitemend_page::editable_content::{EditableContent, ThemeWrapper};
use sitemend_page::{LinkKind, Page};
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleFacts, Slug};
use sitemend_stores::StoredDocument;
use url::{Position, Url};

use self::content_loss::RepairedDefects;
use super::rejection::{FixerRejection, RoundFailureClass, describe_occurrence};
use super::trial_build::TrialBuild;
use super::workspace::scratch_copies::{ChangedFile, ListedFile, ScratchCopy};
use super::workspace::{FixerWorkspace, scratch_copies};
use crate::addresses::same_page;
use crate::write_gate::WritePolicy;
use crate::write_gate::link_edits::{LinkEdit, PageLink, link_edits};
use crate::write_gate::policy::content_guards::{ContentGuards, SourceLinks};
use crate::write_gate::policy::{ensure_alive, page_addresses};
use crate::{HealError, RepairObstacle};

const MAX_NEW_LINKS: usize = 100;
const MAX_SEARCHED_FILE_BYTES: u64 = 4 << 20;

/// One bug, and all that its repair is judged by.
pub struct FixerTask<'a> {
    pub site: &'a Site,
    inventory: &'a SiteInventory,
    source_links: &'a SourceLinks,
    public: Option<Page>,
    pub settings: &'a FixerConfig,
    pub workspace: FixerWorkspace<'a>,
    pub bug: Bug,
    pub url: Url,
    pub document: Option<StoredDocument>,
    pub frame: Vec<ThemeWrapper>,
    pub facts: RuleFacts,
    /// The occurrences to repair.
    pub to_repair: Vec<TrackedOccurrence>,
    /// What the rule finds in the bug's own document, less what a person has ignored.
    pub in_source: Vec<Occurrence>,
    source: Option<Page>,
    failing_checks: Vec<&'a HealthCommand>,
    pub trial_build: Option<TrialBuild>,
    /// By key: the bad text of an occurrence that has no other witness, where a file that may change has it.
    searched_texts: BTreeMap<String, String>,
}

/// A repair that has passed.
pub struct VerifiedRepair {
    pub keys: Vec<String>,
    /// The text of the bug's own document, if it changed.
    pub document_text: Option<String>,
    /// The links that the built page has lost.
    pub removed_when_built: Vec<Url>,
}

impl<'a> FixerTask<'a> {
    /// `own` is the public page with the document behind it.
    pub async fn open(
        site: &'a Site,
        policy: &'a WritePolicy<'_>,
        settings: &'a FixerConfig,
        workspace: FixerWorkspace<'a>,
        bug: &Bug,
        own: Option<(Page, StoredDocument)>,
    ) -> Result<Self, HealError> {
        let url = own.as_ref().map_or_else(|| bug.url(site.config.url()), |(public, _)| public.url.clone());
        let mut facts = RuleFacts::new(site.config.url().clone(), Some(site.clock.now()));
        facts.source_answers = site.source_values(&url).await;
        for tracked in bug.present_occurrences().filter(|_| bug.rule == Slug::DeadLink) {
            let death = DeadTarget { reason: tracked.message.clone(), hint: None, remedy: LinkRemedy::None };
            let in_source = tracked.url().map(|shown| TrackedOccurrence::without_ref(&shown).into());
            facts
                .dead_targets
                .extend(in_source.into_iter().chain([tracked.key.clone()]).map(|key| (key, death.clone())));
        }
        let content = site.config.rules.content.as_ref();
        let frame =
            own.as_ref().map(|(public, _)| EditableContent::of(public, content).theme_wrappers()).unwrap_or_default();
        let (public, document) = own.unzip();
        let source = document.as_ref().and_then(|document| {
            Page::stored(url.clone(), document.text().into(), document.syntax)
                .and_then(|page| page.wrapped_in(&frame))
                .ok()
        });
        // What a person's order does not name is none of this run's business.
        let (filed, mut bug) = (bug, bug.clone());
        bug.occurrences
            .iter_mut()
            .filter(|one| !policy.covers(filed, one))
            .for_each(|one| one.order = Some(ManualOverride::Ignore));
        let to_repair = super::final_status::occurrences_to_repair(&bug).cloned().collect();
        let (in_source, failing_checks, trial_build, searched_texts) = Default::default();
        let mut case = Self {
            site,
            inventory: policy.inventory()?,
            source_links: &policy.source_links,
            public,
            settings,
            workspace,
            bug,
            url,
            document,
            frame,
            facts,
            to_repair,
            in_source,
            source,
            failing_checks,
            trial_build,
            searched_texts,
        };
        case.reproduce().await?;
        Ok(case)
    }

    async fn reproduce(&mut self) -> Result<(), HealError> {
        self.in_source = self.source.as_ref().map(|source| self.occurrences_in(source).0).unwrap_or_default();
        for check in super::failed_health_checks(&self.site.config, &self.bug) {
            if self.run_check(&check.command, &self.workspace.fresh_copy("check", &[]).await?).await.is_err() {
                self.failing_checks.push(check);
            }
        }
        let reaches_further = !self.settings.paths.written.is_empty() && self.workspace.source_root.is_some();
        if self.to_repair.len() > self.failing_checks.len() && (reaches_further || self.in_source.is_empty()) {
            self.trial_build =
                TrialBuild::reproduce(&self.site.config, self.settings, &self.workspace, &self.bug).await?;
        }
        if reaches_further {
            self.searched_texts =
                self.search_for_defect_texts().await.map_err(|error| HealError::Unavailable(format!("{error:#}")))?;
        }
        Ok(())
    }

    pub fn guards(&self) -> ContentGuards<'_> {
        ContentGuards {
            site: self.site,
            inventory: self.inventory,
            source_links: self.source_links,
            bug: &self.bug,
            facts: &self.facts,
            public: self.public.as_ref(),
        }
    }

    pub fn is_reproduced(&self) -> bool {
        !self.in_source.is_empty()
            || !self.failing_checks.is_empty()
            || self.trial_build.is_some()
            || !self.searched_texts.is_empty()
    }

    async fn search_for_defect_texts(&self) -> anyhow::Result<BTreeMap<String, String>> {
        let has_witness = |tracked: &&TrackedOccurrence| {
            self.in_source.iter().any(|found| is_same_occurrence(found, tracked))
                || self.trial_build.as_ref().is_some_and(|built| built.shows(&self.bug, tracked))
        };
        let spelling = |tracked: &TrackedOccurrence| match (&self.bug.rule, tracked.url()) {
            (Slug::ReaderError | Slug::CounterSanity | Slug::Freshness, _) => None,
            (Slug::DeadLink, Some(url)) if url.origin() == self.url.origin() => {
                Some(url[Position::BeforePath..].into())
            }
            _ => Some(tracked.key.clone()),
        };
        let unwitnessed = self.to_repair.iter().filter(|tracked| !has_witness(tracked));
        let mut sought: BTreeMap<String, String> =
            unwitnessed.filter_map(|tracked| Some((tracked.key.clone(), spelling(tracked)?))).collect();
        let (original, scope) = (self.workspace.scratch.original(), self.workspace.scope.clone());
        run_blocking(move || {
            let mut found = BTreeMap::new();
            for (path, entry) in scratch_copies::list_files(&original, &scope)? {
                let is_small = matches!(entry, ListedFile::File(size) if size <= MAX_SEARCHED_FILE_BYTES);
                if !sought.is_empty() && is_small && scope.refusal(&path).is_none() {
                    let text = std::fs::read(original.join(path))?;
                    found.extend(sought.extract_if(.., |_, bad| count_whole_matches(&text, bad) > 0));
                }
            }
            Ok(found)
        })
        .await
    }

    /// The rule's occurrences that nobody has ignored, and whether it could decide.
    fn occurrences_in(&self, source: &Page) -> (Vec<Occurrence>, bool) {
        let mut outcome = self.site.rules.check_rule(&self.bug.rule, source, &self.facts);
        let is_ignored = |found: &Occurrence| {
            self.bug.present_occurrences().any(|one| one.is_ignored() && is_same_occurrence(found, one))
        };
        outcome.occurrences.retain(|found| !is_ignored(found));
        // A fragment lacks what its theme adds, so a fault that readers are not shown may be none.
        let is_shown = |found: &Occurrence| self.to_repair.iter().any(|tracked| is_same_occurrence(found, tracked));
        if !matches!(self.bug.rule, Slug::EncodingArtifact | Slug::VocabDrift)
            && self.in_source.is_empty()
            && !outcome.occurrences.iter().any(is_shown)
        {
            outcome.occurrences.clear();
        }
        (outcome.occurrences, outcome.applied)
    }

    /// Cheapest first, and `verify` only on work that has passed the rest of what the files can show.
    pub async fn verify(&self, changes: &[ChangedFile]) -> Result<VerifiedRepair, FixerRejection> {
        let place = self.workspace.fresh_copy("check", changes).await?;
        let addresses = self.page_addresses(&place.folder).await;
        let examined = self.check_files(changes, &addresses)?;
        let made = changes.iter().filter(|changed| changed.before.is_none());
        let made: Vec<&Url> = made.filter_map(|changed| addresses.get(&changed.path)).collect();
        let is_made = |link: &Url| made.iter().any(|page| same_page(page.as_str(), link.as_str()));
        let mut keys = self.verify_searched_texts(changes)?;
        // A link may also be mended at its other end, which only the built site shows.
        let is_left_to_build = |found: &Occurrence| {
            let built = self.trial_build.as_ref().filter(|_| self.bug.rule == Slug::DeadLink);
            built.is_some_and(|built| built.occurrences(&self.bug).iter().any(|shown| shown.key == found.key))
        };
        let is_revived =
            |found: &Occurrence| self.bug.rule == Slug::DeadLink && found.key.parse().is_ok_and(|link| is_made(&link));
        keys.extend(
            self.verify_source(examined.document.as_ref(), |found| is_left_to_build(found) || is_revived(found))?,
        );

        let _ = std::fs::remove_dir_all(&place.home).and_then(|()| std::fs::create_dir(&place.home));
        let build = self.workspace.build.iter().filter(|_| self.trial_build.is_some());
        for command in build.chain(&self.settings.verify) {
            self.run_check(command, &place).await.map_err(|why| RoundFailureClass::VerifyFailed.because(why))?;
        }
        for check in &self.failing_checks {
            self.run_check(&check.command, &place).await.map_err(|why| RoundFailureClass::StillThere.because(why))?;
            keys.insert(check.occurrence_key());
        }
        let (mut new_links, mut removed_when_built) = (examined.new_links, Vec::new());
        new_links.retain(|link| !is_made(link));
        if let Some(before) = &self.trial_build {
            let after = TrialBuild::audit_folder(&self.site.config, &place.folder, &before.folder, &self.bug).await;
            let after =
                after.map_err(|error| RoundFailureClass::NewFinding.because(format!("the built site: {error:#}")))?;
            keys.extend(self.verify_trial_build(before, &after)?);
            removed_when_built = self.links_lost(before, &after)?;
            let known = before.page.as_ref().map(content_loss::link_addresses).unwrap_or_default();
            new_links
                .extend(after.page.iter().flat_map(content_loss::link_addresses).filter(|link| !known.contains(link)));
            new_links.retain(|link| !after.audit.living_targets.contains(&fingerprint(link)));
        }
        self.verify_new_links(&new_links).await?;
        Ok(VerifiedRepair {
            keys: keys.into_iter().collect(),
            document_text: examined.document.map(|page| page.source),
            removed_when_built,
        })
    }

    fn verify_source(
        &self,
        own: Option<&Page>,
        is_excused: impl Fn(&Occurrence) -> bool,
    ) -> Result<Vec<String>, FixerRejection> {
        let (Some(before), Some(path), false) =
            (&self.source, &self.workspace.scope.document, self.in_source.is_empty())
        else {
            return Ok(Vec::new());
        };
        let after = own.unwrap_or(before);
        let (left, is_decided) = self.occurrences_in(after);
        if let Some(left) = left.iter().find(|found| !is_excused(found)) {
            return Err(RoundFailureClass::StillThere.because(describe_occurrence(path, left)));
        }
        if !is_decided {
            return Err(RoundFailureClass::StillThere.because(format!("the rule can no longer judge {path}")));
        }
        // Put in a comment or in code, the bad text would escape the rule. A wrong number may be right elsewhere.
        let is_counted = |found: &&Occurrence| !found.source_text.is_empty() && !is_excused(found);
        let count = |page: &Page, bad: &str| match self.bug.rule {
            Slug::DeadLink | Slug::AbsoluteSelfLink => count_whole_matches(page.source.as_bytes(), bad),
            _ => page.source.matches(bad).count(),
        };
        let is_put_back = |found: &Occurrence| found.fix.as_ref().is_some_and(|fix| fix.contains(&found.source_text));
        let mut counted = self.in_source.iter().filter(is_counted).filter(|found| !is_put_back(found));
        if let Some(kept) =
            counted.find(|found| count(after, &found.source_text) >= count(before, &found.source_text).max(1))
        {
            let bad = shorten(&kept.source_text, 200);
            return Err(RoundFailureClass::StillThere.because(format!("a plain count still finds \"{bad}\" in {path}")));
        }
        // A CMS may show a text otherwise than it stores it. Then the keys differ.
        let differs =
            self.in_source.iter().any(|found| !self.to_repair.iter().any(|tracked| is_same_occurrence(found, tracked)));
        let is_repaired = |tracked: &&TrackedOccurrence| {
            differs && tracked.target.is_none() || self.in_source.iter().any(|found| is_same_occurrence(found, tracked))
        };
        Ok(self.to_repair.iter().filter(is_repaired).map(|tracked| tracked.key.clone()).collect())
    }

    fn verify_searched_texts(&self, changes: &[ChangedFile]) -> Result<BTreeSet<String>, FixerRejection> {
        for bad in self.searched_texts.values() {
            let before: usize =
                changes.iter().flat_map(|changed| &changed.before).map(|text| count_whole_matches(text, bad)).sum();
            if before == 0 || changes.iter().any(|changed| count_whole_matches(&changed.after, bad) > 0) {
                return Err(RoundFailureClass::StillThere
                    .because(format!("a plain count still finds \"{}\"", shorten(bad, 200))));
            }
        }
        Ok(self.searched_texts.keys().cloned().collect())
    }

    fn verify_trial_build(&self, before: &TrialBuild, after: &TrialBuild) -> Result<Vec<String>, FixerRejection> {
        let bug = &self.bug;
        if after.audit.report.summary.pages < before.audit.report.summary.pages {
            return Err(RoundFailureClass::ContentDeleted.because("the built site has fewer pages than it had"));
        }
        // A page that failed its reader had no content to keep.
        if let (Some(was), Some(is), false) = (&before.page, &after.page, bug.rule == Slug::ReaderError) {
            let defects = RepairedDefects {
                rule: &bug.rule,
                occurrences: before.occurrences(bug),
                extra_deletable_words: self.settings.may_delete,
            };
            content_loss::ensure_content_kept(&bug.page, was, is, &defects)?;
        }
        let shown = || self.to_repair.iter().filter(|tracked| before.shows(bug, tracked));
        if let Some(left) = shown().find(|tracked| !after.proves_gone(bug, tracked)) {
            let what = format!("{}: {}", shorten(&left.key, 200), left.message);
            return Err(RoundFailureClass::StillThere.because(format!("{} in the built site: {what}", bug.page)));
        }
        if let Some((finding, found)) = after.first_new_occurrence(before) {
            return Err(RoundFailureClass::NewFinding.because(format!(
                "{}: {}",
                finding.rule,
                describe_occurrence(&finding.page, found)
            )));
        }
        Ok(shown().map(|tracked| tracked.key.clone()).collect())
    }

    async fn verify_new_links(&self, links: &BTreeSet<Url>) -> Result<(), FixerRejection> {
        if links.len() > MAX_NEW_LINKS {
            return Err(
                RoundFailureClass::ForbiddenChange.because(format!("a repair may add {MAX_NEW_LINKS} links at most"))
            );
        }
        ensure_alive(self.site, links).await.map_err(|obstacle| match obstacle {
            RepairObstacle::Hold(why) => RoundFailureClass::NewFinding.because(why),
            wait => HealError::from(wait).into(),
        })
    }

    /// The dead links that the built page no longer has. Whether they may go is for the gate to say.
    fn links_lost(&self, before: &TrialBuild, after: &TrialBuild) -> Result<Vec<Url>, FixerRejection> {
        let (Some(was), Some(is), false) = (&before.page, &after.page, self.bug.rule == Slug::ReaderError) else {
            return Ok(Vec::new());
        };
        let mut links = link_edits(Some(was), is);
        // A build gives its own scripts and style sheets new names, and data can name any other script.
        let is_judged = |link: &PageLink| match link.link.kind {
            LinkKind::Script => link.address().origin() != self.url.origin(),
            kind => matches!(kind, LinkKind::Anchor | LinkKind::Image | LinkKind::Frame),
        };
        links.retain(|edit| match edit {
            LinkEdit::Changed { old, new } => is_judged(old) || is_judged(new),
            LinkEdit::Removed(link) | LinkEdit::Added(link) => is_judged(link),
        });
        self.guards()
            .check_links(was, &links)
            .map_err(|breach| FixerRejection::for_violation(&self.bug.page, breach))?;
        Ok(links
            .iter()
            .filter_map(|edit| if let LinkEdit::Removed(old) = edit { Some(old.address()) } else { None })
            .collect())
    }

    async fn run_check(&self, command: &CommandLine, place: &ScratchCopy) -> Result<(), String> {
        let name = shorten(&command.words().join(" "), 80).into_owned();
        match self.workspace.sandbox.run(command, place, &[], self.settings.timeout.0).await {
            Ok(done) if done.status.success() && !done.is_truncated => Ok(()),
            Ok(mut done) => {
                let sandbox = &self.workspace.sandbox;
                (done.stdout, done.stderr) = (sandbox.redact(&done.stdout), sandbox.redact(&done.stderr));
                Err(format!("`{name}` ended with {}\n{}", done.status, done.output_tail()).trim_end().into())
            }
            Err(_) => Err(format!("`{name}` did not end within {}", self.settings.timeout)),
        }
    }

    /// The page that each source file of the copy makes.
    async fn page_addresses(&self, copy: &Path) -> BTreeMap<String, Url> {
        let Some(root) = &self.workspace.source_root else { return BTreeMap::new() };
        page_addresses(copy, &copy.join(root), self.site.config.url()).await
    }
}

fn is_same_occurrence(found: &Occurrence, tracked: &TrackedOccurrence) -> bool {
    found.key == tracked.key || found.key.parse().is_ok_and(|address| tracked.is_link_to(&address))
}

/// How often the text stands there whole: `/old` is not in `/old-2` or `/blog/old`.
fn count_whole_matches(text: &[u8], bad: &str) -> usize {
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
