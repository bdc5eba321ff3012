//! What a build will publish: which file gets which address. It also resolves and spells links as a browser reads them.
//!
//! An *address* here is a decoded path that starts with `/`, below the site's base path: `/guide/café/`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_page::Notation;
use url::Url;

use super::file_tree::FileTree;
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::paths;

/// Where a project keeps things, and where its site is served.
#[derive(Clone, Debug, Default)]
pub struct ProjectLayout {
    pub root: PathBuf,
    /// The folders that hold the sources of pages.
    pub sources: Vec<PathBuf>,
    /// The folders whose files are served as they are, from the top of the site.
    pub static_folders: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// The address of the front page, if the config has it. It ends in `/`.
    pub site_url: Option<Url>,
    /// The path that the site is served under. It starts and ends with `/`.
    pub base_path: String,
}

impl ProjectLayout {
    pub fn at(root: &Path) -> Self {
        Self { root: root.into(), base_path: "/".into(), ..Self::default() }
    }

    /// Takes the site's address and base path from a whole address, or the base path from a path alone.
    pub fn served_at(mut self, address: &str) -> Self {
        let address = format!("{}/", address.trim_end_matches('/'));
        self.site_url = Url::parse(&address).ok().filter(sitemend_base::address::is_web);
        if let Some(path) = self.site_url.as_ref().map(Url::path).or(address.starts_with('/').then_some(&*address)) {
            self.base_path = paths::joined_address("/", &percent_decode_str(path).decode_utf8_lossy());
        }
        self
    }

    /// Puts the base path before an address.
    pub fn with_base(&self, address: &str) -> String {
        format!("{}{address}", self.base_path.trim_end_matches('/'))
    }

    /// Takes the base path off a decoded path, if that is under it.
    pub fn without_base<'p>(&self, path: &'p str) -> Option<&'p str> {
        let rest = path.strip_prefix(self.base_path.trim_end_matches('/'))?;
        if rest.is_empty() { Some("/") } else { rest.starts_with('/').then_some(rest) }
    }
}

/// Where an alias or an entry of a redirect table leads.
#[derive(Clone, Debug)]
pub enum RedirectTarget {
    File(PathBuf),
    Address(String),
    Outside,
}

pub struct SiteIndex {
    pub files: Arc<FileTree>,
    pub layout: ProjectLayout,
    addresses: FxHashMap<OsString, String>,
    /// The rest are by [`key_of`] an address.
    sources: FxHashMap<String, PathBuf>,
    redirects: FxHashMap<String, RedirectTarget>,
    generated: FxHashSet<String>,
    drafts: FxHashSet<OsString>,
}

/// Servers give the same page for `/a`, `/a/` and `/a/index.html`.
fn key_of(address: &str) -> &str {
    address.strip_suffix("/index.html").unwrap_or(address).trim_end_matches('/')
}

impl SiteIndex {
    pub(super) fn new(files: Arc<FileTree>, layout: ProjectLayout) -> Self {
        let (addresses, sources, redirects, generated, drafts) = Default::default();
        Self { files, layout, addresses, sources, redirects, generated, drafts }
    }

    /// Publishes a page or a static file. Of two files with one address, the first keeps it.
    pub fn add_file(&mut self, file: &Path, address: String) {
        self.sources.entry(key_of(&address).into()).or_insert_with(|| file.into());
        self.addresses.entry(file.into()).or_insert(address);
    }

    /// Notes a page that is not published, so that its own links can be resolved.
    pub fn add_draft(&mut self, file: &Path, address: String) {
        self.addresses.insert(file.into(), address);
        self.drafts.insert(file.into());
    }

    /// Publishes all that the layout's static folders hold.
    pub fn add_static_folders(&mut self) {
        for folder in self.layout.static_folders.clone() {
            for file in self.files.files_below_except(&folder, &|path| path.ends_with(".git")) {
                if let Some(path) = paths::below(&file, &folder) {
                    self.add_file(&file, format!("/{path}"));
                }
            }
        }
    }

    pub fn add_redirect(&mut self, address: &str, target: RedirectTarget) {
        self.redirects.insert(key_of(address).into(), target);
    }

    /// Notes an address that the build is sure to make without a source.
    pub fn add_generated(&mut self, address: &str) {
        self.generated.insert(key_of(address).into());
    }

    /// Returns the address of a file, which for a draft is the one that it will have.
    pub fn address_of(&self, file: &Path) -> Option<&str> {
        self.addresses.get(file.as_os_str()).map(String::as_str)
    }

    /// Returns the file's address below a locale's path if it stands in for a translation there, and else its own.
    pub fn address_in_locale(&self, file: &Path, locale: &str) -> Option<String> {
        let own = self.address_of(file)?;
        let localized = format!("{locale}{own}");
        Some(if self.file_at(&localized) == Some(file) { localized } else { own.into() })
    }

    pub fn is_published(&self, file: &Path) -> bool {
        self.addresses.contains_key(file.as_os_str()) && !self.drafts.contains(file.as_os_str())
    }

    /// Returns the file that is published at this very address.
    pub fn file_at(&self, address: &str) -> Option<&Path> {
        self.sources.get(key_of(address)).map(PathBuf::as_path)
    }

