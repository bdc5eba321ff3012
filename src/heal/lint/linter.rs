//! Checks one draft against the rules, and makes its safe edits.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_page::edit::Edit;
use sitemend_page::{Page, edit};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleOutcome, RuleSet};

use super::FixMode;
use super::draft::Draft;
use super::fix_guard::FixGuard;
use super::inbound_links::InboundLinks;
use super::offline_site::OfflineSite;

/// One edit can uncover another, but only rules that undo each other need this many rounds.
const MAX_ROUNDS: usize = 20;

pub(super) struct Linter<'a> {
    pub rules: &'a RuleSet,
    pub site: &'a OfflineSite<'a>,
    pub inbound: InboundLinks<'a>,
}

impl Linter<'_> {
    pub(super) fn check(&self, draft: &Draft, page: &Page) -> Vec<RuleOutcome> {
        let (facts, mut unverified) = self.site.facts(draft, page);
        let mut outcomes = self.rules.check_all(page, &facts);
        for outcome in &mut outcomes {
            if outcome.rule.checks_link_targets() && outcome.applied {
                outcome.unverified.append(&mut unverified);
            }
            let has_self_links = outcome.rule.checks_link_spelling() && !outcome.occurrences.is_empty();
            if has_self_links && self.site.is_read_elsewhere(draft) {
                outcome.occurrences.retain(|found| self.site.is_on_former_host(found));
            }
        }
        outcomes
    }

    /// Returns the repairs that may be made to the draft as it now reads. `held` gains a notice for each reason against
    /// one.
    fn repairs(&self, draft: &Draft, page: &Page, held: &mut BTreeSet<String>) -> Result<Vec<Vec<Edit>>> {
        let mut found: Vec<Occurrence> = self.check(draft, page).into_iter().flat_map(|one| one.occurrences).collect();
        found.retain(|occurrence| !occurrence.edits.is_empty());
        if found.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(why) = self.site.refusal_to_edit(draft) {
            held.insert(format!("not edited: {why}"));
            return Ok(Vec::new());
        }
        let (guard, mut repairs) = (FixGuard::new(self.site, &self.inbound, draft, page), Vec::new());
        for occurrence in &found {
            match guard.admit(occurrence)? {
                Ok(edits) => repairs.push(edits),
                Err(why) => drop(held.insert(format!("an edit in {} is held: {why}", draft.name))),
            }
        }
        Ok(repairs)
    }

    /// Returns the draft after every safe edit, and how many edits that took.
    pub(super) fn fix(&self, draft: &Draft, mode: FixMode, held: &mut BTreeSet<String>) -> Result<(Page, usize)> {
        let (mut page, mut made) = (draft.with_text(draft.page.source.clone())?, 0);
        for _ in 0..MAX_ROUNDS {
            let repairs = self.repairs(draft, &page, held)?;
            let (text, taken) = edit::apply(&page.source, repairs.iter().map(Vec::as_slice));
            if text == page.source {
                match draft.path {
                    _ if made == 0 => {}
                    Some(_) if mode == FixMode::Apply => drop(draft.source.save(&text)?),
                    _ => drop(draft.source.encoded(&text)?),
                }
                return Ok((page, made));
            }
            made += taken.iter().filter(|taken| **taken).count();
            page = draft.with_text(text).context("an edit would leave a draft unreadable")?;
        }
        let cause = format!("{} is left as it was: its safe edits never end", draft.name);
        bail!(UserError::new(cause, "Look for rules whose replacements undo or repeat each other."))
    }
}
