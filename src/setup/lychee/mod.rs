//! Converts a project's lychee settings into sections of a config, and says what has no equal.
//!
//! No note quotes a header, a login or a token, and none is copied: the config gets the name of a variable instead.
//!
//! The settings correspond so:
//!
//! | lychee | sitemend | `init` converts it |
//! | --- | --- | --- |
//! | `exclude`, `.lycheeignore` | `[crawl] exclude`, or `[[rules.ignore]]` for a pattern with a `#` | unless it names files, or would exclude the whole site |
//! | `exclude_loopback`, `exclude_private`, `exclude_all_private` | `[crawl] exclude` | yes |
//! | `offline` | `[crawl] external = false` | yes |
//! | `timeout`, `user_agent`, `max_cache_age` | `[crawl] timeout`, `user-agent`, `external-cache` | yes |
//! | `remap` | `[crawl] remap` | if it replaces the start of a web address |
//! | `hosts.NAME.request_interval` | `[[host]] rate` | yes |
//! | `hosts.NAME.headers` | `[[host]] headers` | a value that may be a secret becomes a commented line that names a variable |
//! | `accept` | `[[host]] accept`, for one host | no |
//! | `header`, `basic_auth`, `cookie_jar` | `[crawl] headers`, `basic-auth` and `cookies`, sent only to the site | no |
//! | `base_url`, `root_dir` | `url`, or `--url` | no |
//! | `exclude_path` | give `lint` the folders to check | no |
//! | `include`, `github_token`, `insecure`, `preprocess`, `include_mail`, `include_verbatim`, `include_wikilinks` | none | no |

mod files;

use std::ops::RangeInclusive;
use std::path::Path;

use sitemend_base::address::is_loopback;
use sitemend_base::settings::patterns::{REGEX_PREFIX, UrlPatterns};
use sitemend_base::settings::values::{Period, Rate};
use sitemend_base::wording::{printable, shorten};
use sitemend_config::remap::Remaps;
use sitemend_config::secret_masking;
use toml::{Table, Value};
use url::Url;

use self::files::LycheeFiles;

/// These only steer lychee's output, pace or way of finding files, or ask for what sitemend always does.
const NEEDLESS_KEYS: &str = "accept_timeouts archive cache cache_exclude_status default_extension dump dump_inputs \
    exclude_link_local exclude_mail extensions fallback_extensions format generate glob_ignore_case hidden host_concurrency \
    host_stats index_files max_concurrency max_redirects max_retries method mode no_ignore no_progress output progress quiet \
    retry_wait_time skip_missing suggest threads verbose";
const PUBLIC_HEADERS: [&str; 4] = ["accept", "accept-language", "cache-control", "user-agent"];
const LOOPBACK: &str = r"^https?://(localhost|127(\.\d+){3}|\[::1\])[:/]";
const PRIVATE: &str = r"^https?://(10\.\d+|172\.(1[6-9]|2\d|3[01])|192\.168)\.\d+\.\d+[:/]";

#[derive(serde::Serialize)]
pub(crate) struct LycheeConversion {
    /// The files that were read.
    pub files: Vec<String>,
    /// One line for each setting that was left out, or that works differently.
    pub notes: Vec<String>,
    /// TOML that starts with `[crawl]`.
    #[serde(skip)]
    pub sections: String,
}

impl std::fmt::Display for LycheeConversion {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let but = if self.notes.is_empty() { "." } else { ", but for these:" };
        write!(out, "Converted {}{but}", self.files.join(" and "))?;
        self.notes.iter().try_for_each(|note| write!(out, "\n  - {note}"))
    }
}

/// Converts the settings that lie in `folder` or at the top of its repository, if there are any.
pub(crate) fn convert(folder: &Path, site: &Url) -> Option<LycheeConversion> {
    Some(convert_files(LycheeFiles::find(folder)?, site))
}

fn convert_files(files: LycheeFiles, site: &Url) -> LycheeConversion {
    let (crawl, exclude, ignored_targets, remap, hosts) = Default::default();
    let mut converter = LycheeConverter { site, crawl, exclude, ignored_targets, remap, hosts, notes: files.faults };
    for (key, value) in &files.settings {
        if converter.add_setting(&key.replace('-', "_"), value).is_none() {
            converter.note(key, "its value could not be read");
        }
    }
    files.ignored.iter().for_each(|regex| converter.add_exclude(regex));
    LycheeConversion { sections: converter.sections(), files: files.names, notes: converter.notes }
}

struct LycheeConverter<'s> {
    site: &'s Url,
    crawl: Table,
    exclude: Vec<String>,
    /// The patterns that name a fragment. No request has one, so `exclude` would never match them.
    ignored_targets: Vec<String>,
    remap: Table,
    hosts: String,
    notes: Vec<String>,
}

