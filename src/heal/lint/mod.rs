//! The publish gate: checks drafts with the site's rules, without the network or the clock. Start at [`run`].

mod draft;
mod draft_selection;
mod fix_guard;
mod generator_config;
mod inbound_links;
mod linter;
mod moved_targets;
mod offline_site;
pub mod post;
mod slipped_links;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use sitemend_base::settings::values::SiteUrl;
use sitemend_config::{Config, rule_files};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Occurrence, Report, ReportSummary};
use sitemend_rules::unique_values::UniqueValues;
use url::Url;

pub use self::draft_selection::{DraftLanguage, DraftSelection, GivenDraft};
use self::inbound_links::InboundLinks;
use self::linter::Linter;
use self::offline_site::OfflineSite;

/// The site's address where neither `--url` nor a config names it. No link can name this host by accident.
pub const NO_SITE: &str = "https://draft.invalid/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FixMode {
    Off,
    /// Work the safe edits out, and report the drafts as they are.
    Preview,
    /// Make the safe edits, and report what is left.
    Apply,
}

pub struct LintResult {
    pub report: Report,
    pub changes: Vec<DraftChange>,
    /// Why drafts could not be read or saved. Those drafts are unchanged.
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

/// Lints the drafts. `has_config` says whether `config` is a site's own, so that its ledger and sources can be
/// consulted.
pub fn run(config: &Config, has_config: bool, selection: &DraftSelection, mode: FixMode) -> Result<LintResult> {
    let rules = rule_files::load(config)?;
    let mut site = if has_config { OfflineSite::open(config)? } else { OfflineSite::unknown(config) };
    let (mut drafts, mut failures) = (Vec::new(), Vec::new());
    for draft in selection.read(&site)? {
        match draft {
            Ok(draft) => drafts.push(draft),
            Err(why) => failures.push(why),
        }
    }
    site.add_draft_routes(&drafts)?;

    let inbound = InboundLinks::new(site.root(), if mode == FixMode::Off { &[] } else { &drafts });
    let linter = Linter { rules: &rules, site: &site, inbound };
    let mut held = BTreeSet::new();
    let mut found: BTreeMap<(String, Slug), Vec<Occurrence>> = BTreeMap::new();
    let (mut claims, mut unverified, mut changes, mut piped) = (UniqueValues::default(), Vec::new(), Vec::new(), None);
    let mut piped_text = None;
    for draft in &drafts {
        let fixed = (mode != FixMode::Off).then(|| linter.fix(draft, mode, &mut held)).transpose();
        let fixed = fixed.unwrap_or_else(|why| {
            failures.push(why);
            None
        });
        let page = fixed.as_ref().filter(|_| mode == FixMode::Apply).map_or(&draft.page, |(page, _)| page);
        for mut outcome in linter.check(draft, page) {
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
                let saved = draft.source.encoded(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                saved.unwrap_or_else(|| text.into())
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
    let (pages, complete) = (drafts.len(), failures.is_empty());
    let summary = ReportSummary { pages, links, skipped, complete, ..ReportSummary::default() };
    let mut report = Report::new(String::new(), summary, findings, unverified);
    report.rules = rules.summaries();
    report.notices.extend(site.notice(!report.unverified.is_empty()));
    report.notices.extend(site.evidence_notice());
    report.notices.extend(held);
    Ok(LintResult { report, changes, failures, piped, piped_text })
}

/// Parses `--url`, which is a whole address or a path on the site.
pub fn parse_url_argument(given: &str, site: Option<&Url>) -> Result<Url> {
    match site.filter(|_| given.starts_with('/') && !given.starts_with("//")) {
        Some(site) => Ok(site.join(given)?),
        None => Ok(given.parse::<SiteUrl>().map_err(|why| anyhow!("--url: {why}"))?.0),
    }
}
