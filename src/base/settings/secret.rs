//! Where a setting says that a secret is, and a secret's value, which never prints. The `config` crate reads them.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::command_line::CommandLine;
use super::toml_file::message_of;
use crate::error::UserError;

const HOW_TO_WRITE: &str = r#"write { env = "NAME" }, { file = "path" } or { command = ["program", "argument"] }"#;

/// Where a secret can be read, such as `{ env = "WP_APP_PASSWORD" }`, `{ file = "secrets/wordpress" }` or
/// `{ command = ["op", "read", "op://blog/wordpress/password"] }`. A secret is never written in the config, printed or
/// stored.
///
/// It must be UTF-8, and a file may start with a BOM. White space around it is dropped. Builds and hooks run without
/// `SITEMEND_TOKEN`, and without any variable that a loaded config reads a secret from. If one needs the same value,
/// export it under a second name. Ordinary variables such as `PATH` and `NODE_ENV` stay. Health commands, sources of
/// truth and a secret's own command get the whole environment.
///
/// Where sitemend quotes a program's output, it shows `<hidden>` for:
///
/// - every secret in a variable or a file, and every one that a command has given in this run
/// - the value of any variable with `PASSWORD`, `SECRET`, `TOKEN` or `KEY` in its name, if it has 8 characters or more
/// - whatever looks like a credential, such as a password in an address, an `Authorization` or `Cookie` header,
///   `db_password: …` or `--token …`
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
        match TextOrSecret::deserialize(deserializer)? {
            TextOrSecret::Secret(secret) => Ok(secret),
            TextOrSecret::Plain(_) => {
                Err(D::Error::custom(UserError::new("a secret may not stand in the config", HOW_TO_WRITE)))
            }
        }
    }
}

/// A value that may be written out, or kept as a secret.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum TextOrSecret {
    Plain(SecretString),
    Secret(Secret),
}

impl TryFrom<toml::Value> for TextOrSecret {
    type Error = UserError;

    /// Checks the value's shape itself, because serde's own messages quote the value.
    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        match value {
            toml::Value::String(text) => Ok(Self::Plain(SecretString(text))),
            toml::Value::Table(_) => Ok(Self::Secret(Secret::deserialize(value).map_err(message_of)?)),
            _ => Err(UserError::new("this is neither text nor a secret", HOW_TO_WRITE)),
        }
    }
}

impl JsonSchema for TextOrSecret {
    fn schema_name() -> Cow<'static, str> {
        "Setting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Secret>()] })
    }
}

/// A secret's value. It has no `Display` and no `Serialize`, so it cannot reach a log by accident.
#[derive(Clone)]
pub struct SecretString(String);

impl SecretString {
    pub fn new(value: String) -> Self {
        Self(value)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for SecretString {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("<hidden>")
    }
}
