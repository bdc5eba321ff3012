//! The JetStream work queue. The server keeps each job until a worker acknowledges it, and hands it to another
//! worker if the first falls silent.

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{self, RetentionPolicy};
use async_nats::jetstream::{self, Context, Message};
use futures::StreamExt;
use sitemend_base::error::UserError;

use crate::connection::{NatsConnection, REQUEST_TIMEOUT};
use crate::protocol::{CONSUMER, PageJob, STREAM, jobs_subject, json};

/// A worker that has not reported on a job for this long is taken to be dead.
pub(crate) const ACK_WAIT: Duration = Duration::from_secs(15);
/// Jobs expire at this age, which clears away those of a sweep that was killed.
const MAX_AGE: Duration = Duration::from_secs(3_600);
const PULL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct PageJobQueue {
    context: Context,
    server: String,
}

impl PageJobQueue {
    pub(crate) fn new(connection: &NatsConnection) -> Self {
        let mut context = jetstream::new(connection.client.clone());
        context.set_timeout(REQUEST_TIMEOUT);
        Self { context, server: connection.name.clone() }
    }

    /// Makes the stream and its consumer, unless they are there.
    pub(crate) async fn ensure(&self) -> Result<PullConsumer, UserError> {
        let stream = stream::Config {
            name: STREAM.into(),
            subjects: vec![jobs_subject("*")],
            retention: RetentionPolicy::WorkQueue,
            max_age: MAX_AGE,
            ..Default::default()
        };
        let consumer = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            max_ack_pending: 100_000,
            max_waiting: 10_000,
            ..Default::default()
        };
        let open = async {
            let stream = self.context.get_or_create_stream(stream).await?;
            anyhow::Ok(stream.get_or_create_consumer(CONSUMER, consumer).await?)
        };
        open.await.map_err(|error| {
            let cause = format!("cannot open the work queue at {}: {error}", self.server);
            UserError::new(cause, "Start the server with `-js`, and let this user reach JetStream.")
        })
    }

    /// Queues a job. It is safe to repeat: for some minutes the server drops a job that it has had in this `round`,
    /// even one that is gone.
    pub(crate) async fn put(&self, job: &PageJob, round: u64) -> Result<()> {
        let id = format!("{}-{}-{round}", job.sweep, job.number);
        let message = PublishMessage::build().payload(json(job)).message_id(id);
        self.context.send_publish(jobs_subject(&job.sweep), message).await?.await?;
        Ok(())
    }

    /// Takes a sweep's jobs off the queue.
    pub(crate) async fn withdraw(&self, sweep: &str) -> Result<()> {
        self.context.get_stream(STREAM).await?.purge().filter(jobs_subject(sweep)).await?;
        Ok(())
    }
}

/// Takes one job, or none if none comes soon. Taking several would leave jobs waiting at a busy worker while another is
/// idle.
pub(crate) async fn take(consumer: &PullConsumer) -> Result<Option<Message>> {
    let mut batch = consumer.batch().max_messages(1).expires(PULL_TIMEOUT).messages().await?;
    batch.next().await.transpose().map_err(|error| anyhow!("{error}"))
}
