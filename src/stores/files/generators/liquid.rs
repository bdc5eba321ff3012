//! What templates in Liquid or Nunjucks may add to a page of Jekyll or Eleventy.

use std::path::{Path, PathBuf};

use regex::regex;
use rustc_hash::FxHashSet;
use sitemend_page::{Notation, Page};

use super::file_tree::FileTree;
use super::links::{Resolution, WrittenLink};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::site_index::SiteIndex;

/// The tags that write no heading and no id of their own.
const PLAIN_TAGS: &str = "raw highlight comment link post_url if unless elsif elif else assign set capture case when";

/// Resolves an address that a template completes, if it is one. Of these, only the base path is understood.
pub(super) fn resolve_templated(site: &SiteIndex, link: &WrittenLink) -> Option<Resolution> {
    if link.notation != Notation::Address || !link.text.contains("{{") && !link.text.contains("{%") {
        return None;
    }
    let after_base = regex!(r"^\{\{-?\s*site\.baseurl\s*-?\}\}(/[^{]*)()$");
    let in_filter =
        regex!(r#"^\{\{-?\s*["'](/[^"'{#]*)["']\s*\|\s*(?:relative_url|absolute_url|url)\s*-?\}\}((?:#[^{]*)?)$"#);
    Some(match after_base.captures(link.text).or_else(|| in_filter.captures(link.text)) {
        Some(found) => site.resolve_below_base(&WrittenLink::markdown(&format!("{}{}", &found[1], &found[2]))),
        None => Resolution::Unverified("a template completes it".into()),
    })
}

/// Spells a link that [`resolve_templated`] understands, within the same template.
pub(super) fn spell_templated(site: &SiteIndex, old: &WrittenLink, file: &Path) -> Option<String> {
    let (_, [before, path, after]) = regex!(r#"^([^/]*)(/[^"'?#]*)([^?#]*)"#).captures(old.text)?.extract();
    Some(format!("{before}{}{after}", site.spell_below_base(&WrittenLink::markdown(path), file)?))
}

/// What a project's layouts and includes say of the ids that they give.
#[derive(Default)]
pub(super) struct LayoutIds {
    pub written: FxHashSet<String>,
    /// The layouts, by name, that work out an id in a template's code.
    computing: FxHashSet<String>,
}

impl LayoutIds {
    pub(super) fn of_folders(files: &FileTree, folders: &[PathBuf]) -> Self {
        let mut ids = Self::default();
        for file in folders.iter().flat_map(|folder| files.files_below(folder)) {
            let text = files.text(&file).unwrap_or_default();
            for found in regex!(r#"\s(?:id|name)=["']?([^"'\s>]+)"#).captures_iter(&text) {
                if found[1].contains('{') {
                    ids.computing.extend(file.file_stem().map(|stem| stem.to_string_lossy().into()));
                } else {
                    ids.written.insert(found[1].into());
                }
            }
        }
        ids
    }

    /// Notes a doubt if the page's templates or its layout may give it ids that its text does not show.
    pub(super) fn add_doubts(&self, ids: &mut PageIds, files: &FileTree, file: &Path, page: &Page) {
        let source = regex!(r"(?s)\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}").replace_all(&page.source, "");
        let mut tags = regex!(r"\{%-?\s*(?:end)?(\w+)").captures_iter(&source);
        if let Some(tag) = tags.find(|tag| !PLAIN_TAGS.split(' ').any(|plain| *plain == tag[1])) {
            ids.add_doubt(format!("the page's tag `{}` may add it", &tag[1]));
        }
        if regex!(r#"(?m)^(?:[ \t]*|#.*)\{\{|\sid=["']?[^"'\s>]*\{"#).is_match(&source) {
            ids.add_doubt("a template writes a part of the page");
        }
        let matter = files.front_matter(file);
        let computes = matter.get("layout").is_some_and(|name| self.computing.contains(paths::split_name(name).1));
        if computes || ids.ids.is_empty() && headings(page).next().is_none() {
            ids.add_doubt("the page's layout may add it");
        }
    }
}
