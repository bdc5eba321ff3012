//! The sweep's answers to its workers: its settings, permits from each host's limiter, and receipts for results.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures::StreamExt;
use sitemend_base::locked;
use sitemend_crawl::{Crawler, LoadSignal};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::Url;

use crate::connection::NatsConnection;
use crate::protocol::{CoordinatorRequest, MAX_BYTES, PermitResponse, json};

/// A permit expires if its worker has not renewed it for this long.
pub(crate) const PERMIT_LEASE: Duration = Duration::from_secs(10);
/// A request waits this long for a permit. The wait must end before the worker gives up on an answer.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_OPEN_CALLS: usize = 100_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(365 * 86_400);

pub(crate) struct CoordinatorService {
    connection: NatsConnection,
    worker_config: Bytes,
    crawler: Crawler,
    next_number: AtomicU64,
    permits: Mutex<HashMap<u64, mpsc::Sender<Option<LoadSignal>>>>,
    results: Mutex<HashMap<u64, PartialResult>>,
}

/// The result of one job, as far as it has come.
struct PartialResult {
    attempt: u64,
    bytes: Vec<u8>,
    whole: oneshot::Sender<Vec<u8>>,
}

impl CoordinatorService {
    pub(crate) fn new(connection: NatsConnection, worker_config: Bytes, crawler: Crawler) -> Self {
        Self {
            connection,
            worker_config,
            crawler,
            next_number: 0.into(),
            permits: Mutex::default(),
            results: Mutex::default(),
        }
    }

    /// Returns the number of a new job, and the channel on which its result will come.
    pub(crate) fn register_job(&self) -> (u64, oneshot::Receiver<Vec<u8>>) {
        let job = self.next_number.fetch_add(1, Ordering::Relaxed);
        let (whole, result) = oneshot::channel();
        locked(&self.results).insert(job, PartialResult { attempt: 0, bytes: Vec::new(), whole });
        (job, result)
    }

    pub(crate) fn forget(&self, job: u64) {
        locked(&self.results).remove(&job);
    }

    pub(crate) async fn serve(self: &Arc<Self>, calls: &mut Subscriber) {
        let mut permit_tasks = JoinSet::new();
        while let Some(Message { payload, reply, .. }) = calls.next().await {
            while permit_tasks.try_join_next().is_some() {}
            let Some((request, bytes)) = CoordinatorRequest::decode(&payload) else { continue };
            match (request, reply) {
                (CoordinatorRequest::GetConfig { offset }, Some(reply)) => {
                    let start = offset.min(self.worker_config.len());
                    let end = self.worker_config.len().min(start + self.connection.part_bytes());
                    self.answer(reply, self.worker_config.slice(start..end)).await;
                }
                (CoordinatorRequest::AcquirePermit { url }, Some(reply)) if permit_tasks.len() < MAX_OPEN_CALLS => {
                    permit_tasks.spawn(self.clone().lend_permit(url, reply));
                }
                (CoordinatorRequest::RenewPermit { turn, signal }, _) => {
                    if let Some(holder) = locked(&self.permits).get(&turn) {
                        let _ = holder.try_send(signal);
                    }
                }
                (CoordinatorRequest::ReleasePermit { turn }, _) => drop(locked(&self.permits).remove(&turn)),
                (CoordinatorRequest::ResultPart { job, attempt, offset, is_last }, Some(reply)) => {
                    let is_accepted = self.add_part(job, attempt, offset, bytes, is_last);
                    self.answer(reply, json(&is_accepted)).await;
                }
                _ => {}
            }
        }
    }

    /// Sends a reply. If it is lost, the worker gives its job back to the queue.
    async fn answer(&self, to: Subject, answer: Bytes) {
        let _ = self.connection.client.publish(to, answer).await;
    }

    async fn lend_permit(self: Arc<Self>, url: Url, reply: Subject) {
        let limiter = match self.crawler.limiter_for_worker(&url) {
            Ok(limiter) => limiter,
            Err(error) => return self.answer(reply, json(&PermitResponse::Denied(error.to_string()))).await,
        };
        let permit = match timeout(PERMIT_TIMEOUT, limiter.acquire()).await {
            Ok(Ok(permit)) => permit,
            Ok(Err(reason)) => return self.answer(reply, json(&PermitResponse::Denied(reason.to_string()))).await,
            Err(_) => return self.answer(reply, json(&PermitResponse::NotYet)).await,
        };
        let turn = self.next_number.fetch_add(1, Ordering::Relaxed);
        let (holder, mut signals) = mpsc::channel(8);
        locked(&self.permits).insert(turn, holder);
        self.answer(reply, json(&PermitResponse::Granted(turn))).await;
        while let Ok(Some(signal)) = timeout(PERMIT_LEASE, signals.recv()).await {
            match signal {
                Some(LoadSignal::Throttled(Some(wait))) => {
                    permit.report(LoadSignal::Throttled(Some(wait.min(LONGEST_PAUSE))))
                }
                Some(signal) => permit.report(signal),
                None => {}
            }
        }
        locked(&self.permits).remove(&turn);
    }

    /// Appends a part to a job's result, and returns false if it does not follow on from the last. Two workers may have
    /// one job, if the first only seemed dead.
    fn add_part(&self, job: u64, attempt: u64, offset: usize, bytes: &[u8], is_last: bool) -> bool {
        let mut results = locked(&self.results);
        let Some(partial) = results.get_mut(&job) else { return true };
        if offset == 0 {
            partial.attempt = attempt;
            partial.bytes.clear();
        }
        if (partial.attempt, partial.bytes.len()) != (attempt, offset) || offset + bytes.len() > MAX_BYTES {
            return false;
        }
        partial.bytes.extend_from_slice(bytes);
        if is_last && let Some(PartialResult { bytes, whole, .. }) = results.remove(&job) {
            let _ = whole.send(bytes);
        }
        true
    }
}
