//! The browser's only way out. Chrome itself can reach nothing.

pub mod asset_cache;
pub mod request_policy;
mod through_crawler;
pub mod trackers;

use async_trait::async_trait;
use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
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
    /// Decompressed, in its own charset.
    pub body: Bytes,
}

/// Why there is no response: the request was not allowed, or it failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RequestFailure(pub String);
