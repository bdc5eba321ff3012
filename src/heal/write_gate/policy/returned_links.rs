//! Asks whether the addresses of removed links answer again: with 200, at that very address or by a permanent move.
//!
//! These answers do not count: a temporary redirect, a redirect to a home page or a login, a "not found" page that
//! answers 200, a parked domain, and WordPress's guess at a similar slug.

use std::collections::BTreeMap;

use futures::StreamExt;
use sitemend_audit::{AuditPlan, LinkVerdict, Site, is_notice_of_absence};
use sitemend_base::address::without_fragment;
use sitemend_base::fingerprint::fingerprint_of;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::WritePolicy;
use crate::addresses::same_page;
use crate::recorded_moves::is_recorded;

const CONCURRENT_REQUESTS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LinkReturn {
    Answers,
    StillDead(String),
    Unknown(String),
}

impl WritePolicy<'_> {
    /// Asks for the addresses in their order, until `enough` ends. Those that it did not get to have no entry.
    pub(crate) async fn ask_for_returns(
        &self,
        addresses: &[Url],
        enough: impl Future<Output = ()>,
    ) -> BTreeMap<Url, LinkReturn> {
        let asking = addresses.iter().map(async |address| (address.clone(), self.ask_for_return(address).await));
        let asking = futures::stream::iter(asking).buffer_unordered(CONCURRENT_REQUESTS);
        let mut answers: BTreeMap<Url, LinkReturn> = asking.take_until(enough).collect().await;
        withdraw_soft_404s(self.site, &mut answers).await;
        answers
    }

    async fn ask_for_return(&self, address: &Url) -> LinkReturn {
        let landing = match self.site.check_link(address).await {
            LinkVerdict::Alive { status: 200, url } => without_fragment(&url),
            LinkVerdict::Alive { status, .. } => return LinkReturn::StillDead(format!("it answers {status}")),
            LinkVerdict::Dead { reason, .. } => return LinkReturn::StillDead(reason),
            LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) => return LinkReturn::Unknown(why),
        };
        // `check_link` knows such a page only on another host.
        if self.site.scope().is_own_host(&landing)
            && self.site.read_page(&landing, false).await.is_ok_and(|page| is_notice_of_absence(&page, address))
        {
            return LinkReturn::StillDead("it only says that the page is missing".into());
        }
        if same_page(landing.as_str(), &self.site.scope().identity(address)) {
            return LinkReturn::Answers;
        }
        let link_move = match self.site.check_redirect(address).await {
            Ok(Some(link_move)) => link_move,
            Ok(None) => return LinkReturn::StillDead("its redirect is no move for good".into()),
            Err(why) => return LinkReturn::Unknown(why),
        };
        if let Some(doubt) = link_move.doubt {
            return LinkReturn::Unknown(format!("it redirects, and {doubt}"));
        }
        let Some(store) = &self.store else { return LinkReturn::Unknown("the config has no [cms] section".into()) };
        match is_recorded(&link_move, &**store).await {
            Ok(true) => LinkReturn::Answers,
            Ok(false) => LinkReturn::StillDead("WordPress only guesses at a post with a similar address".into()),
            Err(why) => LinkReturn::Unknown(why.to_string()),
        }
    }
}

/// Audits the site's own addresses that answer, as only an audit knows the site's page for an unknown address.
async fn withdraw_soft_404s(site: &Site, answers: &mut BTreeMap<Url, LinkReturn>) {
    let mut own: Vec<(&Url, &mut LinkReturn)> = answers.iter_mut().collect();
    own.retain(|(address, answer)| **answer == LinkReturn::Answers && site.scope().is_own_origin(address));
    if own.is_empty() {
        return;
    }
    let seeds = own.iter().map(|(address, _)| without_fragment(address)).collect();
    let plan =
        AuditPlan { seeds, follows_links: false, checks_links: false, takes_journeys: false, ..AuditPlan::default() };
    let audit = site.audit(plan, CancellationToken::new()).await;
    for (address, answer) in own {
        match &audit {
            Ok(audit) if audit.living_targets.contains(&fingerprint_of(&site.scope().identity(address))) => {}
            Ok(_) => *answer = LinkReturn::StillDead("it shows no page of its own".into()),
            Err(error) => *answer = LinkReturn::Unknown(format!("{error:#}")),
        }
    }
}
