//! The publish gate: judges drafts with the site's rules, without the network or the clock.

mod draft;
mod links;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use url::Url;

use self::draft::Draft;
pub use self::draft::{Drafts, Language};
use self::links::Site;
use crate::config::Config;
use crate::findings::{Occurrence, Report, Summary, Unverified};
use crate::page::{Page, edit};
use crate::rules::unique::Claims;
use crate::rules::{Outcome, RuleSet, Slug};

/// Stands for the site where neither `--url` nor a config names it. No link can name this host by accident.
pub const NO_SITE: &str = "https://draft.invalid/";
/// One edit can uncover another, but only rules that undo each other need this many rounds.
const MAX_ROUNDS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    None,
    /// Work them out, and report the drafts as they are.
    Show,
    /// Make them, and report what is left.
    Make,
}

pub struct Linted {
    pub report: Report,
    pub changes: Vec<Change>,
    /// Why a draft could not be read or saved. It is as it was.
    pub failures: Vec<anyhow::Error>,
    /// What came from stdin, in its own encoding, with any edits made.
    pub piped: Option<Vec<u8>>,
}

pub struct Change {
    pub name: String,
    pub before: String,
    pub after: String,
    pub edits: usize,
}

/// `has_config` says whether `config` is a site's own, so that its ledger and sources can be consulted.
pub fn run(config: &Config, has_config: bool, wanted: &Drafts, edits: Edits) -> Result<Linted> {
    let rules = RuleSet::load(config)?;
    let mut site = if has_config { Site::open(config)? } else { Site::unknown(config) };
    let mut failures = Vec::new();
    let drafts: Vec<Draft> =
        wanted.read(&site)?.into_iter().filter_map(|draft| draft.map_err(|why| failures.push(why)).ok()).collect();
    site.learn(&drafts)?;

    let gate = Gate { rules: &rules, site: &site };
    let mut found: BTreeMap<(String, Slug), Vec<Occurrence>> = BTreeMap::new();
    let (mut claims, mut unverified, mut changes, mut piped) = (Claims::default(), Vec::new(), Vec::new(), None);
    for draft in &drafts {
        let fixed = (edits != Edits::None).then(|| gate.fix(draft, edits)).transpose();
        let fixed = fixed.unwrap_or_else(|why| {
            failures.push(why);
            None
        });
        let page = fixed.as_ref().filter(|_| edits == Edits::Make).map_or(&draft.page, |(page, _)| page);
        for mut outcome in gate.judge(draft, page) {
            unverified.append(&mut outcome.unverified);
            claims.add(&draft.name, &outcome.rule, outcome.claims);
            found.entry((draft.name.clone(), outcome.rule)).or_default().extend(outcome.occurrences);
        }
        if draft.path.is_none() {
            piped = Some(draft.source.encoded(&page.source)?);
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
            changes.push(Change { name: draft.name.clone(), before, after, edits });
        }
    }
    for (name, rule, occurrence) in claims.clashes() {
        found.entry((name, rule)).or_default().push(occurrence);
    }

    let findings = found.into_iter().filter_map(|((name, rule), found)| rules.finding(&name, &rule, found)).collect();
    let (links, skipped) = site.count(&drafts);
    let summary = Summary { pages: drafts.len(), links, skipped, complete: failures.is_empty(), ..Summary::default() };
    let mut report = Report::new(String::new(), summary, findings, unverified);
    report.rules = rules.summaries();
    report.notices.extend(site.notice(!report.unverified.is_empty()));
    Ok(Linted { report, changes, failures, piped })
}

struct Gate<'a> {
    rules: &'a RuleSet,
    site: &'a Site<'a>,
}

impl Gate<'_> {
    fn judge(&self, draft: &Draft, page: &Page) -> Vec<Outcome> {
        let (facts, doubts): (_, Vec<Unverified>) = self.site.facts(draft, page);
        let mut outcomes = self.rules.judge(page, &facts);
        if let Some(dead_link) = outcomes.iter_mut().find(|outcome| outcome.rule == Slug::DeadLink && outcome.applied) {
            dead_link.unverified.extend(doubts);
        }
        outcomes
    }

    /// The draft after every safe edit, and how many that took.
    fn fix(&self, draft: &Draft, edits: Edits) -> Result<(Page, usize)> {
        let (mut page, mut made) = (draft.reread(draft.page.source.clone())?, 0);
        for _ in 0..MAX_ROUNDS {
            let outcomes = self.judge(draft, &page);
            let repairs = outcomes.iter().flat_map(|outcome| &outcome.occurrences).map(|found| found.edits.as_slice());
            let (text, taken) = edit::apply(&page.source, repairs);
            if text == page.source {
                match draft.path {
                    _ if made == 0 => {}
                    Some(_) if edits == Edits::Make => drop(draft.source.save(&text)?),
                    _ => drop(draft.source.encoded(&text)?),
                }
                return Ok((page, made));
            }
            made += taken.iter().filter(|taken| **taken).count();
            page = draft.reread(text).context("an edit would leave a draft unreadable")?;
        }
        bail!(
            "{} is left as it was: its safe edits never end\nLook for rules whose replacements undo or repeat each other.",
            draft.name
        )
    }
}

/// `--url`: a whole address, or a path on the site.
pub fn address(given: &str, site: Option<&Url>) -> Result<Url> {
    match site.filter(|_| given.starts_with('/') && !given.starts_with("//")) {
        Some(site) => Ok(site.join(given)?),
        None => {
            given.parse().map(|crate::config::values::SiteUrl(url)| url).map_err(|why| anyhow::anyhow!("--url: {why}"))
        }
    }
}
