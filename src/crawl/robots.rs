//! robots.txt, as RFC 9309 reads it, with the `Sitemap` and `Crawl-delay` extensions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use sitemend_base::error::UserError;
use sitemend_page::charset::decode_plain;
use url::{Position, Url};

use crate::{Crawler, DeadReason, FetchError, FetchOptions, HttpResponse, UnverifiedReason, UrlSource};

/// The RFC asks for at least 500 KiB. The rest of a longer file is ignored.
const MAX_BYTES: usize = 512 << 10;
const LONGEST_DELAY: f64 = 60.0;
const TOKEN: &str = "sitemend";

pub struct SearchEngine {
    pub name: &'static str,
    /// What robots.txt, a `<meta>` and `X-Robots-Tag` call its crawler.
    pub token: &'static str,
}

/// The search engines that alerts are about. Most others take their results from these.
pub const SEARCH_ENGINES: [SearchEngine; 2] =
    [SearchEngine { name: "Google", token: "googlebot" }, SearchEngine { name: "Bing", token: "bingbot" }];

#[derive(Debug, Default)]
pub struct Robots {
    /// The rules, by the part before their first `*` or `$`. An address is tried only on those that it starts like.
    rules: FxHashMap<String, Vec<RobotsRule>>,
    /// The lengths of those parts.
    start_lengths: BTreeSet<usize>,
    pub delay: Option<Duration>,
    pub sitemaps: Vec<String>,
}

#[derive(Clone, Debug)]
struct RobotsRule {
    pattern: String,
    allow: bool,
}

/// All the groups for one agent, merged.
#[derive(Default)]
struct AgentGroup {
    exists: bool,
    /// Whether the group being read is one of them.
    is_current: bool,
    rules: Vec<RobotsRule>,
    delay: Option<f64>,
}

impl Crawler {
    /// Returns a crawler that obeys the site's robots.txt as it is now.
    pub async fn with_robots(&self) -> Result<Self> {
        let url = self.scope.root().join("/robots.txt")?;
        let obey = self.config.crawl.robots && self.folder.is_none();
        let mut crawler = Self { robots: Arc::default(), robots_txt: None, ..self.clone() };
        if !self.is_on_site(&url) {
            return Ok(crawler);
        }
        let outcome = crawler.fetch(&url, FetchOptions::file(MAX_BYTES, UrlSource::Start)).await;
        crawler.robots_txt = match &outcome.result {
            Ok(response) => Some(text_of(response).into()),
            Err(FetchError::Dead(_)) => Some("".into()),
            Err(_) => None,
        };
        let robots = match outcome.result {
            Ok(response) => self.parse_robots(&response),
            Err(error) => match reason_to_stop(&error, &url, &outcome.url, obey) {
                Some(reason) => bail!(reason),
                // RFC 9309: a robots.txt that is unavailable forbids nothing.
                None => Robots::default(),
            },
        };
        crawler.robots =
            Arc::new(if obey { robots } else { Robots { sitemaps: robots.sitemaps, ..Robots::default() } });
        if let Some(delay) = crawler.robots.delay {
            crawler.limiter_for(&url).set_crawl_delay(delay).await;
        }
        Ok(crawler)
    }

    /// Reads the robots.txt of the other host that `page` is on. Returns `None` if that host fails to give one.
    pub async fn robots_of_other_host(&self, page: &Url) -> Option<Robots> {
        let url = page.join("/robots.txt").ok()?;
        match self.follow_redirects(&url, FetchOptions::file(MAX_BYTES, UrlSource::Listed)).await.result {
            Ok(response) => Some(self.parse_robots(&response)),
            Err(FetchError::Dead(_) | FetchError::Unverified(UnverifiedReason::Status(400..=428))) => {
                Some(Robots::default())
            }
            Err(_) => None,
        }
    }

    fn parse_robots(&self, response: &HttpResponse) -> Robots {
        Robots::parse(&text_of(response), self.config.crawl.user_agent.as_deref())
    }
}

/// Returns the file's whole lines.
fn text_of(response: &HttpResponse) -> String {
    let text = decode_plain(&response.body).text;
    if response.is_whole { text } else { text.rsplit_once('\n').unwrap_or_default().0.into() }
}

