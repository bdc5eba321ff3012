//! The `[alerts]` section.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::values::Period;

/// When a sweep raises an alert.
///
/// It does when pages that search engines could list turn `noindex`, are newly forbidden to Google or Bing by
/// robots.txt, or get a canonical address on another host. That takes the start page, or at least 2 pages that are 1% of
/// the site's. It also does when the certificate is running out. The ledger keeps the last 50 alerts.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AlertsConfig {
    /// Alert when the site's certificate has less than this left. "0s" turns that alert off. Default: "14d".
    pub certificate: Period,
}

impl Default for AlertsConfig {
    fn default() -> Self {
        Self { certificate: Period::seconds(14 * 86_400) }
    }
}
