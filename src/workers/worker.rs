//! The worker's side: takes jobs from the queue, and keeps a reader for each sweep that it is serving.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use futures::StreamExt;
use sitemend_audit::WorkerPageReader;
use sitemend_audit::remote::JobResult;
use sitemend_base::locked;
use sitemend_base::wording::count;
use sitemend_config::Config;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::connection::NatsConnection;
use crate::coordinator_client::CoordinatorClient;
use crate::job_queue::{self, ACK_WAIT, PageJobQueue};
use crate::protocol::{MAX_BYTES, PING_SUBJECT, PageJob, json};
use crate::secret_grants::SecretGrant;
use crate::worker_config::WorkerConfig;

/// A page that is delivered more often may be what kills its workers, so it goes back to the sweep unread.
const MAX_READINGS: i64 = 5;
/// A job that is delivered this often belongs to a sweep that is gone.
const MAX_DELIVERIES: i64 = 30;
const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// Few idle sessions are kept, as each has a Chrome of its own.
const MAX_IDLE_SESSIONS: usize = 4;
const SESSION_IDLE_TIME: Duration = Duration::from_secs(30);

pub struct Worker {
    connection: NatsConnection,
    /// The worker's own settings, for its Chrome and its network.
    config: Config,
    grants: Vec<SecretGrant>,
    /// Each sweep's session by its name, with the time of its last job.
    sessions: Mutex<HashMap<String, (Arc<SweepSession>, Instant)>>,
}

struct SweepSession {
    coordinator: CoordinatorClient,
    /// The reader of the sweep's pages, or why this worker refuses the sweep.
    reader: OnceCell<Result<WorkerPageReader>>,
}

impl Worker {
    pub fn new(connection: NatsConnection, config: Config, grants: Vec<SecretGrant>) -> Arc<Self> {
        Arc::new(Self { connection, config, grants, sessions: Mutex::default() })
    }

    /// Reads up to `slots` pages at a time. After `stop`, it finishes the pages that it has.
    pub async fn run(self: Arc<Self>, slots: usize, stop: CancellationToken) -> Result<()> {
        let (client, queue) = (&self.connection.client, PageJobQueue::new(&self.connection));
        let consumer = queue.ensure().await?;
        let mut pings = client.queue_subscribe(PING_SUBJECT, "workers".into()).await?;
        client.flush().await?;
        info!("Taking jobs from {}, {} at a time.", self.connection.name, count(slots, "page"));
        let answer_pings = async {
            while let Some(ping) = pings.next().await {
                if let Some(reply) = ping.reply {
                    let _ = client.publish(reply, Bytes::new()).await;
                }
            }
        };
        tokio::select! {
            () = self.take_jobs(&queue, consumer, slots, &stop) => {}
            () = answer_pings => anyhow::bail!("NATS at {} closed the connection", self.connection.name),
        }
        let _ = timeout(RETRY_PAUSE, client.flush()).await;
        Ok(())
    }

    async fn take_jobs(
        self: &Arc<Self>,
        queue: &PageJobQueue,
        consumer: PullConsumer,
        slots: usize,
        stop: &CancellationToken,
    ) {
        let (mut jobs, mut consumer) = (JoinSet::new(), Some(consumer));
        while !stop.is_cancelled() {
            while jobs.try_join_next().is_some() {}
            self.end_idle_sessions();
            if jobs.len() >= slots {
                jobs.join_next().await;
                continue;
            }
            let Some(open) = &consumer else {
                // The server may have come back without its store.
                sleep(RETRY_PAUSE / 4).await;
                consumer = stop.run_until_cancelled(queue.ensure()).await.and_then(Result::ok);
                if consumer.is_some() {
                    info!("The queue is back.");
                }
                continue;
            };
            let taken = tokio::select! {
                taken = job_queue::take(open) => taken,
                () = self.connection.next_disconnect() => Err(anyhow::anyhow!("the connection broke")),
            };
            match taken {
                Ok(Some(message)) => drop(jobs.spawn(self.clone().handle_message(message))),
                Ok(None) => {}
                Err(error) => {
                    info!("Lost the queue, and will keep trying: {error}");
                    consumer = None;
                }
            }
        }
        while jobs.join_next().await.is_some() {}
    }

