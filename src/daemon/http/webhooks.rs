//! What a CMS or a deploy calls: `sweep`, `check` and `lint`.

use std::collections::BTreeSet;

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_crawl::SiteScope;
use sitemend_heal::lint;
use sitemend_heal::lint::{DraftLanguage, DraftSelection, FixMode, GivenDraft};
use sitemend_ledger::MAX_QUEUED_PAGES;
use sitemend_page::name_of;
use sitemend_rules::findings::SCHEMA_VERSION;
use tokio::sync::Semaphore;
use url::Url;

use super::access::WebhookProof;
use super::bugs::one_of;
use super::{ApiError, ApiResult, SiteRequest, json_body};

const MAX_ADDRESS_BYTES: usize = 4096;
const CHECK_EXAMPLE: &str = r#"{"pages": ["/blog/a-post"]}"#;

/// Each takes a core.
static LINT_SLOTS: Semaphore = Semaphore::const_new(4);

/// A sweep that is running does not count: it may have passed the page that the caller has changed.
pub async fn sweep(about: SiteRequest) -> ApiResult<(StatusCode, Json<Value>)> {
    about.query.finish()?;
    about.site.request_sweep();
    Ok((StatusCode::ACCEPTED, Json(json!({ "schema": SCHEMA_VERSION, "queued": "sweep" }))))
}

pub async fn check(
    about: SiteRequest,
    Extension(vouched): Extension<WebhookProof>,
    body: Bytes,
) -> ApiResult<(StatusCode, Json<Value>)> {
    about.query.finish()?;
    let asked: Value = json_body(&body, CHECK_EXAMPLE)?;
    let from_ghost = asked.get("post").or(asked.get("page")).and_then(|post| post.get("current"));
    let addresses = match (from_ghost, asked["pages"].as_array().filter(|pages| !pages.is_empty())) {
        (Some(_), _) if vouched == WebhookProof::Missing => {
            let why = "this webhook is not signed\nGive it the secret in `[daemon] webhook-secret`.";
            return Err(ApiError(StatusCode::UNAUTHORIZED, why.into()));
        }
        (Some(post), _) => Vec::from_iter(post.get("url").filter(|_| post["status"] == "published")),
        (None, Some(pages)) if pages.len() <= MAX_QUEUED_PAGES => pages.iter().collect(),
        _ => {
            return Err(ApiError::bad_request(format!(
                "name from 1 to {MAX_QUEUED_PAGES} pages\nSend JSON like {CHECK_EXAMPLE}"
            )));
        }
    };
    let config = about.site.config();
    let pages = addresses.into_iter().map(|address| page_on_site(address.as_str().unwrap_or_default(), &config));
    let mut pages: Vec<Url> = pages.collect::<ApiResult<_>>()?;
    pages.retain(|page| config.crawl.include.is_empty_or_matches(page) && !config.crawl.exclude.matches(page));
    let pages: BTreeSet<String> = pages.iter().map(|page| name_of(page).into()).collect();
    let asked = pages.clone();
    if !about.run_blocking(async move |about| Ok(about.site.request_check(&asked)?)).await? {
        let why = format!("more than {MAX_QUEUED_PAGES} pages would be waiting\nTry again later, or ask for a sweep.");
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why));
    }
    Ok((StatusCode::ACCEPTED, Json(json!({ "schema": SCHEMA_VERSION, "queued": "check", "pages": pages }))))
}

/// A path, or a whole address on the site. Nothing else is ever requested for a caller.
fn page_on_site(given: &str, config: &Config) -> ApiResult<Url> {
    let scope = SiteScope::around(config.url());
    let url = config
        .parse_address(given.trim(), "")
        .ok()
        .filter(|url| given.len() <= MAX_ADDRESS_BYTES && scope.contains(url));
    url.and_then(|url| scope.identity(&url).parse().ok()).ok_or_else(|| {
        let (given, root) = (shorten(given, 200), scope.root());
        ApiError::bad_request(format!("`{given}` is not a page of {root}\nGive a path such as {}a-post.", root.path()))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LintBody {
    #[serde(alias = "text", alias = "body")]
    content: Option<String>,
    html: Option<String>,
    markdown: Option<String>,
    #[serde(alias = "page")]
    url: Option<String>,
    syntax: Option<String>,
    #[serde(default)]
    fix: bool,
}

/// The draft is the body itself, or a field of a JSON body.
pub async fn lint(mut about: SiteRequest, headers: HeaderMap, body: Bytes) -> ApiResult {
    const EXAMPLE: &str = r#"{"content": "<p>…</p>", "url": "/blog/a-post"}, or the draft itself as text/html"#;
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let (mut url, mut syntax, mut fix) = (about.query.one("url"), about.query.one("syntax"), about.query.flag("fix")?);
    about.query.finish()?;
    let is_json = kind.contains("json") || !kind.starts_with("text/") && body.trim_ascii_start().starts_with(b"{\"");
    let (draft, language) = if is_json {
        let draft: LintBody = json_body(&body, EXAMPLE)?;
        (url, syntax, fix) = (draft.url.or(url), draft.syntax.or(syntax), draft.fix || fix);
        let (text, language) = match (draft.content, draft.html, draft.markdown) {
            (Some(text), None, None) => (text, None),
            (None, Some(text), None) => (text, Some(DraftLanguage::Html)),
            (None, None, Some(text)) => (text, Some(DraftLanguage::Markdown)),
            _ => return Err(ApiError::bad_request(format!("give one draft\nSend JSON like {EXAMPLE}."))),
        };
        (GivenDraft::Text(text), language)
    } else {
        let named = [("html", DraftLanguage::Html), ("markdown", DraftLanguage::Markdown)].into_iter();
        (
            GivenDraft::Bytes(body.into()),
            named.filter(|(name, _)| kind.contains(name)).map(|(_, language)| language).next(),
        )
    };
    let config = about.site.config();
    let drafts = DraftSelection {
        paths: vec!["-".into()],
        stdin: Some(draft),
        url: url
            .map(|url| lint::parse_url_argument(&url, Some(config.url())))
            .transpose()
            .map_err(ApiError::bad_request)?,
        language: syntax.map(|syntax| one_of("syntax", &syntax)).transpose()?.or(language),
        stdin_name: None,
    };
    let turn = LINT_SLOTS.acquire().await;
    let judge = async move |_: SiteRequest| {
        let _turn = turn;
        let mut linted = lint::run(&config, true, &drafts, if fix { FixMode::Apply } else { FixMode::Off })?;
        if let Some(failure) = linted.failures.first() {
            return Err(ApiError::bad_request(failure));
        }
        let name = drafts.url.as_ref().map_or("draft", name_of);
        linted.report.findings.iter_mut().for_each(|finding| finding.page = name.into());
        let mut report = json!(linted.report);
        if let Some(text) = linted.piped_text.filter(|_| fix) {
            report["fixed"] = text.into();
        }
        Ok(Json(report))
    };
    about.run_blocking(judge).await
}
