//! Names pages and other addresses as a reader knows them.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::site::SiteScope;
use sitemend_ledger::Ledger;
use sitemend_page::name_of;
use url::Url;

use super::quoting::{file_name, last_segment, quoted};
use super::sections::PageMention;

const HOME_PAGE: &str = "Home page";

/// A page's name, and the words that a reader sees at the spot in question.
pub(super) type PageAndWords = (String, Option<String>);

pub(super) struct PageTitles {
    scope: SiteScope,
    titles: FxHashMap<Box<str>, Box<str>>,
}

impl PageTitles {
    /// Reads the titles that the sweeps remember for the `wanted` names, also of pages that are gone.
    pub(super) fn read(site: &Url, ledger: &Ledger, wanted: impl Iterator<Item = String>) -> Result<Self> {
        let wanted: FxHashSet<String> = wanted.flat_map(|name| [path_of(&name).into(), name]).collect();
        let mut titles = FxHashMap::default();
        for address in ledger.identities()? {
            let address = address?;
            if let Some(page) = address.page().filter(|page| !page.title.is_empty() && wanted.contains(&*address.name))
            {
                titles.insert(address.name.clone(), page.title.clone());
            }
        }
        Ok(Self { scope: SiteScope::around(site), titles })
    }

    /// Returns the page's title, or else words from its address.
    pub(super) fn title(&self, page: &str) -> String {
        if page == self.scope.root().path() {
            return HOME_PAGE.into();
        }
        // `/?p=7` is not the start page, but `/shop/?sort=price` is the shop.
        let without_query = || self.titles.get(path_of(page)).filter(|_| words_in(page).is_some());
        let known = self.titles.get(page).or_else(without_query).map(|title| String::from(&**title));
        known.or_else(|| words_in(page)).unwrap_or_else(|| "A page without a title".into())
    }

    /// Names the pages. Those that share a title come last: they are the pages of a listing, which only repeats others.
    pub(super) fn mentions(&self, pages: &[PageAndWords], with_words: bool) -> Vec<PageMention> {
        let mention = |(page, words): &PageAndWords| {
            // The name is appended, since joining would read `//a` as a host.
            let url = Url::parse(&format!("{}{page}", self.scope.origin())).ok().filter(|_| page.starts_with('/'));
            let quote = words.as_deref().filter(|_| with_words).map(quoted);
            PageMention { title: self.title(page), url: url.unwrap_or_else(|| self.scope.root().clone()), quote }
        };
        let mut mentions: Vec<PageMention> = pages.iter().map(mention).collect();
        let mut uses = FxHashMap::<String, usize>::default();
        mentions.iter().for_each(|one| *uses.entry(one.title.clone()).or_default() += 1);
        mentions.sort_by_key(|one| uses[&one.title] > 1);
        mentions
    }

    /// Does what [`Self::destination`] does, and names the section that a fragment stands for.
    pub(super) fn exact_destination(&self, url: &Url) -> String {
        let section = url.fragment().and_then(words_in).map(|words| format!("the section {} of ", quoted(&words)));
        section.unwrap_or_default() + &self.destination(url)
    }

    /// Names what is at an address, for the middle of a sentence: `the page “Prices”`, `a page on example.org`.
    pub(super) fn destination(&self, url: &Url) -> String {
        if url.scheme() == "mailto" {
            return format!("the e-mail address {}", url.path());
        }
        let host = url.host_str().unwrap_or("another site").trim_start_matches("www.");
        let (is_own, page) = (self.scope.is_own_host(url), name_of(url));
        match file_name(url) {
            Some(file) if is_own => format!("the file {}", quoted(&file)),
            Some(file) => format!("the file {} on {host}", quoted(&file)),
            None if !is_own && page == "/" => format!("the site {host}"),
            None if !is_own => format!("a page on {host}"),
            None if page == self.scope.root().path() => "your home page".into(),
            None if self.titles.contains_key(page) || words_in(page).is_some() => {
                format!("the page {}", quoted(&self.title(page)))
            }
            None => "a page of your site".into(),
        }
    }
}

/// Returns the name under which [`PageTitles::read`] must be asked for an address.
pub(super) fn name_in(address: &str) -> Option<String> {
    Url::parse(address).ok().map(|url| name_of(&url).into())
}

fn path_of(page: &str) -> &str {
    page.split_once('?').map_or(page, |(path, _)| path)
}

/// Makes "One lens" of `/blog/one-lens/`.
fn words_in(page: &str) -> Option<String> {
    let path = path_of(page);
    let last = last_segment(path.strip_suffix("/index.html").unwrap_or(path))?;
    let stem = [".html", ".htm", ".php", ".md"].iter().find_map(|ending| last.strip_suffix(ending)).unwrap_or(&last);
    let words = stem.replace(['-', '_', '+'], " ");
    let mut letters = words.trim().chars();
    Some(letters.next()?.to_uppercase().chain(letters).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_destination_is_named_by_its_path() {
        let site = Url::parse("https://example.com/").unwrap();
        let titles = [("/p/7/".into(), "Prices".into())].into_iter().collect();
        let titles = PageTitles { scope: SiteScope::around(&site), titles };
        for (address, expected) in [
            ("/p/7/#top", "the page “Prices”"),
            ("/p/7/?sort=up", "the page “Prices”"),
            ("/blog/caf%C3%A9-life/index.html", "the page “Café life”"),
            ("/?p=7", "a page of your site"),
            ("/", "your home page"),
            ("/files/menu.pdf", "the file “menu.pdf”"),
            ("https://www.example.org/a/b", "a page on example.org"),
            ("mailto:us@example.com", "the e-mail address us@example.com"),
        ] {
            assert_eq!(titles.destination(&site.join(address).unwrap()), expected);
        }
    }
}
