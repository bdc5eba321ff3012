//! The HTML report is tested in `tests/integration/html_report.rs`.