impl LycheeConverter<'_> {
    fn note(&mut self, setting: &str, text: &str) {
        let setting = secret_masking::mask(setting);
        self.notes.push(format!("`{}`: {text}.", printable(&shorten(&setting, 200))));
    }

    /// Returns `None` if the value is not of the kind that lychee takes.
    fn add_setting(&mut self, key: &str, value: &Value) -> Option<()> {
        let is_off = matches!(value, Value::Boolean(false))
            || value.as_array().is_some_and(Vec::is_empty)
            || matches!(value.as_str(), Some("" | "none"));
        match key {
            _ if is_off || NEEDLESS_KEYS.split(' ').any(|needless| needless == key) => {}
            "exclude" => texts(value)?.iter().for_each(|regex| self.add_exclude(regex)),
            "remap" => texts(value)?.iter().for_each(|rule| self.add_remap(rule)),
            "hosts" => {
                for (name, settings) in value.as_table()? {
                    self.add_host(name, settings.as_table()?);
                }
            }
            "exclude_all_private" | "exclude_loopback" | "exclude_private" => {
                if key != "exclude_private" && !is_loopback(self.site) {
                    self.add_exclude(LOOPBACK);
                }
                if key != "exclude_loopback" {
                    self.add_exclude(PRIVATE);
                }
            }
            "timeout" => self.set("timeout", period(value)?),
            "max_cache_age" => self.set("external-cache", period(value)?),
            "user_agent" => self.set("user-agent", value.as_str()?),
            "offline" => self.set("external", false),
            "scheme" => {
                let schemes = texts(value)?;
                match ["http", "https"].map(|web| schemes.iter().any(|scheme| scheme == web)) {
                    [false, false] => self.set("external", false),
                    [false, true] => self.note(key, "`http` links are checked too; to skip them, exclude `^http://`"),
                    _ => {}
                }
            }
            "accept" => {
                let ranges = status_ranges(value)?;
                if ranges.iter().any(|range| range.contains(&404) || range.contains(&410)) {
                    self.note(key, "404 and 410 can be accepted only for one host at a time, with `[[host]] accept`");
                } else if ranges.iter().any(|range| *range.end() >= 400) {
                    self.note(key, "not needed, as only 404 and 410 fail a run. Other errors are listed as unverified");
                }
            }
            _ => self.note(key, advice_for(key)),
        }
        Some(())
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.crawl.insert(key.into(), value.into());
    }

    fn add_exclude(&mut self, regex: &str) {
        let regex = regex.trim();
        let pattern = if regex.starts_with('^') { regex.into() } else { format!("{REGEX_PREFIX}{regex}") };
        let start = regex.trim_start_matches(['^', '(']);
        let matches = |patterns: &UrlPatterns, address: &str| {
            Url::parse(address).is_ok_and(|url| patterns.matches_external(&url))
        };
        match UrlPatterns::new(vec![pattern.clone()]) {
            // sitemend requests none of these.
            _ if ["mailto:", "tel:", "ftp:", "javascript:"].iter().any(|scheme| start.starts_with(scheme)) => {}
            _ if may_hold_secret(regex) => {
                self.notes.push("A pattern is left out, as it may hold a password or a token.".into())
            }
            _ if start.starts_with("file:") => {
                self.note(
                    regex,
                    "it names files, and sitemend checks addresses. Exclude their address, such as `/api/**`",
                );
            }
            Err(_) => self.note(regex, "it is not a valid regular expression"),
            Ok(patterns) if ["https://a.invalid/", "https://b.test/c"].iter().all(|any| matches(&patterns, any)) => {
                self.set("external", false);
            }
            Ok(patterns) if patterns.matches(self.site) && patterns.matches(&self.made_up_page()) => {
                self.note(regex, "it is left out, as it would exclude the site itself");
            }
            Ok(_) => {
                let list = if regex.contains('#') { &mut self.ignored_targets } else { &mut self.exclude };
                if !list.contains(&pattern) {
                    list.push(pattern);
                }
            }
        }
    }

    fn made_up_page(&self) -> Url {
        self.site.join("any/page").unwrap_or_else(|_| self.site.clone())
    }

    fn add_remap(&mut self, rule: &str) {
        let prefixes = prefixes_of(rule).filter(|_| !may_hold_secret(rule));
        let entry = prefixes.map(|(from, to)| Table::from_iter([(from, to.into())]));
        match entry.filter(|entry| entry.clone().try_into::<Remaps>().is_ok()) {
            Some(entry) => self.remap.extend(entry),
            None if may_hold_secret(rule) => {
                self.notes.push("A remap is left out, as it may hold a password or a token.".into())
            }
            None if rule.contains("file:") => {
                self.note(
                    rule,
                    "a remap cannot lead to files. `audit DIR --url BASE` answers the site's addresses from its folder",
                );
            }
            None => self.note(rule, "a remap replaces only the start of an address, with no pattern"),
        }
    }

    fn add_host(&mut self, name: &str, settings: &Table) {
        let mut lines = String::new();
        let interval = settings.get("request_interval").and_then(|interval| Period::try_from(interval.clone()).ok());
        if let Some(Ok(rate)) = interval.map(|interval| Rate::try_from(1.0 / interval.0.as_secs_f64())) {
            lines += &format!("rate = {}\n", (rate.per_second() * 1000.0).round() / 1000.0);
        }
        if settings.contains_key("concurrency") {
            self.note(
                &format!("hosts.{name}.concurrency"),
                "a host gets 4 requests at a time at most. Lower its `rate` instead",
            );
        }
        for (header, value) in settings.get("headers").and_then(Value::as_table).into_iter().flatten() {
            let key = Value::from(header.as_str());
            if PUBLIC_HEADERS.contains(&header.to_lowercase().as_str()) && value.is_str() {
                lines += &format!("headers.{key} = {value}\n");
            } else {
                let variable =
                    format!("{header}_FOR_{name}").replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase();
                lines += &format!("# headers.\"{}\" = {{ env = \"{variable}\" }}\n", header.escape_default());
                let advice =
                    format!("its value may be a secret. Put it in {variable}, and uncomment its line in the config");
                self.note(&format!("hosts.{name}.headers.{header}"), &advice);
            }
        }
        if !lines.is_empty() {
            self.hosts += &format!("\n[[host]]\nname = {}\n{lines}", Value::from(name));
        }
    }

    fn sections(&self) -> String {
        let list = |patterns: &[String]| {
            let lines: String =
                patterns.iter().map(|pattern| format!("    {},\n", Value::from(pattern.as_str()))).collect();
            format!("[\n{lines}]")
        };
        let mut text = format!("[crawl]\n{}", self.crawl);
        if !self.exclude.is_empty() {
            text += &format!("exclude = {}\n", list(&self.exclude));
        }
        if !self.remap.is_empty() {
            text += &format!("\n[crawl.remap]\n{}", self.remap);
        }
        text += &self.hosts;
        if !self.ignored_targets.is_empty() {
            let targets = list(&self.ignored_targets);
            text += &format!(
                "\n[[rules.ignore]]\nrule = \"dead-link\"\ntarget = {targets}\nreason = \"lychee excluded these.\"\n"
            );
        }
        text
    }
}

