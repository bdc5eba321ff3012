//! A recognised project, which answers every question about its addresses, links and ids.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::locked;
use sitemend_page::{Dialect, Notation, Page};
use url::Url;

use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::host_redirects::HostRules;
use super::links::{MissingTarget, NewTarget, Resolution, WrittenLink};
use super::navigation::Navigation;
use super::page_ids::{FragmentVerdict, PageIds};
use super::paths;
use super::site_index::{ProjectLayout, SiteIndex, with_ending_of};
use crate::files::source_file::SourceFormat;

/// Every path that it takes or gives is as [`paths::absolute`] makes it. An *address* is a decoded path that starts
/// with `/`, below the base path. Its answers are cached, so open it anew after a file has changed.
pub struct Project {
    pub kind: &'static GeneratorKind,
    generator: Box<dyn Generator>,
    files: Arc<FileTree>,
    site: OnceLock<(SiteIndex, HostRules)>,
    ids: Mutex<FxHashMap<OsString, Arc<PageIds>>>,
    including_pages: OnceLock<FxHashMap<PathBuf, Vec<PathBuf>>>,
    page_folders: OnceLock<FxHashSet<PathBuf>>,
}

impl Project {
    pub(super) fn new(kind: &'static GeneratorKind, generator: Box<dyn Generator>, files: Arc<FileTree>) -> Self {
        let (site, ids, including_pages, page_folders) = Default::default();
        Self { kind, generator, files, site, ids, including_pages, page_folders }
    }

    pub fn layout(&self) -> &ProjectLayout {
        self.generator.layout()
    }

    /// Whether sitemend knows how the site is built. If not, files have no address, and links name files.
    pub fn has_addresses(&self) -> bool {
        self.kind.open.is_some()
    }

    /// Whether no generator builds these files, so that they are judged as GitHub shows them.
    pub fn is_plain(&self) -> bool {
        self.kind.markers.is_empty()
    }

    /// Whether the file is one of the site's sources or static files.
    pub fn reads(&self, file: &Path) -> bool {
        self.generator.reads(file)
    }

    /// Returns all that a build publishes. The first call walks the sources.
    pub fn site(&self) -> &SiteIndex {
        &self.site_and_host().0
    }

    fn site_and_host(&self) -> &(SiteIndex, HostRules) {
        self.site.get_or_init(|| {
            let mut site = SiteIndex::new(Arc::clone(&self.files), self.layout().clone());
            self.generator.publish(&mut site);
            let host = if self.has_addresses() { HostRules::read(&mut site) } else { HostRules::default() };
            (site, host)
        })
    }

    pub fn address_of(&self, file: &Path) -> Option<&str> {
        self.site().address_of(file)
    }

    /// Returns the file that is published at an address, or that an alias or redirect there leads to.
    pub fn source_of(&self, address: &str) -> Option<PathBuf> {
        self.site().lookup(address, None).file().map(PathBuf::from)
    }

    /// Returns the file's whole address, on a site whose front page is `site`.
    pub fn url_of(&self, file: &Path, site: &Url) -> Option<Url> {
        let front = site.path().trim_end_matches('/');
        site.join(&format!("{front}{}", paths::escaped(self.address_of(file)?))).ok()
    }

    /// Returns the address that `url` has on a site whose front page is `site`. The hosts are not compared.
    pub fn address_in(url: &Url, site: &Url) -> Option<String> {
        let rest = url.path().strip_prefix(site.path().trim_end_matches('/'))?;
        let is_below = rest.is_empty() || rest.starts_with('/');
        is_below.then(|| paths::joined_address("/", &percent_decode_str(rest).decode_utf8_lossy()))
    }

    /// Resolves a link in the page whose source is `from`. For an included file, that is each of
    /// [`Self::pages_including`].
    pub fn resolve(&self, from: &Path, link: &WrittenLink) -> Resolution {
        if link.notation == Notation::UndefinedReference {
            return Resolution::Dead(MissingTarget::default());
        }
        if self.is_whole_address(link) {
            let Some(address) = self.own_address(link) else { return Resolution::Outside };
            return match self.site().lookup(&address, link.fragment()) {
                // The host may serve more than this build, such as other versions.
                Resolution::Dead(_) | Resolution::Unverified(_) => Resolution::Outside,
                found => found,
            };
        }
        match self.generator.resolve(self.site(), from, link) {
            Resolution::Dead(missing) if missing.correction.is_none() => self.judge_missing(missing),
            resolution => resolution,
        }
    }

    /// Whether nothing is at the address, and nothing may supply it.
    pub fn is_dead_address(&self, address: &str) -> bool {
        match self.site().lookup(address, None) {
            Resolution::Dead(missing) => matches!(self.judge_missing(missing), Resolution::Dead(_)),
            _ => false,
        }
    }

