//! While a daemon holds the ledger, a command that needs it runs inside the daemon, as the same code.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use futures::future::LocalBoxFuture;
use sitemend_audit::Site;
use sitemend_base::locked;
use sitemend_config::Config;
use sitemend_config::render::RenderMode;
use sitemend_daemon::command_socket::CommandCall;
use sitemend_daemon::{WatchedSite, command_socket};
use sitemend_heal::sweep;
use sitemend_heal::sweep::SweepKind;
use sitemend_ledger::Ledger;
use sitemend_rules::findings::Report;
use tokio_util::sync::CancellationToken;

use super::{Cli, CliCommand, Exit, GlobalOptions};

/// What a command has in place of a process of its own.
#[derive(Clone)]
pub struct Guest {
    watch: Arc<WatchedSite>,
    stop: CancellationToken,
    /// The caller's working directory.
    pub folder: PathBuf,
    pub styled: bool,
    pub output: Arc<Mutex<Vec<u8>>>,
}

impl CliCommand {
    fn needs_ledger(&self) -> bool {
        matches!(
            self,
            Self::Sweep(_)
                | Self::Bugs(_)
                | Self::Heal(_)
                | Self::Changes(_)
                | Self::Undo(_)
                | Self::Proposals(_)
                | Self::Export(_)
        )
    }
}

/// None if the command is to run in this process.
pub async fn hand_over(command: &CliCommand, options: &GlobalOptions) -> Result<Option<Exit>> {
    let config = (command.needs_ledger() && options.guest.is_none()).then(|| options.config()).and_then(Result::ok);
    let Some(daemon) = config.and_then(|config| command_socket::connect(&config.state_folder())) else {
        return Ok(None);
    };
    options.check_output()?;
    let (arguments, folder) = (std::env::args_os().collect(), std::env::current_dir()?.into());
    let call = CommandCall { arguments, folder, styled: options.is_styled() };
    let (exit, output) = command_socket::send(daemon, &call, super::on_interrupt()?).await?;
    options.write_bytes(&output)?;
    Ok(Some([Exit::Clean, Exit::Findings].into_iter().find(|known| *known as u8 == exit).unwrap_or(Exit::Failed)))
}

/// The daemon's side.
pub fn serve(
    call: CommandCall,
    watch: Arc<WatchedSite>,
    stop: CancellationToken,
) -> LocalBoxFuture<'static, Result<(u8, Vec<u8>)>> {
    Box::pin(async move {
        let Cli { command, mut options } = Cli::try_parse_from(call.arguments)
            .context("the daemon that holds this ledger does not know this command; restart it after an upgrade")?;
        ensure!(command.needs_ledger(), "the daemon does not run this command");
        let (folder, output) = (PathBuf::from(call.folder), Arc::default());
        options.config = Some(folder.join(options.config_path()));
        options.rules = options.rules.map(|rules| folder.join(rules));
        options.guest =
            Some(Guest { watch: watch.clone(), stop, folder, styled: call.styled, output: Arc::clone(&output) });
        // `heal --limit 1` must not be followed at once by more repairs than were asked for.
        let (before, fills_pool) =
            (watch.ledger.revision(), matches!(&command, CliCommand::Bugs(args) if args.fills_pool()));
        let exit = super::run(command, &options).await;
        if watch.ledger.revision() != before {
            watch.after_ledger_change()?;
            if fills_pool {
                watch.drain_soon();
            }
        }
        Ok((exit? as u8, std::mem::take(&mut *locked(&output))))
    })
}

/// What differs between a command in its own process and one inside the daemon.
impl GlobalOptions {
    pub fn ledger(&self, config: &Config) -> Result<Arc<Ledger>> {
        let Some(Guest { watch, .. }) = &self.guest else { return Ledger::open(config).map(Arc::new) };
        if !watch.ledger.is_for(config.url()) {
            bail!(
                "the ledger in {} belongs to {}, and this config is for {}\nGive each site its own `state` folder.",
                config.state_folder().display(),
                watch.config().url(),
                config.url()
            );
        }
        Ok(watch.ledger.clone())
    }

    /// Inside the daemon, its requests pass the daemon's gates.
    pub async fn site(&self, config: Config) -> Result<Site> {
        let Some(Guest { watch, .. }) = &self.guest else { return Site::open(config, super::services()).await };
        let pace = |config: &Config| (config.crawl.rate.map(|rate| rate.per_second()), config.crawl.concurrency);
        match pace(&config) == pace(&watch.config()) {
            true => Site::open_with_limiters(config, super::services(), &watch.setup().limiters).await,
            // A gate keeps the pace that it was made with, and this command has asked for another.
            false => Site::open(config, super::services()).await,
        }
    }

    pub fn on_interrupt(&self) -> Result<CancellationToken> {
        self.guest.as_ref().map_or_else(super::on_interrupt, |guest| Ok(guest.stop.clone()))
    }

    pub async fn sweep(&self, site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Report> {
        let errand =
            if is_narrower(&site.config, &self.config()?) { SweepKind::ManualPartial } else { SweepKind::Manual };
        match &self.guest {
            Some(guest) => guest.watch.sweep(site, &errand, stop).await,
            None => sweep::run(site, ledger, &errand, stop).await,
        }
    }
}

fn is_narrower(flagged: &Config, written: &Config) -> bool {
    flagged.crawl.max_pages < written.crawl.max_pages
        || flagged.crawl.external != written.crawl.external
        || ![written.render.mode, RenderMode::Always].contains(&flagged.render.mode)
}
