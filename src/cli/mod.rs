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
#[cfg(test)]
mod manual_tests;
mod mcp;
mod mcp_call;
mod options;
mod output_format;
mod proposals;
mod redirects;
mod replace;
mod report;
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
    ///
    /// It uses ./sitemend.toml only if that file is for the same origin, so that a site's credentials never go to
    /// another.
    ///
    /// Progress goes to stderr: a bar on a terminal, and elsewhere a line with an estimate every 20 seconds. After five
    /// seconds, each thing to fix is named there once, for up to 100 lines and whatever `--baseline` says. Only the
    /// report at the end has them all. Ctrl-C prints what was found so far, marked incomplete, and exits 2.
    ///
    /// With DIR, it reads every `.html`, `.htm` and `.xhtml` file, linked or not, outside `.git` and `node_modules`.
    /// `/a/` is answered by `a/index.html` or `a/index.htm`, and `/a` by the file `a`, else `a.html`, else the folder's
    /// index. An address with no file gets the first matching rule of `_redirects` or `netlify.toml`, or else 404.
    /// Names are case-sensitive, queries are ignored, and robots.txt binds nothing.
    Audit(audit::Args),
    /// Look at a site and write a config for it
    ///
    /// It recognises WordPress, Ghost and site generators. It knows a generator by the project in the config's folder,
    /// or in `docs`, `doc`, `docs/source`, `doc/source`, `website`, `site` or `book` below it, and otherwise by the
    /// page's `<meta name="generator">`.
    ///
    /// In a project, `sitemend init` needs no address if the generator's config spells one out. It then makes no
    /// request. Sphinx, mdBook and Eleventy always need one.
    ///
    /// The config starts in `detect` mode, with `moved-link` on. For WordPress and Ghost it names a variable after the
    /// site, such as `WP_APP_PASSWORD_FOR_EXAMPLE_COM`, so that one daemon can hold many sites' secrets.
    ///
    /// It also converts lychee's settings. It reads `.lycheeignore`, and the first of `lychee.toml`, `.lychee.toml`,
    /// `.config/lychee.toml`, `.github/lychee.toml` and lychee's section in `Cargo.toml`, `pyproject.toml` or
    /// `package.json`. It looks beside the new config, and then at the top of the repository. It changes none of those
    /// files, and does not see flags in a CI script. Settings for lychee's output, threads, retries and ways of finding
    /// files are dropped without a note. No token or password is copied or printed.
    Init(init::Args),
    #[command(flatten)]
    Ledger(LedgerCommand),
    /// Keep sites swept and healed, with a dashboard and an API
    ///
    /// SIGHUP reloads configs, rules and secrets, and adds and removes sites. A site whose new config is bad keeps its
    /// old one. At the start, a bad config is exit 2. SIGTERM or Ctrl-C finishes the write in hand, publishes and
    /// verifies it, and exits 0. A second signal exits at once. SIGKILL loses nothing: the next start makes the checks
    /// that were waiting, and settles a write in doubt. An interrupted sweep is made again.
    ///
    /// The secrets for crawling are read again for each full sweep, and for other work when they are ten minutes old.
    /// Those of `[cms]` are read for each run of `heal`. `webhook-secret` and those of `[notify]` are read only at
    /// start and on `SIGHUP`, and the daemon's token only at start.
    ///
    /// The log goes to stderr: as JSON, or with `--format human` for people, which is the default on a terminal.
    ///
    /// Commands that use the ledger find the daemon through `daemon.sock` in the state folder, and run inside it. They
    /// read the config file as it is now, and secrets from the daemon's environment. Only the daemon's user and root
    /// may connect. Restart the daemon after an upgrade, as it refuses a command that it does not fully know.
    Daemon(daemon::Args),
    /// Check a site's sources or drafts, with no build and no network
    ///
    /// It reads Markdown, MDX, reStructuredText and HTML, and resolves each link as the site's generator does. Other
    /// Markdown is judged as GitHub shows it. Exit 2 means that a file could not be read or saved. The others are still
    /// judged.
    ///
    /// The summary counts the distinct targets, and those of them that were skipped or are unverified. It also counts
    /// the pieces of source that could not be understood, and a note names the first five. A run that checked no link
    /// says so. A link that names the site's own host, in a page or a README, is judged by the sources too. The host
    /// may serve more than this build, so a missing page is dead only if git shows that it moved, or the site has pages
    /// below its address.
    ///
    /// With a config, an address that the last sweep saw is alive, even if no source has it. A page that was published
    /// after the last sweep and has no source file counts as dead until the next one. A stamp's age and a counter's
    /// outside source are left to the sweep. A draft with no `<html>` of its own is judged as if it stood in
    /// `<main><article>`, and is not faulted for what its theme will add.
    Lint(lint::Args),
    /// Give an editor lint's findings, fixes and link completion, as a language server on stdin and stdout
    ///
    /// The server reads `sitemend.toml` in the editor's top folder, or the file that `--config` names. A heading is not
    /// renamed if another in its file has the same words, before or after, since their links could change places. After
    /// a rename, a message names the links and menus that you must mend yourself.
    ///
    /// Unsaved text in other open files counts. A message that is too large or malformed gets an error, and the server
    /// goes on.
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
    ///
    /// A worker serves any number of sites. It must be built from the same source as the sweep, for any system, and
    /// refuses a sweep that is not. On SIGTERM it finishes its pages and exits 0.
    Worker(worker::Args),
    /// Check the config, the login and the version guard
    ///
    /// `config` passes if the config and the rules load. `site` passes if the page at `url` can be read on that origin,
    /// with the config's credentials. `chrome` passes if Chrome starts and runs a script; without it, this fails if
    /// pages must be rendered, and otherwise warns. `ledger` passes if the state folder can be opened or made, and
    /// belongs to this site. `store` passes if the login works and the version guard is in place, and warns of a login
    /// sent over plain `http`.
    ///
    /// It goes on past a failure, and exits 2 if any check failed. It changes no text, except for a moment on a `rest`
    /// store's test document. With the `git` store it clones, tries a dry push and runs the build.
    Doctor,
    /// Print the WordPress plugin, which keeps sitemend from overwriting an edit
    ///
    /// By default it is one file, for `wp-content/mu-plugins`. The zip holds the same code. The plugin needs PHP 7.4 or
    /// later, and adds no table.
    WordpressPlugin(wordpress_plugin::Args),
    /// Write the whole ledger as JSON Lines
    ///
    /// It holds the undo records too, and no token. Each line is an object with one key: `ledger` first, then `survey`,
    /// `run`, `bug`, `note`, `pull` and `undo`, and `end` last.
    Export,
    /// Read an export into a new ledger
    ///
    /// It needs a ledger with no history, as it does not merge. It stores nothing unless the file is whole, is for the
    /// config's site, and has undo records that match their digests. If the site has moved, change `site` in the first
    /// line.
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
        CliCommand::Doctor => LedgerCommand::Doctor.run_or_send(options).await,
        CliCommand::WordpressPlugin(args) => wordpress_plugin::run(args, &options),
        CliCommand::Export => LedgerCommand::Export.run_or_send(options).await,
        CliCommand::Import(args) => LedgerCommand::Import(args).run_or_send(options).await,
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
