//! Decides whether a fixer's work is a repair. Each way in which the bug was reproduced must now show it gone, and
//! nothing else may be lost.

mod built_site;
mod changed_files;
mod content_loss;
pub(super) mod one_document;

use std::collections::{BTreeMap, BTreeSet};

use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::shorten;
use sitemend_rules::findings::Occurrence;
use url::Url;

use self::changed_files::CheckedFiles;
use self::one_document::link_addresses;
use super::rejection::RoundFailureClass::{NewFinding, StillThere, VerifyFailed};
use super::rejection::RoundResult;
use super::repair_subject::{RepairSubject, count_whole_matches};
use super::reproduction::FixerTask;
use super::trial_build::TrialBuild;
use super::workspace::copy_differences::ChangedFile;
use crate::addresses::same_page;
use crate::source_parsing::page_addresses;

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
        let (RepairSubject { site, bug, .. }, workspace) = (&self.subject, &self.workspace);
        let trial_build = self.reproduced.trial_build.as_ref();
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
        if let Some(path) = &workspace.editable.document {
            keys.extend(self.subject.verify_source(path, document.as_ref(), is_excused)?);
        }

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
        self.subject.verify_new_links(&new_links).await?;
        let document_text = document.map(|page| page.source);
        Ok(VerifiedRepair { keys: keys.into_iter().collect(), document_text, removed_when_built })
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
}
