//! Carries out `redirects --write`, which enters the known moves in the generator's own aliases or redirect table.

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_ledger::Ledger;
use tokio_util::sync::CancellationToken;

use crate::healer::{HealRequest, heal};
use crate::lanes::redirect_table::TablePlan;
use crate::redirects::LeftOutMove;
use crate::results::HealReport;

pub enum TableOutcome {
    /// The generator has every redirect that it can have.
    UpToDate,
    /// The config is code, or lacks a plugin, so a person must add this to it.
    Snippet(String),
    Run(Box<HealReport>),
}

/// Returns what was done, and the moves that the generator cannot redirect.
pub async fn write(
    site: &Site,
    ledger: &Ledger,
    dry_run: bool,
    stop: CancellationToken,
) -> Result<(TableOutcome, Vec<LeftOutMove>)> {
    let tree = sitemend_stores::open(&site.config).await?.project_tree().await?;
    let plan = TablePlan::new(&site.config, ledger, tree)?;
    let outcome = match plan.snippet() {
        Some(snippet) => TableOutcome::Snippet(snippet),
        None if !plan.has_work() => TableOutcome::UpToDate,
        None => {
            let request =
                HealRequest { dry_run, limit: Some(1), writes_redirect_table: true, ..HealRequest::default() };
            TableOutcome::Run(Box::new(heal(site, ledger, &request, stop).await?))
        }
    };
    Ok((outcome, plan.left_out))
}
