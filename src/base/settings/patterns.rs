//! Globs and regular expressions over addresses, the one way that a setting names pages or targets.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use percent_encoding::percent_decode_str;
use regex::{RegexBuilder, RegexSet};
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Position, Url};

use super::usage::UsageMark;
use crate::error::UserError;

/// Marks a regular expression that does not start with `^`.
pub const REGEX_PREFIX: &str = "regex:";
const MAX_COMPILED_REGEX_BYTES: usize = 1 << 20;
const REGEX_HELP: &str = "A regular expression must start with `^` or `regex:`.";

/// A list of patterns, or one pattern.
///
/// | pattern | matches |
/// | --- | --- |
/// | `/about` | that page, with or without a final slash or a query |
/// | `/models/*` | the pages directly in that section, but not its index |
/// | `/blog/**` | the section and everything under it |
/// | `*.pdf` | in any folder |
/// | `/search?*` | `?` starts the query; it is no wildcard |
/// | `https://example.org/**` | a whole address, on any host |
/// | `^https://example\.org/v\d+/` | a regular expression, as it starts with `^` |
/// | `regex:linkedin\.com` | a regular expression that may match anywhere in the address |
///
/// A regular expression has Rust's syntax, without look-around. It is tried on the whole address, and on the site's own
/// pages also on the path, so `^/api/` works. Write it in single quotes, where TOML keeps a backslash. Any other
/// pattern is a glob; one that looks like a regular expression gets a note that says how to write it.
///
/// After a complete run, a note names each pattern in `exclude` or `include`, each `remap` and each `ignore` that
/// matched nothing. It does not change the exit code. An `ignore` is not named if the run could not have met its
/// defect, as under `--no-external`. `lint` names them when it was given whole folders.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["array", "string"], "items" = { "type": "string" }))]
pub struct UrlPatterns {
    written: Vec<String>,
    paths: MarkedSet<GlobSet>,
    addresses: MarkedSet<GlobSet>,
    regexes: MarkedSet<RegexSet>,
    /// One for each of `written`.
    usage: Vec<UsageMark>,
}

/// Compiled patterns, and the mark of each.
#[derive(Clone, Debug, Default)]
struct MarkedSet<S> {
    set: S,
    usage: Vec<UsageMark>,
}

impl UrlPatterns {
    pub fn new(written: Vec<String>) -> Result<Self, UserError> {
        let mut patterns = Self::default();
        let (mut paths, mut addresses, mut regexes) = (GlobSetBuilder::new(), GlobSetBuilder::new(), Vec::new());
        for pattern in &written {
            let mark = UsageMark::default();
            patterns.usage.push(mark.clone());
            if let Some(regex) = regex_in(pattern) {
                check_regex(regex)?;
                regexes.push(regex);
                patterns.regexes.usage.push(mark);
            } else if pattern.contains("://") {
                addresses.add(glob_of(pattern)?);
                patterns.addresses.usage.push(mark);
            } else {
                paths.add(glob_of(pattern)?);
                patterns.paths.usage.push(mark);
            }
        }
        patterns.paths.set = paths.build().map_err(|error| error.to_string())?;
        patterns.addresses.set = addresses.build().map_err(|error| error.to_string())?;
        if !regexes.is_empty() {
            let too_large =
                |_| UserError::new("the regular expressions are too large together", "Use fewer, or globs.");
            patterns.regexes.set = RegexSet::new(regexes).map_err(too_large)?;
        }
        Ok(Self { written, ..patterns })
    }

    /// Returns these patterns and some more.
    pub fn with(&self, more: &[String]) -> Result<Self, UserError> {
        if more.is_empty() { Ok(self.clone()) } else { Self::new([&self.written, more].concat()) }
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// Lists the patterns that have matched nothing since they were read.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.written.iter().zip(&self.usage).filter(|(_, mark)| !mark.is_set()).map(|(pattern, _)| pattern.as_str())
    }

    /// Words a warning for each glob that was probably meant as a regular expression. `setting` is where they stand.
    pub fn mistaken_regex_notices(&self, setting: &str) -> impl Iterator<Item = String> {
        // `/index.*` is a fine glob, so that sign counts only for one that has not matched.
        let is_mistaken = |(pattern, mark): &(&String, &UsageMark)| {
            regex_in(pattern).is_none() && (looks_like_regex(pattern) || pattern.contains(".*") && !mark.is_set())
        };
        self.written.iter().zip(&self.usage).filter(is_mistaken).map(move |(pattern, _)| {
            format!(
                "{setting} reads `{pattern}` as a glob. If it is a regular expression, write `{REGEX_PREFIX}{pattern}`."
            )
        })
    }

