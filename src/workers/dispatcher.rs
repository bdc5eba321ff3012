//! The sweep's side: queues pages, waits for their results, and notices when nobody is there to read them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use async_nats::Subscriber;
use async_nats::connection::State;
use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use sitemend_audit::remote::{ConnectError, CrawlContext, WorkerConnector, WorkerQueue};
use sitemend_base::error::UserError;
use sitemend_base::settings::values::Period;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_crawl::Crawler;
use sitemend_rules::RuleSet;
use tokio::sync::{Mutex, Semaphore, SetOnce};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::connection::NatsConnection;
use crate::coordinator_service::CoordinatorService;
use crate::job_queue::PageJobQueue;
use crate::protocol::{MAX_BYTES, MAX_HEAD_BYTES, PING_SUBJECT, PageJob, coordinator_subject, json, new_sweep_name};
use crate::worker_config::WorkerConfig;

/// A page is taken back from the workers after this long.
const JOB_TIMEOUT: Duration = Duration::from_secs(600);
const PAUSE: Duration = Duration::from_secs(1);
/// The sweep gives up on the workers after this many failures in a row to queue one job.
const MAX_QUEUE_FAILURES: usize = 30;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Reaches workers through the NATS server of `[workers]`.
pub struct NatsConnector;

#[async_trait]
impl WorkerConnector for NatsConnector {
    async fn connect(
        &self,
        config: &Config,
        rules: &RuleSet,
        crawler: &Crawler,
        context: CrawlContext,
    ) -> Result<Box<dyn WorkerQueue>, ConnectError> {
        let worker_config =
            WorkerConfig::new(config, rules, context).map_err(|why| ConnectError::Unsuitable(why.to_string()))?;
        Ok(Box::new(Dispatcher::open(config, crawler.clone(), &worker_config).await.map_err(ConnectError::Failed)?))
    }
}

struct Dispatcher {
    connection: NatsConnection,
    queue: PageJobQueue,
    sweep: String,
    wait: Period,
    service: Arc<CoordinatorService>,
    calls: Mutex<Subscriber>,
    /// Why the workers are of no more use to this sweep.
    failure: SetOnce<String>,
    recalled: CancellationToken,
    results: AtomicU64,
    /// A permit for each page that may be queued or with a worker.
    in_flight: Semaphore,
}

impl Dispatcher {
    /// Connects, and returns once a worker has answered.
    async fn open(config: &Config, crawler: Crawler, worker_config: &WorkerConfig) -> Result<Self> {
        let worker_config = json(worker_config);
        if worker_config.len() > MAX_BYTES {
            bail!("the rules and their settings are larger than {} MB", MAX_BYTES >> 20);
        }
        let (connection, sweep) = (NatsConnection::open(config, None).await?, new_sweep_name());
        let calls = Mutex::new(connection.client.subscribe(coordinator_subject(&sweep)).await?);
        let service = Arc::new(CoordinatorService::new(connection.clone(), worker_config, crawler));
        let queue = PageJobQueue::new(&connection);
        queue.ensure().await?;
        let (wait, failure, recalled) = (config.workers.wait, SetOnce::new(), CancellationToken::new());
        let in_flight = Semaphore::new(config.workers.in_flight.get().into());
        let dispatcher =
            Self { connection, queue, sweep, wait, service, calls, failure, recalled, results: 0.into(), in_flight };
        dispatcher.wait_for_worker().await?;
        Ok(dispatcher)
    }

    async fn wait_for_worker(&self) -> Result<(), UserError> {
        let answered = async {
            loop {
                tokio::select! {
                    () = self.connection.next_disconnect() => {}
                    answer = self.connection.client.request(PING_SUBJECT, Bytes::new()) => match answer {
                        Ok(_) => return,
                        Err(_) => sleep(PAUSE / 4).await,
                    },
                }
            }
        };
        let (server, wait) = (&self.connection.name, self.wait);
        timeout(wait.0, answered).await.map_err(|_| match self.connection.client.connection_state() {
            State::Connected => UserError::new(
                format!("no worker is alive at {server}: none has answered for {wait}"),
                format!(
                    "Start one with `sitemend worker --nats {server}`, or set `fallback = true` under [workers] to go \
                     on without."
                ),
            ),
            _ => UserError::new(
                format!("no worker can be reached: NATS at {server} has been away for {wait}"),
                "Check that server.",
            ),
        })
    }

    /// Queues the job, and again after each disconnect: the server may have come back without its store, or workers may
    /// have taken the sweep for dead and dropped its jobs. If the page is read twice, the second result is ignored.
    async fn keep_queued(&self, job: &PageJob) {
        let (mut failures, mut round) = (0, 0);
        loop {
            let disconnect = self.connection.next_disconnect();
            let Err(error) = self.queue.put(job, round).await else {
                failures = 0;
                disconnect.await;
                round += 1;
                continue;
            };
            failures += usize::from(matches!(self.connection.client.connection_state(), State::Connected));
            if failures >= MAX_QUEUE_FAILURES {
                let _ = self.failure.set(format!("cannot queue a page at {}: {error}", self.connection.name));
            }
            sleep(PAUSE).await;
            let _ = self.queue.ensure().await;
        }
    }
}

#[async_trait]
impl WorkerQueue for Dispatcher {
    async fn serve(&self) -> Error {
        let watch = async {
            loop {
                sleep(PAUSE).await;
                if let Err(error) = self.wait_for_worker().await {
                    return error.into();
                }
            }
        };
        let mut calls = self.calls.lock().await;
        tokio::select! {
            error = watch => error,
            failure = self.failure.wait() => anyhow!("{failure}"),
            () = self.service.serve(&mut calls) => anyhow!("NATS at {} closed the connection", self.connection.name),
        }
    }

    async fn submit(&self, url: &Url) -> Option<Vec<u8>> {
        if self.recalled.is_cancelled() || url.as_str().len() > MAX_HEAD_BYTES.min(self.connection.part_bytes()) / 2 {
            return None;
        }
        let _place = self.recalled.run_until_cancelled(self.in_flight.acquire()).await?.ok()?;
        let (number, result) = self.service.register_job();
        let job = PageJob { sweep: self.sweep.clone(), number, url: url.clone() };
        let earlier = self.results.load(Ordering::Relaxed);
        let overdue = async {
            sleep(JOB_TIMEOUT).await;
            if self.results.load(Ordering::Relaxed) == earlier {
                let cause = format!("workers answer, but have returned no page for {}", Period(JOB_TIMEOUT));
                let help = "Look at their logs, and at what their NATS user may publish.";
                let _ = self.failure.set(UserError::new(cause, help).to_string());
            }
        };
        let result = tokio::select! {
            result = result => result.ok(),
            () = overdue => None,
            () = self.keep_queued(&job) => None,
            () = self.recalled.cancelled() => None,
        };
        self.service.forget(number);
        self.results.fetch_add(result.is_some().into(), Ordering::Relaxed);
        result
    }

    async fn refused(&self, reason: &str) {
        let _ = self.failure.set(format!("a worker refuses this sweep: {}", shorten(reason, 500)));
        self.recalled.cancelled().await;
    }

    fn recall(&self) {
        self.recalled.cancel();
    }

    /// Jobs that this leaves behind are dropped by workers that find the sweep gone, or by age.
    async fn close(&self) {
        let _ = self.calls.lock().await.unsubscribe().now_or_never();
        let _ = timeout(CLOSE_TIMEOUT, self.queue.withdraw(&self.sweep)).await;
    }
}
