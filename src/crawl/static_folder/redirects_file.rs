//! The `_redirects` file, by which Netlify, Cloudflare Pages and GitLab Pages answer for addresses that have no file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use sitemend_page::charset;
use url::Url;

const MAX_BYTES: u64 = 4 << 20;

pub(super) struct RedirectsFile(Vec<RedirectRule>);

struct RedirectRule {
    from: String,
    /// The parameters that the address must have, each with its value or a `:name`.
    query: Vec<(String, String)>,
    to: String,
    status: u16,
    /// The rule applies even where a file has the address.
    is_forced: bool,
}

/// What a rule answers.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum RuleAnswer {
    /// The status is 301 only if every visitor is sent there for good.
    Redirect(String, u16),
    Error(u16),
}

impl RedirectsFile {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("_redirects");
        let Some(file) = path.symlink_metadata().ok().filter(|file| file.is_file()) else {
            return Ok(Self(Vec::new()));
        };
        if file.len() > MAX_BYTES {
            bail!("{} is larger than {} MB, which no host accepts", path.display(), MAX_BYTES >> 20);
        }
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::parse(&charset::decode_plain(&bytes).text))
    }

    /// Adds rules, which apply after the file's own.
    pub(super) fn extend(&mut self, lines: impl Iterator<Item = String>) {
        self.0.extend(lines.filter_map(|line| RedirectRule::parse(&line)));
    }

    fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(RedirectRule::parse).collect())
    }

    /// Returns the answer of the first rule that matches. Where a file has the address, only a forced rule does.
    pub(super) fn answer(&self, url: &Url, has_file: bool) -> Option<RuleAnswer> {
        if has_file && !self.0.iter().any(|rule| rule.is_forced && rule.captures(url).is_some()) {
            return None;
        }
        let (rule, mut values) = self.0.iter().find_map(|rule| Some((rule, rule.captures(url)?)))?;
        if has_file && !rule.is_forced {
            return None;
        }
        if rule.status >= 400 {
            return Some(RuleAnswer::Error(rule.status));
        }
        values.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let to = values.into_iter().fold(rule.to.clone(), |to, (name, value)| to.replace(name, value));
        let is_permanent = matches!(rule.status, 301 | 308) && rule.query.is_empty();
        Some(RuleAnswer::Redirect(to, if is_permanent { 301 } else { 302 }))
    }
}

impl RedirectRule {
    /// Returns `None` for a rule that is only for some readers, such as one with `Country=nz`.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#')).peekable();
        let from = words.next().filter(|from| from.starts_with('/'))?.into();
        let query = std::iter::from_fn(|| words.next_if(|word| !(word.starts_with('/') || word.contains("://"))));
        let query = query.filter_map(|word| word.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        let (query, to) = (query.collect(), words.next()?.into());
        let status = words.next_if(|word| !word.contains('=')).unwrap_or("301");
        // A rewrite or a refusal changes what an address shows, and not whether it is there.
        let is_forced = status.ends_with('!') && !["200", "401", "403"].iter().any(|kept| status.starts_with(kept));
        let is_for_some = |word: &str| {
            let name = word.split('=').next().unwrap_or_default().to_ascii_lowercase();
            matches!(name.as_str(), "country" | "language" | "cookie")
        };
        let status = status.trim_end_matches('!').parse().ok()?;
        (!words.any(is_for_some)).then_some(Self { from, query, to, status, is_forced })
    }

    /// Returns the value of each `:name` and of `:splat`, if the rule matches.
    fn captures<'a>(&'a self, url: &'a Url) -> Option<Vec<(&'a str, &'a str)>> {
        let mut values = captures(&self.from, url.path())?;
        for (name, wanted) in &self.query {
            let mut pairs = url.query()?.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
            let (_, value) = pairs.find(|(given, _)| given == name)?;
            if wanted.starts_with(':') {
                values.push((wanted, value));
            } else if wanted != value {
                return None;
            }
        }
        Some(values)
    }
}

fn captures<'a>(pattern: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (mut rest, mut values) = (path.trim_start_matches('/'), Vec::new());
    for wanted in pattern.split('/').filter(|segment| !segment.is_empty()) {
        if let Some(start) = wanted.strip_suffix('*') {
            let end = pattern.split_once('*')?.1.trim_end_matches('/');
            let rest = if end.is_empty() { rest } else { rest.trim_end_matches('/').strip_suffix(end)? };
            values.push((":splat", rest.strip_prefix(start)?));
            return Some(values);
        }
        let (segment, after) = rest.split_once('/').unwrap_or((rest, ""));
        if wanted.starts_with(':') && !segment.is_empty() {
            values.push((wanted, segment));
        } else if percent_decode_str(wanted).ne(percent_decode_str(segment)) {
            return None;
        }
        rest = after;
    }
    rest.is_empty().then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(file: &str, address: &str, has_file: bool) -> Option<RuleAnswer> {
        RedirectsFile::parse(file).answer(&format!("https://example.com{address}").parse().unwrap(), has_file)
    }

    #[test]
    fn the_first_matching_rule_gives_the_answer() {
        let file = "# moved\r\n/old /new 301!\r\n/news/:year/:y /blog/:y/:year\n/v1/* /v2/:splat\n/shop/* /404.html 404\n\
            /shop/a /a\n/store id=:id /item/:id\n/offer /anz 302 Country=au,nz\n/offer /de Language=de\n/*/jobs /work";
        let to = |to: &str, status| Some(RuleAnswer::Redirect(to.into(), status));
        for (address, expected) in [
            ("/old/", to("/new", 301)),
            ("/older", None),
            ("/news/2020/hills", to("/blog/hills/2020", 301)),
            ("/v1/a/b/", to("/v2/a/b/", 301)),
            ("/shop/a", Some(RuleAnswer::Error(404))),
            ("/store?id=7", to("/item/7", 302)),
            ("/store", None),
            ("/offer", None),
            ("/de/jobs/", to("/work", 301)),
        ] {
            assert_eq!(answer(file, address, false), expected, "{address}");
        }
        assert_eq!([answer(file, "/old", true), answer(file, "/v1/a", true)], [to("/new", 301), None]);
    }

    #[test]
    fn a_forced_rewrite_or_refusal_leaves_a_file_alive() {
        for rule in ["/a/* /a/v2/:splat 200!", "/a/* /login.html 401!"] {
            assert_eq!(answer(rule, "/a/b", true), None, "{rule}");
        }
    }

    #[test]
    fn only_a_permanent_rule_answers_301() {
        for (rest, status) in [("", 301), ("301!", 301), ("308 # old", 301), ("302", 302), ("200", 302)] {
            assert_eq!(answer(&format!("/a /b {rest}"), "/a", false), Some(RuleAnswer::Redirect("/b".into(), status)));
        }
    }
}
