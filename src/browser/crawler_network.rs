//! The browser's requests pass the same checks, gates and credentials as the crawler's own.

use async_trait::async_trait;
use reqwest::StatusCode;
use sitemend_crawl::{Crawler, Doubt, MAX_PAGE_BYTES, Reading, Reply, Request, Standing};

use crate as browser;
use crate::Refusal;

#[async_trait]
impl browser::Network for Crawler {
    async fn fetch(&self, request: browser::Request) -> Result<browser::Response, Refusal> {
        relay(self, request, Standing::Linked).await
    }
}

/// Sends one of the browser's requests through the crawler.
pub async fn relay(
    crawler: &Crawler,
    request: browser::Request,
    standing: Standing,
) -> Result<browser::Response, Refusal> {
    let browser::Request { url, method, headers, body, .. } = request;
    let body = Some(body).filter(|body| !body.is_empty());
    let request = Request { url: &url, method, headers, body, reading: Reading::UpTo(MAX_PAGE_BYTES) };
    match crawler.send(request, standing).await {
        Ok(reply) if reply.body.len() > MAX_PAGE_BYTES => Err(Refusal(Doubt::TooLarge(MAX_PAGE_BYTES).to_string())),
        Ok(reply) => Ok(for_browser(&reply)),
        Err(miss) => Err(Refusal(miss.to_string())),
    }
}

pub fn for_browser(reply: &Reply) -> browser::Response {
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
    browser::Response { status, headers: reply.headers.clone(), body: reply.body.clone() }
}
