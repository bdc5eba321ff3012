//! A worker's requests to the coordinator of one sweep.

use async_trait::async_trait;
use bytes::Bytes;
use sitemend_crawl::{LoadSignal, RemoteLimiter, UnverifiedReason};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::connection::NatsConnection;
use crate::coordinator_service::PERMIT_LEASE;
use crate::protocol::{CoordinatorRequest, MAX_BYTES, PermitResponse, coordinator_subject};

#[derive(Clone)]
pub(crate) struct CoordinatorClient {
    connection: NatsConnection,
    subject: String,
    /// The first call that fails cancels this token. A page that was loading then may lack a script through no fault of
    /// the site's, and the browser remembers such things. So no later call is made, and no such result is ever sent.
    pub broken: CancellationToken,
}

impl CoordinatorClient {
    pub(crate) fn new(connection: NatsConnection, sweep: &str) -> Self {
        Self { connection, subject: coordinator_subject(sweep), broken: CancellationToken::new() }
    }

    async fn call(&self, call: CoordinatorRequest, bytes: &[u8]) -> Option<Bytes> {
        let answer = tokio::select! {
            biased;
            () = self.broken.cancelled() => None,
            () = self.connection.next_disconnect() => None,
            answer = self.connection.client.request(self.subject.clone(), call.encode(bytes)) => answer.ok(),
        };
        if answer.is_none() {
            self.broken.cancel();
        }
        answer.map(|answer| answer.payload)
    }

    /// Downloads the sweep's settings. If they are too large they are cut short, and so do not parse.
    pub(crate) async fn worker_config(&self) -> Option<Vec<u8>> {
        let mut worker_config = Vec::new();
        loop {
            let part = self.call(CoordinatorRequest::GetConfig { offset: worker_config.len() }, &[]).await?;
            if part.is_empty() || worker_config.len() + part.len() > MAX_BYTES {
                return Some(worker_config);
            }
            worker_config.extend_from_slice(&part);
        }
    }

    /// Sends a job's result. Returns whether the sweep has it now, or needs it no longer.
    pub(crate) async fn deliver(&self, job: u64, result: &[u8]) -> bool {
        let (attempt, mut offset) = (fastrand::u64(..), 0);
        for part in result.chunks(self.connection.part_bytes()) {
            let is_last = offset + part.len() == result.len();
            let receipt = self.call(CoordinatorRequest::ResultPart { job, attempt, offset, is_last }, part).await;
            if receipt.is_none_or(|receipt| receipt != "true") {
                return false;
            }
            offset += part.len();
        }
        true
    }

    /// Returns `None` if the host's queue is long, and the worker must ask again.
    async fn request_permit(self, url: Url) -> Result<Option<UnboundedSender<LoadSignal>>, UnverifiedReason> {
        let answer = self.call(CoordinatorRequest::AcquirePermit { url }, &[]).await;
        match answer.and_then(|answer| serde_json::from_slice(&answer).ok()) {
            Some(PermitResponse::Granted(turn)) => {
                let (sender, signals) = mpsc::unbounded_channel();
                tokio::spawn(self.keep_permit(turn, signals));
                Ok(Some(sender))
            }
            Some(PermitResponse::NotYet) => Ok(None),
            Some(PermitResponse::Denied(reason)) => Err(UnverifiedReason::Other(reason.into())),
            None => {
                self.broken.cancel();
                Err(no_answer())
            }
        }
    }

    /// Renews the permit and passes on its signals, until their sender is dropped.
    async fn keep_permit(self, turn: u64, mut signals: UnboundedReceiver<LoadSignal>) {
        loop {
            let call = match timeout(PERMIT_LEASE / 4, signals.recv()).await {
                Ok(None) => CoordinatorRequest::ReleasePermit { turn },
                Ok(signal) => CoordinatorRequest::RenewPermit { turn, signal },
                Err(_) => CoordinatorRequest::RenewPermit { turn, signal: None },
            };
            // If this message is lost, the permit expires.
            let _ = self.connection.client.publish(self.subject.clone(), call.encode(&[])).await;
            if matches!(call, CoordinatorRequest::ReleasePermit { .. }) {
                return;
            }
        }
    }
}

fn no_answer() -> UnverifiedReason {
    UnverifiedReason::Other("the sweep does not answer".into())
}

#[async_trait]
impl RemoteLimiter for CoordinatorClient {
    async fn acquire(&self, url: &Url) -> Result<UnboundedSender<LoadSignal>, UnverifiedReason> {
        loop {
            // The request runs in its own task, which releases the permit if the page has stopped waiting for it.
            let asked = tokio::spawn(self.clone().request_permit(url.clone())).await;
            if let Some(permit) = asked.map_err(|_| no_answer())?? {
                return Ok(permit);
            }
        }
    }
}
