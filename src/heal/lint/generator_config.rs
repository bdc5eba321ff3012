//! What the config of a site generator, in a folder above a draft, says about how the draft will be built.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use sitemend_stores::files::generators::GeneratorKind;
use walkdir::WalkDir;

/// The generators that read `## Heading {#id}` with no set-up.
const READ_HEADING_IDS: [&str; 6] = ["Hugo", "Docusaurus", "VitePress", "mdBook", "Zola", "Quarto"];

/// Returns the nearest folder above the file that is the top of a generator's project or of a repository.
pub(crate) fn project_root(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    let is_top = |folder: &&Path| !configs_in(folder).is_empty() || folder.join(".git").exists();
    file.ancestors().skip(1).find(is_top).map(PathBuf::from)
}

/// Returns the name and config file of each generator in the folder.
fn configs_in(folder: &Path) -> Vec<(&'static str, PathBuf)> {
    GeneratorKind::all_at(folder).into_iter().map(|(generator, config)| (generator.name, config)).collect()
}

fn configs_of(file: &Path) -> Vec<(&'static str, PathBuf)> {
    project_root(file).map(|top| configs_in(&top)).unwrap_or_default()
}

pub(crate) fn reads_heading_ids(file: &Path) -> bool {
    let configs = configs_of(file);
    !configs.is_empty() && configs.iter().all(|(name, _)| READ_HEADING_IDS.contains(name))
}

/// Reads a config file, or all the files in a folder such as Hugo's `config/_default`.
fn read_config(config: &Path) -> String {
    let files = WalkDir::new(config).max_depth(1).into_iter().flatten();
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect::<Vec<_>>().join("\n")
}

/// Whether an address pattern takes the title even of a page that has a slug. Jekyll's `:title` is the slug.
pub(crate) fn puts_titles_in_addresses(file: &Path) -> bool {
    configs_of(file).iter().any(|(name, config)| *name != "Jekyll" && read_config(config).contains(":title"))
}

/// Whether the file is in a project whose generator reads only some folders, and in none of those.
pub(crate) fn is_outside_source_folders(file: &Path) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)\b(?:docs_dir|contentDir|srcDir|source|path)["']?[ \t]*[:=][ \t]*["']?([^\s"',}]+)"#).unwrap()
    });
    let Ok(file) = file.canonicalize() else { return false };
    let Some(top) = project_root(&file) else { return false };
    let may_read = |(generator, config): &(&GeneratorKind, PathBuf)| {
        let config = read_config(config);
        let mut folders: Vec<&str> = generator.sources.iter().filter_map(|folder| folder.split('/').next()).collect();
        folders.extend(SETTING.captures_iter(&config).filter_map(|setting| Some(setting.get(1)?.as_str())));
        if generator.name == "Docusaurus" {
            folders.extend(["docs", "blog", "i18n", "versioned_docs"]);
        }
        let holds_it = |folder: &&str| top.join(folder).canonicalize().is_ok_and(|folder| file.starts_with(folder));
        generator.reads_top || folders.iter().filter(|folder| !folder.starts_with('/')).any(holds_it)
    };
    let generators = GeneratorKind::all_at(&top);
    !generators.is_empty() && !generators.iter().any(may_read)
}

/// Whether the project's config sets a base path, other than plainly the root.
pub(crate) fn may_have_base_path(file: &Path) -> bool {
    configs_of(file).iter().any(|(_, config)| sets_base_path(&read_config(config)))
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

    fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = top.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        top
    }

    #[test]
    fn a_pattern_with_the_title_overrules_a_slug() {
        for (config, text, expected) in [
            ("hugo.toml", "permalinks.posts = '/:title/'", true),
            ("config/_default/permalinks.toml", "posts = '/:year/:title/'", true),
            ("hugo.toml", "permalinks.posts = '/:slug/'", false),
            ("_config.yml", "permalink: /:title/", false),
        ] {
            let top = project(&[(config, text), ("content/a.md", "")]);
            assert_eq!(puts_titles_in_addresses(&top.path().join("content/a.md")), expected, "{config}: {text}");
        }
    }

    #[test]
    fn only_the_folders_that_the_generator_reads_hold_sources() {
        for (config, text, file, expected) in [
            ("mkdocs.yml", "", "NEWS.md", true),
            ("mkdocs.yml", "", "packages/a/README.md", true),
            ("mkdocs.yml", "", "docs/a/README.md", false),
            ("mkdocs.yml", "docs_dir: ./manual", "manual/a.md", false),
            ("docusaurus.config.js", "", "blog/a.md", false),
            ("_config.yml", "", "about.md", false),
            (".git/HEAD", "", "notes/a.md", false),
        ] {
            let top = project(&[(config, text), (file, "")]);
            assert_eq!(is_outside_source_folders(&top.path().join(file)), expected, "{config}: {file}");
        }
    }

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
