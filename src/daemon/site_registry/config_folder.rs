//! Finds and reads the configs that the daemon was started with: one file, or a folder of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_ledger::Ledger;

use crate::site_registry::SiteRegistry;

/// Sites are limited, as each keeps a few files and threads open.
const MAX_SITES: usize = 200;

impl SiteRegistry {
    /// Reads every config, and gives them by site name.
    pub(super) fn read_configs(&self) -> Result<BTreeMap<String, Result<Config>>> {
        let path = &self.settings.path;
        let files = if path.is_dir() { config_files_in(path)? } else { vec![path.clone()] };
        let load = |file: &PathBuf| {
            let mut config = Config::load(file, None)?;
            config.rules.dir = self.settings.rules.clone().or(config.rules.dir);
            Ok(config)
        };
        let mut configs = BTreeMap::new();
        for file in files.iter().filter(|file| !path.is_dir() || !is_shared_settings(file, &files)) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if configs.insert(name.clone(), load(file)).is_some() {
                let cause = format!("two configs in {} are named `{name}`", path.display());
                bail!(UserError::new(cause, "Rename one of them."));
            }
        }
        let cause = format!("there is no site's config in {}", path.display());
        ensure!(!configs.is_empty(), UserError::new(cause, "Put a NAME.toml there for each site."));
        let cause = format!("{} has more than {MAX_SITES} configs", path.display());
        ensure!(configs.len() <= MAX_SITES, UserError::new(cause, "Share them out among several daemons."));
        if path.is_dir() {
            self.separate_state_folders(&mut configs)?;
        }
        Ok(configs)
    }

    /// Configs in one folder name the same `state` unless told otherwise. Those that do not own it get a folder in it.
    fn separate_state_folders(&self, configs: &mut BTreeMap<String, Result<Config>>) -> Result<()> {
        let mut by_state = BTreeMap::<PathBuf, Vec<(&String, &mut Config)>>::new();
        for (name, config) in configs.iter_mut().filter_map(|(name, config)| Some((name, config.as_mut().ok()?))) {
            by_state.entry(config.state_folder()).or_default().push((name, config));
        }
        for (state, sharing) in by_state {
            let holder = self.all().into_iter().find(|watched| watched.config().state_folder() == state);
            let is_alone = sharing.len() == 1;
            let mut is_taken = false;
            for (name, config) in sharing {
                let owns = match (&holder, Ledger::belongs_to(config)) {
                    (Some(holder), _) => holder.name == *name,
                    (None, Ok(owns)) => owns.unwrap_or(is_alone) && !is_taken,
                    // Opening it says what is wrong.
                    (None, Err(_)) => true,
                };
                is_taken |= owns;
                if !owns && !config.has_own_state_subfolder() {
                    let cannot_write = || format!("cannot write to {}", state.display());
                    config.create_own_state_subfolder().with_context(cannot_write)?;
                }
            }
        }
        Ok(())
    }
}

fn config_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let paths = entries.with_context(|| format!("cannot read {}", folder.display()))?.into_iter().map(|one| one.path());
    let is_config = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
            && !path.is_dir()
    };
    Ok(paths.filter(is_config).collect())
}

/// Whether the file names no site, and another extends it. One that cannot be read may, and gets the blame itself.
fn is_shared_settings(file: &Path, all: &[PathBuf]) -> bool {
    let is_this = |other: &PathBuf| other.canonicalize().ok() == file.canonicalize().ok();
    let may_extend_it =
        |other: &PathBuf| Config::load_settings(other).map_or(true, |other| other.files[1..].iter().any(is_this));
    Config::load(file, None).is_err() && Config::load_settings(file).is_ok() && all.iter().any(may_extend_it)
}
