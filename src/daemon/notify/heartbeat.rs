//! Pings an address for as long as all is well, so that someone else can notice when the pings stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use sitemend_config::Config;
use tokio::sync::{Mutex, Notify};

use super::channel::{WebhookEndpoint, send_request};
use super::{FailureLog, SiteEvent};

const PING_INTERVAL: Duration = Duration::from_secs(300);
/// The least time between two pings, however fast sweeps end, and before another try.
const MIN_PING_GAP: Duration = Duration::from_secs(15);

pub(super) struct Heartbeat {
    /// The endpoint is locked during a ping.
    endpoint: Mutex<WebhookEndpoint>,
    is_ping_due: AtomicBool,
    /// The last sweep failed.
    is_failing: AtomicBool,
    swept: Notify,
    log: FailureLog,
}

impl Heartbeat {
    pub(super) async fn open(config: &Config, log: FailureLog) -> Result<Option<Self>> {
        let Some(address) = &config.notify.heartbeat else { return Ok(None) };
        let endpoint = Mutex::new(WebhookEndpoint::open(config, address, "heartbeat").await?);
        Ok(Some(Self { endpoint, is_ping_due: false.into(), is_failing: false.into(), swept: Notify::new(), log }))
    }

    pub(super) fn record(&self, event: &SiteEvent) {
        if !matches!(event, SiteEvent::BugsChanged) {
            let is_well = matches!(event, SiteEvent::Swept { .. });
            self.is_failing.store(!is_well, Ordering::SeqCst);
            self.is_ping_due.store(is_well, Ordering::SeqCst);
            self.swept.notify_one();
        }
    }

    pub(super) async fn run(self: Arc<Self>) {
        loop {
            if !self.is_ping_due.load(Ordering::SeqCst)
                && tokio::time::timeout(PING_INTERVAL, self.swept.notified()).await.is_err()
            {
                self.is_ping_due.store(!self.is_failing.load(Ordering::SeqCst), Ordering::SeqCst);
            }
            if self.is_ping_due.load(Ordering::SeqCst) {
                self.ping_if_due().await;
                tokio::time::sleep(MIN_PING_GAP).await;
            }
        }
    }

    pub(crate) async fn ping_if_due(&self) {
        let endpoint = self.endpoint.lock().await;
        if self.is_ping_due.load(Ordering::SeqCst) {
            match send_request(endpoint.client.get(endpoint.url.clone())).await {
                Ok(()) => self.is_ping_due.store(false, Ordering::SeqCst),
                Err(failure) => (self.log)(&format!("heartbeat: {}; it will be tried again", failure.reason)),
            }
        }
    }
}
