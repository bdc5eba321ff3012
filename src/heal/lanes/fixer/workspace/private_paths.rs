//! What a fixer must never be shown: configs, ledgers and the places that secrets are read from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sitemend_base::settings::toml_file::TomlFile;
use sitemend_config::{Config, secrets};

/// Files and folders that hold logins wherever they stand.
const CREDENTIAL_FILE_NAMES: [&str; 9] =
    [".env", ".envrc", ".ssh", ".netrc", ".npmrc", ".aws", ".gnupg", ".git-credentials", ".pypirc"];

#[derive(Default)]
pub(crate) struct PrivatePaths {
    /// The paths, with their symbolic links resolved.
    pub paths: BTreeSet<PathBuf>,
}

impl PrivatePaths {
    /// Collects the private paths of this site and of the configs beside it, as a daemon's folder holds other sites
    /// too.
    pub(crate) fn of(config: &Config) -> Self {
        let mut private = Self::default();
        private.add(&config.state_folder());
        let beside = std::fs::read_dir(&config.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let beside = beside.filter(|path| path.extension().is_some_and(|extension| extension == "toml"));
        let others = beside.filter_map(|path| Config::load(&path, None).ok());
        for config in std::iter::once(config.clone()).chain(others) {
            private.add(&config.state_folder());
            for file in &config.files {
                private.add(file);
                // Each file is read alone, as a secret that another file overrides is no less secret.
                let Ok(own) = TomlFile::read(file).and_then(|file| file.parse::<Config>()) else { continue };
                let secret_files =
                    own.secrets().into_iter().flat_map(|secret| secrets::files_of(secret, &config.folder));
                for path in secret_files.chain(own.workers.key_file.iter().map(|path| config.path(path))) {
                    private.add(&path);
                }
            }
        }
        private
    }

    fn add(&mut self, path: &Path) {
        self.paths.extend(path.canonicalize());
    }

    /// Whether the path itself is private. It must have no symbolic link in it, and its parent must have been asked
    /// about.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.paths.contains(path) || CREDENTIAL_FILE_NAMES.contains(&&*name) || name.starts_with(".env.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_private_whichever_setting_reads_a_secret_from_it() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().canonicalize().unwrap();
        let base = "notify.slack = { file = 'overridden' }\nworkers.key-file = 'client.pem'";
        let own = r#"
            url = "example.com"
            extends = "base.conf"
            notify.slack = { env = "SLACK_HOOK" }
            selectors.model = { url = "a.test", name = "m", key = { command = ["cat", "model key"] } }
            heal.after-write.webhook = { command = ["sh", "-c", "tr -d x <hook; cat 'two words'"] }
            counter = [{ select = "b", equals = { sql = "select 1", database.command = ["sops", "--in=db.enc"] } }]
            health = [{ page = "/", command = ["sh", "check.sh"] }]
        "#;
        let private = ["overridden", "client.pem", "model key", "hook", "two words", "db.enc"];
        for name in private.iter().chain(&["check.sh"]) {
            std::fs::write(folder.join(name), "").unwrap();
        }
        std::fs::write(folder.join("base.conf"), base).unwrap();
        std::fs::write(folder.join("sitemend.toml"), own).unwrap();
        let found = PrivatePaths::of(&Config::load(&folder.join("sitemend.toml"), None).unwrap());
        let expected = private.iter().chain(&["base.conf", "sitemend.toml"]).map(|name| folder.join(name));
        assert_eq!(found.paths, expected.collect());
    }
}
