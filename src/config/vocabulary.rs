//! The `[[vocabulary]]` section.

#[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
pub struct Term {}
