//! Finds where in a site's source files each occurrence on a built page is written. Start at [`add`].
//!
//! A wrong line is worse than none. So an occurrence gets one only if its page's source has the same link or text just as
//! often, once the copies that the theme has added are set aside. Only pages with findings have their sources read.
//!
//! The sources are looked for here:
//!
//! | command | finds the sources |
//! | --- | --- |
//! | `audit DIR` | in a `files` store, or with no config in the project that holds `DIR` or the working directory, if sitemend knows its generator |
//! | `audit URL` | in a `files` store |
//! | `sweep`, and then `bugs` | in a `files` store, in the clone of a `git` store, or around the built folder that it was given |
//!
//! These keep the built page's position:
//!
//! - what a theme, a template or a data file adds, such as a menu
//! - a page with no source of its own, such as a listing or mdBook's `print.html`
//! - a link that the content shows more or less often than the source has it, with the same text
//!
//! Where the theme repeats a page's own link, the page is read again to tell the two apart. A served site gets at most
//! 50 such requests.

mod pairing;
mod written_places;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use sitemend_audit::Site;
use sitemend_base::repository_path::RepositoryTop;
use sitemend_config::blocking_task::run_blocking;
use sitemend_config::cms::CmsConfig;
use sitemend_page::Page;
use sitemend_page::editable_content::EditableContent;
use sitemend_rules::findings::{Finding, Report};
use sitemend_stores::Store;
use sitemend_stores::files::FileStore;
use sitemend_stores::files::generators::Projects;
use url::Url;

use self::pairing::LabelledPlace;
use self::written_places::{PlaceKey, SiteSources, WrittenPlace, by_guessed_address, label_of};

/// So many served pages are asked for again, to tell their content from their theme. A folder's cost no request.
const MAX_PAGES_ASKED_AGAIN: usize = 50;

/// Where to look for the sources.
#[derive(Clone, Copy)]
pub enum SourceSearch<'p> {
    /// Only on this machine's disk, as an audit leaves no state: in a `files` store, or around the built folder.
    Local(Option<&'p Path>),
    /// In the config's store, which for `git` is its clone.
    Store,
}

/// Gives each occurrence its position in the sources, where that is certain.
pub async fn add(site: &Site, search: SourceSearch<'_>, report: &mut Report) {
    // A site that is failing gets no further request.
    if report.findings.is_empty() || report.summary.failure.is_some() {
        return;
    }
    let places = match find_places(site, search, &report.findings).await {
        Ok(places) => places,
        Err(error) => {
            let reason = format!("{error:#}");
            let reason = reason.lines().next().unwrap_or_default();
            return report
                .notices
                .push(format!("The sources could not be read, so no source lines are shown: {reason}"));
        }
    };
    let mut requests_left = MAX_PAGES_ASKED_AGAIN;
    for (findings, places) in report.findings.chunk_by_mut(|one, other| one.page == other.page).zip(places) {
        let Some(url) = page_url(site.scope().root(), &findings[0]) else { continue };
        let mut needs_page = false;
        for (finding, places) in findings.iter_mut().zip(&places) {
            needs_page |= !place(finding, places, &url, None) && !finding.rendered;
        }
        let is_free = needs_page && site.folder_file(&findings[0].page).is_some();
        if is_free || needs_page && requests_left > 0 {
            requests_left -= usize::from(!is_free);
            let Ok(page) = site.read_page(&url, false).await else { continue };
            let content = EditableContent::of(&page, site.config.rules.content.as_ref());
            for (finding, places) in findings.iter_mut().zip(&places).filter(|(finding, _)| !finding.rendered) {
                place(finding, places, &url, Some((&page, &content)));
            }
        }
    }
}

fn page_url(site: &Url, finding: &Finding) -> Option<Url> {
    Url::parse(&format!("{}{}", site.origin().ascii_serialization(), finding.page)).ok()
}

