//! Judges the site's health by its start page: before the crawl, and again after it.

use sitemend_base::fingerprint::fingerprint;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{FetchError, FetchOutcome, UnverifiedReason};
use url::Url;

use super::probe::{HealthProbe, ProbeResponse, ProbeSample, evenly_spaced, is_maintenance_address};
use crate::crawl_state::CrawlState;
use crate::requests::FRESH_PAGE;
use crate::result::site_failure::{SiteFailure, SiteFailureKind};

/// So many pages that worked earlier in the audit and fail at its end outweigh a start page that a cache may serve.
const MIN_PAGES_LOST: usize = 2;

const IF_NO_WALL: &str = "Run it again when the site is back. If this page is the site, give it a link to itself.";

/// Fails the audit if the start page has replaced the whole site. `listed` are the sitemap's pages.
pub(crate) async fn check_start(state: &mut CrawlState, fetched: &FetchOutcome, listed: &[String]) {
    let context = state.context.clone();
    let (url, known) = (context.config.url(), &context.plan.known_pages);
    let response = ProbeResponse::of(&context.crawler, fetched);
    let Some(front) = response.appearance() else { return };
    state.health.start_page = Some(front);
    let sample = ProbeSample::of_start(known, url, &fetched.url);
    let has_lost_404 = known.has_404 && !context.soft_404.has_404();
    let is_suspect = front.has_new_heading(sample.before)
        || has_lost_404
        || front.says_maintenance
        || front.mentions_maintenance
        || front.is_dead_end
        || fetched.url != *url && (front.denies_access || is_maintenance_address(&fetched.url));
    if !is_suspect || sample.before == Some(front.signature) || state.health.lacks_login {
        return;
    }
    let listed = evenly_spaced(listed).filter_map(|address| Url::parse(address).ok());
    let listed = listed.filter(|page| *page != fetched.url && context.covers(page) && known.samples.is_empty());
    let samples = ProbeSample::all(known, url).chain(listed.map(|url| ProbeSample { url, before: None }));
    let probe = HealthProbe::new(&context.crawler, sample, response).fetch_as_needed(samples).await;
    if let Some(reason) = probe.wall(has_lost_404).await {
        state.census.placeholders.extend([url, &fetched.url].map(|url| (fingerprint(url), front.signature)));
        let lost_pages = known.signatures.keys().copied().collect();
        let help = if front.says_maintenance { SiteFailure::TRY_LATER } else { IF_NO_WALL };
        state.fail(SiteFailure { lost_pages, ..SiteFailure::new(SiteFailureKind::Wall, reason, help) });
    }
}

/// Returns a failure if the site is no longer what it was when the audit began. Its last answers may then be anything.
pub(crate) async fn check_end(state: &CrawlState) -> Option<SiteFailure> {
    let CrawlState { context, graph, health, .. } = state;
    let start = context.start.as_ref()?;
    let fetched = context.crawler.fetch(start, FRESH_PAGE).await;
    let response = ProbeResponse::of(&context.crawler, &fetched).of_former_page();
    match (fetched.result, &response) {
        (Ok(_) | Err(FetchError::Skipped(_)), ProbeResponse::Failed(reason)) => {
            return Some(SiteFailure::stopped(UnverifiedReason::Other(reason.as_str().into()).into()));
        }
        (Err(FetchError::Skipped(_)), _) => return None,
        (Err(error), _) => return Some(SiteFailure::stopped(error)),
        (Ok(_), _) => {}
    }
    let [before, now] = [health.start_page, response.appearance()].map(|page| page.map(|page| page.signature));
    let has_losses = health.breaker.has_several_failures()
        || health.breaker.unconfirmed_failures().any(|id| context.is_known_page(&graph[id]));
    if now == before && !has_losses {
        return None;
    }
    let start_id = state.find(start);
    let mut read: Vec<UrlId> = state.read_pages.keys().filter(|id| Some(*id) != start_id).collect();
    read.sort_unstable();
    // A wall that went up as the audit began has made soft 404s of all its pages.
    let has_new_heading = now.map(|now| now.heading) != before.map(|before| before.heading);
    let failing = graph.ids_where(|node| has_new_heading && matches!(node.state, UrlState::Failing { .. }));
    let sample = |id| ProbeSample { url: graph[id].url(), before: state.appearance(id).map(|page| page.signature) };
    let probe = HealthProbe::new(&context.crawler, ProbeSample { url: start.clone(), before }, response);
    let probe = probe.fetch_as_needed(evenly_spaced(&read).copied().chain(failing).map(sample)).await;
    probe.failure(MIN_PAGES_LOST, context.soft_404.has_404()).await
}
