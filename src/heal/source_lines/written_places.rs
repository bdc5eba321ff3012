//! Reads a page's source and what it includes, and lists the places that may be a finding's occurrences.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::without_fragment;
use sitemend_base::repository_path::RepositoryTop;
use sitemend_evidence::moves::SourceAddress;
use sitemend_page::editable_content::ThemeWrapper;
use sitemend_page::{Link, LinkKind, Notation, Page, Syntax, text_in_link_excerpt};
use sitemend_rules::findings::{Finding, Occurrence, SourcePosition};
use sitemend_rules::{RuleFacts, RuleSet};
use sitemend_stores::files::generators::{Project, Projects, paths};
use sitemend_stores::files::{ProjectFile, SourceFormat};
use url::{Position, Url};

use super::pairing::PlaceLabel;
use crate::generator_links::{BuiltLinks, GeneratorLinks};

/// What an occurrence and its place in a source have in common: a link's target, or the key that a rule gives.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum PlaceKey {
    Link(String),
    Text(String),
}

impl PlaceKey {
    pub(super) fn of(found: &Occurrence) -> Self {
        let target = found.target.as_deref().and_then(|target| Url::parse(target).ok());
        target.as_ref().map_or_else(|| Self::Text(found.key.clone()), Self::of_link)
    }

    /// A generator may spell a folder's address, and the escapes in it, in another way than the source does.
    fn of_link(url: &Url) -> Self {
        let path = url[..Position::AfterPath].trim_end_matches("/index.html").trim_end_matches('/');
        Self::Link(percent_decode_str(&format!("{path}{}", &url[Position::AfterPath..])).decode_utf8_lossy().into())
    }
}

pub(super) fn label_of(found: &Occurrence, page: &Url) -> PlaceLabel {
    if found.target.is_some() {
        return PlaceLabel::of(&text_in_link_excerpt(&found.excerpt, page).unwrap_or_default());
    }
    let markup =
        found.excerpt.starts_with('<').then(|| Page::parse(page.clone(), found.excerpt.clone(), Syntax::Html).ok());
    PlaceLabel::of(markup.flatten().as_ref().map_or(found.excerpt.as_str(), |markup| &*markup.text))
}

pub(super) struct WrittenPlace {
    pub key: PlaceKey,
    pub label: PlaceLabel,
    pub position: Arc<SourcePosition>,
}

/// A site's sources.
pub(super) struct SiteSources {
    pub projects: Projects,
    /// The project, if its generator is known.
    pub project: Option<Arc<Project>>,
    /// Otherwise, the store's files by the address that each probably has.
    pub guessed: FxHashMap<String, Option<PathBuf>>,
    pub top: RepositoryTop,
    pub site: Url,
    pub rules: Arc<RuleSet>,
}

/// Indexes a store's files. An address that two of them may have leads to none.
pub(super) fn by_guessed_address(root: &Path, sources: Vec<SourceAddress>) -> FxHashMap<String, Option<PathBuf>> {
    let mut guessed = FxHashMap::default();
    for SourceAddress { path, address } in sources {
        guessed
            .entry(loose(&address))
            .and_modify(|file| *file = None)
            .or_insert_with(|| Some(paths::absolute(&root.join(path))));
    }
    guessed
}

fn loose(address: &str) -> String {
    address.trim_end_matches("/index.html").trim_end_matches(".html").trim_matches('/').to_lowercase()
}

impl SiteSources {
    /// Lists, for each of one page's findings, the places in its sources that have one of its keys.
    pub(super) fn places(&self, url: &Url, findings: &[Finding]) -> Vec<Vec<WrittenPlace>> {
        let Some(file) = self.source_of(url) else { return Vec::new() };
        let included = self.project.iter().flat_map(|project| project.includes(&file));
        let files = std::iter::once(file.clone()).chain(included);
        let targets =
            findings.iter().flat_map(|finding| finding.occurrences.iter()).filter_map(|found| found.target.as_ref());
        let targets: Vec<Url> = targets.filter_map(|target| Some(without_fragment(&target.parse().ok()?))).collect();
        let built = Arc::new(BuiltLinks::among(&targets, &self.site));
        let sources: Vec<(String, Page)> =
            files.filter_map(|file| Some((self.top.name_of(&file), self.parse(&file, url, &built)?))).collect();
        let of_finding = |finding: &Finding| {
            let wanted: FxHashSet<PlaceKey> = finding.occurrences.iter().map(PlaceKey::of).collect();
            let mut places = Vec::new();
            for (name, source) in &sources {
                let mut add = |key, label, (line, column)| {
                    places.push(WrittenPlace {
                        key,
                        label,
                        position: SourcePosition { file: name.clone(), line, column }.into(),
                    });
                };
                for link in &source.links {
                    let key = PlaceKey::of_link(&source.address(link));
                    if wanted.contains(&key) {
                        add(key, label_of_link(source, link), source.line_and_column(link.span.start));
                    }
                }
                if wanted.iter().any(|key| matches!(key, PlaceKey::Text(_))) {
                    let outcome =
                        self.rules.check_rule(&finding.rule, source, &RuleFacts::new(self.site.clone(), None));
                    for found in
                        outcome.occurrences.iter().chain(&outcome.claims).filter(|found| found.target.is_none())
                    {
                        add(PlaceKey::of(found), label_of(found, url), (found.line, found.column));
                    }
                }
            }
            places
        };
        findings.iter().map(of_finding).collect()
    }

    fn source_of(&self, url: &Url) -> Option<PathBuf> {
        let address = Project::address_in(url, &self.site)?;
        match &self.project {
            Some(project) => project.site().file_at(&address).map(PathBuf::from).or_else(|| {
                // Many hosts serve `a.html` at `/a`.
                project.site().file_at(&format!("{address}.html")).map(PathBuf::from)
            }),
            None => self.guessed.get(&loose(&address))?.clone(),
        }
    }

    /// Parses a source of the page at `url`, and gives its links the addresses that they have there.
    fn parse(&self, file: &Path, url: &Url, built: &Arc<BuiltLinks>) -> Option<Page> {
        let text = self.projects.files().text(file)?.to_string();
        if file.extension().is_some_and(|extension| extension == "css") {
            return Page::stored(url.clone(), text, Syntax::Css).ok();
        }
        let dialect = self.project.as_ref().map(|project| project.dialect()).unwrap_or_default();
        let page = Page::stored_in(url.clone(), text, SourceFormat::of(file)?.syntax()?, dialect).ok()?;
        let page = page.wrapped_in(&ThemeWrapper::defaults()).ok()?;
        let Some(project) = &self.project else { return Some(page) };
        let file = ProjectFile::new(Arc::clone(project), file);
        Some(page.resolved_by(Arc::new(GeneratorLinks::new(file, url, Arc::clone(built)))))
    }
}

fn label_of_link(source: &Page, link: &Link) -> PlaceLabel {
    // A generator's own notation often takes its text from the page that it leads to.
    let has_text = link.kind == LinkKind::Anchor && link.notation == Notation::Address;
    PlaceLabel::of(&if has_text { source.element(link.element).text() } else { String::new() })
}