    fn is_whole_address(&self, link: &WrittenLink) -> bool {
        link.notation != Notation::Label && link.is_absolute() && !self.generator.resolves_scheme(link)
    }

    /// Returns what a link with the site's own host asks for, if no source has that and the build cannot supply it.
    pub fn missing_own_page(&self, link: &WrittenLink) -> Option<MissingTarget> {
        let Resolution::Dead(missing) = self.site().lookup(&self.own_address(link)?, None) else { return None };
        match self.judge_missing(missing) {
            Resolution::Dead(missing) => Some(missing),
            _ => None,
        }
    }

    /// Whether the site publishes pages below the address. Nothing but its build then serves that folder.
    pub fn has_pages_below(&self, address: &str) -> bool {
        let folders = self.page_folders.get_or_init(|| {
            let pages = self.site().entries().filter(|(file, _)| SourceFormat::of(file).is_some());
            let folders = pages.flat_map(|(_, page)| Path::new(page).ancestors().skip(1));
            folders.map(PathBuf::from).collect()
        });
        folders.contains(Path::new(address))
    }

    /// Returns the address that a link with the site's own host names.
    pub fn own_address(&self, link: &WrittenLink) -> Option<String> {
        let site = self.layout().site_url.as_ref()?;
        if !link.text.contains(site.host_str()?) {
            return None;
        }
        let url = site.join(link.text).ok().filter(|url| url.host() == site.host() && url.port() == site.port())?;
        Self::address_in(&url, site)
    }

    /// A build that lies there may be older than the sources, so it never makes a missing page alive.
    fn judge_missing(&self, missing: MissingTarget) -> Resolution {
        let built = missing.address.as_deref().and_then(|address| self.built_file(address));
        let (site, host) = self.site_and_host();
        let by_host = || host.may_serve(site, missing.address.as_deref().filter(|_| missing.file.is_none())?);
        match (self.generator.may_supply(site, &missing).or_else(by_host), built) {
            (Some(_), Some(_)) => Resolution::Generated { address: missing.address.unwrap_or_default() },
            (Some(reason), None) => Resolution::Unverified(reason),
            (None, Some(built)) if SourceFormat::of(&built).is_none() => {
                Resolution::Unverified("no source has it, but the last build does".into())
            }
            (None, _) => Resolution::Dead(missing),
        }
    }

    /// Finds the file that the last build has at an address.
    pub fn built_file(&self, address: &str) -> Option<PathBuf> {
        let path = paths::joined(self.layout().output.as_ref()?, address.trim_start_matches('/'));
        [path.join("index.html"), path].into_iter().find(|file| self.files.is_file(file))
    }

    /// Spells a link from the page of `from` to `target`, in the style of `old`, whose query it keeps. `from` is where
    /// the linking file is now. Gives `None` unless the new link is known to lead there.
    pub fn spell(&self, from: &Path, old: &WrittenLink, target: NewTarget, fragment: Option<&str>) -> Option<String> {
        let site = self.site();
        let (file, address) = match target {
            NewTarget::File(file) => (Some(file), site.address_of(file)),
            NewTarget::Address(address) => (site.file_at(address), Some(address)),
        };
        let path = if self.is_whole_address(old) {
            let front = self.layout().site_url.as_ref()?.as_str().trim_end_matches('/');
            format!("{front}{}", paths::escaped(&with_ending_of(old, address?)))
        } else if old.notation == Notation::Label {
            return None;
        } else if old.path().is_empty() && file == Some(from) && fragment.is_some() {
            String::new()
        } else if let Some(file) = file {
            self.generator.spell(site, from, old, file)?
        } else {
            site.spell_for_browser(from, old, address?)?
        };
        let spelt = |id: &str| file.map_or(id.into(), |file| self.generator.spell_fragment(site, old, file, id));
        let fragment = fragment.map(|id| format!("#{}", paths::escaped(&spelt(id)))).unwrap_or_default();
        let mut text = format!("{path}{}{fragment}", old.query());
        if !old.has_escapes() {
            text = percent_decode_str(&text).decode_utf8_lossy().into();
        }
        let leads_there = match self.resolve(from, &WrittenLink { text: &text, ..*old }) {
            Resolution::File { file: found, .. } => file == Some(&found),
            Resolution::Dead(_) => false,
            _ => file.is_none() && old.notation == Notation::Address,
        };
        leads_there.then_some(text)
    }

    pub fn navigation(&self) -> Option<Navigation> {
        self.generator.navigation(&self.files)
    }

    pub fn dialect(&self) -> Dialect {
        self.generator.dialect()
    }

    /// Parses a source as its generator reads it.
    pub fn parse(&self, file: &Path, text: String) -> Option<Page> {
        let syntax = SourceFormat::of(file)?.syntax()?;
        Page::stored_in(Url::parse("https://site.invalid/").ok()?, text, syntax, self.dialect()).ok()
    }

