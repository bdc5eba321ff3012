//! A few fresh requests that tell whether the site as a whole is healthy just now.
//!
//! A redesign changes every page and a clock changes the front page at each request, so change alone proves nothing.
//! What gives a wall away is that pages which used to differ have become the same.

use futures::future::join_all;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::shorten;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, FetchOutcome, UrlSource};
use sitemend_evidence::known_pages::{KnownPages, PageSignature};
use sitemend_page::name_of;
use url::Url;

use crate::page_result::appearance::{PageAppearance, SignaturePart};
use crate::visit::parse_response;
use crate::{Site, explain_fetch_error};

/// Fewer failing pages than this may be their own bugs, however small the site.
pub const MIN_UNREAD_PAGES: usize = 5;
/// Besides the front page. A healthy site is asked for no more.
const FIRST_SAMPLES: usize = 2;
pub const MAX_SAMPLES: usize = 8;
pub const NO_PAGE_REASON: &str = "it no longer answers with a web page";

/// A page to ask for, and how it looked when the site was healthy.
#[derive(Clone)]
pub struct ProbeSample {
    pub url: Url,
    pub before: Option<PageSignature>,
}

/// What one request showed.
pub enum ProbeResponse {
    Page {
        appearance: PageAppearance,
        landing: Url,
    },
    Failed(String),
    /// It answers with something other than HTML.
    File,
    /// It may not be asked for, or cannot be parsed.
    Nothing,
}

/// What is wrong with the site, in a sentence without its full stop.
#[derive(Debug, thiserror::Error)]
pub enum SiteSymptom {
    #[error("{0}")]
    Down(String),
    #[error("{0}")]
    Wall(String),
}

impl ProbeResponse {
    pub fn of(crawler: &Crawler, answer: &FetchOutcome) -> Self {
        let reply = match &answer.result {
            Ok(_) | Err(FetchError::Skipped(_)) if !crawler.is_on_site(&answer.url) => {
                let elsewhere = sitemend_crawl::UnverifiedReason::Other("another site's page".into());
                return Self::Failed(explain_fetch_error(&elsewhere.into(), Some(&answer.url)));
            }
            Err(FetchError::Skipped(_)) => return Self::Nothing,
            Err(miss) => return Self::Failed(miss.to_string()),
            Ok(reply) if !reply.is_html() => return Self::File,
            Ok(reply) => reply,
        };
        match parse_response(&answer.url, reply) {
            Ok(page) => Self::Page { appearance: PageAppearance::of(&page), landing: answer.url.clone() },
            Err(_) => Self::Nothing,
        }
    }

    /// For an address that used to be a page.
    pub fn of_former_page(self) -> Self {
        if matches!(self, Self::File) { Self::Failed(NO_PAGE_REASON.into()) } else { self }
    }

    pub async fn fetch(crawler: &Crawler, url: &Url) -> Self {
        let ask = FetchOptions { source: UrlSource::Listed, fresh: true, ..FetchOptions::PAGE };
        Self::of(crawler, &crawler.fetch(url, ask).await)
    }

    pub fn appearance(&self) -> Option<&PageAppearance> {
        match self {
            Self::Page { appearance, .. } => Some(appearance),
            _ => None,
        }
    }
}

impl ProbeSample {
    /// The known pages to ask for, without `front`.
    pub fn all(known: &KnownPages, front: &Url) -> impl Iterator<Item = Self> {
        let urls = known.samples.iter().filter(|name| name.starts_with('/') && *name != name_of(front));
        let urls = urls.filter_map(|name| Url::parse(&format!("{}{name}", &front[..url::Position::BeforePath])).ok());
        let samples = urls.filter_map(|url| Some(Self { before: *known.signatures.get(&fingerprint(&url))?, url }));
        samples.filter(|sample| sample.before != Some(PageSignature::NO_PAGE))
    }
}

/// The answers that a probe has had so far.
pub struct HealthProbe<'a> {
    crawler: &'a Crawler,
    front: (ProbeSample, ProbeResponse),
    others: Vec<(ProbeSample, ProbeResponse)>,
}

