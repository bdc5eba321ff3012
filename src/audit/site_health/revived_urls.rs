//! Tests the addresses that a bug holds to be dead and that answer again. That proves nothing while any address does.
//!
//! A dead address that answers again also stays unverified in a sweep, if an address that cannot exist answers with the
//! same status, type and redirect. Where the site already answered every address at the last sweep, the two pages must
//! look alike as well.

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::FxHashSet;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{FetchError, FetchOptions, FetchOutcome};
use url::Url;

use super::probe::{MAX_SAMPLES, ProbeResponse};
use crate::crawl_state::CrawlState;
use crate::requests::{ONE_TRY, unknown_address};

/// An answer, apart from its body.
#[derive(PartialEq)]
struct ResponseOutline<'a> {
    /// The status and the content type, or `None` where a redirect may not be followed.
    response: Option<(u16, Option<&'a str>)>,
    /// Where a redirect ended, without its query, which often repeats the address.
    landing: Option<&'a str>,
}

impl<'a> ResponseOutline<'a> {
    fn of(requested: &Url, fetched: &'a FetchOutcome) -> Option<Self> {
        let landing = (fetched.url != *requested).then(|| &fetched.url[..url::Position::AfterPath]);
        match &fetched.result {
            Ok(response) => Some(Self { response: Some((response.status, response.content_type())), landing }),
            Err(FetchError::Skipped(_)) if landing.is_some() => Some(Self { response: None, landing }),
            Err(_) => None,
        }
    }
}

/// Leaves unverified each revived address that answers as an unknown one does.
pub(crate) async fn verify_revived_urls(state: &mut CrawlState) -> Result<()> {
    let (crawler, revived) = (&state.context.crawler, revived_urls(state));
    if revived.is_empty() || state.context.is_folder() {
        return Ok(());
    }
    let Some(unknown_url) = unknown_address(crawler, "") else { return Ok(()) };
    let options = FetchOptions { fresh: true, ..ONE_TRY };
    let unknown = crawler.fetch(&unknown_url, options).await;
    let Some(outline) = ResponseOutline::of(&unknown_url, &unknown) else { return Ok(()) };
    let appearance = |fetched: &FetchOutcome| ProbeResponse::of(crawler, fetched).appearance();
    // A site that has long answered every address with a page can still gain a real one.
    let old_catch_all = appearance(&unknown).filter(|_| !state.context.plan.known_pages.has_404);

    let mut doubted = FxHashSet::default();
    for batch in revived.chunks(MAX_SAMPLES) {
        let answers = join_all(batch.iter().map(|(_, url)| crawler.fetch(url, options))).await;
        for ((id, url), fetched) in batch.iter().zip(answers) {
            let is_own_page =
                old_catch_all.is_some_and(|unknown| appearance(&fetched).is_some_and(|page| !page.resembles(&unknown)));
            if !is_own_page && ResponseOutline::of(url, &fetched).is_some_and(|own| own == outline) {
                doubted.insert(*id);
            }
        }
    }
    state.forget(&doubted)?;
    for id in doubted {
        state.graph[id].state = UrlState::unverified("it was dead, and now answers as any unknown address does");
    }
    Ok(())
}

fn revived_urls(state: &CrawlState) -> Vec<(UrlId, Url)> {
    let CrawlState { context, graph, read_pages, .. } = state;
    // An app serves every address alike. Rendered, its page has been compared with an unknown one already.
    let may_be_app = context.soft_404.has_catch_all_page() && !context.plan.known_pages.has_404;
    let is_proven = |id| may_be_app && read_pages.get(&graph.end_of(id)).is_some_and(|page| page.was_rendered);
    let once_dead = graph.ids_where(|node| {
        node.roles.needs_confirmation && context.is_own(node) && context.plan.known_defects.was_dead(&node.address)
    });
    let revived = once_dead.filter(|id| graph.final_state(*id).is_alive() && !is_proven(*id));
    revived.map(|id| (id, graph[id].url())).collect()
}
