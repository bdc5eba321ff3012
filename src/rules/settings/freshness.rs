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
    /// The element with the stamp. Default: the page's metadata, in `<meta>`, JSON-LD or `<time>`.
    pub select: Option<Selector>,
    /// How old the stamp may be.
    pub max_age: Option<Period>,
    /// The stamp's source of truth.
    pub equals: Option<SourceOfTruth>,
    /// How to read a date such as 03/04/2030.
    pub date_order: Option<DateOrder>,
    /// What the freshness lane runs to have the page verified again.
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
