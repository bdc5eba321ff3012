//! `sitemend import`

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_ledger::export;
use sitemend_rules::findings::SCHEMA_VERSION;
use tempfile::NamedTempFile;

use super::Exit;
use super::ledger_context::LedgerContext;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// What `sitemend export` wrote, or - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,
}

impl Args {
    fn open(&self) -> Result<Box<dyn Read>> {
        if self.file.as_os_str() == "-" {
            return Ok(Box::new(io::stdin()));
        }
        Ok(Box::new(File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?))
    }

    /// Puts the export where a daemon can read it, which has another stdin and may be another user.
    pub(super) fn copy_for_daemon(&mut self, config: &Config) -> Result<NamedTempFile> {
        let state = std::path::absolute(config.state_folder())?;
        let mut copy = tempfile::Builder::new().prefix("import-").tempfile_in(&state)?;
        io::copy(&mut self.open()?, &mut copy).context("cannot hand the export to the running daemon")?;
        fchown(&copy, Some(state.metadata()?.uid()), None)?;
        self.file = copy.path().into();
        Ok(copy)
    }
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let (options, ledger) = (context.options, context.ledger(&context.options.config()?)?);
    let _turn = ledger.turn().await;
    if context.daemon.is_some() {
        // Its run would be stored over one of the export's.
        let is_busy = ledger.runs().next_back().transpose()?.is_some_and(|run| run.ended.is_none());
        ensure!(
            !is_busy,
            UserError::new(
                "the daemon is sweeping this site",
                "Stop the daemon, and import into a new `state` folder."
            )
        );
    }
    let bugs = export::import(&ledger, BufReader::new(args.open()?))?;
    let as_json = || json!({ "schema": SCHEMA_VERSION, "imported": bugs });
    options.print(as_json, |out| writeln!(out, "Imported {}.", count(bugs, "bug")))?;
    Ok(Exit::Clean)
}
