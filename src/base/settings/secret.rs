//! Where a setting says that a secret is, and a secret's value, which never prints. The `config` crate reads them.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::command_line::CommandLine;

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
        match TextOrSecret::deserialize(deserializer)? {
            TextOrSecret::Secret(secret) => Ok(secret),
            TextOrSecret::Plain(_) => {
                Err(D::Error::custom(format!("a secret may not stand in the config\n{HOW_TO_WRITE}")))
            }
        }
    }
}

/// A value that may be written out, or kept as a secret.
#[derive(Clone, Debug)]
pub enum TextOrSecret {
    Plain(SecretString),
    Secret(Secret),
}

impl<'de> Deserialize<'de> for TextOrSecret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde's own messages quote the value, so the shape is checked here.
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self::Plain(SecretString(text))),
            table @ toml::Value::Table(_) => {
                Secret::deserialize(table).map(Self::Secret).map_err(|error| D::Error::custom(error.message()))
            }
            _ => Err(D::Error::custom(format!("this is neither text nor a secret\n{HOW_TO_WRITE}"))),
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
