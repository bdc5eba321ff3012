//! Turns the requests that Chrome has paused into ours, and our responses into its.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chromiumoxide::cdp::browser_protocol::fetch::{FailRequestParams, FulfillRequestParams, HeaderEntry, RequestId};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use reqwest::StatusCode;
use serde::Deserialize;
use url::Url;

use crate::chrome::devtools::DevToolsSession;
use crate::network::{BrowserRequest, BrowserResponse, ResourceKind};
use crate::tab::page_load::{PageLoad, stub_response};

/// Every image loads as this pixel, so that no script swaps in its fallback.
const PIXEL: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// Headers that describe one connection, not the request or the response.
const TRANSPORT: &[&str] =
    &["accept-encoding", "connection", "content-encoding", "content-length", "host", "transfer-encoding", "user-agent"];

/// The parts of `Fetch.requestPaused` that matter. Its full type fails on any name that a newer Chrome adds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RequestPausedEvent {
    request_id: RequestId,
    request: PausedRequest,
    #[serde(default)]
    frame_id: String,
    resource_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PausedRequest {
    url: String,
    method: String,
    headers: BTreeMap<String, String>,
    #[serde(default)]
    post_data_entries: Vec<BTreeMap<String, String>>,
}

impl RequestPausedEvent {
    /// Finds the response to give. `None` fails the request.
    pub(super) async fn response(&self, page_load: &PageLoad, main_frame: &str) -> Option<BrowserResponse> {
        // Prefetches and service workers prepare for later pages, which get a tab of their own.
        if self.header("sec-purpose").or(self.header("service-worker")).is_some() {
            return None;
        }
        let kind = match self.resource_type.as_str() {
            "Document" if self.frame_id == main_frame => ResourceKind::Document,
            // What a frame shows is a page of its own, which the crawler visits.
            "Document" => return Some(stub_response(StatusCode::OK, "text/html", b"")),
            "Image" => return Some(stub_response(StatusCode::OK, "image/gif", PIXEL)),
            "Stylesheet" => ResourceKind::Style,
            "Script" => ResourceKind::Script,
            _ if self.header("accept") == Some("text/event-stream") => {
                page_load.log().withhold(format!("{}: event streams are not opened", self.request.url));
                return None;
            }
            "XHR" | "Fetch" | "Preflight" => ResourceKind::Data,
            // A worker's script has no type of its own. Nor has an icon, but that accepts only images.
            "Other" if self.request.method == "GET" && self.header("accept") == Some("*/*") => ResourceKind::Script,
            _ => return None,
        };
        page_load.respond(self.request(kind)?).await
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.request.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn request(&self, kind: ResourceKind) -> Option<BrowserRequest> {
        let PausedRequest { url, method, headers, post_data_entries } = &self.request;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let headers = headers
            .iter()
            .filter(|(name, _)| !TRANSPORT.contains(&name.to_ascii_lowercase().as_str()))
            .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
            .collect();
        let parts = post_data_entries.iter().filter_map(|entry| BASE64.decode(entry.get("bytes")?).ok());
        Some(BrowserRequest { url, method: method.parse().ok()?, headers, body: parts.flatten().collect(), kind })
    }

    pub(crate) async fn resume(self, session: &DevToolsSession, response: Option<BrowserResponse>) {
        if let Some(BrowserResponse { status, headers, body }) = response {
            let headers = headers.iter().filter(|(name, _)| !TRANSPORT.contains(&name.as_str()));
            let headers =
                headers.map(|(name, value)| HeaderEntry::new(name.as_str(), String::from_utf8_lossy(value.as_bytes())));
            let fulfil = FulfillRequestParams {
                response_headers: Some(headers.collect()),
                response_phrase: Some(status.canonical_reason().unwrap_or("Unknown").into()),
                body: Some(BASE64.encode(body).into()),
                ..FulfillRequestParams::new(self.request_id.clone(), status.as_u16())
            };
            if session.call(fulfil).await.is_ok() {
                return;
            }
        }
        session.send(FailRequestParams::new(self.request_id, ErrorReason::BlockedByClient));
    }
}
