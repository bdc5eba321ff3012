//! The `[[journey]]` section.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_base::settings::values::{Period, SiteUrl};
use sitemend_page::Selector;

const MAX_JOURNEYS: usize = 200;
const MAX_STEPS: usize = 200;
const MAX_NAME_CHARS: usize = 80;

/// The logins first, and otherwise as written.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Journey>")]
pub struct Journeys(Vec<Journey>);

/// Steps that a reader takes, run in Chrome with every audit.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Journey {
    /// Names it in findings and in the ledger.
    pub name: String,
    /// The page that it starts on. Default: the site's `url`.
    #[serde(default)]
    pub start: String,
    /// Whether it runs first, and gives its cookies to the crawl and to the other journeys.
    #[serde(default)]
    pub login: bool,
    pub steps: Vec<JourneyStep>,
    /// How long a step waits for its element or its text. Default: "10s".
    #[serde(default = "Period::of_seconds::<10>")]
    pub timeout: Period,
    /// Other sites that may be given its secrets, such as a single sign-on's.
    #[serde(default)]
    pub trust: Vec<SiteUrl>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "RawJourneyStep")]
pub enum JourneyStep {
    Click(Selector),
    Fill(Selector, TextOrSecret),
    Select(Selector, TextOrSecret),
    Expect(String),
}

/// One of `click`, `fill`, `select` and `expect`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RawJourneyStep {
    /// The element to click.
    click: Option<Selector>,
    /// The field to type `value` into.
    fill: Option<Selector>,
    /// The list to choose `value` from, by an option's value or text.
    select: Option<Selector>,
    /// Text that the page must show.
    expect: Option<String>,
    value: Option<TextOrSecret>,
}

impl TryFrom<RawJourneyStep> for JourneyStep {
    type Error = UserError;

    fn try_from(step: RawJourneyStep) -> Result<Self, Self::Error> {
        match (step.click, step.fill, step.select, step.expect, step.value) {
            (Some(target), None, None, None, None) => Ok(Self::Click(target)),
            (None, Some(target), None, None, Some(value)) => Ok(Self::Fill(target, value)),
            (None, None, Some(target), None, Some(value)) => Ok(Self::Select(target, value)),
            (None, None, None, Some(text), None) if !text.trim().is_empty() => Ok(Self::Expect(text)),
            (None, None, None, Some(_), None) => {
                Err(UserError::new("this step expects nothing", "give the text that the page must show"))
            }
            (None, Some(_), None, None, None) | (None, None, Some(_), None, None) => {
                Err(UserError::new("this step has no `value`", "write it like { fill = \"#q\", value = \"tripod\" }"))
            }
            (Some(_), None, None, None, Some(_)) | (None, None, None, Some(_), Some(_)) => {
                Err("only `fill` and `select` take a `value`".into())
            }
            _ => Err(UserError::new(
                "a step does one thing",
                "give it exactly one of `click`, `fill`, `select` and `expect`",
            )),
        }
    }
}

impl JourneyStep {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Click(_) => "click",
            Self::Fill(..) => "fill",
            Self::Select(..) => "select",
            Self::Expect(_) => "expect",
        }
    }

    pub fn selector(&self) -> Option<&Selector> {
        match self {
            Self::Click(target) | Self::Fill(target, _) | Self::Select(target, _) => Some(target),
            Self::Expect(_) => None,
        }
    }

    pub fn value(&self) -> Option<&TextOrSecret> {
        if let Self::Fill(_, value) | Self::Select(_, value) = self { Some(value) } else { None }
    }
}

/// Shows the step as the config has it, without its value.
impl fmt::Display for JourneyStep {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Expect(text) => write!(out, "expect = {text:?}"),
            Self::Click(target) | Self::Fill(target, _) | Self::Select(target, _) => {
                write!(out, "{} = {target:?}", self.key())
            }
        }
    }
}

impl TryFrom<Vec<Journey>> for Journeys {
    type Error = UserError;

    fn try_from(mut journeys: Vec<Journey>) -> Result<Self, UserError> {
        if journeys.len() > MAX_JOURNEYS {
            return Err(format!("a site may have at most {MAX_JOURNEYS} journeys").into());
        }
        for (index, Journey { name, steps, .. }) in journeys.iter().enumerate() {
            if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS {
                return Err(format!("a journey's name has from 1 to {MAX_NAME_CHARS} characters").into());
            }
            if journeys[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(UserError::new(format!("two journeys are named `{name}`"), "give each a name of its own"));
            }
            if !(1..=MAX_STEPS).contains(&steps.len()) {
                return Err(format!("the journey `{name}` needs from 1 to {MAX_STEPS} steps").into());
            }
        }
        journeys.sort_by_key(|journey| !journey.login);
        Ok(Self(journeys))
    }
}

impl Deref for Journeys {
    type Target = [Journey];

    fn deref(&self) -> &[Journey] {
        &self.0
    }
}
