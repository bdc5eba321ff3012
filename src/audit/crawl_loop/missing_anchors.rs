//! Scripts make anchors and handle fragments, so a page that seems to lack one is tried in Chrome before the link is
//! called dead.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use sitemend_browser::RenderError;
use sitemend_crawl::link_graph::{AnchorTrust, LinkStatus, PageAnchors, UrlState};
use sitemend_rules::findings::Unverified;
use url::Url;

use crate::analyzer::Analyzer;
use crate::crawl_state::CrawlState;
use crate::requests::{KNOWN_PAGE, parse_response};

const CONCURRENT_RENDERS: usize = 4;

pub(crate) async fn confirm_missing_anchors(state: &mut CrawlState, analyzer: &Analyzer) {
    let may_grow = |page: &PageAnchors| matches!(page.trust, AnchorTrust::UntilRendered | AnchorTrust::UntilTried);
    if !state.graph.iter().any(|(_, node)| matches!(&node.state, UrlState::Read(page) if may_grow(page))) {
        return;
    }
    let mut pages = BTreeMap::<_, (Url, BTreeSet<String>)>::new();
    // Most links have proved sound by now, and need not be read back again.
    let mut pending_links = std::mem::take(&mut state.pending_links);
    let read = pending_links.retain(|link| {
        if !state.graph.is_pending(link.page, link.target, link.fragment()) {
            return state.is_suspect(link.target, link.address, link.kind.is_file());
        }
        if let LinkStatus::NoAnchor(page, anchors) = state.graph.link_status(link.target, link.fragment())
            && may_grow(anchors)
        {
            let (_, fragments) = pages.entry(page).or_insert_with(|| (state.graph[page].url(), BTreeSet::new()));
            fragments.extend(link.fragment().map(String::from));
        }
        true
    });
    state.pending_links = pending_links;
    // Building the report meets the same error, and tells of it.
    if read.is_err() {
        return;
    }
    let renders = pages
        .into_iter()
        .map(|(id, (url, fragments))| async move { (id, read_again(analyzer, &url, &fragments).await, url) });
    let mut renders = futures::stream::iter(renders).buffer_unordered(CONCURRENT_RENDERS);
    while let Some((id, read, url)) = renders.next().await {
        let UrlState::Read(known) = &mut state.graph[id].state else { continue };
        match read {
            Ok((anchors, was_rendered)) => {
                state.counts.rendered += usize::from(was_rendered && known.trust == AnchorTrust::UntilRendered);
                *known = anchors;
            }
            Err(error) => {
                known.trust = AnchorTrust::None;
                state.findings.unverified.insert(Unverified { target: url.into(), reason: error.to_string() });
            }
        }
    }
}

/// Returns a page's final anchors, and whether it was rendered.
async fn read_again(
    analyzer: &Analyzer,
    url: &Url,
    fragments: &BTreeSet<String>,
) -> Result<(PageAnchors, bool), RenderError> {
    let response = analyzer.context.crawler.fetch(url, KNOWN_PAGE).await.result.map_err(RenderError::failed)?;
    let served = parse_response(url, &response).map_err(RenderError::failed)?;
    let fragments = Vec::from_iter(fragments.iter().map(String::as_str));
    analyzer.renderer.final_anchors(&served, &response, &fragments).await
}
