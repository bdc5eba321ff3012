//! A program that a setting names.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::UserError;

/// A program and its arguments. No shell reads them.
///
/// It runs in the config's folder unless its key says otherwise, and whatever it starts ends with it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "Vec<String>")]
pub struct CommandLine(Vec<String>);

impl CommandLine {
    /// Returns None if there is no word to name the program.
    pub fn of_words(words: &[&str]) -> Option<Self> {
        (!words.is_empty()).then(|| Self(words.iter().copied().map(String::from).collect()))
    }

    pub fn program(&self) -> &str {
        &self.0[0]
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<toml::Value> for CommandLine {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let words: Vec<String> = value.try_into().unwrap_or_default();
        if words.first().is_none_or(String::is_empty) {
            let help = r#"write it like ["hugo", "--minify"], or ["sh", "-c", "a && b"]"#;
            return Err(UserError::new("a command is a list: the program, then each argument", help));
        }
        Ok(Self(words))
    }
}
