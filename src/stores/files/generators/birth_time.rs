//! Some generators date a page by its file's birth time, unless it has a date of its own.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_page::front_matter::FrontMatter;

use super::GeneratorKind;
use crate::files::source_file::{SourceFormat, read_start};

/// Each generator, and its name as a package and as a command.
const GENERATORS: [(&str, &str, &str); 3] =
    [("Eleventy", "\"@11ty/eleventy\"", "eleventy"), ("Hexo", "\"hexo\"", "hexo"), ("Lume", "\"lume/\"", "lume")];

/// Finds the generator that takes the date of the page in `file` from the file's birth time, if one does.
pub(crate) fn generator_dating(file: &Path, text: &str, build: Option<&CommandLine>) -> Option<&'static str> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d").unwrap());
    SourceFormat::of(file)?;
    let (generator, top) = generator_of(file, build)?;
    let within = file.strip_prefix(top).unwrap_or(file);
    // Layouts and includes are no pages.
    if within.iter().any(|part| ["_includes", "_layouts", "themes"].iter().any(|name| part == *name)) {
        return None;
    }
    let own = FrontMatter::of(text).ok().and_then(|matter| matter.get("date").map(String::from));
    let is_dated = match own.or_else(|| date_in_data_files(file, top)) {
        Some(date) => !date.eq_ignore_ascii_case("created"),
        // Hexo reads a date in a file's name only if its config asks for that.
        None => generator != "Hexo" && DATE.is_match(&within.to_string_lossy()),
    };
    (!is_dated).then_some(generator)
}

/// Finds the generator and top of the nearest project above the file. Eleventy needs no config, so its package or its
/// command counts too.
fn generator_of<'f>(file: &'f Path, build: Option<&CommandLine>) -> Option<(&'static str, &'f Path)> {
    for folder in file.ancestors().skip(1) {
        let configured = GeneratorKind::all_at(folder);
        let packages = read_start(&folder.join("package.json")) + &read_start(&folder.join("deno.json"));
        for (name, package, _) in GENERATORS {
            if packages.contains(package) || configured.iter().any(|(generator, _)| generator.name == name) {
                return Some((name, folder));
            }
        }
        if !configured.is_empty() {
            return None;
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    let words: Vec<&str> = build?.words().iter().flat_map(|word| word.split([' ', '/', '@'])).collect();
    let (name, ..) = GENERATORS.into_iter().find(|(.., command)| words.contains(command))?;
    Some((name, file.parent()?))
}

/// Finds a date in the JSON files that Eleventy reads, which are named after the page, or after a folder above it.
fn date_in_data_files(file: &Path, top: &Path) -> Option<String> {
    let folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let named = folders.filter_map(|folder| Some((folder, folder.file_name()?)));
    for (folder, name) in file.parent().zip(file.file_stem()).into_iter().chain(named) {
        for ending in ["11tydata.json", "json"] {
            let data = read_start(&folder.join(format!("{}.{ending}", name.to_string_lossy())));
            if let Some(date) = serde_json::from_str::<serde_json::Value>(&data).unwrap_or_default()["date"].as_str() {
                return Some(date.into());
            }
        }
    }
    None
}
