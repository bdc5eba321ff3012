//! A site's settings: TOML in, checked values out. Secrets stay references until they are used.

pub mod cms;
pub mod counter;
pub mod crawl;
pub mod fixer;
pub mod freshness;
pub mod heal;
pub mod health;
pub mod journey;
mod load;
pub mod notify;
pub mod patterns;
pub mod render;
pub mod rule_files;
pub mod rules;
pub mod secret;
pub mod selectors;
pub mod source;
pub mod toml_file;
pub mod values;
pub mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use self::values::SiteUrl;

/// The settings of one site.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Where the crawl starts. Pages under this address are the site.
    url: Option<SiteUrl>,
    /// Another config file, whose settings apply where this one is silent.
    extends: Option<PathBuf>,
    /// Whether sitemend may write to the site.
    pub mode: Mode,
    /// The folder of the ledger. Default: `.sitemend`.
    state: Option<PathBuf>,
    pub crawl: crawl::Crawl,
    /// Settings for links to other hosts.
    #[serde(rename = "host")]
    pub hosts: Vec<crawl::Host>,
    pub render: render::Render,
    pub rules: rules::Rules,
    /// Terms that the site has replaced.
    pub vocabulary: Vec<vocabulary::Term>,
    /// Numbers that must equal their source of truth.
    #[serde(rename = "counter")]
    pub counters: Vec<counter::Counter>,
    /// Date stamps that must keep a promise.
    pub freshness: Vec<freshness::Promise>,
    /// Steps that a reader takes, run in Chrome.
    #[serde(rename = "journey")]
    pub journeys: journey::Journeys,
    pub selectors: selectors::Selectors,
    /// Known new addresses, for the healer: `"/old" = "/new"`.
    pub redirects: BTreeMap<String, String>,
    /// Where the site's content is stored.
    pub cms: Option<cms::Cms>,
    /// Which lane takes which bugs. The first match wins.
    #[serde(rename = "lane")]
    pub lanes: Vec<heal::LaneRule>,
    pub heal: heal::Heal,
    pub fixer: Option<fixer::Fixer>,
    /// Commands that watch the site's own automation.
    pub health: Vec<health::Health>,
    pub notify: notify::Notify,
    /// Where relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The file that was loaded, then those that it extends.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Never writes.
    #[default]
    Detect,
    /// Each write waits for approval.
    Review,
    /// Writes every repair that it can prove.
    Heal,
}

impl Config {
    /// The default settings for a site, as an audit with no config file uses them.
    pub fn for_site(url: Url) -> Self {
        Self { url: Some(SiteUrl(url)), folder: ".".into(), ..Self::default() }
    }

    pub fn url(&self) -> &Url {
        &self.url.as_ref().expect("every constructor checks for a url").0
    }

    pub fn set_url(&mut self, url: Url) {
        self.url = Some(SiteUrl(url));
    }

    /// A path from the config file, made independent of the working directory.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    pub fn state_folder(&self) -> PathBuf {
        self.path(self.state.as_deref().unwrap_or(Path::new(".sitemend")))
    }
}
