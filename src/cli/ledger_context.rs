//! What differs between a command that runs in its own process and one that runs inside the daemon.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use jiff::Timestamp;
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_crawl::HostLimiters;
use sitemend_daemon::WatchedSite;
use sitemend_heal::sweep::{self, SweepKind};
use sitemend_ledger::Ledger;
use sitemend_report::open_work::OpenWorkSnapshot;
use sitemend_rules::findings::{OpenWork, Report};
use tokio_util::sync::CancellationToken;

use super::{GlobalOptions, services};

/// `sitemend mcp` runs many commands in one process, and they keep to the site's rate together.
static LIMITERS: LazyLock<HostLimiters> = LazyLock::new(HostLimiters::default);

pub(super) struct LedgerContext<'a> {
    pub options: &'a GlobalOptions,
    /// Inside the daemon: the site that holds the ledger, and the token that the caller's Ctrl-C cancels.
    pub daemon: Option<(&'a WatchedSite, CancellationToken)>,
}

impl LedgerContext<'_> {
    pub(super) fn ledger(&self, config: &Config) -> Result<Arc<Ledger>> {
        let Some((watched, _)) = self.daemon else { return Ledger::open(config).map(Arc::new) };
        if !watched.ledger.is_for(config.url()) {
            let (folder, owner, site) = (config.state_folder(), watched.config(), config.url());
            let cause =
                format!("the ledger in {} belongs to {}, and this config is for {site}", folder.display(), owner.url());
            bail!(UserError::new(cause, "Give each site its own `state` folder."));
        }
        Ok(watched.ledger.clone())
    }

    /// Opens the site behind the daemon's host limiters, unless the command asks for another pace than theirs.
    pub(super) async fn site(&self, config: Config) -> Result<Site> {
        if let Some(folder) = &self.options.built {
            if config.cms.is_some() {
                sitemend_stores::open(&config).await?.prepare_built_folder().await?;
            }
            // The commands that a report suggests would otherwise act on the live site's bugs.
            let folder = folder.display();
            anstream::eprintln!(
                "note: {folder} has its own ledger. Add `--built {folder}` to `bugs`, `heal` and `undo`."
            );
        }
        let pace = |config: &Config| (config.crawl.rate.map(|rate| rate.per_second()), config.crawl.concurrency);
        match self.daemon {
            Some((watched, _)) if pace(&config) == pace(&watched.config()) => {
                Site::open_with_limiters(config, services(), &watched.setup().limiters).await
            }
            Some(_) => Site::open(config, services()).await,
            None => Site::open_with_limiters(config, services(), &LIMITERS).await,
        }
    }

    /// Sweeps, and counts what is open afterwards.
    pub(super) async fn sweep(
        &self,
        site: &Site,
        ledger: &Ledger,
        kind: &SweepKind,
        stop: &CancellationToken,
    ) -> Result<Report> {
        let read_open_work = || OpenWorkSnapshot::read(ledger, site.config.url().as_str());
        let before = read_open_work()?;
        let mut report = match self.daemon {
            Some((watched, _)) => watched.sweep(site, kind, stop.clone()).await?,
            None => sweep_and_prune(site, ledger, kind, stop).await?,
        };
        report.open_work =
            Some(OpenWork { has_store: site.config.cms.is_some(), ..read_open_work()?.counts_since(&before) });
        Ok(report)
    }

    pub(super) fn on_interrupt(&self) -> Result<CancellationToken> {
        self.daemon.as_ref().map_or_else(|| self.options.on_interrupt(), |(_, stop)| Ok(stop.clone()))
    }
}

/// Without a daemon, nothing else would drop old runs and notes.
async fn sweep_and_prune(site: &Site, ledger: &Ledger, kind: &SweepKind, stop: &CancellationToken) -> Result<Report> {
    let mut swept = sweep::run(site, ledger, kind, stop.clone()).await;
    if !stop.is_cancelled()
        && let Err(error) = ledger.prune(Timestamp::now() - site.config.daemon.keep.0)
        && let Ok(report) = &mut swept
    {
        report.notices.push(format!("Could not drop old runs and notes: {error:#}."));
    }
    swept
}
