//! Finds a site's sitemaps, follows their indexes, and lists the pages that they name.
//!
//! The sitemaps are those that robots.txt names, or else `sitemap.xml` at the origin's root and at the site's. They may
//! be XML, indexes, RSS, Atom or plain text, gzipped or not, in UTF-8, UTF-16 or a declared encoding. Their pages are
//! read after the linked ones.

mod parse;

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use sitemend_base::address::host_and_port;
use url::Url;

use self::parse::{Sitemap, parse};
use crate::fetch::FetchOptions;
use crate::outcome::FetchError;
use crate::{Crawler, UrlSource};

/// The protocol's own limit, after decompression.
const MAX_BYTES: usize = 50 << 20;
const MAX_FILES: usize = 2_000;
const MAX_DEPTH: usize = 4;

/// What the site's sitemaps say.
#[derive(Default)]
pub struct SitemapListing {
    /// The addresses within the crawl's scope.
    pub pages: Vec<String>,
    /// For each page, a hash of its `lastmod`, or 0.
    pub lastmod_hashes: Vec<u64>,
    /// The sitemaps that could not be read in full, and why.
    pub faults: Vec<(Url, String)>,
    /// Whether a sitemap that exists was not read to its end.
    pub is_partial: bool,
    /// How many addresses are on another origin, and one of them.
    pub foreign: Option<(usize, Url)>,
    /// The sitemaps that were read to their end.
    pub read: Vec<Url>,
    /// The other sitemaps that were requested, with the error if there was one.
    pub unread: Vec<(Url, Option<FetchError>)>,
    /// Whether robots.txt names none, so that the usual addresses were tried.
    pub is_guess: bool,
    /// Whether a sitemap was skipped, as it may not be requested.
    pub has_skipped: bool,
}

impl Crawler {
    /// Reads the sitemaps that robots.txt names, or else the usual one, until they have given `most` pages.
    pub async fn read_sitemaps(&self, most: usize) -> SitemapListing {
        let root = self.scope.root();
        let is_guess = self.robots.sitemaps.is_empty();
        let guesses = ["/sitemap.xml", "sitemap.xml"].map(String::from);
        let named = if is_guess { &guesses[..] } else { &self.robots.sitemaps };
        let named = named.iter().filter_map(|name| root.join(name).ok());
        let mut queue: VecDeque<_> =
            named.filter(|url| !is_guess || self.is_on_site(url)).map(|url| (url, 0)).collect();
        let (mut listing, mut seen) = (SitemapListing { is_guess, ..SitemapListing::default() }, FxHashSet::default());
        while let Some((url, depth)) = queue.pop_front().filter(|_| listing.pages.len() <= most) {
            if !seen.insert(url.clone()) {
                continue;
            }
            if seen.len() > MAX_FILES {
                listing.mark_partial(url, format!("there are more than {MAX_FILES} sitemaps"));
                break;
            }
            let is_promised = !is_guess || depth > 0;
            let result = self.fetch(&url, FetchOptions::file(MAX_BYTES, UrlSource::Listed)).await.result;
            let error = result.as_ref().err().cloned();
            let sitemap = match result {
                Ok(response) => tokio::task::spawn_blocking(move || parse(&response.body)).await.ok().flatten(),
                Err(FetchError::Skipped(_)) => {
                    listing.has_skipped = true;
                    continue;
                }
                Err(FetchError::Unverified(reason)) if is_promised => {
                    Some(Sitemap { fault: Some(reason.to_string()), ..Sitemap::default() })
                }
                Err(_) => None,
            };
            match &sitemap {
                Some(Sitemap { fault: None, .. }) => listing.read.push(url.clone()),
                _ => listing.unread.push((url.clone(), error)),
            }
            let Some(sitemap) = sitemap else {
                if is_promised {
                    listing.faults.push((url, "there is no sitemap at this address".into()));
                }
                continue;
            };
            if let Some(fault) = sitemap.fault {
                listing.mark_partial(url.clone(), fault);
            }
            if sitemap.is_index && depth == MAX_DEPTH {
                listing.mark_partial(url, format!("indexes are nested more than {MAX_DEPTH} deep"));
                continue;
            }
            for (index, location) in sitemap.locations.iter().enumerate() {
                let Some(location) = resolve(&url, location) else { continue };
                if sitemap.is_index {
                    if queue.len() <= MAX_FILES {
                        queue.push_back((location, depth + 1));
                    }
                } else if self.scope.contains(&location) {
                    listing.pages.push(self.scope.identity(&location).into());
                    listing.lastmod_hashes.push(sitemap.lastmod_hashes.get(index).copied().unwrap_or(0));
                } else if !self.scope.is_own_origin(&location) {
                    listing.foreign.get_or_insert((0, location)).0 += 1;
                }
            }
        }
        listing.is_partial |= listing.pages.len() > most;
        listing
    }
}

impl SitemapListing {
    fn mark_partial(&mut self, sitemap: Url, reason: String) {
        self.is_partial = true;
        self.faults.push((sitemap, reason));
    }
}

/// Resolves a location. The protocol wants whole addresses, but generators also write paths, and hosts without a
/// scheme.
fn resolve(sitemap: &Url, location: &str) -> Option<Url> {
    let lacks_scheme = location.split('/').next() == Some(host_and_port(sitemap));
    let url = if lacks_scheme { sitemap.join(&format!("//{location}")) } else { sitemap.join(location) };
    url.ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
