//! `--baseline`: leaves out the occurrences that an earlier report has.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use sitemend_rules::findings::{self, Occurrence, Report, SCHEMA_VERSION};
use unicode_normalization::UnicodeNormalization;
use url::{Position, Url};

const MAX_BYTES: u64 = 1 << 30;
const HOW_TO_MAKE_ONE: &str = "make one with `--format json --output FILE`";

/// An earlier report. It holds only what matching needs, so that it still reads after a rule has been removed.
#[derive(Deserialize)]
pub struct Baseline {
    #[serde(default)]
    site: String,
    #[serde(default)]
    summary: findings::ReportSummary,
    findings: Vec<BaselineFinding>,
}

#[derive(Deserialize)]
struct BaselineFinding {
    page: String,
    rule: String,
    occurrences: Vec<Occurrence>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            let file = File::open(path).map_err(|error| anyhow::anyhow!("{error}; {HOW_TO_MAKE_ONE}"))?;
            let too_large = || format!("it is larger than {} MB", MAX_BYTES >> 20);
            ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
            ensure!(file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BYTES, too_large());
            Self::parse(&bytes)
        };
        read().with_context(|| format!("cannot use {} as a baseline", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct BaselineSchema {
            schema: u32,
        }

        // A shell's redirection may have saved the report in UTF-16, with a byte order mark.
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!is_malformed, "it is not valid {}; save it as UTF-8", encoding.name());
        let not_a_report = |error| anyhow::anyhow!("it is not a JSON report of sitemend ({error}); {HOW_TO_MAKE_ONE}");
        let BaselineSchema { schema } = serde_json::from_str(&text).map_err(not_a_report)?;
        if schema > SCHEMA_VERSION {
            bail!(
                "it has schema {schema}, and this sitemend reads up to {SCHEMA_VERSION}; upgrade sitemend, or {HOW_TO_MAKE_ONE}"
            );
        }
        serde_json::from_str(&text).map_err(not_a_report)
    }

    /// An occurrence is known by its page, rule and key, never by its line. Each in the baseline excuses one.
    pub fn subtract_from(&self, report: &mut Report) {
        let hosts = AuditedHosts::of([self.site.as_str(), &report.site]);
        let key = |found: &Occurrence| hosts.removed_from(&found.key);
        let known: FxHashMap<(&str, &str), &[Occurrence]> =
            self.findings.iter().map(|known| ((&*known.page, &*known.rule), &*known.occurrences)).collect();
        let mut excused = 0;
        report.findings.retain_mut(|finding| {
            let Some(known) = known.get(&(finding.page.as_str(), finding.rule.as_str())) else { return true };
            let mut left = FxHashMap::<String, usize>::default();
            let mut unmoved = FxHashMap::<(String, &str), usize>::default();
            for found in *known {
                *left.entry(key(found)).or_default() += 1;
                *unmoved.entry((key(found), &found.excerpt)).or_default() += 1;
            }
            // Where there are more than before, those in the same words are the old ones.
            let is_old: Vec<bool> = (finding.occurrences.iter())
                .map(|found| take_one(&mut unmoved, (key(found), &found.excerpt)) && take_one(&mut left, key(found)))
                .collect();
            let (before, mut is_old) = (is_old.len(), is_old.into_iter());
            finding.retain(|found| is_old.next() != Some(true) && !take_one(&mut left, key(found)));
            excused += before - finding.occurrences.len();
            !finding.occurrences.is_empty()
        });
        report.summary.known = Some(excused);
        if self.summary.known.is_some_and(|known| known > 0) {
            report.notices.push("the baseline was itself made with --baseline, so it lacks older occurrences".into());
        }
    }
}

fn take_one<K: std::hash::Hash + Eq>(counts: &mut FxHashMap<K, usize>, key: K) -> bool {
    counts.get_mut(&key).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
}

/// Gives the origin of a report's site, or `None` for a report on files.
pub(crate) fn origin_of(site: &str) -> Option<String> {
    let url = Url::parse(site).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(url.origin().ascii_serialization())
}

/// The hosts that a site has been audited under, with their ports.
pub struct AuditedHosts(Vec<String>);

impl AuditedHosts {
    pub fn of<'a>(sites: impl IntoIterator<Item = &'a str>) -> Self {
        let urls = sites.into_iter().filter_map(|site| Url::parse(site).ok());
        Self(urls.map(|url| url[Position::BeforeHost..Position::AfterPort].into()).collect())
    }

    /// Turns one of the site's own addresses into a path, and any other text into its composed form.
    pub(crate) fn removed_from(&self, key: &str) -> String {
        let rest = key.strip_prefix("https://").or_else(|| key.strip_prefix("http://"));
        let path = self.0.iter().find_map(|host| rest?.strip_prefix(host).filter(|path| path.starts_with('/')));
        path.unwrap_or(key).nfc().collect()
    }
}

#[cfg(test)]
mod tests {
    use sitemend_rules::Slug;
    use sitemend_rules::findings::{Finding, ReportSummary, Severity};

    use super::*;

    /// A report of dead links on one page, each with its excerpt.
    fn report(site: &str, first_line: u32, links: &[(&str, &str)]) -> Report {
        let occurrence = |((address, excerpt), line): (&(&str, &str), u32)| {
            let key = Url::parse(site).unwrap().join(address).unwrap().to_string();
            Occurrence { target: Some(key.clone()), key, line, excerpt: excerpt.to_string(), ..Occurrence::default() }
        };
        let occurrences = links.iter().zip(first_line..).map(occurrence).collect();
        let (page, detail, rule) = ("/a".into(), "".into(), Slug::DeadLink);
        let finding = Finding {
            page,
            rule,
            severity: Severity::Error,
            detail,
            occurrences: Vec::into(occurrences),
            rendered: false,
        };
        Report::new(site.into(), ReportSummary::default(), vec![finding], vec![])
    }

    fn new_in(mut now: Report, before: &Report) -> Vec<String> {
        Baseline::parse(&serde_json::to_vec(before).unwrap()).unwrap().subtract_from(&mut now);
        now.findings.iter().flat_map(|finding| finding.occurrences.iter()).map(|found| found.excerpt.clone()).collect()
    }

    #[test]
    fn a_moved_line_new_wording_or_another_host_is_not_new() {
        let before = report("https://a.test/", 1, &[("/gone", "one"), ("https://a.test/fixed", "two")]);
        let now = report("http://127.0.0.1:81/", 40, &[("https://a.test/fixed", "2"), ("/gone", "1")]);
        assert_eq!(new_in(now, &before), [""; 0]);
    }

    #[test]
    fn another_target_or_another_copy_is_new() {
        let before = report("https://a.test/", 1, &[("/gone", "old")]);
        let links = [("/gone", "copy"), ("/gone", "old"), ("https://a.test.example/gone", "elsewhere")];
        assert_eq!(new_in(report("https://a.test/", 1, &links), &before), ["copy", "elsewhere"]);
    }
}
