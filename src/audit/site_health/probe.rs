//! A few fresh requests that tell whether the site as a whole is healthy just now.
//!
//! A redesign changes every page and a clock changes the front page at each request, so change alone proves nothing.
//! What gives a wall away is that pages which used to differ have become the same.
//!
//! `heal` and the daemon's webhook checks make a health check of their own before they believe anything: three requests
//! to a healthy site, four if its start page is short and has changed, and up to eleven otherwise.

use futures::future::join_all;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::shorten;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, FetchOutcome, UnverifiedReason};
use sitemend_evidence::PageSignature;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_page::name_of;
use url::Url;

use crate::page_result::appearance::{PageAppearance, SignaturePart};
use crate::requests::{FRESH_PAGE, NO_PAGE_REASON, ONE_TRY, explain_fetch_error, fetched_page, unknown_address};
use crate::result::site_failure::{SiteFailure, SiteFailureKind};

/// Fewer failing pages than this may be their own bugs, however small the site.
pub(crate) const MIN_UNREAD_PAGES: usize = 5;
/// A healthy site is asked for only this many pages besides its front page.
const FIRST_SAMPLES: usize = 2;
pub(crate) const MAX_SAMPLES: usize = 8;

/// A page to request, and how it looked when the site was healthy.
#[derive(Clone)]
pub(crate) struct ProbeSample {
    pub url: Url,
    pub before: Option<PageSignature>,
}

impl ProbeSample {
    /// Returns the sample for the start address, which may always have led on to `landing`, as `/` does to `/en/`.
    pub(crate) fn of_start(known: &KnownPages, url: &Url, landing: &Url) -> Self {
        let before = known.signature(fingerprint(url)).or_else(|| known.signature(fingerprint(landing)));
        Self { url: url.clone(), before }
    }

    /// Returns the known pages that may be requested, without `front`.
    pub(crate) fn all(known: &KnownPages, front: &Url) -> impl Iterator<Item = Self> {
        let names = known.samples.iter().filter(|name| name.starts_with('/') && *name != name_of(front));
        let urls = names.filter_map(|name| Url::parse(&format!("{}{name}", &front[..url::Position::BeforePath])).ok());
        let samples = urls.filter_map(|url| Some(Self { before: *known.signatures.get(&fingerprint(&url))?, url }));
        samples.filter(|sample| sample.before != Some(PageSignature::NO_PAGE))
    }
}

/// What one request showed.
pub(crate) enum ProbeResponse {
    /// A page, and the address that it was found at.
    Page(PageAppearance, Url),
    Failed(String),
    /// The address answers with something other than HTML.
    File,
    /// The address may not be requested, or its page cannot be parsed.
    Nothing,
}

impl ProbeResponse {
    pub(crate) fn of(crawler: &Crawler, fetched: &FetchOutcome) -> Self {
        match &fetched.result {
            Ok(_) | Err(FetchError::Skipped(_)) if !crawler.is_on_site(&fetched.url) => {
                let elsewhere = UnverifiedReason::Other("another site's page".into());
                Self::Failed(explain_fetch_error(&elsewhere.into(), Some(&fetched.url)))
            }
            Err(FetchError::Skipped(_)) => Self::Nothing,
            Err(error) => Self::Failed(error.to_string()),
            Ok(response) if !response.is_html() => Self::File,
            Ok(_) => {
                fetched_page(fetched).map_or(Self::Nothing, |page| Self::Page(PageAppearance::of(&page), page.url))
            }
        }
    }

    pub(crate) async fn fetch(crawler: &Crawler, url: Url, options: FetchOptions<'_>) -> Self {
        Self::of(crawler, &crawler.fetch(&url, options).await)
    }

    /// Turns a file into a failure, for an address that used to be a page.
    pub(crate) fn of_former_page(self) -> Self {
        if matches!(self, Self::File) { Self::Failed(NO_PAGE_REASON.into()) } else { self }
    }

