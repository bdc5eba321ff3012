//! One limiter per host. Every request waits here for a permit, and reports how the host took it.

pub(crate) mod adaptive_rate;
pub(crate) mod remote;

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use rustc_hash::FxHashMap;
use sitemend_base::address::{host_and_port, is_loopback};
use sitemend_base::locked;
use sitemend_config::Config;
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use self::adaptive_rate::{AdaptiveRate, LoadSignal};
use crate::outcome::UnverifiedReason;

/// The default rates, in requests a second.
const SITE_RATE: f64 = 10.0;
const OTHER_HOST_RATE: f64 = 2.0;
pub const OTHER_HOST_CONCURRENCY: usize = 4;

tokio::task_local! {
    static IS_URGENT: bool;
}

/// Runs `work`. If it is urgent, its requests keep to the host's limits, but do not queue behind a whole crawl's.
pub fn with_priority<F: Future>(is_urgent: bool, work: F) -> impl Future<Output = F::Output> {
    IS_URGENT.scope(is_urgent, work)
}

/// The most that a host is asked to bear.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostLimits {
    /// The requests a second. `None` means no limit and no gentle start.
    pub rate: Option<f64>,
    pub concurrency: usize,
}

impl HostLimits {
    /// Returns the limits of the site's own host, which `url` is on.
    pub(crate) fn for_site(config: &Config, url: &Url) -> Self {
        let rate = config.crawl.rate.map(|rate| rate.per_second()).or((!is_loopback(url)).then_some(SITE_RATE));
        Self { rate, concurrency: config.crawl.concurrency.get().into() }
    }

    /// Returns the limits of a host that the site only links to.
    pub(crate) fn for_other_host(config: &Config, url: &Url) -> Self {
        let configured = config.hosts.iter().filter(|host| host.matches(url)).find_map(|host| host.rate);
        let usual = config.crawl.rate.map_or(OTHER_HOST_RATE, |rate| rate.per_second().min(OTHER_HOST_RATE));
        let rate = configured.map(|rate| rate.per_second()).or((!is_loopback(url)).then_some(usual));
        Self { rate, concurrency: OTHER_HOST_CONCURRENCY.min(config.crawl.concurrency.get().into()) }
    }
}

/// The limiters of all hosts. Clones share them, so that several sites together keep to a host's limit.
#[derive(Clone, Default)]
pub struct HostLimiters {
    /// Each host's limiter, with the generation that set its limits.
    hosts: Arc<Mutex<LimitersByHost>>,
    generation: u64,
}

type LimitersByHost = FxHashMap<String, (u64, Arc<HostLimiter>)>;

impl HostLimiters {
    /// Returns the same limiters, for configs that were reloaded. Running work goes on through them, at the new limits.
    pub fn renewed(&self) -> Self {
        Self { hosts: self.hosts.clone(), generation: self.generation + 1 }
    }

    /// Returns the host's limiter. The first caller of each generation sets its limits.
    pub(crate) fn for_host(&self, url: &Url, limits: impl FnOnce() -> HostLimits) -> Arc<HostLimiter> {
        let mut hosts = locked(&self.hosts);
        if let Some((generation, limiter)) = hosts.get_mut(host_and_port(url)) {
            if *generation < self.generation {
                *generation = self.generation;
                limiter.set_limits(limits());
            }
            return limiter.clone();
        }
        let limiter = Arc::new(HostLimiter::new(limits()));
        hosts.insert(host_and_port(url).into(), (self.generation, limiter.clone()));
        limiter
    }

    /// Sets the limits of a site's own host, before another site's link to it can set those of a stranger.
    pub fn register_site(&self, config: &Config) {
        self.for_host(config.url(), || HostLimits::for_site(config, config.url()));
    }

    /// Drops the limiter of a host that turns out to be the site, so that it gets the site's limits.
    pub fn forget(&self, url: &Url) {
        locked(&self.hosts).remove(host_and_port(url));
    }
}

pub struct HostLimiter {
    /// At a limited host, all but urgent requests wait here, and only the first of them in the queue itself.
    lobby: tokio::sync::Mutex<()>,
    slots: Semaphore,
    /// How many slots a lower concurrency has taken away. They are dropped as they come free.
    surplus: AtomicUsize,
    /// The limits, with the rate that `Crawl-delay` has asked for.
    limits: Mutex<(HostLimits, Option<f64>)>,
    rate_control: Mutex<AdaptiveRate>,
    /// The token bucket, with the rate that it was made for. Waiting for this lock is the queue, which is fair.
    bucket: tokio::sync::Mutex<Option<(f64, DefaultDirectRateLimiter)>>,
}

/// One of the host's slots, held until the answer has been read.
pub struct HostPermit<'a> {
    limiter: &'a HostLimiter,
    sent: Instant,
    _slot: SemaphorePermit<'a>,
}

impl HostLimiter {
    fn new(limits: HostLimits) -> Self {
        let rate_control = Mutex::new(AdaptiveRate::new(limits.rate));
        let slots = Semaphore::new(limits.concurrency);
        let limits = Mutex::new((limits, None));
        Self { lobby: ().into(), slots, surplus: 0.into(), limits, rate_control, bucket: None.into() }
    }

