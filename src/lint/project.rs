//! What the config of a site generator, in a folder above a draft, says about how the draft will be built.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::cms::files::generators::Generator;

/// These read `## Heading {#id}` with no set-up.
const READ_HEADING_IDS: [&str; 5] = ["Hugo", "Docusaurus", "mdBook", "Zola", "Quarto"];
const VITEPRESS_CONFIGS: [&str; 4] =
    [".vitepress/config.js", ".vitepress/config.ts", ".vitepress/config.mjs", ".vitepress/config.mts"];

/// The nearest folder above the file that is the top of a generator's project or of a repository.
pub fn top_of(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    let is_top = |folder: &&Path| !configs_in(folder).is_empty() || folder.join(".git").exists();
    file.ancestors().skip(1).find(is_top).map(PathBuf::from)
}

/// Each generator's name and config file.
fn configs_in(folder: &Path) -> Vec<(&'static str, PathBuf)> {
    let known = Generator::all_at(folder).into_iter().map(|(generator, config)| (generator.name, config));
    let vitepress = VITEPRESS_CONFIGS.iter().map(|name| folder.join(name)).filter(|config| config.exists());
    known.chain(vitepress.map(|config| ("VitePress", config))).collect()
}

fn configs_of(file: &Path) -> Vec<(&'static str, PathBuf)> {
    top_of(file).map(|top| configs_in(&top)).unwrap_or_default()
}

pub fn reads_heading_ids(file: &Path) -> bool {
    let configs = configs_of(file);
    !configs.is_empty() && configs.iter().all(|(name, _)| READ_HEADING_IDS.contains(name) || *name == "VitePress")
}

/// Whether the project's config sets a base path, other than plainly the root.
pub fn may_have_base_path(file: &Path) -> bool {
    configs_of(file).iter().any(|(_, config)| std::fs::read_to_string(config).is_ok_and(|text| sets_base_path(&text)))
}

fn sets_base_path(config: &str) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)\b(?:base|base_?url|path_?prefix)["']?[ \t]*[:=][ \t]*([^\s,}]*)"#).unwrap()
    });
    static ROOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^["'`]?(?:https?://[^/"'`]+)?/?["'`]?$"#).unwrap());
    SETTING.captures_iter(config).any(|setting| !ROOT.is_match(&setting[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_root_is_no_base_path() {
        for config in ["{ base: '/docs/' }", "baseURL = \"https://example.com/a\"", "pathPrefix: process.env.PREFIX,"] {
            assert!(sets_base_path(config), "{config}");
        }
        for config in ["baseUrl: '/',", "baseURL = 'https://example.com/'", "baseurl: \"\"", "database: '/var/a'"] {
            assert!(!sets_base_path(config), "{config}");
        }
    }
}
