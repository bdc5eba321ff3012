//! `--format sarif`: SARIF 2.1.0, with a result for each occurrence, as far as GitHub's limits allow.
//!
//! In a report of over 5,000 results, errors come first, and each cause comes once before any comes twice. The first
//! notification says how many were left out.

use std::collections::BTreeSet;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sitemend_base::wording::{count, printable, shorten};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Report, Severity};
use url::Url;

use super::annotations::{self, Annotation};
use crate::baseline::origin_of;

const IN_FILE_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// GitHub refuses a run with more results.
const MAX_RESULTS: usize = 25_000;
/// GitHub shows only so many, so in a larger report the order matters.
const RESULTS_SHOWN: usize = 5_000;
/// GitHub refuses a file of over 10 MB, gzipped. The rest is for the rules, the notifications, and the fingerprints
/// that its upload action adds.
const MAX_GZIPPED_RESULT_BYTES: usize = 8_000_000;
const MAX_NOTIFICATIONS: usize = 500;
/// GitHub allows 1,024 characters in a rule's description.
const MAX_DESCRIPTION_CHARS: usize = 500;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut annotations = annotations::of(report);
    if annotations.len() > RESULTS_SHOWN {
        annotations::sort_by_importance(&mut annotations);
    }
    let results = results_within_limits(&annotations, report)?;
    let run = run_without_results(report, annotations.len() - results.len()).to_string();
    let open_run = run.strip_suffix('}').unwrap_or(&run);
    write!(out, r#"{{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","#)?;
    writeln!(out, "\"runs\":[{open_run},\"results\":[\n{}\n]}}]}}", results.join(",\n"))
}

fn results_within_limits(annotations: &[Annotation], report: &Report) -> io::Result<Vec<String>> {
    let (mut results, mut gzipped) = (Vec::new(), GzEncoder::new(Vec::new(), Compression::default()));
    for annotation in annotations.iter().take(MAX_RESULTS) {
        let result = result(annotation, report).to_string();
        gzipped.write_all(result.as_bytes())?;
        if gzipped.get_ref().len() > MAX_GZIPPED_RESULT_BYTES {
            break;
        }
        results.push(result);
    }
    Ok(results)
}

