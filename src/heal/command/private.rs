//! What a fixer must never be shown: configs, ledgers and the places that secrets are read from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::config::Config;
use crate::config::toml_file::TomlFile;

/// Files and folders that hold logins wherever they stand.
const LOGINS: [&str; 9] =
    [".env", ".envrc", ".ssh", ".netrc", ".npmrc", ".aws", ".gnupg", ".git-credentials", ".pypirc"];
/// The sections in which `{ command = … }` is a secret, and not a hook or a source of truth.
const WITH_SECRETS: [&str; 6] = ["cms", "crawl", "host", "notify", "daemon", "workers"];

#[derive(Default)]
pub struct Private {
    /// Each with its links resolved.
    pub paths: BTreeSet<PathBuf>,
}

impl Private {
    /// A daemon's folder holds other sites' configs too, and their secrets are no less private.
    pub fn of(config: &Config) -> Self {
        let mut private = Self::default();
        private.add(&config.state_folder());
        let beside = std::fs::read_dir(&config.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let beside = beside.filter(|path| path.extension().is_some_and(|extension| extension == "toml"));
        let others = beside.filter_map(|path| Config::load(&path, None).ok());
        for config in std::iter::once(config.clone()).chain(others) {
            private.add(&config.state_folder());
            for file in &config.files {
                private.add(file);
                for (section, value) in &TomlFile::read(file).and_then(|file| file.parse::<Table>()).unwrap_or_default()
                {
                    private.add_secrets(&config.folder, value, WITH_SECRETS.contains(&section.as_str()));
                }
            }
        }
        private
    }

    fn add(&mut self, path: &Path) {
        self.paths.extend(path.canonicalize());
    }

    fn add_secrets(&mut self, folder: &Path, value: &Value, commands_too: bool) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_secrets(folder, item, commands_too)),
            Value::Table(table) => match (table.len(), table.get("file"), table.get("command")) {
                (1, Some(Value::String(file)), _) => self.add(&folder.join(file)),
                (1, _, Some(Value::Array(words))) if commands_too => {
                    let named = words.iter().filter_map(Value::as_str).flat_map(str::split_whitespace);
                    named.map(|word| folder.join(word)).filter(|path| path.is_file()).for_each(|path| self.add(&path));
                }
                _ => table.values().for_each(|item| self.add_secrets(folder, item, commands_too)),
            },
            _ => {}
        }
    }

    /// For a path with no link in it, whose parent has been asked about already.
    pub fn names(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.paths.contains(path) || LOGINS.contains(&&*name) || name.starts_with(".env.")
    }
}