impl<'a> HealthProbe<'a> {
    /// Asks for the first samples, and for more only if something is amiss.
    pub async fn run(crawler: &'a Crawler, front: (ProbeSample, ProbeResponse), samples: &[ProbeSample]) -> Self {
        let mut probe = Self { crawler, front, others: Vec::new() };
        let samples = &samples[..samples.len().min(MAX_SAMPLES)];
        let (first, rest) = samples.split_at(samples.len().min(FIRST_SAMPLES));
        probe.fetch_samples(first).await;
        if probe.front.1.appearance().is_none() || probe.others.len() < first.len() || probe.faults().next().is_some() {
            probe.fetch_samples(rest).await;
        }
        probe
    }

    /// Asks for every sample.
    pub async fn run_all(crawler: &'a Crawler, front: (ProbeSample, ProbeResponse), samples: &[ProbeSample]) -> Self {
        let mut probe = Self { crawler, front, others: Vec::new() };
        probe.fetch_samples(samples).await;
        probe
    }

    /// How many of the samples fail, and of how many.
    pub fn failing(&self) -> (usize, usize) {
        (self.faults().count(), self.others.len())
    }

    async fn fetch_samples(&mut self, samples: &[ProbeSample]) {
        let views = join_all(samples.iter().map(|sample| ProbeResponse::fetch(self.crawler, &sample.url))).await;
        for (sample, view) in samples.iter().zip(views) {
            let view = if sample.before.is_some() { view.of_former_page() } else { view };
            if !matches!(view, ProbeResponse::Nothing | ProbeResponse::File) {
                self.others.push((sample.clone(), view));
            }
        }
    }

    /// What is wrong with each of the other pages that is not itself.
    fn faults(&self) -> impl Iterator<Item = (&Url, &str)> {
        self.others.iter().filter_map(|(sample, view)| {
            let fault = match view {
                ProbeResponse::Failed(reason) => reason.as_str(),
                ProbeResponse::Page { appearance, .. } if appearance.is_new_maintenance_notice(sample.before) => {
                    "a maintenance page"
                }
                ProbeResponse::Page { appearance, .. } if self.is_placeholder(sample, appearance) => {
                    "the same page as others"
                }
                _ => return None,
            };
            Some((&sample.url, fault))
        })
    }

    /// Whether the page shows what another shows, from which it used to differ.
    fn is_placeholder(&self, sample: &ProbeSample, appearance: &PageAppearance) -> bool {
        let Some(before) = sample.before else { return self.is_like_front(appearance) && !self.may_be_app() };
        self.others.iter().chain([&self.front]).any(|(other, view)| {
            let (Some(other_before), Some(other_now)) = (other.before, view.appearance()) else { return false };
            let has_merged =
                |part: SignaturePart| appearance.shares(part, other_now) && part.of(before) != part.of(other_before);
            // Two pages may come to share a heading or a short text by an edit, but not with the front page.
            let parts = if other.url == self.front.0.url { &SignaturePart::ALL[..] } else { &[SignaturePart::Content] };
            parts.iter().any(|part| has_merged(*part) && part.of(before) != part.of(appearance.signature))
                || has_merged(SignaturePart::Content)
        })
    }

    /// An app is served the same at every address, and may show a reader more than a bare shell while it loads.
    fn may_be_app(&self) -> bool {
        let (ProbeSample { before, .. }, view) = &self.front;
        view.appearance().is_some_and(|front| {
            let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
            front.has_scripts && !(has_new_heading || front.says_maintenance || front.turns_away)
        })
    }

    fn is_like_front(&self, appearance: &PageAppearance) -> bool {
        self.front.1.appearance().is_some_and(|front| front.shows_the_same_as(appearance))
    }

    /// `fewest` of the other pages, and most of them, must fail before a working front page is not believed.
    pub async fn symptom(&self, fewest: usize, had_404: bool) -> Option<SiteSymptom> {
        if let Some(wall) = self.wall(had_404).await {
            return Some(SiteSymptom::Wall(wall));
        }
        let (failing, asked) = self.failing();
        if let ProbeResponse::Failed(reason) = &self.front.1
            && failing * 2 >= asked
        {
            let others = if asked == 0 { "" } else { ", and so do its other pages" };
            return Some(SiteSymptom::Down(format!("the start page {} fails ({reason}){others}", self.front.0.url)));
        }
        let (url, fault) = self.faults().next().filter(|_| failing >= fewest && failing * 2 > asked)?;
        let example = shorten(name_of(url), 100);
        Some(SiteSymptom::Down(format!(
            "{failing} of {asked} pages that used to work fail, such as {example} ({fault})"
        )))
    }

