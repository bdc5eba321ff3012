//! Asks the sources of truth that counters and stamps are compared with. The answers become facts.

mod sql;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde_json::Value;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_config::process::ToCommand;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, process};
use sitemend_page::charset;
use sitemend_rules::settings::source_of_truth::SourceOfTruth;
use sitemend_rules::{RuleSet, Slug};
use tokio::sync::Mutex;
use url::Url;

/// An answer is compared only with pages read at about the same time, as the truth may move during a crawl.
const ANSWER_LIFETIME: Duration = Duration::from_secs(5);
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 4096;

pub type SourceValue = Result<String, String>;

pub struct SourcesOfTruth {
    config: Config,
    sources: Vec<(UrlPatterns, SourceOfTruth)>,
    /// By the source's key: the last answer, and when it goes stale.
    last: FxHashMap<String, Mutex<Option<(Instant, SourceValue)>>>,
}

impl SourcesOfTruth {
    pub fn new(config: &Config, rules: &RuleSet) -> Self {
        let counters = config.counters.iter().map(|counter| (Slug::CounterSanity, &counter.pages, &counter.equals));
        let stamps = config.freshness.iter().map(|promise| (Slug::Freshness, &promise.pages, &promise.equals));
        let sources: Vec<(UrlPatterns, SourceOfTruth)> =
            (counters.chain(stamps).filter(|(rule, ..)| rules.get(rule).is_some()))
                .filter_map(|(_, pages, source)| Some((pages.clone(), source.clone()?)))
                .filter(|(_, source)| !matches!(source, SourceOfTruth::Count(_)))
                .collect();
        let last = sources.iter().map(|(_, source)| (source.key(), Mutex::default())).collect();
        Self { config: config.clone(), sources, last }
    }

    /// What the rules need to judge this page. `get` fetches through the crawler's gate.
    pub async fn read_for<Got>(&self, page: &Url, get: impl Fn(Url) -> Got) -> FxHashMap<String, SourceValue>
    where
        Got: Future<Output = Result<Bytes, String>>,
    {
        let mut readings = FxHashMap::default();
        for (pages, source) in &self.sources {
            if !pages.is_empty_or_matches(page) {
                continue;
            }
            let key = source.key();
            let mut last = self.last[&key].lock().await;
            let reading = match last.clone().filter(|(stale, _)| Instant::now() < *stale) {
                Some((_, reading)) => reading,
                None => {
                    let reading =
                        self.ask(source, &get).await.map_err(|error| format!("{error:#}").replace('\n', ". "));
                    let lasts = if reading.is_ok() { ANSWER_LIFETIME } else { FAILURE_LIFETIME };
                    last.insert((Instant::now() + lasts, reading)).1.clone()
                }
            };
            readings.insert(key, reading);
        }
        readings
    }

    async fn ask<Got>(&self, source: &SourceOfTruth, get: &impl Fn(Url) -> Got) -> Result<String>
    where
        Got: Future<Output = Result<Bytes, String>>,
    {
        let (folder, limit) = (&self.config.folder, self.config.crawl.timeout);
        let answer = match source {
            SourceOfTruth::Count(_) => bail!("a count is made on the page"),
            SourceOfTruth::Http { address, pointer } => {
                let body = get(self.config.url().join(address)?).await.map_err(|why| anyhow!(why))?;
                value_at_pointer(&charset::decode_plain(&body).text, pointer)?
            }
            SourceOfTruth::Command(command) => {
                let done = process::run(command.command_with_secrets_in(folder), None, limit.0).await?;
                // Its output is not quoted: it may hold a secret.
                anyhow::ensure!(done.status.success(), "it ended with {}", done.status);
                done.stdout.trim_start_matches('\u{feff}').into()
            }
            SourceOfTruth::Sql { query, database } => {
                let database = database.read(folder, "database").await?;
                let asked = tokio::time::timeout(limit.0, sql::first_value(database.expose(), query, folder));
                asked.await.map_err(|_| anyhow!("the query took longer than {limit}"))??
            }
        };
        anyhow::ensure!(answer.len() <= MAX_ANSWER_BYTES, "its answer is longer than {MAX_ANSWER_BYTES} bytes");
        Ok(answer.trim().into())
    }
}

/// The value at `pointer`. A list stands for its length.
fn value_at_pointer(json: &str, pointer: &str) -> Result<String> {
    let root: Value = serde_json::from_str(json).ok().context("its answer is not JSON")?;
    match root.pointer(pointer) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(Value::Number(number)) => Ok(number.to_string()),
        Some(Value::Array(list)) => Ok(list.len().to_string()),
        _ => bail!("its answer has no number, text or list at the pointer \"{pointer}\""),
    }
}
