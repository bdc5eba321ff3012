//! `sitemend sweep`

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_audit::CrawlForbidden;
use sitemend_config::Config;
use sitemend_config::render::RenderMode;
use sitemend_heal::results::alerts::describe_start;
use sitemend_heal::sweep::SweepKind;
use sitemend_ledger::Ledger;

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
    let swept = context.sweep(&site, &ledger, &kind, &stop).await.map_err(|error| with_alerts(error, &ledger));
    Ok(printer.print_crawl(swept, &site)?.unless_interrupted(&stop))
}

/// A crawl that robots.txt forbids has no report, whose notes would say that search engines are shut out too.
fn with_alerts(error: anyhow::Error, ledger: &Ledger) -> anyhow::Error {
    if !error.is::<CrawlForbidden>() {
        return error;
    }
    let alerts = ledger.alerts().unwrap_or_default().into_iter().filter(|alert| alert.is_pressing(Timestamp::now()));
    alerts.fold(error, |error, alert| anyhow!("{error:#}\n{}", describe_start(&alert)))
}

/// Whether the flags make the sweep cover less than the config does.
fn is_narrower(flagged: &Config, written: &Config) -> bool {
    flagged.crawl.max_pages < written.crawl.max_pages
        || flagged.crawl.exclude.written() != written.crawl.exclude.written()
        || flagged.crawl.external != written.crawl.external
        || ![written.render.mode, RenderMode::Always].contains(&flagged.render.mode)
}
