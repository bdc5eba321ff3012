//! `sitemend changes`

use anyhow::{Result, bail};
use serde_json::json;
use sitemend_report::{changes, json};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::heal::check_output;
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    /// Only what this run wrote or took back
    #[arg(long, value_name = "ID")]
    run: Option<u64>,
    /// Show each change's diff too
    #[arg(long)]
    diff: bool,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    check_output(options)?;
    let config = options.config()?;
    let ledger = options.ledger(&config)?;
    if let Some(run) = args.run
        && ledger.run(run)?.is_none()
    {
        bail!("there is no run {run}\n`sitemend changes` lists every run that wrote something.");
    }
    let changes = sitemend_heal::results::changes::read(&ledger, args.run)?;
    if options.wants_json()? {
        options.write(|out| {
            json::write(&json!({ "schema": SCHEMA_VERSION, "changes": changes::to_json(&changes) }), out)
        })?;
    } else {
        options.write(|out| changes::write_list(&changes, config.url().as_str(), args.diff, out))?;
    }
    Ok(Exit::Clean)
}
