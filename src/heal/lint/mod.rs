//! The publish gate: judges drafts with the site's rules, without the network or the clock.

mod draft;
mod fix_guard;
mod generator_config;
mod inbound_links;
mod offline_site;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use sitemend_config::{Config, rule_files};
use sitemend_page::edit::Edit;
use sitemend_page::{Page, edit};
use sitemend_rules::findings::{Occurrence, Report, ReportSummary, Unverified};
use sitemend_rules::unique_values::UniqueValues;
use sitemend_rules::{RuleOutcome, RuleSet, Slug};
use url::Url;

use self::draft::Draft;
pub use self::draft::{DraftLanguage, DraftSelection, GivenDraft};
use self::fix_guard::FixGuard;
use self::inbound_links::InboundLinks;
pub use self::inbound_links::fragments_linked_in;
use self::offline_site::OfflineSite;

/// Stands for the site where neither `--url` nor a config names it. No link can name this host by accident.
pub const NO_SITE: &str = "https://draft.invalid/";
/// One edit can uncover another, but only rules that undo each other need this many rounds.
const MAX_ROUNDS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FixMode {
    Off,
    /// Work them out, and report the drafts as they are.
    Preview,
    /// Make them, and report what is left.
    Apply,
}

pub struct LintResult {
    pub report: Report,
    pub changes: Vec<DraftChange>,
    /// Why a draft could not be read or saved. It is as it was.
    pub failures: Vec<anyhow::Error>,
    /// What came from stdin, in its own encoding, with any edits made.
    pub piped: Option<Vec<u8>>,
    /// The same draft as text.
    pub piped_text: Option<String>,
}

pub struct DraftChange {
    pub name: String,
    pub before: String,
    pub after: String,
    pub edits: usize,
}

/// `has_config` says whether `config` is a site's own, so that its ledger and sources can be consulted.
pub fn run(config: &Config, has_config: bool, wanted: &DraftSelection, edits: FixMode) -> Result<LintResult> {
    let rules = rule_files::load(config)?;
    let mut site = if has_config { OfflineSite::open(config)? } else { OfflineSite::unknown(config) };
    let mut failures = Vec::new();
    let drafts: Vec<Draft> =
        wanted.read(&site)?.into_iter().filter_map(|draft| draft.map_err(|why| failures.push(why)).ok()).collect();
    site.add_draft_routes(&drafts)?;

    let inbound = InboundLinks::new(site.root(), if edits == FixMode::Off { &[] } else { &drafts });
    let gate = Linter { rules: &rules, site: &site, inbound: &inbound };
    let mut held = BTreeSet::new();
    let mut found: BTreeMap<(String, Slug), Vec<Occurrence>> = BTreeMap::new();
    let (mut claims, mut unverified, mut changes, mut piped) = (UniqueValues::default(), Vec::new(), Vec::new(), None);
    let mut piped_text = None;
    for draft in &drafts {
        let fixed = (edits != FixMode::Off).then(|| gate.fix(draft, edits, &mut held)).transpose();
        let fixed = fixed.unwrap_or_else(|why| {
            failures.push(why);
            None
        });
        let page = fixed.as_ref().filter(|_| edits == FixMode::Apply).map_or(&draft.page, |(page, _)| page);
        for mut outcome in gate.check(draft, page) {
            unverified.append(&mut outcome.unverified);
            claims.add(&draft.name, &outcome.rule, outcome.claims);
            found.entry((draft.name.clone(), outcome.rule)).or_default().extend(outcome.occurrences);
        }
        if draft.path.is_none() {
            piped = Some(draft.source.encoded(&page.source)?);
            piped_text = Some(page.source.clone());
        }
        if let Some((page, edits)) = fixed.filter(|(_, edits)| *edits > 0) {
            // A patch applies only if its first line has the byte order mark that the file's has.
            let as_saved = |text: &str| {
                draft
                    .source
                    .encoded(text)
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok())
                    .unwrap_or_else(|| text.into())
            };
            let (before, after) = (as_saved(&draft.page.source), as_saved(&page.source));
            changes.push(DraftChange { name: draft.name.clone(), before, after, edits });
        }
    }
    for (name, rule, occurrence) in claims.duplicates() {
        found.entry((name, rule)).or_default().push(occurrence);
    }

    let findings = found.into_iter().filter_map(|((name, rule), found)| rules.finding(&name, &rule, found)).collect();
    let (links, skipped) = site.count_targets(&drafts);
    let summary = ReportSummary {
        pages: drafts.len(),
        links,
        skipped,
        complete: failures.is_empty(),
        ..ReportSummary::default()
    };
    let mut report = Report::new(String::new(), summary, findings, unverified);
    report.rules = rules.summaries();
    report.notices.extend(site.notice(!report.unverified.is_empty()));
    report.notices.extend(held);
    Ok(LintResult { report, changes, failures, piped, piped_text })
}

