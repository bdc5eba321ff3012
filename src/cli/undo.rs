//! `sitemend undo`

use anyhow::Result;
use sitemend_heal::undo::{Undo, undo};

use super::heal::{bug_id, check_output, print};
use super::{Exit, Options};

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

pub async fn run(args: Args, options: &Options) -> Result<Exit> {
    check_output(options)?;
    let config = options.config()?;
    let ledger = options.ledger(&config)?;
    let stop = options.on_interrupt()?;
    let exit =
        print(&undo(&config, &ledger, &args.run.map_or(Undo::Bugs(args.ids), Undo::Run), &stop).await?, options)?;
    Ok(if stop.is_cancelled() { Exit::Failed } else { exit })
}
