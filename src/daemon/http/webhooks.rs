//! The routes that a CMS or a deploy calls: `sweep`, `check` and `lint`.

use std::collections::BTreeSet;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sitemend_base::site::SiteScope;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_heal::lint::{self, DraftLanguage, DraftSelection, FixMode, GivenDraft, LintOptions};
use sitemend_ledger::MAX_QUEUED_PAGES;
use sitemend_page::name_of;
use sitemend_report::schema::{ReportSchema, variants};
use sitemend_rules::findings::{Report, SCHEMA_VERSION};
use tokio::sync::Semaphore;
use url::Url;
use utoipa::openapi::ObjectBuilder;
use utoipa::{IntoParams, ToSchema};

use super::access::WebhookProof;
use super::extractors::{ApiQuery, NoQuery, SiteRequest, json_body, parse_variant};
use super::{ApiError, ApiResult};

const MAX_ADDRESS_BYTES: usize = 4096;

/// Limits the lints that run at a time, as each takes a core.
static LINT_SLOTS: Semaphore = Semaphore::const_new(4);

#[derive(Serialize, ToSchema)]
pub(super) struct QueuedJson {
    schema: u32,
    queued: &'static str,
}

/// Start a cycle, after any that is running
///
/// A sweep that is running does not count, as it may have passed the page that the caller has changed.
#[utoipa::path(post, path = "/api/sites/{site}/sweep",
    responses((status = ACCEPTED, description = "Queued.", body = QueuedJson)))]
pub(super) async fn sweep(request: SiteRequest, _: ApiQuery<NoQuery>) -> ApiResult<(StatusCode, Json<QueuedJson>)> {
    request.caller.ensure_not_read_only()?;
    request.site.request_sweep();
    Ok((StatusCode::ACCEPTED, Json(QueuedJson { schema: SCHEMA_VERSION, queued: "sweep" })))
}

#[derive(Deserialize, ToSchema)]
struct CheckBody {
    /// Each is a path, or an address on the site.
    #[schema(min_items = 1, max_items = 1000)]
    pages: Option<Vec<String>>,
    /// In place of `pages`: Ghost's webhook for a post or a page. For a page it is named `page`.
    #[serde(alias = "page")]
    #[schema(value_type = Option<Object>)]
    post: Option<serde_json::Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct QueuedCheckJson {
    schema: u32,
    queued: &'static str,
    pages: BTreeSet<String>,
}

/// File the defects of some pages, and heal them if the mode allows
///
/// Never unlinks. 429 if more than 1,000 pages would be waiting.
///
/// The pages, which must be on the site, are read at once, even during a sweep. A check has two passes, each a run:
///
/// 1. Every rule but `dead-link`. Defects are filed, and healed if the mode allows. Its requests keep to the site's
///    rate, but go ahead of a crawl's.
/// 2. The links. Up to four such passes run beside the first, so a slow host delays no repair.
///
/// An accepted page is on disk before the 202, and is checked after a restart if need be. If the start page fails too,
/// nothing is filed. Each page is then tried again after 10 seconds, and twice as long each time; after 9 tries it is
/// left to the next sweep.
///
/// From the 202 on, a dead link on the page is given a known address, but **never unlinked**, whichever run finds it:
/// its author may still correct it. It waits until a sweep finds it again, either a scheduled one at least an hour
/// later, or one that a person asks for after the check.
///
/// A webhook of Ghost's is signed with `webhook-secret`. The signature must be right and under five minutes old. Once
/// there is a `webhook-secret`, an unsigned webhook is refused.
#[utoipa::path(post, path = "/api/sites/{site}/check", request_body = CheckBody,
    security((), ("token" = []), ("webhookSecret" = []), ("ghostSignature" = [])),
    responses((status = ACCEPTED, description = "Queued.", body = QueuedCheckJson)))]
pub(super) async fn check(
    request: SiteRequest,
    _: ApiQuery<NoQuery>,
    Extension(proof): Extension<WebhookProof>,
    body: Bytes,
) -> ApiResult<(StatusCode, Json<QueuedCheckJson>)> {
    // In `heal` mode a check goes on to write.
    request.caller.ensure_not_read_only()?;
    let (config, mut pages) = (request.site.config(), BTreeSet::new());
    for address in addresses_to_check(&body, proof)? {
        let page = page_on_site(&address, &config)?;
        if config.crawl.include.is_empty_or_matches(&page) && !config.crawl.exclude.matches(&page) {
            pages.insert(name_of(&page).to_owned());
        }
    }
    let queue = async move |SiteRequest { site, .. }| {
        if !site.request_check(&pages)? {
            let cause = format!("more than {MAX_QUEUED_PAGES} pages would be waiting");
            let error = ApiError::new(StatusCode::TOO_MANY_REQUESTS, cause);
            return Err(error.help("Try again later, or ask for a sweep."));
        }
        Ok((StatusCode::ACCEPTED, Json(QueuedCheckJson { schema: SCHEMA_VERSION, queued: "check", pages })))
    };
    request.run_blocking(queue).await
}

fn addresses_to_check(body: &[u8], proof: WebhookProof) -> ApiResult<Vec<String>> {
    const EXAMPLE: &str = r#"{"pages": ["/blog/a-post"]}"#;
    let wrong_pages = || {
        ApiError::bad_request(format!("name from 1 to {MAX_QUEUED_PAGES} pages"))
            .help(format!("Send JSON like {EXAMPLE}"))
    };
    let CheckBody { pages, post } = serde_json::from_value(json_body(body, EXAMPLE)?).map_err(|_| wrong_pages())?;
    let Some(post) = post.as_ref().and_then(|post| post.get("current")) else {
        return pages.filter(|pages| (1..=MAX_QUEUED_PAGES).contains(&pages.len())).ok_or_else(wrong_pages);
    };
    if proof.is_missing {
        let error = ApiError::new(StatusCode::UNAUTHORIZED, "this webhook is not signed");
        return Err(error.help("Give it the secret in `[daemon] webhook-secret`."));
    }
    Ok(match post["url"].as_str() {
        Some(url) if post["status"] == "published" => vec![url.into()],
        _ => Vec::new(),
    })
}

