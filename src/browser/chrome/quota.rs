//! A cap on the Chromes of one process. One that has had its time makes room for whoever waits, so that neither a
//! long crawl nor an idle browser keeps another site out.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use sitemend_base::locked;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const FAIR_TIME: Duration = Duration::from_secs(10);

static QUOTA: OnceLock<ChromeQuota> = OnceLock::new();

/// Caps the number of Chromes in this process. Until it is called, there is no cap.
pub fn limit_chromes(most: usize) {
    QUOTA.get_or_init(|| ChromeQuota::new(most, FAIR_TIME));
}

struct ChromeQuota {
    permits: Semaphore,
    fair_time: Duration,
    /// When each permit was given out, oldest first, with the token that recalls it.
    holders: Mutex<Vec<(Instant, CancellationToken)>>,
}

/// The right to run one Chrome.
pub(crate) struct ChromePermit {
    /// This token is cancelled when another site wants the permit, and when the permit is dropped.
    pub recalled: CancellationToken,
    _permit: Option<SemaphorePermit<'static>>,
}

impl ChromePermit {
    pub(crate) async fn take() -> Self {
        match QUOTA.get() {
            Some(quota) => quota.take().await,
            None => Self { recalled: CancellationToken::new(), _permit: None },
        }
    }
}

impl Drop for ChromePermit {
    fn drop(&mut self) {
        self.recalled.cancel();
    }
}

impl ChromeQuota {
    fn new(most: usize, fair_time: Duration) -> Self {
        Self { permits: Semaphore::new(most), fair_time, holders: Mutex::default() }
    }

    async fn take(&'static self) -> ChromePermit {
        let mut waiting = std::pin::pin!(self.permits.acquire());
        let permit = loop {
            if let Ok(permit) = tokio::time::timeout(Duration::from_millis(100), &mut waiting).await {
                break permit.ok();
            }
            for (since, recalled) in locked(&self.holders).iter() {
                if since.elapsed() >= self.fair_time {
                    recalled.cancel();
                }
            }
        };
        let (recalled, mut holders) = (CancellationToken::new(), locked(&self.holders));
        holders.retain(|(_, recalled)| !recalled.is_cancelled());
        holders.push((Instant::now(), recalled.clone()));
        ChromePermit { recalled, _permit: permit }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_permit_is_recalled_for_a_waiter_and_passes_on_only_once_it_is_given_up() {
        let quota: &ChromeQuota = Box::leak(Box::new(ChromeQuota::new(1, Duration::ZERO)));
        let first = quota.take().await;
        let second = tokio::spawn(quota.take());
        first.recalled.cancelled().await;
        assert!(!second.is_finished());
        drop(first);
        assert!(!second.await.unwrap().recalled.is_cancelled());
    }
}
