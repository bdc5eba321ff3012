//! A folder of built pages, answering requests as a static host would.
//!
//! A forced redirect or error (`301!`, `404!`) beats a file. A rule for a query applies only with that query, and one
//! for a country, a language or a cookie is left out. If a `netlify.toml` publishes the folder, `/a/` and `/A` find
//! `a.html` too, as they do on Netlify. On an error page such as `404.html`, the canonical and other links about the
//! page's own address are not checked.
//!
//! Names are otherwise case-sensitive, queries are ignored, and robots.txt binds nothing. A symbolic link that leads
//! out of the folder is not read, and is unverified.

mod netlify_config;
mod redirects_file;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use rustc_hash::FxHashSet;
use sitemend_base::error::UserError;
use sitemend_base::site::SiteScope;
use url::Url;

use self::netlify_config::NetlifyConfig;
use self::redirects_file::{RedirectsFile, RuleAnswer};
use crate::http::{BodyLimit, MAX_PAGE_BYTES, PREVIEW_BYTES};
use crate::outcome::{HttpResponse, UnverifiedReason};
use crate::redirect_hop::{FOLDER_SENDER, REDIRECT_BY};

const INDEXES: [&str; 2] = ["index.html", "index.htm"];

pub(crate) struct StaticFolder {
    root: PathBuf,
    redirects: RedirectsFile,
    is_on_netlify: bool,
    /// The files that listing the pages has met, and that no symbolic link leads to. They need no further look.
    plain_files: OnceLock<FxHashSet<OsString>>,
    pub scope: SiteScope,
}

impl StaticFolder {
    /// Opens the folder. `base` is the address at which it will be published.
    pub(crate) fn open(path: &Path, base: &Url) -> Result<Self> {
        let root = path.canonicalize().with_context(|| format!("cannot open the folder {}", path.display()))?;
        if !root.is_dir() {
            let help = "Name the folder of the built site, or check one file with `lint`.";
            bail!(UserError::new(format!("{} is not a folder", path.display()), help));
        }
        let (mut redirects, netlify) = (RedirectsFile::read(&root)?, NetlifyConfig::of(&root));
        redirects.extend(netlify.iter().flat_map(NetlifyConfig::redirect_lines));
        let (plain_files, scope) = (OnceLock::new(), SiteScope::around(base));
        Ok(Self { redirects, is_on_netlify: netlify.is_some(), plain_files, root, scope })
    }

