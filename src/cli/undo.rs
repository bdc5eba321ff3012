//! `sitemend undo`

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_heal::undo::{UndoTarget, undo};

use super::Exit;
use super::heal::{RunPrinter, bug_id};
use super::ledger_context::LedgerContext;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[group(required = true, multiple = false)]
pub(super) struct Args {
    /// Take back the latest repair of these bugs
    #[arg(value_name = "ID", value_parser = bug_id)]
    ids: Vec<u64>,
    /// Take back every repair of this run, newest first
    #[arg(long, value_name = "ID")]
    run: Option<u64>,
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let config = context.options.config()?;
    let (ledger, stop) = (context.ledger(&config)?, context.on_interrupt()?);
    let target = args.run.map_or(UndoTarget::Bugs(args.ids), UndoTarget::Run);
    let undone = undo(&config, &ledger, &target, &stop).await;
    Ok(RunPrinter { ledger: &ledger, config: &config, options: context.options }
        .print(undone)?
        .unless_interrupted(&stop))
}
