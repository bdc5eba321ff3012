//! The `[render]` section.

use std::num::NonZeroU8;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::values::Period;

/// Which pages are read in Chrome.
///
/// Most pages are judged as the server sent them. Pages whose content comes from scripts are loaded in headless Chrome,
/// and the rules judge the document that Chrome built. A finding that the served page has too keeps its place there.
/// Any other carries `"rendered": true`, and what the scripts made has the lines and columns of the built document.
/// Without Chrome, "auto" goes on with the served pages and says so once. A page that is empty without its scripts is
/// then unverified.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RenderConfig {
    /// Which pages go to Chrome. `--render` overrides it. Default: "auto".
    pub mode: RenderMode,
    /// Pages that are rendered whatever the mode.
    pub pages: UrlPatterns,
    /// The browser to run. Default: the `CHROME` variable, else Chrome's headless shell from `PATH`, else Chrome,
    /// Chromium or Edge.
    ///
    /// The shell is the quickest. Debian calls it `chromium-headless-shell`.
    pub chrome: Option<PathBuf>,
    /// How long one page may take, once it has a tab. Default: "20s".
    pub timeout: Period,
    /// How many pages are rendered at a time. Default: two for each core, from 4 to 12.
    pub tabs: Option<NonZeroU8>,
    /// Whether Chrome runs in its sandbox. It never does as root. Default: true.
    ///
    /// Set it to `false` where that sandbox cannot start, as in some containers.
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
