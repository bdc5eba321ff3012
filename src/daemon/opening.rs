//! Sites whose secrets are being read. Each opens by itself, so that one secret manager holds up no other site.

use std::time::Duration;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sitemend_audit::Services;
use sitemend_config::Config;
use sitemend_config::secrets::Unread;
use sitemend_crawl::Gates;

use crate::agenda::{FIRST_RETRY, backoff};
use crate::watch::Setup;

/// How long a start or a reload waits for the slowest site.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Applicant {
    pub name: String,
    config: Config,
    services: Services,
    gates: Gates,
    failures: u32,
}

pub type Opened = (Applicant, Result<Setup>);

#[derive(Default)]
pub struct Opening(pub FuturesUnordered<LocalBoxFuture<'static, Opened>>);

impl Opening {
    pub fn add(&self, name: String, config: Config, services: Services, gates: Gates) {
        self.open(Applicant { name, config, services, gates, failures: 0 }, Duration::ZERO);
    }

    pub fn retry(&self, applicant: Applicant) {
        let pause = backoff(FIRST_RETRY, applicant.failures);
        self.open(Applicant { failures: applicant.failures.saturating_add(1), ..applicant }, pause);
    }

    /// For whoever takes the slow ones.
    pub fn put_back(&self, opened: Opened) {
        self.0.push(std::future::ready(opened).boxed_local());
    }

    fn open(&self, applicant: Applicant, pause: Duration) {
        self.0.push(Box::pin(async move {
            tokio::time::sleep(pause).await;
            let setup = Setup::open(
                applicant.name.clone(),
                applicant.config.clone(),
                applicant.services.clone(),
                applicant.gates.clone(),
            )
            .await;
            (applicant, setup)
        }));
    }

    /// Those that end soon, well or not, by name. The others go on.
    pub async fn quick_ones(&mut self) -> Vec<Opened> {
        let mut quick: Vec<Opened> = self.0.by_ref().take_until(tokio::time::sleep(PATIENCE)).collect().await;
        quick.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        quick
    }
}

/// Whether the site may open later with the same config.
pub fn may_pass(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Unread>().is_some_and(|unread| unread.may_pass)
}
