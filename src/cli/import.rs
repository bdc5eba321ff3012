//! `sitemend import`

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Exit, Options};
use crate::base::wording::count;
use crate::ledger::{Ledger, transfer};
use crate::report::json;
use crate::rules::findings::SCHEMA;

#[derive(clap::Args)]
pub struct Args {
    /// What `sitemend export` wrote, or - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,
}

pub async fn run(args: Args, options: &Options) -> Result<Exit> {
    let as_json = options.wants_json()?;
    let ledger = Ledger::open(&options.config()?)?;
    let bugs = if args.file.as_os_str() == "-" {
        transfer::import(&ledger, io::stdin().lock())?
    } else {
        let file = File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
        transfer::import(&ledger, BufReader::new(file))?
    };
    options.write(|out| match as_json {
        true => json::write(&json!({ "schema": SCHEMA, "imported": bugs }), out),
        false => writeln!(out, "Imported {}.", count(bugs, "bug")),
    })?;
    Ok(Exit::Clean)
}