fn advice_for(key: &str) -> &'static str {
    match key {
        "include" => {
            "there are no exceptions to `exclude`, so narrow its patterns. `[crawl] include` means something else"
        }
        "exclude_path" | "files_from" => {
            "give `lint` the files or folders to check. It leaves out hidden ones and node_modules"
        }
        "exclude_file" => "put that file's lines in .lycheeignore, and run `init --force`",
        "base" | "base_url" | "root_dir" => "links are resolved against `url`, as the site's generator does it",
        "header" | "headers" => {
            "no header goes to every host. Give it in `[crawl] headers` for the site, or in a `[[host]]`"
        }
        "basic_auth" => {
            "it is not copied. Use `[crawl] basic-auth` for the site, or an Authorization header in a `[[host]]`"
        }
        "github_token" => "it is not copied. GitHub's API is not used, and a link that GitHub throttles is unverified",
        "cookie_jar" => "give the site's cookies in `[crawl] cookies`, or log in with a journey",
        "insecure" => {
            "certificates are always checked, and a bad one makes a link unverified. `[crawl] ca-file` adds an authority"
        }
        "include_fragments" => "fragments are always checked on the site's own pages, and never on other hosts",
        "require_https" => "the `moved-link` rule reports an `http` link that redirects to `https`",
        "host_request_interval" => "each host is asked twice a second at most. `[[host]] rate` changes that for one",
        "include_mail" | "include_verbatim" | "include_wikilinks" => "such links are not checked",
        _ => "sitemend has no such setting",
    }
}

fn may_hold_secret(text: &str) -> bool {
    let plain = text.replace('\\', "");
    sitemend_base::url_passwords::mask(&plain) != plain || secret_masking::mask(&plain) != plain
}

/// Reads a list of texts, or one text.
fn texts(value: &Value) -> Option<Vec<String>> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().map(|item| item.as_str().map(String::from)).collect()
}

/// Reads a number of seconds, or a text such as "2d".
fn period(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    [format!("{text}s"), text].into_iter().rfind(|text| text != "0" && text.parse::<Period>().is_ok())
}

