//! The commands that need the ledger. While a daemon holds it, they are sent there as a typed request, and run inside
//! the daemon as the same code.
//!
//! Every type in a request refuses unknown fields, so that an older daemon cannot overlook a flag such as `--dry-run`.

use std::path::absolute;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_daemon::WatchedSite;
use sitemend_daemon::command_socket::{self, CommandRequest};
use tokio_util::sync::CancellationToken;

use super::ledger_context::LedgerContext;
use super::{
    Exit, GlobalOptions, bugs, changes, export, heal, mcp_call, proposals, redirects, replace, sweep, tokens, undo,
};

#[derive(clap::Subcommand, Deserialize, Serialize)]
pub(super) enum LedgerCommand {
    /// Audit the site and file what is found as bugs
    Sweep(sweep::Args),
    /// List the bugs, or act on them
    Bugs(bugs::Args),
    /// Repair open bugs through the site's CMS
    Heal(heal::Args),
    /// Change an address in every link and image that has it
    Replace(replace::Args),
    /// List what sitemend has written to the site
    Changes(changes::Args),
    /// Print the known moves as redirects: --format netlify, nginx, apache or csv. Or --write them
    Redirects(redirects::Args),
    /// Take a repair back
    Undo(undo::Args),
    /// List the proposals for a guard at the time of writing, or close them
    Proposals(proposals::Args),
    // It needs no ledger, but must leave files that the daemon's user can read.
    /// List, add, replace or revoke the tokens that open only this site in the daemon
    Tokens(tokens::Args),
    // `CliCommand` declares this one, so that the help lists it beside `import`.
    #[command(skip)]
    Export,
    #[command(skip)]
    McpCall(mcp_call::Args),
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LedgerRequest {
    command: LedgerCommand,
    options: GlobalOptions,
}

impl LedgerCommand {
    pub(super) fn prints_redirects(&self) -> bool {
        matches!(self, Self::Redirects(args) if !args.write)
    }

    /// Takes the `DIR` of `sweep DIR` and `heal DIR` as `--built`.
    pub(super) fn move_folder_to(&mut self, options: &mut GlobalOptions) -> Result<()> {
        let mut folders = match self {
            Self::Sweep(args) => Vec::from_iter(args.folder.take()),
            Self::Heal(args) => args.take_folders(),
            _ => Vec::new(),
        };
        folders.extend(options.built.take());
        ensure!(folders.len() <= 1, UserError::new("there is more than one built folder", "Name only one."));
        options.built = folders.pop();
        Ok(())
    }

    /// Runs the command in the daemon that holds its ledger, or else in this process.
    pub(super) async fn run_or_send(self, options: GlobalOptions) -> Result<Exit> {
        // This process writes the file, even where a daemon runs the command.
        if self.prints_redirects() {
            redirects::ensure_output_is_ours(&options)?;
        }
        self.run_with_ledger(&options).await
    }

    /// Runs the command in the same way, and returns what it prints.
    pub(super) async fn output(self, mut options: GlobalOptions) -> Result<Vec<u8>> {
        options.captured = Some(Default::default());
        self.run_with_ledger(&options).await?;
        Ok(options.captured.unwrap_or_default().into_inner())
    }

    async fn run_with_ledger(mut self, options: &GlobalOptions) -> Result<Exit> {
        // A daemon watches only live sites.
        let state_folder =
            options.config().ok().filter(|config| config.built.is_none()).map(|config| config.state_folder());
        let Some(daemon) = state_folder.and_then(|folder| command_socket::connect(&folder)) else {
            return self.run(&LedgerContext { options, daemon: None }).await;
        };
        options.check_output()?;
        // The daemon has another working directory.
        let mut sent = options.clone();
        sent.config = Some(absolute(options.config_path())?);
        sent.rules = sent.rules.map(absolute).transpose()?;
        if let Self::Sweep(args) = &mut self {
            args.fail.baseline = args.fail.baseline.take().map(absolute).transpose()?;
            args.fail.summary = args.fail.summary.take().map(absolute).transpose()?;
        }
        let request = LedgerRequest { command: self, options: sent };
        let (result, output) = command_socket::send(daemon, &request, options.on_interrupt()?).await?;
        if result.is_ok() || !output.is_empty() {
            options.write_bytes(&output)?;
        }
        result
    }

    async fn run(self, context: &LedgerContext<'_>) -> Result<Exit> {
        if !matches!(self, Self::Sweep(_) | Self::Export) && !self.prints_redirects() {
            // The output is checked before anything is changed, so that no change goes unreported.
            context.options.wants_json()?;
            context.options.check_output()?;
        }
        match self {
            Self::Sweep(args) => sweep::run(args, context).await,
            Self::Bugs(args) => bugs::run(args, context).await,
            Self::Heal(args) => heal::run(args, context).await,
            Self::Replace(args) => replace::run(args, context).await,
            Self::Changes(args) => changes::run(args, context),
            Self::Redirects(args) if args.write => redirects::write_for_generator(args, context).await,
            Self::Redirects(_) => redirects::run(context),
            Self::Undo(args) => undo::run(args, context).await,
            Self::Proposals(args) => proposals::run(args, context).await,
            Self::Tokens(args) => tokens::run(args, context.options),
            Self::Export => export::run(context),
            Self::McpCall(args) => Box::pin(mcp_call::run(args, context)).await,
        }
    }
}

impl CommandRequest for LedgerRequest {
    type Exit = Exit;

    fn fills_pool(&self) -> bool {
        matches!(&self.command, LedgerCommand::Bugs(args) if args.fills_pool())
    }

    async fn run(mut self, site: &WatchedSite, stop: CancellationToken) -> (Result<Exit>, Vec<u8>) {
        self.options.captured = Some(Default::default());
        let result = self.command.run(&LedgerContext { options: &self.options, daemon: Some((site, stop)) }).await;
        (result, self.options.captured.unwrap_or_default().into_inner())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, CliCommand};

    fn heal_request(config: &OsStr) -> serde_json::Value {
        let arguments = ["sitemend", "heal", "#4", "--rate", "2", "--config"].map(OsStr::new);
        let Cli { command: CliCommand::Ledger(command), options } =
            Cli::parse_from([&arguments[..], &[config]].concat())
        else {
            unreachable!()
        };
        serde_json::json!(LedgerRequest { command, options })
    }

    #[test]
    fn a_path_that_is_not_utf8_arrives_unchanged() {
        let config = OsStr::from_bytes(b"caf\xe9/sitemend.toml");
        let received: LedgerRequest = serde_json::from_value(heal_request(config)).unwrap();
        assert_eq!(received.options.config_path(), config);
    }

    #[test]
    fn a_flag_of_a_newer_version_is_refused() {
        let mut request = heal_request(OsStr::new("sitemend.toml"));
        request["command"]["Heal"]["newer_flag"] = true.into();
        assert!(serde_json::from_value::<LedgerRequest>(request).is_err());
    }
}
