//! What is asked of another host besides its links, and whether its address is one that a stranger may know.

use url::Url;

use crate::host_limiter::adaptive_rate::LoadSignal;
use crate::{Crawler, FetchOptions, FetchOutcome, UnverifiedReason};

impl Crawler {
    /// Asks for an address once, with no retry and no second request to confirm that it is dead.
    pub async fn fetch_once(&self, url: &Url) -> FetchOutcome {
        self.follow_redirects(url, FetchOptions::PAGE).await
    }

    /// Whether the host is on the public internet, or was before its name expired.
    pub async fn is_public(&self, url: &Url) -> bool {
        self.http.is_public(url).await
    }

    /// Sends another client's request to `url` within that host's limits.
    pub async fn within_limits<T>(&self, url: &Url, request: impl Future<Output = T>) -> Result<T, UnverifiedReason> {
        let limiter = self.limiter_for(url);
        let permit = limiter.acquire().await?;
        let response = request.await;
        permit.report(LoadSignal::Answered);
        Ok(response)
    }
}