    /// Returns a path that the first pattern matches, if it has no wildcard but `*`.
    pub fn sample_path(&self) -> String {
        self.written.first().map_or("/".into(), |pattern| pattern.replace("**", "*").replace('*', "page"))
    }

    /// Matches a page's name: its path and query.
    pub fn matches_page(&self, page: &str) -> bool {
        // Both are tried, so that every pattern that matches is marked.
        self.paths.matches(page) | self.regexes.matches(page)
    }

    /// Matches one of the site's own addresses, by path or in full.
    pub fn matches(&self, url: &Url) -> bool {
        self.matches_page(&url[Position::BeforePath..]) | self.matches_external(url)
    }

    /// Matches another host's address, which a bare path does not name.
    pub fn matches_external(&self, url: &Url) -> bool {
        self.addresses.matches(url.as_str()) | self.regexes.matches(url.as_str())
    }

    /// Matches a text that is no address: exactly, or by a regular expression.
    pub fn matches_text(&self, text: &str) -> bool {
        self.written.iter().any(|pattern| pattern == text) || self.regexes.set.is_match(text)
    }

    /// Whether a `pages` setting covers this address. No patterns at all mean every page.
    pub fn is_empty_or_matches(&self, url: &Url) -> bool {
        self.is_empty() || self.matches(url)
    }
}

/// Whether the pattern can name an address on another host.
pub fn may_match_external(pattern: &str) -> bool {
    regex_in(pattern).map_or(pattern.contains("://"), |regex| !regex.starts_with("^/"))
}

fn regex_in(pattern: &str) -> Option<&str> {
    let pattern = pattern.trim();
    pattern.strip_prefix(REGEX_PREFIX).or(pattern.starts_with('^').then_some(pattern))
}

fn looks_like_regex(glob: &str) -> bool {
    let signs = [r"\.", r"\/", r"\d", r"\w", r"\b", ".+", ")?", "(?", "?://", "|", "]+", "[^"];
    glob.ends_with('$') || signs.iter().any(|sign| glob.contains(sign))
}

fn check_regex(regex: &str) -> Result<(), UserError> {
    if regex.is_empty() {
        return Err(UserError::new("an empty regular expression would match everything", "Write one after `regex:`."));
    }
    let Err(error) = RegexBuilder::new(regex).size_limit(MAX_COMPILED_REGEX_BYTES).build() else { return Ok(()) };
    let error = error.to_string();
    let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    let help = "Put a backslash before a character that is meant as it is. There is no look-around.";
    Err(UserError::new(format!("`{regex}` is not a valid regular expression: {reason}"), help))
}

fn glob_of(written: &str) -> Result<globset::Glob, UserError> {
    let pattern = percent_decode_str(written.trim()).decode_utf8_lossy();
    let whole = match pattern.chars().next() {
        _ if pattern.contains("://") || pattern.starts_with("**") => pattern.to_string(),
        Some('/') => pattern.to_string(),
        Some('*') => format!("**/{pattern}"),
        _ => format!("/{pattern}"),
    };
    // In an address, `?` starts the query. It is no wildcard.
    let mut whole = whole.replace('?', "[?]");
    // `/models/*` names the pages in that section, not the section's own index.
    if whole.ends_with("/*") {
        whole.insert(whole.len() - 1, '?');
    }
    GlobBuilder::new(&whole).literal_separator(true).build().map_err(|error| {
        let help = if looks_like_regex(written) { REGEX_HELP } else { "" };
        UserError::new(format!("`{pattern}` is not a valid pattern: {}", error.kind()), help)
    })
}

impl<S> MarkedSet<S> {
    /// Marks the patterns with these indexes, and returns whether there are any.
    fn mark(&self, matching: impl Iterator<Item = usize>) -> bool {
        matching.inspect(|index| self.usage[*index].set()).count() > 0
    }
}

