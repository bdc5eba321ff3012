//! Runs the rules on each field of a post, and gathers the copies of a defect into one finding with one fix.

use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use sitemend_base::url_passwords::mask;
use sitemend_base::wording::shorten;
use sitemend_page::edit::{self, Edit};
use sitemend_page::{Dialect, Link, Page, Syntax};
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::{Occurrence, Severity};
use sitemend_rules::{RuleSet, Slug};
use sitemend_stores::files::{SourceFile, SourceFormat};
use url::Url;

use super::wordpress_text::{has_placeholder, is_part_of_post, without_listings};
use crate::lint::draft::{Draft, parse_draft};
use crate::lint::fix_guard::FixGuard;
use crate::lint::inbound_links::InboundLinks;
use crate::lint::offline_site::{OfflineSite, UNSEEN};

/// The field that holds the post's body.
const CONTENT: &str = "content";

/// One defect in one field.
pub struct PostFinding {
    pub field: String,
    pub rule: Slug,
    pub severity: Severity,
    /// The defect's identity, as in a report.
    pub key: String,
    /// The address or the text, as its author wrote it.
    pub found: String,
    /// The link's words, or the text around the defect.
    pub context: String,
    /// How often it stands in the field.
    pub count: usize,
    pub message: String,
    pub fix: Option<String>,
    pub hint: Option<String>,
    /// The page of the site that `fix` or `hint` names.
    pub leads_to: Option<Url>,
    /// The safe repair, in the order of the text. It is empty if there is none.
    pub edits: Vec<Edit>,
    /// Whether the published version has the defect too.
    pub is_old: bool,
    /// The link's target, if the finding stands only once the site has called that dead.
    pub suspect: Option<Url>,
    /// Whether the link loads a file. Those are asked about last, as nearly all are new uploads.
    pub(super) is_file: bool,
}

impl PostFinding {
    pub(super) fn drop_correction(&mut self) {
        (self.fix, self.hint, self.leads_to, self.edits) = (None, None, None, Vec::new());
    }

    /// Leaves the correction as a hint, which nothing acts on.
    pub(super) fn doubt_correction(&mut self) {
        if let Some(fix) = self.fix.take() {
            self.hint = Some(format!("did you mean {fix}?"));
        }
        self.edits.clear();
    }

    /// Adds what is known of the link's target.
    fn add_target(&mut self, target: &Url, dead: &DeadTarget, site: &OfflineSite) {
        self.suspect = (dead.reason == UNSEEN).then(|| target.clone());
        if let LinkRemedy::Retarget(new) = &dead.remedy {
            // The evidence for a move may name other pages, which this author need not be allowed to see.
            (self.hint, self.leads_to) = (None, Some(new.clone()).filter(|new| site.is_own_host(new)));
        } else {
            // The rule's `fix` is only advice here, and would be shown as a correction.
            let likeliest = dead.suggestions.as_ref().and_then(|suggestions| suggestions.candidates.first());
            (self.fix, self.leads_to) = (None, likeliest.filter(|_| self.hint.is_some()).map(|one| one.url.clone()));
        }
    }
}

/// Whether the rule can tell anything from a stored post. The others need the page as it is served.
pub(super) fn is_judged(rule: &Slug, rules: &RuleSet) -> bool {
    !rule.reports_page_failures() && !rule.checks_live_values() && !rules.checks_redirects(rule)
}

pub(super) struct FieldLinter<'a> {
    pub rules: &'a RuleSet,
    pub site: &'a OfflineSite<'a>,
    pub url: &'a Url,
}

