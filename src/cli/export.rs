//! `sitemend export`

use std::io;

use anyhow::Result;

use super::{Exit, Options};
use crate::ledger::transfer;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, options: &Options) -> Result<Exit> {
    let ledger = options.ledger(&options.config()?)?;
    // A damaged ledger must not cost the last good export, which `--output` may name.
    transfer::export(&ledger, &mut io::sink())?;
    options.write_raw(|out| {
        transfer::export(&ledger, out).map_err(|error| error.downcast().unwrap_or_else(io::Error::other))
    })?;
    Ok(Exit::Clean)
}