impl MarkedSet<GlobSet> {
    /// Tries the address whole, without its fragment, without its query, and with the other ending.
    fn matches(&self, address: &str) -> bool {
        if self.usage.is_empty() {
            return false;
        }
        let resource = address.split('#').next().unwrap_or(address);
        let path = resource.split('?').next().unwrap_or(resource);
        let other_ending = path.strip_suffix('/').map_or_else(|| format!("{path}/"), String::from);
        let forms = [address, resource, path, &other_ending].into_iter();
        self.mark(forms.flat_map(|form| self.set.matches(&*percent_decode_str(form).decode_utf8_lossy())))
    }
}

impl MarkedSet<RegexSet> {
    /// Tries the address whole and without its fragment, each with its percent escapes and decoded.
    fn matches(&self, address: &str) -> bool {
        if self.usage.is_empty() {
            return false;
        }
        let resource = address.split('#').next().unwrap_or(address);
        let decoded = [address, resource].map(|form| percent_decode_str(form).decode_utf8_lossy());
        let mut forms = vec![address, resource, &decoded[0], &decoded[1]];
        forms.dedup();
        self.mark(forms.into_iter().flat_map(|form| self.set.matches(form)))
    }
}

impl TryFrom<toml::Value> for UrlPatterns {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        Self::new(match value {
            toml::Value::String(one) => vec![one],
            list => list.try_into().map_err(|_| "expected a list of patterns, like [\"/blog/**\"]")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_a_reader_of_the_config_expects() {
        for (pattern, page, expected) in [
            ("/blog/**", "/blog/a/b?x=1", true),
            ("/blog/**", "/blog", true),
            ("/blog/**", "/blogs/a", false),
            ("/models/*", "/models/a/", true),
            ("/models/*", "/models/a/b", false),
            ("/models/*", "/models/", false),
            ("/models/*", "/models", false),
            ("/models", "/models/?page=2", true),
            ("models/*", "/models/a", true),
            ("*.pdf", "/a/b/c.pdf", true),
            ("/c\u{e1}mara", "/c%C3%A1mara", true),
            ("**/*?replytocom=*", "/a/?replytocom=4", true),
            ("/a?b", "/axb", false),
            ("/", "/", true),
            ("/", "/a", false),
            ("/*", "/", false),
            ("/**", "/", true),
            (r"^/v\d+/", "/v12/a", true),
            (r"^/v\d+/", "/a/v12/", false),
            (r"regex:\.pdf$", "/a.pdf#page=2", true),
            (r"regex:\.pdf$", "/a.pdf?x", false),
            ("regex:c\u{e1}m", "/c%C3%A1mara", true),
            ("regex:c%C3", "/c%C3%A1mara", true),
        ] {
            assert_eq!(
                UrlPatterns::new(vec![pattern.into()]).unwrap().matches_page(page),
                expected,
                "{pattern} {page}"
            );
        }
    }

    fn patterns(written: &[&str]) -> Result<UrlPatterns, UserError> {
        UrlPatterns::new(written.iter().map(|pattern| pattern.to_string()).collect())
    }

    #[test]
    fn every_pattern_that_matches_is_marked_in_every_copy() {
        let all = patterns(&["/a/**", "/a/b", "^https://x\\.test/a", "https://x.test/**", "/c", "regex:^/d"]).unwrap();
        assert!(all.clone().matches(&"https://x.test/a/b".parse().unwrap()));
        assert_eq!(Vec::from_iter(all.unmatched()), ["/c", "regex:^/d"]);
    }

    #[test]
    fn a_glob_that_looks_like_a_regex_is_named() {
        let mistaken = [r"twitter\.com", "https?://a.test/", "/a$", "/(a|b)/", "https://a.test/.*"];
        assert_eq!(patterns(&mistaken).unwrap().mistaken_regex_notices("x").count(), mistaken.len());
        let meant = patterns(&["/index.*", "/wiki/A_(b)", "/search?*", r"^/a\.b$", "/c++/**"]).unwrap();
        assert!(meant.matches_page("/index.php"));
        assert_eq!(meant.mistaken_regex_notices("x").count(), 0);
    }

    #[test]
    fn a_bad_regex_is_refused_with_its_reason() {
        for (pattern, reason) in [("^/a(", "unclosed group"), ("regex:", "empty"), ("^(a{999}){999}", "size limit")] {
            let refusal = patterns(&[pattern]).unwrap_err().to_string();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