struct Linter<'a> {
    rules: &'a RuleSet,
    site: &'a OfflineSite<'a>,
    inbound: &'a InboundLinks<'a>,
}

impl Linter<'_> {
    fn check(&self, draft: &Draft, page: &Page) -> Vec<RuleOutcome> {
        let (facts, doubts): (_, Vec<Unverified>) = self.site.facts(draft, page);
        let mut outcomes = self.rules.check_all(page, &facts);
        if let Some(dead_link) = outcomes.iter_mut().find(|outcome| outcome.rule == Slug::DeadLink && outcome.applied) {
            dead_link.unverified.extend(doubts);
        }
        let has_self_links =
            |outcome: &&mut RuleOutcome| outcome.rule == Slug::AbsoluteSelfLink && !outcome.occurrences.is_empty();
        if let Some(self_links) = outcomes.iter_mut().find(has_self_links)
            && self.site.is_read_elsewhere(draft)
        {
            self_links.occurrences.clear();
        }
        outcomes
    }

    /// The repairs that may be made to the draft as it now reads. `held` gains a notice for each reason against one.
    fn repairs(&self, draft: &Draft, page: &Page, held: &mut BTreeSet<String>) -> Result<Vec<Vec<Edit>>> {
        let mut found: Vec<Occurrence> = self.check(draft, page).into_iter().flat_map(|one| one.occurrences).collect();
        found.retain(|occurrence| !occurrence.edits.is_empty());
        if found.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(why) = self.site.refusal_to_edit(draft) {
            held.insert(format!("not edited: {}", why.replace('\n', ". ")));
            return Ok(Vec::new());
        }
        let (guard, mut repairs) = (FixGuard::new(self.site, self.inbound, draft, page), Vec::new());
        for occurrence in &found {
            match guard.admit(occurrence)? {
                Ok(edits) => repairs.push(edits),
                Err(why) => drop(held.insert(format!("an edit in {} is held: {why}", draft.name))),
            }
        }
        Ok(repairs)
    }

    /// The draft after every safe edit, and how many that took.
    fn fix(&self, draft: &Draft, edits: FixMode, held: &mut BTreeSet<String>) -> Result<(Page, usize)> {
        let (mut page, mut made) = (draft.with_text(draft.page.source.clone())?, 0);
        for _ in 0..MAX_ROUNDS {
            let repairs = self.repairs(draft, &page, held)?;
            let (text, taken) = edit::apply(&page.source, repairs.iter().map(Vec::as_slice));
            if text == page.source {
                match draft.path {
                    _ if made == 0 => {}
                    Some(_) if edits == FixMode::Apply => drop(draft.source.save(&text)?),
                    _ => drop(draft.source.encoded(&text)?),
                }
                return Ok((page, made));
            }
            made += taken.iter().filter(|taken| **taken).count();
            page = draft.with_text(text).context("an edit would leave a draft unreadable")?;
        }
        bail!(
            "{} is left as it was: its safe edits never end\nLook for rules whose replacements undo or repeat each other.",
            draft.name
        )
    }
}

/// `--url`: a whole address, or a path on the site.
pub fn parse_url_argument(given: &str, site: Option<&Url>) -> Result<Url> {
    match site.filter(|_| given.starts_with('/') && !given.starts_with("//")) {
        Some(site) => Ok(site.join(given)?),
        None => given
            .parse()
            .map(|sitemend_base::settings::values::SiteUrl(url)| url)
            .map_err(|why| anyhow::anyhow!("--url: {why}")),
    }
}
