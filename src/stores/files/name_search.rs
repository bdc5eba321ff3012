//! Looks through a whole project for anything that a dead address may mean.
//!
//! Where a generator serves a file is up to its config, and a link such as `intro.md` is dead only because it was
//! not converted. So the name alone counts. A wrong match only keeps a link.
//!
//! Even with `dead-internal = "unlink"`, a link to a dead address is kept if:
//!
//! - a file below `root`, draft or not, might have that address
//! - a file or folder anywhere in the project has the name that the address ends in, such as `static/prices.pdf`, or
//!   `intro.md` for a link that the generator did not convert
//! - the build may make it with no source of that name, as it does a tag's page, a feed or a style sheet
//!
//! A heal lists the project's files at most every 5 seconds for the links that it keeps, and anew for each that it
//! removes.
//!
//! With the git store, a link is also kept if another branch adds a file of that name, or if the file may be in a
//! submodule.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sitemend_base::locked;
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

#[derive(Default)]
pub(super) struct NameSearch {
    /// What the last walk found, and when it ended.
    last_walk: Mutex<Option<(ProjectNames, Instant)>>,
}

#[derive(Default)]
struct ProjectNames {
    /// For each name: how many entries came before the first that has it, and that entry in words.
    owners: HashMap<String, (usize, String)>,
    /// Why the walk ended early.
    obstacle: Option<String>,
}

impl NameSearch {
    /// Searches for an address that no file below `root` has by convention, by a walk that is younger than `max_age`.
    /// `top` holds `root`.
    pub(super) fn search(
        &self,
        address: &Url,
        root: &Path,
        top: &Path,
        max_age: Duration,
    ) -> StoreResult<AddressClaim> {
        let mut last_walk = locked(&self.last_walk);
        last_walk.take_if(|(_, ended)| ended.elapsed() >= max_age);
        let (names, _) = last_walk.get_or_insert_with(|| (ProjectNames::read(root, top), Instant::now()));
        if let Some((_, owner)) = page_names(address).iter().filter_map(|name| names.owners.get(name)).min() {
            return Ok(AddressClaim::Owned(owner.clone()));
        }
        if let Some(why) = &names.obstacle {
            return cannot_tell(why);
        }
        if is_listing(address) || BUILT_ENDINGS.iter().any(|ending| address.path().ends_with(ending)) {
            let why = "it may be a listing, a feed or another file that the build makes with no source of that name";
            return cannot_tell(why);
        }
        Ok(AddressClaim::Nobody)
    }
}

impl ProjectNames {
    fn read(root: &Path, top: &Path) -> Self {
        let mut names = Self::default();
        names.obstacle = names.add_all(root, top).err();
        names
    }

    fn add_all(&mut self, root: &Path, top: &Path) -> Result<(), String> {
        let mut seen = 0;
        for folder in folders_around(root, top) {
            for item in walk_sources(&folder, |item| LEFT_OUT.iter().any(|name| item.file_name() == *name)) {
                let item = item.map_err(|error| format!("the project's files cannot be listed: {error}"))?;
                self.owners.entry(page_name(Path::new(item.file_name()))).or_insert_with(|| {
                    let kind = if item.file_type().is_dir() { "folder" } else { "file" };
                    (seen, format!("the {kind} {}", item.path().strip_prefix(top).unwrap_or(item.path()).display()))
                });
                seen += 1;
                if seen > MAX_FILES {
                    return Err(format!("{} has more than {MAX_FILES} files to search", folder.display()));
                }
            }
        }
        Ok(())
    }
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
