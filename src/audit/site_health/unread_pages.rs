//! Which of the site's pages a crawl has read and which it could not, and whether so few were read that it failed.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::{fingerprint, fingerprint_of, fingerprint_of_anchor};
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::{UrlId, UrlNode, UrlState};
use sitemend_crawl::{FetchError, UnverifiedReason};
use sitemend_evidence::known_pages::{KnownPages, PageSignature};

use crate::crawl_state::circuit_breaker::HOW_TO_ALLOW;
use crate::crawl_state::{AuditRun, CrawlState};
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::probe::{HealthProbe, MAX_SAMPLES, MIN_UNREAD_PAGES, ProbeResponse, ProbeSample};

/// Fewer refusals of pages that are only linked are a members' area, however small the rest of the site.
const FEWEST_REFUSED: usize = 10;
/// Beside so many pages that can be read, a members' area may be of any size.
const FEWEST_PUBLIC: usize = 5;

/// What an audit that keeps state has learnt of the site's pages. Each `u64` is a fingerprint.
#[derive(Default)]
pub struct PageCensus {
    /// The pages and sitemaps that it has read.
    pub pages: KnownPages,
    /// Without the start page's links, the crawl says little of what the site has.
    pub has_start_page: bool,
    /// The pages that gave no answer, and so may be as they were.
    pub unanswered: BTreeSet<u64>,
    /// What was shown in place of a page.
    pub placeholders: BTreeMap<u64, PageSignature>,
    /// The elements that other pages link to.
    pub linked_anchors: BTreeSet<u64>,
}

/// How the pages that the crawl met have fared.
#[derive(Default)]
struct PageCounts {
    read: usize,
    unread: BTreeSet<u64>,
    /// Those of the unread that refused the crawler.
    refused: usize,
    /// The known pages that it asked for or had to leave out.
    met: FxHashSet<u64>,
}

impl AuditRun {
    /// Fails the run if most of the site's pages could not be read: of those that it met, or of those that were known.
    pub async fn check_unread_share(&self) {
        let Some(start) = &self.start else { return };
        let known = &self.plan.known_pages;
        let PageCounts { read, mut unread, refused, mut met } = self.count_pages(&self.state());
        met.insert(fingerprint(self.config.url()));
        let is_most = |part: usize, all: usize| part >= MIN_UNREAD_PAGES && part * 2 > all;

        let mut lost = unread.iter().filter(|page| known.signatures.contains_key(page)).count();
        let unreached = || known.signatures.keys().copied().filter(|page| !met.contains(page));
        let mut figures = is_most(unread.len(), unread.len() + read).then_some((unread.len(), unread.len() + read));
        // A deploy may have taken the links away with the pages, so that the crawl met few of them.
        if is_most(lost + unreached().count(), known.signatures.len()) {
            let samples = ProbeSample::all(known, start).filter(|sample| !met.contains(&fingerprint(&sample.url)));
            let samples: Vec<ProbeSample> = samples.take(MAX_SAMPLES).collect();
            let front = self.state().breaker.front;
            let view = front.map_or(ProbeResponse::Nothing, |appearance| ProbeResponse::Page {
                appearance,
                landing: start.clone(),
            });
            let front = (ProbeSample { url: start.clone(), before: self.known_signature(start.as_str()) }, view);
            let (failing, asked) = HealthProbe::run_all(&self.crawler, front, &samples).await.failing();
            lost += (unreached().count() * failing).checked_div(asked).unwrap_or(0);
            if is_most(lost, known.signatures.len()) {
                figures = Some((lost, known.signatures.len()));
                unread.extend(unreached());
            }
        }
        let Some((part, all)) = figures else { return };
        let all = count(all, "known page");
        let (reason, advice) = match refused * 2 > part {
            true => (format!("the site refused {}, which is most of them", count(refused, "page")), HOW_TO_ALLOW),
            false => (format!("{part} of the site's {all} could not be read"), SiteFailure::TRY_LATER),
        };
        self.state()
            .fail(SiteFailure { lost_pages: unread, ..SiteFailure::new(SiteFailureKind::Loss, reason, advice) });
    }

