//! How a `[[check]]` is written.

use std::fmt;

use regex::{Regex, RegexBuilder, regex};
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::toml_file::message_of;
use sitemend_page::Selector;

use crate::Slug;
use crate::word_matcher::WordMatcher;

const MAX_COMPILED_BYTES: usize = 64 << 20;

/// One test, with exactly one of `forbid`, `require`, `count`, `length`, `unique` and `builtin`.
///
/// Text is matched as a reader sees it: entities decoded, across inline tags, with one space for each run of white
/// space. `forbid` skips code, unless code is what `select` names; without `select` it skips hidden text too. A
/// `script` or `style` that `select` names is read as its source, and never edited. Pages with one canonical address
/// are one page to `unique`, and a page that forwards by `<meta>` refresh is not faulted for what it lacks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RuleCheck {
    /// The elements to look at. `:has`, `:is`, `+` and `~` work too. Default: the whole page.
    pub select: Option<Selector>,
    /// Look at this attribute, in place of the text.
    pub attribute: Option<String>,
    /// What may not be there.
    ///
    /// - `{ regex = '…' }` reports each match. The syntax is that of Rust's regex crate, which has no look-around.
    /// - `{ words = ["…"] }` reports each of these as whole words, in any letter case.
    /// - `"present"` reports each selected element, or each that has the attribute.
    pub forbid: Option<ValueTest>,
    /// What must be there.
    ///
    /// - `"present"` reports a page with no such element. With `attribute`, it reports each selected element that lacks
    ///   it.
    /// - `"non-empty"` reports each selected element whose text or attribute is blank or missing.
    /// - `{ regex = '…' }` and `{ words = ["…"] }` report each selected element with no match.
    pub require: Option<ValueTest>,
    /// How many elements there must be: `1`, or `{ min = 1, max = 3 }`.
    pub count: Option<Bounds>,
    /// How many characters each must have, such as `{ min = 1, max = 70 }`.
    pub length: Option<Bounds>,
    /// Where no two may be the same. `true` means the page for an `id`, and else the site.
    pub unique: Option<UniqueScope>,
    /// Runs the code of one of the seven rules, or of `moved-link`.
    pub builtin: Option<Slug>,
    /// What is wrong. It may hold `{match}`, `{count}` and `{length}`. Default: the rule's summary.
    pub message: Option<String>,
    /// What should stand in place of a forbidden match. After a regex, `$1` or `${name}` is a group, and `$$` is a
    /// dollar sign.
    pub replace: Option<String>,
    /// Whether `heal` and `lint --fix` may make that replacement. A match that runs across markup is held. Default:
    /// false.
    #[serde(default)]
    pub safe: bool,
    /// Whether this is about the `http` addresses that `attribute` holds. `heal` then makes each forbidden one `https`,
    /// if it answers so. Default: false.
    #[serde(default)]
    pub upgrade: bool,
}

impl RuleCheck {
    /// Checks that the keys fit together. The error is the problem, and help for it.
    pub fn validate(&self) -> Result<(), (&'static str, &'static str)> {
        const ONE_OF: &str =
            "give each [[check]] one of `forbid`, `require`, `count`, `length`, `unique` and `builtin`";
        let tests = [
            self.forbid.is_some(),
            self.require.is_some(),
            self.count.is_some(),
            self.length.is_some(),
            self.unique.is_some(),
            self.builtin.is_some(),
        ];
        let tests = tests.into_iter().filter(|given| *given).count();
        let on_text =
            matches!(self.forbid.as_ref().or(self.require.as_ref()), Some(ValueTest::Regex(_) | ValueTest::Words(_)));
        let is_narrowed = self.select.is_some() || self.attribute.is_some();
        Err(match &self.builtin {
            _ if tests == 0 => ("this check tests nothing", ONE_OF),
            _ if tests > 1 => ("this check tests several things", ONE_OF),
            Some(name) if name.check_code().is_none() => {
                ("`builtin` names none of the seven rules", "`sitemend rules list` shows them")
            }
            _ if self.upgrade && (self.attribute.is_none() || self.forbid.is_none() || self.replace.is_some()) => {
                ("`upgrade` does not fit this check", "give it `attribute` and `forbid`, and no `replace`")
            }
            Some(_) if is_narrowed || self.message.is_some() || self.replace.is_some() || self.safe => {
                ("a built-in check takes no other key", "narrow it with the rule's `pages`")
            }
            None if !on_text && !is_narrowed => ("this check does not say which elements it is about", "add `select`"),
            _ if self.safe && self.replace.is_none() => ("`safe` has no replacement to allow", "add `replace`"),
            _ if self.replace.is_some() && !(on_text && self.forbid.is_some()) => {
                ("there is no match to replace", "`replace` goes with forbid = { regex = … } or { words = … }")
            }
            _ if self.names_a_missing_group() => (
                "`replace` names a group that the regex does not have",
                "write $$ for a dollar sign, and ${1}x where a letter follows the group",
            ),
            _ => return Ok(()),
        })
    }

