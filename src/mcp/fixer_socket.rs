//! Serves the tools to a fixer, on the socket in its sandbox.

use anyhow::{Context, anyhow};
use futures::channel::{mpsc, oneshot};
use futures::future::LocalBoxFuture;
use futures::{StreamExt, stream};
use sitemend_heal::HealRequest;
use sitemend_heal::agent::FixerSession;
use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;

use crate::context::{ToolContext, ToolTarget};
use crate::server::McpServer;
use crate::stream::serve_stream;
use crate::tools::{ToolScope, WriteAccess};

const MAX_CONNECTIONS: usize = 4;
const MAX_CALLS: usize = 1000;

/// A [`sitemend_heal::agent::FixerToolServer`]. rmcp runs each call as a task of its own, which cannot borrow the
/// healer's site and ledger. So the calls come back here through a channel.
pub fn serve_fixer<'s>(listener: &'s UnixListener, session: FixerSession<'s>) -> LocalBoxFuture<'s, ()> {
    let scope = ToolScope { bug: Some(session.bug_id()), access: WriteAccess::ScratchCopy };
    let (calls, received) = mpsc::unbounded();
    let server = McpServer::new(&session.site.config, scope, move |call, _| {
        let (reply, answer) = oneshot::channel();
        let _ = calls.unbounded_send((call, reply));
        async { answer.await.with_context(|| format!("a fixer may make {MAX_CALLS} calls in one run"))? }
    });
    let answering = async move {
        let target = ToolTarget::ScratchCopy(session);
        let context = ToolContext::new(session.site, session.ledger, scope, target, CancellationToken::new());
        let mut received = received.take(MAX_CALLS);
        while let Some((call, reply)) = received.next().await {
            let _ = reply.send(match &context {
                Ok(context) => context.answer(call).await,
                Err(error) => Err(anyhow!("{error:#}")),
            });
        }
    };
    let accepted = stream::unfold((), async |()| listener.accept().await.ok().map(|(stream, _)| (stream, ())));
    let serving = accepted.for_each_concurrent(MAX_CONNECTIONS, move |stream| {
        let (server, (input, output)) = (server.clone(), stream.into_split());
        // A client may hang up whenever it likes.
        async move { _ = serve_stream(server, input, output).await }
    });
    Box::pin(async move { _ = tokio::join!(answering, serving) })
}

/// Returns the request from which every run starts that may hand a bug to a fixer.
pub fn heal_request() -> HealRequest {
    HealRequest { tool_server: Some(serve_fixer), ..HealRequest::default() }
}
