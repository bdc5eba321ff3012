//! Fails an audit that could not read most of the site's pages: of those that it met, or of those that were known.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::{fingerprint, fingerprint_of};
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{FetchError, UnverifiedReason};

use super::placeholder_pages::{look_alikes, pages_replaced};
use super::probe::{HealthProbe, MAX_SAMPLES, MIN_UNREAD_PAGES, ProbeResponse, ProbeSample};
use crate::crawl_state::CrawlState;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};

/// Fewer refusals of pages that are only linked are a members' area, however small the rest of the site.
const MIN_REFUSED: usize = 10;
/// Beside so many pages that can be read, a members' area may be of any size.
const MIN_PUBLIC: usize = 5;

/// How the pages that the crawl met have fared. Each `u64` is a fingerprint.
#[derive(Default)]
struct PageCounts {
    read: usize,
    unread: BTreeSet<u64>,
    /// How many of the unread pages refused the crawler.
    refused: usize,
    /// The known pages that the crawl requested or had to leave out.
    met: FxHashSet<u64>,
}

/// Returns the failure of a site that has lost most of its pages, unless something else explains the loss.
pub(crate) async fn check_unread_share(state: &CrawlState) -> Option<SiteFailure> {
    let CrawlState { context, health, .. } = state;
    if health.lacks_login || health.failure.as_ref().is_some_and(|failure| failure.kind != SiteFailureKind::Loss) {
        return None;
    }
    let (start, known) = (context.start.as_ref()?, &context.plan.known_pages);
    let PageCounts { read, mut unread, refused, mut met } = count_pages(state);
    met.insert(fingerprint(context.config.url()));
    let is_most = |part: usize, all: usize| part >= MIN_UNREAD_PAGES && part * 2 > all;

    let mut lost = unread.iter().filter(|page| known.signatures.contains_key(page)).count();
    let unreached = || known.signatures.keys().copied().filter(|page| !met.contains(page));
    let (mut part, mut all) = (unread.len(), unread.len() + read);
    // A deploy may have taken the links away with the pages, so that the crawl met few of them.
    if is_most(lost + unreached().count(), known.signatures.len()) {
        let front = ProbeSample { url: start.clone(), before: context.known_signature(start.as_str()) };
        let response =
            health.start_page.map_or(ProbeResponse::Nothing, |page| ProbeResponse::Page(page, start.clone()));
        let samples = ProbeSample::all(known, start).filter(|sample| !met.contains(&fingerprint(&sample.url)));
        let mut probe = HealthProbe::new(&context.crawler, front, response);
        probe.fetch(&samples.take(MAX_SAMPLES).collect::<Vec<_>>()).await;
        let (failing, asked) = probe.failing();
        lost += (unreached().count() * failing).checked_div(asked).unwrap_or(0);
        if is_most(lost, known.signatures.len()) {
            (part, all) = (lost, known.signatures.len());
            unread.extend(unreached());
        }
    }
    let (reason, help) = if refused * 2 > part {
        (format!("the site refused {}, which is most of them", count(refused, "page")), SiteFailure::HOW_TO_ALLOW)
    } else {
        (format!("{part} of the site's {} could not be read", count(all, "known page")), SiteFailure::TRY_LATER)
    };
    is_most(part, all)
        .then(|| SiteFailure { lost_pages: unread, ..SiteFailure::new(SiteFailureKind::Loss, reason, help) })
}

fn count_pages(state: &CrawlState) -> PageCounts {
    use UnverifiedReason::{RedirectLoop, Status};
    let CrawlState { context, graph, .. } = state;
    let merged = look_alikes(state).into_iter().filter(|group| pages_replaced(state, group) >= MIN_UNREAD_PAGES);
    let merged: FxHashSet<UrlId> = merged.flatten().collect();
    let (mut counts, mut private, mut is_blocked) = (PageCounts::default(), FxHashSet::default(), false);
    for (id, node) in graph.iter().filter(|(_, node)| context.is_own(node) && !node.state.is_unrequested()) {
        let (page, is_known) = (fingerprint_of(&node.address), context.is_known_page(node));
        if is_known {
            counts.met.insert(page);
        }
        // A link alone does not show that there ever was a page, so its 404 or 500 is a finding like any other.
        let is_promised = is_known || node.roles.listed;
        let is_unread = match graph.final_state(id) {
            UrlState::Read(_) if !merged.contains(&id) => {
                counts.read += usize::from(matches!(node.state, UrlState::Read(_)));
                false
            }
            UrlState::Read(_) | UrlState::Failing { .. } => is_promised,
            // The page is sent to a file for the time being.
            UrlState::Alive => is_known && matches!(node.state, UrlState::Moved { is_permanent: false, .. }),
            other => match other.error() {
                Some(FetchError::Dead(_) | FetchError::Unverified(Status(500) | RedirectLoop)) => is_promised,
                Some(FetchError::Unverified(reason)) if node.roles.navigable && context.is_audited_on_site(node) => {
                    if reason.is_refusal() {
                        counts.refused += 1;
                        is_blocked |= !matches!(reason, Status(401 | 403));
                        if !is_promised {
                            private.insert(page);
                        }
                    }
                    true
                }
                _ => false,
            },
        };
        if is_unread && !context.plan.known_pages.accepted.contains(&page) {
            counts.unread.insert(page);
        }
    }
    if private.len() < MIN_REFUSED || counts.read >= MIN_PUBLIC && !is_blocked {
        counts.refused -= private.len();
        counts.unread.retain(|page| !private.contains(page));
    }
    counts
}
