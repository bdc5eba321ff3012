//! A command or a webhook that a setting names.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::command_line::CommandLine;
use super::secret::TextOrSecret;

/// Something of the user's that is told about a page.
#[derive(Clone, Debug)]
pub enum Hook {
    Command(CommandLine),
    /// An address that gets a POST.
    Webhook(TextOrSecret),
}

impl<'de> Deserialize<'de> for Hook {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const HOW: &str =
            "this is neither a command nor a webhook\nwrite [\"program\", \"argument\"] or { webhook = \"https://…\" }";
        let command = |words| CommandLine::try_from(words).map(Self::Command).map_err(D::Error::custom);
        let webhook = |address: Value| match address.as_str() {
            Some(text) if !text.starts_with("http://") && !text.starts_with("https://") => Err(D::Error::custom(HOW)),
            _ => {
                TextOrSecret::deserialize(address).map(Self::Webhook).map_err(|error| D::Error::custom(error.message()))
            }
        };
        match Value::deserialize(deserializer)? {
            words @ Value::Array(_) => command(words),
            address @ Value::String(_) => webhook(address),
            Value::Table(table) if table.len() == 1 => match table.into_iter().next() {
                Some((key, words)) if key == "command" => command(words),
                Some((key, address)) if key == "webhook" => webhook(address),
                _ => Err(D::Error::custom(HOW)),
            },
            _ => Err(D::Error::custom(HOW)),
        }
    }
}

impl JsonSchema for Hook {
    fn schema_name() -> Cow<'static, str> {
        "Hook".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (command, address) = (generator.subschema_for::<CommandLine>(), generator.subschema_for::<TextOrSecret>());
        json_schema!({ "anyOf": [
            command,
            { "type": "string" },
            { "type": "object", "properties": { "command": command, "webhook": address }, "additionalProperties": false },
        ] })
    }
}
