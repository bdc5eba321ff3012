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
    ///
    /// Requests start at 2 a second, and slow down when the site struggles. A robots.txt's `Crawl-delay` is obeyed.
    /// Where two of a daemon's sites are on one host, the lower rate counts.
    pub rate: Option<Rate>,
    /// The most requests to the site at one time. Default: 16.
    pub concurrency: NonZeroU16,
    /// Crawl only these pages, besides the first. Links to the rest are still checked.
    pub include: UrlPatterns,
    /// Never request these addresses.
    ///
    /// A path names the site's own addresses, and a whole address those of any host.
    pub exclude: UrlPatterns,
    /// Prefixes of addresses, each with the prefix to request in its place.
    ///
    /// Use it to check links against a preview or a mirror:
    /// `"https://api.example.com/docs/" = "http://localhost:8000/"`. The longest prefix wins, and it ends where a
    /// segment of the path does. Reports show the link's own address.
    ///
    /// - The request carries only the `[[host]] headers` of the host that gets it. Headers, cookies and passwords for
    ///   the link's own host stay behind, and a form is not sent.
    /// - A redirect there is followed, and proves no move. `heal` repairs no link on such an answer, and never writes
    ///   the other address.
    /// - To remap from a public site to a private address, set `allow-private = true`. A folder needs no such setting.
    pub remap: Remaps,
    /// Stop after this many pages. Default: 1,000,000.
    ///
    /// Links to further pages are skipped, and so are a sitemap's further entries.
    pub max_pages: NonZeroUsize,
    /// How long one request may take, its body included. Default: "30s".
    pub timeout: Period,
    /// Replaces the `User-Agent` header. Default: `Mozilla/5.0 (compatible; sitemend/VERSION)`.
    ///
    /// By default, another host's 404 or 410 is confirmed with a browser's user agent. One that you set is used
    /// throughout.
    pub user_agent: Option<String>,
    /// Whether to obey the site's robots.txt. Default: true.
    ///
    /// It is read by RFC 9309, as `sitemend` and as the first product of `user-agent`. It binds links, files, redirects
    /// and the browser. A 4xx forbids nothing; a 5xx, a 429 or no answer stops the audit with exit 2. With `false`, its
    /// rules and its delay are ignored, and its sitemaps are still read.
    pub robots: bool,
    /// Whether to check links to other hosts. Default: true.
    ///
    /// With `false`, nothing is sent to other hosts. Only the start page and robots.txt may redirect there.
    pub external: bool,
    /// How long a sweep trusts that a link to another host is alive. Default: "12h", and "0s" on loopback.
    ///
    /// Such a link counts as skipped, and "0s" asks every time. Dead and unverified links are asked for in every sweep,
    /// and so is any target that a bug has ever named. While `moved-link` is on, so is a link that redirects
    /// permanently. `heal` never uses this cache, and neither does a site with a login journey, since a private page's
    /// links may be private too.
    pub external_cache: Option<Period>,
    /// Headers for the site. They go only to the scheme, host and port of `url`.
    ///
    /// Every request has `Accept-Language: en-US,en;q=0.9,*;q=0.5`, unless this or Chrome gives another value.
    pub headers: BTreeMap<String, TextOrSecret>,
    /// Cookies for the site, sent to no other host.
    pub cookies: BTreeMap<String, TextOrSecret>,
    /// HTTP Basic credentials for the site, sent to no other host.
    pub basic_auth: Option<BasicAuth>,
    /// An `http`, `https` or `socks5` proxy for every request.
    ///
    /// By default, `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` apply, but never to loopback.
    pub proxy: Option<TextOrSecret>,
    /// A PEM file, in UTF-8, of certificate authorities to trust besides the system's. Notifications use it too.
    pub ca_file: Option<PathBuf>,
    /// Whether a public site's links may lead to private and link-local addresses. Default: false.
    ///
    /// By default, a public site cannot lead the crawler or the browser to loopback, a private network or a link-local
    /// address, whether by a link, a redirect or a name that resolves there. Such a link is unverified. A folder, or a
    /// site that is itself on loopback or a private network, may lead to other private addresses, but not to link-local
    /// ones, where clouds keep a machine's credentials. `allow-private = true` lifts both limits.
    ///
    /// Without a proxy, the client connects only to the addresses that were checked. A proxy looks the name up again,
    /// so a name that changes between the two lookups is for the proxy to stop.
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
    ///
    /// They are not tried again. This does not apply to the site's own pages.
    #[serde(default)]
    pub accept: Vec<StatusRange>,
    /// Whether to leave this host's links unchecked. Default: false.
    #[serde(default)]
    pub skip: bool,
    /// Whether `heal` may remove dead links to this host. Default: true, but false for code hosts.
    ///
    /// The code hosts are github.com, gitlab.com, bitbucket.org, codeberg.org, sr.ht, gitea.com, dev.azure.com and
    /// huggingface.co, where a private page answers 404.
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
