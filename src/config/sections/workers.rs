//! The `[workers]` section.

use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::values::Period;
use toml::Table;

/// The NATS server through which other machines read pages for a sweep.
///
/// A worker may have a config of its own, which needs no `url`. It reads the connection from `[workers]`; `chrome`,
/// `tabs` and `sandbox` from `[render]`; and `proxy`, `ca-file` and `allow-private` from `[crawl]`. A sweep cannot set
/// those. If the sweep has `proxy` or `allow-private` and the worker does not, the worker refuses it.
///
/// sitemend uses the subjects `sitemend.v1.>`, `_INBOX.>`, `$JS.API.>` and `$JS.ACK.>`. It makes the stream
/// `SITEMEND_V1` and its consumer `workers` if they are missing, and leaves them alone if you have made or replicated
/// them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct WorkersConfig {
    /// The server, as `nats://host:4222` or `tls://host:4222`. Commas part the servers of a cluster.
    ///
    /// Write it as a secret if it holds a password.
    pub nats: Option<TextOrSecret>,
    /// The name of a NATS user.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// A NATS token.
    pub token: Option<Secret>,
    /// The seed of an NKey.
    pub nkey: Option<Secret>,
    /// The content of a `.creds` file, such as `{ file = "user.creds" }`.
    pub credentials: Option<Secret>,
    /// A PEM file of the authorities to trust for NATS, in place of the system's. It makes TLS required.
    pub ca_file: Option<PathBuf>,
    /// A client certificate, in PEM.
    pub cert_file: Option<PathBuf>,
    /// That certificate's key, in PEM.
    pub key_file: Option<PathBuf>,
    /// The most pages that are queued or with workers at one time. Default: 64.
    ///
    /// The NATS server stores only these, at about 200 bytes each.
    pub in_flight: NonZeroU16,
    /// How long a sweep waits while no worker answers. Default: "20s".
    pub wait: Period,
    /// Whether the sweep then reads the pages itself, instead of failing. Default: false.
    pub fallback: bool,
    /// The sections that bear on how a page is judged, as they were written.
    #[serde(skip)]
    pub rule_settings: Table,
}

impl Default for WorkersConfig {
    fn default() -> Self {
        Self {
            nats: None,
            user: None,
            password: None,
            token: None,
            nkey: None,
            credentials: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            in_flight: const { NonZeroU16::new(64).unwrap() },
            wait: Period::seconds(20),
            fallback: false,
            rule_settings: Table::new(),
        }
    }
}

impl WorkersConfig {
    /// Returns how many more pages a crawl may have in hand than it would alone.
    pub fn extra_concurrency(&self) -> usize {
        if self.nats.is_some() { self.in_flight.get().into() } else { 0 }
    }
}

/// Picks the sections for [`WorkersConfig::rule_settings`] out of a whole config.
pub fn rule_settings(config: &Table) -> Table {
    let sections = ["former-hosts", "rules", "vocabulary", "counter", "freshness", "prevention"].into_iter();
    sections.filter_map(|name| Some((name.to_owned(), config.get(name)?.clone()))).collect()
}
