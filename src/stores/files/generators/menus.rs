//! Navigation that is code or a theme's data. It is only searched for the names of pages, and never edited.

use std::path::{Path, PathBuf};

use regex::regex;

use super::file_tree::FileTree;
use super::generator::GeneratorKind;
use super::paths;
use super::project::Project;

/// The folders, at the top of a project, whose files may hold menus.
const MENU_FOLDERS: [&str; 9] =
    ["_data", "data", "config", "layouts", "themes", "_layouts", "_includes", "src/pages", "src/components"];
const MENU_EXTENSIONS: [&str; 14] =
    ["astro", "html", "js", "jsx", "tsx", "mjs", "cjs", "ts", "mts", "cts", "json", "yml", "yaml", "toml"];

impl Project {
    /// Lists the configs, data files and templates that may name pages in a way that only the generator understands.
    pub fn menu_files(&self, files: &FileTree) -> Vec<PathBuf> {
        let root = &self.layout().root;
        let is_sidebar =
            |file: &PathBuf| file.to_str().is_some_and(|path| paths::split_name(path).1.starts_with("sidebar"));
        let mut found: Vec<PathBuf> = files.children(root).into_iter().filter(is_sidebar).collect();
        let mut folders = Vec::from(MENU_FOLDERS.map(|name| root.join(name)));
        for (_, config) in GeneratorKind::all_at(root) {
            folders.extend(config.parent().filter(|folder| folder != root).map(PathBuf::from));
            found.push(config);
        }
        let is_built = |path: &Path| {
            ["dist", "cache", "node_modules", "static", "assets", "exampleSite"].iter().any(|name| path.ends_with(name))
        };
        found.extend(folders.iter().flat_map(|folder| files.files_below_except(folder, &is_built)));
        found
            .retain(|file| file.extension().is_some_and(|ending| MENU_EXTENSIONS.iter().any(|known| ending == *known)));
        found.sort();
        found.dedup();
        found
    }

    /// Lists the names that a menu may have for a page: its address, and its path among the sources.
    pub fn menu_names(&self, file: &Path) -> Vec<String> {
        let path = self.layout().sources.iter().find_map(|folder| paths::below(file, folder));
        let names = self.address_of(file).into_iter().chain(path).map(menu_name);
        names.filter(|name| !name.is_empty()).map(String::from).collect()
    }
}

/// Lists the values in a config or script, each as [`Project::menu_names`] would spell it, with its offset.
pub fn values_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let values = regex!(r#"(?m)["'`]([^\s"'`]+)["'`]|:[ \t]+(/[^\s"'`]+)[ \t\r]*$"#).captures_iter(text);
    values.filter_map(|found| found.get(1).or(found.get(2))).map(|value| (value.start(), menu_name(value.as_str())))
}

fn menu_name(path: &str) -> &str {
    let path = path.split('#').next().unwrap_or(path);
    [".md", ".mdx", ".html"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path).trim_matches('/')
}