    pub(crate) fn appearance(&self) -> Option<PageAppearance> {
        if let Self::Page(appearance, _) = self { Some(*appearance) } else { None }
    }
}

/// The answers that a probe has had so far.
pub(crate) struct HealthProbe<'a> {
    crawler: &'a Crawler,
    front: (ProbeSample, ProbeResponse),
    others: Vec<(ProbeSample, ProbeResponse)>,
}

impl<'a> HealthProbe<'a> {
    /// Starts a probe with the front page's answer.
    pub(crate) fn new(crawler: &'a Crawler, front: ProbeSample, response: ProbeResponse) -> Self {
        Self { crawler, front: (front, response), others: Vec::new() }
    }

    /// Requests the first samples, and more only if something is amiss.
    pub(crate) async fn fetch_as_needed(mut self, samples: impl Iterator<Item = ProbeSample>) -> Self {
        let samples: Vec<ProbeSample> = samples.take(MAX_SAMPLES).collect();
        let (first, rest) = samples.split_at(samples.len().min(FIRST_SAMPLES));
        self.fetch(first).await;
        if self.front.1.appearance().is_none() || self.others.len() < first.len() || self.faults().next().is_some() {
            self.fetch(rest).await;
        }
        self
    }

    pub(crate) async fn fetch(&mut self, samples: &[ProbeSample]) {
        let requests = samples.iter().map(|sample| ProbeResponse::fetch(self.crawler, sample.url.clone(), FRESH_PAGE));
        for (sample, response) in samples.iter().zip(join_all(requests).await) {
            let response = if sample.before.is_some() { response.of_former_page() } else { response };
            if !matches!(response, ProbeResponse::Nothing | ProbeResponse::File) {
                self.others.push((sample.clone(), response));
            }
        }
    }

    /// Returns how many of the samples fail, and of how many.
    pub(crate) fn failing(&self) -> (usize, usize) {
        (self.faults().count(), self.others.len())
    }

    /// Returns each sample that does not show its own page, with what it shows.
    fn faults(&self) -> impl Iterator<Item = (&Url, &str)> {
        self.others.iter().filter_map(|(sample, response)| {
            let fault = match response {
                ProbeResponse::Failed(reason) => reason.as_str(),
                ProbeResponse::Page(page, _) if page.is_new_maintenance_notice(sample.before) => "a maintenance page",
                ProbeResponse::Page(page, _) if self.is_placeholder(sample, page) => "the same page as others",
                _ => return None,
            };
            Some((&sample.url, fault))
        })
    }

    /// Whether the page shows what another shows, from which it used to differ.
    fn is_placeholder(&self, sample: &ProbeSample, page: &PageAppearance) -> bool {
        let Some(before) = sample.before else {
            return self.front.1.appearance().is_some_and(|front| {
                // An app is served the same at every address, and may show more than a bare shell while it loads.
                let is_closed = front.says_maintenance || front.denies_access;
                let may_be_app = front.has_scripts && !is_closed && !front.has_new_heading(self.front.0.before);
                front.shows_the_same_as(page) && !may_be_app
            });
        };
        self.others.iter().chain([&self.front]).any(|(other, response)| {
            let (Some(other_before), Some(other_now)) = (other.before, response.appearance()) else { return false };
            let has_merged =
                |part: SignaturePart| page.shares(part, &other_now) && part.of(before) != part.of(other_before);
            let has_changed = |part: SignaturePart| part.of(before) != part.of(page.signature);
            // Two pages may come to share a heading or a short text by an edit, but not with the front page.
            has_merged(SignaturePart::Content)
                || other.url == self.front.0.url
                    && SignaturePart::ALL.into_iter().any(|part| has_merged(part) && has_changed(part))
        })
    }

