//! Tells a generator's output from sources. A folder's name alone is seldom enough, as `public` may be either.
//!
//! A folder is known as output by these signs:
//!
//! | it is output if | examples |
//! | --- | --- |
//! | only generators use its name | `_site`, `_build`, `_book`, `.vitepress/dist` |
//! | a generator's config stands beside it, or names it | `public` beside `hugo.toml`, `book` beside `book.toml`, MkDocs's `site_dir` |
//! | it is `dist`, `build` or `out`, has an `index.html`, and stands beside a `package.json` | |
//! | it has a usual name, and the `.gitignore` beside it lists it | `public`, `site`, `html`, `www` |
//! | a generator has left its own files there | Sphinx's `.buildinfo`, Astro's `_astro` |
//! | the page names a static site generator | `<meta name="generator" content="Hugo 0.120">` |
//!
//! A folder of hand-written HTML is no output, even if it is called `public`.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::GeneratorKind;
use super::file_tree::MAX_DEPTH;
pub(crate) use super::file_tree::MAX_FILES;
use super::paths;
use crate::files::source_file::read_start;

/// Only generators use these names.
const OUTPUT_NAMES: [&str; 7] = ["_site", "_build", "_book", ".next", ".nuxt", ".output", ".svelte-kit"];
/// These are output if git is told to ignore them.
const USUAL_NAMES: [&str; 9] = ["public", "dist", "build", "out", "output", "site", "book", "html", "www"];
/// A generator leaves all the files of one of these lists at the top of its output.
const TRACES: [&[&str]; 8] = [
    &[".buildinfo"],
    &["objects.inv", "searchindex.js"],
    &["sitemap.xml.gz", "search/search_index.json"],
    &["print.html", ".nojekyll"],
    &["hashmap.json", "assets"],
    &["_astro"],
    &["_next/static"],
    &["page-data/app-data.json"],
];
/// The generators, as `<meta name="generator">` names them.
const GENERATOR_NAMES: &str = "hugo|jekyll|eleventy|astro|docusaurus|mkdocs|docutils|sphinx|vitepress|vuepress|gatsby|\
                               hexo|zola|pelican|quarto|antora|asciidoctor|pandoc|doxygen|rustdoc|lume";

/// Whether the folder's name, in its place, shows that a generator writes it.
fn is_named_as_output(folder: &Path) -> bool {
    let (Some(name), Some(parent)) = (folder.file_name().and_then(|name| name.to_str()), folder.parent()) else {
        return false;
    };
    let is_vue_output = name == "dist" && (parent.ends_with(".vitepress") || parent.ends_with(".vuepress"));
    // A manual may have a section called `build`, which has no page of HTML at its top.
    let is_package_output = ["dist", "build", "out"].contains(&name)
        && parent.join("package.json").is_file()
        && folder.join("index.html").is_file();
    OUTPUT_NAMES.contains(&name)
        || is_vue_output
        || is_package_output
        || USUAL_NAMES.contains(&name) && is_ignored(parent, name)
}

fn has_traces(folder: &Path) -> bool {
    TRACES.iter().any(|files| files.iter().all(|file| folder.join(file).exists()))
}

/// Whether the folder may hold a trace or a generator's config. One listing costs less than a look for each name.
fn may_have_markers(folder: &Path) -> bool {
    static SIGNS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let paths = TRACES.iter().map(|files| files[0]).chain(GeneratorKind::all_markers());
        paths.filter_map(|path| path.split('/').next()).collect()
    });
    let mut items = std::fs::read_dir(folder).into_iter().flatten().flatten();
    items.any(|item| item.file_name().to_str().is_some_and(|name| SIGNS.contains(name)))
}

/// Lists the folders that the project at `top` builds into, by default or by its config.
fn outputs_of(top: &Path) -> Vec<PathBuf> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        let keys = "site_dir|publishDir|destination|build-dir|output[-_]dir|output_path|outDir|output|public_dir";
        Regex::new(&format!(r#"(?im)(?:^|[{{,])[ \t]*["']?(?:{keys})["']?[ \t]*[:=][ \t]*["']?([\w./-]+)"#)).unwrap()
    });
    let mut outputs = Vec::new();
    for (generator, config) in GeneratorKind::all_at(top) {
        outputs.extend(generator.outputs.iter().map(|name| top.join(name)));
        for setting in SETTING.captures_iter(&read_start(&config)) {
            let named = Path::new(&setting[1]);
            // Astro's `output` is a mode, such as "static", and no folder.
            if setting[1] != *"static" && named.file_name().is_some() {
                outputs.push(top.join(named));
            }
        }
    }
    outputs
}

/// Walks `top` and its linked folders, leaving out generators' output and whatever `is_left_out` names.
pub(crate) fn walk_sources(
    top: &Path,
    is_left_out: impl Fn(&DirEntry) -> bool,
) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let mut outputs = outputs_of(top);
    let is_source = move |item: &DirEntry| {
        !(is_left_out(item) || item.file_type().is_dir() && is_output_on_walk(item.path(), &mut outputs))
    };
    // A loop, a dangling link, or a file that has just been removed.
    let is_harmless = |error: &walkdir::Error| error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound);
    let walk = WalkDir::new(top).follow_links(true).min_depth(1).max_depth(MAX_DEPTH);
    walk.into_iter().filter_entry(is_source).filter(move |item| !item.as_ref().is_err_and(is_harmless))
}

/// Whether a folder is output. `named` gathers the outputs of the projects that the walk has entered so far.
fn is_output_on_walk(folder: &Path, named: &mut Vec<PathBuf>) -> bool {
    if named.iter().any(|output| output == folder) || is_named_as_output(folder) {
        return true;
    }
    if !may_have_markers(folder) {
        return false;
    }
    named.extend(outputs_of(folder));
    has_traces(folder)
}

/// Finds the output folder that `file` lies in, if any. `file` is absolute.
pub(crate) fn output_folder_of(file: &Path) -> Option<PathBuf> {
    for folder in file.ancestors().skip(1) {
        if let Some(output) = outputs_of(folder).into_iter().find(|output| file.starts_with(paths::absolute(output))) {
            return Some(paths::absolute(&output));
        }
        if is_named_as_output(folder) || has_traces(folder) {
            return Some(folder.into());
        }
        // A branch of built pages may be checked out within its project, but then `.git` is a file.
        if folder.join(".git").is_dir() {
            break;
        }
    }
    None
}

/// Finds the generator that a page of HTML says it was made by.
pub(crate) fn generator_named_in(html: &str) -> Option<&str> {
    static META: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i)<meta\s[^<>]*name=["']?generator\b[^<>]*>"#).unwrap());
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#"(?i)content=["']?({GENERATOR_NAMES})\b"#)).unwrap());
    META.find_iter(html).find_map(|meta| Some(NAME.captures(meta.as_str())?.get(1)?.as_str()))
}

fn is_ignored(parent: &Path, name: &str) -> bool {
    let rules = read_start(&parent.join(".gitignore"));
    rules.lines().any(|line| line.trim().trim_end_matches('*').trim_matches('/') == name)
}
