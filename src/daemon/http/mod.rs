//! The HTTP API and the dashboard. `openapi.json` describes every route here.

mod access;
mod actions;
mod approvals;
mod assets;
mod bugs;
mod metrics;
mod server;
mod sites;
mod token;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sitemend_base::wording::{nearest, shorten};

pub use self::server::ListenConfig;
use self::token::ApiToken;
use crate::site_registry::SiteRegistry;
use crate::watched_site::WatchedSite;

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

struct ApiState {
    sites: Arc<SiteRegistry>,
    token: ApiToken,
}

fn router(app: Arc<ApiState>) -> Router {
    let open = Router::new()
        .route("/", get(assets::page))
        .route("/assets/{file}", get(assets::file))
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route("/api/openapi.json", get(assets::description))
        .route_layer(middleware::from_fn(access::for_anyone));
    let for_local_users = Router::new()
        .route("/metrics", get(metrics::all))
        .route("/api/sites", get(sites::list))
        .route("/api/sites/{site}", get(sites::one))
        .route("/api/sites/{site}/runs", get(sites::runs))
        .route("/api/sites/{site}/proposals", get(sites::proposals))
        .route("/api/sites/{site}/causes", get(bugs::causes))
        .route("/api/sites/{site}/approval", get(approvals::preview))
        .route("/api/sites/{site}/bugs", get(bugs::list))
        .route("/api/sites/{site}/bugs/{id}", get(bugs::one))
        .route("/api/sites/{site}/bugs/{id}/screenshot", get(bugs::screenshot))
        .route("/api/sites/{site}/sweep", post(webhooks::sweep))
        .route_layer(middleware::from_fn_with_state(app.clone(), access::for_local_users));
    let for_owner = Router::new()
        .route("/api/sites/{site}/bugs/{id}/{action}", post(actions::act_on_bug))
        .route("/api/sites/{site}/bulk/{action}", post(actions::act_on_bugs))
        .route("/api/sites/{site}/fix", post(actions::fix))
        .route("/api/sites/{site}/outage/end", post(actions::end_outage))
        .route("/api/sites/{site}/proposals/{id}/close", post(actions::close_proposal))
        .route_layer(middleware::from_fn_with_state(app.clone(), access::for_owner));
    let for_cms = Router::new()
        .route("/api/sites/{site}/check", post(webhooks::check))
        .route("/api/sites/{site}/lint", post(webhooks::lint))
        .route_layer(middleware::from_fn_with_state(app.clone(), access::for_cms));
    open.merge(for_local_users)
        .merge(for_owner)
        .merge(for_cms)
        .fallback(async || ApiError::not_found("there is no such route\nSee /api/openapi.json."))
        .method_not_allowed_fallback(async || {
            ApiError(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method\nSee /api/openapi.json.".into())
        })
        // `access` has read the body by now, within its own limit.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::map_response(access::add_security_headers))
        .with_state(app)
}

/// Why a request got no result. It is sent as `{"error": …}`.
#[derive(Debug)]
struct ApiError(StatusCode, String);

type ApiResult<T = Json<Value>> = Result<T, ApiError>;

impl ApiError {
    fn bad_request(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("{why:#}"))
    }

    fn not_found(why: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, why.into())
    }

    /// The request is sound, and cannot be carried out as things stand.
    fn conflict(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::CONFLICT, format!("{why:#}"))
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(json!({ "error": shorten(&self.1, 2000) }))).into_response()
    }
}

/// A request about one site.
struct SiteRequest {
    site: Arc<WatchedSite>,
    path: BTreeMap<String, String>,
    query: QueryParameters,
}

impl FromRequestParts<Arc<ApiState>> for SiteRequest {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<ApiState>) -> ApiResult<Self> {
        let Path(path) =
            Path::<BTreeMap<String, String>>::from_request_parts(parts, app).await.map_err(ApiError::bad_request)?;
        let name = path.get("site").map_or("", String::as_str);
        let watch = app.sites.get(name).ok_or_else(|| {
            ApiError::not_found(format!(
                "there is no site `{name}`\nIts name is its config's, less .toml. See /api/sites."
            ))
        })?;
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self { site: watch, path, query: QueryParameters(pairs.into_owned().collect()) })
    }
}

