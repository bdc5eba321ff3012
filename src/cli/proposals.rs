//! `sitemend proposals`

use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_base::wording::printable;
use sitemend_heal::prevention;
use sitemend_ledger::GuardProposal;
use sitemend_report::human::{BOLD, DIM};
use sitemend_report::json;

use super::ledger_context::LedgerContext;
use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[command(subcommand)]
    action: Option<ProposalsSubcommand>,
    /// Closed proposals too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
enum ProposalsSubcommand {
    /// Close proposals. Only a new defect opens another for the same rule
    Close {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<u64>,
        /// Why, for the proposal's notes
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

pub async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let ledger = context.ledger(&context.options.config()?)?;
    let proposals = match args.action {
        Some(ProposalsSubcommand::Close { ids, reason }) => prevention::close(&ledger, &ids, reason.as_deref()).await?,
        None => ledger.guard_proposals()?.into_iter().filter(|one| args.all || one.closed.is_none()).collect(),
    };
    context.options.print(|| prevention::to_json(&proposals), |out| list(&proposals, out))?;
    Ok(Exit::Clean)
}

fn list(proposals: &[GuardProposal], out: &mut dyn Write) -> io::Result<()> {
    for GuardProposal { id, rule, kind, guard, closed, notes, .. } in proposals {
        let closed = if closed.is_some() { " (closed)" } else { "" };
        writeln!(out, "{BOLD}{id} {kind}[{rule}]{BOLD:#}{closed}\n  {guard}")?;
        notes.last().iter().try_for_each(|note| writeln!(out, "  {DIM}{}{DIM:#}\n", printable(&note.text)))?;
    }
    if proposals.is_empty() { writeln!(out, "No proposals to list.") } else { Ok(()) }
}
