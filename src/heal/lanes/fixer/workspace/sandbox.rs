//! Runs a user's fixer and checks in a scratch copy under bubblewrap, with nothing in reach but what the config lists.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::process::{Resource, Rlimit, setrlimit};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_base::wording::shorten;
use sitemend_config::cms::CmsConfig;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::process::ProcessOutput;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, process};
use tokio::process::Command;

use super::editable_files::normalize_relative;
use super::private_paths::PrivatePaths;
use super::scratch_copies::ScratchCopy;

const COPY_MOUNT: &str = "/site";
const HOME_MOUNT: &str = "/home/fixer";
const OWN_MOUNT: &str = "/run/sitemend";
const SYSTEM_FOLDERS: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
/// What programs need of `/etc`. The rest of it holds other services' passwords.
const VISIBLE_IN_ETC: [&str; 16] = [
    "alternatives",
    "ld.so.cache",
    "passwd",
    "group",
    "nsswitch.conf",
    "hosts",
    "resolv.conf",
    "localtime",
    "mime.types",
    "fonts",
    "php",
    "ssl/certs",
    "ssl/openssl.cnf",
    "ca-certificates",
    "pki/tls/certs",
    "pki/ca-trust",
];
const SCRIPT_EXTENSIONS: [&str; 12] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "awk", "sed"];
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_TMP_BYTES: u64 = 1 << 30;
/// A shorter value, such as `true`, would turn up in honest text, so it does not count as a secret.
const SHORTEST_SECRET: usize = 8;

const OPT_OUT: &str = "Mend that, or set `sandbox = false` in [fixer] to run it with all of this user's rights";