impl FieldLinter<'_> {
    pub(super) fn check<'f>(
        &self,
        fields: impl IntoIterator<Item = (&'f String, &'f String)>,
    ) -> Result<Vec<PostFinding>> {
        let mut findings = Vec::new();
        for (name, text) in fields.into_iter().filter(|(_, text)| !text.trim().is_empty()) {
            let draft = self.read(name, text).with_context(|| format!("cannot read the post's {name}"))?;
            findings.append(&mut self.check_field(&draft)?);
        }
        Ok(findings)
    }

    fn read(&self, name: &str, text: &str) -> Result<Draft> {
        Ok(Draft {
            name: name.into(),
            path: None,
            named_path: None,
            source: SourceFile::from_text(Path::new(name), SourceFormat::Html, text),
            page: parse_draft(self.url.clone(), without_listings(text), Syntax::WordPress, Dialect::default())?,
            has_certain_url: true,
            has_given_url: true,
            is_bystander: false,
        })
    }

    fn check_field(&self, draft: &Draft) -> Result<Vec<PostFinding>> {
        let (page, inbound) = (&draft.page, InboundLinks::new(None, &[]));
        let facts = self.site.facts(draft, page);
        let guard = FixGuard::new(self.site, &inbound, draft, page);
        let links: FxHashMap<_, _> =
            page.links.iter().map(|link| (page.line_and_column(link.span.start), link)).collect();
        let mut gathered: Vec<(PostFinding, Vec<Vec<Edit>>)> = Vec::new();
        let mut positions = FxHashMap::default();
        for rule in self.rules.iter().filter(|rule| is_judged(&rule.slug, self.rules)) {
            for found in self.rules.check_rule(&rule.slug, page, &facts).occurrences {
                let link = links.get(&(found.line, found.column)).copied().filter(|_| rule.slug.is_about_links());
                // A rule about the shape of an article does not hold for its title.
                let is_about_shape = !rule.slug.is_builtin() && found.source_text.is_empty();
                if is_about_shape && draft.name != CONTENT
                    || link.is_some_and(|link| is_excused(&rule.slug, page, link))
                {
                    continue;
                }
                let edits = if found.edits.is_empty() { Vec::new() } else { guard.admit(&found)?.unwrap_or_default() };
                let identity = (&rule.slug, found.key.clone(), found.fix.clone(), edits.is_empty());
                let position = *positions.entry(identity).or_insert(gathered.len());
                if position == gathered.len() {
                    let mut finding = describe(draft, &rule.slug, rule.file.severity, found, link);
                    let target = link.map(|link| page.target(link));
                    if let Some((target, dead)) =
                        target.and_then(|url| Some((url, facts.dead_targets.get(url.as_str())?)))
                    {
                        let is_about_target = rule.slug.checks_link_targets() || dead.reason != UNSEEN;
                        if is_about_target {
                            finding.add_target(target, dead, self.site);
                        }
                    }
                    gathered.push((finding, Vec::new()));
                }
                gathered[position].0.count += 1;
                gathered[position].1.push(edits);
            }
        }
        Ok(gathered
            .into_iter()
            .map(|(finding, repairs)| PostFinding { edits: joined(page, repairs), ..finding })
            .collect())
    }
}

fn is_excused(rule: &Slug, page: &Page, link: &Link) -> bool {
    let is_own = page.target(link).host() == page.url.host() && is_part_of_post(page.target(link), &page.url);
    has_placeholder(page.written_address(link)) || is_own && rule.checks_link_targets()
}

fn describe(draft: &Draft, rule: &Slug, severity: Severity, found: Occurrence, link: Option<&Link>) -> PostFinding {
    let page = &draft.page;
    let written = link.map_or(found.key.as_str(), |link| page.written_address(link));
    let context = link.map_or(found.excerpt, |link| page.element(link.element).text());
    PostFinding {
        field: draft.name.clone(),
        rule: rule.clone(),
        severity,
        found: shorten(&mask(written), 500).into_owned(),
        context: shorten(&context, 160).into_owned(),
        key: found.key,
        count: 0,
        message: found.message,
        fix: found.fix,
        hint: found.hint,
        leads_to: None,
        edits: Vec::new(),
        is_old: false,
        suspect: None,
        is_file: link.is_some_and(|link| !link.kind.is_document()),
    }
}

/// Joins whole repairs into one, without any that overlaps an earlier one.
fn joined(page: &Page, repairs: Vec<Vec<Edit>>) -> Vec<Edit> {
    let (_, taken) = edit::apply(&page.source, repairs.iter().map(Vec::as_slice));
    let mut edits: Vec<Edit> =
        repairs.into_iter().zip(taken).filter(|(_, is_taken)| *is_taken).flat_map(|(edits, _)| edits).collect();
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    edits.dedup();
    edits
}
