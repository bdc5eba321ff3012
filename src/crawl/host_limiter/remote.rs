//! Host limiters that another process keeps. A worker has none of its own: it asks the sweep for every permit.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;
use url::Url;

use crate::host_limiter::adaptive_rate::LoadSignal;
use crate::host_limiter::{HostLimiter, HostPermit};
use crate::outcome::{FetchError, UnverifiedReason};
use crate::{Crawler, UrlSource};

#[async_trait]
pub trait RemoteLimiter: Send + Sync {
    /// Waits for a permit to request `url`. It lasts until the sender is dropped.
    async fn acquire(&self, url: &Url) -> Result<UnboundedSender<LoadSignal>, UnverifiedReason>;
}

/// The permission to send one request.
pub(crate) enum RequestPermit<'a> {
    Local(HostPermit<'a>),
    Remote(UnboundedSender<LoadSignal>),
}

impl RequestPermit<'_> {
    pub(crate) fn report(&self, signal: LoadSignal) {
        match self {
            Self::Local(permit) => permit.report(signal),
            Self::Remote(remote) => drop(remote.send(signal)),
        }
    }
}

impl Crawler {
    pub fn with_remote_limiter(mut self, remote: Arc<dyn RemoteLimiter>) -> Self {
        self.http.remote_limiter = Some(remote);
        self
    }

    /// Returns the limiter for a request that a worker wants to send, if this crawl allows the request.
    pub fn limiter_for_worker(&self, url: &Url) -> Result<Arc<HostLimiter>, FetchError> {
        self.check_allowed(url, UrlSource::Listed)?;
        Ok(self.limiter_for(url))
    }
}
