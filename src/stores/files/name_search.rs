//! Looks through a whole project for anything that a dead address may mean.
//!
//! Where a generator serves a file is up to its config, and a link such as `intro.md` is dead only because it was
//! not converted. So the name alone counts. A wrong match only keeps a link.

use std::path::{Path, PathBuf};

use url::Url;

use super::generators::build_output::{MAX_FILES, walk_sources};
use super::generators::routes::NormalizedPath;
use super::generators::{GeneratorKind, STATIC_FOLDERS};
use super::source_file::SourceFormat;
use crate::url_shape::{is_listing, naming_segments};
use crate::{AddressClaim, StoreResult, cannot_tell};

const LEFT_OUT: [&str; 5] = [".git", ".sitemend", "node_modules", ".venv", "venv"];
/// A build makes such files, and no source need have their name.
const BUILT_ENDINGS: [&str; 7] = [".xml", ".rss", ".atom", ".json", ".css", ".js", ".txt"];
/// How far above the root a generator's config is looked for, as for `src/content/docs`.
const LEVELS_UP: usize = 4;

/// Searches for an address that no file below `root` has by convention. `top` holds `root`.
pub(super) fn search(address: &Url, root: &Path, top: &Path) -> StoreResult<AddressClaim> {
    let wanted = page_names(address);
    let mut seen = 0;
    for folder in folders_around(root, top) {
        for item in walk_sources(&folder, |item| LEFT_OUT.iter().any(|name| item.file_name() == *name)) {
            let item = match item {
                Ok(item) => item,
                Err(error) => return cannot_tell(&format!("the project's files cannot be listed: {error}")),
            };
            if wanted.contains(&page_name(Path::new(item.file_name()))) {
                let kind = if item.file_type().is_dir() { "folder" } else { "file" };
                let path = item.path().strip_prefix(top).unwrap_or(item.path());
                return Ok(AddressClaim::Owned(format!("the {kind} {}", path.display())));
            }
            seen += 1;
            if seen > MAX_FILES {
                return cannot_tell(&format!("{} has more than {MAX_FILES} files to search", folder.display()));
            }
        }
    }
    if is_listing(address) || BUILT_ENDINGS.iter().any(|ending| address.path().ends_with(ending)) {
        let why = "it may be a listing, a feed or another file that the build makes with no source of that name";
        return cannot_tell(why);
    }
    Ok(AddressClaim::Nobody)
}

/// Lists the names that the address's source may have, as [`page_name`] gives them.
pub(crate) fn page_names(address: &Url) -> Vec<String> {
    let names = naming_segments(address).into_iter().map(|segment| page_name(Path::new(&segment)));
    names.filter(|name| !name.is_empty()).collect()
}

/// Spells a file's or a segment's name as an address would end: in lower case, and without the ending of a page's
/// source.
pub(crate) fn page_name(path: &Path) -> String {
    let name = if SourceFormat::of(path).is_some() { path.file_stem() } else { path.file_name() };
    NormalizedPath::of(&name.unwrap_or_default().to_string_lossy()).name().into()
}

/// Lists the project, which may reach above the config's folder, and the static folders beside the root.
fn folders_around(root: &Path, top: &Path) -> Vec<PathBuf> {
    let root = root.canonicalize().unwrap_or_else(|_| root.into());
    let project = root.ancestors().take(LEVELS_UP + 1).find(|folder| !GeneratorKind::all_at(folder).is_empty());
    let widest = project.filter(|project| top.starts_with(project)).unwrap_or(top);
    let beside = STATIC_FOLDERS.iter().map(|name| root.with_file_name(name));
    let beside = beside.filter(|folder| folder.is_dir() && !folder.starts_with(widest));
    std::iter::once(widest.into()).chain(beside).collect()
}
