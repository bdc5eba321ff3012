//! What the generators that run on Node.js share.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::regex;

use super::config_data;
use super::file_tree::FileTree;
use super::links::{Resolution, WrittenLink};
use super::paths;

pub(super) const COMPUTED_CONFIG: &str = "the config works out its folders or addresses in code";

/// Returns the major version of a package that the nearest `package.json` asks for.
pub(super) fn major_version(files: &FileTree, root: &Path, package: &str) -> Option<u32> {
    let wanted = root.ancestors().find_map(|folder| {
        let manifest = config_data::read(files, &folder.join("package.json"))?;
        ["dependencies", "devDependencies"].iter().find_map(|list| manifest[list][package].as_str().map(String::from))
    })?;
    regex!(r"^[~^]?(\d+)\.").captures(&wanted)?[1].parse().ok()
}

/// Reads patterns of paths in which `*` stops at a `/`. Gives `None` for a pattern of a kind that is not known here.
pub(super) fn glob_set(patterns: &[&str]) -> Option<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        if pattern.starts_with('!') || pattern.contains('(') {
            return None;
        }
        set.add(GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build().ok()?);
    }
    set.build().ok()
}

/// Whether the path names an image, a sound or a film. A bundler takes these from beside the source.
pub(super) fn is_media(path: &str) -> bool {
    regex!(r"(?i)\.(?:a?png|jpe?g|gif|svg|webp|avif|ico|bmp|tiff?|mp[34]|web[ma]|mov|og[gv]|wav|flac|aac|m4a|vtt)$")
        .is_match(path)
}

/// Whether an address may be a page's, as it has no other file's extension.
pub(super) fn is_page_address(address: &str) -> bool {
    let extension = paths::split_name(address).2;
    extension == "html" || !regex!(r"^[A-Za-z][A-Za-z0-9]{0,10}$").is_match(extension)
}

/// A link that must hold the base path cannot be called dead where the config works that path out in code.
pub(super) fn unless_base_is_unknown(knows_base: bool, link: &WrittenLink, resolution: Resolution) -> Resolution {
    match resolution {
        Resolution::Dead(_) if !knows_base && link.text.starts_with('/') => {
            Resolution::Unverified("the config works out the base path in code".into())
        }
        resolution => resolution,
    }
}
