//! `sitemend replace`

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_heal::HealRequest;
use sitemend_heal::configured_moves::parse_target;
use sitemend_heal::replace::{AddressChange, replace};

use super::Exit;
use super::heal::RunPrinter;
use super::ledger_context::LedgerContext;
use super::options::CrawlFlags;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// The address that the links have: a URL, a path on the site, or a source file's path
    ///
    /// The scheme, percent-encoding and a last slash do not matter. A query or a fragment narrows it: with `/?p=5` and
    /// `/five/`, the link `/?p=5&a=1` becomes `/five/?a=1`. A `mailto:` address is refused.
    old: String,
    /// The address that they should have, which must answer 200
    ///
    /// It may redirect only to add or drop a last slash, and the links then get the address that answers.
    new: String,
    /// Also change every address below OLD, to the same path below NEW
    ///
    /// With `/blog` and `/news`, `/blog/2020/a/` becomes `/news/2020/a/`, and `/blogroll/` stays. An address that is
    /// below NEW already stays too, so a second run does no harm. Each resulting address must answer 200, and keeps the
    /// last slash as its link had it. The links whose address does not answer are left as they are, and listed.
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
    Ok(RunPrinter { ledger: &ledger, config: &site.config, options: context.options }
        .print(replaced)?
        .unless_interrupted(&stop))
}
