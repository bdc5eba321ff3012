//! The browser's only way out. Chrome itself can reach nothing.

pub(crate) mod asset_cache;
pub(crate) mod request_policy;
pub(crate) mod trackers;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use sitemend_crawl::{BodyLimit, Crawler, HttpRequest, HttpResponse, MAX_PAGE_BYTES, UnverifiedReason, UrlSource};
use url::Url;

/// Makes the requests of rendered pages, under the same limits as any other.
#[async_trait]
pub trait BrowserNetwork: Send + Sync {
    /// Sends one request. A redirect is returned, not followed. The future may be dropped at any time.
    async fn fetch(&self, request: BrowserRequest) -> Result<BrowserResponse, RequestFailure>;
}

#[derive(Clone, Debug)]
pub struct BrowserRequest {
    /// The address is always `http` or `https`, without a fragment.
    pub url: Url,
    pub method: Method,
    /// Chrome's headers, with the cookies that pages have set, less `User-Agent` and those of the transport.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub kind: ResourceKind,
}

/// What a page wants a request for. Images, fonts, media and frames are never fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Document,
    Script,
    Style,
    /// A request by `fetch` or `XMLHttpRequest`.
    Data,
}

#[derive(Clone, Debug)]
pub struct BrowserResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The body is decompressed, and in its own charset.
    pub body: Bytes,
}

/// Why there is no response: the request was not allowed, or it failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RequestFailure(pub String);

/// The browser's requests pass the same checks and limits as the crawler's own.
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
