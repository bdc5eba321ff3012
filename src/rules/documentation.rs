//! Documentation made from the rule files: `rules explain`, and `docs/reference/rules.md`.

use std::fmt::Write;

use crate::rule_file::{Rule, RuleExample, RuleOrigin};

/// Documents one rule in Markdown, under a heading of this level.
pub fn entry(rule: &Rule, level: usize) -> String {
    let file = &rule.file;
    let repairs = if rule.can_repair() { "Has safe repairs." } else { "Has no safe repair." };
    let summary = file.summary.trim_end_matches('.');
    let mut text =
        format!("{} {}\n\n{summary}. Severity: {}. {repairs}\n", "#".repeat(level), rule.slug, file.severity);
    if !file.pages.is_empty() {
        let _ = writeln!(text, "Runs on `{}`.", file.pages.written().join("`, `"));
    }
    if !file.explanation.is_empty() {
        let _ = writeln!(text, "\n{}", file.explanation.trim());
    }
    if let Some(config) = file.fail.first().and_then(|example| example.config.as_ref()) {
        let _ = writeln!(text, "\n```toml\n{}\n```", config.trim());
    }
    let examples = [("Reported", &file.fail), ("Not reported", &file.pass)];
    let shown =
        examples.iter().flat_map(|(verdict, examples)| examples.iter().take(2).map(|example| sample(verdict, example)));
    let _ = writeln!(text, "\n```html\n{}\n```", shown.collect::<Vec<_>>().join("\n\n"));
    text
}

fn sample(verdict: &str, example: &RuleExample) -> String {
    let mut given: Vec<String> = example.dead.iter().map(|target| format!(", where {target} is dead")).collect();
    given.extend(example.moved.iter().map(|(old, new)| format!(", where {old} redirects permanently to {new}")));
    given.extend(example.today.map(|day| format!(", on {}", day.0)));
    given.extend(example.others.iter().map(|(path, html)| format!(", where {path} has {html}")));
    let repair = example.fixed.as_ref().map(|fixed| format!("\n<!-- Repaired -->\n{}", fixed.trim()));
    format!("<!-- {verdict}{} -->\n{}{}", given.concat(), example.html.trim(), repair.unwrap_or_default())
}

/// Documents all the rules on one page.
pub fn page(rules: &[Rule]) -> String {
    let mut text = String::from(
        "# Rules\n\n<!-- Made by `sitemend rules list --format markdown`. Edit the rule files, not this page. -->\n\n\
         Examples are on the site `https://example.com`. \
         You can also [write a rule of your own](../guides/writing-rules.md).\n",
    );
    let pack = "These are off by default. Switch on some with `[rules] enable = [\"image-alt\"]`, or all with `[rules] pack = true`.";
    type Holds = fn(&RuleOrigin) -> bool;
    let sections: [(&str, &str, Holds); 3] = [
        ("The seven", "These run unless `[rules] disable` names them.", |origin| *origin == RuleOrigin::Builtin),
        ("The optional pack", pack, |origin| *origin == RuleOrigin::Pack),
        ("Your own", "These come from your rules folder.", |origin| matches!(origin, RuleOrigin::File(_))),
    ];
    for (title, lead, holds) in sections {
        let entries: Vec<String> = rules.iter().filter(|rule| holds(&rule.origin)).map(|rule| entry(rule, 3)).collect();
        if !entries.is_empty() {
            let _ = write!(text, "\n## {title}\n\n{lead}\n\n{}", entries.join("\n"));
        }
    }
    text
}
