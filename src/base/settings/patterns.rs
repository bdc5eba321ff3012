//! Glob patterns over addresses, the one way that a setting names pages or targets.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Position, Url};

use crate::error::UserError;

/// A list of patterns such as `/blog/**`, `*.pdf` or `https://example.org/**`. `*` stays within one segment.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["array", "string"], "items" = { "type": "string" }))]
pub struct UrlPatterns {
    written: Vec<String>,
    paths: GlobSet,
    addresses: GlobSet,
}

impl UrlPatterns {
    pub fn new(written: Vec<String>) -> Result<Self, UserError> {
        let (mut paths, mut addresses) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in &written {
            let pattern = percent_decode_str(pattern.trim()).decode_utf8_lossy();
            let (set, whole) = match pattern.chars().next() {
                _ if pattern.contains("://") => (&mut addresses, pattern.to_string()),
                Some('/') => (&mut paths, pattern.to_string()),
                _ if pattern.starts_with("**") => (&mut paths, pattern.to_string()),
                Some('*') => (&mut paths, format!("**/{pattern}")),
                _ => (&mut paths, format!("/{pattern}")),
            };
            // In an address, `?` starts the query. It is no wildcard.
            let mut whole = whole.replace('?', "[?]");
            // `/models/*` names the pages in that section, not the section's own index.
            if whole.ends_with("/*") {
                whole.insert(whole.len() - 1, '?');
            }
            let glob = GlobBuilder::new(&whole).literal_separator(true).build();
            set.add(glob.map_err(|error| format!("`{pattern}` is not a valid pattern: {}", error.kind()))?);
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|error| error.to_string());
        Ok(Self { written, paths: build(paths)?, addresses: build(addresses)? })
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// Returns a path that the first pattern matches, if it has no wildcard but `*`.
    pub fn sample_path(&self) -> String {
        self.written.first().map_or("/".into(), |pattern| pattern.replace("**", "*").replace('*', "page"))
    }

    /// Matches a page's name: its path and query.
    pub fn matches_page(&self, page: &str) -> bool {
        matches(&self.paths, page)
    }

    /// Matches one of the site's own addresses, by path or in full.
    pub fn matches(&self, url: &Url) -> bool {
        self.matches_page(&url[Position::BeforePath..]) || self.matches_external(url)
    }

    /// Matches another host's address, which a bare path does not name.
    pub fn matches_external(&self, url: &Url) -> bool {
        matches(&self.addresses, url.as_str())
    }

    /// Whether a `pages` setting covers this address. No patterns at all mean every page.
    pub fn is_empty_or_matches(&self, url: &Url) -> bool {
        self.is_empty() || self.matches(url)
    }
}

/// Tries the address whole, without its fragment, without its query, and with the other ending.
fn matches(set: &GlobSet, address: &str) -> bool {
    if set.is_empty() {
        return false;
    }
    let resource = address.split('#').next().unwrap_or(address);
    let path = resource.split('?').next().unwrap_or(resource);
    let other_ending = path.strip_suffix('/').map_or_else(|| format!("{path}/"), String::from);
    [address, resource, path, &other_ending]
        .iter()
        .any(|form| set.is_match(&*percent_decode_str(form).decode_utf8_lossy()))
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
        ] {
            assert_eq!(
                UrlPatterns::new(vec![pattern.into()]).unwrap().matches_page(page),
                expected,
                "{pattern} {page}"
            );
        }
    }
}
