//! `--format csv`: a row for each occurrence.

use std::io::{self, Write};

use sitemend_base::wording::printable;
use sitemend_rules::findings::Report;

/// Without this at its start, Excel reads a file in the system's legacy encoding.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const COLUMNS: [&str; 13] = [
    "page",
    "rule",
    "severity",
    "line",
    "column",
    "target",
    "message",
    "excerpt",
    "fix",
    "hint",
    "source_file",
    "source_line",
    "source_column",
];

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(COLUMNS)?;
    // A table without rows would pass for a clean site.
    if let Some(reason) = &report.summary.failure {
        let message = cell(&format!("the run failed: {reason}"));
        table.write_record(COLUMNS.map(|column| match column {
            "severity" => "error",
            "message" => &message,
            _ => "",
        }))?;
    }
    for finding in &report.findings {
        for found in finding.occurrences.iter() {
            let optional = |text: &Option<String>| cell(text.as_deref().unwrap_or_default());
            let source = found.source.as_deref();
            table.write_record([
                cell(&finding.page),
                finding.rule.to_string(),
                finding.severity.to_string(),
                found.line.to_string(),
                found.column.to_string(),
                optional(&found.target),
                cell(&found.message),
                cell(&found.excerpt),
                optional(&found.fix),
                optional(&found.hint),
                source.map(|source| cell(&source.file)).unwrap_or_default(),
                source.map(|source| source.line.to_string()).unwrap_or_default(),
                source.map(|source| source.column.to_string()).unwrap_or_default(),
            ])?;
        }
    }
    table.flush()
}

/// Puts an apostrophe wherever a spreadsheet could see a formula begin: at the start, and after a semicolon,
/// where one that expects semicolons would start a cell.
pub(crate) fn cell(text: &str) -> String {
    let guarded = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{part}") } else { part.into() }
    };
    printable(text).split(';').map(guarded).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_begins_a_formula() {
        for (text, written) in [
            ("=1+1", "'=1+1"),
            ("\t @SUM(A1)", "'  @SUM(A1)"),
            ("a;\"-2+3\"\r\n+4", "a;'\"-2+3\"  +4"),
            ("1 + 1 = 2; &amp;", "1 + 1 = 2; &amp;"),
        ] {
            assert_eq!(cell(text), written);
        }
    }
}
