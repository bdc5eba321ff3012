//! Keeps the last build's output outside the clone, where it can answer for the site while commits are checked out.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use sitemend_config::blocking_task::run_blocking;
use walkdir::WalkDir;

use crate::{StoreError, StoreResult};

#[derive(Clone)]
pub(super) struct BuiltCopy {
    pub clone: PathBuf,
    /// The build's output, from the top of the clone.
    pub output: PathBuf,
    pub copy: PathBuf,
}

impl BuiltCopy {
    pub(super) fn is_subfolder(&self) -> bool {
        self.output.components().any(|part| matches!(part, Component::Normal(_)))
    }

    /// Replaces the copy with what the clone's output folder holds now.
    pub(super) async fn update(&self) -> StoreResult<()> {
        let Self { clone, output, copy } = self.clone();
        run_blocking(move || {
            let is_inside = |built: &PathBuf| clone.canonicalize().is_ok_and(|clone| built.starts_with(clone));
            let Some(built) = clone.join(&output).canonicalize().ok().filter(is_inside) else {
                return Err(StoreError::setup(format!("the build left no folder {} in the clone", output.display()))
                    .help("Set `build` in [cms], and name the folder that it writes."));
            };
            replace_with_copy(&copy, &built)
                .map_err(|error| StoreError::unavailable(format!("cannot write {}: {error}", copy.display())))
        })
        .await
    }
}

fn replace_with_copy(copy: &Path, built: &Path) -> io::Result<()> {
    if copy.exists() {
        fs::remove_dir_all(copy)?;
    }
    for entry in WalkDir::new(built).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let target = copy.join(entry.path().strip_prefix(built).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            // Whoever serves the copy refuses a link that leads out of it.
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
