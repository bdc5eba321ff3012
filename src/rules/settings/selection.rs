//! The `[rules]` section.

use std::path::PathBuf;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::usage::UsageMark;
use sitemend_base::site::SiteScope;
use sitemend_page::Selector;
use url::Url;

use crate::findings::Occurrence;
use crate::{RuleFacts, Slug};

/// Which rules run, and on what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RulesConfig {
    /// Rules that do not run.
    pub disable: Vec<Slug>,
    /// Whether the whole optional pack runs. Default: false.
    pub pack: bool,
    /// Rules of the optional pack that run. On WordPress, `absolute-self-link` here makes all of that rule run.
    pub enable: Vec<Slug>,
    /// A folder of your own rules, one TOML file each.
    pub dir: Option<PathBuf>,
    /// A CSS selector for the part of a page that an editor writes.
    pub content: Option<Selector>,
    /// Findings to leave out.
    pub ignore: Vec<IgnoreEntry>,
}

/// Leaves out the occurrences that match all of `rule`, `page` and `target`.
///
/// It needs at least one of the three.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct IgnoreEntry {
    /// The rule. Default: any.
    pub rule: Option<Slug>,
    /// The pages. Default: any.
    #[serde(default, alias = "pages")]
    pub page: UrlPatterns,
    /// The link targets, or the text that a rule matched, exactly or as a regular expression. Default: any.
    #[serde(default, alias = "targets")]
    pub target: UrlPatterns,
    /// Why, for whoever reads this later.
    pub reason: String,
    /// The last day on which this applies, as YYYY-MM-DD in UTC.
    #[serde(alias = "until")]
    pub expires: Option<CalendarDay>,
    /// Whether it has left an occurrence out.
    #[serde(skip)]
    pub usage: UsageMark,
}

/// What an entry's `target` is matched against.
pub(crate) enum IgnoreSubject<'a> {
    OwnAddress(Url),
    OtherAddress(Url),
    Text(&'a str),
}

impl<'a> IgnoreSubject<'a> {
    pub(crate) fn of(occurrence: &'a Occurrence, facts: &RuleFacts) -> Self {
        match occurrence.target.as_deref().and_then(|target| Url::parse(target).ok()) {
            Some(target) if SiteScope::around(&facts.site).is_own_host(&target) => Self::OwnAddress(target),
            Some(target) => Self::OtherAddress(target),
            None => Self::Text(&occurrence.key),
        }
    }

    fn is_named_by(&self, patterns: &UrlPatterns) -> bool {
        match self {
            Self::OwnAddress(target) => patterns.matches(target),
            Self::OtherAddress(target) => patterns.matches_external(target),
            Self::Text(text) => patterns.matches_text(text),
        }
    }
}

impl IgnoreEntry {
    pub(crate) fn covers(&self, rule: &Slug, page: &Url, subject: &IgnoreSubject, facts: &RuleFacts) -> bool {
        let names_target = || subject.is_named_by(&self.target);
        self.rule.as_ref().is_none_or(|own| own == rule)
            && !facts.now.is_some_and(|now| self.has_expired(now))
            && self.page.is_empty_or_matches(page)
            && (self.target.is_empty() || names_target())
    }

    pub fn has_expired(&self, now: jiff::Timestamp) -> bool {
        self.expires.is_some_and(|CalendarDay(last)| jiff::tz::Offset::UTC.to_datetime(now).date() > last)
    }
}

/// A calendar day, as a TOML date or in quotes.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct CalendarDay(pub Date);

impl TryFrom<toml::Value> for CalendarDay {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        let text = match value {
            toml::Value::Datetime(date) => date.to_string(),
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        let day = text.trim().replace(['/', '.'], "-");
        let day =
            day.parse().or_else(|_| Date::strptime("%Y-%m-%d", &day)).ok().filter(|day: &Date| day.year() >= 1000);
        day.map(Self).ok_or_else(|| {
            UserError::new(format!("`{text}` is not a date in the order year, month, day"), "write it like 2031-03-25")
        })
    }
}
