//! A worker's calls to one sweep.

use async_trait::async_trait;
use bytes::Bytes;
use sitemend_crawl::{Doubt, Keeper, Signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::desk::LEASE;
use crate::link::Link;
use crate::protocol::{Call, Entry, MAX_BYTES, desk_of};

#[derive(Clone)]
pub struct Caller {
    link: Link,
    desk: String,
    /// Cancelled by the first call that fails. A page that was loading then may lack a script through no fault of the
    /// site's, and the browser remembers such things. So no later call is made, and no such result is ever sent.
    pub broken: CancellationToken,
}

impl Caller {
    pub fn new(link: Link, sweep: &str) -> Self {
        Self { link, desk: desk_of(sweep), broken: CancellationToken::new() }
    }

    async fn call(&self, call: Call, bytes: &[u8]) -> Option<Bytes> {
        let answer = tokio::select! {
            biased;
            () = self.broken.cancelled() => None,
            () = self.link.next_loss() => None,
            answer = self.link.client.request(self.desk.clone(), call.with(bytes)) => answer.ok(),
        };
        if answer.is_none() {
            self.broken.cancel();
        }
        answer.map(|answer| answer.payload)
    }

    /// A brief that is too large is cut short, and so does not parse.
    pub async fn brief(&self) -> Option<Vec<u8>> {
        let mut brief = Vec::new();
        loop {
            let part = self.call(Call::Brief { offset: brief.len() }, &[]).await?;
            if part.is_empty() || brief.len() + part.len() > MAX_BYTES {
                return Some(brief);
            }
            brief.extend_from_slice(&part);
        }
    }

    /// Whether the sweep has the result now, or needs it no longer.
    pub async fn deliver(&self, job: u64, result: &[u8]) -> bool {
        let (attempt, mut offset) = (fastrand::u64(..), 0);
        for part in result.chunks(self.link.part_bytes()) {
            let is_last = offset + part.len() == result.len();
            if self.call(Call::Part { job, attempt, offset, is_last }, part).await.is_none_or(|answer| answer != "true")
            {
                return false;
            }
            offset += part.len();
        }
        true
    }

    async fn ask_for_turn(self, url: Url) -> Result<Option<UnboundedSender<Signal>>, Doubt> {
        let answer = self.call(Call::Enter { url }, &[]).await;
        match answer.and_then(|answer| serde_json::from_slice(&answer).ok()) {
            Some(Entry::Turn(turn)) => {
                let (sender, signals) = mpsc::unbounded_channel();
                tokio::spawn(self.hold(turn, signals));
                Ok(Some(sender))
            }
            Some(Entry::NotYet) => Ok(None),
            Some(Entry::Denied(reason)) => Err(Doubt::Other(reason.into())),
            None => {
                self.broken.cancel();
                Err(no_answer())
            }
        }
    }

    async fn hold(self, turn: u64, mut signals: UnboundedReceiver<Signal>) {
        loop {
            let call = match timeout(LEASE / 4, signals.recv()).await {
                Ok(None) => Call::Leave { turn },
                Ok(signal) => Call::Hold { turn, signal },
                Err(_) => Call::Hold { turn, signal: None },
            };
            // If this is lost, the turn runs out.
            let _ = self.link.client.publish(self.desk.clone(), call.with(&[])).await;
            if matches!(call, Call::Leave { .. }) {
                return;
            }
        }
    }
}

fn no_answer() -> Doubt {
    Doubt::Other("the sweep does not answer".into())
}

#[async_trait]
impl Keeper for Caller {
    async fn enter(&self, url: &Url) -> Result<UnboundedSender<Signal>, Doubt> {
        loop {
            // A task of its own, which gives the turn back if the page has stopped waiting for it.
            let asked = tokio::spawn(self.clone().ask_for_turn(url.clone())).await;
            if let Some(turn) = asked.map_err(|_| no_answer())?? {
                return Ok(turn);
            }
        }
    }
}
