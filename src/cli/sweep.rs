//! `sitemend sweep`

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_config::render::RenderMode;
use sitemend_heal::sweep::SweepKind;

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
    let swept = context.sweep(&site, &ledger, &kind, &stop).await;
    Ok(printer.print_crawl(swept, &site)?.unless_interrupted(&stop))
}

/// Whether the flags make the sweep cover less than the config does.
fn is_narrower(flagged: &Config, written: &Config) -> bool {
    flagged.crawl.max_pages < written.crawl.max_pages
        || flagged.crawl.exclude.written() != written.crawl.exclude.written()
        || flagged.crawl.external != written.crawl.external
        || ![written.render.mode, RenderMode::Always].contains(&flagged.render.mode)
}
