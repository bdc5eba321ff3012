//! `sitemend replace`

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_heal::HealRequest;
use sitemend_heal::configured_moves::parse_target;
use sitemend_heal::replace::{AddressChange, replace};

use super::Exit;
use super::heal::print_run;
use super::ledger_context::LedgerContext;
use super::options::CrawlFlags;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// The address that the links have: a URL, a path on the site, or a source file's path
    old: String,
    /// The address that they should have, which must answer 200
    new: String,
    /// Also change every address below OLD, to the same path below NEW
    #[arg(long)]
    prefix: bool,
    /// Show the diffs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most writes in this run [default: no limit]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    crawl: CrawlFlags,
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let config = args.crawl.apply(context.options.config()?)?;
    let old = parse_target(&config, &args.old, "OLD", false).await?;
    let new = parse_target(&config, &args.new, "NEW", true).await?;
    let change = AddressChange::new(old, new, args.prefix)?;
    let site = context.site(config).await?;
    let (ledger, stop) = (context.ledger(&site.config)?, context.on_interrupt()?);
    let request = HealRequest { dry_run: args.dry_run, limit: args.limit, ..HealRequest::default() };
    let replaced = Box::pin(replace(&site, &ledger, &change, request, stop.clone())).await;
    Ok(print_run(replaced, context.options)?.unless_interrupted(&stop))
}
