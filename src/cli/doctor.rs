//! `sitemend doctor`

use anyhow::{Result, bail};
use serde_json::json;
use sitemend_base::wording::printable_lines;
use sitemend_report::formats::human::{BOLD, GOOD, style_of};
use sitemend_rules::findings::{SCHEMA_VERSION, Severity};

use super::Exit;
use super::ledger_context::LedgerContext;
use crate::setup::doctor::{self, DoctorCheck, DoctorStatus};

pub(super) async fn run(context: &LedgerContext<'_>) -> Result<Exit> {
    let (options, config) = (context.options, context.options.config()?);
    let checks = doctor::run_checks(&config, context.ledger(&config), context.daemon.is_some()).await;
    let as_json = || json!({ "schema": SCHEMA_VERSION, "checks": checks });
    options.print(as_json, |out| checks.iter().try_for_each(|check| writeln!(out, "{}", line(check))))?;
    let failed: Vec<_> =
        checks.iter().filter(|check| check.status == DoctorStatus::Failed).map(|check| check.name).collect();
    if !failed.is_empty() {
        bail!("these checks failed: {}", failed.join(", "));
    }
    Ok(Exit::Clean)
}

fn line(check: &DoctorCheck) -> String {
    let (style, word) = match check.status {
        DoctorStatus::Ok => (GOOD, "ok"),
        DoctorStatus::Warning => (style_of(Severity::Warning), "warning"),
        DoctorStatus::Failed => (style_of(Severity::Error), "failed"),
    };
    let detail = printable_lines(&check.detail).replace('\n', &format!("\n{:17}", ""));
    format!("{style}{word:9}{style:#}{BOLD}{:8}{BOLD:#}{detail}", check.name)
}