    /// Returns the ids that the file's page will have.
    pub fn ids(&self, file: &Path) -> Arc<PageIds> {
        self.cached_ids(file, None)
    }

    /// Does what [`Self::ids`] does for a caller who has parsed the file already, which saves parsing it again.
    pub fn ids_in(&self, file: &Path, page: &Page) -> Arc<PageIds> {
        self.cached_ids(file, Some(page))
    }

    fn cached_ids(&self, file: &Path, parsed: Option<&Page>) -> Arc<PageIds> {
        if let Some(known) = locked(&self.ids).get(file.as_os_str()) {
            return Arc::clone(known);
        }
        let of_page = |page: &Page| self.generator.ids(self.site(), file, page);
        let of_text = |text: String| self.parse(file, text).as_ref().map(of_page);
        let ids = match (SourceFormat::of(file).and_then(|_| self.generator.expand(self.site(), file)), parsed) {
            (Some(whole), _) => of_text(whole),
            (None, Some(page)) => Some(of_page(page)),
            (None, None) => SourceFormat::of(file).and_then(|_| of_text(self.files.text(file)?.to_string())),
        };
        let ids = Arc::new(ids.unwrap_or_else(|| PageIds::unknown("the ids of this kind of file are not known")));
        locked(&self.ids).insert(file.into(), Arc::clone(&ids));
        ids
    }

    /// Says whether the file's page will have the id that a decoded fragment names.
    pub fn check_fragment(&self, file: &Path, fragment: &str) -> FragmentVerdict {
        // A browser finds the top of the page, and a text after `:~:`, without any id.
        let id = fragment.split(":~:").next().unwrap_or_default();
        if id.is_empty() || id.eq_ignore_ascii_case("top") {
            return FragmentVerdict::Present;
        }
        let ids = self.ids(file);
        if ids.ids.contains(id) || self.generator.ignores_case_of_ids() && ids.ids.contains(&id.to_lowercase()) {
            return FragmentVerdict::Present;
        }
        if self.generator.converted_fragment(id).is_some_and(|converted| ids.ids.contains(&converted)) {
            return FragmentVerdict::Present;
        }
        let is_scripted = id.starts_with(['/', '!']) || id.contains('=');
        let by_theme =
            (is_scripted || self.generator.may_add_id(id)).then(|| "the theme or a script may add it".into());
        let doubt = ids.doubt.clone().or(by_theme);
        match doubt {
            Some(_) if self.built_ids(file).ids.contains(id) => FragmentVerdict::Present,
            Some(reason) => FragmentVerdict::Unverified(reason),
            None => FragmentVerdict::Missing,
        }
    }

    /// Returns the ids that the file's page had in the last build.
    fn built_ids(&self, file: &Path) -> Arc<PageIds> {
        let built = self.address_of(file).and_then(|address| self.built_file(address));
        let Some(built) = built.filter(|built| SourceFormat::of(built).is_some()) else { return Arc::default() };
        let mut known = locked(&self.ids);
        let read = || {
            let page = self.files.text(&built).and_then(|text| self.parse(&built, text.to_string()));
            Arc::new(page.as_ref().map(PageIds::written_in).unwrap_or_default())
        };
        Arc::clone(known.entry(built.clone().into()).or_insert_with(read))
    }

    /// Lists the files whose text the page of `file` takes in, at any depth.
    pub fn includes(&self, file: &Path) -> Vec<PathBuf> {
        let (mut found, mut seen) = (vec![file.to_path_buf()], FxHashSet::from_iter([file.to_path_buf()]));
        let mut next = 0;
        while let Some(including) = found.get(next) {
            let included = self.generator.includes(self.site(), file, including);
            found.extend(included.into_iter().filter(|one| self.files.is_file(one) && seen.insert(one.clone())));
            next += 1;
        }
        found.split_off(1)
    }

    /// Whether this link, in an included file, starts at that file and not at the page that takes it in.
    pub fn starts_at_included_file(&self, link: &WrittenLink) -> bool {
        self.generator.starts_at_included_file(link)
    }

    /// Lists the sources of the pages that take in this file. The first call reads every page's source.
    pub fn pages_including(&self, file: &Path) -> &[PathBuf] {
        let by_file = self.including_pages.get_or_init(|| {
            let mut pages: Vec<&Path> = self.site().entries().map(|(page, _)| page).collect();
            pages.retain(|page| SourceFormat::of(page).is_some());
            pages.sort();
            let mut by_file = FxHashMap::<PathBuf, Vec<PathBuf>>::default();
            for page in pages {
                for included in self.includes(page) {
                    by_file.entry(included).or_default().push(page.into());
                }
            }
            by_file
        });
        by_file.get(file).map_or(&[], Vec::as_slice)
    }
}
