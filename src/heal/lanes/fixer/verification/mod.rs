//! Decides whether a fixer's work is a repair. Each way in which the bug was reproduced must now show it gone, and
//! nothing else may be lost.

mod built_site;
mod changed_files;
mod content_loss;

use std::collections::{BTreeMap, BTreeSet};

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::shorten;
use sitemend_ledger::TrackedOccurrence;
use sitemend_page::Page;
use sitemend_rules::findings::Occurrence;
use url::Url;

use self::changed_files::CheckedFiles;
use self::content_loss::RepairedDefects;
use super::rejection::RoundFailureClass::{ForbiddenChange, NewFinding, StillThere, VerifyFailed};
use super::rejection::{RoundResult, describe_occurrence};
use super::reproduction::{FixerTask, count_whole_matches, is_same_occurrence};
use super::trial_build::TrialBuild;
use super::workspace::copy_differences::ChangedFile;
use crate::addresses::same_page;
use crate::error::{HealError, RepairObstacle};
use crate::source_parsing::page_addresses;
use crate::write_gate::policy::authorize::ensure_alive;

const MAX_NEW_LINKS: usize = 100;

/// A repair that has passed.
pub(super) struct VerifiedRepair {
    pub keys: Vec<String>,
    /// The text of the bug's own document, if it changed.
    pub document_text: Option<String>,
    /// The links that the built page has lost.
    pub removed_when_built: Vec<Url>,
}

