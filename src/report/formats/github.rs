//! `--format github`: workflow commands, which GitHub Actions shows as annotations on a pull request's lines.

use std::io::{self, Write};

use sitemend_base::wording::{count, printable};
use sitemend_rules::findings::{Report, Severity};

use super::annotations::{self, Annotation};
use crate::finding_causes;

/// A theme repeats its defect on every built page, and a few of those say enough.
const BUILT_PLACES_SHOWN: usize = 10;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    if let Some(reason) = &report.summary.failure {
        writeln!(out, "::error title=sitemend::{}", message(&format!("The run failed: {reason}")))?;
    }
    let mut annotations = annotations::of(report);
    let total = annotations.len();
    annotations.retain(|one| one.written_in.is_some() || one.nth_of_cause < BUILT_PLACES_SHOWN);
    annotations::sort_by_importance(&mut annotations);
    for annotation in &annotations {
        write_annotation(annotation, report, out)?;
    }
    for notice in &report.notices {
        writeln!(out, "::notice title=sitemend::{}", message(notice))?;
    }
    // Plain lines hold none of the site's text, as the runner would look for commands in it.
    if total > annotations.len() {
        let left_out = count(total - annotations.len(), "more occurrence");
        writeln!(out, "Left out {left_out} of these defects; `--format html` has them all.")?;
    }
    let headline = super::human::headline(report, &finding_causes::group(&report.findings));
    writeln!(out, "{headline}. Checked: {}.", super::human::totals(report))
}

fn write_annotation(annotation: &Annotation, report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (finding, (line, column)) = (annotation.finding, annotation.position());
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "notice",
    };
    let (title, file) = (property(finding.rule.as_str()), annotation.file(report));
    let properties = file.map(|file| format!("file={},line={line},col={column},", property(file))).unwrap_or_default();
    // The job's log shows only the message, so that names the place too.
    let text = format!("{}:{line}:{column}: {}", file.unwrap_or(&finding.page), annotation.text());
    writeln!(out, "::{level} {properties}title={title}::{}", message(&text))
}

fn message(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn property(text: &str) -> String {
    message(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]

        #[test]
        fn a_property_ends_nowhere_and_reads_back_as_it_was(text in "([a :,%=\r\n]|%0A|%25|::error){0,12}") {
            let escaped = property(&text);
            prop_assert!(!escaped.contains([':', ',', '\r', '\n']));
            prop_assert_eq!(percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy(), text);
        }
    }
}