pub(crate) struct Sandbox<'a> {
    config: &'a Config,
    settings: &'a FixerConfig,
    /// The path of `bwrap`, or None if the config opts out of the sandbox.
    bubblewrap: Option<PathBuf>,
    private: Vec<PathBuf>,
    environment: BTreeMap<String, String>,
    /// The values that the fixer was trusted with.
    secrets: Vec<String>,
    /// The project's installed packages, which are too many to copy.
    pub packages: Option<PathBuf>,
    /// sitemend's own files that the sandbox shows: each one's real path, and its path there.
    own_mounts: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Sandbox<'a> {
    pub(crate) async fn open(config: &'a Config, settings: &'a FixerConfig, private: &PrivatePaths) -> Result<Self> {
        let bubblewrap = on_path("bwrap").into_iter().next().filter(|_| settings.sandbox);
        if settings.sandbox && bubblewrap.is_none() {
            bail!("the fixer is not run, as its sandbox needs bubblewrap (`bwrap`), which is not installed. {OPT_OUT}");
        }
        let (mut environment, mut secrets) = (BTreeMap::new(), Vec::new());
        let credentials = if settings.env.0.is_empty() { Vec::new() } else { store_credentials(config).await? };
        for (name, setting) in &settings.env.0 {
            let value = setting.read(&config.folder, &format!("fixer.env.{name}")).await?.expose().to_owned();
            if credentials.contains(&value) {
                bail!("`{name}` in [fixer] env is the CMS credential, which a fixer never gets. Take it out");
            }
            if matches!(setting, TextOrSecret::Secret(_)) && value.len() >= SHORTEST_SECRET && !value.starts_with('/') {
                secrets.push(value.clone());
            }
            environment.insert(name.clone(), value);
        }
        let private = private.paths.iter().cloned().collect();
        Ok(Self { config, settings, bubblewrap, private, environment, secrets, packages: None, own_mounts: Vec::new() })
    }

    /// Fails unless a sandbox can be made here. Many containers have bubblewrap, and forbid what it does.
    pub(crate) async fn ensure_usable(&self, copy: &ScratchCopy) -> Result<()> {
        if self.bubblewrap.is_some() {
            let trial = self.command(copy, vec!["/bin/sh".into(), "-c".into(), ":".into()], Vec::new());
            let finished = process::run(trial, None, Duration::from_secs(60)).await?;
            if !finished.status.success() {
                let why = finished.output_tail();
                bail!("the fixer is not run, as bubblewrap cannot make a sandbox here ({why}). {OPT_OUT}");
            }
        }
        Ok(())
    }

    pub(crate) fn set_env(&mut self, name: &str, value: impl Into<String>) {
        self.environment.insert(name.into(), value.into());
    }

    /// Shows a file to the programs that run here, read-only, and returns the path by which they reach it.
    pub(crate) fn show(&mut self, file: PathBuf, name: &str) -> PathBuf {
        if self.bubblewrap.is_none() {
            return file;
        }
        let shown = Path::new(OWN_MOUNT).join(name);
        self.own_mounts.push((file, shown.clone()));
        shown
    }

    /// Whether `after` has a secret from the fixer's environment that `before` does not have.
    pub(crate) fn is_secret_added(&self, before: &str, after: &str) -> bool {
        self.secrets.iter().any(|secret| after.contains(secret) && !before.contains(secret))
    }

    /// Runs a command that must succeed. The error quotes the end of its output, with secrets masked.
    pub(crate) async fn run_check(&self, command: &CommandLine, copy: &ScratchCopy) -> Result<()> {
        let name = shorten(&command.words().join(" "), 80).into_owned();
        let Ok(finished) = self.run(command, copy, &[], self.settings.timeout.0).await else {
            bail!("`{name}` did not end within {}", self.settings.timeout);
        };
        if !finished.status.success() || finished.is_truncated {
            bail!("{}", format!("`{name}` ended with {}\n{}", finished.status, finished.output_tail()).trim_end());
        }
        Ok(())
    }

    /// Whether the program can be found, in the copy or on this machine.
    pub(crate) fn can_start(&self, line: &CommandLine, copy: &Path) -> bool {
        match line.program() {
            name if !name.contains('/') => !on_path(name).is_empty(),
            path if normalize_relative(Path::new(path)).is_some() => is_executable(&copy.join(path)),
            path => is_executable(&self.config.path(path)),
        }
    }

    /// Runs a command in the copy. Fails if it has not ended within `limit`.
    pub(crate) async fn run(
        &self,
        line: &CommandLine,
        copy: &ScratchCopy,
        input: &[u8],
        limit: Duration,
    ) -> Result<ProcessOutput> {
        let (mut words, mut programs) = (Vec::<OsString>::new(), Vec::new());
        for (index, word) in line.words().iter().enumerate() {
            let outside = match normalize_relative(Path::new(word)) {
                Some(_) if index == 0 && !word.contains('/') => self.find_program(word),
                Some(_) => None,
                None => Some(self.config.path(word)).filter(|path| is_script(path)),
            };
            // A link is run from where it leads, as the folder that it stands in may be out of reach.
            let outside =
                outside.and_then(|path| if self.is_visible(&path) { Some(path) } else { path.canonicalize().ok() });
            words.push(outside.clone().map_or_else(|| word.into(), OsString::from));
            programs.extend(outside.and_then(|path| path.canonicalize().ok()).filter(|path| !self.is_visible(path)));
        }
        process::run_until_output_limit(self.command(copy, words, programs), Some(input), limit).await
    }

    /// Finds a program on `PATH`. One that the sandbox shows goes first, as a version manager's shim is no use alone.
    fn find_program(&self, name: &str) -> Option<PathBuf> {
        let found = on_path(name);
        found.iter().find(|path| self.is_visible(path)).or(found.first()).cloned()
    }

    fn is_visible(&self, path: &Path) -> bool {
        let mut shown = SYSTEM_FOLDERS.iter().map(PathBuf::from).chain(self.extra_mounts());
        self.bubblewrap.is_none() || shown.any(|folder| path.starts_with(folder))
    }

    /// Returns what `[fixer] read` names outside the config's folder.
    fn extra_mounts(&self) -> impl Iterator<Item = PathBuf> {
        let listed =
            self.settings.read.iter().map(|path| expand_home(path)).filter(|path| normalize_relative(path).is_none());
        listed
            .filter_map(|path| if path.is_absolute() { Some(path) } else { self.config.path(path).canonicalize().ok() })
    }

    fn command(&self, copy: &ScratchCopy, words: Vec<OsString>, programs: Vec<PathBuf>) -> Command {
        let (mut command, home) = match &self.bubblewrap {
            Some(bubblewrap) => {
                let mut command = Command::new(bubblewrap);
                self.add_bubblewrap_arguments(&mut command, copy, programs);
                command.arg("--").args(words);
                (command, Path::new(HOME_MOUNT))
            }
            None => {
                if let Some(packages) = &self.packages {
                    let _ = std::os::unix::fs::symlink(packages, copy.folder.join("node_modules"));
                }
                let mut command = Command::new(copy.folder.join(&words[0]));
                command.args(&words[1..]).current_dir(&copy.folder);
                (command, &*copy.home)
            }
        };
        // Values go in the environment, and not in bubblewrap's arguments, which every user of the machine can read.
        command.env_clear().env("HOME", home).env("LANG", "C.UTF-8");
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(&self.environment);
        let limit = || {
            // This fails only where the limit is lower already.
            let _ = setrlimit(Resource::Fsize, Rlimit { current: Some(MAX_FILE_BYTES), maximum: Some(MAX_FILE_BYTES) });
            Ok(())
        };
        // SAFETY: `limit` allocates nothing and takes no lock.
        unsafe { command.pre_exec(limit) };
        command
    }

    fn add_bubblewrap_arguments(&self, bwrap: &mut Command, copy: &ScratchCopy, programs: Vec<PathBuf>) {
        bwrap.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
        if self.settings.network {
            bwrap.arg("--share-net");
        }
        bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
        // Run by root, the sandbox has root's id, and the kernel's settings ask for no more than that.
        bwrap.args(["--remount-ro", "/proc"]);
        bwrap.args(["--size", &MAX_TMP_BYTES.to_string(), "--tmpfs", "/tmp"]);
        bwrap.arg("--bind").arg(&copy.folder).arg(COPY_MOUNT).arg("--bind").arg(&copy.home).arg(HOME_MOUNT);
        let etc = VISIBLE_IN_ETC.iter().map(|name| Path::new("/etc").join(name));
        for shown in SYSTEM_FOLDERS.iter().map(PathBuf::from).chain(etc).chain(self.extra_mounts()).chain(programs) {
            let Ok(real) = shown.canonicalize() else { continue };
            bwrap.arg("--ro-bind").arg(&real).arg(&shown);
            for within in self.private.iter().filter_map(|private| private.strip_prefix(&real).ok()) {
                // What lies in a hidden folder is hidden with it.
                let hidden = real.join(within);
                if self.private.iter().any(|other| *other != hidden && hidden.starts_with(other)) {
                    continue;
                }
                let cover: &[&str] = if hidden.is_dir() { &["--tmpfs"] } else { &["--ro-bind", "/dev/null"] };
                bwrap.args(cover).arg(shown.join(within).components().collect::<PathBuf>());
            }
        }
        if let Some(packages) = self.packages.as_ref().filter(|_| !copy.folder.join("node_modules").is_symlink()) {
            bwrap.arg("--ro-bind").arg(packages).arg(Path::new(COPY_MOUNT).join("node_modules"));
        }
        for (file, shown) in &self.own_mounts {
            bwrap.arg("--ro-bind").arg(file).arg(shown);
        }
        bwrap.args(["--remount-ro", "/", "--chdir", COPY_MOUNT]);
    }
}

async fn store_credentials(config: &Config) -> Result<Vec<String>> {
    let (secret, headers) = config.cms.as_ref().map(CmsConfig::credentials).unwrap_or_default();
    let mut values = Vec::new();
    for setting in secret.cloned().map(TextOrSecret::Secret).iter().chain(headers) {
        values.push(setting.read(&config.folder, "cms").await?.expose().to_owned());
    }
    Ok(values)
}

/// Replaces a leading `~` with the user's home.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Returns every program of this name on `PATH`. Relative folders are left out, as they would mean the fixer's copy.
fn on_path(name: &str) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    which::which_in_global(name, folders.ok()).into_iter().flatten().filter(|found| found.is_absolute()).collect()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

pub(crate) fn is_script(path: &Path) -> bool {
    is_executable(path)
        || path.is_file() && path.extension().is_some_and(|end| SCRIPT_EXTENSIONS.iter().any(|known| end == *known))
}
