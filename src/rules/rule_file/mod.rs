//! The format of a rule file, which the built-in rules, the pack and the user's own rules share.

pub(crate) mod check;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::settings::toml_file::TomlFile;
use toml::Spanned;

pub use self::check::RuleCheck;
use crate::Slug;
use crate::builtin::{RepairMethod, RuleSubject};
use crate::findings::Severity;
use crate::settings::selection::{CalendarDay, RulesConfig};

#[derive(Clone, Debug)]
pub struct Rule {
    pub slug: Slug,
    pub origin: RuleOrigin,
    pub file: RuleFile,
    /// The text of the rule's file, as it was when it was loaded.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleOrigin {
    Builtin,
    Pack,
    File(PathBuf),
}

/// One rule. The file's name is its slug.
///
/// A slug is lower-case words with hyphens. It may not be another name for one of the seven, such as `broken-link`: one
/// defect has one name. A rule with the name of one in the pack replaces it.
///
/// A stored document has no theme around it. `heal` therefore judges it inside the elements that surround it on the
/// public page, and `lint` inside `<main><article>`. Neither reports that a draft lacks an element that its theme may
/// add.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RuleFile {
    /// The defect, in one line.
    pub summary: String,
    /// Why it matters and what to do, in Markdown. `rules explain` prints it.
    #[serde(default)]
    pub explanation: String,
    #[serde(default)]
    pub report: PlainWording,
    /// Default: "warning".
    #[serde(default = "warning")]
    pub severity: Severity,
    /// The pages that it runs on. Default: all.
    #[serde(default)]
    pub pages: UrlPatterns,
    /// What it looks for.
    #[serde(rename = "check")]
    pub checks: Vec<RuleCheck>,
    /// Examples that it must report.
    #[serde(default)]
    #[schemars(length(min = 1))]
    pub fail: Vec<RuleExample>,
    /// Examples that it must not report.
    #[serde(default)]
    #[schemars(length(min = 1))]
    pub pass: Vec<RuleExample>,
}

/// How `sitemend report` words the defect, for a reader who is no technician.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PlainWording {
    /// The heading over these defects. Default: the `summary`.
    pub heading: Option<String>,
    /// Why it matters and what to decide, in a sentence or two.
    pub advice: String,
    /// Whether to leave out the checks' messages, because they are technical.
    pub hide_messages: bool,
}

fn warning() -> Severity {
    Severity::Warning
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RuleExample {
    /// The page's HTML.
    pub html: String,
    /// The page's path, on the site `https://example.com`. Default: one that the rule runs on.
    pub page: Option<String>,
    /// The HTML after the rule's safe edits. The rule must not edit that again.
    pub fixed: Option<String>,
    /// Other pages of the site, as path = HTML, for `unique`.
    #[serde(default)]
    pub others: BTreeMap<String, String>,
    /// Settings of the site, as in its config file. This key and the next three are for built-in checks.
    pub config: Option<String>,
    /// Link targets that are dead.
    #[serde(default)]
    pub dead: Vec<String>,
    /// Link targets that redirect permanently, as old = new.
    #[serde(default)]
    pub moved: BTreeMap<String, String>,
    /// The day on which the example is judged.
    pub today: Option<CalendarDay>,
}

impl Rule {
    pub fn parse(slug: Slug, origin: RuleOrigin, text: &TomlFile) -> Result<Self> {
        #[derive(Deserialize)]
        struct Places {
            check: Vec<Spanned<toml::Table>>,
        }
        let file: RuleFile = text.parse()?;
        for (index, check) in file.checks.iter().enumerate() {
            if let Err((problem, help)) = check.validate() {
                let span = text.parse::<Places>()?.check.get(index).map(Spanned::span);
                return Err(text.error_at(span, problem, Some(help)));
            }
        }
        for (table, missing, what) in [
            ("check", file.checks.is_empty(), "that says what to look for"),
            ("fail", file.fail.is_empty(), "with `html` that the rule must report"),
            ("pass", file.pass.is_empty(), "with `html` that the rule must not report"),
        ] {
            if missing {
                let help = format!("Add a [[{table}]] table {what}.");
                return Err(text.error_at(None, &format!("a rule needs at least one [[{table}]]"), Some(&help)));
            }
        }
        Ok(Self { slug, origin, file, text: text.text().into() })
    }

    /// Whether the rule is the check of links that redirect, and nothing else.
    pub(crate) fn checks_redirects(&self) -> bool {
        let [only] = &self.file.checks[..] else { return false };
        only.builtin.as_ref().and_then(Slug::check_code).is_some_and(|code| code.subject == RuleSubject::LinkRedirect)
    }

    /// Whether `[[vocabulary]]` has a say in what the rule finds.
    pub fn reads_vocabulary(&self) -> bool {
        self.file.checks.iter().any(|check| check.builtin == Some(Slug::VocabDrift))
    }

    /// Whether the rule can ever give a safe edit.
    pub fn can_repair(&self) -> bool {
        let mut builtins = self.file.checks.iter().filter_map(|check| check.builtin.as_ref()?.check_code());
        self.file.checks.iter().any(|check| check.safe || check.upgrade)
            || builtins.any(|rule| rule.repair == RepairMethod::Edit)
    }

    /// Whether the rule's repair gives links `https`, for which each has to be asked.
    pub fn upgrades_links(&self) -> bool {
        self.file.checks.iter().any(|check| check.upgrade)
    }
}

impl RulesConfig {
    pub fn is_enabled(&self, rule: &Rule) -> bool {
        !self.disable.contains(&rule.slug)
            && (rule.origin != RuleOrigin::Pack || self.pack || self.enable.contains(&rule.slug))
    }
}
