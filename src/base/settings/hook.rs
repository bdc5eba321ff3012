//! A command or a webhook that a setting names.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use toml::Value;

use super::command_line::CommandLine;
use super::secret::TextOrSecret;
use crate::error::UserError;

/// A user's command or webhook that is told about a page.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Hook {
    Command(CommandLine),
    /// An address that gets a POST.
    Webhook(TextOrSecret),
}

impl TryFrom<Value> for Hook {
    type Error = UserError;

    fn try_from(value: Value) -> Result<Self, UserError> {
        let help = r#"write ["program", "argument"] or { webhook = "https://…" }"#;
        let invalid = || Err(UserError::new("this is neither a command nor a webhook", help));
        let command = |words| CommandLine::try_from(words).map(Self::Command);
        let webhook = |address: Value| match address.as_str() {
            Some(text) if !text.starts_with("http://") && !text.starts_with("https://") => invalid(),
            _ => TextOrSecret::try_from(address).map(Self::Webhook),
        };
        match value {
            Value::Array(_) => command(value),
            Value::String(_) => webhook(value),
            Value::Table(table) if table.len() == 1 => match table.into_iter().next() {
                Some((key, words)) if key == "command" => command(words),
                Some((key, address)) if key == "webhook" => webhook(address),
                _ => invalid(),
            },
            _ => invalid(),
        }
    }
}

impl JsonSchema for Hook {
    fn schema_name() -> Cow<'static, str> {
        "Hook".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (command, address) = (generator.subschema_for::<CommandLine>(), generator.subschema_for::<TextOrSecret>());
        let description = "A command such as `[\"./purge.sh\"]`, or a webhook such as \
            `{ webhook = { env = \"PURGE_URL\" } }`, which gets a POST and must answer 2xx.\n\n\
            Both get a JSON object with `schema`, `site`, `url`, `page`, `rule` and `bug`, on stdin or as the body. \
            A command also gets `SITEMEND_URL` and `SITEMEND_PAGE`.";
        json_schema!({ "description": description, "anyOf": [
            command,
            { "type": "string" },
            { "type": "object", "properties": { "command": command, "webhook": address }, "additionalProperties": false },
        ] })
    }
}
