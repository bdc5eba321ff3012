//! The route by which the WordPress plugin has a post judged before it is published.
//!
//! The daemon requests each link to the site that the last sweep did not see, and calls it dead only if the site says
//! so twice. So a new page, category or upload is not dead, and neither is an address that redirects. A correction gets
//! a button only if it answers 200 at that moment.
//!
//! A post may link to itself, and to a post that is scheduled before it. A link to a draft or a private post is an
//! error. The finding names that post only to a user who may read it, and a correction that leads to it is hidden from
//! the others.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use bytes::Bytes;
use futures::{StreamExt, stream};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_audit::{LinkVerdict, Site};
use sitemend_crawl::with_priority;
use sitemend_heal::lint::post::{PostFields, PostFinding, PostReview};
use sitemend_heal::prevention::record_publish_guard;
use sitemend_rules::findings::SCHEMA_VERSION;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tracing::warn;
use url::Url;
use utoipa::ToSchema;

use super::extractors::{ApiQuery, NoQuery, SiteRequest, json_body};
use super::{ApiError, ApiResult};

/// This leaves the answer time to reach a caller who waits 2 seconds.
const USUAL_WAIT_MS: u64 = 1_700;
const LONGEST_WAIT_MS: u64 = 10_000;
const MAX_FIELDS: usize = 16;
const MAX_FINDINGS: usize = 100;
const MAX_QUESTIONS: usize = 100;
/// A dead address takes two requests. With more begun at once, the site's rate would let none be confirmed in time.
const QUESTIONS_AT_A_TIME: usize = 6;

/// Limits the posts that are parsed at a time, as each takes a core.
static REVIEW_SLOTS: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize, ToSchema)]
struct PostBody {
    /// The address that the post will have. Only its path and query count.
    url: String,
    /// The post's texts by name, in WordPress's HTML. `content` is its body.
    #[schema(value_type = Object)]
    fields: PostFields,
    /// The same texts as readers have them now, for a post that is published already.
    #[serde(default)]
    #[schema(value_type = Object)]
    published: PostFields,
    /// Whether the CMS refuses to publish a post with errors. Prevention then counts those rules as covered.
    refuses_errors: Option<bool>,
    /// For how long the site may be asked about links. Default: 1700.
    #[schema(maximum = 10_000)]
    wait_ms: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct PostLintJson {
    schema: u32,
    /// At most 100. New errors come first.
    findings: Vec<PostFindingJson>,
    /// The links that the last sweep did not see, and that the site gave no clear answer for in time.
    unverified: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct PostFindingJson {
    field: String,
    rule: String,
    severity: String,
    key: String,
    /// The address or the text, as its author wrote it.
    found: String,
    /// The link's words, or the text around the defect.
    context: String,
    count: usize,
    message: String,
    /// The address that the site has called dead.
    dead_target: Option<String>,
    /// What should stand there, or what to do.
    fix: Option<String>,
    hint: Option<String>,
    /// The page of the site that `fix` or `hint` names.
    leads_to: Option<String>,
    /// Whether `published` has the defect too.
    old: bool,
    /// The safe repair, in the order of the text. It is empty if there is none.
    edits: Vec<PostEditJson>,
}

/// Replaces a range of the field's UTF-8 bytes.
#[derive(Serialize, ToSchema)]
struct PostEditJson {
    start: usize,
    end: usize,
    text: String,
}

impl From<PostFinding> for PostFindingJson {
    fn from(finding: PostFinding) -> Self {
        let edits = finding.edits.into_iter();
        Self {
            field: finding.field,
            rule: finding.rule.into(),
            severity: finding.severity.to_string(),
            key: finding.key,
            found: finding.found,
            context: finding.context,
            count: finding.count,
            message: finding.message,
            dead_target: finding.suspect.map(String::from),
            fix: finding.fix,
            hint: finding.hint,
            leads_to: finding.leads_to.map(String::from),
            old: finding.is_old,
            edits: edits
                .map(|edit| PostEditJson { start: edit.span.start, end: edit.span.end, text: edit.text })
                .collect(),
        }
    }
}

/// Judge a WordPress post that is about to be published
///
/// Asks the site about each of its links that the last sweep did not see. Answers 200 whatever it finds.
///
/// `wait_ms` is 10,000 at most. `refuses_errors` is not remembered from a read-only token.
#[utoipa::path(post, path = "/api/sites/{site}/lint/post", request_body = PostBody,
    security((), ("token" = []), ("webhookSecret" = [])),
    responses((status = OK, body = PostLintJson)))]
pub(super) async fn lint_post(
    request: SiteRequest,
    _: ApiQuery<NoQuery>,
    body: Bytes,
) -> ApiResult<Json<PostLintJson>> {
    const EXAMPLE: &str = r#"{"url": "/blog/a-post/", "fields": {"title": "…", "content": "<p>…</p>"}}"#;
    let started = Instant::now();
    let PostBody { url, fields, published, refuses_errors, wait_ms } = json_body(&body, EXAMPLE)?;
    if fields.len().max(published.len()) > MAX_FIELDS {
        return Err(ApiError::bad_request(format!("a post has at most {MAX_FIELDS} fields")));
    }
    let deadline = started + Duration::from_millis(wait_ms.unwrap_or(USUAL_WAIT_MS).min(LONGEST_WAIT_MS));
    let site: Arc<Site> = request.site.setup().site;
    let url = address_on_site(&url, site.config.url())?;
    let refuses_errors = refuses_errors.filter(|_| request.caller.ensure_not_read_only().is_ok());
    let slot = REVIEW_SLOTS.acquire().await;
    let run = async move |request: SiteRequest| {
        if let Some(Err(error)) = refuses_errors.map(|is_on| record_publish_guard(&site.config, is_on)) {
            warn!(event = "setting not stored", site = request.site.name, "{error:#}");
        }
        let review = PostReview::begin(&site.config, &site.rules, &url, &fields, &published)?;
        drop(slot);
        // While the site is not healthy, every address may look dead.
        let is_unhealthy = request.site.state().outage.as_ref().is_some_and(|outage| outage.reason.is_some());
        let questions = if is_unhealthy { Vec::new() } else { review.questions() };
        let verdict = review.conclude(&with_priority(true, ask_site(&site, questions, deadline)).await);
        Ok(Json(PostLintJson {
            schema: SCHEMA_VERSION,
            findings: verdict.findings.into_iter().take(MAX_FINDINGS).map(PostFindingJson::from).collect(),
            unverified: verdict.unverified.into_iter().map(String::from).collect(),
        }))
    };
    request.run_blocking(run).await
}

/// Puts the address on the config's host, as WordPress may know itself by another.
fn address_on_site(given: &str, site: &Url) -> ApiResult<Url> {
    let given = site.join(given.trim()).ok().filter(|url| url.has_host());
    let given =
        given.ok_or_else(|| ApiError::bad_request("`url` is no address").help("Give a path such as /a-post/."))?;
    let mut url = site.clone();
    url.set_path(given.path());
    url.set_query(given.query());
    Ok(url)
}

/// Returns the answers that have come by the deadline. The requests keep to the crawl's limits and robots.txt.
async fn ask_site(site: &Site, questions: Vec<Url>, deadline: Instant) -> FxHashMap<Url, LinkVerdict> {
    let ask = |url: Url| async move {
        let verdict = site.check_link(&url).await;
        (url, verdict)
    };
    let answers = stream::iter(questions).take(MAX_QUESTIONS).map(ask).buffer_unordered(QUESTIONS_AT_A_TIME);
    answers.take_until(tokio::time::sleep_until(deadline)).collect().await
}
