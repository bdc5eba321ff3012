//! Reads a secret from where the config says that it is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use sitemend_base::settings::secret::{Secret, SecretString, TextOrSecret};
use sitemend_page::charset;
use tokio::io::AsyncReadExt;

use super::MAX_BYTES;
use crate::process;
use crate::process::ToCommand;

const COMMAND_TIME: Duration = Duration::from_secs(60);

/// The context of a secret that could not be read.
#[derive(Debug)]
pub struct UnreadableSecret {
    key: String,
    /// A secret manager may be back in a minute. A missing file or variable is a mistake.
    pub is_transient: bool,
}

impl fmt::Display for UnreadableSecret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cannot read the secret for `{}`", self.key)
    }
}

pub trait ReadSecret {
    /// Reads the value. `key` is the config key, for the message when the secret is missing.
    fn read(&self, folder: &Path, key: &str) -> impl Future<Output = Result<SecretString>> + Send;
}

impl ReadSecret for Secret {
    async fn read(&self, folder: &Path, key: &str) -> Result<SecretString> {
        let unread = || UnreadableSecret { key: key.into(), is_transient: matches!(self, Self::Command(_)) };
        let value = fetch(self, folder).await.with_context(unread)?;
        protect(self, folder);
        if !matches!(self, Self::Env(_)) {
            super::add_value(&value);
        }
        Ok(SecretString::new(value))
    }
}

impl ReadSecret for TextOrSecret {
    async fn read(&self, folder: &Path, key: &str) -> Result<SecretString> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Secret(secret) => secret.read(folder, key).await,
        }
    }
}

/// From now on, builds and hooks do not get the secret, and it is masked in what any program prints.
pub fn protect(secret: &Secret, folder: &Path) {
    if let Secret::Env(name) = secret {
        super::add_variable(name);
    }
    files_of(secret, folder).into_iter().for_each(super::add_file);
}

/// Returns the files that a secret may be read from. For a command, these are all the files that its words name.
pub fn files_of(secret: &Secret, folder: &Path) -> Vec<PathBuf> {
    let command = match secret {
        Secret::Env(_) => return Vec::new(),
        Secret::File(path) => return vec![folder.join(path)],
        Secret::Command(command) => command,
    };
    let mut files = Vec::new();
    for word in command.words() {
        // A word may be a line for a shell, or an option with its value.
        let quoted = word.split(['"', '\'']);
        let bare = word.split(|c: char| c.is_whitespace() || "\"'`=<>|;&()@,".contains(c));
        for name in std::iter::once(word.as_str()).chain(quoted).chain(bare) {
            let in_home = name.strip_prefix("~/").or(name.strip_prefix("$HOME/"));
            let in_home = in_home.zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
            let path = in_home.unwrap_or_else(|| folder.join(name.strip_prefix("$PWD/").unwrap_or(name)));
            // The system's programs hold no secret, and a fixer's sandbox needs them.
            let is_installed = ["/bin", "/usr/bin", "/sbin", "/usr/sbin"].iter().any(|bin| path.starts_with(bin));
            if path.is_file() && !is_installed && !files.contains(&path) {
                files.push(path);
            }
        }
    }
    files
}

async fn fetch(secret: &Secret, folder: &Path) -> Result<String> {
    let (value, origin) = match secret {
        Secret::Env(name) => {
            let value = std::env::var(name)
                .map_err(|_| anyhow!("the environment variable {name} is not set\nSet it, and run this again."))?;
            (value, format!("the environment variable {name}"))
        }
        Secret::File(path) => {
            let path = folder.join(path);
            let mut bytes = Vec::new();
            let read = async { tokio::fs::File::open(&path).await?.take(MAX_BYTES).read_to_end(&mut bytes).await };
            read.await.with_context(|| format!("the file {} is not readable", path.display()))?;
            (charset::decode_plain(&bytes).text, format!("the file {}", path.display()))
        }
        Secret::Command(command) => {
            let done = process::run(command.command_with_secrets_in(folder), None, COMMAND_TIME).await?;
            // Neither stream is quoted: a failing program may still have printed the secret.
            if !done.status.success() {
                bail!("`{}` ended with {}\nRun it by hand to see why.", command.program(), done.status);
            }
            (done.stdout, format!("the output of `{}`", command.program()))
        }
    };
    match value.trim() {
        "" => bail!("{origin} is empty\nPut the secret there, and run this again."),
        value if value.len() as u64 >= MAX_BYTES => bail!("{origin} is longer than {} KB", MAX_BYTES >> 10),
        value => Ok(value.into()),
    }
}
