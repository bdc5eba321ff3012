//! Tells people what has happened to a site. Reporting only queues on disk; a task for each channel delivers.

mod channel;
mod digest;
mod heartbeat;
mod history;
mod message_format;
mod monthly_report;
mod outbox;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_base::locked;
use sitemend_config::Config;
use sitemend_ledger::{Bug, Ledger, Revision};
use tokio::task::JoinSet;
use url::Url;

use self::channel::{ChannelKind, NotifyChannel};
use self::digest::OpenTotals;
use self::heartbeat::Heartbeat;
use self::history::PostponedBugs;
use self::monthly_report::MonthlyReport;
use self::outbox::Outbox;

/// How long an exit waits for deliveries. What is left goes out after the next start.
const EXIT_WAIT: Duration = Duration::from_secs(10);

/// Takes a line about a failed delivery. None holds a secret.
type FailureLog = Arc<dyn Fn(&str) + Send + Sync>;

/// What has just ended.
#[derive(Clone, Debug)]
pub enum SiteEvent {
    /// A sweep of the whole site, and whatever followed it.
    Swept { pages: usize },
    /// A sweep that could not run or whose site was not healthy, and why.
    SweepFailed(String),
    /// Anything else that may have changed bugs.
    BugsChanged,
}

/// One site's notifications. Dropping it stops its deliveries.
pub struct Notifier {
    site: Url,
    /// Whether the site's config lets sitemend repair anything.
    repairs: bool,
    kinds: Vec<ChannelKind>,
    /// There is no outbox if no channel is set.
    outbox: Option<Arc<Outbox>>,
    heartbeat: Option<Arc<Heartbeat>>,
    monthly_report: Option<MonthlyReport>,
    /// How far the ledger has been read, and what of that could not be told yet.
    read: Mutex<(Option<Revision>, PostponedBugs)>,
    _tasks: JoinSet<()>,
}

impl Notifier {
    /// Reads the secrets, and goes on with what an earlier run left undelivered.
    pub async fn start(config: &Config, log: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        let log: FailureLog = Arc::new(log);
        let channels = NotifyChannel::open_all(config).await?;
        let heartbeat = Heartbeat::open(config, log.clone()).await?.map(Arc::new);
        let monthly_report = MonthlyReport::open(config).await?;
        let kinds: Vec<ChannelKind> = channels.iter().map(|channel| channel.kind).collect();
        let outbox = (!kinds.is_empty()).then(|| Outbox::open(config)).transpose()?;
        let mut tasks = JoinSet::new();
        for (channel, outbox) in channels.into_iter().zip(std::iter::repeat(outbox.clone()).flatten()) {
            tasks.spawn(outbox.deliver(channel, log.clone()));
        }
        if let Some(heartbeat) = heartbeat.clone() {
            tasks.spawn(heartbeat.run());
        }
        let (site, repairs) = (config.url().clone(), config.may_repair());
        Ok(Self { site, repairs, kinds, outbox, heartbeat, monthly_report, read: Mutex::default(), _tasks: tasks })
    }

    /// Queues a digest of what the ledger shows and people have not been told, so a kill before this loses no news.
    /// It blocks. Returns when to report again, for news that had to wait.
    pub fn queue_digest(&self, ledger: &Ledger, event: SiteEvent) -> Result<Option<Timestamp>> {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.record(&event);
        }
        let Some(outbox) = &self.outbox else { return Ok(None) };
        let mut read = locked(&self.read);
        let (revision, now) = (ledger.revision(), Timestamp::now());
        let is_due = read.1.until.is_some_and(|until| until <= now);
        if read.0 == Some(revision) && !is_due && matches!(event, SiteEvent::BugsChanged) {
            return Ok(read.1.until);
        }
        let mut postponed = read.1.clone();
        let waited = if is_due { std::mem::take(&mut postponed).bugs } else { Default::default() };
        let bugs: Box<dyn Iterator<Item = Result<Bug>>> = match read.0 {
            Some(known) => Box::new((&ledger.changed_since(known) | &waited).into_iter().map(|id| ledger.bug(id))),
            None => Box::new(ledger.every_bug()),
        };
        outbox.enqueue(&self.kinds, |told| {
            let mut failure = None;
            let bugs = bugs.map_while(|bug| bug.map_err(|error| failure = Some(error)).ok());
            let mut digest = told.next_digest(&self.site, bugs, ledger.outage()?.as_ref(), &event, &mut postponed, now);
            told.add_site_alerts(&mut digest, &ledger.alerts()?);
            if !digest.is_empty() {
                digest.things_to_fix = Some(OpenTotals::read(ledger, &self.site, self.repairs)?);
            }
            failure.map_or(Ok(digest), Err)
        })?;
        *read = (Some(revision), postponed);
        Ok(read.1.until)
    }

    /// Mails the monthly report if it is due, and returns whether it was. It blocks.
    pub async fn mail_report_if_due(&self, ledger: &Ledger, now: Timestamp) -> Result<bool> {
        let Some(monthly_report) = &self.monthly_report else { return Ok(false) };
        monthly_report.send_if_due(ledger, now).await
    }

    /// Stops the heartbeat until a sweep goes well, for a site whose last sweep failed before this notifier started.
    pub(crate) fn hold_heartbeat(&self) {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.record(&SiteEvent::SweepFailed(String::new()));
        }
    }

    /// Gives what is pending a last chance, before an exit.
    pub async fn flush(&self) {
        let deliveries = async {
            if let Some(outbox) = &self.outbox {
                outbox.wait_for_deliveries(&self.kinds).await;
            }
        };
        let ping = async {
            if let Some(heartbeat) = &self.heartbeat {
                heartbeat.ping_if_due().await;
            }
        };
        let _ = tokio::time::timeout(EXIT_WAIT, async { tokio::join!(deliveries, ping) }).await;
    }
}
