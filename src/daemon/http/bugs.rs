//! Bugs: chosen by the CLI's filters, and in the CLI's JSON.

use anyhow::Result;
use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clap::ValueEnum;
use serde_json::{Value, json};
use sitemend_base::settings::patterns::Patterns;
use sitemend_config::Config;
use sitemend_heal::results::Entry;
use sitemend_ledger::{Bug, Filter};
use sitemend_report::{bugs, diff};
use sitemend_rules::findings::SCHEMA;

use super::{About, Answer, Problem, Query};
use crate::screenshots;
use crate::watch::Watch;

/// Which bugs and occurrences a request is about. Takes the rest of the query.
pub fn read_filter(query: &mut Query, config: &Config) -> Answer<Filter> {
    let mut list = |name| -> Vec<String> {
        query.all(name).iter().flat_map(|list| list.split(',')).map(|one| one.trim().to_owned()).collect()
    };
    let (rules, statuses, lane) = (list("rule"), list("status"), list("lane").pop());
    let pages = query.all("page");
    if pages.iter().any(|page| page.parse::<u64>().is_ok()) {
        return Err(Problem::bad("`page` is a pattern such as /blog/**\nFor paging, use `limit` and `offset`."));
    }
    if pages.iter().any(|page| page.trim().is_empty()) {
        return Err(Problem::bad("`page` is blank\nSay which bugs with a pattern such as /blog/**."));
    }
    let filter = Filter {
        rules: rules.iter().map(|rule| rule.parse().map_err(Problem::bad)).collect::<Answer<_>>()?,
        pages: Patterns::new(pages).map_err(Problem::bad)?,
        statuses: statuses.iter().map(|status| one_of("status", status)).collect::<Answer<_>>()?,
        lane: lane.map(|lane| one_of("lane", &lane)).transpose()?,
        closed: query.flag("all")?,
        words: Filter::words_of(&query.one("q").unwrap_or_default()),
        ..read_occurrence_filter(query, config)?
    };
    query.finish()?;
    Ok(filter)
}

/// The parameters that choose among one bug's occurrences.
pub fn read_occurrence_filter(query: &mut Query, config: &Config) -> Answer<Filter> {
    Ok(Filter {
        target: query.one("target").map(|target| address(&target, "target", config)).transpose()?,
        cause: query.one("cause"),
        key: query.one("key"),
        site: config.url().to_string(),
        ..Filter::default()
    })
}

pub fn one_of<T: ValueEnum>(name: &str, given: &str) -> Answer<T> {
    T::from_str(given, true).map_err(|_| {
        let all = T::value_variants().iter().filter_map(|one| Some(one.to_possible_value()?.get_name().to_owned()));
        Problem::bad(format!("there is no {name} `{given}`\nIt is one of: {}.", all.collect::<Vec<_>>().join(", ")))
    })
}

pub fn address(text: &str, name: &str, config: &Config) -> Answer<url::Url> {
    config.address(text.trim(), &format!("`{name}`")).map_err(Problem::bad)
}

pub fn to_json(watch: &Watch, bugs: impl IntoIterator<Item = Result<Bug>>) -> Result<Value> {
    let entries = bugs.into_iter().map(|bug| Entry::read(&watch.ledger, bug?, None));
    Ok(bugs::to_json(&entries.collect::<Result<Vec<_>>>()?))
}

pub async fn list(mut about: About) -> Answer {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.watch.config())?);
    let list = async move |About { watch, .. }| {
        let ids: Vec<u64> = watch.index()?.matching(&filter).map(|row| row.id).collect();
        Ok(paging.describe(to_json(&watch, paging.of(&ids).iter().map(|id| watch.ledger.bug(*id)))?, ids.len()))
    };
    about.answer(list).await
}

pub async fn causes(mut about: About) -> Answer {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.watch.config())?);
    let list = async move |About { watch, .. }| {
        let index = watch.index()?;
        let (causes, bugs) = (index.causes(&filter), index.matching(&filter).count());
        Ok(paging.describe(json!({ "schema": SCHEMA, "causes": paging.of(&causes), "bugs": bugs }), causes.len()))
    };
    about.answer(list).await
}

/// As `sitemend bugs show`.
pub async fn one(about: About) -> Answer {
    let show = async |about: About| {
        let (ledger, config) = (&about.watch.ledger, about.watch.config());
        let bug = ledger.bug(about.bug_id()?)?;
        let entry = Entry::read(ledger, bug, Some(&|_| true))?;
        let (bug, proposal) = (&entry.bug, entry.bug.proposal.as_ref());
        // The proposal's diff is the last.
        let written = &entry.diffs[..entry.diffs.len() - usize::from(proposal.is_some())];
        let extras = [
            ("written_lines", json!(written.iter().flat_map(|text| diff::lines(text)).collect::<Vec<_>>())),
            ("proposed_lines", json!(proposal.map(|proposal| diff::lines(&proposal.diff)).unwrap_or_default())),
            ("url", json!(bug.url(config.url()))),
            ("screenshot", screenshots::of(bug, &config).is_some().into()),
            ("undoable", ledger.standing_repairs()?.iter().any(|write| write.bug == bug.id).into()),
        ];
        let mut shown = bugs::to_json(&[entry]);
        extras.into_iter().for_each(|(name, value)| shown["bugs"][0][name] = value);
        Ok(Json(shown))
    };
    about.answer(show).await
}

pub async fn screenshot(about: About) -> Answer<impl IntoResponse> {
    let read = async |about: About| {
        let file = screenshots::of(&about.watch.ledger.bug(about.bug_id()?)?, &about.watch.config());
        file.and_then(|file| std::fs::read(file).ok()).ok_or_else(|| Problem::missing("this bug has no screenshot"))
    };
    Ok(([(CONTENT_TYPE, "image/png")], about.answer(read).await?))
}
