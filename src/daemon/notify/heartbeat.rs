//! Pings an address for as long as all is well, so that someone else can notice when the pings stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use sitemend_config::Config;
use tokio::sync::{Mutex, Notify};

use super::channel::{Endpoint, exchange};
use super::{Cycle, Log};

const EVERY: Duration = Duration::from_secs(300);
/// Between two pings, however fast sweeps end, and before another try.
const GAP: Duration = Duration::from_secs(15);

pub struct Heartbeat {
    /// Locked during a ping.
    endpoint: Mutex<Endpoint>,
    is_owed: AtomicBool,
    /// The last sweep failed.
    is_ill: AtomicBool,
    swept: Notify,
    log: Log,
}

impl Heartbeat {
    pub async fn of(config: &Config, log: Log) -> Result<Option<Self>> {
        let Some(address) = &config.notify.heartbeat else { return Ok(None) };
        let endpoint = Mutex::new(Endpoint::open(config, address, "heartbeat").await?);
        Ok(Some(Self { endpoint, is_owed: false.into(), is_ill: false.into(), swept: Notify::new(), log }))
    }

    pub fn hear(&self, cycle: &Cycle) {
        if !matches!(cycle, Cycle::Worked) {
            let is_well = matches!(cycle, Cycle::Swept { .. });
            self.is_ill.store(!is_well, Ordering::SeqCst);
            self.is_owed.store(is_well, Ordering::SeqCst);
            self.swept.notify_one();
        }
    }

    pub async fn beat(self: Arc<Self>) {
        loop {
            if !self.is_owed.load(Ordering::SeqCst) && tokio::time::timeout(EVERY, self.swept.notified()).await.is_err()
            {
                self.is_owed.store(!self.is_ill.load(Ordering::SeqCst), Ordering::SeqCst);
            }
            if self.is_owed.load(Ordering::SeqCst) {
                self.ping_if_owed().await;
                tokio::time::sleep(GAP).await;
            }
        }
    }

    pub async fn ping_if_owed(&self) {
        let endpoint = self.endpoint.lock().await;
        if self.is_owed.load(Ordering::SeqCst) {
            match exchange(endpoint.client.get(endpoint.url.clone())).await {
                Ok(()) => self.is_owed.store(false, Ordering::SeqCst),
                Err(failure) => (self.log)(&format!("heartbeat: {}; it will be tried again", failure.why)),
            }
        }
    }
}
