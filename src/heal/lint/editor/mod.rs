//! What an editor asks of `lint`: a text's findings with their fixes, what a link could lead to, and the edits that a
//! rename calls for. Nothing here writes a file. Paths are absolute, and offsets count the bytes of a text without its BOM.

mod completion;
mod findings;
mod rename;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sitemend_config::Config;
use sitemend_stores::files::checkout_of;
use sitemend_stores::files::generators::{Projects, paths};

pub use self::completion::LinkCompletions;
pub use self::findings::{OfferedFix, TextFinding};
pub use self::rename::{PlannedEdits, RewrittenFile};
use super::UnsavedFiles;

pub struct EditedProject {
    pub config: Config,
    /// Whether `config` is a site's own.
    pub has_config: bool,
    /// The texts that the editor has open. A file that is asked about must be among them.
    pub unsaved: UnsavedFiles,
}

impl EditedProject {
    fn text(&self, file: &Path) -> Result<&str> {
        self.unsaved.text(file).with_context(|| format!("{} is not open", file.display()))
    }
}

/// Returns the folder whose files may link to this one: its checkout, its generator's project, or the working directory.
fn top_of(file: &Path, projects: &Projects) -> PathBuf {
    let site = || Some(projects.around(paths::folder_of(file))?.layout().root.clone());
    let here =
        || Some(paths::absolute(Path::new("."))).filter(|here| here.parent().is_some() && file.starts_with(here));
    checkout_of(file).map(PathBuf::from).or_else(site).or_else(here).unwrap_or_else(|| paths::folder_of(file).into())
}
