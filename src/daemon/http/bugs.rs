//! Bugs: chosen by the CLI's filters, and in the CLI's JSON.

use anyhow::Result;
use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clap::ValueEnum;
use serde_json::{Value, json};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_config::Config;
use sitemend_heal::results::BugDetails;
use sitemend_ledger::{Bug, BugFilter};
use sitemend_report::{bugs, diff};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::{ApiError, ApiResult, QueryParameters, SiteRequest};
use crate::screenshots;
use crate::watched_site::WatchedSite;

/// Which bugs and occurrences a request is about. Takes the rest of the query.
pub fn read_filter(query: &mut QueryParameters, config: &Config) -> ApiResult<BugFilter> {
    let mut list = |name| -> Vec<String> {
        query.all(name).iter().flat_map(|list| list.split(',')).map(|one| one.trim().to_owned()).collect()
    };
    let (rules, statuses, lane) = (list("rule"), list("status"), list("lane").pop());
    let pages = query.all("page");
    if pages.iter().any(|page| page.parse::<u64>().is_ok()) {
        return Err(ApiError::bad_request(
            "`page` is a pattern such as /blog/**\nFor paging, use `limit` and `offset`.",
        ));
    }
    if pages.iter().any(|page| page.trim().is_empty()) {
        return Err(ApiError::bad_request("`page` is blank\nSay which bugs with a pattern such as /blog/**."));
    }
    let filter = BugFilter {
        rules: rules.iter().map(|rule| rule.parse().map_err(ApiError::bad_request)).collect::<ApiResult<_>>()?,
        pages: UrlPatterns::new(pages).map_err(ApiError::bad_request)?,
        statuses: statuses.iter().map(|status| one_of("status", status)).collect::<ApiResult<_>>()?,
        lane: lane.map(|lane| one_of("lane", &lane)).transpose()?,
        closed: query.flag("all")?,
        words: BugFilter::words_of(&query.one("q").unwrap_or_default()),
        ..read_occurrence_filter(query, config)?
    };
    query.finish()?;
    Ok(filter)
}

/// The parameters that choose among one bug's occurrences.
pub fn read_occurrence_filter(query: &mut QueryParameters, config: &Config) -> ApiResult<BugFilter> {
    Ok(BugFilter {
        target: query.one("target").map(|target| address(&target, "target", config)).transpose()?,
        cause: query.one("cause"),
        key: query.one("key"),
        site: config.url().to_string(),
        ..BugFilter::default()
    })
}

pub fn one_of<T: ValueEnum>(name: &str, given: &str) -> ApiResult<T> {
    T::from_str(given, true).map_err(|_| {
        let all = T::value_variants().iter().filter_map(|one| Some(one.to_possible_value()?.get_name().to_owned()));
        ApiError::bad_request(format!(
            "there is no {name} `{given}`\nIt is one of: {}.",
            all.collect::<Vec<_>>().join(", ")
        ))
    })
}

pub fn address(text: &str, name: &str, config: &Config) -> ApiResult<url::Url> {
    config.parse_address(text.trim(), &format!("`{name}`")).map_err(ApiError::bad_request)
}

pub fn to_json(watch: &WatchedSite, bugs: impl IntoIterator<Item = Result<Bug>>) -> Result<Value> {
    let entries = bugs.into_iter().map(|bug| BugDetails::read(&watch.ledger, bug?, None));
    Ok(bugs::to_json(&entries.collect::<Result<Vec<_>>>()?))
}

pub async fn list(mut about: SiteRequest) -> ApiResult {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.site.config())?);
    let list = async move |SiteRequest { site: watch, .. }| {
        let ids: Vec<u64> = watch.index()?.matching(&filter).map(|row| row.id).collect();
        Ok(paging.describe(to_json(&watch, paging.of(&ids).iter().map(|id| watch.ledger.bug(*id)))?, ids.len()))
    };
    about.run_blocking(list).await
}

pub async fn causes(mut about: SiteRequest) -> ApiResult {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.site.config())?);
    let list = async move |SiteRequest { site, .. }| {
        let index = site.index()?;
        let (causes, bugs) = (index.causes(&filter), index.matching(&filter).count());
        Ok(paging
            .describe(json!({ "schema": SCHEMA_VERSION, "causes": paging.of(&causes), "bugs": bugs }), causes.len()))
    };
    about.run_blocking(list).await
}

/// As `sitemend bugs show`.
pub async fn one(about: SiteRequest) -> ApiResult {
    let show = async |about: SiteRequest| {
        let (ledger, config) = (&about.site.ledger, about.site.config());
        let bug = ledger.bug(about.bug_id()?)?;
        let entry = BugDetails::read(ledger, bug, Some(&|_| true))?;
        let (bug, proposal) = (&entry.bug, entry.bug.proposal.as_ref());
        // The proposal's diff is the last.
        let written = &entry.diffs[..entry.diffs.len() - usize::from(proposal.is_some())];
        let extras = [
            ("written_lines", json!(written.iter().flat_map(|text| diff::lines(text)).collect::<Vec<_>>())),
            ("proposed_lines", json!(proposal.map(|proposal| diff::lines(&proposal.diff)).unwrap_or_default())),
            ("url", json!(bug.url(config.url()))),
            ("screenshot", screenshots::find(bug, &config).is_some().into()),
            ("undoable", ledger.standing_repairs()?.iter().any(|write| write.bug == bug.id).into()),
        ];
        let mut shown = bugs::to_json(&[entry]);
        extras.into_iter().for_each(|(name, value)| shown["bugs"][0][name] = value);
        Ok(Json(shown))
    };
    about.run_blocking(show).await
}

pub async fn screenshot(about: SiteRequest) -> ApiResult<impl IntoResponse> {
    let read = async |about: SiteRequest| {
        let file = screenshots::find(&about.site.ledger.bug(about.bug_id()?)?, &about.site.config());
        file.and_then(|file| std::fs::read(file).ok()).ok_or_else(|| ApiError::not_found("this bug has no screenshot"))
    };
    Ok(([(CONTENT_TYPE, "image/png")], about.run_blocking(read).await?))
}
