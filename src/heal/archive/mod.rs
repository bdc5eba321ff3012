//! Finds the archive's copy of another host's page, and compares it with what an address shows now.
//!
//! Start at [`Archive`]. An empty answer of the archive is never taken for "there is no copy": it often has one at the
//! next try. Only sweeps and the healer ask it, and never about an address that may be private.
//!
//! The copy is the snapshot nearest to the post's date that answered 200, and is not itself a parked page or a "not
//! found" notice. Except with `dead-external = "archive"`, it must also be from before the link was first seen to fail
//! or redirect.
//!
//! For a comparison, the oldest good snapshot is used if the post has no date, or if the nearest one is more than a
//! year younger than the post. A later one may show the new owner's page.
//!
//! The archive often answers that it has nothing, and finds a copy the next time. So sitemend also asks its CDX index,
//! and tries again in later runs.

mod private_site;
mod resemblance;
mod secret_addresses;
mod wayback_machine;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sitemend_audit::{Site, is_notice_of_absence};
use sitemend_base::address::without_fragment;
use sitemend_base::locked;
use sitemend_base::wording::shorten;
use sitemend_crawl::{FetchError, HttpResponse, UnverifiedReason, UrlSource};
use tokio::sync::OnceCell;
use url::Url;

use self::private_site::keeps_links_private;
use self::resemblance::{page_of, resembles, title_of};
use self::secret_addresses::may_hold_secret;
use self::wayback_machine::{MAX_PAGE_BYTES, Snapshot, WaybackMachine, raw_form};

/// The start of 1996, before the archive's first capture.
const EARLIEST: Timestamp = Timestamp::constant(820_454_400, 0);
/// A copy that was taken more than this after the link was written may be of the domain's next owner.
const SAME_OWNER_WITHIN: SignedDuration = SignedDuration::from_hours(365 * 24);
const MAX_TITLE_CHARACTERS: usize = 200;

/// From when a copy is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CopyDates {
    /// When the link was written. The nearest copy shows what its author meant.
    pub near: Option<Timestamp>,
    /// When the link was first seen to fail or to lead elsewhere. A later copy may be of the domain's next owner.
    pub before: Option<Timestamp>,
}

/// A snapshot of a page that answered 200.
#[derive(Clone, Debug)]
pub(crate) struct ArchivedCopy {
    pub url: Url,
    /// The title is empty for a file, and for a copy that could not be read.
    pub title: String,
    taken: Option<Timestamp>,
}

impl ArchivedCopy {
    /// Says what the copy is, as a change's or a candidate's evidence.
    pub(crate) fn evidence(&self) -> String {
        let date = self.taken.map(|taken| format!(" from {}", taken.strftime("%Y-%m-%d")));
        format!("the archive has a copy{}", date.unwrap_or_default())
    }
}

/// What the archive has of an address.
#[derive(Clone, Debug)]
pub(crate) enum CopySearch {
    Found(ArchivedCopy),
    /// The archive names no snapshot. It may at the next try.
    NoneYet,
    /// Its snapshots are of an error or a parked domain, or are too late.
    NoGoodCopy,
    /// The archive is not told of the address, for this reason.
    Withheld(&'static str),
    Unavailable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ArchiveComparison {
    Alike,
    /// The live page is another, or is itself gone.
    Different,
    /// There is nothing to compare with. A later run may find a copy.
    NoCopy,
    /// The archive is not told of the address.
    Withheld,
    /// The archive or the live page gave no answer, for this reason.
    Unavailable(String),
}

/// The archive, for one run. It counts that run's requests, and asks about each address once.
pub(crate) struct Archive<'a> {
    site: &'a Site,
    wayback: WaybackMachine<'a>,
    is_on_public_network: OnceCell<bool>,
    searches: Mutex<BTreeMap<(Url, CopyDates), CopySearch>>,
    comparisons: Mutex<BTreeMap<(Url, Url, CopyDates), ArchiveComparison>>,
}

/// A copy's content, or why it could not be read.
type CopyContent = Result<HttpResponse, String>;

impl<'a> Archive<'a> {
    pub(crate) fn new(site: &'a Site) -> Self {
        Self {
            site,
            wayback: WaybackMachine::new(site),
            is_on_public_network: OnceCell::new(),
            searches: Mutex::default(),
            comparisons: Mutex::default(),
        }
    }

