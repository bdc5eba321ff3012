//! The `[mcp]` section.

use schemars::JsonSchema;
use serde::Deserialize;

/// What agents may do through `sitemend mcp` and the daemon's MCP route.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    /// The tools that change something and are offered. Default: none. The tools that only read are always offered.
    pub allow: Vec<WritingTool>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum WritingTool {
    #[serde(alias = "edit-document")]
    EditDocument,
    #[serde(alias = "fix-link")]
    FixLink,
    #[serde(alias = "accept-candidate")]
    AcceptCandidate,
    #[serde(alias = "ignore-bug")]
    IgnoreBug,
    Sweep,
    Undo,
}
