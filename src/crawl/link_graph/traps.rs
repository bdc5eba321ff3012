//! Tells a site's endless corners from its content. An address in one is still checked, but its links are not followed.
//!
//! The report is then incomplete and names an example. Put an endless corner in `exclude`. Pages that the sitemap lists
//! are never taken for a trap.
//!
//! | trap | cut off at |
//! | --- | --- |
//! | a growing path or query | the third level with the same relative links, a part that occurs 5 times, 40 parts, or 2,000 bytes |
//! | a calendar | over 24 steps in a row, and a year before 1970 or more than 3 years ahead |
//! | a numbered series | 1,000 steps in a row between addresses that differ only in their numbers |
//! | filters | 2,000 addresses of one path with two or more parameters |
//! | `@import` | 8 levels |

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use sitemend_page::{Page, Syntax, name_of};
use url::Url;

const MAX_ADDRESS_BYTES: usize = 2_000;
const MAX_SEGMENTS: usize = 40;
const MAX_REPEATS: usize = 4;
const MAX_REPEATED_PAGES: u8 = 2;
const MAX_SERIES: u16 = 1_000;
/// A page that links to more of its own kind than this is an index, and no step in a series.
const MAX_SIBLINGS: usize = 15;
const MAX_YEARS_AHEAD: i16 = 3;
const MAX_COMBINATIONS: u32 = 2_000;
const MAX_IMPORTS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum CrawlTrap {
    #[error("a path that keeps growing")]
    Growing,
    #[error("a numbered series of more than {MAX_SERIES} steps")]
    Series,
    #[error("a calendar without end")]
    Calendar,
    #[error("more than {MAX_COMBINATIONS} combinations of parameters")]
    Combinations,
    #[error("stylesheets nested more than {MAX_IMPORTS} deep")]
    Imports,
}

/// What led to an address, as far as a trap would show in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkTrail {
    /// A hash of the ways down from the page that led here.
    links: u32,
    /// How many ever deeper pages in a row had the same ways down, as a catch-all page with a relative link has.
    repeats: u8,
    /// How many steps in a row were between addresses that differ only in their numbers.
    series: u16,
    imports: u8,
}

/// A page, as the origin of trails.
#[derive(Default, Deserialize, Serialize)]
pub struct TrailOrigin {
    /// A hash of its ways down.
    links: u32,
    is_index: bool,
    is_stylesheet: bool,
}

impl TrailOrigin {
    pub fn of(page: &Page) -> Self {
        let path = page.url.path();
        let folder = &path[..path.rfind('/').unwrap_or(0)];
        let below = page.targets.iter().map(Url::path).filter(|to| depth(to) > depth(path));
        let below = below.filter_map(|to| to.strip_prefix(path).or_else(|| to.strip_prefix(folder)));
        // Numbered folders within numbered folders are an archive.
        let named = below.filter(|rest| rest.contains(char::is_alphabetic));
        let links = named.fold(0, |hash, rest| FxBuildHasher.hash_one((hash, rest)) | 1) as u32;
        let siblings = page.targets.iter().filter(|target| differ_only_in_numbers(target, &page.url));
        Self { links, is_index: siblings.count() > MAX_SIBLINGS, is_stylesheet: page.syntax == Syntax::Css }
    }

    /// Returns the trail to one of the page's targets. `arrival` is the trail that led to this page.
    pub fn trail_to(&self, target: &Url, page: &Url, arrival: LinkTrail) -> LinkTrail {
        let (links, LinkTrail { series, imports, .. }) = (self.links, arrival);
        let echoes = if links != 0 && links == arrival.links { arrival.repeats.saturating_add(1) } else { 0 };
        let is_deeper = depth(target.path()) > depth(page.path());
        let is_step = !self.is_index && differ_only_in_numbers(target, page);
        LinkTrail {
            links: if is_deeper { links } else { 0 },
            repeats: if is_deeper { echoes } else { 0 },
            series: if is_step { series.saturating_add(1) } else { 0 },
            imports: if self.is_stylesheet { imports + 1 } else { 0 },
        }
    }
}

fn depth(path: &str) -> usize {
    path.bytes().filter(|&byte| byte == b'/').count()
}

fn differ_only_in_numbers(one: &Url, other: &Url) -> bool {
    fn shape(url: &Url) -> impl Iterator<Item = u8> {
        name_of(url).bytes().filter(|byte| !byte.is_ascii_digit() && *byte != b'-')
    }
    shape(one).eq(shape(other))
}

pub struct TrapDetector {
    this_year: i16,
    /// How many addresses with several parameters each path has had, by the path's hash.
    combinations: FxHashMap<u64, u32>,
}

impl TrapDetector {
    pub fn new(this_year: i16) -> Self {
        Self { this_year, combinations: FxHashMap::default() }
    }

    /// Returns the trap that an address is in. Call it once for each new address of the site.
    pub fn check(&mut self, url: &Url, trail: LinkTrail) -> Option<CrawlTrap> {
        let is_out_of_time = |year: i16| year < 1970 || year > self.this_year + MAX_YEARS_AHEAD;
        if trail.repeats >= MAX_REPEATED_PAGES || is_overgrown(url) {
            Some(CrawlTrap::Growing)
        } else if trail.imports > MAX_IMPORTS {
            Some(CrawlTrap::Imports)
        } else if trail.series > MAX_SERIES {
            Some(CrawlTrap::Series)
        } else if trail.series > 24 && year_in(url).is_some_and(is_out_of_time) {
            Some(CrawlTrap::Calendar)
        } else if url.query().is_some_and(|query| query.contains('&')) {
            let seen = self.combinations.entry(FxBuildHasher.hash_one(url.path())).or_default();
            *seen += 1;
            (*seen > MAX_COMBINATIONS).then_some(CrawlTrap::Combinations)
        } else {
            None
        }
    }
}

fn is_overgrown(url: &Url) -> bool {
    if url.as_str().len() > MAX_ADDRESS_BYTES {
        return true;
    }
    let parts = || name_of(url).split(['/', '?', '&']).filter(|part| !part.is_empty());
    let repeats =
        |part: &str| part.parse::<u32>().is_err() && parts().filter(|other| *other == part).count() > MAX_REPEATS;
    parts().nth(MAX_SEGMENTS).is_some() || parts().nth(MAX_REPEATS).is_some() && parts().any(repeats)
}

/// Returns the year of `2031-05`, `2031/05` or `year=2031`.
fn year_in(url: &Url) -> Option<i16> {
    let named = url.query_pairs().find(|(key, _)| matches!(&**key, "y" | "yr" | "year"));
    let numbers: Vec<&str> = name_of(url).split(['/', '-', '=', '&', '?']).collect();
    let is_month = |text: &str| text.parse().is_ok_and(|month: u8| (1..=12).contains(&month));
    let dated =
        || numbers.windows(2).filter(|two| two[0].len() == 4 && is_month(two[1])).find_map(|two| two[0].parse().ok());
    named.and_then(|(_, year)| year.parse().ok()).or_else(dated)
}
