//! The `[heal]` and `[[lane]]` sections.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::settings::hook::Hook;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::values::{Period, SiteUrl};
use sitemend_rules::Slug;

/// Limits on the healer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HealConfig {
    /// The most writes in one run. A bug that holds or waits uses none. Default: 10.
    pub dispatch_limit: usize,
    /// The most attempts on one bug in 24 hours. Default: 2.
    pub attempts_per_day: NonZeroU32,
    /// How long the work on one bug may take. Default: "10m".
    pub time_limit: Period,
    /// What becomes of a dead link to the site's own pages. Default: "hold".
    pub dead_internal: DeadInternalPolicy,
    /// What becomes of a dead link to another host. Default: "unlink".
    pub dead_external: DeadExternalPolicy,
    /// How many sweeps must find a page dead before its links change. Default: 3.
    pub strikes: NonZeroU32,
    /// How long a page must stay dead before its links change. Default: "6d".
    pub strike_span: Period,
    /// The Wayback Machine's availability API. Default: "https://archive.org/wayback/available".
    pub archive_api: Option<SiteUrl>,
    /// Runs for each page that was written, to purge a cache.
    pub after_write: Option<Hook>,
}

impl Default for HealConfig {
    fn default() -> Self {
        Self {
            dispatch_limit: 10,
            attempts_per_day: const { NonZeroU32::new(2).unwrap() },
            time_limit: Period::seconds(600),
            dead_internal: DeadInternalPolicy::Hold,
            dead_external: DeadExternalPolicy::Unlink,
            strikes: const { NonZeroU32::new(3).unwrap() },
            strike_span: Period::seconds(6 * 86_400),
            archive_api: None,
            after_write: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum DeadInternalPolicy {
    /// Keep the link for a person, unless its page answers 410 and has had its strikes.
    Hold,
    /// Remove the link and keep its text, unless something suggests that the page still exists.
    Unlink,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum DeadExternalPolicy {
    /// Remove the link and keep its text.
    Unlink,
    /// Link to the Wayback Machine's snapshot nearest the post's date.
    Archive,
    /// Leave it to a person.
    Hold,
}

/// Sends bugs to a lane. The first that matches wins, and a bug that matches none holds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LaneConfig {
    /// The lane.
    pub name: Lane,
    /// The rules whose bugs it takes. Default: every rule that this lane can heal.
    #[serde(default)]
    pub rules: Vec<Slug>,
    /// The pages whose bugs it takes. Default: all.
    #[serde(default)]
    pub pages: UrlPatterns,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Lane {
    /// Edits the one document behind the page.
    Post,
    /// Runs the stamp's `reverify`.
    Freshness,
    /// Reads a failing page again.
    Reader,
    /// Hands the bug to the `[fixer]`.
    Command,
    /// Leaves the bug to a person.
    Hold,
}

impl fmt::Display for Lane {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_reads_in_each_of_its_spellings() {
        let hook =
            |text: &str| toml::from_str::<HealConfig>(&format!("after-write = {text}")).map(|heal| heal.after_write);
        for text in ["['purge', 'a']", "{ command = ['purge'] }"] {
            assert!(matches!(hook(text), Ok(Some(Hook::Command(_)))), "{text}");
        }
        for text in ["'https://example.com/'", "{ webhook = 'http://example.com/' }", "{ webhook = { env = 'A' } }"] {
            assert!(matches!(hook(text), Ok(Some(Hook::Webhook(_)))), "{text}");
        }
        for text in ["'./purge.sh --all'", "[]", "3", "{ hook = 'https://example.com/' }"] {
            assert!(hook(text).is_err(), "{text}");
        }
    }
}
