//! The `[render]` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::patterns::Patterns;
use super::values::Period;

/// Which pages are read in Chrome.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Render {
    /// Default: "auto".
    pub mode: RenderMode,
    /// Pages that are rendered whatever the mode.
    pub pages: Patterns,
    /// The browser to run. Default: Chrome or Chromium, from `PATH` or its usual place.
    pub chrome: Option<PathBuf>,
    /// How long one page may take. Default: "20s".
    pub timeout: Period,
}

impl Default for Render {
    fn default() -> Self {
        Self { mode: RenderMode::Auto, pages: Patterns::default(), chrome: None, timeout: Period::seconds(20) }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RenderMode {
    /// Read every page as the server sent it.
    Never,
    /// Render a sample of each template, and keep rendering those that scripts change.
    Auto,
    /// Render every page.
    Always,
}