    /// Returns what is wrong with the site. Against a working front page, most samples and `min_failing` must fail.
    pub(crate) async fn failure(&self, min_failing: usize, had_404: bool) -> Option<SiteFailure> {
        if let Some(wall) = self.wall(had_404).await {
            return Some(SiteFailure::new(SiteFailureKind::Wall, wall, SiteFailure::TRY_LATER));
        }
        let (failing, asked) = self.failing();
        let reason = match &self.front {
            (front, ProbeResponse::Failed(reason)) if failing * 2 >= asked => {
                let others = if asked == 0 { "" } else { ", and so do its other pages" };
                format!("the start page {} fails ({reason}){others}", front.url)
            }
            _ => {
                let (url, fault) = self.faults().next().filter(|_| failing >= min_failing && failing * 2 > asked)?;
                let example = shorten(name_of(url), 100);
                format!("{failing} of {asked} pages that used to work fail, such as {example} ({fault})")
            }
        };
        Some(SiteFailure::new(SiteFailureKind::Stopped, reason, SiteFailure::TRY_LATER))
    }

    /// Says how the front page shows that it has replaced the whole site, if it does. `had_404` says that an unknown
    /// address was dead when the front page looked as it did before.
    pub(crate) async fn wall(&self, had_404: bool) -> Option<String> {
        let (ProbeSample { url, before }, ProbeResponse::Page(front, landing)) = &self.front else { return None };
        if before.map_or(front.is_shell, |before| before.content == front.signature.content) {
            return None;
        }
        let has_new_heading = front.has_new_heading(*before);
        let is_like_front = |page: &PageAppearance| SignaturePart::ALL.into_iter().any(|part| page.shares(part, front));
        let is_replaced = |(sample, response): &&(ProbeSample, ProbeResponse)| {
            response.appearance().is_some_and(|page| is_like_front(&page) && self.is_placeholder(sample, &page))
        };
        let replaced = self.others.iter().filter(is_replaced).count();
        let others_work = self.faults().count() * 2 < self.others.len();
        let is_notice = front.is_new_maintenance_notice(*before);
        let is_new = before.is_none() || has_new_heading;
        let was_sent_away = name_of(landing) != name_of(url);
        let is_one_page_site = before.is_none() && front.is_only_page && !was_sent_away;
        let may_be_notice =
            (is_notice || is_new && front.mentions_maintenance && !front.may_be_app) && !is_one_page_site;
        let is_closed = front.denies_access || was_sent_away && is_maintenance_address(landing);
        let looks_like_wall =
            if front.is_dead_end { !front.may_be_app || is_closed } else { is_closed && was_sent_away };
        let may_be_wall = looks_like_wall && !front.is_shell && is_new && !others_work;
        let may_be_new_catch_all = had_404 && before.is_some() && front.is_short;

        let sign = if is_notice && (front.is_dead_end || replaced > 0) {
            "is a maintenance page"
        } else if replaced * 2 > self.others.len() && (has_new_heading || front.is_dead_end) {
            "is shown in place of the site's other pages, as a maintenance page or a wall is"
        } else if may_be_notice || may_be_wall || may_be_new_catch_all {
            let unknown = unknown_address(self.crawler, "")?;
            let unknown = ProbeResponse::fetch(self.crawler, unknown, ONE_TRY).await.appearance()?;
            if may_be_notice && unknown.resembles(front) {
                "is a maintenance page"
            } else if may_be_wall && unknown.resembles(front) {
                "is shown for any address and leads nowhere, like a maintenance page or a wall"
            } else if may_be_new_catch_all && unknown.is_short && unknown.link_count == front.link_count {
                // A real front page has other links than the site's page for an unknown address.
                "has changed, and any address now answers much as it does, like a maintenance page or a wall"
            } else {
                return None;
            }
        } else {
            return None;
        };
        Some(format!("the start page {url} {sign}"))
    }
}

pub(crate) fn is_maintenance_address(url: &Url) -> bool {
    url.path().to_lowercase().contains("maint")
}

/// Picks up to [`MAX_SAMPLES`] of the items, from all over.
pub(crate) fn evenly_spaced<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(MAX_SAMPLES).max(1))
}
