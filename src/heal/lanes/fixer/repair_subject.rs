//! A bug and the document behind it: all that a fixer's or an agent's edit of that document is judged by.

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::RuleFacts;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::moved_link::MovedTarget;
use sitemend_stores::StoredDocument;
use url::Url;

use super::final_status::occurrences_to_repair;
use crate::bug_page::current_facts;
use crate::source_parsing::ThemeFrame;
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::policy::content_guards::ContentGuards;

pub(super) struct RepairSubject<'a> {
    pub site: &'a Site,
    policy: &'a WritePolicy<'a>,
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
    /// What the rule finds in the document, less what a person has ignored.
    pub in_source: Vec<Occurrence>,
    /// How many words may go besides the defect's own.
    pub deletable_words: usize,
}

impl<'a> RepairSubject<'a> {
    /// `own` is the public page with its document.
    pub(super) async fn open(
        site: &'a Site,
        policy: &'a WritePolicy<'a>,
        filed: &Bug,
        own: Option<(Page, StoredDocument)>,
        deletable_words: usize,
    ) -> Self {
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
        let source = document.as_ref().and_then(|document| frame.parse_as(document, &url, document.text()).ok());
        let mut bug = filed.clone();
        for tracked in
            bug.occurrences.iter_mut().filter(|tracked| !policy.covers(filed, tracked) || tracked.awaits_person())
        {
            tracked.order = Some(ManualOverride::Ignore);
        }
        let (to_repair, in_source) = (occurrences_to_repair(&bug).cloned().collect(), Vec::new());
        let mut subject = Self {
            site,
            policy,
            bug,
            url,
            public,
            document,
            source,
            frame,
            facts,
            to_repair,
            in_source,
            deletable_words,
        };
        subject.in_source = subject.source.as_ref().map(|source| subject.occurrences_in(source).0).unwrap_or_default();
        subject
    }

    pub(super) fn guards(&self) -> Result<ContentGuards<'_>> {
        self.policy.guards(&self.bug, &self.facts, self.public.as_ref())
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
        if !self.bug.rule.checks_prose() && self.in_source.is_empty() && !outcome.occurrences.iter().any(is_shown) {
            outcome.occurrences.clear();
        }
        (outcome.occurrences, outcome.applied)
    }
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
