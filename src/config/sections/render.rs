//! The `[render]` section.

use std::num::NonZeroU8;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::values::Period;

/// Which pages are read in Chrome.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RenderConfig {
    /// Default: "auto".
    pub mode: RenderMode,
    /// Pages that are rendered whatever the mode.
    pub pages: UrlPatterns,
    /// The browser to run. Default: the `CHROME` variable, else Chrome or Chromium from `PATH` or its usual place.
    pub chrome: Option<PathBuf>,
    /// How long one page may take. Default: "20s".
    pub timeout: Period,
    /// How many pages are rendered at a time. Default: two for each core, from 4 to 12.
    pub tabs: Option<NonZeroU8>,
    /// Whether Chrome runs in its sandbox. It never does as root. Default: true.
    pub sandbox: bool,
}

impl Default for RenderConfig {
    fn default() -> Self {
        Self {
            mode: RenderMode::Auto,
            pages: UrlPatterns::default(),
            chrome: None,
            timeout: Period::seconds(20),
            tabs: None,
            sandbox: true,
        }
    }
}

impl RenderConfig {
    pub fn tabs(&self) -> usize {
        // A tab spends about half of its time waiting.
        let for_this_machine = || (2 * std::thread::available_parallelism().map_or(1, usize::from)).clamp(4, 12);
        self.tabs.map_or_else(for_this_machine, |tabs| tabs.get().into())
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RenderMode {
    /// Read every page as the server sent it.
    Never,
    /// Render a sample of each template, and keep rendering those that scripts change.
    Auto,
    /// Render every page.
    Always,
}
