//! A few fresh requests that tell whether the site as a whole is healthy just now.
//!
//! A redesign changes every page and a clock changes the front page at each request, so change alone proves nothing.
//! What gives a wall away is that pages which used to differ have become the same.

use futures::future::join_all;
use sitemend_base::fingerprint::fingerprint;
use sitemend_base::wording::shorten;
use sitemend_crawl::{Answer, Ask, Crawler, Miss, Standing};
use sitemend_evidence::known_pages::{KnownPages, Signature};
use sitemend_page::name_of;
use url::Url;

use crate::appearance::{Appearance, Part};
use crate::visit::parse;
use crate::{Site, explain};

/// Fewer failing pages than this may be their own bugs, however small the site.
pub const FEWEST_UNREAD: usize = 5;
/// Besides the front page. A healthy site is asked for no more.
const FIRST_SAMPLES: usize = 2;
pub const MOST_SAMPLES: usize = 8;
pub const NO_PAGE: &str = "it no longer answers with a web page";

/// A page to ask for, and how it looked when the site was healthy.
#[derive(Clone)]
pub struct Sample {
    pub url: Url,
    pub before: Option<Signature>,
}

/// What one request showed.
pub enum View {
    Page {
        appearance: Appearance,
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
pub enum Symptom {
    #[error("{0}")]
    Down(String),
    #[error("{0}")]
    Wall(String),
}

impl View {
    pub fn of(crawler: &Crawler, answer: &Answer) -> Self {
        let reply = match &answer.result {
            Ok(_) | Err(Miss::Skipped(_)) if !crawler.is_on_site(&answer.url) => {
                let elsewhere = sitemend_crawl::Doubt::Other("another site's page".into());
                return Self::Failed(explain(&elsewhere.into(), Some(&answer.url)));
            }
            Err(Miss::Skipped(_)) => return Self::Nothing,
            Err(miss) => return Self::Failed(miss.to_string()),
            Ok(reply) if !reply.is_html() => return Self::File,
            Ok(reply) => reply,
        };
        match parse(&answer.url, reply) {
            Ok(page) => Self::Page { appearance: Appearance::of(&page), landing: answer.url.clone() },
            Err(_) => Self::Nothing,
        }
    }

    /// For an address that used to be a page.
    pub fn of_former_page(self) -> Self {
        if matches!(self, Self::File) { Self::Failed(NO_PAGE.into()) } else { self }
    }

    pub async fn fetch(crawler: &Crawler, url: &Url) -> Self {
        let ask = Ask { standing: Standing::Listed, fresh: true, ..Ask::PAGE };
        Self::of(crawler, &crawler.fetch(url, ask).await)
    }

    pub fn appearance(&self) -> Option<&Appearance> {
        match self {
            Self::Page { appearance, .. } => Some(appearance),
            _ => None,
        }
    }
}

impl Sample {
    /// The known pages to ask for, without `front`.
    pub fn all(known: &KnownPages, front: &Url) -> impl Iterator<Item = Self> {
        let urls = known.samples.iter().filter(|name| name.starts_with('/') && *name != name_of(front));
        let urls = urls.filter_map(|name| Url::parse(&format!("{}{name}", &front[..url::Position::BeforePath])).ok());
        let samples = urls.filter_map(|url| Some(Self { before: *known.signatures.get(&fingerprint(&url))?, url }));
        samples.filter(|sample| sample.before != Some(Signature::NO_PAGE))
    }
}

/// The answers that a probe has had so far.
pub struct Probe<'a> {
    crawler: &'a Crawler,
    front: (Sample, View),
    others: Vec<(Sample, View)>,
}

impl<'a> Probe<'a> {
    /// Asks for the first samples, and for more only if something is amiss.
    pub async fn take(crawler: &'a Crawler, front: (Sample, View), samples: &[Sample]) -> Self {
        let mut probe = Self { crawler, front, others: Vec::new() };
        let samples = &samples[..samples.len().min(MOST_SAMPLES)];
        let (first, rest) = samples.split_at(samples.len().min(FIRST_SAMPLES));
        probe.ask(first).await;
        if probe.front.1.appearance().is_none() || probe.others.len() < first.len() || probe.faults().next().is_some() {
            probe.ask(rest).await;
        }
        probe
    }

    /// Asks for every sample.
    pub async fn take_all(crawler: &'a Crawler, front: (Sample, View), samples: &[Sample]) -> Self {
        let mut probe = Self { crawler, front, others: Vec::new() };
        probe.ask(samples).await;
        probe
    }

    /// How many of the samples fail, and of how many.
    pub fn failing(&self) -> (usize, usize) {
        (self.faults().count(), self.others.len())
    }

    async fn ask(&mut self, samples: &[Sample]) {
        let views = join_all(samples.iter().map(|sample| View::fetch(self.crawler, &sample.url))).await;
        for (sample, view) in samples.iter().zip(views) {
            let view = if sample.before.is_some() { view.of_former_page() } else { view };
            if !matches!(view, View::Nothing | View::File) {
                self.others.push((sample.clone(), view));
            }
        }
    }

