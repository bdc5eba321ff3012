//! The fragments that the site's other source files link to. They may be newer than the last sweep.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_page::MAX_SOURCE_BYTES;
use sitemend_stores::files::SourceFormat;
use walkdir::{DirEntry, WalkDir};

use super::draft::Draft;
use super::generator_config;

/// In a folder with more files than this, any heading may be linked to.
const MAX_FILES: usize = 200_000;

/// A folder is read only once a heading in it is about to be reworded.
pub struct InboundLinks<'a> {
    /// The folder of the site's sources, where the config names one.
    root: Option<&'a Path>,
    /// By folder. None where it is too large to read.
    fragments: RefCell<FxHashMap<PathBuf, Option<FxHashSet<String>>>>,
    in_drafts: FxHashSet<String>,
}

impl<'a> InboundLinks<'a> {
    pub fn new(root: Option<&'a Path>, drafts: &[Draft]) -> Self {
        let in_drafts = drafts.iter().flat_map(|draft| fragments_in(&draft.page.source)).collect();
        Self { root, fragments: RefCell::default(), in_drafts }
    }

    /// Whether a link to any page ends in this id. Which page a source means, only its generator knows.
    pub fn link_to_id(&self, draft: &Draft, id: &str) -> bool {
        if self.in_drafts.contains(id) {
            return true;
        }
        let beside = || draft.folder.as_ref().map(|folder| Path::new(".").join(folder));
        let folder = self
            .root
            .map(PathBuf::from)
            .or_else(|| generator_config::project_root(draft.named_path.as_ref()?))
            .or_else(beside);
        let Some(folder) = folder else { return false };
        let mut known = self.fragments.borrow_mut();
        known
            .entry(folder)
            .or_insert_with_key(|folder| fragments_linked_in(folder))
            .as_ref()
            .is_none_or(|all| all.contains(id))
    }

    /// Whether a wiki link names a heading by this text, which no written id can stand in for.
    pub fn link_to_heading(&self, draft: &Draft, text: &str) -> bool {
        self.link_to_id(draft, &wiki_key(text))
    }
}

/// The fragments that the source files in a folder link to. None if it has too many files to read.
pub fn fragments_linked_in(folder: &Path) -> Option<FxHashSet<String>> {
    let is_own = |item: &DirEntry| {
        let name = item.file_name().to_string_lossy();
        !name.starts_with('.') && name != "node_modules"
    };
    let mut fragments = FxHashSet::default();
    for (count, item) in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_own).flatten().enumerate() {
        if count == MAX_FILES {
            return None;
        }
        // Menus are kept in data files.
        let is_data =
            item.path().extension().is_some_and(|ending| ["yml", "yaml", "toml"].iter().any(|one| ending == *one));
        let is_readable =
            item.path().metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES as u64);
        if (is_data || SourceFormat::of(item.path()).is_some())
            && is_readable
            && let Ok(bytes) = std::fs::read(item.path())
        {
            fragments.extend(fragments_in(&String::from_utf8_lossy(&bytes)));
        }
    }
    Some(fragments)
}

/// What follows the `#` after a path, in a link of any syntax; and the labels by which MkDocs finds a heading.
fn fragments_in(source: &str) -> impl Iterator<Item = String> {
    static FRAGMENT: LazyLock<Regex> = LazyLock::new(|| {
        let wiki = r"\[\[[^\[\]#\r\n]*#([^\[\]|\r\n]+)";
        // Hugo's `ref` and `relref` need no path before the `#`.
        let address = r#"(?:[\w/}]|(?:ref\s+|path=)["'`]?)#([^\s"'`<>()\[\]#]+)"#;
        let label = r"\]\[([^\s\[\]]+)\]|\[([^\s\[\]]+)\]\[\]";
        Regex::new(&[wiki, address, label].join("|")).unwrap()
    });
    FRAGMENT.captures_iter(source).filter_map(|found| match found.get(1) {
        Some(heading) => Some(wiki_key(heading.as_str())),
        None => {
            let id = found
                .get(2)
                .or(found.get(3))
                .or(found.get(4))?
                .as_str()
                .trim_end_matches(['.', ',', ';', ':', '!', '?']);
            Some(percent_decode_str(id).decode_utf8_lossy().into())
        }
    })
}

/// No id has a `#` in it.
fn wiki_key(heading: &str) -> String {
    format!("#{}", heading.trim().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_in_each_kind_of_link() {
        for link in ["[a](b.md#id)", "{{< relref \"#id\" >}}", "{{% ref path=\"#id\" %}}", "[a][id]", "[id][]"] {
            assert_eq!(fragments_in(link).collect::<Vec<_>>(), ["id"], "{link}");
        }
        assert_eq!(fragments_in("# A\n\ncolor: \"#fff\"").count(), 0);
    }
}
