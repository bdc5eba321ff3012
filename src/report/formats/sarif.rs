//! `--format sarif`: SARIF 2.1.0, with a result for each occurrence.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sitemend_base::wording::printable;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Occurrence, Report, Severity};
use url::Url;

use crate::baseline::{AuditedHosts, origin_of};

const IN_FILE_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let slugs: BTreeSet<&Slug> = report.rules.keys().chain(report.findings.iter().map(|found| &found.rule)).collect();
    let describe = |slug: &Slug| {
        let summary = report.rules.get(slug).map_or(slug.as_str(), String::as_str);
        let help = format!("{summary}. `sitemend rules explain {slug}` says more.");
        json!({ "id": slug, "shortDescription": message(summary), "help": message(&help) })
    };
    let rules: Vec<Value> = slugs.into_iter().map(describe).collect();
    let notices = report.notices.iter().map(|notice| json!({ "level": "warning", "message": message(notice) }));
    let unverified = report.unverified.iter().map(|entry| {
        json!({ "level": "note", "message": message(&format!("unverified: {}: {}", entry.target, entry.reason)) })
    });
    let mut run = json!({
        "tool": { "driver": { "name": "sitemend", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "invocations": [{
            "executionSuccessful": report.summary.complete,
            "toolExecutionNotifications": notices.chain(unverified).collect::<Vec<_>>(),
        }],
        "columnKind": "unicodeCodePoints",
        "properties": { "summary": report.summary },
    });
    let origin = origin_of(&report.site);
    if let Some(origin) = &origin {
        run["originalUriBaseIds"] = json!({ "SITE": { "uri": format!("{origin}/") } });
    }

    // Results are written one at a time: as a tree, a large report would take gigabytes.
    let run = run.to_string();
    let open_run = run.strip_suffix('}').unwrap_or(&run);
    write!(out, r#"{{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","#)?;
    write!(out, r#""runs":[{open_run},"results":["#)?;
    let hosts = AuditedHosts::of([report.site.as_str()]);
    let mut separator = "\n";
    for finding in &report.findings {
        let mut seen = FxHashMap::<&str, usize>::default();
        for found in finding.occurrences.iter() {
            let repeat = *seen.entry(&found.key).and_modify(|times| *times += 1).or_default();
            let identity = json!([finding.rule, finding.page, hosts.removed_from(&found.key), repeat]).to_string();
            let mut result = result(finding, found, origin.is_some());
            result["partialFingerprints"] = json!({ "sitemend/v1": hex::encode(&Sha256::digest(identity)[..16]) });
            if report.summary.known.is_some() {
                result["baselineState"] = "new".into();
            }
            write!(out, "{separator}{result}")?;
            separator = ",\n";
        }
    }
    writeln!(out, "\n]}}]}}")
}

fn result(finding: &Finding, found: &Occurrence, is_on_a_site: bool) -> Value {
    let mut text = found.target.iter().chain([&found.message]).map(String::as_str).collect::<Vec<_>>().join(": ");
    for (label, advice) in [("Fix", &found.fix), ("Hint", &found.hint)] {
        text.extend(advice.as_ref().map(|advice| format!(". {label}: {advice}")));
    }
    let artifact = match is_on_a_site {
        // GitHub refuses a location with a web address, so the site is a base.
        true => json!({ "uri": page_reference(&finding.page), "uriBaseId": "SITE" }),
        false => json!({ "uri": file_reference(&finding.page) }),
    };
    let region = json!({ "startLine": found.line.max(1), "startColumn": found.column.max(1) });
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": message(&text),
        "locations": [{ "physicalLocation": { "artifactLocation": artifact, "region": region } }],
        "properties": { "page": finding.page, "excerpt": found.excerpt, "rendered": finding.rendered },
    })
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
    use super::*;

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