    /// What is wrong with each of the other pages that is not itself.
    fn faults(&self) -> impl Iterator<Item = (&Url, &str)> {
        self.others.iter().filter_map(|(sample, view)| {
            let fault = match view {
                View::Failed(reason) => reason.as_str(),
                View::Page { appearance, .. } if appearance.is_new_notice(sample.before) => "a maintenance page",
                View::Page { appearance, .. } if self.stands_in(sample, appearance) => "the same page as others",
                _ => return None,
            };
            Some((&sample.url, fault))
        })
    }

    /// Whether the page shows what another shows, from which it used to differ.
    fn stands_in(&self, sample: &Sample, appearance: &Appearance) -> bool {
        let Some(before) = sample.before else { return self.is_like_front(appearance) && !self.may_be_app() };
        self.others.iter().chain([&self.front]).any(|(other, view)| {
            let (Some(other_before), Some(other_now)) = (other.before, view.appearance()) else { return false };
            let has_merged =
                |part: Part| appearance.shares(part, other_now) && part.of(before) != part.of(other_before);
            // Two pages may come to share a heading or a short text by an edit, but not with the front page.
            let parts = if other.url == self.front.0.url { &Part::ALL[..] } else { &[Part::Content] };
            parts.iter().any(|part| has_merged(*part) && part.of(before) != part.of(appearance.signature))
                || has_merged(Part::Content)
        })
    }

    /// An app is served the same at every address, and may show a reader more than a bare shell while it loads.
    fn may_be_app(&self) -> bool {
        let (Sample { before, .. }, view) = &self.front;
        view.appearance().is_some_and(|front| {
            let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
            front.has_scripts && !(has_new_heading || front.says_maintenance || front.turns_away)
        })
    }

    fn is_like_front(&self, appearance: &Appearance) -> bool {
        self.front.1.appearance().is_some_and(|front| front.shows_the_same_as(appearance))
    }

    /// `fewest` of the other pages, and most of them, must fail before a working front page is not believed.
    pub async fn symptom(&self, fewest: usize, had_404: bool) -> Option<Symptom> {
        if let Some(wall) = self.wall(had_404).await {
            return Some(Symptom::Wall(wall));
        }
        let (failing, asked) = self.failing();
        if let View::Failed(reason) = &self.front.1
            && failing * 2 >= asked
        {
            let others = if asked == 0 { "" } else { ", and so do its other pages" };
            return Some(Symptom::Down(format!("the start page {} fails ({reason}){others}", self.front.0.url)));
        }
        let (url, fault) = self.faults().next().filter(|_| failing >= fewest && failing * 2 > asked)?;
        let example = shorten(name_of(url), 100);
        Some(Symptom::Down(format!("{failing} of {asked} pages that used to work fail, such as {example} ({fault})")))
    }

    /// How the front page shows that it stands in for the whole site, if it does. `had_404` says that an unknown
    /// address was dead when the front page looked as it did before.
    pub async fn wall(&self, had_404: bool) -> Option<String> {
        let (Sample { url, before }, View::Page { appearance: front, landing }) = &self.front else { return None };
        if before.map_or(front.is_shell, |before| before.content == front.signature.content) {
            return None;
        }
        let has_new_heading = before.is_some_and(|before| before.heading != front.signature.heading);
        let is_replaced = |(sample, view): &&(Sample, View)| {
            let is_like_front = |page: &Appearance| Part::ALL.into_iter().any(|part| page.shares(part, front));
            view.appearance().is_some_and(|page| is_like_front(page) && self.stands_in(sample, page))
        };
        let replaced = self.others.iter().filter(is_replaced).count();
        let others_work = self.faults().count() * 2 < self.others.len();
        let is_notice = front.is_new_notice(*before);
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
    async fn unknown_page(&self) -> Option<Appearance> {
        let url = unknown_address(self.crawler, "")?;
        let answer = self.crawler.fetch(&url, Ask { standing: Standing::Listed, retries: false, ..Ask::PAGE }).await;
        View::of(self.crawler, &answer).appearance().copied()
    }
}

/// An address on the site that cannot exist.
pub fn unknown_address(crawler: &Crawler, ending: &str) -> Option<Url> {
    let name: String = std::iter::repeat_with(fastrand::lowercase).take(24).collect();
    crawler.scope.root().join(&(name + ending)).ok()
}

/// Up to `most` of the items, from all over.
pub fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

impl Site {
    /// Whether the site is healthy just now, judged against how it used to be. The error is a sentence.
    pub async fn probe(&self, known: &KnownPages) -> Result<(), String> {
        let url = self.config.url();
        let (crawler, answer) = self.ask(url, Standing::Listed).await?;
        let view = View::of(crawler, &answer).of_former_page();
        // The start address may always have led on, as `/` does to `/en/`.
        let before = known.signature(fingerprint(url)).or_else(|| known.signature(fingerprint(&answer.url)));
        // To a stranger, private pages look missing or all the same.
        let is_stranger = self.lacks_login().await;
        let samples: Vec<Sample> = Sample::all(known, url).filter(|_| !is_stranger).collect();
        let probe = Probe::take(crawler, (Sample { url: url.clone(), before }, view), &samples).await;
        probe
            .symptom(FEWEST_UNREAD, known.has_404 && !is_stranger)
            .await
            .map_or(Ok(()), |symptom| Err(symptom.to_string()))
    }
}
