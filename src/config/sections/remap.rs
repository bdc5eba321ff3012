//! `[crawl] remap`: addresses that are asked for somewhere else.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::usage::UsageMark;
use sitemend_base::settings::values::SiteUrl;
use url::{Position, Url};

/// Prefixes of addresses, each with the prefix to request in its place.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
#[schemars(with = "BTreeMap<String, String>")]
pub struct Remaps(Vec<Remap>);

/// Both prefixes are without a final slash.
#[derive(Clone, Debug)]
pub struct Remap {
    from: String,
    to: String,
    usage: UsageMark,
}

impl Remaps {
    /// Returns the entry with the longest prefix of `url`, and the address to request. No login goes along.
    pub fn apply(&self, url: &Url) -> Option<(&Remap, Url)> {
        let (remap, asked) =
            self.0.iter().find_map(|remap| Some((remap, with_prefix(url, &remap.from, &remap.to)?)))?;
        remap.usage.set();
        Some((remap, asked))
    }

    pub fn covers(&self, url: &Url) -> bool {
        self.apply(url).is_some()
    }

    /// Lists the prefixes that no address has had.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|remap| !remap.usage.is_set()).map(|remap| remap.from.as_str())
    }
}

impl Remap {
    /// Returns the address that a link would have for `asked`, if that is under the prefix that is requested.
    pub fn reverse(&self, asked: &Url) -> Option<Url> {
        with_prefix(asked, &self.to, &self.from)
    }
}

/// A prefix ends where a segment does, so `/v1` is none of `/v10`.
fn with_prefix(url: &Url, old: &str, new: &str) -> Option<Url> {
    let below_scheme = old.strip_prefix(url.scheme())?.strip_prefix("://")?;
    let rest = url[Position::BeforeHost..].strip_prefix(below_scheme)?;
    (rest.is_empty() || rest.starts_with(['/', '?', '#'])).then(|| Url::parse(&format!("{new}{rest}")).ok())?
}

impl TryFrom<BTreeMap<String, String>> for Remaps {
    type Error = UserError;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, UserError> {
        let mut remaps = Vec::new();
        for (from, to) in written {
            remaps.push(Remap { from: prefix(&from)?, to: prefix(&to)?, usage: UsageMark::default() });
        }
        remaps.sort_by_key(|remap| std::cmp::Reverse(remap.from.len()));
        Ok(Self(remaps))
    }
}

fn prefix(written: &str) -> Result<String, UserError> {
    if written.contains(['*', '^', '$', '\\', '?', '#']) {
        let help = r#"write only how they start, like "https://example.org/docs/" = "http://localhost:8000/""#;
        return Err(UserError::new("a remap takes two addresses, with no pattern, query or fragment", help));
    }
    let SiteUrl(url) = written.parse()?;
    Ok(url.as_str().trim_end_matches('/').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_of_whole_segments_is_replaced() {
        let remaps: Remaps =
            toml::from_str("'a.test' = 'localhost:81/a/'\n'https://a.test/v1/' = 'https://b.test'").unwrap();
        for (link, asked) in [
            ("https://a.test/v1", Some("https://b.test/")),
            ("https://ann:pw@a.test/v1/x?y#z", Some("https://b.test/x?y#z")),
            ("https://a.test/v1//c.test/", Some("https://b.test//c.test/")),
            ("https://a.test/v10", Some("http://localhost:81/a/v10")),
            ("https://a.test.example/", None),
            ("https://a.test:8443/", None),
            ("http://a.test/", None),
        ] {
            assert_eq!(remaps.apply(&link.parse().unwrap()).as_ref().map(|(_, url)| url.as_str()), asked, "{link}");
        }
    }

    #[test]
    fn only_plain_web_addresses_are_taken() {
        for bad in ["'https://a.test/(.*)' = 'b.test'", "'a.test' = 'file:///srv'", "'a.test' = 'https://u:p@b.test'"] {
            assert!(toml::from_str::<Remaps>(bad).is_err(), "{bad}");
        }
    }
}
