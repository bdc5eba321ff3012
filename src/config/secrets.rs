//! Reads a secret from where the config says that it is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::{Secret, SecretString, TextOrSecret};
use sitemend_base::utf8;
use tokio::io::AsyncReadExt;

use crate::process;
use crate::process::ToCommand;
use crate::secret_masking::{self, MAX_BYTES};

const COMMAND_TIME: Duration = Duration::from_secs(60);

/// The context of a secret that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the secret for `{key}`")]
pub struct UnreadableSecret {
    key: String,
    /// Whether a later try may succeed. A secret manager may be back in a minute; a missing file or variable is a
    /// mistake.
    pub is_transient: bool,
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
            secret_masking::add_value(&value);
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

/// Withholds the secret from builds and hooks from now on, and masks it in what any program prints.
pub(crate) fn protect(secret: &Secret, folder: &Path) {
    if let Secret::Env(name) = secret {
        secret_masking::add_variable(name);
    }
    files_of(secret, folder).into_iter().for_each(secret_masking::add_file);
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
    let (value, is_utf8, origin) = match secret {
        Secret::Env(name) => {
            let origin = format!("the environment variable {name}");
            let Some(value) = std::env::var_os(name) else {
                bail!(UserError::new(format!("{origin} is not set"), "Set it, and run this again."));
            };
            (value.to_string_lossy().into_owned(), value.to_str().is_some(), origin)
        }
        Secret::File(path) => {
            let path = folder.join(path);
            let origin = format!("the file {}", path.display());
            let mut bytes = Vec::new();
            let read = async { tokio::fs::File::open(&path).await?.take(MAX_BYTES).read_to_end(&mut bytes).await };
            read.await.with_context(|| format!("{origin} is not readable"))?;
            match utf8::decode_strict(&bytes) {
                Ok(text) => (text.into(), true, origin),
                // The limit may have cut a character in two. Then the length is the thing to report.
                Err(_) => (String::from_utf8_lossy(&bytes).into_owned(), false, origin),
            }
        }
        Secret::Command(command) => {
            let done = process::run(command.command_with_secrets_in(folder), None, COMMAND_TIME).await?;
            // Neither stream is quoted: a failing program may still have printed the secret.
            if !done.status.success() {
                let cause = format!("`{}` ended with {}", command.program(), done.status);
                bail!(UserError::new(cause, "Run it by hand to see why."));
            }
            (done.stdout, done.stdout_is_utf8, format!("the output of `{}`", command.program()))
        }
    };
    match value.trim() {
        "" => bail!(UserError::new(format!("{origin} is empty"), "Put the secret there, and run this again.")),
        value if value.len() as u64 >= MAX_BYTES => bail!("{origin} is longer than {} KB", MAX_BYTES >> 10),
        _ if !is_utf8 => bail!(UserError::new(format!("{origin} is not UTF-8"), "Store the secret as UTF-8.")),
        value => Ok(value.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads these bytes as a secret from a file, and from a command that prints the file.
    async fn from_file_and_command(bytes: &[u8]) -> [Result<String>; 2] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("password"), bytes).unwrap();
        let command = Secret::Command(toml::Value::from(vec!["cat", "password"]).try_into().unwrap());
        [fetch(&Secret::File("password".into()), folder.path()).await, fetch(&command, folder.path()).await]
    }

    #[tokio::test]
    async fn a_secret_in_another_encoding_is_refused_without_being_shown() {
        for bytes in [&b"hunter\xe9"[..], b"\xff\xfeh\0u\0"] {
            for read in from_file_and_command(bytes).await {
                let message = read.unwrap_err().to_string();
                assert!(message.contains("is not UTF-8") && !message.contains("hunter"), "{message}");
            }
        }
    }

    #[tokio::test]
    async fn a_secret_file_may_have_a_byte_order_mark_and_a_line_end() {
        let [from_file, _] = from_file_and_command("\u{feff}hunteré\r\n".as_bytes()).await;
        assert_eq!(from_file.unwrap(), "hunteré");
    }
}