    /// Finds the good copy that is nearest to the dates.
    pub(crate) async fn nearest_copy(&self, page: &Url, dates: CopyDates) -> CopySearch {
        let key = (without_fragment(page), dates);
        let known = locked(&self.searches).get(&key).cloned();
        let search = match known {
            Some(search) => search,
            None => {
                Box::pin(self.search(&key.0, dates)).await.map_or_else(|none| none, |(copy, _)| CopySearch::Found(copy))
            }
        };
        locked(&self.searches).insert(key, search.clone());
        search
    }

    /// Compares the archive's copy of `old` with what `live` shows now. The two may be one address.
    pub(crate) async fn compare(&self, old: &Url, live: &Url, dates: CopyDates) -> ArchiveComparison {
        let key = (without_fragment(old), without_fragment(live), dates);
        let known = locked(&self.comparisons).get(&key).cloned();
        let comparison = match known {
            Some(comparison) => comparison,
            None => Box::pin(self.read_and_compare(&key.0, &key.1, dates)).await,
        };
        locked(&self.comparisons).insert(key, comparison.clone());
        comparison
    }

    async fn read_and_compare(&self, old: &Url, live: &Url, dates: CopyDates) -> ArchiveComparison {
        let copy = match self.copy_to_compare(old, dates).await {
            Ok((_, Ok(content))) => content,
            Ok((_, Err(why))) | Err(CopySearch::Unavailable(why)) => return ArchiveComparison::Unavailable(why),
            Err(CopySearch::Withheld(_)) => return ArchiveComparison::Withheld,
            Err(_) => return ArchiveComparison::NoCopy,
        };
        match self.site.read_other_host(live, MAX_PAGE_BYTES).await.result {
            Ok(response) if resembles(live, &copy, &response) => ArchiveComparison::Alike,
            Ok(_) | Err(FetchError::Dead(_) | FetchError::Unverified(UnverifiedReason::ProbablyGone(_))) => {
                ArchiveComparison::Different
            }
            Err(error) => ArchiveComparison::Unavailable(format!("{live} gave no good answer ({error})")),
        }
    }

    /// Finds a copy from when the link was written, or else the oldest. A later one may be of the buyer's own page.
    async fn copy_to_compare(&self, page: &Url, dates: CopyDates) -> Result<(ArchivedCopy, CopyContent), CopySearch> {
        if let Some(written) = dates.near {
            let (copy, content) = self.search(page, dates).await?;
            if copy.taken.is_some_and(|taken| taken.duration_since(written) <= SAME_OWNER_WITHIN) {
                return Ok((copy, content));
            }
        }
        self.search(page, CopyDates { near: Some(EARLIEST), ..dates }).await
    }

    /// Returns why the archive may not be asked about the address, if that is so.
    pub(crate) async fn reason_to_withhold(&self, page: &Url) -> Option<&'static str> {
        let (config, crawler) = (&self.site.config, self.site.other_hosts());
        if crawler.check_allowed(&self.wayback.api, UrlSource::Listed).is_err() {
            return Some("the config rules out requests to the archive's host");
        }
        if !self.wayback.is_public() {
            return None;
        }
        let is_on_public_network = *self.is_on_public_network.get_or_init(|| crawler.is_public(config.url())).await;
        let has_login = config.hosts.iter().any(|host| !host.headers.is_empty() && host.matches(page))
            || crawler.scope.is_own_host(page) && config.has_site_login();
        if keeps_links_private(config, is_on_public_network) {
            Some("the site is private, and so may its links be")
        } else if self.wayback.has(page) {
            Some("its address is the archive's own")
        } else if may_hold_secret(page) {
            Some("its address may hold a password or a token")
        } else if has_login {
            Some("it is behind a login")
        } else if !crawler.is_public(page).await {
            Some("its address is not on the public internet")
        } else {
            None
        }
    }

    /// Whether this run has used up its requests, or the archive keeps failing.
    pub(crate) fn is_left_alone(&self) -> bool {
        self.wayback.reason_to_stop().is_some()
    }

