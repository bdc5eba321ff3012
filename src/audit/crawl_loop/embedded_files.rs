//! A file that a page embeds may answer and still not work: it is a web page, or an SVG file without the symbol.
//!
//! Such a file is asked for a second time, as a browser asks for it. If that request fails, or the site is in trouble,
//! the link is unverified. Counting pixels and hidden images are left out. The healer never removes such a link.
//!
//! `<use href="icons.svg#cart">` is dead if that file of the site has no such id. `<use href="#cart">` is checked only
//! on a page without scripts. What is loaded only as a script, an image or a stylesheet is not read as a page, whatever
//! its label.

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
    // A stranger, or anyone while the site is in trouble, may be shown a page in place of any file.
    let may_ask = !health.lacks_login && health.failure.is_none();
    let suspects = graph.iter().filter(|(id, _)| graph.leads_to_page(*id));
    // Many hosts show a page to whoever accepts one, and the picture to an `<img>`.
    let checks = suspects.filter_map(|(id, node)| {
        let kind = node.roles.embedded?;
        Some(async move { (id, if may_ask { fetch(crawler, node, kind, BodyLimit::Preview).await } else { None }) })
    });
    let mut checks = futures::stream::iter(Vec::from_iter(checks)).buffer_unordered(CONCURRENT_REQUESTS);
    while let Some((id, response)) = checks.next().await {
        match response {
            Some(response) => embedded_files.pages.extend(response.has_html_body().then_some(id)),
            None => _ = embedded_files.unsettled.insert(id),
        }
    }

    let sprites = graph.iter().filter(|(id, node)| {
        node.roles.is_sprite && context.is_own(node) && graph.final_state(*id).is_alive() && !graph.leads_to_page(*id)
    });
    let reads = sprites.map(|(id, node)| async move { (id, symbols_of(crawler, node).await) });
    let mut reads = futures::stream::iter(Vec::from_iter(reads)).buffer_unordered(CONCURRENT_REQUESTS);
    while let Some((id, symbols)) = reads.next().await {
        match symbols {
            Some(symbols) => _ = embedded_files.symbols.insert(id, symbols),
            None => _ = embedded_files.unsettled.insert(id),
        }
    }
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
