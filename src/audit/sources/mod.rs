//! Asks the sources of truth that counters and stamps are compared with. The answers become facts.

mod sql;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;
use serde_json::Value;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::utf8::decode_strict;
use sitemend_config::process::ToCommand;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, process};
use sitemend_crawl::Crawler;
use sitemend_rules::RuleSet;
use sitemend_rules::settings::source_of_truth::SourceOfTruth;
use tokio::sync::Mutex;
use url::Url;

/// An answer is compared only with pages read at about the same time, as the truth may move during a crawl.
const ANSWER_LIFETIME: Duration = Duration::from_secs(5);
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 4096;

/// A source's answer, or why it gave none.
type SourceValue = Result<String, String>;
/// The answers, by their source's key.
pub(crate) type SourceValues = FxHashMap<String, SourceValue>;

pub(crate) struct SourcesOfTruth {
    config: Arc<Config>,
    crawler: Crawler,
    sources: Vec<(UrlPatterns, SourceOfTruth)>,
    /// Each source's last answer and when that goes stale, by the source's key.
    last: FxHashMap<String, Mutex<Option<(Instant, SourceValue)>>>,
}

impl SourcesOfTruth {
    pub(crate) fn new(config: &Arc<Config>, rules: &RuleSet, crawler: &Crawler) -> Self {
        let sources: Vec<_> = rules.sources_of_truth().map(|(pages, source)| (pages.clone(), source.clone())).collect();
        let last = sources.iter().map(|(_, source)| (source.key(), Mutex::default())).collect();
        Self { config: config.clone(), crawler: crawler.clone(), sources, last }
    }

    /// Returns the answers that the rules need in order to judge this page.
    pub(crate) async fn read_for(&self, page: &Url) -> SourceValues {
        let mut values = SourceValues::default();
        for (pages, source) in &self.sources {
            if !pages.is_empty_or_matches(page) {
                continue;
            }
            let key = source.key();
            let mut last = self.last[&key].lock().await;
            let value = match last.clone().filter(|(stale, _)| Instant::now() < *stale) {
                Some((_, value)) => value,
                None => {
                    let value = self.ask(source).await.map_err(|error| format!("{error:#}").replace('\n', ". "));
                    let lifetime = if value.is_ok() { ANSWER_LIFETIME } else { FAILURE_LIFETIME };
                    last.insert((Instant::now() + lifetime, value)).1.clone()
                }
            };
            values.insert(key, value);
        }
        values
    }

    async fn ask(&self, source: &SourceOfTruth) -> Result<String> {
        let (folder, limit) = (&self.config.folder, self.config.crawl.timeout);
        let answer = match source {
            SourceOfTruth::Count(_) => bail!("a count is made on the page"),
            SourceOfTruth::Http { address, pointer } => {
                let body = self.crawler.fetch_api_body(&self.config.url().join(address)?).await?;
                value_at_pointer(decode_strict(&body).context("its answer is not JSON")?, pointer)?
            }
            SourceOfTruth::Command(command) => {
                let output = process::run(command.command_with_secrets_in(folder), None, limit.0).await?;
                // Its output is not quoted: it may hold a secret.
                anyhow::ensure!(output.status.success(), "it ended with {}", output.status);
                output.stdout.trim_start_matches('\u{feff}').into()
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

/// Returns the value at `pointer`. A list stands for its length.
fn value_at_pointer(json: &str, pointer: &str) -> Result<String> {
    let root: Value = serde_json::from_str(json).ok().context("its answer is not JSON")?;
    match root.pointer(pointer) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(Value::Number(number)) => Ok(number.to_string()),
        Some(Value::Array(list)) => Ok(list.len().to_string()),
        _ => bail!("its answer has no number, text or list at the pointer \"{pointer}\""),
    }
}