/// Accepts a path, or a whole address on the site. Nothing else is ever requested for a caller.
fn page_on_site(given: &str, config: &Config) -> ApiResult<Url> {
    let (scope, url) = (SiteScope::around(config.url()), config.parse_address(given.trim(), "").ok());
    let url = url.filter(|url| given.len() <= MAX_ADDRESS_BYTES && scope.contains(url));
    url.and_then(|url| scope.identity(&url).parse().ok()).ok_or_else(|| {
        let (given, root) = (shorten(given, 200), scope.root());
        ApiError::bad_request(format!("`{given}` is not a page of {root}"))
            .help(format!("Give a path such as {}a-post.", root.path()))
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct LintQuery {
    /// The address that the draft will have.
    url: Option<String>,
    #[param(schema_with = syntaxes)]
    syntax: Option<String>,
    /// Make the safe edits, and report what is left.
    #[serde(default)]
    fix: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LintBody {
    /// The draft. `html` or `markdown` may stand in its place.
    #[serde(alias = "text", alias = "body")]
    content: Option<String>,
    html: Option<String>,
    markdown: Option<String>,
    #[serde(alias = "page")]
    url: Option<String>,
    #[schema(schema_with = syntaxes)]
    syntax: Option<String>,
    #[serde(default)]
    fix: bool,
}

fn syntaxes() -> ObjectBuilder {
    variants::<DraftLanguage>().description(Some("Default: by the content type, else by the content."))
}

#[derive(Serialize, ToSchema)]
pub(super) struct LintJson {
    #[serde(flatten)]
    #[schema(value_type = ReportSchema)]
    report: Report,
    /// With `fix`: the draft after every safe edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    fixed: Option<String>,
}

/// Judge a draft, with no network
///
/// Answers 200 whatever it finds.
///
/// With `fix`, `fixed` is the draft after every safe edit, and the findings are what is left. A draft that is the body
/// itself is decoded as its file would be. If the client closes its connection, the check stops.
#[utoipa::path(post, path = "/api/sites/{site}/lint", params(LintQuery),
    security((), ("token" = []), ("webhookSecret" = [])),
    request_body(content((LintBody = "application/json"), (String = "text/html"), (String = "text/markdown"))),
    responses((status = OK, body = LintJson)))]
pub(super) async fn lint(
    request: SiteRequest,
    ApiQuery(mut query): ApiQuery<LintQuery>,
    headers: HeaderMap,
    body: Bytes,
) -> ApiResult<Json<LintJson>> {
    let (draft, language) = read_draft(&headers, &body, &mut query)?;
    let (config, LintQuery { url, syntax, fix }) = (request.site.config(), query);
    let url = url.map(|url| lint::parse_url_argument(&url, Some(config.url())));
    let drafts = DraftSelection {
        paths: vec!["-".into()],
        stdin: Some(draft),
        url: url.transpose().map_err(ApiError::bad_request)?,
        language: syntax.map(|syntax| parse_variant("syntax", &syntax)).transpose()?.or(language),
        stdin_name: None,
    };
    let slot = LINT_SLOTS.acquire().await;
    let options = LintOptions { fix: if fix { FixMode::Apply } else { FixMode::Off }, ..LintOptions::default() };
    // This future is dropped when the client leaves, and the thread would go on.
    let _stop = options.stop.set_on_drop();
    let run = async move |_: SiteRequest| {
        let _slot = slot;
        let linted = lint::run_on_given(&config, &drafts, &options).map_err(ApiError::bad_request)?;
        Ok(Json(LintJson { report: linted.report, fixed: linted.piped_text.filter(|_| fix) }))
    };
    request.run_blocking(run).await
}

/// Reads a draft that is a field of a JSON body, whose other fields then override `query`. Any other body is the bytes
/// of a source file, which are decoded as that file would be.
fn read_draft(
    headers: &HeaderMap,
    body: &[u8],
    query: &mut LintQuery,
) -> ApiResult<(GivenDraft, Option<DraftLanguage>)> {
    const EXAMPLE: &str = r#"{"content": "<p>…</p>", "url": "/blog/a-post"}, or the draft itself as text/html"#;
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let is_json = kind.contains("json") || !kind.starts_with("text/") && body.trim_ascii_start().starts_with(b"{\"");
    if !is_json {
        let languages = [("html", DraftLanguage::Html), ("markdown", DraftLanguage::Markdown)];
        let named = languages.into_iter().find(|(name, _)| kind.contains(name));
        return Ok((GivenDraft::Bytes(body.into()), named.map(|(_, language)| language)));
    }
    let LintBody { content, html, markdown, url, syntax, fix } = json_body(body, EXAMPLE)?;
    *query = LintQuery { url: url.or(query.url.take()), syntax: syntax.or(query.syntax.take()), fix: fix || query.fix };
    match (content, html, markdown) {
        (Some(text), None, None) => Ok((GivenDraft::Text(text), None)),
        (None, Some(text), None) => Ok((GivenDraft::Text(text), Some(DraftLanguage::Html))),
        (None, None, Some(text)) => Ok((GivenDraft::Text(text), Some(DraftLanguage::Markdown))),
        _ => Err(ApiError::bad_request("give one draft").help(format!("Send JSON like {EXAMPLE}."))),
    }
}
