//! `sitemend export`

use std::io;

use anyhow::Result;
use sitemend_ledger::export;

use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, options: &GlobalOptions) -> Result<Exit> {
    let ledger = options.ledger(&options.config()?)?;
    options.write_raw(|out| {
        export::export(&ledger, out).map_err(|error| error.downcast().unwrap_or_else(io::Error::other))
    })?;
    Ok(Exit::Clean)
}
