//! Checks one draft against the rules, and works out its safe edits.

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_page::{Page, edit};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleOutcome, RuleSet};

use super::draft::Draft;
use super::fix_guard::FixGuard;
use super::inbound_links::InboundLinks;
use super::link_judge::{JudgedLinks, LinkJudge};

/// One edit can uncover another, but only rules that undo each other need this many rounds.
const MAX_ROUNDS: usize = 20;

pub(super) struct Linter<'a> {
    pub rules: &'a RuleSet,
    pub judge: LinkJudge<'a>,
}

/// A draft after every safe edit.
#[derive(Default)]
pub(super) struct FixedDraft {
    /// It is `None` if there was no edit to make.
    pub page: Option<Page>,
    pub edits: usize,
    /// A notice for each reason against an edit.
    pub held: Vec<String>,
}

impl Linter<'_> {
    pub(super) fn check(&self, draft: &Draft, page: &Page) -> (Vec<RuleOutcome>, JudgedLinks) {
        let (mut judged, site) = (self.judge.judge(draft, page), self.judge.site);
        let has_dead_links = !judged.facts.dead_targets.is_empty() || !judged.missing_names.is_empty();
        let rules =
            self.rules.iter().filter(|rule| !draft.is_bystander || has_dead_links && rule.slug.checks_link_targets());
        let rules = rules.take_while(|_| !draft.is_abandoned());
        let mut outcomes: Vec<_> = rules.map(|rule| self.rules.check_rule(&rule.slug, page, &judged.facts)).collect();
        for outcome in &mut outcomes {
            if outcome.rule.checks_link_targets() && outcome.applied {
                outcome.unverified.append(&mut judged.unverified);
                outcome.occurrences.retain_mut(|found| {
                    let Some(name) = judged.missing_names.get(&(found.line, found.column)) else {
                        let target = found.key.split('#').next().unwrap_or_default();
                        return !draft.is_bystander || judged.facts.dead_targets.contains_key(target);
                    };
                    (found.key, found.target) = (name.clone(), Some(name.clone()));
                    !self.rules.ignores(&outcome.rule, &page.url, found, &judged.facts)
                });
            }
            let has_self_links = outcome.rule.checks_link_spelling() && !outcome.occurrences.is_empty();
            if has_self_links && site.is_read_elsewhere(draft) {
                outcome.occurrences.retain(|found| site.is_on_former_host(found));
            }
        }
        (outcomes, judged)
    }

    /// Returns the occurrences in the draft as it now reads that may be repaired, each with the edits for that.
    pub(super) fn repairs(
        &self,
        draft: &Draft,
        page: &Page,
        inbound: &InboundLinks,
        held: &mut Vec<String>,
    ) -> Result<Vec<Occurrence>> {
        let ((outcomes, judged), site) = (self.check(draft, page), self.judge.site);
        let found = outcomes.into_iter().flat_map(|one| one.occurrences).filter(|found| !found.edits.is_empty());
        // A link that is spelt for the file's own project is right wherever that file is read, as in a README.
        let is_source_link =
            |found: &Occurrence| judged.missing_names.get(&(found.line, found.column)) == Some(&found.key);
        let (source_links, others): (Vec<_>, Vec<_>) = found.partition(is_source_link);
        let mut repairs = Vec::new();
        if !source_links.is_empty() {
            match site.refusal_to_write(draft) {
                Some(why) => held.push(format!("not edited: {why}")),
                None => repairs.extend(source_links),
            }
        }
        if others.is_empty() {
            return Ok(repairs);
        }
        if let Some(why) = site.refusal_to_edit(draft) {
            held.push(format!("not edited: {why}"));
            return Ok(repairs);
        }
        let guard = FixGuard::new(site, inbound, draft, page);
        for occurrence in others.into_iter().take_while(|_| !draft.is_abandoned()) {
            match guard.admit(&occurrence)? {
                Ok(edits) => repairs.push(Occurrence { edits, ..occurrence }),
                Err(why) => held.push(format!("an edit in {} is held: {why}", draft.name)),
            }
        }
        Ok(repairs)
    }

    pub(super) fn fix(&self, draft: &Draft, inbound: &InboundLinks) -> Result<FixedDraft> {
        let mut fixed = FixedDraft::default();
        for _ in 0..MAX_ROUNDS {
            let page = fixed.page.as_ref().unwrap_or(&draft.page);
            let repairs = self.repairs(draft, page, inbound, &mut fixed.held)?;
            let (text, taken) = edit::apply(&page.source, repairs.iter().map(|found| found.edits.as_slice()));
            if text == page.source {
                if fixed.page.is_some() {
                    draft.source.encoded(&text)?;
                }
                return Ok(fixed);
            }
            fixed.edits += taken.iter().filter(|taken| **taken).count();
            fixed.page = Some(draft.with_text(text).context("an edit would leave a draft unreadable")?);
        }
        let cause = format!("{} is left as it was: its safe edits never end", draft.name);
        bail!(UserError::new(cause, "Look for rules whose replacements undo or repeat each other."))
    }
}
