//! `sitemend import`

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use sitemend_base::wording::count;
use sitemend_ledger::{Ledger, export};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What `sitemend export` wrote, or - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,
}

pub(super) fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    options.wants_json()?;
    let ledger = Ledger::open(&options.config()?)?;
    let bugs = if args.file.as_os_str() == "-" {
        export::import(&ledger, io::stdin().lock())?
    } else {
        let file = File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
        export::import(&ledger, BufReader::new(file))?
    };
    let as_json = || json!({ "schema": SCHEMA_VERSION, "imported": bugs });
    options.print(as_json, |out| writeln!(out, "Imported {}.", count(bugs, "bug")))?;
    Ok(Exit::Clean)
}
