//! The HTTP API and the dashboard's files.
//!
//! A handler's `#[utoipa::path]` gives both its route and its entry in the OpenAPI description, where its doc comment
//! is the summary. To add one, list it in [`ApiRoutes`] under those who may call it.

mod access;
mod actions;
mod approvals;
mod assets;
mod bugs;
mod caller;
mod candidates;
mod changes;
mod decisions;
mod error;
mod extractors;
mod filters;
mod mcp;
mod metrics;
mod openapi;
mod post_lint;
mod server;
mod sites;
mod things_to_fix;
mod token;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use sitemend_config::blocking_task::run_blocking_async;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::error::{ApiError, ApiResult, SEE_DESCRIPTION};
pub use self::server::ListenConfig;
use self::token::ApiToken;
use crate::site_registry::SiteRegistry;

struct ApiState {
    sites: Arc<SiteRegistry>,
    token: ApiToken,
}

/// The routes, by the guard in [`access`] that they are behind.
struct ApiRoutes {
    for_anyone: OpenApiRouter<Arc<ApiState>>,
    for_readers: OpenApiRouter<Arc<ApiState>>,
    for_deciders: OpenApiRouter<Arc<ApiState>>,
    for_cms: OpenApiRouter<Arc<ApiState>>,
    for_agents: OpenApiRouter<Arc<ApiState>>,
}

fn api_routes() -> ApiRoutes {
    ApiRoutes {
        for_anyone: OpenApiRouter::default()
            .route("/", get(assets::page))
            .route("/assets/{file}", get(assets::file))
            .routes(routes!(metrics::health))
            .routes(routes!(openapi::description)),
        for_readers: OpenApiRouter::default()
            .routes(routes!(metrics::metrics))
            .routes(routes!(sites::list_sites))
            .routes(routes!(sites::get_site))
            .routes(routes!(sites::list_runs))
            .routes(routes!(sites::list_proposals))
            .routes(routes!(bugs::list_bugs))
            .routes(routes!(bugs::list_causes))
            .routes(routes!(bugs::get_bug))
            .routes(routes!(bugs::get_screenshot))
            .routes(routes!(approvals::preview_approval))
            .routes(routes!(candidates::list_candidates))
            .routes(routes!(decisions::list_decisions))
            .routes(routes!(things_to_fix::list_things_to_fix))
            .routes(routes!(changes::list_changes))
            .routes(routes!(webhooks::sweep))
            .route_layer(from_fn(on_blocking_thread)),
        for_deciders: OpenApiRouter::default()
            .routes(routes!(actions::act_on_bug))
            .routes(routes!(actions::act_on_bugs))
            .routes(routes!(actions::fix_link))
            .routes(routes!(candidates::accept_candidate))
            .routes(routes!(changes::undo_change))
            .routes(routes!(changes::undo_changes))
            .routes(routes!(actions::end_outage))
            .routes(routes!(actions::close_proposal)),
        for_cms: OpenApiRouter::default()
            .routes(routes!(webhooks::check))
            .routes(routes!(webhooks::lint))
            .routes(routes!(post_lint::lint_post)),
        for_agents: OpenApiRouter::default().routes(routes!(mcp::mcp)),
    }
}

/// Runs a handler on a thread where the ledger may block. One whose future is not `Send` cannot be moved there, and
/// uses [`extractors::SiteRequest::run_blocking`] instead.
async fn on_blocking_thread(request: Request, next: Next) -> ApiResult<Response> {
    Ok(run_blocking_async(async move || Ok(next.run(request).await)).await?)
}

fn router(state: Arc<ApiState>) -> Router {
    let ApiRoutes { for_anyone, for_readers, for_deciders, for_cms, for_agents } = api_routes();
    let guarded = for_anyone
        .route_layer(from_fn(access::for_anyone))
        .merge(for_readers.route_layer(from_fn_with_state(state.clone(), access::for_readers)))
        .merge(for_deciders.route_layer(from_fn_with_state(state.clone(), access::for_deciders)))
        .merge(for_cms.route_layer(from_fn_with_state(state.clone(), access::for_cms)))
        .merge(for_agents.route_layer(from_fn_with_state(state.clone(), access::for_agents)));
    Router::from(guarded)
        .fallback(async || ApiError::not_found("there is no such route").help(SEE_DESCRIPTION))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method").help(SEE_DESCRIPTION)
        })
        // `access` has read the body by now, within its own limit.
        .layer(DefaultBodyLimit::disable())
        .layer(map_response(access::add_security_headers))
        .with_state(state)
}
