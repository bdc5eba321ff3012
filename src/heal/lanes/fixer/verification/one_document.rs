//! The checks of one changed document, which a fixer's work and an agent's edit both pass.

use std::collections::BTreeSet;

use sitemend_base::wording::shorten;
use sitemend_ledger::TrackedOccurrence;
use sitemend_page::Page;
use sitemend_rules::findings::Occurrence;
use sitemend_stores::files::SourceFile;
use url::Url;

use super::content_loss::{RepairedDefects, ensure_content_kept};
use crate::error::{HealError, RepairObstacle};
use crate::lanes::fixer::rejection::RoundFailureClass::{ContentDeleted, ForbiddenChange, NewFinding, StillThere};
use crate::lanes::fixer::rejection::{FixerRejection, RoundResult, describe_occurrence};
use crate::lanes::fixer::repair_subject::{RepairSubject, count_whole_matches, is_same_occurrence};
use crate::write_gate::link_edits::PageLink;
use crate::write_gate::policy::authorize::ensure_alive;

const MAX_NEW_LINKS: usize = 100;

impl RepairSubject<'_> {
    /// Checks that the defects are gone from the document, and returns the keys of the occurrences that it shows to be repaired.
    pub(crate) fn verify_source(
        &self,
        path: &str,
        changed: Option<&Page>,
        is_excused: impl Fn(&Occurrence) -> bool,
    ) -> RoundResult<Vec<String>> {
        let in_source = &self.in_source;
        let (Some(before), false) = (&self.source, in_source.is_empty()) else { return Ok(Vec::new()) };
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

    /// Checks the file's content and links. A template's text is mostly code: only the built site says what it shows.
    pub(crate) fn check_markup(
        &self,
        path: &str,
        before: Option<&Page>,
        after: &Page,
        is_page: bool,
        is_built: bool,
    ) -> RoundResult<()> {
        let rule = &self.bug.rule;
        let compares_words = is_page || rule.is_about_links() && !is_built;
        if let Some(before) = before.filter(|_| compares_words) {
            let found = self.site.rules.check_rule(rule, before, &self.facts).occurrences;
            ensure_content_kept(path, before, after, &self.defects(&found))?;
        }
        let checked = self.guards()?.check(before, after, is_page);
        checked.map(drop).map_err(|violation| FixerRejection::for_violation(path, violation))
    }

    pub(crate) async fn verify_new_links(&self, links: &BTreeSet<Url>) -> RoundResult<()> {
        if links.len() > MAX_NEW_LINKS {
            return Err(ForbiddenChange.because(format!("a repair may add {MAX_NEW_LINKS} links at most")));
        }
        ensure_alive(self.site, links).await.map_err(|obstacle| match obstacle {
            RepairObstacle::Hold(why) => NewFinding.because(why.to_string()),
            wait => HealError::from(wait).into(),
        })
    }

    pub(super) fn defects<'d>(&'d self, occurrences: &'d [Occurrence]) -> RepairedDefects<'d> {
        RepairedDefects { rule: &self.bug.rule, occurrences, extra_deletable_words: self.deletable_words }
    }
}

/// Fails if a page's source file is emptied, or its status, date, address or encoding changes.
pub(crate) fn ensure_source_file_kept(path: &str, before: &SourceFile, after: &SourceFile) -> RoundResult<()> {
    let forbidden = |why: &str| ForbiddenChange.because(format!("{path}: {why}"));
    if after.text().trim().is_empty() {
        return Err(ContentDeleted.because(format!("{path} is empty")));
    }
    let (was, is) = (before.untouchable(), after.untouchable());
    if let Some(name) = was.keys().chain(is.keys()).find(|name| was.get(*name) != is.get(*name)) {
        return Err(forbidden(&format!("its {name} may not be changed")));
    }
    if ["---", "+++"].iter().any(|fence| before.text().starts_with(fence) && !after.text().starts_with(fence)) {
        return Err(ContentDeleted.because(format!("{path} lost its front matter")));
    }
    before.encoded(after.text()).map_err(|error| forbidden(&error.to_string()))?;
    Ok(())
}

/// Returns the addresses that only `after` links to.
pub(crate) fn added_links(before: Option<&Page>, after: &Page) -> BTreeSet<Url> {
    let known = before.map(link_addresses).unwrap_or_default();
    let links = PageLink::all(after).filter(|link| link.is_literal()).map(PageLink::address);
    links.filter(|link| !known.contains(link)).collect()
}

pub(super) fn link_addresses(page: &Page) -> BTreeSet<Url> {
    page.links.iter().map(|link| page.address(link)).collect()
}
