//! `sitemend changes`

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sitemend_base::error::UserError;
use sitemend_report::changes;
use sitemend_rules::findings::SCHEMA_VERSION;

use super::Exit;
use super::ledger_context::LedgerContext;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// Only what this run wrote or took back
    #[arg(long, value_name = "ID")]
    run: Option<u64>,
    /// Show each change's diff too
    #[arg(long)]
    diff: bool,
}

pub(super) fn run(args: Args, context: &LedgerContext) -> Result<Exit> {
    let config = context.options.config()?;
    let ledger = context.ledger(&config)?;
    if let Some(run) = args.run
        && ledger.run(run)?.is_none()
    {
        let cause = format!("there is no run {run}");
        bail!(UserError::new(cause, "`sitemend changes` lists every run that wrote something."));
    }
    let changes = sitemend_heal::results::changes::read(&ledger, args.run)?;
    let as_json = || json!({ "schema": SCHEMA_VERSION, "changes": changes::to_json(&changes) });
    context.options.print(as_json, |out| changes::write_list(&changes, config.url().as_str(), args.diff, out))?;
    Ok(Exit::Clean)
}
