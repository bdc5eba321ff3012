//! `sitemend daemon`

use std::io::IsTerminal;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sitemend_base::settings::secret::{Secret, SecretString};
use sitemend_config::secrets::ReadSecret;
use sitemend_daemon::{self as daemon, CycleOutcome, DaemonSettings, ListenConfig};

use super::ledger_request::LedgerRequest;
use super::log::{self, LogFormat};
use super::{Exit, GlobalOptions};

const TOKEN_VARIABLE: &str = "SITEMEND_TOKEN";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A config, or a folder whose every *.toml is a site [default: --config]
    ///
    /// Each site is named after its file. A file that has no `url`, and that another `extends`, is no site. Sites read
    /// their secrets side by side, and a start or a reload waits 5 seconds for the slowest, which joins when it is
    /// ready. If a secret's `command` fails, that site is logged as `not watched`, and tried again as a failed sweep
    /// is. The daemon exits 2 if no site can be watched; `--once` runs the others and then exits 2. A site whose ledger
    /// cannot be read shows as failing, and the others as usual.
    path: Option<PathBuf>,
    /// Where the dashboard and the API listen. Requests from other machines need the token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Run one cycle of every site and exit, with no server
    ///
    /// It takes no notice of the schedules. Exit 0 means that no bug is open, 1 that some are, and 2 that a step
    /// failed.
    #[arg(long)]
    once: bool,
    /// A file with a token that every request must carry [default: the SITEMEND_TOKEN variable, or else the daemon makes a token for changes]
    ///
    /// A token has at least 16 characters. One that the daemon makes is in `daemon.token` in the state folder. To get a
    /// new one, delete that file and restart the daemon.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The most Chromes that run at a time, for all sites together
    ///
    /// A Chrome that has run for 10 seconds makes room for a site that is waiting for one.
    #[arg(long, value_name = "N", default_value = "2")]
    chromes: NonZeroU8,
}

pub(super) async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let as_json = options.wants_json()? || !options.names_format() && !std::io::stderr().is_terminal();
    log::start(if as_json { LogFormat::Json } else { LogFormat::Human })?;
    sitemend_audit::Site::hide_progress();
    sitemend_browser::limit_chromes(args.chromes.get().into());
    let settings = DaemonSettings {
        path: args.path.unwrap_or_else(|| options.config_path().into()),
        rules: options.rules.as_ref().map(std::path::absolute).transpose()?,
        services: super::services(),
        listen_for_commands: daemon::command_socket::listen::<LedgerRequest>,
    };
    let stop = super::on_interrupt()?;
    if !args.once {
        let listen = ListenConfig { address: args.listen, token: token(args.token_file).await? };
        return daemon::run(settings, listen, stop).await.map(|()| Exit::Clean);
    }
    let exits = daemon::run_once(settings, stop.clone()).await?.into_iter().map(|outcome| match outcome {
        CycleOutcome::Clean => Exit::Clean,
        CycleOutcome::OpenBugs => Exit::Findings,
        CycleOutcome::Failed => Exit::Failed,
    });
    Ok(exits.max().unwrap_or(Exit::Clean).unless_interrupted(&stop))
}

async fn token(file: Option<PathBuf>) -> Result<Option<SecretString>> {
    let secret = match file {
        Some(file) => Secret::File(file),
        None if std::env::var_os(TOKEN_VARIABLE).is_some() => Secret::Env(TOKEN_VARIABLE.into()),
        None => return Ok(None),
    };
    secret.read(Path::new(""), "the daemon's token").await.map(Some)
}