    fn set_limits(&self, new: HostLimits) {
        let (old, crawl_delay_rate) = &mut *locked(&self.limits);
        if new.rate != old.rate {
            let mut rate_control = locked(&self.rate_control);
            *rate_control = AdaptiveRate::new(new.rate);
            if let Some(rate) = *crawl_delay_rate {
                rate_control.cap(rate);
            }
        }
        self.surplus.fetch_add(old.concurrency.saturating_sub(new.concurrency), Ordering::Relaxed);
        self.slots.add_permits(new.concurrency.saturating_sub(old.concurrency));
        *old = new;
    }

    async fn slot(&self) -> SemaphorePermit<'_> {
        loop {
            let slot = self.slots.acquire().await.expect("the semaphore is never closed");
            match self.surplus.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |surplus| surplus.checked_sub(1)) {
                Ok(_) => slot.forget(),
                Err(_) => return slot,
            }
        }
    }

    /// Waits for a permit. It fails at once while the host is left alone for having turned away many requests in a row.
    pub async fn acquire(&self) -> Result<HostPermit<'_>, UnverifiedReason> {
        let may_pass = !self.is_limited() || IS_URGENT.try_get().unwrap_or(false);
        let _first = if may_pass { None } else { Some(self.lobby.lock().await) };
        let slot = self.slot().await;
        let mut bucket = self.bucket.lock().await;
        loop {
            let (pause, rate) = {
                let rate_control = locked(&self.rate_control);
                (rate_control.pause(Instant::now())?, rate_control.rate())
            };
            let wait = match &*bucket {
                Some((_, bucket)) if pause.is_zero() && rate.is_some() => {
                    bucket.check().err().map(|until| until.wait_time_from(bucket.clock().now()))
                }
                _ => Some(pause).filter(|pause| !pause.is_zero()),
            };
            if let Some(wait) = wait {
                tokio::time::sleep(wait).await;
                continue;
            }
            if rate != bucket.as_ref().map(|(rate, _)| *rate) {
                *bucket = rate.and_then(spent_bucket);
            }
            return Ok(HostPermit { limiter: self, sent: Instant::now(), _slot: slot });
        }
    }

    /// Lowers the ceiling, as `Crawl-delay` asks. The request for robots.txt itself counts as the first.
    pub(crate) async fn set_crawl_delay(&self, delay: Duration) {
        let mut bucket = self.bucket.lock().await;
        locked(&self.limits).1 = Some(delay.as_secs_f64().recip());
        let mut rate_control = locked(&self.rate_control);
        rate_control.cap(delay.as_secs_f64().recip());
        *bucket = rate_control.rate().and_then(spent_bucket);
    }

    pub(crate) fn is_limited(&self) -> bool {
        locked(&self.rate_control).rate().is_some()
    }
}

/// Makes the bucket for a new rate, as a bucket's quota cannot change. The request that is leaving now is already taken
/// out.
fn spent_bucket(rate: f64) -> Option<(f64, DefaultDirectRateLimiter)> {
    // Timers tick once a millisecond, so only a burst can reach a high rate.
    let burst = NonZeroU32::new((rate / 100.0) as u32).unwrap_or(NonZeroU32::MIN);
    let bucket = RateLimiter::direct(Quota::with_period(Duration::from_secs_f64(rate.recip()))?.allow_burst(burst));
    bucket.check().ok()?;
    Some((rate, bucket))
}

impl HostPermit<'_> {
    pub fn report(&self, signal: LoadSignal) {
        locked(&self.limiter.rate_control).observe(signal, self.sent, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_renewal_keeps_a_hosts_one_limiter_and_gives_it_the_new_limits() {
        use futures::FutureExt;
        let (old, url) = (HostLimiters::default(), Url::parse("http://example.com/").unwrap());
        let allowing = |rate, concurrency| move || HostLimits { rate, concurrency };
        let limiter = old.for_host(&url, allowing(None, 2));
        let in_hand = [limiter.acquire().await.unwrap(), limiter.acquire().await.unwrap()];
        let new = old.renewed();
        assert!(Arc::ptr_eq(&limiter, &new.for_host(&url, allowing(None, 1))));
        [&old, &new].iter().for_each(|limiters| drop(limiters.for_host(&url, allowing(Some(5.0), 9))));
        drop(in_hand);
        let _only = limiter.acquire().await.unwrap();
        assert!(limiter.acquire().now_or_never().is_none() && !limiter.is_limited());
        assert!(
            new.renewed().for_host(&url, allowing(Some(5.0), 2)).is_limited()
                && limiter.acquire().now_or_never().is_some()
        );
    }

    #[tokio::test]
    async fn an_urgent_request_waits_for_one_of_a_crawls_at_most() {
        let (limiter, order) =
            (HostLimiter::new(HostLimits { rate: Some(10.0), concurrency: 1 }), Mutex::new(Vec::new()));
        let ask = async |number| {
            let _permit = with_priority(number == 4, limiter.acquire()).await.unwrap();
            locked(&order).push(number);
        };
        futures::future::join_all((0..5).map(ask)).await;
        assert_eq!(*locked(&order), [0, 1, 4, 2, 3]);
    }
}
