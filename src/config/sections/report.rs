//! The `[report]` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::notify::Recipients;

/// The report for the person whose site it is: `sitemend report`, and the daemon's monthly mail.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReportConfig {
    /// Who the report is from, such as your agency's name.
    pub sender: Option<String>,
    /// The sender's logo: a PNG, JPEG, GIF, WebP or SVG file of at most 1 MB. Mail programs do not show SVG.
    pub logo: Option<PathBuf>,
    /// What the report calls the site. Default: its address.
    pub site_name: Option<String>,
    /// Who gets the report on the first of each month: one address, or a list. It is sent through `[notify.email]`.
    ///
    /// The first one goes on the next first. A delivery that fails is tried again, up to an hour apart. Months that the
    /// daemon has missed come as one report.
    pub mail_to: Option<Recipients>,
}
