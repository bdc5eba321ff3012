//! Compares the site as it builds with a fixer's changes to the site as it built without them.

use sitemend_base::wording::shorten;
use sitemend_page::{LinkKind, Page};
use url::Url;

use super::content_loss::ensure_content_kept;
use crate::lanes::fixer::rejection::RoundFailureClass::{ContentDeleted, NewFinding, StillThere};
use crate::lanes::fixer::rejection::{FixerRejection, RoundResult, describe_occurrence};
use crate::lanes::fixer::reproduction::FixerTask;
use crate::lanes::fixer::trial_build::TrialBuild;
use crate::write_gate::link_edits::{LinkEdit, PageLink, link_edits};

impl FixerTask<'_> {
    /// Checks the built site, and returns the keys of the occurrences that it shows to be repaired.
    pub(super) fn verify_trial_build(&self, before: &TrialBuild, after: &TrialBuild) -> RoundResult<Vec<String>> {
        let bug = &self.subject.bug;
        if after.audit.report.summary.pages < before.audit.report.summary.pages {
            return Err(ContentDeleted.because("the built site has fewer pages than it had"));
        }
        if let Some((was, is)) = self.comparable_pages(before, after) {
            ensure_content_kept(&bug.page, was, is, &self.subject.defects(before.occurrences(bug)))?;
        }
        let shown = || self.subject.to_repair.iter().filter(|tracked| before.shows(bug, tracked));
        if let Some(left) = shown().find(|tracked| !after.proves_gone(bug, tracked)) {
            let what = format!("{}: {}", shorten(&left.key, 200), left.message);
            return Err(StillThere.because(format!("{} in the built site: {what}", bug.page)));
        }
        if let Some((finding, found)) = after.first_new_occurrence(before) {
            return Err(NewFinding.because(format!("{}: {}", finding.rule, describe_occurrence(&finding.page, found))));
        }
        Ok(shown().map(|tracked| tracked.key.clone()).collect())
    }

    /// Returns the dead links that the built page no longer has. Whether they may go is for the gate to say.
    pub(super) fn links_lost(&self, before: &TrialBuild, after: &TrialBuild) -> RoundResult<Vec<Url>> {
        let Some((was, is)) = self.comparable_pages(before, after) else { return Ok(Vec::new()) };
        let mut links = link_edits(Some(was), is);
        // A build gives its own scripts and style sheets new names, and data can name any other script.
        let is_judged = |link: &PageLink| match link.link.kind {
            LinkKind::Script => link.address().origin() != self.subject.url.origin(),
            kind => matches!(kind, LinkKind::Anchor | LinkKind::Image | LinkKind::Frame),
        };
        links.retain(|edit| match edit {
            LinkEdit::Changed { old, new } => is_judged(old) || is_judged(new),
            LinkEdit::Removed(link) | LinkEdit::Added(link) => is_judged(link),
        });
        let checked = self.subject.guards()?.check_links(was, &links);
        checked.map_err(|violation| FixerRejection::for_violation(&self.subject.bug.page, violation))?;
        let removed = |edit| if let LinkEdit::Removed(old) = edit { Some(old.address()) } else { None };
        Ok(links.into_iter().filter_map(removed).collect())
    }

    /// Returns the bug's page in both builds. A page that failed its reader had no content to compare.
    fn comparable_pages<'b>(&self, before: &'b TrialBuild, after: &'b TrialBuild) -> Option<(&'b Page, &'b Page)> {
        before.page.as_ref().zip(after.page.as_ref()).filter(|_| !self.subject.bug.rule.reports_page_failures())
    }
}
