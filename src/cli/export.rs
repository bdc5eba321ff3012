//! `sitemend export`

use std::io;

use anyhow::Result;
use sitemend_ledger::export;

use super::Exit;
use super::ledger_context::LedgerContext;

pub(super) fn run(context: &LedgerContext) -> Result<Exit> {
    let ledger = context.ledger(&context.options.config()?)?;
    context.options.write_raw(|out| {
        export::export(&ledger, out).map_err(|error| error.downcast().unwrap_or_else(io::Error::other))
    })?;
    Ok(Exit::Clean)
}
