//! Parses the command line, runs the command and gives its exit code. Results go to stdout, and progress to stderr.

mod accept;
mod accept_dialogue;
mod audit;
mod bugs;
mod changes;
mod completions;
mod daemon;
mod demo;
mod doctor;
mod export;
mod heal;
mod hook_event;
mod import;
mod init;
mod keyboard;
mod ledger_context;
mod ledger_request;
mod lint;
mod log;
mod mcp;
mod mcp_call;
mod options;
mod output_format;
mod proposals;
mod redirects;
mod replace;
mod rules;
mod sweep;
mod tokens;
mod undo;
mod wordpress_plugin;
mod worker;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Result, bail};
use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};
use serde::{Deserialize, Serialize};
use sitemend_audit::Services;
use sitemend_base::error::UserError;
use sitemend_base::wording::printable_lines;
use sitemend_heal::sweep::StoredHistory;
use sitemend_workers::NatsConnector;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::ledger_request::LedgerCommand;
use self::options::{CrawlFlags, GlobalOptions};

/// Finds the defects that a site's readers would meet, and repairs those that it can prove.
#[derive(Parser)]
#[command(version, after_help = "Exit codes: 0 clean, 1 findings or bugs left, 2 could not run or interrupted.")]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
    #[command(flatten, next_help_heading = "Common options")]
    options: GlobalOptions,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Watch the whole loop on a small built-in site
    Demo(CrawlFlags),
    /// Check a site or a folder once. Needs no config and leaves no state
    Audit(audit::Args),
    /// Look at a site and write a config for it
    Init(init::Args),
    #[command(flatten)]
    Ledger(LedgerCommand),
    /// Keep sites swept and healed, with a dashboard and an API
    Daemon(daemon::Args),
    /// Check HTML and Markdown drafts, with no network
    Lint(lint::Args),
    /// Give an editor lint's findings, fixes and link completion, as a language server on stdin and stdout
    Lsp {
        /// Changes nothing. Some editors pass it to every server
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Give an agent narrow tools to read and repair the site, as an MCP server on stdin and stdout
    Mcp(mcp::Args),
    /// List, explain, write and test rules
    Rules(rules::Args),
    /// Fetch, render and lint pages for another machine's sweep
    Worker(worker::Args),
    /// Check the config, the login and the version guard
    Doctor,
    /// Print the plugin that lets WordPress refuse a stale write
    WordpressPlugin(wordpress_plugin::Args),
    /// Write the whole ledger as JSON Lines
    Export,
    /// Read an export into a new ledger
    Import(import::Args),
    /// Print completions for a shell
    Completions(completions::Args),
}

/// How a command ended. An error is `Failed` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum Exit {
    Clean = 0,
    /// Findings, or bugs left.
    Findings = 1,
    /// Could not run, or was interrupted.
    Failed = 2,
}

impl Exit {
    fn unless_interrupted(self, stop: &CancellationToken) -> Self {
        if stop.is_cancelled() { Self::Failed } else { self }
    }
}

/// clap repeats a value that it refuses, and an address may hold a password.
fn hide_password(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(value)) = error.get(ContextKind::InvalidValue)
        && let Some((_, host)) = value.rsplit_once('@').filter(|(login, _)| login.contains(':'))
    {
        let shown = ContextValue::String(format!("…@{host}"));
        error.insert(ContextKind::InvalidValue, shown);
    }
    error
}

/// The allocator keeps freed memory for some seconds. Each last step of a sweep frees as much as the next one takes, so
/// on a large site they would add up. With no delay at all, a sweep of large pages takes a tenth more time.
fn return_freed_memory_soon() {
    const MILLISECONDS: std::ffi::c_long = 5;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
}

pub(crate) fn main() -> ExitCode {
    let Cli { command, mut options } = Cli::try_parse().unwrap_or_else(|error| hide_password(error).exit());
    // An export holds undo records, which are whole documents.
    options.is_output_private = matches!(command, CliCommand::Export | CliCommand::Ledger(LedgerCommand::Tokens(_)));
    options.is_styled = options.output.is_none() && AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
    if matches!(command, CliCommand::Daemon(_) | CliCommand::Ledger(LedgerCommand::Sweep(_))) {
        return_freed_memory_soon();
    }
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(sitemend_base::STACK_BYTES).build();
    let ended = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let ended = runtime.block_on(run(command, options));
        // A DNS lookup cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        ended
    });
    let exit = ended.unwrap_or_else(|error| {
        let style = anstyle::AnsiColor::Red.on_default().bold();
        let _ = writeln!(anstream::stderr(), "{style}error:{style:#} {}", printable_lines(&format!("{error:#}")));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

async fn run(mut command: CliCommand, mut options: GlobalOptions) -> Result<Exit> {
    if let CliCommand::Ledger(command) = &mut command {
        command.move_folder_to(&mut options)?;
    } else if options.built.is_some()
        && !matches!(command, CliCommand::Export | CliCommand::Import(_) | CliCommand::Mcp(_))
    {
        let help = "Leave it out. To check a folder once, run `sitemend audit DIR`.";
        bail!(UserError::new("--built is for the commands that use the ledger, such as `sweep` and `heal`", help));
    }
    if options.redirect_server().is_some()
        && !matches!(&command, CliCommand::Ledger(command) if command.prints_redirects())
    {
        bail!(UserError::new("only `sitemend redirects` prints a server's rules", "Give --format another value."));
    }
    match command {
        CliCommand::Demo(crawl) => demo::run(crawl, &options).await,
        CliCommand::Audit(args) => audit::run(args, &options).await,
        CliCommand::Init(args) => init::run(args, &options).await,
        CliCommand::Ledger(LedgerCommand::Bugs(args)) if args.is_interactive() => {
            accept_dialogue::run(args, options).await
        }
        CliCommand::Ledger(command) => command.run_or_send(options).await,
        CliCommand::Daemon(args) => daemon::run(args, &options).await,
        CliCommand::Lint(args) => lint::run(args, &options),
        CliCommand::Lsp { .. } => {
            let was_shut_down =
                crate::lsp::serve(&|| lint::site(None, &options).map(|(config, own, _)| (config, own)))?;
            Ok(if was_shut_down { Exit::Clean } else { Exit::Findings })
        }
        CliCommand::Mcp(args) => mcp::run(args, options).await,
        CliCommand::Rules(args) => rules::run(args, &options),
        CliCommand::Worker(args) => worker::run(args, &options).await,
        CliCommand::Doctor => doctor::run(&options).await,
        CliCommand::WordpressPlugin(args) => wordpress_plugin::run(args, &options),
        CliCommand::Export => LedgerCommand::Export.run_or_send(options).await,
        CliCommand::Import(args) => import::run(args, &options),
        CliCommand::Completions(args) => completions::run(args, &options),
    }
}

/// Gives a token that Ctrl-C or SIGTERM cancels, so that a command can finish what it has begun. A second signal exits
/// at once.
fn on_interrupt() -> Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            if stop.is_cancelled() {
                std::process::exit(Exit::Failed as i32);
            }
            stop.cancel();
        }
    });
    Ok(token)
}

/// Plugs the ledger and NATS into an audit, which knows neither.
fn services() -> Services {
    Services { history: Some(Arc::new(StoredHistory)), workers: Some(Arc::new(NatsConnector)) }
}