/// Returns the places for each finding of each page, or nothing if no sources are at hand.
async fn find_places(
    site: &Site,
    search: SourceSearch<'_>,
    findings: &[Finding],
) -> Result<Vec<Vec<Vec<WrittenPlace>>>> {
    let config = &site.config;
    let store: Option<Box<dyn Store>> = match (&config.cms, search) {
        (Some(CmsConfig::Files(settings)), _) => Some(Box::new(FileStore::open(config, settings))),
        (Some(CmsConfig::Git(_)), SourceSearch::Store) => Some(sitemend_stores::open(config).await?),
        (None | Some(CmsConfig::Git(_)), SourceSearch::Local(Some(_))) => None,
        (None, SourceSearch::Store) if config.built.is_some() => None,
        _ => return Ok(Vec::new()),
    };
    let tree = match &store {
        Some(store) => store.project_tree().await?,
        None => None,
    };
    let starts: Vec<PathBuf> = match (&tree, search) {
        (Some(tree), _) => vec![tree.root.clone()],
        // The build may have been written outside its project.
        (None, SourceSearch::Local(folder)) => folder.into_iter().chain([&*config.folder]).map(PathBuf::from).collect(),
        (None, SourceSearch::Store) => config.built.iter().chain([&config.folder]).cloned().collect(),
    };
    let projects = Projects::default();
    let project = starts.iter().find_map(|start| projects.around(start).filter(|project| project.has_addresses()));
    let Some(root) =
        tree.as_ref().map(|tree| tree.root.clone()).or(project.as_ref().map(|project| project.layout().root.clone()))
    else {
        return Ok(Vec::new());
    };
    let mut top = RepositoryTop::around(&config.folder);
    if tree.as_ref().is_some_and(|tree| tree.is_repository) || !root.canonicalize()?.starts_with(top.path()) {
        top = RepositoryTop::around(project.as_ref().map_or(&root, |project| &project.layout().root));
    }
    let (guessed, _tree) = match store.filter(|_| project.is_none()) {
        // The list takes the clone's lock itself.
        Some(store) => {
            drop(tree);
            (by_guessed_address(&root, store.sources().await?), None)
        }
        None => (FxHashMap::default(), tree),
    };
    let (rules, site) = (Arc::clone(&site.rules), site.scope().root().clone());
    let (sources, findings) = (SiteSources { projects, project, guessed, top, site, rules }, findings.to_vec());
    run_blocking(move || {
        let of_page =
            |findings: &[Finding]| page_url(&sources.site, &findings[0]).map(|url| sources.places(&url, findings));
        Ok(findings
            .chunk_by(|one, other| one.page == other.page)
            .map(|same| of_page(same).unwrap_or_default())
            .collect())
    })
    .await
}

/// Sets the sources of a finding's occurrences. Returns false if the built page could tell more.
fn place(finding: &mut Finding, places: &[WrittenPlace], url: &Url, built: Option<(&Page, &EditableContent)>) -> bool {
    if places.is_empty() {
        return true;
    }
    let labels: Vec<_> = finding.occurrences.iter().map(|found| label_of(found, url)).collect();
    let mut groups = FxHashMap::<PlaceKey, [Vec<LabelledPlace>; 2]>::default();
    for (index, found) in finding.occurrences.iter().enumerate().filter(|(_, found)| found.line > 0) {
        groups.entry(PlaceKey::of(found)).or_default()[0].push((index, &labels[index]));
    }
    for (index, place) in places.iter().enumerate() {
        groups.entry(place.key.clone()).or_default()[1].push((index, &place.label));
    }
    let is_in_content = built.map(|(page, content)| content_test(page, content));
    let (mut pairs, mut is_settled) = (Vec::new(), true);
    for (key, [mut shown, written]) in groups.into_iter().filter(|(_, sides)| sides.iter().all(|side| !side.is_empty()))
    {
        if let Some(alike) = pairing::in_order(&shown, &written) {
            pairs.extend(alike);
            continue;
        }
        if let Some(is_in_content) = &is_in_content {
            shown.retain(|(index, _)| {
                is_in_content((finding.occurrences[*index].line, finding.occurrences[*index].column))
            });
        }
        let pairs_last = built.is_some() && matches!(key, PlaceKey::Link(_));
        let found =
            pairing::in_order(&shown, &written).unwrap_or_else(|| pairing::by_label(&shown, &written, pairs_last));
        is_settled &= found.len() == written.len();
        pairs.extend(found);
    }
    // Pages share their occurrences until one is changed.
    if !pairs.is_empty() || finding.occurrences.iter().any(|found| found.source.is_some()) {
        let occurrences = finding.occurrences_mut();
        occurrences.iter_mut().for_each(|found| found.source = None);
        for (shown, written) in pairs {
            occurrences[shown].source = Some(Arc::clone(&places[written].position));
        }
    }
    is_settled
}

/// Returns a test of whether a line and column of the page are in its content, and not in a menu or a footer.
fn content_test<'p>(page: &'p Page, content: &'p EditableContent) -> impl Fn((u32, u32)) -> bool {
    let elements: Vec<_> = page.elements().collect();
    move |position| {
        let after = elements.partition_point(|element| page.line_and_column(element.start_tag().start) <= position);
        let mut around = elements[..after].last().into_iter().flat_map(|last| last.self_and_ancestors());
        around
            .find(|element| position < page.line_and_column(element.span().end))
            .is_some_and(|element| content.contains(element))
    }
}