impl FixerTask<'_> {
    /// Runs the checks, cheapest first. The user's `verify` only gets work that has passed all that the files can show.
    pub(super) async fn verify(&self, changes: &[ChangedFile]) -> RoundResult<VerifiedRepair> {
        let (Self { site, workspace, bug, .. }, trial_build) = (self, self.reproduced.trial_build.as_ref());
        let copy = workspace.fresh_copy("check", changes).await?;
        let addresses = match &workspace.source_root {
            Some(root) => page_addresses(&copy.folder, &copy.folder.join(root), site.config.url()).await,
            None => BTreeMap::new(),
        };
        let CheckedFiles { document, mut new_links } = self.check_files(changes, &addresses)?;
        let new_files = changes.iter().filter(|changed| changed.before.is_none());
        let new_pages: Vec<&Url> = new_files.filter_map(|changed| addresses.get(&changed.path)).collect();
        let is_new_page = |link: &Url| new_pages.iter().any(|page| same_page(page.as_str(), link.as_str()));
        let mut keys = self.verify_searched_texts(changes)?;
        // A dead link may also be mended at its other end: by a new page, or in a way that only the built site shows.
        let is_excused = |found: &Occurrence| {
            let is_in_build =
                trial_build.iter().flat_map(|built| built.occurrences(bug)).any(|one| one.key == found.key);
            bug.rule.checks_link_targets() && (is_in_build || found.key.parse().is_ok_and(|link| is_new_page(&link)))
        };
        keys.extend(self.verify_source(document.as_ref(), is_excused)?);

        let _ = std::fs::remove_dir_all(&copy.home).and_then(|()| std::fs::create_dir(&copy.home));
        let build = workspace.build.iter().filter(|_| trial_build.is_some());
        for command in build.chain(&self.settings.verify) {
            workspace.sandbox.run_check(command, &copy).await.map_err(|why| VerifyFailed.because(why.to_string()))?;
        }
        for check in &self.reproduced.failing_checks {
            let checked = workspace.sandbox.run_check(&check.command, &copy).await;
            checked.map_err(|why| StillThere.because(why.to_string()))?;
            keys.insert(check.occurrence_key());
        }
        let mut removed_when_built = Vec::new();
        new_links.retain(|link| !is_new_page(link));
        if let Some(before) = trial_build {
            let after = TrialBuild::audit_folder(&site.config, &copy.folder, &before.folder, bug).await;
            let after = after.map_err(|error| NewFinding.because(format!("the built site: {error:#}")))?;
            keys.extend(self.verify_trial_build(before, &after)?);
            removed_when_built = self.links_lost(before, &after)?;
            let known = before.page.as_ref().map(link_addresses).unwrap_or_default();
            new_links.extend(after.page.iter().flat_map(link_addresses).filter(|link| !known.contains(link)));
            new_links.retain(|link| !after.audit.living_targets.contains(&fingerprint(link)));
        }
        self.verify_new_links(&new_links).await?;
        let document_text = document.map(|page| page.source);
        Ok(VerifiedRepair { keys: keys.into_iter().collect(), document_text, removed_when_built })
    }

    /// Checks the bug's own document, and returns the keys of the occurrences that it shows to be repaired.
    fn verify_source(
        &self,
        changed: Option<&Page>,
        is_excused: impl Fn(&Occurrence) -> bool,
    ) -> RoundResult<Vec<String>> {
        let in_source = &self.reproduced.in_source;
        let (Some(before), Some(path), false) = (&self.source, &self.workspace.editable.document, in_source.is_empty())
        else {
            return Ok(Vec::new());
        };
        let after = changed.unwrap_or(before);
        let (left, is_decided) = self.occurrences_in(after);
        if let Some(left) = left.iter().find(|found| !is_excused(found)) {
            return Err(StillThere.because(describe_occurrence(path, left)));
        }
        if !is_decided {
            return Err(StillThere.because(format!("the rule can no longer judge {path}")));
        }
        // Put in a comment or in code, the bad text would escape the rule. A wrong number may be right elsewhere.
        let count = |page: &Page, bad: &str| match self.bug.rule.is_about_links() {
            true => count_whole_matches(page.source.as_bytes(), bad),
            false => page.source.matches(bad).count(),
        };
        for found in in_source.iter().filter(|found| !found.source_text.is_empty() && !is_excused(found)) {
            let bad = &*found.source_text;
            let is_put_back = found.fix.as_ref().is_some_and(|fix| fix.contains(bad));
            if !is_put_back && count(after, bad) >= count(before, bad).max(1) {
                let bad = shorten(bad, 200);
                return Err(StillThere.because(format!("a plain count still finds \"{bad}\" in {path}")));
            }
        }
        // A CMS may show a text otherwise than it stores it. Then the keys differ.
        let differs = in_source.iter().any(|found| !self.to_repair.iter().any(|one| is_same_occurrence(found, one)));
        let is_repaired = |tracked: &&TrackedOccurrence| {
            differs && tracked.target.is_none() || in_source.iter().any(|found| is_same_occurrence(found, tracked))
        };
        Ok(self.to_repair.iter().filter(is_repaired).map(|tracked| tracked.key.clone()).collect())
    }

    /// Checks that the changed files had each searched text and have it no more, and returns those keys.
    fn verify_searched_texts(&self, changes: &[ChangedFile]) -> RoundResult<BTreeSet<String>> {
        for bad in self.reproduced.searched_texts.values() {
            let has_it = |text: &Vec<u8>| count_whole_matches(text, bad) > 0;
            let had_it = changes.iter().flat_map(|changed| &changed.before).any(has_it);
            if !had_it || changes.iter().any(|changed| has_it(&changed.after)) {
                return Err(StillThere.because(format!("a plain count still finds \"{}\"", shorten(bad, 200))));
            }
        }
        Ok(self.reproduced.searched_texts.keys().cloned().collect())
    }

    async fn verify_new_links(&self, links: &BTreeSet<Url>) -> RoundResult<()> {
        if links.len() > MAX_NEW_LINKS {
            return Err(ForbiddenChange.because(format!("a repair may add {MAX_NEW_LINKS} links at most")));
        }
        ensure_alive(self.site, links).await.map_err(|obstacle| match obstacle {
            RepairObstacle::Hold(why) => NewFinding.because(why.to_string()),
            wait => HealError::from(wait).into(),
        })
    }

    fn defects<'d>(&'d self, occurrences: &'d [Occurrence]) -> RepairedDefects<'d> {
        RepairedDefects { rule: &self.bug.rule, occurrences, extra_deletable_words: self.settings.may_delete }
    }
}

fn link_addresses(page: &Page) -> BTreeSet<Url> {
    page.links.iter().map(|link| page.address(link)).collect()
}