    fn names_a_missing_group(&self) -> bool {
        let (Some(ValueTest::Regex(regex)), Some(replace)) = (&self.forbid, &self.replace) else { return false };
        let exists = |name: &str| match name.parse::<usize>() {
            Ok(number) => number < regex.captures_len(),
            Err(_) => regex.capture_names().flatten().any(|own| own == name),
        };
        let references = regex!(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)");
        let mut names = references.captures_iter(replace).filter_map(|found| found.get(1).or(found.get(2)));
        names.any(|name| !exists(name.as_str()))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("anyOf" = [
    { "enum": ["present", "non-empty"] },
    { "type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false, "properties": {
        "regex": { "type": "string" }, "words": { "type": "array", "items": { "type": "string" }, "minItems": 1 }
    } }
]))]
pub enum ValueTest {
    Present,
    NonEmpty,
    Regex(Regex),
    /// Whole words, in any letter case.
    Words(WordMatcher),
}

impl TryFrom<toml::Value> for ValueTest {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        enum Written {
            Present,
            #[serde(alias = "nonempty", alias = "not-empty")]
            NonEmpty,
            Regex(String),
            Words(Vec<String>),
        }
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                let help = "the syntax is Rust's, without look-around or back-references";
                UserError::new(format!("this regex cannot be used: {cause}"), help)
            })
        };
        match value.try_into().map_err(message_of)? {
            Written::Present => Ok(Self::Present),
            Written::NonEmpty => Ok(Self::NonEmpty),
            Written::Regex(pattern) if pattern.contains('\u{8}') => {
                Err(UserError::new("in double quotes, \\b is a backspace", "put the regex in single quotes"))
            }
            Written::Regex(pattern) => compile(&pattern).map(Self::Regex),
            Written::Words(words) if words.is_empty() || words.iter().any(|word| word.trim().is_empty()) => {
                Err("`words` needs at least one word, and none may be blank".into())
            }
            Written::Words(words) => WordMatcher::new(words).map(Self::Words).map_err(|error| error.to_string().into()),
        }
    }
}

/// A least and a greatest number, both allowed.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend(
    "type" = ["integer", "object"], "minimum" = 0, "minProperties" = 1, "additionalProperties" = false,
    "properties" = { "min": { "type": "integer", "minimum": 0 }, "max": { "type": "integer", "minimum": 0 } }
))]
pub struct Bounds {
    pub min: usize,
    pub max: usize,
}

impl TryFrom<toml::Value> for Bounds {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Written {
            min: Option<usize>,
            max: Option<usize>,
        }
        let Written { min, max } = match value.as_integer().map(usize::try_from) {
            Some(exact) => Written { min: exact.ok(), max: exact.ok() },
            None if value.is_table() => value.try_into().map_err(message_of)?,
            None => Written { min: None, max: None },
        };
        let bounds = Self { min: min.unwrap_or(0), max: max.unwrap_or(usize::MAX) };
        if min.or(max).is_none() || bounds.min > bounds.max {
            let help = "write a number, or { min = 1, max = 60 }";
            return Err(UserError::new("these bounds allow everything or nothing", help));
        }
        Ok(bounds)
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.min, self.max) {
            (min, max) if min == max => write!(out, "{min}"),
            (0, max) => write!(out, "at most {max}"),
            (min, usize::MAX) => write!(out, "at least {min}"),
            (min, max) => write!(out, "{min} to {max}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("enum" = ["page", "site", true]))]
pub enum UniqueScope {
    Page,
    Site,
    /// What `true` means: the page for an `id`, which HTML makes unique there, and the site for all else.
    Usual,
}

impl TryFrom<toml::Value> for UniqueScope {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match (value.as_str(), value.as_bool()) {
            (Some("page"), _) => Ok(Self::Page),
            (Some("site"), _) => Ok(Self::Site),
            (_, Some(true)) => Ok(Self::Usual),
            _ => Err(UserError::new("this does not say where the value must be unique", r#"write "page" or "site""#)),
        }
    }
}
