//! Turns a live site's config into one for a built folder, which stands in for the site's server.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use sitemend_base::error::UserError;

use crate::Config;
use crate::cms::CmsConfig;

impl Config {
    /// Makes commands read the site from `folder`, with a ledger of its own and no hook that acts on the live site.
    pub fn use_built_folder(&mut self, folder: &Path) -> Result<()> {
        self.built = Some(match &self.cms {
            None | Some(CmsConfig::Files(_)) => std::path::absolute(folder)?,
            Some(CmsConfig::Git(_)) => {
                let is_within =
                    folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
                let help =
                    "The git store builds in its own clone. Name the folder from the repository's top, like site.";
                ensure!(is_within, UserError::new(format!("{} is not in the repository", folder.display()), help));
                folder.into()
            }
            Some(_) => bail!(UserError::new(
                "a built folder can only be repaired through the `files` or `git` store",
                "Leave the folder out to work on the live site, or check it with `sitemend audit DIR`."
            )),
        });
        self.health.clear();
        self.heal.after_write = None;
        self.freshness.iter_mut().for_each(|stamp| stamp.reverify = None);
        Ok(())
    }

    /// Returns the folder that answers for the site, if one does. The git store keeps a copy of its last build, as each
    /// checkout may clean the clone.
    pub fn served_folder(&self) -> Option<PathBuf> {
        let built = self.built.clone()?;
        Some(if matches!(self.cms, Some(CmsConfig::Git(_))) { self.state_folder().join("built-site") } else { built })
    }
}
