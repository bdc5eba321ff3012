//! `sitemend sweep`

use anyhow::Result;

use super::audit::report_unreachable_site;
use super::options::{CrawlFlags, FailFlags};
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    crawl: CrawlFlags,
    #[command(flatten)]
    fail: FailFlags,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let printer = args.fail.printer(options)?;
    let site = options.site(args.crawl.apply(options.config()?)).await?;
    let ledger = options.ledger(&site.config)?;
    let stop = options.on_interrupt()?;
    let swept = options.sweep(&site, &ledger, stop.clone()).await;
    let report = report_unreachable_site(swept, &site, options)?;
    let has_failed = report.summary.failure.is_some() || stop.is_cancelled();
    let exit = printer.print(report)?;
    Ok(if has_failed { Exit::Failed } else { exit })
}
