//! One call of `sitemend mcp`, as a command that needs the ledger.

use anyhow::Result;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use sitemend_heal::sweep::SweepKind;
use sitemend_mcp::{ToolCall, ToolContext, ToolScope, ToolTarget, serve_fixer};

use super::Exit;
use super::ledger_context::LedgerContext;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    pub call: ToolCall,
    pub scope: ToolScope,
}

/// Prints the answer as JSON.
pub(super) async fn run(Args { call, scope }: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let site = context.site(context.options.config()?).await?;
    let (ledger, stop) = (context.ledger(&site.config)?, context.on_interrupt()?);
    // A sweep that a person asks for also ends the time that authors have to correct their own links.
    let sweep = || context.sweep(&site, &ledger, &SweepKind::Scheduled, &stop).boxed_local();
    let target = ToolTarget::Store { sweep: &sweep, tool_server: serve_fixer };
    let answer = ToolContext::new(&site, &ledger, scope, target, stop.clone())?.answer(call).await?;
    context.options.write_bytes(&serde_json::to_vec(&answer)?)?;
    Ok(Exit::Clean)
}
