//! The `[heal]` section.

use schemars::JsonSchema;
use serde::Deserialize;

/// Limits on the healer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Heal {
    /// The most writes in one run. Default: 10.
    pub dispatch_limit: usize,
}

impl Default for Heal {
    fn default() -> Self {
        Self { dispatch_limit: 10 }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct LaneRule {}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Hook {}
