//! Asks other hosts about the drafts' links, for `--external`. Nothing else in `lint` sends a request.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use rustc_hash::FxHashMap;
use sitemend_audit::{LinkVerdict, Services, Site};
use sitemend_base::address::host_and_port;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_page::LinkKind;
use url::Url;

use super::NO_SITE;
use super::alive_cache::AliveCache;

const HOSTS_AT_A_TIME: usize = 32;
/// The crawler's limiter sets each host's pace. This only keeps its queue short.
const LINKS_AT_A_TIME: usize = 8;

/// The links to ask about.
#[derive(Default)]
pub(super) struct OtherHostLinks {
    pub kinds: BTreeMap<Url, LinkKind>,
    /// The exact form of each that has a password.
    pub with_passwords: Vec<Url>,
}

impl OtherHostLinks {
    /// Returns each link's verdict, from the cache file if it was alive lately.
    pub(super) async fn check(
        self,
        config: &Config,
        cache_file: Option<&Path>,
        notices: &mut Vec<String>,
    ) -> Result<FxHashMap<Url, LinkVerdict>> {
        let read = |file: &Path| {
            AliveCache::read(file).map_err(|error| {
                let cause = format!("cannot read the cache {}: {error}", file.display());
                UserError::new(cause, "Delete it, or give --cache another path.")
            })
        };
        let mut cache = cache_file.map(read).transpose()?.unwrap_or_default();
        let mut asking = config.clone();
        asking.crawl.external = true;
        // Files with no site behind them may reach what the audit of a folder may.
        let site = &match config.url().as_str() {
            NO_SITE => Site::open_folder(asking, Services::default(), Path::new(".")).await?,
            _ => Site::open(asking, Services::default()).await?,
        };
        site.other_hosts().learn_passwords(&self.with_passwords);

        // What a stand-in answers says nothing of the address itself.
        let lifetime_of =
            |url: &Url| if config.crawl.remap.covers(url) { Duration::ZERO } else { config.external_lifetime(url) };
        let now = site.clock.now();
        let mut verdicts = FxHashMap::default();
        let mut by_host = BTreeMap::<&str, Vec<(&Url, LinkKind)>>::new();
        for (url, kind) in &self.kinds {
            if cache.is_alive(url, now, lifetime_of(url)) {
                verdicts.insert(url.clone(), LinkVerdict::Alive { status: 200, url: url.clone() });
            } else {
                by_host.entry(host_and_port(url)).or_default().push((url, *kind));
            }
        }
        if !verdicts.is_empty() {
            let links = count(verdicts.len(), "link");
            notices.push(format!("the cache has a recent answer for {links} to other hosts"));
        }

        let lanes = by_host.into_values().map(|links| {
            let asked = links
                .into_iter()
                .map(|(url, kind)| async move { (url.clone(), site.check_other_host(url, kind).await) });
            stream::iter(asked).buffer_unordered(LINKS_AT_A_TIME).collect::<Vec<_>>()
        });
        let answers: Vec<_> = stream::iter(lanes).buffer_unordered(HOSTS_AT_A_TIME).concat().await;
        let mut longest = Duration::ZERO;
        for (url, verdict) in answers {
            let lifetime = lifetime_of(&url);
            if matches!(verdict, LinkVerdict::Alive { .. }) && !lifetime.is_zero() {
                cache.add(&url, now);
                longest = longest.max(lifetime);
            }
            verdicts.insert(url, verdict);
        }
        if let Some(cache_file) = cache_file.filter(|_| !longest.is_zero())
            && let Err(error) = cache.save(cache_file, site.clock.now(), longest)
        {
            notices.push(format!("the cache {} could not be saved: {error}", cache_file.display()));
        }
        Ok(verdicts)
    }
}
