//! A file that a page embeds may answer and still not work: it is a web page, or an SVG file without the symbol.

use futures::StreamExt;
use sitemend_crawl::link_graph::UrlNode;
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_crawl::{BodyLimit, Crawler, FetchOptions, HttpResponse, MAX_PAGE_BYTES, UrlSource, accept_for};
use sitemend_page::{LinkKind, Page};

use crate::crawl_state::CrawlState;

const CONCURRENT_REQUESTS: usize = 8;

pub(crate) async fn check_embedded_files(state: &mut CrawlState) {
    let CrawlState { context, graph, embedded_files, health, .. } = state;
    let crawler = &context.crawler;
    // To a stranger, a private file answers with the login page.
    let suspects = graph.iter().filter(|(id, _)| !health.lacks_login && graph.leads_to_page(*id));
    // Many hosts show a page to whoever accepts one, and the picture to an `<img>`.
    let checks = suspects.filter_map(|(id, node)| {
        let kind = node.roles.embedded?;
        Some(async move { fetch(crawler, node, kind, BodyLimit::Preview).await?.has_html_body().then_some(id) })
    });
    let checks = futures::stream::iter(Vec::from_iter(checks)).buffer_unordered(CONCURRENT_REQUESTS);
    embedded_files.pages = checks.collect::<Vec<_>>().await.into_iter().flatten().collect();

    let sprites = graph.iter().filter(|(id, node)| {
        node.roles.is_sprite && context.is_own(node) && graph.final_state(*id).is_alive() && !graph.leads_to_page(*id)
    });
    let reads = sprites.map(|(id, node)| async move { Some((id, symbols_of(crawler, node).await?)) });
    let reads = futures::stream::iter(Vec::from_iter(reads)).buffer_unordered(CONCURRENT_REQUESTS);
    embedded_files.symbols = reads.collect::<Vec<_>>().await.into_iter().flatten().collect();
}

async fn symbols_of(crawler: &Crawler, node: &UrlNode) -> Option<Anchors> {
    let response = fetch(crawler, node, LinkKind::Image, BodyLimit::UpTo(MAX_PAGE_BYTES)).await?;
    let drawing = Page::from_response(node.url(), Some("application/xhtml+xml"), &response.body).ok()?;
    (response.is_whole && drawing.has_element(&["svg"])).then(|| Anchors::of(&drawing))
}

async fn fetch(crawler: &Crawler, node: &UrlNode, kind: LinkKind, body_limit: BodyLimit) -> Option<HttpResponse> {
    // A folder reads no file for a preview.
    let url = node.url();
    let body_limit = if crawler.is_in_folder(&url) { BodyLimit::UpTo(MAX_PAGE_BYTES) } else { body_limit };
    let options = FetchOptions {
        accept: accept_for(kind),
        body_limit,
        source: UrlSource::Linked,
        linked_from: node.linked_from.as_deref(),
        as_browser: true,
        fresh: true,
        ..FetchOptions::PAGE
    };
    crawler.fetch(&url, options).await.result.ok()
}
