//! `sitemend sweep`

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_audit::Site;
use sitemend_config::Config;
use sitemend_config::render::RenderMode;
use sitemend_heal::sweep::{self, SweepKind};
use sitemend_ledger::Ledger;
use sitemend_rules::findings::Report;
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::ledger_context::LedgerContext;
use super::options::{CrawlFlags, FailFlags};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// The folder of a built site, to sweep in place of the live one
    #[arg(value_name = "DIR")]
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    crawl: CrawlFlags,
    #[command(flatten)]
    pub fail: FailFlags,
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let (printer, written) = (args.fail.printer(context.options)?, context.options.config()?);
    let site = context.site(args.crawl.apply(written.clone())?).await?;
    let (ledger, stop) = (context.ledger(&site.config)?, context.on_interrupt()?);
    let kind = if is_narrower(&site.config, &written) { SweepKind::ManualPartial } else { SweepKind::Manual };
    let swept = match context.daemon {
        Some((watched, _)) => watched.sweep(&site, &kind, stop.clone()).await,
        None => sweep_and_prune(&site, &ledger, &kind, &stop).await,
    };
    Ok(printer.print_crawl(swept, &site)?.unless_interrupted(&stop))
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

/// Whether the flags make the sweep cover less than the config does.
fn is_narrower(flagged: &Config, written: &Config) -> bool {
    flagged.crawl.max_pages < written.crawl.max_pages
        || flagged.crawl.exclude.written() != written.crawl.exclude.written()
        || flagged.crawl.external != written.crawl.external
        || ![written.render.mode, RenderMode::Always].contains(&flagged.render.mode)
}
