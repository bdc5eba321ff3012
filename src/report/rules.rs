//! What `rules list` and `rules test` print.

use std::io::{self, Write};

use serde_json::json;
use sitemend_base::wording::{count, printable, printable_lines};
use sitemend_rules::definition::{Origin, Rule};
use sitemend_rules::findings::{SCHEMA, Severity};
use sitemend_rules::settings::selection::Rules;

use crate::human::{BOLD, DIM, GOOD, style_of};

pub fn list(rules: &[Rule], settings: &Rules, as_json: bool, out: &mut dyn Write) -> io::Result<()> {
    let origin = |rule: &Rule| match rule.origin {
        Origin::Builtin => "built-in",
        Origin::Pack => "pack",
        Origin::File(_) => "own",
    };
    if as_json {
        let entry = |rule: &Rule| {
            json!({
                "slug": rule.slug, "summary": rule.file.summary, "severity": rule.file.severity,
                "origin": origin(rule), "enabled": settings.is_on(rule), "repairs": rule.can_repair(),
            })
        };
        return crate::json::write(
            &json!({ "schema": SCHEMA, "rules": rules.iter().map(entry).collect::<Vec<_>>() }),
            out,
        );
    }
    let width = rules.iter().map(|rule| rule.slug.as_str().len()).max().unwrap_or(0);
    for rule in rules {
        let (style, state) = if settings.is_on(rule) { (BOLD, "on") } else { (DIM, "off") };
        let (slug, severity, summary) = (&rule.slug, rule.file.severity, printable(&rule.file.summary));
        writeln!(out, "{style}{slug:width$}{style:#}  {state:3}  {severity:7}  {:8}  {summary}", origin(rule))?;
    }
    Ok(())
}

pub fn results(results: &[(&Rule, Vec<String>)], out: &mut dyn Write) -> io::Result<()> {
    let bad = style_of(Severity::Error);
    for (rule, failures) in results {
        let (style, verdict) = if failures.is_empty() { (GOOD, "ok") } else { (bad, "FAILED") };
        let examples = count(rule.file.fail.len() + rule.file.pass.len(), "example");
        writeln!(out, "{style}{verdict:6}{style:#} {} {DIM}({examples}){DIM:#}", rule.slug)?;
        for failure in failures {
            writeln!(out, "       {}", printable_lines(failure).replace('\n', "\n       "))?;
        }
    }
    let failed = results.iter().filter(|(_, failures)| !failures.is_empty()).count();
    writeln!(out, "{} passed, {failed} failed.", count(results.len() - failed, "rule"))
}
