//! The DevTools protocol over Chrome's pipe. A debugging port would be open to every user of the machine.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use chromiumoxide::Command;
use serde::Deserialize;
use serde_json::{Value, json};
use sitemend_base::locked;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};

use crate::RenderError;

/// This leaves room for the largest page that a tab returns, with every character escaped.
const MAX_MESSAGE: u64 = 256 << 20;

pub(crate) struct DevToolsEvent {
    pub method: String,
    pub params: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DevToolsMessage {
    id: Option<u64>,
    session_id: Option<String>,
    method: Option<String>,
    #[serde(default, alias = "result")]
    params: Value,
    error: Option<DevToolsError>,
}

#[derive(Deserialize)]
struct DevToolsError {
    message: String,
}

/// Who waits for which message. It becomes `None` once Chrome has gone, which wakes them all.
type SharedSubscribers = Arc<Mutex<Option<Subscribers>>>;

#[derive(Default)]
struct Subscribers {
    last_id: u64,
    calls: HashMap<u64, oneshot::Sender<Result<Value, DevToolsError>>>,
    sessions: HashMap<String, mpsc::UnboundedSender<DevToolsEvent>>,
}

/// A channel for commands to the browser itself, or to one of its tabs.
#[derive(Clone)]
pub(crate) struct DevToolsSession {
    id: Option<String>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    subscribers: SharedSubscribers,
}

impl DevToolsSession {
    pub(crate) fn connect(mut to_chrome: pipe::Sender, from_chrome: pipe::Receiver) -> Self {
        let (outbox, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        let subscribers = Arc::new(Mutex::new(Some(Subscribers::default())));
        tokio::spawn(async move {
            while let Some(message) = queued.recv().await
                && to_chrome.write_all(&message).await.is_ok()
            {}
        });
        tokio::spawn(deliver(from_chrome, subscribers.clone()));
        Self { id: None, outbox, subscribers }
    }

    /// Returns the session of an attached tab, with its events. They end when the tab or the browser does.
    pub(crate) fn attached(&self, id: String) -> (Self, mpsc::UnboundedReceiver<DevToolsEvent>) {
        let (sender, events) = mpsc::unbounded_channel();
        if let Some(subscribers) = locked(&self.subscribers).as_mut() {
            subscribers.sessions.insert(id.clone(), sender);
        }
        (Self { id: Some(id), ..self.clone() }, events)
    }

    pub(crate) fn is_connected(&self) -> bool {
        locked(&self.subscribers).is_some()
    }

    /// Sends a command and waits for its answer. A hung tab never answers, so every caller needs a time limit.
    pub(crate) async fn call<C: Command>(&self, command: C) -> Result<C::Response, RenderError> {
        let answer = self.submit(command).await.map_err(|_| RenderError::Crashed)?;
        let value = answer.map_err(|error| RenderError::Failed(error.message))?;
        C::response_from_value(value)
            .map_err(|error| RenderError::Failed(format!("Chrome's answer is unclear: {error}")))
    }

    /// Sends a command whose answer does not matter.
    pub(crate) fn send<C: Command>(&self, command: C) {
        drop(self.submit(command));
    }

    fn submit<C: Command>(&self, command: C) -> oneshot::Receiver<Result<Value, DevToolsError>> {
        let (sender, answer) = oneshot::channel();
        let mut message = json!({ "method": command.identifier(), "params": command });
        {
            let mut subscribers = locked(&self.subscribers);
            let Some(subscribers) = subscribers.as_mut() else { return answer };
            subscribers.last_id += 1;
            message["id"] = subscribers.last_id.into();
            subscribers.calls.retain(|_, caller| !caller.is_closed());
            subscribers.calls.insert(subscribers.last_id, sender);
        }
        if let Some(id) = &self.id {
            message["sessionId"] = id.as_str().into();
        }
        let mut bytes = message.to_string().into_bytes();
        bytes.push(0);
        // If Chrome has gone, `deliver` tells the caller.
        let _ = self.outbox.send(bytes);
        answer
    }
}

/// Passes each of Chrome's messages to the call or the tab that waits for it, until Chrome has gone.
async fn deliver(from_chrome: pipe::Receiver, subscribers: SharedSubscribers) {
    let mut reader = BufReader::with_capacity(1 << 16, from_chrome);
    loop {
        let mut bytes = Vec::new();
        if (&mut reader).take(MAX_MESSAGE).read_until(0, &mut bytes).await.is_err() || bytes.pop() != Some(0) {
            break;
        }
        let Some(message) = parse(&bytes) else { continue };
        let mut subscribers = locked(&subscribers);
        let Some(subscribers) = subscribers.as_mut() else { break };
        if let Some(caller) = message.id.and_then(|id| subscribers.calls.remove(&id)) {
            let _ = caller.send(message.error.map_or(Ok(message.params), Err));
        } else if let Some(method) = message.method {
            if method == "Target.detachedFromTarget" {
                subscribers.sessions.remove(message.params["sessionId"].as_str().unwrap_or_default());
            } else if let Some(tab) = message.session_id.and_then(|id| subscribers.sessions.get(&id)) {
                let _ = tab.send(DevToolsEvent { method, params: message.params });
            }
        }
    }
    *locked(&subscribers) = None;
}

fn parse(bytes: &[u8]) -> Option<DevToolsMessage> {
    serde_json::from_slice(bytes).ok().or_else(|| {
        // A page's strings may hold half of a surrogate pair, which JSON can spell and Rust cannot.
        let escapes = regex::Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.").ok()?;
        let text = String::from_utf8_lossy(bytes);
        let mended = escapes.replace_all(&text, |found: &regex::Captures| match found.get(1) {
            Some(_) => "\u{fffd}".to_owned(),
            None => found[0].to_owned(),
        });
        serde_json::from_str(&mended).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let message = parse(br#"{"id":1,"result":"a\ud83d b\ud83d\ude00 \\ud83d \udE00"}"#).unwrap();
        assert_eq!(message.params, "a\u{fffd} b😀 \\ud83d \u{fffd}");
    }
}
