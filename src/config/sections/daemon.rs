//! The `[daemon]` section.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::secret::Secret;
use sitemend_base::settings::values::Period;

/// What the daemon does for this site besides sweeping it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DaemonConfig {
    /// The most repairs in 24 hours that it writes unasked, or that agents write. Default: 100.
    pub writes_per_day: usize,
    /// The pause between two runs of the healer while a backlog is left. Default: "30s".
    pub drain_every: Period,
    /// How long runs and notes are kept. Default: "90d".
    pub keep: Period,
    /// Lets the site's CMS call `check` and `lint`, and verifies Ghost's signature.
    pub webhook_secret: Option<Secret>,
    /// A git repository that gets each run's log: an address or a path.
    pub log_repository: Option<String>,
    /// The branch of `log-repository`. Default: "sitemend-log".
    pub log_branch: String,
}

impl Default for DaemonConfig {
    fn default() -> Self {
        Self {
            writes_per_day: 100,
            drain_every: Period::seconds(30),
            keep: Period::seconds(90 * 86_400),
            webhook_secret: None,
            log_repository: None,
            log_branch: "sitemend-log".into(),
        }
    }
}
