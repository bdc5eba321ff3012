//! The `_redirects` file, by which Netlify, Cloudflare Pages and GitLab Pages answer for addresses that have no file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use sitemend_page::charset;

const MAX_BYTES: u64 = 4 << 20;

/// Pairs of a path's pattern and its destination. One that answers with an error has none.
pub(super) struct RedirectsFile(Vec<(String, Option<RuleDestination>)>);

/// Where a rule leads, and the status to answer with. That is 301 only if every visitor is sent there for good.
type RuleDestination = (String, u16);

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

    fn parse(text: &str) -> Self {
        let rule = |line: &str| {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let from = words.next().filter(|from| from.starts_with('/'))?;
            let to = words.find(|word| word.starts_with('/') || word.contains("://"))?;
            let status = words.next().unwrap_or("301").trim_end_matches('!');
            // A condition, such as `Language=de`, is a further word.
            let is_permanent = matches!(status, "301" | "308") && words.next().is_none();
            let destination = (to.into(), if is_permanent { 301 } else { 302 });
            Some((from.into(), (!status.starts_with(['4', '5'])).then_some(destination)))
        };
        Self(text.lines().filter_map(rule).collect())
    }

    /// Returns the destination of the first rule that matches, with its `:name` and `:splat` filled in.
    pub(super) fn destination(&self, path: &str) -> Option<RuleDestination> {
        let (to, mut values) = self.0.iter().find_map(|(from, to)| Some((to, captures(from, path)?)))?;
        values.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let (to, status) = to.clone()?;
        Some((values.into_iter().fold(to, |to, (name, value)| to.replace(name, value)), status))
    }
}

fn captures<'a>(pattern: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (mut rest, mut values) = (path.trim_start_matches('/'), Vec::new());
    for wanted in pattern.split('/').filter(|segment| !segment.is_empty()) {
        if let Some(start) = wanted.strip_suffix('*') {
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

    #[test]
    fn the_first_matching_rule_gives_the_destination() {
        let file = "# moved\r\n/old /new 301!\r\n/news/:year/:y /blog/:y/:year\n/v1/* /v2/:splat\n/shop/* /404.html 404\n/shop/a /a";
        let redirects = RedirectsFile::parse(file);
        for (path, to) in [
            ("/old/", Some("/new")),
            ("/older", None),
            ("/news/2020/hills", Some("/blog/hills/2020")),
            ("/v1/a/b/", Some("/v2/a/b/")),
            ("/shop/a", None),
        ] {
            assert_eq!(redirects.destination(path).map(|(to, _)| to).as_deref(), to, "{path}");
        }
    }

    #[test]
    fn only_a_permanent_rule_for_all_visitors_answers_301() {
        for (rest, status) in
            [("", 301), ("301!", 301), ("308 # old", 301), ("302", 302), ("200", 302), ("301 Language=de", 302)]
        {
            let redirects = RedirectsFile::parse(&format!("/a /b {rest}"));
            assert_eq!(redirects.destination("/a"), Some(("/b".into(), status)), "{rest}");
        }
    }
}
