//! Where an agent that is confined to one bug may have requests sent. An address can carry data, so it gets to choose
//! none that reaches another host.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use sitemend_audit::{LinkVerdict, Site};
use sitemend_base::address::without_fragment;
use sitemend_base::error::UserError;
use sitemend_base::wording::shorten;
use sitemend_ledger::Bug;
use tokio::sync::OnceCell;
use url::Url;

pub struct Confinement {
    pub bug: u64,
    /// The bug's targets and candidates, without their fragments.
    addresses: BTreeSet<Url>,
    site_alone: OnceCell<Site>,
}

impl Confinement {
    pub fn to(bug: &Bug) -> Self {
        let mut addresses = BTreeSet::new();
        for tracked in &bug.occurrences {
            let candidates = tracked.candidates().iter().map(|candidate| &candidate.url);
            addresses.extend(tracked.url().iter().chain(candidates).map(without_fragment));
        }
        Self { bug: bug.id, addresses, site_alone: OnceCell::new() }
    }

    /// Returns the site through which the address may be requested. An address of the site's own could redirect with
    /// its query to anywhere, so it is requested through one that sends nothing to other hosts.
    pub async fn site_for<'s>(&'s self, site: &'s Site, address: &Url) -> Result<&'s Site> {
        if self.addresses.contains(&without_fragment(address)) {
            return Ok(site);
        }
        if !site.scope().contains(address) {
            bail!(UserError::new(
                format!("{} is outside bug {}", shorten(address.as_str(), 200), self.bug),
                format!("Use an address under {}, or one of the bug's targets and candidates", site.scope().root()),
            ));
        }
        self.site_alone.get_or_try_init(|| site.without_other_hosts()).await
    }

    /// Fails unless a link may be given this address. The write gate asks for it again, and follows its redirects.
    pub(crate) async fn ensure_linkable(&self, site: &Site, address: &Url) -> Result<()> {
        let through = self.site_for(site, address).await?;
        if std::ptr::eq(through, site) {
            return Ok(());
        }
        let why = match through.check_link(address).await {
            LinkVerdict::Alive { .. } => return Ok(()),
            LinkVerdict::Dead { reason: why, .. } | LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) => why,
        };
        bail!(UserError::new(format!("{address} does not answer 200 ({why})"), "Try an address with check_link first"))
    }
}
