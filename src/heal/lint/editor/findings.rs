//! The findings of `lint - --stdin-name FILE`, each with its stretch of the text and the fixes to choose from.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::{short_address, shorten};
use sitemend_page::edit::{self, Edit};
use sitemend_page::{Link, Page};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Occurrence, Severity};

use super::EditedProject;
use crate::lint::inbound_links::InboundLinks;
use crate::lint::session::LintSession;
use crate::lint::{DraftSelection, GivenDraft, LintOptions};

pub struct TextFinding {
    pub rule: Slug,
    pub severity: Severity,
    pub span: Range<usize>,
    /// What is wrong, and any hint.
    pub message: String,
    pub fixes: Vec<OfferedFix>,
}

pub struct OfferedFix {
    pub title: String,
    pub edits: Vec<Edit>,
    /// Whether `lint --fix` would make it. Any other is a guess that a person must choose.
    pub is_safe: bool,
}

impl EditedProject {
    pub fn findings(&self, file: &Path) -> Result<Vec<TextFinding>> {
        let (stdin, stdin_name) = (Some(GivenDraft::Text(self.text(file)?.into())), Some(file.into()));
        let selection = DraftSelection { paths: vec!["-".into()], stdin, url: None, language: None, stdin_name };
        let options = LintOptions { unsaved: self.unsaved.clone(), ..LintOptions::default() };
        let session = LintSession::open(&self.config, self.has_config, &selection, &options)?;
        let Some(draft) = session.drafts.first() else { return Err(session.into_failure()) };
        let (linter, page) = (session.linter(), &draft.page);
        let (outcomes, judged) = linter.check(draft, page);
        let inbound = InboundLinks::new(linter.judge.site.root(), &session.drafts);
        let repairs = linter.repairs(draft, page, &inbound, &mut Vec::new())?;
        let safe: FxHashMap<_, _> = repairs.iter().map(|one| ((one.line, one.column, &one.message), one)).collect();
        let links: FxHashMap<_, _> =
            page.all_links().map(|link| (page.line_and_column(link.span.start), link)).collect();
        let line_starts = Vec::from_iter([0].into_iter().chain(page.source.match_indices('\n').map(|(at, _)| at + 1)));

        let mut all = Vec::new();
        for outcome in outcomes {
            let Some(finding) = linter.rules.finding(&draft.name, &outcome.rule, outcome.occurrences) else { continue };
            for found in finding.occurrences.iter() {
                let link = links.get(&(found.line, found.column)).copied();
                let fixes = match (safe.get(&(found.line, found.column, &found.message)), link) {
                    (Some(repair), _) => vec![OfferedFix::of(&repair.edits, None)],
                    (None, Some(link)) => guesses(page, link, found, judged.guesses.get(&link.span.start)),
                    (None, None) => Vec::new(),
                };
                let message =
                    found.hint.as_ref().map_or(found.message.clone(), |hint| format!("{}; {hint}", found.message));
                let span = link.map_or_else(|| span_of(found, &page.source, &line_starts), |link| link.span.clone());
                all.push(TextFinding { rule: finding.rule.clone(), severity: finding.severity, span, message, fixes });
            }
        }
        all.sort_by_key(|finding| finding.span.start);
        Ok(all)
    }
}

impl OfferedFix {
    /// `guess` is the address that a link may be meant for.
    fn of(edits: &[Edit], guess: Option<&str>) -> Self {
        let written = edits.iter().map(|edit| edit.text.as_str()).collect::<Vec<_>>().join(" … ");
        let title = match guess {
            Some(address) => format!("Link to {address}, which may be what was meant"),
            None if written.is_empty() => "Remove it".into(),
            None => format!("Write {written}"),
        };
        Self { title: shorten(&mask(&title), 200).into(), edits: edits.into(), is_safe: guess.is_none() }
    }
}

/// Offers the guess that the project's files give, and the candidates that the sweeps know.
fn guesses(page: &Page, link: &Link, found: &Occurrence, by_files: Option<&String>) -> Vec<OfferedFix> {
    let candidates = found.suggestions.iter().flat_map(|suggestions| &suggestions.candidates);
    let by_sweeps = candidates.map(|candidate| short_address(candidate.url.as_str(), page.url.as_str()));
    let offer = |address| Some(OfferedFix::of(&edit::retarget(page, link, address).ok()?, Some(address)));
    by_files.map(String::as_str).into_iter().chain(by_sweeps).filter_map(offer).collect()
}

/// Returns the defect's own bytes, or else the rest of its line.
fn span_of(found: &Occurrence, source: &str, line_starts: &[usize]) -> Range<usize> {
    let line_start = line_starts.get(found.line.saturating_sub(1) as usize).copied().unwrap_or(0);
    let column = source[line_start..].char_indices().nth(found.column.saturating_sub(1) as usize);
    let start = column.map_or(source.len(), |(at, _)| line_start + at);
    let rest = &source[start..];
    let is_exact = !found.source_text.is_empty() && rest.starts_with(&found.source_text);
    start..start + if is_exact { found.source_text.len() } else { rest.lines().next().map_or(0, str::len) }
}