    fn count_pages(&self, tally: &CrawlState) -> PageCounts {
        let (graph, known) = (&tally.graph, &self.plan.known_pages);
        let mut merged = self.look_alikes(tally);
        merged.retain(|group| self.pages_replaced(tally, group) >= MIN_UNREAD_PAGES);
        let merged: FxHashSet<UrlId> = merged.into_iter().flatten().collect();
        let (mut counts, mut private, mut is_rebuffed) = (PageCounts::default(), FxHashSet::default(), false);
        for (id, target) in graph.iter().filter(|(_, target)| self.is_own(target) && !target.state.is_unrequested()) {
            let page = fingerprint_of(&target.address);
            let is_known = known.signatures.contains_key(&page);
            counts.met.extend(is_known.then_some(page));
            // A link alone does not show that there ever was a page, so its 404 or 500 is a finding like any other.
            let is_promised = is_known || target.roles.listed;
            let is_unread = match &graph[graph.resolve(id).0].state {
                UrlState::Read(_) if !merged.contains(&id) => {
                    counts.read += usize::from(matches!(target.state, UrlState::Read(_)));
                    false
                }
                UrlState::Read(_) | UrlState::Failing { .. } => is_promised,
                UrlState::NotFetched { miss: FetchError::Dead(_), .. } => is_promised,
                // It is sent to a file for the time being.
                UrlState::Alive => is_known && matches!(target.state, UrlState::Moved { is_permanent: false, .. }),
                UrlState::NotFetched {
                    miss: FetchError::Unverified(UnverifiedReason::Status(500) | UnverifiedReason::RedirectLoop),
                    ..
                } => is_promised,
                UrlState::NotFetched { miss: FetchError::Unverified(doubt), .. } if self.is_page(target) => {
                    counts.refused += usize::from(doubt.is_refusal());
                    private.extend((doubt.is_refusal() && !is_promised).then_some(page));
                    is_rebuffed |= doubt.is_refusal() && !matches!(doubt, UnverifiedReason::Status(401 | 403));
                    true
                }
                _ => false,
            };
            counts.unread.extend((is_unread && !known.accepted.contains(&page)).then_some(page));
        }
        if private.len() < FEWEST_REFUSED || counts.read >= FEWEST_PUBLIC && !is_rebuffed {
            counts.refused -= private.len();
            counts.unread.retain(|page| !private.contains(page));
        }
        counts
    }

    fn is_page(&self, target: &UrlNode) -> bool {
        let is_elsewhere =
            matches!(&target.state, UrlState::NotFetched { landing: Some(url), .. } if !self.crawler.is_on_site(url));
        target.roles.navigable && !is_elsewhere && self.is_audited(&target.url(), target.roles)
    }

    /// Adds the pages and the anchors to what the run has noted on its way.
    pub fn take_census(&self, tally: &mut CrawlState) -> PageCensus {
        let mut census = std::mem::take(&mut tally.census);
        if !self.plan.keeps_state {
            return census;
        }
        let graph = &tally.graph;
        for (target, id) in std::mem::take(&mut tally.linked_anchors) {
            let page = &graph[graph.resolve(target).0];
            if self.is_own(page) || self.crawler.scope.is_own_host(&page.url()) {
                census.linked_anchors.insert(fingerprint_of_anchor(page.name(), id));
            }
        }
        let Some(start) = &self.start else { return census };
        let mut names = Vec::new();
        for (id, target) in graph.iter().filter(|(_, target)| self.is_own(target)) {
            if let Some(reading) = tally.read_pages.get(&id) {
                census.pages.signatures.insert(fingerprint_of(&target.address), Some(reading.appearance.signature));
                names.push(target.name());
            } else if matches!(
                graph[graph.resolve(id).0].state,
                UrlState::NotFetched { miss: FetchError::Unverified(_), .. }
            ) {
                census.unanswered.insert(fingerprint_of(&target.address));
            }
        }
        // The order of a crawl varies.
        names.sort_unstable();
        census.pages.choose_samples(&names);
        if let Some(front) = graph.find(&self.crawler.scope.identity(start)).and_then(|id| tally.appearance(id)) {
            census.pages.signatures.insert(fingerprint(self.config.url()), Some(front.signature));
            census.has_start_page = true;
        }
        census
    }
}