    /// How the front page shows that it stands in for the whole site, if it does. `had_404` says that an unknown
    /// address was dead when the front page looked as it did before.
    pub async fn wall(&self, had_404: bool) -> Option<String> {
        let (ProbeSample { url, before }, ProbeResponse::Page { appearance: front, landing }) = &self.front else {
            return None;
        };
        if before.map_or(front.is_shell, |before| before.content == front.signature.content) {
            return None;
        }
        let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
        let is_replaced = |(sample, view): &&(ProbeSample, ProbeResponse)| {
            let is_like_front =
                |page: &PageAppearance| SignaturePart::ALL.into_iter().any(|part| page.shares(part, front));
            view.appearance().is_some_and(|page| is_like_front(page) && self.is_placeholder(sample, page))
        };
        let replaced = self.others.iter().filter(is_replaced).count();
        let others_work = self.faults().count() * 2 < self.others.len();
        let is_notice = front.is_new_maintenance_notice(*before);
        let is_new = before.is_none() || has_new_heading;
        let was_sent_away = name_of(landing) != name_of(url);
        let is_one_page_site = before.is_none() && front.is_only_page && !was_sent_away;
        let may_be_notice =
            (is_notice || is_new && front.mentions_maintenance && !front.may_be_app) && !is_one_page_site;
        let is_closed = front.turns_away || was_sent_away && landing.path().to_lowercase().contains("maint");
        let looks_like_wall =
            if front.is_dead_end { !front.may_be_app || is_closed } else { is_closed && was_sent_away };
        let may_be_wall = looks_like_wall && !front.is_shell && is_new && !others_work;
        let may_be_new_catch_all = had_404 && before.is_some() && front.is_short;

        let sign = if is_notice && (front.is_dead_end || replaced > 0) {
            "is a maintenance page"
        } else if replaced * 2 > self.others.len() && (has_new_heading || front.is_dead_end) {
            "is shown in place of the site's other pages, as a maintenance page or a wall is"
        } else if may_be_notice || may_be_wall || may_be_new_catch_all {
            let unknown = self.unknown_page().await?;
            if may_be_notice && unknown.resembles(front) {
                "is a maintenance page"
            } else if may_be_wall && unknown.resembles(front) {
                "is shown for any address and leads nowhere, like a maintenance page or a wall"
            } else if may_be_new_catch_all && unknown.is_short && unknown.links == front.links {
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

    /// The page that an address which cannot exist shows, if it shows one.
    async fn unknown_page(&self) -> Option<PageAppearance> {
        let url = unknown_address(self.crawler, "")?;
        let answer = self
            .crawler
            .fetch(&url, FetchOptions { source: UrlSource::Listed, retries: false, ..FetchOptions::PAGE })
            .await;
        ProbeResponse::of(self.crawler, &answer).appearance().copied()
    }
}

/// An address on the site that cannot exist.
pub fn unknown_address(crawler: &Crawler, ending: &str) -> Option<Url> {
    let name: String = std::iter::repeat_with(fastrand::lowercase).take(24).collect();
    crawler.scope.root().join(&(name + ending)).ok()
}

/// Up to `most` of the items, from all over.
pub fn evenly_spaced<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

impl Site {
    /// Whether the site is healthy just now, judged against how it used to be. The error is a sentence.
    pub async fn probe_health(&self, known: &KnownPages) -> Result<(), String> {
        let url = self.config.url();
        let (crawler, answer) = self.fetch_fresh(url, UrlSource::Listed).await?;
        let view = ProbeResponse::of(crawler, &answer).of_former_page();
        // The start address may always have led on, as `/` does to `/en/`.
        let before = known.signature(fingerprint(url)).or_else(|| known.signature(fingerprint(&answer.url)));
        // To a stranger, private pages look missing or all the same.
        let is_stranger = self.lacks_login().await;
        let samples: Vec<ProbeSample> = ProbeSample::all(known, url).filter(|_| !is_stranger).collect();
        let probe = HealthProbe::run(crawler, (ProbeSample { url: url.clone(), before }, view), &samples).await;
        probe
            .symptom(MIN_UNREAD_PAGES, known.has_404 && !is_stranger)
            .await
            .map_or(Ok(()), |symptom| Err(symptom.to_string()))
    }
}
