//! The `[[counter]]` section.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_page::Selector;

use super::source_of_truth::SourceOfTruth;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CounterConfig {
    /// The pages that show the number. Default: any page where `select` matches.
    #[serde(default)]
    pub pages: UrlPatterns,
    /// The element that shows it.
    pub select: Selector,
    /// Its source of truth. Without one, the number need only be possible.
    pub equals: Option<SourceOfTruth>,
    /// How far it may be off: a number, or a share such as "2%". Default: 0.
    #[serde(default)]
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "ToleranceSchema")]
pub enum Tolerance {
    Absolute(f64),
    Share(f64),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the setting in the JSON Schema")]
enum ToleranceSchema {
    Number(f64),
    Text(String),
}

impl Tolerance {
    pub(crate) fn allowed_difference(self, truth: f64) -> f64 {
        match self {
            Self::Absolute(amount) => amount,
            Self::Share(share) => share * truth.abs(),
        }
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::Absolute(0.0)
    }
}

impl TryFrom<toml::Value> for Tolerance {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        match text.trim().strip_suffix('%') {
            Some(percent) => number(percent).map(|percent| Self::Share(percent / 100.0)),
            None => number(&text).map(Self::Absolute),
        }
        .ok_or_else(|| UserError::new("this is not a tolerance", r#"write an amount like 5, or a share like "2%""#))
    }
}
