//! Sends the browser's requests through the crawler, so that they pass the same checks and limits as its own.

use async_trait::async_trait;
use reqwest::StatusCode;
use sitemend_crawl::{BodyLimit, Crawler, HttpRequest, HttpResponse, MAX_PAGE_BYTES, UnverifiedReason, UrlSource};

use super::{BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure};

#[async_trait]
impl BrowserNetwork for Crawler {
    async fn fetch(&self, request: BrowserRequest) -> Result<BrowserResponse, RequestFailure> {
        request.send_through(self, UrlSource::Linked).await
    }
}

impl BrowserRequest {
    pub async fn send_through(self, crawler: &Crawler, source: UrlSource) -> Result<BrowserResponse, RequestFailure> {
        let Self { url, method, headers, body, .. } = self;
        let body = Some(body).filter(|body| !body.is_empty());
        let request = HttpRequest { url: &url, method, headers, body, body_limit: BodyLimit::UpTo(MAX_PAGE_BYTES) };
        let response = crawler.send(request, source).await.map_err(|error| RequestFailure(error.to_string()))?;
        if response.body.len() > MAX_PAGE_BYTES {
            return Err(RequestFailure(UnverifiedReason::TooLarge(MAX_PAGE_BYTES).to_string()));
        }
        Ok(response.into())
    }
}

impl From<HttpResponse> for BrowserResponse {
    fn from(HttpResponse { status, headers, body, .. }: HttpResponse) -> Self {
        Self { status: StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY), headers, body }
    }
}
