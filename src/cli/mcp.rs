//! `sitemend mcp`. Each call is a ledger command of its own, so the ledger is free between calls, and a daemon that holds
//! it runs them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::FutureExt;
use sitemend_audit::Site;
use sitemend_config::blocking_task::run_blocking_async;
use sitemend_mcp::{McpServer, ToolScope, WriteAccess, serve_stream};
use tokio::io::{AsyncWriteExt, copy, stdin, stdout};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use super::heal::bug_id;
use super::ledger_request::LedgerCommand;
use super::{Exit, GlobalOptions, mcp_call};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Confine the tools to this bug's documents, the site, and the bug's own links
    #[arg(long, value_name = "ID", value_parser = bug_id)]
    bug: Option<u64>,
    /// Pass stdin and stdout on to the socket that a fixer is given as $SITEMEND_MCP_SOCKET
    #[arg(long, value_name = "PATH", conflicts_with = "bug")]
    socket: Option<PathBuf>,
}

pub(super) async fn run(args: Args, options: GlobalOptions) -> Result<Exit> {
    if let Some(socket) = args.socket {
        return relay(&socket).await.map(|()| Exit::Clean);
    }
    Site::hide_progress();
    let (config, stop) = (options.config()?, super::on_interrupt()?);
    let scope = ToolScope { bug: args.bug, access: WriteAccess::Site };
    // The lock also gives one call at a time the ledger.
    let options = Arc::new(Mutex::new(options));
    let (shared, interrupted) = (options.clone(), stop.clone());
    let server = McpServer::new(&config, scope, move |call, given_up| {
        let (options, interrupted) = (shared.clone(), interrupted.clone());
        async move {
            let options = options.lock_owned().await;
            anyhow::ensure!(!given_up.is_cancelled() && !interrupted.is_cancelled(), "the call was given up");
            let command = LedgerCommand::McpCall(mcp_call::Args { call, scope });
            let printed = run_blocking_async(async move || {
                let mut own = options.clone();
                own.stop = Some(given_up.clone());
                let running = command.output(own);
                let interrupting = interrupted.cancelled().then(async |()| {
                    given_up.cancel();
                    std::future::pending().await
                });
                tokio::select! { printed = running => printed, never = interrupting => never }
            });
            Ok(serde_json::from_slice(&printed.await?)?)
        }
    });
    let served = stop.run_until_cancelled(serve_stream(server, stdin(), stdout())).await;
    // A write that has begun is finished.
    stop.cancel();
    drop(options.lock().await);
    served.transpose().map(|_| Exit::Clean)
}

async fn relay(socket: &Path) -> Result<()> {
    let stream = UnixStream::connect(socket).await;
    let stream = stream.with_context(|| {
        format!("cannot reach {}, which is there only while sitemend runs a fixer", socket.display())
    })?;
    let (mut answers, mut calls) = stream.into_split();
    tokio::spawn(async move { copy(&mut stdin(), &mut calls).await.and(calls.shutdown().await) });
    Ok(copy(&mut answers, &mut stdout()).await.map(drop)?)
}
