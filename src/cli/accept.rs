//! `sitemend bugs accept`. With `-i`, `accept_dialogue` asks the person, and sends the steps that need the ledger here.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_heal::HealRequest;
use sitemend_heal::candidates::{self, OfferDecision};
use sitemend_ledger::{BugFilter, Ledger};
use sitemend_report::accept_report::{self, AcceptReportJson};

use super::Exit;
use super::heal::{RunPrinter, bug_id};
use super::ledger_context::LedgerContext;

#[derive(Clone, clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AcceptArgs {
    /// Only the links of these bugs
    #[arg(value_name = "ID", value_parser = bug_id)]
    pub ids: Vec<u64>,
    /// Go through the things to fix on this terminal, with one key for each
    ///
    /// Keys that you type before a question is shown are ignored. Links to one address get several questions if their
    /// candidates differ. The sentence and the first words are read from your site as you go. They are missing for a
    /// file, for a page on another host, and for one that takes over 5 seconds.
    #[arg(long, short)]
    pub interactive: bool,
    /// Show the diffs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most writes in this run [default: no limit]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[arg(skip)]
    step: Option<DialogueStep>,
}

impl AcceptArgs {
    pub(super) fn with_step(&self, step: DialogueStep) -> Self {
        Self { step: Some(step), ..self.clone() }
    }
}

/// What `-i` needs from the ledger, before its questions and after them.
#[derive(Clone, Deserialize, Serialize)]
pub(super) enum DialogueStep {
    /// Prints the offers as JSON.
    ListOffers,
    CarryOut(Vec<OfferDecision>),
}

pub(super) async fn run(
    args: AcceptArgs,
    filter: &BugFilter,
    config: Config,
    ledger: &Ledger,
    context: &LedgerContext<'_>,
) -> Result<Exit> {
    let decisions = match args.step {
        Some(DialogueStep::ListOffers) => {
            let offers = candidates::open_offers(&config, ledger, filter, args.dry_run)?;
            context.options.write_bytes(&serde_json::to_vec(&offers)?)?;
            return Ok(Exit::Clean);
        }
        Some(DialogueStep::CarryOut(decisions)) => Some(decisions),
        None if args.interactive => bail!("-i got no answers, so nothing was accepted"),
        None => None,
    };
    let request = HealRequest { dry_run: args.dry_run, limit: args.limit, ..sitemend_mcp::heal_request() };
    let (site, stop) = (context.site(config).await?, context.on_interrupt()?);
    let accepted = match decisions {
        Some(decisions) => candidates::carry_out(&site, ledger, &decisions, request, stop.clone()).await,
        None => candidates::accept_first(&site, ledger, filter, request, stop.clone()).await,
    };
    let printer = RunPrinter { ledger, config: &site.config, options: context.options };
    let report = match accepted {
        Ok(report) => report,
        Err(error) => return printer.print(Err(error)),
    };
    printer.print_with(
        || AcceptReportJson::of(&report),
        |site, open, out| accept_report::write(&report, site, open, out),
    )?;
    let exit = if report.is_clean() { Exit::Clean } else { Exit::Findings };
    Ok(exit.unless_interrupted(&stop))
}