    /// Lists each published or draft file with its address, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.addresses.iter().map(|(file, address)| (Path::new(file), address.as_str()))
    }

    /// Says what the site has at an address.
    pub fn lookup(&self, address: &str, fragment: Option<String>) -> Resolution {
        let key = key_of(address);
        if let Some(file) = self.file_at(key) {
            Resolution::File { file: file.into(), fragment }
        } else if self.redirects.contains_key(key) {
            Resolution::Redirect { file: self.end_of_redirects(key).map(PathBuf::from), fragment }
        } else if self.generated.contains(key) {
            Resolution::Generated { address: address.into() }
        } else if !address.ends_with('/') && self.file_at(&format!("{address}.html")).is_some() {
            Resolution::Unverified("only some hosts serve a page without its .html".into())
        } else {
            Resolution::Dead(MissingTarget { address: Some(address.into()), ..MissingTarget::default() })
        }
    }

    fn end_of_redirects<'s>(&'s self, mut address: &'s str) -> Option<&'s Path> {
        const MAX_HOPS: usize = 10;
        for _ in 0..MAX_HOPS {
            match self.redirects.get(key_of(address)) {
                Some(RedirectTarget::Address(next)) => address = next,
                Some(RedirectTarget::File(file)) => return self.is_published(file).then_some(file),
                Some(RedirectTarget::Outside) => return None,
                None => return self.file_at(address),
            }
        }
        None
    }

    /// Resolves an address as a browser does, and an include from the folder of its file.
    pub fn resolve_as_written(&self, from: &Path, link: &WrittenLink) -> Resolution {
        match link.notation {
            Notation::Address => self.resolve_in_browser(from, link),
            Notation::Include | Notation::CodeInclude => {
                self.resolve_on_disk(paths::joined(paths::folder_of(from), link.text))
            }
            _ => Resolution::Unverified("the site's generator is not known to read this notation".into()),
        }
    }

    /// Resolves the name of a file that need not be published, such as an include.
    pub fn resolve_on_disk(&self, file: PathBuf) -> Resolution {
        if self.files.is_file(&file) {
            Resolution::File { file, fragment: None }
        } else {
            Resolution::missing_file(file)
        }
    }

    /// Resolves a link that the generator leaves as it is written. One that starts with `/` must hold the base path.
    pub fn resolve_in_browser(&self, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        if path.is_empty() {
            return Resolution::to_file(from, link);
        }
        let Some(page) = self.address_of(from).or(path.starts_with('/').then_some("/")) else {
            return Resolution::Unverified("the address of the page that holds the link is not known".into());
        };
        let whole = paths::joined_address(&self.layout.with_base(page), &path);
        if let Some(address) = self.layout.without_base(&whole) {
            let climbs_out = || path.split('/').take_while(|part| *part == "..").count() >= page.matches('/').count();
            return match self.lookup(address, link.fragment()) {
                Resolution::Dead(_) if self.layout.site_url.is_none() && climbs_out() => {
                    Resolution::Unverified("it leads out of the site, whose address is not known".into())
                }
                resolution => resolution,
            };
        }
        if path.starts_with('/') && !key_of(&whole).is_empty() && self.file_at(&whole).is_some() {
            let correction = paths::escaped(self.layout.base_path.trim_end_matches('/')) + link.text;
            return Resolution::Dead(MissingTarget { correction: Some(correction), ..MissingTarget::default() });
        }
        Resolution::Unverified(format!("it leads out of {}, where the site is served", self.layout.base_path))
    }

    /// Resolves a link before which the generator puts the base path.
    pub fn resolve_below_base(&self, link: &WrittenLink) -> Resolution {
        self.lookup(&paths::joined_address("/", &link.path()), link.fragment())
    }

    /// Spells the path of a link that [`Self::resolve_below_base`] reads.
    pub fn spell_below_base(&self, old: &WrittenLink, file: &Path) -> Option<String> {
        let address = paths::escaped(&with_ending_of(old, self.address_of(file)?));
        Some(if old.text.starts_with('/') { address } else { address[1..].into() })
    }

    /// Spells the path of a link that [`Self::resolve_in_browser`] reads: from the root if `old` is, and else relative.
    pub fn spell_for_browser(&self, from: &Path, old: &WrittenLink, address: &str) -> Option<String> {
        let address = with_ending_of(old, address);
        if old.text.starts_with('/') {
            return Some(paths::escaped(&self.layout.with_base(&address)));
        }
        Some(with_dot_of(old, paths::escaped(&paths::relative(self.address_of(from)?, &address))))
    }
}

/// Ends a folder's address as the old link ends: in `/`, in `index.html` or in neither.
pub fn with_ending_of(old: &WrittenLink, address: &str) -> String {
    let path = old.path();
    let (_, stem, extension) = paths::split_name(&path);
    match address.strip_suffix('/') {
        Some(_) if (stem, extension) == ("index", "html") => format!("{address}index.html"),
        Some(bare) if !bare.is_empty() && extension.is_empty() && !matches!(stem, "" | "." | "..") => bare.into(),
        _ => address.into(),
    }
}

/// Starts a relative path with `./` if the old link does.
pub fn with_dot_of(old: &WrittenLink, path: String) -> String {
    if old.text.starts_with("./") && !path.starts_with("./") && !path.starts_with("../") {
        return format!("./{path}");
    }
    path
}

/// Spells the path of a link that names a file: from `top` if `old` starts with `/`, and else from the file `from`.
pub fn spell_file(top: &Path, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
    if old.text.starts_with('/') {
        return Some(format!("/{}", paths::escaped(paths::below(file, top)?)));
    }
    Some(with_dot_of(old, paths::escaped(&paths::relative(from.to_str()?, file.to_str()?))))
}
