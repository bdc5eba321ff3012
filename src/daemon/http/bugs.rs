//! Bugs: chosen by the CLI's filters, and in the CLI's JSON.

use anyhow::Result;
use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::{About, Answer, Problem, Query};
use crate::config::Config;
use crate::config::patterns::Patterns;
use crate::daemon::index::{self, Index, Row};
use crate::daemon::screenshots;
use crate::daemon::watch::Watch;
use crate::findings::SCHEMA;
use crate::ledger::{Bug, Filter};
use crate::report::bugs::{self, Entry};

/// Which bugs a request is about.
pub struct Choice {
    pub filter: Filter,
    /// Exactly as `causes` gives it.
    cause: Option<String>,
    /// Each must be in the bug's page, rule or cause.
    words: Vec<String>,
    /// Whether it has `all=true`, or a filter that is not blank.
    pub is_stated: bool,
}

impl Choice {
    /// Takes the rest of the query.
    pub fn read(query: &mut Query, config: &Config) -> Answer<Self> {
        let mut list = |name| -> Vec<String> {
            query.all(name).iter().flat_map(|list| list.split(',')).map(|one| one.trim().to_owned()).collect()
        };
        let (rules, statuses, lane) = (list("rule"), list("status"), list("lane").pop());
        let pages = query.all("page");
        let has_page = pages.iter().any(|page| !page.trim().is_empty());
        let (target, cause) = (query.one("target"), query.one("cause"));
        if pages.iter().any(|page| page.parse::<u64>().is_ok()) {
            return Err(Problem::bad("`page` is a pattern such as /blog/**\nFor paging, use `limit` and `offset`."));
        }
        let filter = Filter {
            ids: Vec::new(),
            rules: rules.iter().map(|rule| rule.parse().map_err(Problem::bad)).collect::<Answer<_>>()?,
            pages: Patterns::new(pages).map_err(Problem::bad)?,
            target: target.as_ref().map(|target| address(target, "target", config)).transpose()?,
            statuses: statuses.iter().map(|status| one_of("status", status)).collect::<Answer<_>>()?,
            lane: lane.map(|lane| one_of("lane", &lane)).transpose()?,
            closed: query.flag("all")?,
        };
        let words: Vec<String> =
            query.one("q").unwrap_or_default().to_lowercase().split_whitespace().take(20).map(String::from).collect();
        query.finish()?;
        let has_text = [&target, &cause].into_iter().flatten().any(|text| !text.trim().is_empty());
        let has_list = !(filter.rules.is_empty() && filter.statuses.is_empty() && words.is_empty());
        let is_stated = filter.closed || filter.lane.is_some() || has_page || has_text || has_list;
        Ok(Self { filter, cause, words, is_stated })
    }

    /// Oldest first.
    pub fn rows<'i>(&self, index: &'i Index) -> Vec<&'i Row> {
        let Self { filter, cause, words, .. } = self;
        let target = filter.target.as_ref().map(|target| index::hash(target.as_str()));
        let has_words = |row: &Row| {
            let text = [&*row.page, row.rule.as_str(), &*row.cause].join(" ").to_lowercase();
            words.iter().all(|word| text.contains(word) || word.trim_start_matches('#').parse() == Ok(row.id))
        };
        let is_chosen = |row: &&Row| {
            filter.matches_heading(row.status, &row.rule, &row.page, row.lane)
                && target.is_none_or(|target| row.targets.contains(&target))
                && cause.as_ref().is_none_or(|cause| **cause == *row.cause)
                && (words.is_empty() || has_words(row))
        };
        index.rows().filter(is_chosen).collect()
    }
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
    let (paging, choice) = (about.query.paging()?, Choice::read(&mut about.query, &about.watch.config())?);
    let list = async move |About { watch, .. }| {
        let ids: Vec<u64> = choice.rows(&*watch.index()?).iter().map(|row| row.id).collect();
        Ok(paging.describe(to_json(&watch, paging.of(&ids).iter().map(|id| watch.ledger.bug(*id)))?, ids.len()))
    };
    about.answer(list).await
}

pub async fn causes(mut about: About) -> Answer {
    let (paging, choice) = (about.query.paging()?, Choice::read(&mut about.query, &about.watch.config())?);
    let list = async move |About { watch, .. }| {
        let index = watch.index()?;
        let rows = choice.rows(&index);
        let causes = index::causes(rows.iter().copied());
        Ok(paging.describe(json!({ "schema": SCHEMA, "causes": paging.of(&causes), "bugs": rows.len() }), causes.len()))
    };
    about.answer(list).await
}

/// As `sitemend bugs show`.
pub async fn one(about: About) -> Answer {
    let show = async |about: About| {
        let (ledger, config) = (&about.watch.ledger, about.watch.config());
        let bug = ledger.bug(about.bug_id()?)?;
        let extras = [
            ("url", json!(bug.url(config.url()))),
            ("screenshot", screenshots::of(&bug, &config).is_some().into()),
            ("undoable", ledger.standing_repairs()?.iter().any(|write| write.bug == bug.id).into()),
        ];
        let mut shown = bugs::to_json(&[Entry::read(ledger, bug, Some(&|_| true))?]);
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