    /// Lists the address of every HTML file, linked or not.
    pub(crate) fn pages(&self) -> Result<Vec<Url>> {
        let is_left_out =
            |entry: &walkdir::DirEntry| entry.file_name() == ".git" || entry.file_name() == "node_modules";
        let walk = walkdir::WalkDir::new(&self.root)
            .sort_by(|one, other| one.path().as_os_str().cmp(other.path().as_os_str()))
            .into_iter();
        let (mut pages, mut plain_files) = (Vec::new(), FxHashSet::default());
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_left_out(entry)) {
            let entry = entry.with_context(|| format!("cannot list all of {}", self.root.display()))?;
            let is_plain = entry.file_type().is_file();
            if is_html(entry.path()) && (is_plain || entry.path().is_file()) {
                pages.extend(self.address_of(entry.path()));
            }
            plain_files.extend(is_plain.then(|| entry.into_path().into_os_string()));
        }
        let _ = self.plain_files.set(plain_files);
        if pages.is_empty() {
            let help = "Build the site first, and name its output folder.";
            bail!(UserError::new(format!("{} holds no HTML file", self.root.display()), help));
        }
        Ok(pages)
    }

    fn is_plain(&self, file: &Path) -> bool {
        self.plain_files.get().is_some_and(|files| files.contains(file.as_os_str()))
    }

    /// Returns the file's one address. Its others redirect there, so that no file is reported twice.
    fn address_of(&self, file: &Path) -> Option<Url> {
        let mut names = file.strip_prefix(&self.root).ok()?.iter().map(|n| n.to_str()).collect::<Option<Vec<_>>>()?;
        if INDEXES.contains(names.last()?) && index_of(file.parent()?).as_deref() == Some(file) {
            *names.last_mut()? = "";
        }
        let mut url = self.scope.root().clone();
        url.path_segments_mut().ok()?.pop_if_empty().extend(names);
        Some(url)
    }

    /// Answers a request. It blocks on the disk.
    pub(crate) fn respond(&self, url: &Url, body_limit: BodyLimit) -> Result<HttpResponse, UnverifiedReason> {
        let file = self.file_at(url).or_else(|| self.page_on_netlify(url));
        match self.redirects.answer(url, file.is_some()) {
            Some(RuleAnswer::Redirect(to, status)) => {
                // A forced rule may lead to the very file that has the address. Nor may it take the audit away.
                let is_left_out = |to: &Url| match self.scope.contains(to) {
                    true => file.is_some() && self.file_at(to) == file,
                    false => file.is_some() && url == self.scope.root(),
                };
                if let Some(moved) =
                    url.join(&to).ok().filter(|to| !is_left_out(to)).and_then(|to| redirect(&to, status))
                {
                    return Ok(moved);
                }
            }
            Some(RuleAnswer::Error(status)) => return Ok(HttpResponse::without_body(status, HeaderMap::new())),
            None => {}
        }
        match file {
            Some(file) => self.respond_with(file, url, body_limit),
            None => Ok(self.not_found()),
        }
    }

    /// Netlify finds `a.html` at `a/` too, and at `A`.
    fn page_on_netlify(&self, url: &Url) -> Option<PathBuf> {
        let mut plain = self.is_on_netlify.then(|| url.clone())?;
        let path = url.path().trim_end_matches('/');
        [path.to_owned(), path.to_lowercase()].iter().find_map(|path| {
            plain.set_path(path);
            self.file_at(&plain).filter(|file| is_html(file))
        })
    }

    /// Answers as static hosts do, with the folder's `404.html` if it has one. That may be the site's app.
    fn not_found(&self) -> HttpResponse {
        let page = self
            .scope
            .root()
            .join("404.html")
            .ok()
            .and_then(|url| self.respond_with(self.file_at(&url)?, &url, BodyLimit::UpTo(PREVIEW_BYTES)).ok());
        HttpResponse { status: 404, ..page.unwrap_or_else(|| HttpResponse::without_body(404, HeaderMap::new())) }
    }

    fn respond_with(&self, file: PathBuf, url: &Url, body_limit: BodyLimit) -> Result<HttpResponse, UnverifiedReason> {
        let unreadable =
            |error: io::Error| UnverifiedReason::Other(format!("the file cannot be read: {}", error.kind()).into());
        if !self.is_plain(&file) && !file.canonicalize().map_err(unreadable)?.starts_with(&self.root) {
            return Err(UnverifiedReason::Other("not read: a symbolic link leads out of the folder".into()));
        }
        let media_type = mime_guess::from_path(&file).first_raw().unwrap_or("application/octet-stream");
        let mut response = HttpResponse::without_body(200, HeaderMap::new());
        response.headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        let is_page = response.is_html() || response.is_css();
        // A script in the browser may need the query that it asked with.
        let is_for_browser = matches!(body_limit, BodyLimit::UpTo(_)) && url.query().is_some();
        if let Some(address) = self.address_of(&file).filter(|address| is_page && !is_for_browser && address != url)
            && let Some(mut response) = redirect(&address, 301)
        {
            response.headers.insert(REDIRECT_BY, HeaderValue::from_static(FOLDER_SENDER));
            return Ok(response);
        }
        let limit = match body_limit {
            BodyLimit::UpTo(limit) => limit,
            BodyLimit::Page if is_page => MAX_PAGE_BYTES,
            _ => return Ok(response),
        };
        let file = std::fs::File::open(&file).map_err(unreadable)?;
        let mut body = Vec::with_capacity(limit.min(file.metadata().map_err(unreadable)?.len() as usize) + 1);
        file.take(limit as u64 + 1).read_to_end(&mut body).map_err(unreadable)?;
        // Static hosts label text as UTF-8. A file that names its own encoding, or is not UTF-8, is left to say so.
        let head = body[..body.len().min(1024)].to_ascii_lowercase();
        if is_page
            && memchr::memmem::find(&head, b"charset").is_none()
            && str::from_utf8(&body).is_ok()
            && let Ok(labelled) = HeaderValue::from_str(&format!("{media_type}; charset=utf-8"))
        {
            response.headers.insert(CONTENT_TYPE, labelled);
        }
        Ok(HttpResponse { is_whole: body.len() <= limit, body: body.into(), ..response })
    }

    pub(crate) fn file_at(&self, url: &Url) -> Option<PathBuf> {
        let below = url.path().get(self.scope.root().path().len()..).unwrap_or_default();
        let mut path = self.root.clone();
        for segment in below.split('/').filter(|segment| !segment.is_empty()) {
            let name = percent_decode_str(segment).decode_utf8().ok()?;
            if name.contains(['/', '\\', '\0']) || name == ".." {
                return None;
            }
            path.push(&*name);
        }
        let with_extension = || Some(path.with_added_extension("html")).filter(|file| file.is_file());
        let file = if below.is_empty() || below.ends_with('/') {
            index_of(&path)
        } else if self.is_plain(&path) || path.is_file() {
            Some(path)
        } else {
            with_extension().or_else(|| index_of(&path))
        };
        file.filter(|file| self.is_plain(file) || !differs_in_case(file))
    }
}

fn redirect(to: &Url, status: u16) -> Option<HttpResponse> {
    let location = HeaderValue::from_str(to.as_str()).ok()?;
    Some(HttpResponse::without_body(status, HeaderMap::from_iter([(LOCATION, location)])))
}

fn index_of(folder: &Path) -> Option<PathBuf> {
    INDEXES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

fn is_html(file: &Path) -> bool {
    file.extension().is_some_and(|given| ["html", "htm", "xhtml"].iter().any(|known| given.eq_ignore_ascii_case(known)))
}

/// Whether the file was found only by ignoring case, as a Mac's disk does. The host that the site is published to will
/// not.
fn differs_in_case(file: &Path) -> bool {
    cfg!(not(target_os = "linux"))
        && file.canonicalize().is_ok_and(|real| real != file && real.as_os_str().eq_ignore_ascii_case(file))
}