/// Says why the crawl cannot start, if that is what a failure to fetch robots.txt means.
fn reason_to_stop(error: &FetchError, url: &Url, landing: &Url, obey: bool) -> Option<UserError> {
    use FetchError::{Dead, Unverified};
    use UnverifiedReason::*;
    let help = match error {
        Unverified(Status(429 | 500..) | RetryAfter(..) | Timeout(_) | KeepsThrottling | KeepsTimingOut) if obey => {
            let help = "While robots.txt fails, a site may not be crawled. Try again later, or set `robots = false` \
                        under [crawl] if the site is yours.";
            return Some(UserError::new(format!("cannot read {url}: {error}"), help));
        }
        Dead(DeadReason::Domain) | Unverified(Unresolved) => "Check the address, and this machine's network.",
        Unverified(Tls(_)) => "For a private authority, name its certificate in `[crawl] ca-file`.",
        Unverified(Connection(_)) if obey => "Check the address, and that the site is up.",
        _ => return None,
    };
    Some(UserError::new(format!("cannot reach {landing}: {error}"), help))
}

impl Robots {
    /// Parses the file. A group for the product that `user_agent` starts with counts as one for sitemend.
    fn parse(text: &str, user_agent: Option<&str>) -> Self {
        let alias = user_agent.map(product).filter(|alias| !alias.is_empty() && alias != "mozilla");
        Self::parse_for(text, |agent| agent == TOKEN || Some(agent) == alias.as_deref())
    }

    /// Parses the file as that search engine's crawler would.
    pub fn for_search_engine(text: &str, engine: &SearchEngine) -> Self {
        Self::parse_for(text, |agent| agent == engine.token)
    }

    fn parse_for(text: &str, is_ours: impl Fn(&str) -> bool) -> Self {
        let (mut ours, mut anyones) = (AgentGroup::default(), AgentGroup::default());
        let (mut sitemaps, mut in_agents) = (Vec::new(), false);
        for line in text.split(['\n', '\r']) {
            let Some((key, value)) = line.split('#').next().and_then(|line| line.split_once(':')) else { continue };
            let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            match key.as_str() {
                "user-agent" => {
                    if !std::mem::replace(&mut in_agents, true) {
                        (ours.is_current, anyones.is_current) = (false, false);
                    }
                    ours.is_current |= is_ours(&product(value));
                    anyones.is_current |= value.split_whitespace().next() == Some("*");
                    ours.exists |= ours.is_current;
                }
                "allow" | "disallow" | "crawl-delay" => {
                    in_agents = false;
                    for group in [&mut ours, &mut anyones].into_iter().filter(|group| group.is_current) {
                        if key == "crawl-delay" {
                            group.delay = value.parse().ok().filter(|seconds| *seconds >= 0.001).or(group.delay);
                        } else if !value.is_empty() {
                            let pattern = normalize_path(value, true);
                            group.rules.push(RobotsRule { pattern, allow: key == "allow" });
                        }
                    }
                }
                "sitemap" if !value.is_empty() => sitemaps.push(value.into()),
                _ => {}
            }
        }
        let group = if ours.exists { ours } else { anyones };
        let mut rules = FxHashMap::<String, Vec<RobotsRule>>::default();
        for rule in group.rules {
            rules.entry(rule.pattern.split(['*', '$']).next().unwrap_or_default().into()).or_default().push(rule);
        }
        let delay = group.delay.map(|seconds| Duration::from_secs_f64(seconds.min(LONGEST_DELAY)));
        Self { start_lengths: rules.keys().map(String::len).collect(), rules, delay, sitemaps }
    }

    pub fn allows(&self, url: &Url) -> bool {
        if self.rules.is_empty() || url.path() == "/robots.txt" {
            return true;
        }
        let path = normalize_path(&url[Position::BeforePath..Position::AfterQuery], false);
        let alike = self.start_lengths.range(..=path.len()).filter_map(|&length| self.rules.get(&path[..length]));
        let matching = alike.flatten().filter(|rule| matches(&rule.pattern, &path));
        // The longest rule decides, and `Allow` wins among equals.
        matching.map(|rule| (rule.pattern.len(), rule.allow)).max().is_none_or(|(_, allow)| allow)
    }
}

fn product(agent: &str) -> String {
    agent.chars().take_while(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '_')).collect::<String>().to_lowercase()
}

/// Gives equal paths one spelling. Only a pattern keeps `*`, and `$` at its end, as operators.
fn normalize_path(text: &str, is_pattern: bool) -> String {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let (mut out, mut rest) = (String::with_capacity(text.len()), text.as_bytes());
    while let [first, after @ ..] = rest {
        let mut decoded = [0];
        let is_escape = *first == b'%' && after.get(..2).is_some_and(|h| hex::decode_to_slice(h, &mut decoded).is_ok());
        let byte = if is_escape { decoded[0] } else { *first };
        rest = if is_escape { &after[2..] } else { after };
        let is_operator = is_pattern && (byte == b'*' || byte == b'$' && rest.is_empty());
        if is_unreserved(byte) || !is_escape && (is_operator || b"/?:@!&()+,;=[]".contains(&byte)) {
            out.push(byte.into());
        } else {
            out.push_str(percent_encoding::percent_encode_byte(byte));
        }
    }
    out
}

