//! Turns a site's TOML file into checked settings, and runs the commands and reads the secrets that it names.
//!
//! Start at [`Config::load`]. Each section of the file has a module in `sections`. A secret stays a reference until
//! [`secrets`] reads it, so a `Config` never holds its value.

mod analysis_hash;
pub mod blocking_task;
mod built_folder;
pub mod idle_settings;
mod load;
pub mod process;
pub mod rule_files;
mod secret_list;
pub mod secret_masking;
pub mod secrets;
mod sections;
mod settings_hashes;

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::address::is_web;
use sitemend_base::error::UserError;
use sitemend_base::mistyped_address;
use sitemend_base::settings::former_hosts::FormerHosts;
use sitemend_base::settings::values::SiteUrl;
use sitemend_rules::settings::source_of_truth::SourceOfTruth;
use sitemend_rules::settings::{RuleSettings, counter, freshness, selection, vocabulary};
use url::Url;

pub use self::sections::{
    cms, crawl, daemon, fixer, heal, health, journey, mcp, notify, prevention, remap, render, schedule, selectors,
    workers,
};

/// The settings of one site.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Where the crawl starts. Pages under this address are the site.
    url: Option<SiteUrl>,
    /// Hosts that the site used to be on, such as "old.example" or "staging.example:8080". Links there are meant for it.
    pub former_hosts: FormerHosts,
    /// Another config file, whose settings apply where this one is silent.
    extends: Option<PathBuf>,
    /// Whether sitemend may write to the site.
    pub mode: Mode,
    /// The folder of the ledger. Default: `.sitemend`.
    state: Option<PathBuf>,
    /// When the daemon sweeps the site. Default: "24h".
    pub schedule: schedule::Schedule,
    /// The zone of a cron line or an RRULE. Default: this machine's.
    pub timezone: Option<schedule::ScheduleTimeZone>,
    pub crawl: crawl::CrawlConfig,
    /// Settings for links to other hosts.
    #[serde(rename = "host")]
    pub hosts: Vec<crawl::HostConfig>,
    pub render: render::RenderConfig,
    pub rules: selection::RulesConfig,
    /// Terms that the site has replaced.
    pub vocabulary: Vec<vocabulary::VocabularyEntry>,
    /// Numbers that must equal their source of truth.
    #[serde(rename = "counter")]
    pub counters: Vec<counter::CounterConfig>,
    /// Date stamps that must keep a promise.
    pub freshness: Vec<freshness::FreshnessConfig>,
    /// Steps that a reader takes, run in Chrome.
    #[serde(rename = "journey")]
    pub journeys: journey::Journeys,
    pub selectors: selectors::SelectorsConfig,
    /// Known new addresses, for the healer: `"/old" = "/new"`.
    pub redirects: BTreeMap<String, String>,
    /// Where the site's content is stored.
    pub cms: Option<cms::CmsConfig>,
    /// Which lane takes which bugs. The first match wins.
    #[serde(rename = "lane")]
    pub lanes: Vec<heal::LaneConfig>,
    pub heal: heal::HealConfig,
    pub prevention: prevention::PreventionConfig,
    pub daemon: daemon::DaemonConfig,
    pub fixer: Option<fixer::FixerConfig>,
    pub mcp: mcp::McpConfig,
    /// Commands that watch the site's own automation.
    pub health: Vec<health::HealthCommand>,
    pub notify: notify::NotifyConfig,
    pub workers: workers::WorkersConfig,
    /// Where relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The built folder that a command was given in place of the site's server. With `git`, it is a path in the clone.
    #[serde(skip)]
    pub built: Option<PathBuf>,
    /// The addresses of those `redirects` that name source files, once the healer has looked them up.
    #[serde(skip)]
    pub source_redirects: OnceLock<Vec<(Url, Url)>>,
    /// The file that was loaded, then those that it extends.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    /// A hash of the settings that bear on what is found on a page.
    #[serde(skip)]
    pub analysis_hash: String,
    #[serde(skip)]
    pub digests: settings_hashes::SettingsDigests,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, Serialize)]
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
    /// Returns the default settings for a site, as an audit with no config file uses them.
    pub fn for_site(url: Url) -> Self {
        Self { url: Some(SiteUrl(url)), folder: ".".into(), ..Self::default() }
    }

    pub fn url(&self) -> &Url {
        &self.url.as_ref().expect("every constructor checks for a url").0
    }

    pub fn has_url(&self) -> bool {
        self.url.is_some()
    }

    pub fn set_url(&mut self, url: Url) {
        self.url = Some(SiteUrl(url));
    }

    /// Resolves a path from the config file against that file's folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.join(relative)
    }

    /// Parses an address that a person gave, whole or as a path on the site. `name` says where they gave it. A password
    /// in it is masked, as it is in the ledger. It may be a mistyped link's, or the mail address that one was meant for.
    pub fn parse_address(&self, text: &str, name: &str) -> Result<Url> {
        let url = if text.starts_with('/') { self.url().join(text) } else { Url::parse(text) };
        let is_known = |url: &Url| is_web(url) || mistyped_address::is_mail_address(url);
        let mut url = mistyped_address::target_of(text, url.as_ref().ok()).or(url.ok().filter(is_known));
        if let Some(url) = &mut url {
            sitemend_base::url_passwords::take(url);
        }
        url.with_context(|| {
            UserError::new(
                format!("{name} is not an address"),
                "Write it like https://example.com/page, or /page for one on the site.",
            )
        })
    }

    /// Whether the address is on one of the `former-hosts`.
    pub fn is_on_former_host(&self, url: &Url) -> bool {
        self.former_hosts.contains(url, self.url())
    }

    pub fn rule_settings(&self) -> RuleSettings {
        RuleSettings {
            rules: self.rules.clone(),
            vocabulary: self.vocabulary.clone(),
            counters: self.counters.clone(),
            freshness: self.freshness.clone(),
            former_hosts: self.former_hosts.clone(),
            is_wordpress: matches!(self.cms, Some(cms::CmsConfig::WordPress(_))),
        }
    }

    /// Whether requests to the site carry something that a stranger's do not. Any header may be a key.
    pub fn has_site_login(&self) -> bool {
        let (crawl, site) = (&self.crawl, self.url());
        !(crawl.headers.is_empty() && crawl.cookies.is_empty() && site.username().is_empty())
            || crawl.basic_auth.is_some()
            || self.has_login_journey()
            || self.hosts.iter().any(|host| !host.headers.is_empty() && host.matches(site))
    }

    pub fn has_login_journey(&self) -> bool {
        self.journeys.iter().any(|journey| journey.login)
    }

    /// Whether the page is compared with an API, a database or a program. Only the sweep asks those, and it must read
    /// the page at the same moment.
    pub fn has_outside_source(&self, page: &Url) -> bool {
        let counters = self.counters.iter().map(|counter| (&counter.pages, &counter.equals));
        let mut all = counters.chain(self.freshness.iter().map(|stamp| (&stamp.pages, &stamp.equals)));
        all.any(|(pages, source)| source.iter().any(SourceOfTruth::is_outside_page) && pages.is_empty_or_matches(page))
    }

    pub fn state_folder(&self) -> PathBuf {
        let live = self.own_state_subfolder().filter(|apart| apart.is_dir());
        let live = live.unwrap_or_else(|| self.configured_state_folder());
        // What a branch has or lacks is no evidence about the live site.
        if self.built.is_some() { live.join("built-folder") } else { live }
    }

    /// Returns how long another host's answer that this address is alive is believed. By default that is less than a day,
    /// so that a daily run asks every time.
    pub fn external_lifetime(&self, url: &Url) -> std::time::Duration {
        let hours = if sitemend_base::address::is_loopback(url) { 0 } else { 12 };
        self.crawl.external_cache.map_or(std::time::Duration::from_hours(hours), |period| period.0)
    }

    pub fn has_own_state_subfolder(&self) -> bool {
        self.state_folder() != self.configured_state_folder()
    }

    /// Gives this config a folder of its own within `state`, for when several configs name the same one.
    pub fn create_own_state_subfolder(&self) -> std::io::Result<()> {
        let Some(apart) = self.own_state_subfolder() else { return Ok(()) };
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&apart)?;
        std::fs::write(apart.join(".gitignore"), "*\n")
    }

    /// Returns the folder that `state` names, which other configs may share.
    pub fn configured_state_folder(&self) -> PathBuf {
        self.path(self.state.as_deref().unwrap_or(Path::new(".sitemend")))
    }

    fn own_state_subfolder(&self) -> Option<PathBuf> {
        Some(self.configured_state_folder().join("sites").join(self.files.first()?.file_stem()?))
    }
}
