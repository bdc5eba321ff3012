//! The `netlify.toml` that publishes a folder, which has further rules for its addresses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
pub(super) struct NetlifyConfig {
    #[serde(default)]
    build: BuildSection,
    #[serde(default)]
    redirects: Vec<RedirectEntry>,
}

#[derive(Default, Deserialize)]
struct BuildSection {
    #[serde(default)]
    base: PathBuf,
    publish: Option<PathBuf>,
}

#[derive(Deserialize)]
struct RedirectEntry {
    from: String,
    to: String,
    status: Option<u16>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    query: BTreeMap<String, String>,
    #[serde(default)]
    conditions: toml::Table,
}

impl NetlifyConfig {
    /// Looks in the folder and above it. A config that names no folder is taken to be for any right beside it.
    pub(super) fn of(folder: &Path) -> Option<Self> {
        folder.ancestors().take(4).enumerate().find_map(|(height, project)| {
            let path = project.join("netlify.toml");
            path.metadata().ok().filter(|file| file.len() <= MAX_BYTES)?;
            let config: Self = toml::from_str(&std::fs::read_to_string(path).ok()?).ok()?;
            let BuildSection { base, publish } = &config.build;
            let names_folder = |publish: &PathBuf| {
                let published = project.join(base).join(publish.strip_prefix("/").unwrap_or(publish));
                published.canonicalize().is_ok_and(|published| published == folder)
            };
            publish.as_ref().map_or(height <= 1, names_folder).then_some(config)
        })
    }

    /// Returns the rules as `_redirects` would have them.
    pub(super) fn redirect_lines(&self) -> impl Iterator<Item = String> {
        self.redirects.iter().map(|RedirectEntry { from, to, status, force, query, conditions }| {
            let query: String = query.iter().map(|(name, value)| format!("{name}={value} ")).collect();
            let conditions: String = conditions.keys().map(|name| format!(" {name}=some")).collect();
            format!("{from} {query}{to} {}{}{conditions}", status.unwrap_or(301), if *force { "!" } else { "" })
        })
    }
}
