//! The `[selectors]` section, and where a selector is written.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::secret::Secret;
use sitemend_base::settings::toml_file::TomlFile;
use sitemend_base::settings::values::SiteUrl;
use sitemend_page::element_fingerprint::{SelectorKey, SelectorOwner};
use toml::Spanned;

use crate::Config;

/// What happens when a selector of a journey, a counter or a stamp stops matching.
///
/// sitemend looks for the element that the selector matched before, and names a selector that works. Every run reports
/// that until you change the config, which is never rewritten. A selector that has never worked in a sweep cannot heal.
/// Counters and stamps heal without Chrome too.
///
/// | when | a journey | a counter | a stamp |
/// | --- | --- | --- | --- |
/// | the element is gone | fails, `not-found` | unverified | a `freshness` finding: missing |
/// | two are equally likely | fails, `ambiguous` | unverified | unverified |
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SelectorsConfig {
    /// Whether its element is looked for by its fingerprint. Default: true.
    pub heal: bool,
    /// A model to ask when that finds nothing. Default: none.
    ///
    /// A sweep never asks it to choose between equals. It is sent the element's old description and an outline of at
    /// most 20 candidates in 8,000 bytes: tags, names and a few attributes, without scripts, field values, queries or a
    /// journey's secrets. That may come from a page behind a login. For a counter or stamp, one of its pages is asked
    /// about.
    ///
    /// The answer must be one plain CSS selector that matches exactly one visible element of the right kind, which
    /// nothing contradicts and which is not a known neighbour. sitemend matches it itself, and never passes it to the
    /// page. Only a mock of the Chat Completions API has been tested, and no real model.
    pub model: Option<ModelConfig>,
}

impl Default for SelectorsConfig {
    fn default() -> Self {
        Self { heal: true, model: None }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ModelConfig {
    /// The base of an OpenAI-compatible API, such as "http://localhost:11434/v1".
    pub url: SiteUrl,
    /// The model's name there.
    pub name: String,
    /// Sent as a bearer token.
    pub key: Option<Secret>,
    /// The most questions in one day, by UTC. Default: 20.
    #[serde(default = "default_daily_cap")]
    pub daily_cap: u32,
}

fn default_daily_cap() -> u32 {
    20
}

/// The parts of a config file that hold selectors.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SelectorSpans {
    name: String,
    journey: Vec<SelectorSpans>,
    counter: Vec<SelectorSpans>,
    freshness: Vec<SelectorSpans>,
    steps: Vec<SelectorSpans>,
    click: Option<Spanned<String>>,
    fill: Option<Spanned<String>>,
    select: Option<Spanned<String>>,
}

impl Config {
    pub fn has_selectors(&self) -> bool {
        let has_stamps = self.freshness.iter().any(|promise| promise.select.is_some());
        has_stamps || !self.counters.is_empty() || !self.journeys.is_empty()
    }

    /// Returns the file and line of a selector's first use by its owner, or of a later one.
    pub fn selector_location(&self, subject: &SelectorKey, earlier_uses: usize) -> Option<(String, usize)> {
        self.files.iter().find_map(|path| {
            let file = TomlFile::read(path).ok()?;
            let written: SelectorSpans = file.parse().ok()?;
            let tables = match &subject.owner {
                SelectorOwner::Counter => written.counter,
                SelectorOwner::Freshness => written.freshness,
                SelectorOwner::Journey(name) => {
                    written.journey.into_iter().find(|journey| journey.name == *name)?.steps
                }
            };
            let selectors = tables.into_iter().filter_map(|table| table.click.or(table.fill).or(table.select));
            let found = selectors.filter(|selector| *selector.get_ref() == subject.selector).nth(earlier_uses)?;
            Some((path.display().to_string(), file.line_at(found.span().start)))
        })
    }
}
