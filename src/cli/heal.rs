//! `sitemend heal`

use anyhow::Result;
use sitemend_heal::results::HealReport;
use sitemend_heal::{AbortedRun, HealRequest, heal};
use sitemend_report as report;
use sitemend_report::json;

use super::options::CrawlFlags;
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    /// Only these bugs [default: the pool, oldest first]
    #[arg(value_name = "ID", value_parser = bug_id)]
    ids: Vec<u64>,
    /// Show the diffs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most writes in this run [default: `[heal] dispatch-limit`]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    crawl: CrawlFlags,
}

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    check_output(options)?;
    let site = options.site(args.crawl.apply(options.config()?)).await?;
    let ledger = options.ledger(&site.config)?;
    let request = HealRequest { ids: args.ids, dry_run: args.dry_run, limit: args.limit, ..HealRequest::default() };
    let stop = options.on_interrupt()?;
    let exit = print_run(heal(&site, &ledger, &request, stop.clone()).await, options)?;
    Ok(if stop.is_cancelled() { Exit::Failed } else { exit })
}

/// As listings print it, or bare.
pub fn bug_id(text: &str) -> Result<u64, &'static str> {
    text.trim_start_matches('#').parse().map_err(|_| "a bug's id is a number, as `sitemend bugs` shows it")
}

/// Before anything is changed, so that no change goes unreported.
pub fn check_output(options: &GlobalOptions) -> Result<()> {
    options.wants_json()?;
    options.check_output()
}

/// A run that was cut short is shown as far as it got, before its error.
pub fn print_run(ended: Result<HealReport>, options: &GlobalOptions) -> Result<Exit> {
    if let Some(AbortedRun { report: worked, .. }) = ended.as_ref().err().and_then(anyhow::Error::downcast_ref) {
        print(worked, options)?;
    }
    print(&ended?, options)
}

pub fn print(worked: &HealReport, options: &GlobalOptions) -> Result<Exit> {
    let as_json = options.wants_json()?;
    options.write(|out| {
        if as_json {
            json::write(&report::heal_report::to_json(&worked), out)
        } else {
            report::heal_report::write(&worked, out)
        }
    })?;
    Ok(if worked.is_clean() { Exit::Clean } else { Exit::Findings })
}
