//! Carries one message over HTTP. No session is kept, so a token that is revoked stops working at once.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::MAX_MESSAGE_BYTES;
use crate::server::McpServer;

/// Answers a request whose token and origin the caller has checked.
pub async fn serve_http(server: McpServer, request: Request) -> Response {
    let settings = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), settings);
    service.handle(request).await.map(Body::new)
}
