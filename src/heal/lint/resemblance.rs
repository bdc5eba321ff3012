//! Asks the evidence crate about a missing file or heading, with only the project's own files for facts.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;
use sitemend_base::site::SiteScope;
use sitemend_evidence::identity::Identity;
use sitemend_evidence::moves::{DeadAddress, MoveSearch, StoreHistory};
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};
use sitemend_page::Page;
use sitemend_rules::suggestions::CandidateKind;
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::{MissingTarget, PageIds, Project, Projects, paths};
use url::Url;

use super::former_state::{PresentTarget, TracedTarget};
use super::{NO_SITE, source_walk};

/// The files of one project, under their addresses if it has any, and else under their paths.
pub(super) struct FileSearch {
    project: Arc<Project>,
    search: MoveSearch,
}

/// The id that a missing one was probably meant for.
pub(super) struct LikelyId {
    pub id: String,
    pub evidence: String,
    pub is_proven: bool,
}

impl FileSearch {
    /// `folder` holds the files of a project that has no addresses.
    pub(super) fn new(project: Arc<Project>, folder: &Path, projects: &Arc<Projects>) -> Self {
        let named: Vec<(Url, bool)> = if project.has_addresses() {
            let entries = project.site().entries();
            entries.filter_map(|(file, address)| Some((url_of(address)?, SourceFormat::of(file).is_some()))).collect()
        } else {
            let files = source_walk::walk(folder, projects, true).flatten();
            files.filter_map(|file| Some((url_of(file.to_str()?)?, SourceFormat::of(&file).is_some()))).collect()
        };
        let living = named.iter().map(|(url, _)| RememberedAddress::living(url.path(), Identity::Unread));
        let mut search = search_in(SiteMemory::of_living(living));
        let files = named.iter().filter(|(_, is_page)| !is_page).map(|(url, _)| (decoded(url.path()), 0)).collect();
        search.add_history(StoreHistory { files, ..StoreHistory::default() });
        Self { project, search }
    }

    /// Finds the file that is spelt like the missing one, or else the likeliest other. `text` is the link's.
    pub(super) fn find(
        &self,
        missing: &MissingTarget,
        from: &Path,
        text: &str,
        is_anchor: bool,
    ) -> Option<TracedTarget> {
        let (project, has_addresses) = (&self.project, self.project.has_addresses());
        let name = if has_addresses { missing.address.as_deref() } else { missing.file.as_ref()?.to_str() };
        let linking = url_of(if has_addresses { project.address_of(from) } else { from.to_str() }.unwrap_or("/"))?;
        let url = url_of(name?)?;
        let file_at = |url: &Url| {
            let name = decoded(url.path());
            if has_addresses {
                project.source_of(&name)
            } else {
                Some(name.into()).filter(|file: &PathBuf| file.is_file())
            }
        };
        let dead = DeadAddress { url: &url, text, is_anchor, linked_from: linking.path(), living_page: None };
        // A site with translations has each page again under `/de/` and the like, whatever codes it uses.
        let is_other_translation = |offered: &Url| {
            let Some((code, rest)) = offered.path()[1..].split_once('/').filter(|_| has_addresses) else {
                return false;
            };
            regex::regex!(r"^[a-z]{2,3}(-\w+)?$").is_match(code)
                && !url.path()[1..].starts_with(&format!("{code}/"))
                && project.source_of(&format!("/{}", decoded(rest))).is_some()
        };
        let answers = |url: &Url| url.host() == linking.host() && file_at(url).is_some() && !is_other_translation(url);
        let found = self.search.suggest(&dead, answers);
        let found = found.not_leading_to(linking.path());
        let best = found.suggestions.candidates.first().filter(|_| found.hint(&url).is_some())?;
        // Without sizes or texts to compare, nothing but the spelling can prove a file.
        let is_proven = best.kind == CandidateKind::Proven && letters_of(url.path()) == letters_of(best.url.path());
        let now = PresentTarget::File(file_at(&best.url)?);
        Some(TracedTarget { now, fragment: None, evidence: best.evidence.clone(), is_proven })
    }
}

/// The headings of one file, with those that it had before the changes.
pub(super) struct HeadingSearch {
    ids: Vec<String>,
    /// The ids that the parser gave the earlier version, by which its sections are remembered.
    former_ids: Vec<String>,
    search: MoveSearch,
}

