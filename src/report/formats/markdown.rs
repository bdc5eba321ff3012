//! `--format markdown`: the causes, for a pull request comment or a job summary.

use std::io::{self, Write};

use sitemend_base::wording::{count, printable, short_address, shorten};
use sitemend_rules::findings::Report;

use crate::finding_causes::{self, Cause};

/// GitHub refuses a comment of over 65,536 characters.
const MAX_CAUSES_BYTES: usize = 48_000;
const MAX_UNVERIFIED_BYTES: usize = 8000;
const MAX_TEXT_CHARS: usize = 300;
const PLACES_SHOWN: usize = 5;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let causes = finding_causes::group(&report.findings);
    let summary = &report.summary;
    writeln!(out, "## sitemend: {}\n", super::human::headline(report, &causes))?;
    if !report.site.is_empty() {
        write!(out, "{}: ", code(&report.site))?;
    }
    let (pages, links) = (count(summary.pages, "page"), count(summary.links, "link"));
    write!(out, "{pages}, {links}, {} skipped, {} unverified", summary.skipped, report.unverified.len())?;
    match summary.known {
        Some(known) => writeln!(out, ", {} in the baseline.", count(known, "occurrence"))?,
        None => writeln!(out, ".")?,
    }
    super::human::write_sweep_progress(report, out)?;
    if !summary.complete {
        writeln!(out, "\n> **The crawl is incomplete.**")?;
    }
    for notice in &report.notices {
        writeln!(out, "\n> {}", prose(notice))?;
    }
    write_within(MAX_CAUSES_BYTES, causes.iter().map(|cause| section(cause, &report.site)), out)?;
    if !report.unverified.is_empty() {
        writeln!(out, "\n### Unverified\n")?;
        let lines = report.unverified.iter().map(|one| format!("- {}: {}\n", code(&one.target), prose(&one.reason)));
        write_within(MAX_UNVERIFIED_BYTES, lines, out)?;
    }
    Ok(())
}

fn write_within(mut room: usize, parts: impl ExactSizeIterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    let total = parts.len();
    for (written, part) in parts.enumerate() {
        let Some(left) = room.checked_sub(part.len()) else {
            return writeln!(out, "\nAnd {} more; `--format html` has them all.", total - written);
        };
        room = left;
        out.write_all(part.as_bytes())?;
    }
    Ok(())
}

fn section(cause: &Cause, site: &str) -> String {
    let (first, shared_fix) = (cause.first(), cause.shared_fix());
    let target = cause.target.map(|target| format!("{}: ", code(short_address(target, site)))).unwrap_or_default();
    let mut lines = vec![
        format!("\n### {target}{}\n", prose(&first.message)),
        format!("**{}** `{}` on {}\n", cause.severity, cause.rule, count(cause.pages, "page")),
    ];
    let places = cause.distinct_places();
    for (finding, found) in places.iter().take(PLACES_SHOWN) {
        let place = code(&finding_causes::place_of(finding, found));
        let fix = found.fix.as_ref().filter(|_| shared_fix.is_none()).map(|fix| format!("fix: {}", code(fix)));
        lines.push(format!("- {place} {} {}", code(&found.excerpt), fix.unwrap_or_default()).trim_end().into());
    }
    if places.len() > PLACES_SHOWN {
        lines.push(format!("- and {}", count(places.len() - PLACES_SHOWN, "more place")));
    }
    lines.extend(shared_fix.map(|fix| format!("\nFix: {}", prose(fix))));
    lines.extend(first.hint.as_ref().map(|hint| format!("\nHint: {}", prose(hint))));
    lines.join("\n") + "\n"
}

/// Escaping would not stop a forge from linking addresses, mentioning people or closing issues. A code span does.
fn code(text: &str) -> String {
    let text = printable(&shorten(text.trim(), MAX_TEXT_CHARS)).into_owned();
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() { text } else { format!("{fence}{pad}{text}{pad}{fence}") }
}

/// Formats a message of ours, which may quote the site: each word that is more than a word goes in a code span.
fn prose(text: &str) -> String {
    let text = shorten(text, MAX_TEXT_CHARS);
    let word = |word: &str| {
        let bare = word.trim_start_matches(['(', '"', '“']).trim_end_matches([')', '"', '”', ',', '.', ':', ';', '?']);
        let is_plain = bare.chars().all(|c| c.is_alphanumeric() || matches!(c, '\'' | '’' | '-'))
            && !bare.to_lowercase().contains("gh-");
        match bare.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
            _ if is_plain => word.into(),
            Some(quoted) if !quoted.is_empty() && !quoted.contains('`') => printable(word).into_owned(),
            _ => code(word),
        }
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(500))]

        #[test]
        fn site_text_makes_no_markup(text in r#"([ a\n\\`*_~<>\[\]()!#@&;:/.|$"-]|www|<b>|&lt;){0,24}"#) {
            for event in Parser::new_ext(&format!("x {} {}", prose(&text), code(&text)), Options::all()) {
                match event {
                    Event::Text(plain) => prop_assert!(!plain.contains(['@', '#', '/', '<', '`']) && !plain.contains("www.a")),
                    Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    markup => prop_assert!(false, "{markup:?}"),
                }
            }
        }
    }
}
