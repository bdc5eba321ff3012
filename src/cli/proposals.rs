//! `sitemend proposals`

use std::io::{self, Write};

use anyhow::Result;
use sitemend_base::wording::printable;
use sitemend_heal::prevention;
use sitemend_ledger::GuardProposal;
use sitemend_report::human::{BOLD, DIM};
use sitemend_report::json;

use super::heal::check_output;
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<ProposalsSubcommand>,
    /// Closed proposals too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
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

pub async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    check_output(options)?;
    let ledger = options.ledger(&options.config()?)?;
    let proposals = match args.action {
        Some(ProposalsSubcommand::Close { ids, reason }) => prevention::close(&ledger, &ids, reason.as_deref()).await?,
        None => ledger.guard_proposals()?.into_iter().filter(|one| args.all || one.closed.is_none()).collect(),
    };
    let as_json = options.wants_json()?;
    options.write(
        |out| if as_json { json::write(&prevention::to_json(&proposals), out) } else { list(&proposals, out) },
    )?;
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
