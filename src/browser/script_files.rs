//! Reads a site's script files, each once a run, to tell whether they are stock scripts and whether they have changed.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sitemend_base::locked;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, MAX_PAGE_BYTES, UrlSource};
use sitemend_page::Page;
use tokio::sync::OnceCell;
use url::Url;

use crate::script_analysis::{Script, scripts};
use crate::stock_scripts::{self, ScriptReach};

/// No more files than this are read. Some sites give their scripts a new address on every page.
const MAX_FILES: usize = 500;

pub struct ScriptFiles {
    crawler: Crawler,
    files: Mutex<FxHashMap<Url, Arc<OnceCell<ScriptFile>>>>,
}

#[derive(Clone, Copy)]
struct ScriptFile {
    reach: ScriptReach,
    /// A hash of the code, or `None` if it could not be read this time.
    version: Option<u64>,
}

const UNREAD: ScriptFile = ScriptFile { reach: ScriptReach::Anything, version: None };

/// The scripts of one page, as far as the page alone tells of them.
pub struct PageScripts {
    /// The files that must be read to know the scripts' reach.
    pub files: Vec<Url>,
    /// The reach of the rest.
    others: ScriptReach,
}

impl PageScripts {
    pub fn of(page: &Page) -> Self {
        let (mut files, mut inline) = (Vec::new(), Vec::new());
        for script in scripts(page) {
            match script {
                Script::File(url) => files.push(url),
                Script::Inline(code) => inline.push(code.as_bytes()),
            }
        }
        if let Some(search) = files.iter().find(|file| stock_scripts::has_search_name(file))
            && page.url.path().trim_end_matches(".html").trim_end_matches('/').ends_with("/search")
        {
            let files = Vec::from_iter(page.url.query().is_none().then(|| search.clone()));
            return Self { files, others: ScriptReach::Anything };
        }
        let others = match files.iter().all(stock_scripts::has_stock_name) {
            true => inline.into_iter().map(stock_scripts::reach_of_inline).max().unwrap_or(ScriptReach::Nothing),
            false => ScriptReach::Anything,
        };
        Self { files: if others == ScriptReach::Anything { Vec::new() } else { files }, others }
    }
}

impl ScriptFiles {
    pub fn new(crawler: &Crawler) -> Self {
        Self { crawler: crawler.clone(), files: Mutex::default() }
    }

    /// Returns the reach of a page's scripts, if their files have been read.
    pub fn known_reach(&self, scripts: &PageScripts) -> Option<ScriptReach> {
        let files = locked(&self.files);
        scripts.files.iter().try_fold(scripts.others, |reach, url| Some(reach.max(files.get(url)?.get()?.reach)))
    }

    pub async fn reach(&self, scripts: &PageScripts) -> ScriptReach {
        self.read_all(&scripts.files).await.iter().map(|file| file.reach).fold(scripts.others, Ord::max)
    }

    /// Returns a hash of the files' code, or `None` if one could not be read.
    pub(crate) async fn version(&self, urls: &[Url]) -> Option<u64> {
        let versions: Option<Vec<u64>> = self.read_all(urls).await.iter().map(|file| file.version).collect();
        Some(FxBuildHasher.hash_one(versions?))
    }

    async fn read_all(&self, urls: &[Url]) -> Vec<ScriptFile> {
        join_all(urls.iter().map(async |url| {
            let file = {
                let mut files = locked(&self.files);
                // A file that is not read is not remembered either, and so neither is its password.
                if url.password().is_some() || files.len() >= MAX_FILES && !files.contains_key(url) {
                    return UNREAD;
                }
                files.entry(url.clone()).or_default().clone()
            };
            *file.get_or_init(|| self.read(url)).await
        }))
        .await
    }

    async fn read(&self, url: &Url) -> ScriptFile {
        let absent = |reach| ScriptFile { reach, version: Some(reach as u64) };
        let options = FetchOptions { retries: false, ..FetchOptions::file(MAX_PAGE_BYTES, UrlSource::Linked) };
        match self.crawler.fetch(url, options).await.result {
            Ok(file) if file.is_whole => ScriptFile {
                reach: stock_scripts::reach_of_file(&file.body),
                version: Some(FxBuildHasher.hash_one(&file.body)),
            },
            // It runs for no reader.
            Err(FetchError::Dead(_)) => absent(ScriptReach::Nothing),
            Err(FetchError::Skipped(_)) => absent(ScriptReach::Withheld),
            Err(_) if self.crawler.is_in_folder(url) => absent(ScriptReach::Withheld),
            _ => UNREAD,
        }
    }
}
