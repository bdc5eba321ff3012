//! JSON-RPC messages on a pipe, each after a `Content-Length` header. A bad message costs only itself.

use std::io::{self, BufRead, Read, Write};

use serde::Deserialize;
use serde_json::{Value, json};

/// This leaves room for the largest file that `lint` reads, with its escapes.
const MAX_MESSAGE_BYTES: u64 = 40 << 20;
const MAX_HEADER_BYTES: u64 = 4 << 10;

/// A request, a notification, which has no `id`, or the answer to one of ours, which has no `method`.
#[derive(Deserialize)]
pub(super) struct RpcMessage {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
}

pub(super) struct RpcError {
    pub code: i64,
    pub message: String,
}

impl RpcError {
    pub(super) const UNPARSED: i64 = -32700;
    pub(super) const INVALID_REQUEST: i64 = -32600;
    pub(super) const UNKNOWN_METHOD: i64 = -32601;
    pub(super) const INVALID_PARAMS: i64 = -32602;

    pub(super) fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }
}

/// Returns `None` at the end of the input.
pub(super) fn read(input: &mut impl BufRead) -> Option<Result<RpcMessage, RpcError>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|bytes| *bytes > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if line.trim().is_empty() {
            break;
        }
        // The body of a message that had no length runs into the next header.
        length = line.rsplit_once("content-length:").and_then(|(_, number)| number.trim().parse().ok()).or(length);
    }
    let Some(length) = length else {
        return Some(Err(RpcError::new(RpcError::UNPARSED, "the message has no Content-Length")));
    };
    let mut body = input.take(length);
    if length > MAX_MESSAGE_BYTES {
        io::copy(&mut body, &mut io::sink()).ok()?;
        let cause = format!("the message is larger than {} MB", MAX_MESSAGE_BYTES >> 20);
        return Some(Err(RpcError::new(RpcError::INVALID_REQUEST, cause)));
    }
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).ok()?;
    Some(serde_json::from_slice(&bytes).map_err(|error| {
        RpcError::new(if error.is_data() { RpcError::INVALID_REQUEST } else { RpcError::UNPARSED }, error)
    }))
}

pub(super) fn answer(id: Value, result: Result<Value, RpcError>) -> io::Result<()> {
    write(&match result {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(RpcError { code, message }) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
        }
    })
}

pub(super) fn notify<N: lsp_types::notification::Notification>(params: N::Params) -> io::Result<()> {
    write(&json!({ "jsonrpc": "2.0", "method": N::METHOD, "params": params }))
}

fn write(message: &Value) -> io::Result<()> {
    let (body, mut out) = (message.to_string(), io::stdout().lock());
    write!(out, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    out.flush()
}
