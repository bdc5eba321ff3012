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
    alerts, cms, crawl, daemon, fixer, heal, health, journey, mcp, notify, prevention, remap, render, report, schedule,
    selectors, workers,
};

/// The settings of one site. They are one TOML file: `./sitemend.toml`, or the one that `--config` names.
///
/// Only `url` is required, and a config for `lint` alone does not need that. Relative paths start at the folder of the
/// config that was loaded, also those that it inherits. The file is UTF-8, or UTF-16 with a BOM, with either kind of
/// line end. A mistake is reported with its line and the nearest valid key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Where the crawl starts. Pages under this address are the site.
    ///
    /// The site is that address's origin, from its folder down: `/docs`, `/docs/` and `/docs/intro.html` all mean
    /// `/docs/`. Without a scheme it is `https`, or `http` on this machine. If the address redirects within the site,
    /// such as `/` to `/en/`, the site stays as it was. If it redirects to another origin, `audit` goes on there
    /// without the credentials and says so, and `sweep` refuses.
    url: Option<SiteUrl>,
    /// Hosts that the site used to be on, such as "old.example" or "staging.example:8080". Links there are meant for it.
    ///
    /// The rule `absolute-self-link` reports every link, image, script and style there, anywhere on a page. Those hosts
    /// are not asked, and such a link is never reported by another rule, removed unasked or archived. If you disable
    /// the rule, nothing checks these links.
    ///
    /// An entry stands for both schemes and for its `www.` twin. It covers no other subdomain, and without a port only
    /// 80 and 443. It may not have a path, or be the host of `url`.
    ///
    /// | the same path on your site | `heal` |
    /// | --- | --- |
    /// | is alive | writes it, with the query, and with the fragment if the page has that |
    /// | is alive, but shows the same page without the query, as a static host does for `/?p=123` | blocks the bug, and offers that address as a candidate |
    /// | redirects permanently, or has moved | writes the new address |
    /// | redirects in another way | blocks the bug, and offers the same path as a candidate |
    /// | is dead | blocks the bug. Use `bugs fix --target URL` with `--to URL` or `--unlink`, or add it to `[redirects]` |
    ///
    /// The new link is absolute on WordPress and Ghost, and elsewhere a path. On a site under `/docs/`,
    /// `old.example/guide/` may also be `/docs/guide/`; if both are alive, you choose. An address inside CSS is
    /// reported, and you correct it by hand.
    ///
    /// A file's query, tracking parameters and the likes of `ref`, `from` and `sort` choose no page, so they simply go
    /// along. `lint --fix` writes the same path if the last sweep or a source file has it, and the link has no other
    /// query.
    pub former_hosts: FormerHosts,
    /// Another config file, whose settings apply where this one is silent.
    ///
    /// Sections merge key by key, except `[cms]`. Lists are replaced.
    extends: Option<PathBuf>,
    /// Whether sitemend may write to the site. Default: "detect".
    ///
    /// A dry run works in every mode. `undo` needs "review" or "heal", and no approval.
    pub mode: Mode,
    /// The folder of the ledger, which holds the site's bugs, runs and undo records. Default: `.sitemend`.
    ///
    /// Only your user can read it, and it ignores itself in git. That also holds for a folder that you made beforehand,
    /// such as a volume or a CI cache.
    ///
    /// If you name a folder that also holds other files, its permissions stay as they are. sitemend then closes only
    /// its own entries to other users, and adds only their names to the folder's `.gitignore`. It refuses such a folder
    /// if `db`, `undo`, `cache` or `screenshots` in it is someone else's.
    ///
    /// One process at a time has the ledger open. Another gets exit 2, unless the first is the daemon. A ledger from a
    /// newer sitemend is refused. So is another site's config, once the first sweep has finished: host, port and path
    /// must match, though the scheme may differ.
    ///
    /// Where several of a daemon's configs name the same folder, each gets a ledger in `STATE/sites/NAME`. If you
    /// rename such a config, rename that folder too.
    state: Option<PathBuf>,
    /// When the daemon sweeps the site. Default: "24h".
    ///
    /// | `schedule` | sweeps |
    /// | --- | --- |
    /// | `"30m"`, `"7d"` | that long after the last one began. The default is `"24h"` |
    /// | `"0 5 * * TUE"`, `"@daily"` | as cron does. A sixth field in front is seconds |
    /// | `"FREQ=WEEKLY;BYDAY=TU;BYHOUR=5"` | by an RFC 5545 rule. Without a `DTSTART` it counts from Monday, 1 January 2024, at midnight |
    /// | `"continuous"` | in rounds, 5 seconds apart, within `[crawl] rate` |
    ///
    /// A site that has never been swept is swept at start. Runs missed while the daemon was down happen once. A failed
    /// sweep is tried again after 10 seconds, then ever more rarely up to an hour, and the backlog waits until one
    /// succeeds.
    ///
    /// A continuous round reads the pages with open bugs first. Before it, and every minute during it, the sitemap is
    /// read, and up to 100 pages that are new or have another `lastmod` get a check at once. A `lastmod` does not count
    /// if it changes at every reading, or together with most of the others. Other hosts are asked by those checks, by
    /// one round an hour, and before a repair. Journeys are taken in that hourly round only.
    ///
    /// A `sitemend sweep` counts as the site's last sweep, unless `--max-pages`, `--no-external` or `--render` makes it
    /// cover less than the config does. Such a sweep files bugs, and leaves the schedule and the site's health as they
    /// were.
    pub schedule: schedule::Schedule,
    /// The zone of a cron line or an RRULE, and of the dates in `sitemend report`. Default: this machine's.
    ///
    /// It is an IANA name, such as "Europe/Lisbon". A `CRON_TZ=` prefix or a `DTSTART;TZID=` line overrides it. A time
    /// that DST repeats runs once. One that DST skips runs when the gap ends (cron), or later by the gap's length
    /// (RRULE).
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
    /// New addresses that you know, as `"/old" = "/new"`. `heal` gives them to links that are at fault.
    ///
    /// Each side is a path on the site or a whole address. With the `files` or `git` store it may be a source file, as
    /// in `"intro.md" = "guide/start.md#steps"`: such a path has no slash at its start, and ends in `.md`, `.mdx`,
    /// `.markdown` or `.rst`. An entry wins over sitemend's own evidence and over a server's redirect. The new address
    /// must answer 200 without a redirect.
    ///
    /// It applies to links that are dead, that `moved-link` reports, or that lead to a former host. To change a link
    /// that works, use `sitemend replace`.
    pub redirects: BTreeMap<String, String>,
    /// Where the site's content is stored.
    ///
    /// Without this section, sitemend finds defects and repairs none. A request to a CMS follows no redirect.
    pub cms: Option<cms::CmsConfig>,
    /// How each bug is repaired. The first entry that matches wins.
    ///
    /// With no entry, a rule's safe edits are made, a stamp's `reverify` is run, a failing page is read again, and the
    /// rest waits for you. Any entry replaces those defaults: a bug that matches none waits for you. An entry matches
    /// only rules that it can repair.
    ///
    /// ```toml
    /// [[lane]]
    /// name = "hold"
    /// pages = ["/legal/**"]
    ///
    /// [[lane]]
    /// name = "post"
    /// ```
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
    pub alerts: alerts::AlertsConfig,
    pub report: report::ReportConfig,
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

    /// Whether sitemend can be said to be going to repair anything.
    pub fn may_repair(&self) -> bool {
        self.mode != Mode::Detect && self.cms.is_some()
    }

    pub fn time_zone(&self) -> jiff::tz::TimeZone {
        self.timezone.as_ref().map_or_else(jiff::tz::TimeZone::system, |zone| zone.0.clone())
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
