//! What `rules list` and `rules test` print.

use std::io::{self, Write};

use serde_json::json;
use sitemend_base::wording::{count, printable, printable_lines};
use sitemend_rules::findings::{SCHEMA_VERSION, Severity};
use sitemend_rules::rule_file::{Rule, RuleOrigin};
use sitemend_rules::settings::selection::RulesConfig;

use crate::formats::human::{BOLD, DIM, GOOD, style_of};

pub fn write_list(rules: &[Rule], settings: &RulesConfig, as_json: bool, out: &mut dyn Write) -> io::Result<()> {
    let origin = |rule: &Rule| match rule.origin {
        RuleOrigin::Builtin => "built-in",
        RuleOrigin::Pack => "pack",
        RuleOrigin::File(_) => "own",
    };
    if as_json {
        let entry = |rule: &Rule| {
            json!({
                "slug": rule.slug, "summary": rule.file.summary, "severity": rule.file.severity,
                "origin": origin(rule), "enabled": settings.is_enabled(rule), "repairs": rule.can_repair(),
            })
        };
        let rules: Vec<_> = rules.iter().map(entry).collect();
        return crate::formats::json::write(&json!({ "schema": SCHEMA_VERSION, "rules": rules }), out);
    }
    let width = rules.iter().map(|rule| rule.slug.as_str().len()).max().unwrap_or(0);
    for rule in rules {
        let (style, state) = if settings.is_enabled(rule) { (BOLD, "on") } else { (DIM, "off") };
        let (slug, severity, summary) = (&rule.slug, rule.file.severity, printable(&rule.file.summary));
        writeln!(out, "{style}{slug:width$}{style:#}  {state:3}  {severity:7}  {:8}  {summary}", origin(rule))?;
    }
    Ok(())
}

pub fn write_test_results(results: &[(&Rule, Vec<String>)], out: &mut dyn Write) -> io::Result<()> {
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
