//! Tells people what has happened to a site. Reporting only queues on disk; a task for each channel delivers.

mod channel;
mod digest;
mod heartbeat;
mod mail;
mod news;
mod outbox;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::task::JoinSet;
use url::Url;

use self::channel::{Channel, Kind};
use self::heartbeat::Heartbeat;
use self::outbox::Outbox;
use crate::config::Config;
use crate::ledger::Ledger;

/// How long an exit waits for deliveries. What is left goes out after the next start.
const LAST_CHANCE: Duration = Duration::from_secs(10);

/// Takes a line about a failed delivery. None holds a secret.
type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// What has just ended.
#[derive(Clone, Debug)]
pub enum Cycle {
    /// A sweep of the whole site, and whatever followed it.
    Swept { pages: usize },
    /// A sweep that could not run, and why.
    Failed(String),
    /// Anything else that may have changed bugs.
    Worked,
}

/// One site's notifications. Dropping it stops its deliveries.
pub struct Notifier {
    site: Url,
    kinds: Vec<Kind>,
    /// None if no channel is set.
    outbox: Option<Arc<Outbox>>,
    heartbeat: Option<Arc<Heartbeat>>,
    _tasks: JoinSet<()>,
}

impl Notifier {
    /// Reads the secrets, and goes on with what an earlier run left undelivered.
    pub async fn start(config: &Config, log: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        let log: Log = Arc::new(log);
        let channels = Channel::all(config).await?;
        let heartbeat = Heartbeat::of(config, log.clone()).await?.map(Arc::new);
        let kinds: Vec<Kind> = channels.iter().map(|channel| channel.kind).collect();
        let outbox = (!kinds.is_empty()).then(|| Outbox::open(config)).transpose()?;
        let mut tasks = JoinSet::new();
        for (channel, outbox) in channels.into_iter().zip(std::iter::repeat(outbox.clone()).flatten()) {
            tasks.spawn(outbox.deliver(channel, log.clone()));
        }
        if let Some(heartbeat) = heartbeat.clone() {
            tasks.spawn(heartbeat.beat());
        }
        Ok(Self { site: config.url().clone(), kinds, outbox, heartbeat, _tasks: tasks })
    }

    /// Queues a digest of what the ledger shows and people have not been told, so a kill before this loses no news.
    pub fn report(&self, ledger: &Ledger, cycle: Cycle) -> Result<()> {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.hear(&cycle);
        }
        let Some(outbox) = &self.outbox else { return Ok(()) };
        outbox.post(&self.kinds, |told| {
            let outage = ledger.survey()?.and_then(|survey| survey.outage);
            Ok(told.news(&self.site, &ledger.bugs(|_| true)?, outage.as_ref(), &cycle, Timestamp::now()))
        })
    }

    /// Gives what is pending a last chance, before an exit.
    pub async fn finish(&self) {
        let letters = async {
            if let Some(outbox) = &self.outbox {
                outbox.settled(&self.kinds).await;
            }
        };
        let pulse = async {
            if let Some(heartbeat) = &self.heartbeat {
                heartbeat.ping_if_owed().await;
            }
        };
        let _ = tokio::time::timeout(LAST_CHANCE, async { tokio::join!(letters, pulse) }).await;
    }
}
