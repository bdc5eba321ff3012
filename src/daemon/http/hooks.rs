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
use sitemend_crawl::Scope;
use sitemend_heal::lint;
use sitemend_heal::lint::{Drafts, Edits, Language};
use sitemend_ledger::MOST_WAITING;
use sitemend_page::{charset, name_of};
use sitemend_rules::findings::SCHEMA;
use tokio::sync::Semaphore;
use url::Url;

use super::access::Vouched;
use super::bugs::one_of;
use super::{About, Answer, Problem, json_body};

const MAX_ADDRESS_BYTES: usize = 4096;
const CHECK_EXAMPLE: &str = r#"{"pages": ["/blog/a-post"]}"#;

/// Each takes a core.
static LINTS: Semaphore = Semaphore::const_new(4);

/// A sweep that is running does not count: it may have passed the page that the caller has changed.
pub async fn sweep(about: About) -> Answer<(StatusCode, Json<Value>)> {
    about.query.finish()?;
    about.watch.ask_for_sweep();
    Ok((StatusCode::ACCEPTED, Json(json!({ "schema": SCHEMA, "queued": "sweep" }))))
}

pub async fn check(
    about: About,
    Extension(vouched): Extension<Vouched>,
    body: Bytes,
) -> Answer<(StatusCode, Json<Value>)> {
    about.query.finish()?;
    let asked: Value = json_body(&body, CHECK_EXAMPLE)?;
    let from_ghost = asked.get("post").or(asked.get("page")).and_then(|post| post.get("current"));
    let addresses = match (from_ghost, asked["pages"].as_array().filter(|pages| !pages.is_empty())) {
        (Some(_), _) if vouched == Vouched::No => {
            let why = "this webhook is not signed\nGive it the secret in `[daemon] webhook-secret`.";
            return Err(Problem(StatusCode::UNAUTHORIZED, why.into()));
        }
        (Some(post), _) => Vec::from_iter(post.get("url").filter(|_| post["status"] == "published")),
        (None, Some(pages)) if pages.len() <= MOST_WAITING => pages.iter().collect(),
        _ => return Err(Problem::bad(format!("name from 1 to {MOST_WAITING} pages\nSend JSON like {CHECK_EXAMPLE}"))),
    };
    let config = about.watch.config();
    let pages = addresses.into_iter().map(|address| page_on_site(address.as_str().unwrap_or_default(), &config));
    let mut pages: Vec<Url> = pages.collect::<Answer<_>>()?;
    pages.retain(|page| config.crawl.include.admits(page) && !config.crawl.exclude.matches(page));
    let pages: BTreeSet<String> = pages.iter().map(|page| name_of(page).into()).collect();
    let asked = pages.clone();
    if !about.answer(async move |about| Ok(about.watch.ask_for_check(&asked)?)).await? {
        let why = format!("more than {MOST_WAITING} pages would be waiting\nTry again later, or ask for a sweep.");
        return Err(Problem(StatusCode::TOO_MANY_REQUESTS, why));
    }
    Ok((StatusCode::ACCEPTED, Json(json!({ "schema": SCHEMA, "queued": "check", "pages": pages }))))
}

/// A path, or a whole address on the site. Nothing else is ever requested for a caller.
fn page_on_site(given: &str, config: &Config) -> Answer<Url> {
    let scope = Scope::around(config.url());
    let url =
        config.address(given.trim(), "").ok().filter(|url| given.len() <= MAX_ADDRESS_BYTES && scope.contains(url));
    url.and_then(|url| scope.identity(&url).parse().ok()).ok_or_else(|| {
        let (given, root) = (shorten(given, 200), scope.root());
        Problem::bad(format!("`{given}` is not a page of {root}\nGive a path such as {}a-post.", root.path()))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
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
pub async fn lint(mut about: About, headers: HeaderMap, body: Bytes) -> Answer {
    const EXAMPLE: &str = r#"{"content": "<p>…</p>", "url": "/blog/a-post"}, or the draft itself as text/html"#;
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let (mut url, mut syntax, mut fix) = (about.query.one("url"), about.query.one("syntax"), about.query.flag("fix")?);
    about.query.finish()?;
    let is_json = kind.contains("json") || !kind.starts_with("text/") && body.trim_ascii_start().starts_with(b"{\"");
    let (bytes, language) = if is_json {
        let draft: Draft = json_body(&body, EXAMPLE)?;
        (url, syntax, fix) = (draft.url.or(url), draft.syntax.or(syntax), draft.fix || fix);
        let (text, language) = match (draft.content, draft.html, draft.markdown) {
            (Some(text), None, None) => (text, None),
            (None, Some(text), None) => (text, Some(Language::Html)),
            (None, None, Some(text)) => (text, Some(Language::Markdown)),
            _ => return Err(Problem::bad(format!("give one draft\nSend JSON like {EXAMPLE}."))),
        };
        // JSON is Unicode, whatever a `<meta>` in the draft says.
        let has_meta =
            !text.is_ascii() && !text.starts_with('\u{feff}') && text.to_ascii_lowercase().contains("charset");
        (format!("{}{text}", if has_meta { "\u{feff}" } else { "" }).into_bytes(), language)
    } else {
        let named = [("html", Language::Html), ("markdown", Language::Markdown)].into_iter();
        (body.to_vec(), named.filter(|(name, _)| kind.contains(name)).map(|(_, language)| language).next())
    };
    let config = about.watch.config();
    let drafts = Drafts {
        paths: vec!["-".into()],
        stdin: Some(bytes),
        url: url.map(|url| lint::address(&url, Some(config.url()))).transpose().map_err(Problem::bad)?,
        language: syntax.map(|syntax| one_of("syntax", &syntax)).transpose()?.or(language),
        stdin_name: None,
    };
    let turn = LINTS.acquire().await;
    let judge = async move |_: About| {
        let _turn = turn;
        let mut linted = lint::run(&config, true, &drafts, if fix { Edits::Make } else { Edits::None })?;
        if let Some(failure) = linted.failures.first() {
            return Err(Problem::bad(failure));
        }
        let name = drafts.url.as_ref().map_or("draft", name_of);
        linted.report.findings.iter_mut().for_each(|finding| finding.page = name.into());
        let mut report = json!(linted.report);
        if let Some(piped) = linted.piped.filter(|_| fix) {
            report["fixed"] = charset::decode_html_file(&piped).text.into();
        }
        Ok(Json(report))
    };
    about.answer(judge).await
}
