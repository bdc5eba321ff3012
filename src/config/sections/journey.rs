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
///
/// Each journey has a browser of its own. Its requests pass the crawl's rate limits and carry the crawl's credentials.
/// You asked for them, so on the site itself robots.txt and `[crawl] exclude` do not stop them. Journeys run in every
/// `[render] mode`, and not in the audit of a folder.
///
/// Its last page is judged like any other. Its findings are filed under its address, beside those of the page that the
/// crawl reads there, and its links are followed. `[crawl] exclude` leaves it unjudged. A bug on it is resolved only by
/// a sweep in which the journey gets there again.
///
/// On a `continuous` schedule it is taken once an hour, and when its first or last page gets a check. The rounds in
/// between only log in, once in ten minutes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Journey {
    /// Names it in findings and in the ledger.
    pub name: String,
    /// The page that it starts on. Default: the site's `url`.
    #[serde(default)]
    pub start: String,
    /// Whether it runs first, and gives its cookies to the crawl and to the other journeys.
    ///
    /// The cookies stay in memory, and go only to the site's own scheme, host and port. The crawl does not send them to
    /// `/wp-admin/` or `/ghost/`, where opening a page can lock a post. It cannot use a token that a site keeps in
    /// local storage.
    ///
    /// If a login does not succeed, private pages look dead. The site is then read as a stranger sees it, and the run
    /// is incomplete. Only garbled text, vocabulary, absolute self-links and dead links to other hosts are filed; other
    /// findings are listed as unverified, the other journeys do not run, and no bug is resolved.
    #[serde(default)]
    pub login: bool,
    /// What the reader does, in 1 to 200 steps.
    ///
    /// - A step waits until its element is visible, enabled, at rest and, for a click, not covered. It then waits for
    ///   the page to settle. An element that the page replaces meanwhile is looked up again, and input that would land
    ///   on another element is stopped before the page sees it.
    /// - A selector must match one visible element. It reaches into open shadow trees, but not into frames. When it
    ///   stops matching, it is healed.
    /// - `expect` ignores letter case and spacing, and matches whole words and numbers: "13 results" is not "3
    ///   results".
    /// - Text over 200 characters is pasted. Date, time, colour and range fields, list boxes, and options past the
    ///   300th are set by script, with `input` and `change` events.
    /// - `confirm()` is answered with no. A link to a new window opens in the same tab.
    pub steps: Vec<JourneyStep>,
    /// How long a step waits for its element or its text. Default: "10s".
    ///
    /// A page may take `[render] timeout` to load.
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
    /// The element to click. The mouse moves to it, and presses and releases.
    click: Option<Selector>,
    /// The field whose text `value` replaces, key by key. A `\n` at the end presses Enter.
    fill: Option<Selector>,
    /// The list to choose `value` from, by an option's value or text.
    select: Option<Selector>,
    /// Text that the page must show. If it starts with `#`, `.` or `[`, a visible element that it selects will do too.
    expect: Option<String>,
    /// What `fill` types, or `select` chooses. If it is a secret:
    ///
    /// - Reports, the ledger and a model's excerpt have `REDACTED` in its place, whether a page repeats it plainly, in
    ///   another letter case, garbled, or escaped for HTML, an address or JSON. Where an excerpt is cut within the
    ///   secret, what is left of it is masked too. What a site itself derives from it, such as a hash or its last
    ///   digits, is not recognised.
    /// - A screenshot blanks every field, and each element whose text holds the secret.
    /// - It is typed only on the site and on those in `trust`, and a request that would carry it elsewhere is refused.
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
