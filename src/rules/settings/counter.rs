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
    ///
    /// If its text has several numbers, one must agree. A selector that matches nothing, or several numbers of which
    /// only some agree, leaves the counter unverified.
    ///
    /// | shown | agrees with |
    /// | --- | --- |
    /// | `1,204`, `1.204`, `1 204`, `1'204`, `١٬٢٠٤` | 1204 |
    /// | `1.2k`, `1,2 mil` | 1150 to 1299: rounded or cut off |
    /// | `500+`, `over 500` | 500 or more |
    /// | `up to 500`, `under 500` | 500 or fewer |
    /// | `about 1,200` | within a tenth |
    /// | `4.7` | 4.65 to 4.75 |
    /// | `No models` | 0 |
    pub select: Selector,
    /// Its source of truth. Without one, the number need only be possible.
    pub equals: Option<SourceOfTruth>,
    /// How far it may be off: a number, or a share such as "2%". Default: 0.
    ///
    /// Give one to a number that moves by the minute.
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
