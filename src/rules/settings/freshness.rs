//! The `[[freshness]]` section.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::hook::Hook;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::values::Period;
use sitemend_page::Selector;

use super::source_of_truth::SourceOfTruth;

/// How recent a kind of page says that it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FreshnessConfig {
    /// The pages that make the promise. Default: all.
    #[serde(default)]
    pub pages: UrlPatterns,
    /// The element with the stamp: its `datetime`, `content`, text or `title`, or a JSON-LD script. Default: the page's
    /// modified date in `<meta>`, JSON-LD or `<time class="updated">`, else its published date, else its first
    /// `<time>`.
    ///
    /// A stamp may be ISO 8601, Unix time, numeric, relative (`3 days ago`), or have a month's name in English,
    /// Spanish, French, German, Portuguese, Italian or Dutch. Of several dates in it, the last that has come counts,
    /// and a day with no year is the last such day. A numeric date with dots is read day first. Any other is judged in
    /// both orders, and is unverified if the verdicts differ and `date-order` is not set.
    pub select: Option<Selector>,
    /// How old the stamp may be.
    ///
    /// A date with no time counts from the end of its day in UTC.
    pub max_age: Option<Period>,
    /// The stamp's source of truth.
    ///
    /// Where either side has no time zone, 14 hours' difference is allowed.
    pub equals: Option<SourceOfTruth>,
    /// How to read a date such as 03/04/2030.
    pub date_order: Option<DateOrder>,
    /// What `heal` runs to have the page verified again. sitemend never writes a date itself.
    ///
    /// In `review` mode it needs approval. After a day of trying, the bug waits for you.
    pub reverify: Option<Hook>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day first.
    #[serde(alias = "DMY", alias = "day-first")]
    Dmy,
    /// Month first.
    #[serde(alias = "MDY", alias = "month-first")]
    Mdy,
    /// Year first.
    #[serde(alias = "YMD")]
    Ymd,
}
