//! Secrets are named in the config and read only when needed. Their values never print.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tokio::io::AsyncReadExt;

use super::values::CommandLine;
use crate::page::charset;
use crate::process;
use crate::secrets::{self, MAX_BYTES};

const COMMAND_TIME: Duration = Duration::from_secs(60);
const HOW_TO_WRITE: &str = r#"write { env = "NAME" }, { file = "path" } or { command = ["program", "argument"] }"#;

/// Where a secret can be read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Secret {
    /// An environment variable.
    Env(String),
    /// A file that holds nothing else.
    File(PathBuf),
    /// A program that prints it, such as a secret manager's CLI.
    Command(CommandLine),
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Setting::deserialize(deserializer)? {
            Setting::Secret(secret) => Ok(secret),
            Setting::Plain(_) => Err(D::Error::custom(format!("a secret may not stand in the config\n{HOW_TO_WRITE}"))),
        }
    }
}

/// The context of a secret that could not be read.
#[derive(Debug)]
pub struct Unread {
    key: String,
    /// A secret manager may be back in a minute. A missing file or variable is a mistake.
    pub may_pass: bool,
}

impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cannot read the secret for `{}`", self.key)
    }
}

impl Secret {
    /// `key` is the config key, for the message when the secret is missing.
    pub async fn read(&self, folder: &Path, key: &str) -> Result<Hidden> {
        let unread = || Unread { key: key.into(), may_pass: matches!(self, Self::Command(_)) };
        let value = self.fetch(folder).await.with_context(unread)?;
        self.protect(folder);
        if !matches!(self, Self::Env(_)) {
            secrets::add_value(&value);
        }
        Ok(Hidden(value))
    }

    /// From now on, builds and hooks do not get it, and it is masked in what any program prints.
    pub fn protect(&self, folder: &Path) {
        if let Self::Env(name) = self {
            secrets::add_variable(name);
        }
        self.files(folder).into_iter().for_each(secrets::add_file);
    }

    /// The files that it may be read from. For a command, these are all the files that its words name.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let command = match self {
            Self::Env(_) => return Vec::new(),
            Self::File(path) => return vec![folder.join(path)],
            Self::Command(command) => command,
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

    async fn fetch(&self, folder: &Path) -> Result<String> {
        let (value, origin) = match self {
            Self::Env(name) => {
                let value = std::env::var(name)
                    .map_err(|_| anyhow!("the environment variable {name} is not set\nSet it, and run this again."))?;
                (value, format!("the environment variable {name}"))
            }
            Self::File(path) => {
                let path = folder.join(path);
                let mut bytes = Vec::new();
                let read = async { tokio::fs::File::open(&path).await?.take(MAX_BYTES).read_to_end(&mut bytes).await };
                read.await.with_context(|| format!("the file {} is not readable", path.display()))?;
                (charset::decode_plain(&bytes).text, format!("the file {}", path.display()))
            }
            Self::Command(command) => {
                let done = process::run(command.with_secrets_at(folder), None, COMMAND_TIME).await?;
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
}

/// A value that may be written out, or kept as a secret.
#[derive(Clone, Debug)]
pub enum Setting {
    Plain(Hidden),
    Secret(Secret),
}

impl Setting {
    pub async fn read(&self, folder: &Path, key: &str) -> Result<Hidden> {
        match self {
            Self::Plain(value) => Ok(value.clone()),
            Self::Secret(secret) => secret.read(folder, key).await,
        }
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde's own messages quote the value, so the shape is checked here.
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self::Plain(Hidden(text))),
            table @ toml::Value::Table(_) => {
                Secret::deserialize(table).map(Self::Secret).map_err(|error| D::Error::custom(error.message()))
            }
            _ => Err(D::Error::custom(format!("this is neither text nor a secret\n{HOW_TO_WRITE}"))),
        }
    }
}

impl JsonSchema for Setting {
    fn schema_name() -> Cow<'static, str> {
        "Setting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Secret>()] })
    }
}

/// A secret's value. It has no `Display` and no `Serialize`, so it cannot reach a log by accident.
#[derive(Clone)]
pub struct Hidden(String);

impl Hidden {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Hidden {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("<hidden>")
    }
}