    async fn handle_message(self: Arc<Self>, message: Message) {
        let ack = match PageJob::read(&message.payload) {
            Ok(job) => self.run_job(&job, &message).await,
            Err(error) => {
                info!("Dropped a job that is not one: {error}");
                AckKind::Term
            }
        };
        // If this message is lost, the job is delivered again, and the sweep ignores its second result.
        let _ = message.ack_with(ack).await;
    }

    async fn run_job(&self, job: &PageJob, message: &Message) -> AckKind {
        let deliveries = message.info().map_or(1, |info| info.delivered);
        let session = self.session(&job.sweep);
        let delivered = async {
            let result = match deliveries > MAX_READINGS {
                true => unable(format!("{MAX_READINGS} tries came to no end")),
                false => self.read(&session, job).await,
            };
            session.coordinator.deliver(job.number, &result).await
        };
        let heartbeat = async {
            loop {
                sleep(ACK_WAIT / 5).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let is_delivered = tokio::select! {
            is_delivered = delivered => is_delivered,
            () = heartbeat => false,
            () = session.coordinator.broken.cancelled() => false,
            () = self.connection.next_disconnect() => {
                session.coordinator.broken.cancel();
                false
            }
        };
        match is_delivered {
            true => AckKind::Ack,
            false if deliveries >= MAX_DELIVERIES => AckKind::Term,
            false => AckKind::Nak(Some(RETRY_PAUSE)),
        }
    }

    async fn read(&self, session: &SweepSession, job: &PageJob) -> Bytes {
        let result = match session.reader.get_or_init(|| self.open_reader(&session.coordinator)).await {
            Ok(reader) => json(&reader.read(&job.url).await),
            Err(reason) => json(&JobResult::<()>::Refused(format!("{reason:#}"))),
        };
        if result.len() > MAX_BYTES {
            return unable(format!("a result is larger than {} MB", MAX_BYTES >> 20));
        }
        result
    }

    async fn open_reader(&self, coordinator: &CoordinatorClient) -> Result<WorkerPageReader> {
        let worker_config = coordinator.worker_config().await.context("the sweep does not answer")?;
        let reader = async {
            let worker_config = WorkerConfig::read(&worker_config)?;
            let config = worker_config.config(&self.config, &self.grants)?;
            info!("Reading pages of {}", worker_config.context.site);
            let rules = worker_config.rules(&config)?;
            WorkerPageReader::open(config, rules, worker_config.context, Arc::new(coordinator.clone())).await
        };
        reader.await.inspect_err(|reason| info!("Refused a sweep: {}", format!("{reason:#}").replace('\n', ". ")))
    }

    fn session(&self, sweep: &str) -> Arc<SweepSession> {
        let mut sessions = locked(&self.sessions);
        let session = match sessions.remove(sweep) {
            Some((session, _)) if !session.coordinator.broken.is_cancelled() => session,
            _ => {
                let coordinator = CoordinatorClient::new(self.connection.clone(), sweep);
                Arc::new(SweepSession { coordinator, reader: OnceCell::new() })
            }
        };
        sessions.insert(sweep.into(), (session.clone(), Instant::now()));
        session
    }

    fn end_idle_sessions(&self) {
        let mut sessions = locked(&self.sessions);
        let idle = sessions.iter().filter(|(_, (session, _))| Arc::strong_count(session) == 1);
        let mut idle: Vec<(Duration, String)> =
            idle.map(|(sweep, (_, used))| (used.elapsed(), sweep.clone())).collect();
        idle.sort();
        for (rank, (time, sweep)) in idle.into_iter().enumerate() {
            if rank >= MAX_IDLE_SESSIONS || time > SESSION_IDLE_TIME {
                sessions.remove(&sweep);
            }
        }
    }
}

fn unable(reason: String) -> Bytes {
    json(&JobResult::<()>::Unable(reason))
}
