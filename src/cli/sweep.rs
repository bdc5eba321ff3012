//! `sitemend sweep`

use anyhow::Result;

use super::options::{CrawlFlags, FailFlags};
use super::{Exit, Options};
use crate::audit::Site;
use crate::ledger::Ledger;
use crate::sweep::sweep;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    crawl: CrawlFlags,
    #[command(flatten)]
    fail: FailFlags,
}

pub async fn run(args: Args, options: &Options) -> Result<Exit> {
    let printer = args.fail.printer(options)?;
    let site = Site::open(args.crawl.apply(options.config()?)).await?;
    let ledger = Ledger::open(&site.config)?;
    let stop = super::on_interrupt()?;
    let exit = printer.print(sweep(&site, &ledger, stop.clone()).await?)?;
    Ok(if stop.is_cancelled() { Exit::Failed } else { exit })
}