impl SiteRequest {
    /// Answers apart, where the ledger may block and a write is finished even if the caller hangs up.
    async fn run_blocking<T: Send + 'static>(
        self,
        work: impl AsyncFnOnce(Self) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        crate::run_blocking(move || async move { Ok(work(self).await) }).await?
    }

    fn id(&self) -> ApiResult<u64> {
        self.path.get("id").and_then(|id| id.parse().ok()).ok_or_else(|| ApiError::bad_request("an id is a number"))
    }

    fn bug_id(&self) -> ApiResult<u64> {
        let id = self.id()?;
        self.site.index()?.get(id).map(|row| row.id).ok_or_else(|| ApiError::not_found(format!("there is no bug {id}")))
    }
}

/// Parameters are taken out as they are understood, and any that is left is refused: a misspelt filter would
/// otherwise choose every bug.
struct QueryParameters(Vec<(String, String)>);

impl QueryParameters {
    fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(given, _)| given == name).map(|(_, value)| value).collect()
    }

    fn one(&mut self, name: &str) -> Option<String> {
        self.all(name).pop()
    }

    fn flag(&mut self, name: &str) -> ApiResult<bool> {
        match self.one(name).map(|value| value.to_ascii_lowercase()).as_deref() {
            None | Some("false" | "0") => Ok(false),
            Some("" | "true" | "1") => Ok(true),
            Some(_) => Err(ApiError::bad_request(format!("`{name}` is true or false"))),
        }
    }

    fn number(&mut self, name: &str) -> ApiResult<Option<usize>> {
        self.one(name)
            .map(|text| text.parse().map_err(|_| ApiError::bad_request(format!("`{name}` is a whole number"))))
            .transpose()
    }

    fn paging(&mut self) -> ApiResult<Paging> {
        let limit = self.number("limit")?.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        Ok(Paging { offset: self.number("offset")?.unwrap_or(0), limit })
    }

    fn finish(&self) -> ApiResult<()> {
        let Some((name, _)) = self.0.first() else { return Ok(()) };
        let known = ["all", "cause", "key", "lane", "limit", "offset", "page", "rule", "status", "target"];
        let near = nearest(name, known).filter(|near| near != name);
        let help = near.map_or("See /api/openapi.json.".into(), |near| format!("Did you mean `{near}`?"));
        Err(ApiError::bad_request(format!("this route has no parameter `{name}`\n{help}")))
    }
}

#[derive(Clone, Copy)]
struct Paging {
    offset: usize,
    limit: usize,
}

impl Paging {
    fn of<T>(self, all: &[T]) -> &[T] {
        let rest = all.get(self.offset..).unwrap_or_default();
        &rest[..rest.len().min(self.limit)]
    }

    /// Adds to `listing` where this page stands among `total`.
    fn describe(self, mut listing: Value, total: usize) -> Json<Value> {
        let next = Some(self.offset.saturating_add(self.limit)).filter(|next| *next < total && self.limit > 0);
        for (name, value) in [("total", Some(total)), ("offset", Some(self.offset)), ("next", next)] {
            listing[name] = value.into();
        }
        Json(listing)
    }
}

/// Whatever its content type says: `curl -d` sends that of a form. No body is an empty object.
fn json_body<T: DeserializeOwned>(body: &[u8], example: &str) -> ApiResult<T> {
    let text =
        str::from_utf8(body).map_err(|_| ApiError::bad_request("the body is not understood: it is not UTF-8"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).map_err(|error| {
        ApiError::bad_request(format!("the body is not understood: {error}\nSend JSON like {example}"))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_route_is_described_and_no_other() {
        let route = regex::Regex::new(r#"\.route\("([^"]+)", (get|post)"#).unwrap();
        let routes = route.captures_iter(include_str!("mod.rs")).map(|found| format!("{} {}", &found[2], &found[1]));
        let routes: BTreeSet<String> = routes.filter(|route| !route.contains("/assets/") && route != "get /").collect();
        let description: serde_json::Value = serde_json::from_str(include_str!("openapi.json")).unwrap();
        let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            ["get", "post"]
                .into_iter()
                .filter(|method| item.get(method).is_some())
                .map(move |method| format!("{method} {path}"))
        });
        assert_eq!(routes, described.collect());
    }
}
