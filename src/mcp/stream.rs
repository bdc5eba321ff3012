//! Carries messages as lines of JSON, on stdio or a socket. rmcp's own reader drops a line that is no JSON in silence,
//! which leaves a client waiting.

use anyhow::{Context, Result};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::{ErrorData, ServiceExt};
use serde::Deserialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::MAX_MESSAGE_BYTES;
use crate::server::McpServer;

/// So much of a message that is too large is read, to find the id that its refusal needs.
const MAX_READ_BYTES: u64 = 32 << 20;

/// Serves one client until it closes its side.
pub async fn serve_stream(
    server: McpServer,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> Result<()> {
    let (mut to_server, received) = mpsc::channel(0);
    let (to_client, mut sent) = mpsc::channel::<ServerJsonRpcMessage>(0);
    let mut refusals = to_client.clone();
    let reading = async move {
        let mut input = BufReader::new(input);
        while let Some(line) = read_line(&mut input).await? {
            // A client that reads no answers is not heard either, so they cannot pile up.
            let is_heard = futures::future::poll_fn(|task| refusals.poll_ready(task)).await.is_ok();
            let is_taken = match parse(&line) {
                _ if line.trim_ascii().is_empty() => true,
                Ok(message) => to_server.send(message).await.is_ok(),
                Err(refusal) => refusals.send(*refusal).await.is_ok(),
            };
            if !(is_heard && is_taken) {
                break;
            }
        }
        anyhow::Ok(())
    };
    let writing = async move {
        while let Some(message) = sent.next().await {
            output.write_all((serde_json::to_string(&message)? + "\n").as_bytes()).await?;
            output.flush().await?;
        }
        anyhow::Ok(())
    };
    let serving = async {
        match server.serve((to_client, received)).await {
            Ok(running) => running.waiting().await.map(drop).context("the server failed"),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error).context("the client did not start as MCP requires"),
        }
    };
    tokio::try_join!(reading, writing, serving).map(drop)
}

/// Returns the next line, or its start if it is very long.
async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> std::io::Result<Option<Vec<u8>>> {
    let (mut line, mut rest) = (Vec::new(), Vec::new());
    input.take(MAX_READ_BYTES).read_until(b'\n', &mut line).await?;
    let mut is_whole = line.ends_with(b"\n");
    while !is_whole && input.take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut rest).await? > 0 {
        is_whole = rest.ends_with(b"\n");
        rest.clear();
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    #[derive(Deserialize)]
    struct Envelope {
        id: Option<RequestId>,
    }
    let error = if line.len() > MAX_MESSAGE_BYTES {
        ErrorData::invalid_request(format!("a message may have {} MB at most", MAX_MESSAGE_BYTES >> 20), None)
    } else {
        match serde_json::from_slice(line) {
            Ok(message) => return Ok(message),
            Err(why) if why.is_data() => ErrorData::invalid_request("this is no JSON-RPC message of MCP", None),
            Err(why) => ErrorData::parse_error(format!("the line is no JSON: {why}"), None),
        }
    };
    let id = serde_json::from_slice::<Envelope>(line).ok().and_then(|envelope| envelope.id);
    Err(ServerJsonRpcMessage::error(error, id).into())
}