    /// Returns the copy with its content. The error is never [`CopySearch::Found`].
    async fn search(&self, page: &Url, dates: CopyDates) -> Result<(ArchivedCopy, CopyContent), CopySearch> {
        if let Some(why) = self.reason_to_withhold(page).await {
            return Err(CopySearch::Withheld(why));
        }
        let mut page = page.clone();
        // This fails only for an address without a host, which has no login.
        let _ = page.set_username("").and(page.set_password(None));
        let mut tried = Vec::new();
        match self.try_sources(&page, dates, &mut tried).await {
            Ok(Some(found)) => Ok(found),
            Ok(None) if tried.is_empty() => Err(CopySearch::NoneYet),
            Ok(None) => Err(CopySearch::NoGoodCopy),
            Err(error) => Err(CopySearch::Unavailable(cannot_be_asked(&error))),
        }
    }

    /// Tries the availability API, then the index, and then the oldest snapshot, as a domain's later ones may be parked.
    async fn try_sources(
        &self,
        page: &Url,
        dates: CopyDates,
        tried: &mut Vec<Url>,
    ) -> Result<Option<(ArchivedCopy, CopyContent)>> {
        let date = dates.near.into_iter().chain(dates.before).min();
        let closest = self.wayback.closest(page, date).await?;
        if let Some(found) = self.first_good(page, closest, dates, tried).await {
            return Ok(Some(found));
        }
        let mut captures = self.wayback.captures(page).await;
        captures.retain(|capture| is_in_time(capture.taken, dates));
        let wanted = date.unwrap_or_else(|| self.site.clock.now());
        let nearest =
            captures.iter().min_by_key(|capture| capture.taken.map(|taken| taken.duration_since(wanted).abs()));
        let listed: Vec<Snapshot> = nearest.into_iter().chain(captures.first()).cloned().collect();
        if let Some(found) = self.first_good(page, listed, dates, tried).await {
            return Ok(Some(found));
        }
        let oldest = self.wayback.closest(page, Some(EARLIEST)).await?;
        Ok(self.first_good(page, oldest, dates, tried).await)
    }

    async fn first_good(
        &self,
        page: &Url,
        snapshots: impl IntoIterator<Item = Snapshot>,
        dates: CopyDates,
        tried: &mut Vec<Url>,
    ) -> Option<(ArchivedCopy, CopyContent)> {
        for Snapshot { url, taken, answered_200 } in snapshots {
            if tried.contains(&url) {
                continue;
            }
            tried.push(url.clone());
            if !(answered_200 && is_in_time(taken, dates)) {
                continue;
            }
            match self.read_if_good(page, &url, dates).await {
                Ok(Some((title, content))) => return Some((ArchivedCopy { url, title, taken }, Ok(content))),
                Ok(None) => {}
                // A copy that cannot be read just now can still be offered, though not compared.
                Err(error) => {
                    return Some((ArchivedCopy { url, title: String::new(), taken }, Err(cannot_be_asked(&error))));
                }
            }
        }
        None
    }

    /// Returns the snapshot's title and content, unless it shows that the page had gone by then.
    async fn read_if_good(
        &self,
        page: &Url,
        snapshot: &Url,
        dates: CopyDates,
    ) -> Result<Option<(String, HttpResponse)>> {
        for form in raw_form(snapshot).into_iter().chain([snapshot.clone()]) {
            let Some((content, taken)) = self.wayback.read(&form).await? else { continue };
            let parsed = page_of(page, &content);
            if is_in_time(taken, dates) && !parsed.as_ref().is_some_and(|parsed| is_notice_of_absence(parsed, page)) {
                let title = parsed.as_ref().map(title_of).unwrap_or_default();
                return Ok(Some((shorten(&title, MAX_TITLE_CHARACTERS).into_owned(), content)));
            }
        }
        Ok(None)
    }
}

fn is_in_time(taken: Option<Timestamp>, dates: CopyDates) -> bool {
    taken.zip(dates.before).is_none_or(|(taken, before)| taken <= before)
}

fn cannot_be_asked(error: &anyhow::Error) -> String {
    format!("the Wayback Machine cannot be asked: {error:#}")
}
