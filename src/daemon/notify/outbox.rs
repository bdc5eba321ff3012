//! The digests that wait for delivery. They share one file with what has been told, so the two cannot disagree.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sitemend_base::locked;
use sitemend_config::Config;
use sitemend_config::blocking_task::run_blocking;
use sitemend_ledger::json_file;
use tokio::sync::watch;

use super::FailureLog;
use super::channel::{ChannelKind, DeliveryError, NotifyChannel};
use super::digest::Digest;
use super::history::NotificationHistory;

const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);
/// An exit waits for no more tries than this.
const TRIES_BEFORE_EXIT: u32 = 3;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct OutboxFile {
    told: NotificationHistory,
    letters: Vec<QueuedDigest>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct QueuedDigest {
    to: ChannelKind,
    digest: Digest,
    /// When the service asked to be tried again, which outlasts a restart.
    not_before: Option<Timestamp>,
    #[serde(skip)]
    tries: u32,
}

pub(super) struct Outbox {
    file: PathBuf,
    /// What the file holds. Locked while it is written, which takes as long as there are bugs, so never on the runtime.
    stored: Mutex<OutboxFile>,
    /// The waiting digests as they are now. It is locked only for a moment.
    queue: Mutex<Vec<QueuedDigest>>,
    changed: watch::Sender<()>,
    /// A lock for each kind of channel, held by the task that delivers to it.
    delivery_locks: [tokio::sync::Mutex<()>; 4],
}

impl Outbox {
    /// During a reload a site has two notifiers, and they share one outbox.
    pub(super) fn open(config: &Config) -> Result<Arc<Self>> {
        static OPEN: Mutex<BTreeMap<PathBuf, Weak<Outbox>>> = Mutex::new(BTreeMap::new());
        let file = config.state_folder().join("notify/outbox.json");
        let mut open = locked(&OPEN);
        if let Some(outbox) = open.get(&file).and_then(Weak::upgrade) {
            return Ok(outbox);
        }
        let state: OutboxFile = json_file::read(&file)?
            .unwrap_or(OutboxFile { told: NotificationHistory::new(Timestamp::now()), letters: Vec::new() });
        let (changed, delivery_locks) = (watch::Sender::new(()), Default::default());
        let queue = Mutex::new(state.letters.clone());
        let outbox = Arc::new(Self { file: file.clone(), stored: Mutex::new(state), queue, changed, delivery_locks });
        open.insert(file, Arc::downgrade(&outbox));
        Ok(outbox)
    }

    /// Queues a digest for each channel. If it cannot be stored, the news stays untold.
    pub(super) fn enqueue(
        &self,
        kinds: &[ChannelKind],
        news: impl FnOnce(&mut NotificationHistory) -> Result<Digest>,
    ) -> Result<()> {
        let mut stored = locked(&self.stored);
        let mut told = stored.told.clone();
        let digest = news(&mut told)?;
        let enqueue = |letters: &mut Vec<QueuedDigest>| {
            letters.retain(|letter| kinds.contains(&letter.to));
            for kind in kinds.iter().filter(|_| !digest.is_empty()) {
                // The first may be on its way just now.
                match letters.iter_mut().filter(|letter| letter.to == *kind).nth(1) {
                    Some(waiting) => waiting.digest.merge(digest.clone()),
                    None => {
                        letters.push(QueuedDigest { to: *kind, digest: digest.clone(), not_before: None, tries: 0 })
                    }
                }
            }
        };
        let mut next = OutboxFile { told, letters: locked(&self.queue).clone() };
        enqueue(&mut next.letters);
        if next != *stored {
            json_file::write(&self.file, &next)?;
            *stored = next;
            // A delivery may have ended meanwhile. It saves once this has let go.
            enqueue(&mut locked(&self.queue));
            self.changed.send_replace(());
        }
        Ok(())
    }

    /// Brings the file up to date with the deliveries.
    async fn save(self: &Arc<Self>) -> Result<()> {
        let outbox = self.clone();
        let save = move || {
            let mut stored = locked(&outbox.stored);
            let letters = locked(&outbox.queue).clone();
            if letters != stored.letters {
                let next = OutboxFile { told: stored.told.clone(), letters };
                json_file::write(&outbox.file, &next)?;
                *stored = next;
            }
            Ok(())
        };
        run_blocking(save).await
    }

    fn first(&self, kind: ChannelKind) -> Option<QueuedDigest> {
        locked(&self.queue).iter().find(|letter| letter.to == kind).cloned()
    }

    /// Delivers the digests of one channel, until the future is dropped.
    pub(super) async fn deliver(self: Arc<Self>, channel: NotifyChannel, log: FailureLog) {
        let _turn = self.delivery_locks[channel.kind as usize].lock().await;
        let mut changed = self.changed.subscribe();
        loop {
            let Some(letter) = self.first(channel.kind) else {
                let _ = changed.changed().await;
                continue;
            };
            let pause = letter.not_before.and_then(|at| at.duration_since(Timestamp::now()).try_into().ok());
            tokio::time::sleep(pause.unwrap_or_default()).await;
            let backoff = self.record(channel.kind, channel.send(&letter.digest).await, &log);
            if let Err(error) = self.save().await {
                log(&format!("a restart may repeat a digest: {error:#}"));
            }
            tokio::time::sleep(backoff).await;
        }
    }

    /// Records how a delivery went, and returns how long the channel should rest.
    fn record(&self, kind: ChannelKind, sent: Result<(), DeliveryError>, log: &FailureLog) -> Duration {
        let mut letters = locked(&self.queue);
        let Some(index) = letters.iter().position(|letter| letter.to == kind) else { return Duration::ZERO };
        let (letter, now) = (&mut letters[index], Timestamp::now());
        let mut backoff = Duration::ZERO;
        match sent {
            Ok(()) => {}
            Err(failure) if failure.is_final || now.duration_since(letter.digest.at) > GIVE_UP_AFTER => {
                log(&format!("{kind}: {}; the digest is given up", failure.reason));
            }
            Err(failure) => {
                log(&format!("{kind}: {}; it will be tried again", failure.reason));
                backoff = Duration::from_secs(1 << letter.tries.min(12)).min(MAX_BACKOFF);
                (letter.tries, letter.not_before) = (letter.tries + 1, failure.retry_after.map(|pause| now + pause));
            }
        }
        if backoff.is_zero() {
            letters.remove(index);
        }
        self.changed.send_replace(());
        backoff
    }

    /// Waits until each channel has nothing left, or has had its tries.
    pub(crate) async fn wait_for_deliveries(self: &Arc<Self>, kinds: &[ChannelKind]) {
        let mut changed = self.changed.subscribe();
        while kinds.iter().any(|kind| self.first(*kind).is_some_and(|letter| letter.tries < TRIES_BEFORE_EXIT)) {
            let _ = changed.changed().await;
        }
        // An exit would not wait for the channel's own save, which logs any failure.
        let _ = self.save().await;
    }
}
