//! The browser's requests pass the same checks, host limiters and credentials as the crawler's own.

use async_trait::async_trait;
use reqwest::StatusCode;
use sitemend_crawl::{BodyLimit, Crawler, HttpRequest, HttpResponse, MAX_PAGE_BYTES, UnverifiedReason, UrlSource};

use crate as browser;
use crate::RequestFailure;

#[async_trait]
impl browser::BrowserNetwork for Crawler {
    async fn fetch(&self, request: browser::BrowserRequest) -> Result<browser::BrowserResponse, RequestFailure> {
        relay(self, request, UrlSource::Linked).await
    }
}

/// Sends one of the browser's requests through the crawler.
pub async fn relay(
    crawler: &Crawler,
    request: browser::BrowserRequest,
    standing: UrlSource,
) -> Result<browser::BrowserResponse, RequestFailure> {
    let browser::BrowserRequest { url, method, headers, body, .. } = request;
    let body = Some(body).filter(|body| !body.is_empty());
    let request = HttpRequest { url: &url, method, headers, body, body_limit: BodyLimit::UpTo(MAX_PAGE_BYTES) };
    match crawler.send(request, standing).await {
        Ok(reply) if reply.body.len() > MAX_PAGE_BYTES => {
            Err(RequestFailure(UnverifiedReason::TooLarge(MAX_PAGE_BYTES).to_string()))
        }
        Ok(reply) => Ok(for_browser(&reply)),
        Err(miss) => Err(RequestFailure(miss.to_string())),
    }
}

pub fn for_browser(reply: &HttpResponse) -> browser::BrowserResponse {
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
    browser::BrowserResponse { status, headers: reply.headers.clone(), body: reply.body.clone() }
}