fn run_without_results(report: &Report, results_left_out: usize) -> Value {
    let slugs: BTreeSet<&Slug> = report.rules.keys().chain(report.findings.iter().map(|found| &found.rule)).collect();
    let describe = |slug: &Slug| {
        let summary = shorten(report.rules.get(slug).map_or(slug.as_str(), String::as_str), MAX_DESCRIPTION_CHARS);
        let help = format!("{summary}. `sitemend rules explain {slug}` says more.");
        json!({ "id": slug, "shortDescription": message(&summary), "help": message(&help) })
    };
    let rules: Vec<Value> = slugs.into_iter().map(describe).collect();

    let notify =
        |level, text: &str| json!({ "level": level, "message": message(&shorten(text, MAX_DESCRIPTION_CHARS)) });
    let notices = report.notices.iter().map(|notice| notify("warning", notice));
    let unverified = report
        .unverified
        .iter()
        .map(|entry| notify("note", &format!("unverified: {}: {}", shorten(&entry.target, 300), entry.reason)));
    let mut notifications: Vec<Value> = notices.chain(unverified).take(MAX_NOTIFICATIONS).collect();
    let notifications_left_out = report.notices.len() + report.unverified.len() - notifications.len();
    for (number, noun) in [(results_left_out, "result"), (notifications_left_out, "notification")] {
        if number > 0 {
            let text = format!(
                "Left out {} to stay within GitHub's limits. `--format json` has them all.",
                count(number, noun)
            );
            notifications.insert(0, notify("warning", &text));
        }
    }
    let mut run = json!({
        "tool": { "driver": { "name": "sitemend", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "invocations": [{ "executionSuccessful": report.summary.complete, "toolExecutionNotifications": notifications }],
        "columnKind": "unicodeCodePoints",
        "properties": { "summary": report.summary },
    });
    if results_left_out > 0 {
        run["properties"]["resultsLeftOut"] = results_left_out.into();
    }
    if let Some(origin) = origin_of(&report.site) {
        run["originalUriBaseIds"] = json!({ "SITE": { "uri": format!("{origin}/") } });
    }
    run
}

fn result(annotation: &Annotation, report: &Report) -> Value {
    let (finding, (line, column)) = (annotation.finding, annotation.position());
    let artifact = match annotation.written_in {
        Some(file) => json!({ "uri": file_reference(file) }),
        // GitHub refuses a location with a web address, so the site is a base.
        None => json!({ "uri": page_reference(&finding.page), "uriBaseId": "SITE" }),
    };
    let region = json!({ "startLine": line, "startColumn": column });
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let mut result = json!({
        "ruleId": finding.rule,
        "level": level,
        "message": message(&annotation.text()),
        "locations": [{ "physicalLocation": { "artifactLocation": artifact, "region": region } }],
        "properties": { "page": finding.page, "excerpt": annotation.found.excerpt, "rendered": finding.rendered },
        "partialFingerprints": { "sitemend/v1": format!("{:032x}", annotation.fingerprint) },
    });
    if report.summary.known.is_some() {
        result["baselineState"] = "new".into();
    }
    result
}

/// In SARIF's plain text, braces are placeholders and brackets make links.
fn message(text: &str) -> Value {
    let text = printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

/// Browsers leave characters in an address that RFC 3986 forbids.
fn page_reference(page: &str) -> String {
    let path = page.strip_prefix('/').unwrap_or(page);
    let could_mislead = path.is_empty() || path.starts_with(['/', '?']) || path.contains(':');
    let mut reference = String::from(if could_mislead { "./" } else { "" });
    for (at, byte) in path.bytes().enumerate() {
        let is_escape = || path.as_bytes().get(at + 1..at + 3).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
        match byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?".contains(&byte) || byte == b'%' && is_escape() {
            true => reference.push(byte.into()),
            false => reference.push_str(percent_encoding::percent_encode_byte(byte)),
        }
    }
    reference
}

fn file_reference(file: &str) -> String {
    let scheme = if Url::from_file_path(file).is_ok() { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(file.trim_start_matches("./"), IN_FILE_NAMES))
}

#[cfg(test)]
mod tests {
    use sitemend_rules::findings::{Finding, Occurrence, ReportSummary};

    use super::*;

    /// Prints a report with a footer's link on `pages` pages, and one more dead link on the last.
    fn printed(pages: usize, mut excerpt: impl FnMut() -> String) -> Vec<u8> {
        let finding = |page: usize| {
            let key = if page == pages { "/rare" } else { "/footer" };
            let found =
                Occurrence { key: key.into(), target: Some(key.into()), excerpt: excerpt(), ..Occurrence::default() };
            let (page, detail, occurrences) = (format!("/{page:06}"), "".into(), vec![found].into());
            Finding { page, rule: Slug::DeadLink, severity: Severity::Error, detail, occurrences, rendered: false }
        };
        let findings = (0..=pages).map(finding).collect();
        let mut out = Vec::new();
        write(&Report::new("https://a.test/".into(), ReportSummary::default(), findings, vec![]), &mut out).unwrap();
        out
    }

    #[test]
    fn past_the_limit_every_cause_is_kept_and_the_rest_is_counted() {
        let sarif: Value = serde_json::from_slice(&printed(MAX_RESULTS + 1, String::new)).unwrap();
        let run = &sarif["runs"][0];
        assert_eq!(run["results"].as_array().unwrap().len(), MAX_RESULTS);
        assert_eq!(run["results"][1]["message"]["text"], "/rare: ");
        let notice = &run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"];
        assert!(notice.as_str().unwrap().starts_with("Left out 2 results"), "{notice}");
    }

    #[test]
    fn text_that_does_not_compress_stays_under_ten_megabytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let sarif = printed(150, || std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect());
        let mut gzipped = GzEncoder::new(Vec::new(), Compression::default());
        gzipped.write_all(&sarif).unwrap();
        assert!((7_000_000..10_000_000).contains(&gzipped.finish().unwrap().len()));
        assert!(String::from_utf8(sarif).unwrap().contains("resultsLeftOut"));
    }

    #[test]
    fn a_reference_resolves_to_its_page() {
        for (page, reference) in
            [("/", "./"), ("//a", ".//a"), ("/Talk:A", "./Talk:A"), ("/caf%C3%A9?a[]=5%|", "caf%C3%A9?a%5B%5D=5%25%7C")]
        {
            assert_eq!(page_reference(page), reference);
        }
        assert_eq!(file_reference("./docs/50% off?.md"), "docs/50%25%20off%3F.md");
        assert_eq!(file_reference("/srv/a b.md"), "file:///srv/a%20b.md");
    }
}
