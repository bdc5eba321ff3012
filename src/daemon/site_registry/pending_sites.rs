//! Sites whose secrets are being read. Each opens by itself, so that one secret manager holds up no other site.

use std::time::Duration;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sitemend_audit::Services;
use sitemend_config::Config;
use sitemend_config::secrets::UnreadableSecret;
use sitemend_crawl::HostLimiters;

use crate::watched_site::SiteSetup;
use crate::watched_site::scheduler::{FIRST_RETRY_DELAY, backoff};

/// How long a start or a reload waits for the slowest site.
const STARTUP_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct PendingSite {
    pub name: String,
    config: Config,
    services: Services,
    limiters: HostLimiters,
    failures: u32,
}

pub(crate) type SetupAttempt = (PendingSite, Result<SiteSetup>);

#[derive(Default)]
pub struct PendingSites(pub FuturesUnordered<LocalBoxFuture<'static, SetupAttempt>>);

impl PendingSites {
    pub fn add(&self, name: String, config: Config, services: Services, limiters: HostLimiters) {
        self.open(PendingSite { name, config, services, limiters, failures: 0 }, Duration::ZERO);
    }

    pub fn retry(&self, site: PendingSite) {
        let pause = backoff(FIRST_RETRY_DELAY, site.failures);
        self.open(PendingSite { failures: site.failures.saturating_add(1), ..site }, pause);
    }

    /// Returns an attempt to the queue, to be handled with the slow ones.
    pub fn put_back(&self, opened: SetupAttempt) {
        self.0.push(std::future::ready(opened).boxed_local());
    }

    fn open(&self, site: PendingSite, pause: Duration) {
        self.0.push(Box::pin(async move {
            tokio::time::sleep(pause).await;
            let PendingSite { name, config, services, limiters, .. } = site.clone();
            let setup = SiteSetup::open(name, config, services, limiters).await;
            (site, setup)
        }));
    }

    /// Gives the attempts that end soon, well or not, sorted by name. The others go on.
    pub(crate) async fn wait_briefly(&mut self) -> Vec<SetupAttempt> {
        let mut quick: Vec<SetupAttempt> = self.0.by_ref().take_until(tokio::time::sleep(STARTUP_WAIT)).collect().await;
        quick.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        quick
    }
}

/// Whether the site may open later with the same config.
pub(crate) fn is_transient(error: &anyhow::Error) -> bool {
    error.downcast_ref::<UnreadableSecret>().is_some_and(|unread| unread.is_transient)
}
