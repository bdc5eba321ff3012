//! The `[heal]` and `[[lane]]` sections.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::settings::hook::Hook;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::values::{Period, SiteUrl};
use sitemend_rules::Slug;

/// What `heal` may do, and how much.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HealConfig {
    /// The most changes in one run, counting each `reverify`. A bug that is held or waits uses none. Default: 10.
    pub dispatch_limit: usize,
    /// The most attempts on one bug in 24 hours. Default: 2.
    ///
    /// An attempt is a write, a `reverify`, or a new reading of a failing page. Looking at a cache is none.
    pub attempts_per_day: NonZeroU32,
    /// How long the work on one bug, or one hook, may take. Default: "10m".
    pub time_limit: Period,
    /// What becomes of a dead link to the site's own pages. Default: "hold".
    ///
    /// The site's own pages include the rest of its host, every host under the same registered domain, and the sites of
    /// its WordPress network. Even with "unlink", a link is kept if:
    ///
    /// - a document of any status, a source file, a term or an author may have the address, or the store cannot tell;
    /// - the sitemap lists it, or no sweep has reached the whole site yet;
    /// - a living page is a candidate, or nearly matches it: it differs in case, separators or file ending, by one
    ///   character (two, where the last segment has eight or more), or only in its folder;
    /// - it only lacks `https://` or `mailto:`.
    ///
    /// A link that redirects must pass these tests at both its ends. A page that a sweep has ever seen alive must also
    /// stay dead for `strikes` sweeps.
    pub dead_internal: DeadInternalPolicy,
    /// What becomes of a dead link to another host. Default: "unlink".
    ///
    /// It applies once the link has been dead for `strikes` sweeps over `strike-span`. With "archive", the bug waits
    /// while the archive names no snapshot, and is blocked if none of those that it names is good.
    pub dead_external: DeadExternalPolicy,
    /// How many sweeps must find a page dead before its links change. Default: 3.
    ///
    /// One live answer starts the count anew.
    pub strikes: NonZeroU32,
    /// How long a page must stay dead before its links change. Default: "6d".
    ///
    /// No pause between two sweeps counts for more than half of the span, so a wrong clock cannot pass it, and any span
    /// above zero needs at least two sweeps.
    pub strike_span: Period,
    /// The Wayback Machine's availability API. Default: "https://archive.org/wayback/available".
    ///
    /// An archive of your own may be told of any address. The index is used only if `archive-api` ends in
    /// `/wayback/available`. It is then at `/cdx/search/cdx` beside that.
    pub archive_api: Option<SiteUrl>,
    /// Runs after the build for each page that was written, to purge a cache. If it fails, the next run tries again.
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
    /// Keep the link for a person, unless its page has answered 410 for `strikes` sweeps over `strike-span`.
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

/// Chooses how some bugs are repaired.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct LaneConfig {
    /// The way to repair them.
    pub name: Lane,
    /// The rules whose bugs it takes. Default: every rule that it can repair.
    #[serde(default)]
    pub rules: Vec<Slug>,
    /// The pages whose bugs it takes. Default: all.
    #[serde(default)]
    pub pages: UrlPatterns,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Lane {
    /// Makes the rule's safe edits, in each place that stores the defect.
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