/// Whether the pattern matches. Each piece is taken at its first place, so that no pattern costs more than one pass.
fn matches(pattern: &str, path: &str) -> bool {
    let (pattern, to_the_end) = pattern.strip_suffix('$').map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split('*');
    let Some(rest) = path.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return !to_the_end || rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| if to_the_end { rest.ends_with(last) } else { rest.contains(last) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn allows(file: &str, path: &str) -> bool {
        Robots::parse(file, None).allows(&format!("https://example.com{path}").parse().unwrap())
    }

    #[test]
    fn the_longest_match_decides_and_allow_wins_a_tie() {
        for (rules, path, expected) in [
            ("Disallow: /a\nAllow: /a/b", "/a/b/c", true),
            ("Allow: /a\nDisallow: /a/b", "/a/b/c", false),
            ("Disallow: /a\nAllow: /a", "/a", true),
            ("Disallow:", "/a", true),
            ("Disallow: /A", "/a", true),
            ("Disallow: /*.pdf$", "/x/y.pdf", false),
            ("Disallow: /*.pdf$", "/x/y.pdf?v=1", true),
            ("Disallow: /*?s=", "/x?s=1", false),
            ("Disallow: /\nAllow: /$", "/", true),
            ("Disallow: /", "/robots.txt", true),
            ("Disallow: /caf\u{e9}", "/caf%c3%a9", false),
            ("Disallow: /%62ar", "/bar", false),
            ("Disallow: /a%2Fb", "/a/b", true),
            ("Disallow: /a%2A", "/a*", false),
            ("Disallow: /a%2A", "/ab", true),
            ("Disallow: /a$b", "/a$b", false),
            ("  DISALLOW :  /a # why", "/a", false),
        ] {
            assert_eq!(allows(&format!("User-agent: *\n{rules}"), path), expected, "{rules} on {path}");
        }
    }

    #[test]
    fn our_groups_merge_and_replace_the_general_one() {
        let file = "Disallow: /early\rUser-agent: *\rDisallow: /\r\rUser-agent: SiteMend/2\r\rUser-agent: other\r\
                    Disallow: /a\rUser-agent: sitemender\rDisallow: /b\rUser-agent: sitemend\rDisallow: /c";
        assert_eq!(["/early", "/a", "/b", "/c"].map(|path| allows(file, path)), [true, false, true, false]);
        assert!(allows("User-agent: *\nDisallow: /\nUser-agent: sitemend", "/a"));
    }

    #[test]
    fn a_search_engine_obeys_its_own_group_or_else_the_general_one() {
        let file = "User-agent: *\nDisallow: /a\nUser-agent: Googlebot\nDisallow: /b\nUser-agent: Googlebot-Image\n\
                    User-agent: sitemend\nDisallow: /c";
        let allowed = SEARCH_ENGINES.map(|engine| {
            let robots = Robots::for_search_engine(file, &engine);
            ["a", "b", "c"].map(|path| robots.allows(&format!("https://example.com/{path}").parse().unwrap()))
        });
        assert_eq!(allowed, [[true, false, true], [false, true, true]]);
    }

    #[test]
    fn a_delay_is_taken_from_our_group_and_capped() {
        let delay = |value: &str| {
            Robots::parse(&format!("User-agent: x\nCrawl-delay: 9\nUser-agent: *\nCrawl-delay: {value}"), None).delay
        };
        assert_eq!(delay("0.5"), Some(Duration::from_millis(500)));
        assert_eq!(delay("inf"), Some(Duration::from_secs(60)));
        assert_eq!(["0", "-1", "NaN", "soon"].map(delay), [None; 4]);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(256))]

        #[test]
        fn a_pattern_matches_what_its_regex_does(pattern in "/[ab/*]{0,6}\\$?", path in "/[ab/]{0,8}") {
            let regex = regex::Regex::new(&format!("^{}", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(matches(&pattern, &path), regex.is_match(&path));
        }

        #[test]
        fn a_path_is_disallowed_by_its_own_text(name in "[^\\s#*?\\\\./\\p{C}]{1,12}x") {
            let (file, path) = (format!("User-agent: *\nDisallow: /{name}"), format!("/{name}"));
            prop_assert!(!allows(&file, &path));
        }
    }
}
