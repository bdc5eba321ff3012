//! Finds the `#fragments` that a site's source files link to. Such a link may be newer than the last sweep.

use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use rustc_hash::FxHashSet;
use sitemend_page::MAX_SOURCE_BYTES;
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::holds_no_source;
use walkdir::WalkDir;

/// In a folder with more files than this, any heading may be linked to.
const MAX_FILES: usize = 200_000;

/// The fragments that the source files of a folder link to. It holds None if the folder has too many files to read.
pub(crate) struct LinkedFragments(Option<FxHashSet<String>>);

impl LinkedFragments {
    pub(crate) fn in_folder(folder: &Path) -> Self {
        let mut fragments = FxHashSet::default();
        let items = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|item| !holds_no_source(item, None));
        for (count, item) in items.flatten().enumerate() {
            if count == MAX_FILES {
                return Self(None);
            }
            let path = item.path();
            // Menus are kept in data files.
            let is_data = path.extension().is_some_and(|end| ["yml", "yaml", "toml"].iter().any(|one| end == *one));
            if (is_data || SourceFormat::of(path).is_some())
                && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES as u64)
                && let Ok(bytes) = std::fs::read(path)
            {
                fragments.extend(fragments_in(&String::from_utf8_lossy(&bytes)));
            }
        }
        Self(Some(fragments))
    }

    pub(crate) fn may_contain(&self, id: &str) -> bool {
        self.0.as_ref().is_none_or(|ids| ids.contains(id))
    }
}

/// Returns what follows the `#` after a path, in a link of any syntax, and the labels by which MkDocs finds a heading.
pub(crate) fn fragments_in(source: &str) -> impl Iterator<Item = String> {
    static FRAGMENT: LazyLock<Regex> = LazyLock::new(|| {
        let wiki = r"\[\[[^\[\]#\r\n]*#([^\[\]|\r\n]+)";
        // Hugo's `ref` and `relref` need no path before the `#`.
        let address = r#"(?:[\w/}]|(?:ref\s+|path=)["'`]?)#([^\s"'`<>()\[\]#]+)"#;
        let label = r"\]\[([^\s\[\]]+)\]|\[([^\s\[\]]+)\]\[\]";
        Regex::new(&[wiki, address, label].join("|")).unwrap()
    });
    FRAGMENT.captures_iter(source).filter_map(|found| {
        if let Some(heading) = found.get(1) {
            return Some(wiki_key(heading.as_str()));
        }
        let id = found.get(2).or(found.get(3)).or(found.get(4))?.as_str();
        Some(percent_decode_str(id.trim_end_matches(['.', ',', ';', ':', '!', '?'])).decode_utf8_lossy().into())
    })
}

/// Returns the key of a wiki link to this heading. It cannot be taken for an id, as no id has a `#` in it.
pub(crate) fn wiki_key(heading: &str) -> String {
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