impl HeadingSearch {
    pub(super) fn new(ids: &PageIds, present: Option<&Page>, former: Option<&Page>) -> Self {
        let memory_of = |page: Option<&Page>| {
            SiteMemory::of_living([RememberedAddress::living(
                "/",
                page.map(|page| Identity::of_page(page, None)).unwrap_or_default(),
            )])
        };
        let mut memory = memory_of(present);
        if former.is_some() {
            let Ok(()) = memory.inherit(0, memory_of(former).addresses.into_iter().map(Ok::<_, Infallible>), |_| false);
        }
        let former_ids = former.into_iter().flat_map(Page::anchors).map(String::from).collect();
        Self { ids: ids.ids.iter().cloned().collect(), former_ids, search: search_in(memory) }
    }

    pub(super) fn find(&self, missing: &str, text: &str) -> Option<LikelyId> {
        let (page, mut url) = (url_of("/")?, url_of("/")?);
        url.set_fragment(Some(&paths::escaped(same_in(&self.former_ids, missing).unwrap_or(missing))));
        let dead =
            DeadAddress { url: &url, text, is_anchor: true, linked_from: "/", living_page: Some((&page, &self.ids)) };
        let id_in = |url: &Url| same_in(&self.ids, &decoded(url.fragment()?));
        let found = self.search.suggest(&dead, |url| id_in(url).is_some());
        let best = found.suggestions.candidates.first().filter(|_| found.hint(&url).is_some())?;
        let is_proven = best.kind == CandidateKind::Proven;
        Some(LikelyId { id: id_in(&best.url)?.into(), evidence: best.evidence.clone(), is_proven })
    }
}

/// The sources and addresses of one site's pages, by each id that they have.
pub(super) struct SectionSearch(FxHashMap<String, Vec<(PathBuf, String)>>);

impl SectionSearch {
    pub(super) fn new(project: &Project, ids_of: impl Fn(&Path) -> Arc<PageIds>) -> Self {
        let mut pages = FxHashMap::<_, Vec<_>>::default();
        for (file, address) in project.site().entries().filter(|(file, _)| SourceFormat::of(file).is_some()) {
            for id in &ids_of(file).ids {
                pages.entry(id.clone()).or_default().push((file.into(), address.into()));
            }
        }
        Self(pages)
    }

    /// Finds the one page with the id that lies nearest to `address`. An id of one word says too little, unless that
    /// page is below the address.
    pub(super) fn find(&self, address: &str, id: &str) -> Option<TracedTarget> {
        let address = Path::new(address.trim_end_matches(".html"));
        let shared = |page: &str| Path::new(page).iter().zip(address).take_while(|(one, other)| one == other).count();
        let pages = self.0.get(id)?;
        let most = pages.iter().map(|(_, page)| shared(page)).max()?;
        let mut nearest = pages.iter().filter(|(_, page)| shared(page) == most);
        let (file, page) = nearest.next().filter(|_| nearest.next().is_none())?;
        (id.contains(['-', '_']) || Path::new(page).starts_with(address)).then(|| TracedTarget {
            now: PresentTarget::File(file.clone()),
            fragment: Some(id.into()),
            evidence: "that page has the section now".into(),
            is_proven: false,
        })
    }
}

/// Finds the id in the list, or else the only one with its letters, as two generators spell one heading's.
pub(super) fn same_in<'i>(ids: impl IntoIterator<Item = &'i String, IntoIter: Clone>, id: &str) -> Option<&'i str> {
    let (ids, letters) = (ids.into_iter(), letters_of(id));
    let mut alike = ids.clone().filter(|other| letters_of(other) == letters);
    let found = ids.clone().find(|other| *other == id).or_else(|| alike.next().filter(|_| alike.next().is_none()));
    found.map(String::as_str)
}

fn letters_of(text: &str) -> String {
    decoded(text)
        .chars()
        .filter(|letter| letter.is_alphanumeric() || *letter == '/')
        .flat_map(char::to_lowercase)
        .collect()
}

fn search_in(memory: SiteMemory) -> MoveSearch {
    MoveSearch::new(SiteScope::around(&Url::parse(NO_SITE).expect("it is an address")), memory, false)
}

fn url_of(name: &str) -> Option<Url> {
    Url::parse(&format!("{NO_SITE}{}", paths::escaped(name.trim_start_matches('/')))).ok()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
