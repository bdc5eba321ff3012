//! The route by which an agent reaches a site's MCP tools.

use axum::extract::Request;
use axum::response::Response;
use futures::FutureExt;
use serde::Deserialize;
use sitemend_config::blocking_task::run_blocking_async;
use sitemend_heal::sweep::SweepKind;
use sitemend_mcp::{
    McpServer, ToolAnswer, ToolCall, ToolContext, ToolScope, ToolTarget, WriteAccess, serve_fixer, serve_http,
};
use tracing::info;
use utoipa::IntoParams;

use super::caller::AccessLevel;
use super::extractors::{ApiQuery, SiteRequest};
use crate::watched_site::WatchedSite;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct McpQuery {
    /// Confines the tools to this bug.
    #[param(value_type = u64, required = false)]
    bug: Option<u64>,
}

/// The site's MCP tools, over Streamable HTTP
///
/// It always needs a token. A read-only token gets only the tools that read, and an agent's token opens no other route.
#[utoipa::path(post, path = "/api/sites/{site}/mcp", operation_id = "mcp", params(McpQuery), security(("token" = [])),
    request_body = Object, responses((status = OK, description = "A JSON-RPC message.", body = Object)))]
pub(super) async fn mcp(
    SiteRequest { site, caller, .. }: SiteRequest,
    ApiQuery(McpQuery { bug }): ApiQuery<McpQuery>,
    request: Request,
) -> Response {
    let access = if caller.access == AccessLevel::ReadOnly { WriteAccess::Nothing } else { WriteAccess::Site };
    let scope = ToolScope { bug, access };
    let server = McpServer::new(&site.config(), scope, move |call, _| {
        let (site, token_name) = (site.clone(), caller.token_name.clone());
        run_blocking_async(async move || {
            let revision = site.ledger.revision();
            let answered = answer(&site, scope, call).await;
            if site.ledger.revision() != revision {
                info!(event = "an agent acted", site = site.name, token_name);
                site.after_ledger_change()?;
            }
            answered
        })
    });
    serve_http(server, request).await
}

async fn answer(watched: &WatchedSite, scope: ToolScope, call: ToolCall) -> anyhow::Result<ToolAnswer> {
    let site = watched.recent_site().await?;
    let sweep = || watched.sweep(&site, &SweepKind::Scheduled, watched.stop.clone()).boxed_local();
    let target = ToolTarget::Store { sweep: &sweep, tool_server: serve_fixer };
    ToolContext::new(&site, &watched.ledger, scope, target, watched.stop.clone())?.answer(call).await
}