/// Reads `[200, "429"]` or `"200..=204, 500.."`.
fn status_ranges(value: &Value) -> Option<Vec<RangeInclusive<u16>>> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let all: Vec<String> =
        list.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), String::from)).collect();
    let range = |text: &str| {
        let Some((first, last)) = text.split_once("..") else { return text.parse().ok().map(|only| only..=only) };
        let last = match last.strip_prefix('=') {
            Some(last) => last.parse().ok()?,
            None if last.is_empty() => u16::MAX,
            None => last.parse::<u16>().ok()?.checked_sub(1)?,
        };
        Some(if first.is_empty() { 0 } else { first.parse().ok()? }..=last)
    };
    all.iter().flat_map(|text| text.split(',')).map(|text| range(text.trim())).collect()
}

/// Reads a rule such as `^https://a\.org/(.*) http://localhost/$1`, if it only replaces the start of an address.
fn prefixes_of(rule: &str) -> Option<(String, String)> {
    let [regex, replacement] = rule.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let regex = regex.trim_start_matches('^');
    let captures_rest = ["(.*)", "(.*)$", "(.+)", "(.+)$"].iter().find_map(|rest| regex.strip_suffix(rest));
    let (from, to) = match captures_rest {
        Some(from) => (from, ["$1", "${1}"].iter().find_map(|rest| replacement.strip_suffix(rest))?),
        None => (regex, replacement),
    };
    let from = from.replace(r"\.", ".").replace(r"\/", "/").replace(r"\-", "-");
    let is_plain = |address: &str| address.starts_with("http") && !address.contains(['(', '[', '{', '|', '+']);
    (is_plain(&from) && is_plain(to)).then(|| (from, to.into()))
}

#[cfg(test)]
mod tests {
    use sitemend_config::Config;

    use super::*;

    fn converted(settings: &str, ignored: &[&str]) -> (LycheeConversion, Config) {
        let ignored = ignored.iter().map(|line| line.to_string()).collect();
        let files = LycheeFiles { settings: settings.parse().unwrap(), ignored, ..LycheeFiles::default() };
        let conversion = convert_files(files, &"https://docs.example.com/".parse().unwrap());
        let config =
            toml::from_str(&conversion.sections).unwrap_or_else(|error| panic!("{error}{}", conversion.sections));
        (conversion, config)
    }

    #[test]
    fn a_pattern_that_would_hide_the_site_is_not_taken() {
        let (conversion, config) =
            converted("", &[r"^https://docs\.example\.com", "example.com", r"^https://docs\.example\.com/api/"]);
        assert_eq!(config.crawl.exclude.written(), [r"^https://docs\.example\.com/api/"]);
        assert_eq!(conversion.notes.len(), 2);
        assert!(!converted("", &["^https?://"]).1.crawl.external);
    }

    #[test]
    fn a_remap_is_taken_only_if_it_replaces_a_prefix() {
        for (rule, is_taken) in [
            ("https://a.test/v1 http://localhost:8000", true),
            (r"^https://a\.test/(.*)$ https://b.test/next/${1}", true),
            ("https://a.test/(.*) https://b.test/", false),
            ("https://a.test/(.*)/x https://b.test/$1", false),
            ("https?://a.test https://b.test", false),
            ("https://a.test/$ https://b.test", false),
            ("https://a.test/(.*) file:///srv/$1", false),
            ("https://a.test", false),
        ] {
            let (conversion, config) = converted(&format!("remap = ['{rule}']"), &[]);
            assert_eq!(
                (config.crawl.remap.unmatched().count() == 1, conversion.notes.is_empty()),
                (is_taken, is_taken),
                "{rule}"
            );
        }
    }

    #[test]
    fn statuses_are_read_in_each_of_their_spellings() {
        for (accept, has_404) in [
            ("[200, '429']", false),
            ("'200..=204, 400..404'", false),
            ("['400..']", true),
            ("404", true),
            ("'..=404'", true),
        ] {
            let notes = converted(&format!("accept = {accept}"), &[]).0.notes;
            assert_eq!(notes[0].contains("one host at a time"), has_404, "{accept}");
        }
    }

    #[test]
    fn no_secret_reaches_the_config_or_a_note() {
        let (conversion, _) = converted(
            "github_token = 'hunter2'\nbasic_auth = ['a.test ann:hunter2']\nheader = ['X-Key=hunter2']\n\
             remap = ['https://a.test https://ann:hunter2@b.test']\nhosts.'a.test'.headers = { X-Key = 'hunter2' }",
            &["https://ann:hunter2@a.test/", r"https://a\.test/\?token=hunter2hunter2"],
        );
        let all = conversion.notes.concat() + &conversion.sections;
        assert!(conversion.notes.len() == 7 && !all.contains("hunter2"), "{all}");
    }
}
