//! The `[crawl]` and `[[host]]` sections.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroUsize};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::values::{Period, Rate};

use super::remap::Remaps;

/// How the site is crawled.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CrawlConfig {
    /// The most requests a second to the site. Default: 10, and no limit on loopback.
    pub rate: Option<Rate>,
    /// The most requests to the site at one time. Default: 16.
    pub concurrency: NonZeroU16,
    /// Crawl only these pages, besides the first. Links to the rest are still checked.
    pub include: UrlPatterns,
    /// Never request these addresses.
    pub exclude: UrlPatterns,
    /// Prefixes of addresses, each with the prefix to request in its place.
    pub remap: Remaps,
    /// Stop after this many pages. Default: 1,000,000.
    pub max_pages: NonZeroUsize,
    /// How long one request may take. Default: "30s".
    pub timeout: Period,
    /// Replaces the `User-Agent` header.
    pub user_agent: Option<String>,
    /// Whether to obey the site's robots.txt. Default: true.
    pub robots: bool,
    /// Whether to check links to other hosts. Default: true.
    pub external: bool,
    /// How long a sweep trusts that a link to another host is alive. Default: "12h", and "0s" on loopback.
    pub external_cache: Option<Period>,
    /// Headers for the site, sent to no other host.
    pub headers: BTreeMap<String, TextOrSecret>,
    /// Cookies for the site, sent to no other host.
    pub cookies: BTreeMap<String, TextOrSecret>,
    /// HTTP Basic credentials for the site, sent to no other host.
    pub basic_auth: Option<BasicAuth>,
    /// A proxy for every request. Default: the `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` variables.
    pub proxy: Option<TextOrSecret>,
    /// A PEM file of certificate authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether a public site's links may lead to private and link-local addresses. Default: false.
    pub allow_private: bool,
}

impl Default for CrawlConfig {
    fn default() -> Self {
        Self {
            rate: None,
            concurrency: const { NonZeroU16::new(16).unwrap() },
            include: UrlPatterns::default(),
            exclude: UrlPatterns::default(),
            remap: Remaps::default(),
            max_pages: const { NonZeroUsize::new(1_000_000).unwrap() },
            timeout: Period::seconds(30),
            user_agent: None,
            robots: true,
            external: true,
            external_cache: None,
            headers: BTreeMap::new(),
            cookies: BTreeMap::new(),
            basic_auth: None,
            proxy: None,
            ca_file: None,
            allow_private: false,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BasicAuth {
    /// The user's name.
    pub user: String,
    /// The user's password.
    pub password: Secret,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HostConfig {
    /// The host's name, with a port if only that one is meant. `*.example.org` names its subdomains.
    pub name: String,
    /// Headers for this host, sent to no other.
    #[serde(default)]
    pub headers: BTreeMap<String, TextOrSecret>,
    /// The most requests a second to this host. Default: 2.
    pub rate: Option<Rate>,
    /// Statuses that count as alive for links to this host, such as 403 or "500-599".
    #[serde(default)]
    pub accept: Vec<StatusRange>,
    /// Whether to leave this host's links unchecked. Default: false.
    #[serde(default)]
    pub skip: bool,
    /// Whether the healer may remove dead links to this host. Default: true, but false for code hosts.
    pub unlink: Option<bool>,
}

/// An HTTP status such as 403, or a range such as "500-599".
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["integer", "string"]))]
pub struct StatusRange(pub RangeInclusive<u16>);

impl TryFrom<toml::Value> for StatusRange {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        match [first, last].map(|status| status.trim().parse::<u16>()) {
            [Ok(first @ 100..), Ok(last @ ..1000)] if first <= last => Ok(Self(first..=last)),
            _ => Err(UserError::new(format!("`{text}` is not an HTTP status"), r#"write it like 403 or "500-599""#)),
        }
    }
}

impl HostConfig {
    pub fn matches(&self, url: &url::Url) -> bool {
        let name = self.name.trim().to_lowercase();
        let name = name.rsplit("://").next().unwrap_or_default().trim_end_matches('/');
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        [host, &with_port].iter().any(|host| match name.strip_prefix('*') {
            Some(suffix) => suffix.starts_with('.') && host.ends_with(suffix),
            None => *host == name,
        })
    }
}
