//! `sitemend undo`

use anyhow::Result;
use sitemend_heal::undo::{UndoTarget, undo};

use super::heal::{bug_id, check_output, print};
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// Take back the latest repair of these bugs
    #[arg(value_name = "ID", value_parser = bug_id)]
    ids: Vec<u64>,
    /// Take back every repair of this run, newest first
    #[arg(long, value_name = "ID")]
    run: Option<u64>,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    check_output(options)?;
    let config = options.config()?;
    let ledger = options.ledger(&config)?;
    let stop = options.on_interrupt()?;
    let exit = print(
        &undo(&config, &ledger, &args.run.map_or(UndoTarget::Bugs(args.ids), UndoTarget::Run), &stop).await?,
        options,
    )?;
    Ok(if stop.is_cancelled() { Exit::Failed } else { exit })
}
