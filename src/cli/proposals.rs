//! `sitemend proposals`

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_heal::prevention;
use sitemend_report::proposals::{ProposalListJson, write_list};

use super::Exit;
use super::ledger_context::LedgerContext;

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<ProposalsSubcommand>,
    /// Closed advice too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
enum ProposalsSubcommand {
    /// Close pieces of advice. Only a new defect opens another for the same rule
    Close {
        /// Their numbers
        #[arg(value_name = "ID", required = true)]
        ids: Vec<u64>,
        /// Why, for the notes
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let ledger = context.ledger(&context.options.config()?)?;
    let proposals = match args.action {
        Some(ProposalsSubcommand::Close { ids, reason }) => prevention::close(&ledger, &ids, reason.as_deref()).await?,
        None => ledger.guard_proposals()?.into_iter().filter(|one| args.all || one.closed.is_none()).collect(),
    };
    context.options.print(|| ProposalListJson::of(&proposals), |out| write_list(&proposals, out))?;
    Ok(Exit::Clean)
}
