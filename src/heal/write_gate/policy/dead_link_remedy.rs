//! What may be done about one dead link: asks the site, the store and the archive, and hands the facts to `removal`.

use std::collections::BTreeSet;

use sitemend_audit::LinkVerdict;
use sitemend_base::address::without_fragment;
use sitemend_base::site::SiteScope;
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_rules::dead_link::LinkRemedy;
use sitemend_stores::{AddressClaim, StoreError, StoredDocument};
use url::Url;

use super::WritePolicy;
use crate::addresses::{AddressRejection, configured_redirect, ensure_answers_200};
use crate::write_gate::policy::link_removal::{AddressOwner, RemovalCandidate, RemovalDecision};
use crate::write_gate::policy::{link_removal, wayback_machine};
use crate::write_gate::require_store;
use crate::{HealError, RepairObstacle};

impl WritePolicy<'_> {
    /// Asks for a dead link's target anew, and says what may be done about it. None if it is alive after all.
    /// `target` is its address as the document has it, and `is_anchor` false if only images and the like have it.
    pub async fn remedy(
        &mut self,
        bug: &Bug,
        tracked: &TrackedOccurrence,
        target: &Url,
        is_anchor: bool,
        document: &StoredDocument,
    ) -> Result<Option<Result<LinkRemedy, RepairObstacle>>, HealError> {
        if let Some(known) = self.remedies.get(&tracked.key) {
            return Ok(Some(known.clone()));
        }
        let remedy = Box::pin(self.find_remedy(bug, tracked, target, is_anchor, document)).await?;
        self.remedies.extend(remedy.clone().map(|remedy| (tracked.key.clone(), remedy)));
        Ok(remedy)
    }

    async fn find_remedy(
        &self,
        bug: &Bug,
        tracked: &TrackedOccurrence,
        target: &Url,
        is_anchor: bool,
        document: &StoredDocument,
    ) -> Result<Option<Result<LinkRemedy, RepairObstacle>>, HealError> {
        let (site, config, order) = (self.site, &self.site.config, tracked.order.as_ref());
        let keep = |obstacle: RepairObstacle| Ok(Some(Err(obstacle)));
        let hold = |why: &str| keep(link_removal::hold(tracked, config, why));
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return keep(obstacle);
        }
        let (landing, is_gone) = match site.check_link(target).await {
            LinkVerdict::Alive { .. } => return Ok(None),
            LinkVerdict::Dead { url, status, .. } => (url, status == Some(410)),
            LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) if order.is_none() => {
                return keep(RepairObstacle::Wait(format!("it could not be proven dead just now ({why})"), None));
            }
            _ => (target.clone(), false),
        };
        let known = match order {
            Some(ManualOverride::Retarget(new)) => Some(new.clone()),
            Some(_) => None,
            None => configured_redirect(config, target),
        };
        if let Some(new) = known {
            return Ok(Some(self.retarget(tracked, target, new).await));
        }
        let page = without_fragment(target);
        if target.fragment().is_some() && !matches!(site.check_link(&page).await, LinkVerdict::Dead { .. }) {
            return hold("its page is there, and a link to a missing fragment is never removed");
        }
        if !is_anchor {
            return hold("an image or another embedded file is never removed");
        }
        if order == Some(&ManualOverride::Unlink) {
            return Ok(Some(Ok(LinkRemedy::Unlink)));
        }
        let mut addresses = Vec::new();
        for address in BTreeSet::from([page.clone(), without_fragment(&landing)]) {
            match self.owner_of(&address).await? {
                Ok(AddressOwner::Site(Ok(AddressClaim::Moved(new)))) => {
                    return Ok(Some(self.retarget(tracked, target, new).await));
                }
                Ok(owner) => addresses.push((address, owner)),
                Err(why) => {
                    let why = format!("the CMS cannot be asked whether a document has this address: {why}");
                    return keep(RepairObstacle::Wait(why, None));
                }
            }
        }
        let now = site.clock.now();
        // The page may have been edited since the bug was filed.
        let left_to_author = bug.left_to_author.max(self.ledger.checks.left_to_author(&bug.page, now));
        match link_removal::decide(
            &RemovalCandidate { tracked, is_gone, addresses, left_to_author },
            config,
            self.inventory()?,
            now,
        ) {
            RemovalDecision::Remove => Ok(Some(Ok(LinkRemedy::Unlink))),
            RemovalDecision::Keep(obstacle) => keep(obstacle),
            RemovalDecision::Archive => {
                match wayback_machine::nearest_snapshot(config, &page, document.published).await {
                    Ok(Some(snapshot)) => Ok(Some(self.retarget(tracked, target, snapshot).await)),
                    Ok(None) => hold("the Wayback Machine has no good snapshot of it"),
                    Err(error) => {
                        keep(RepairObstacle::Wait(format!("the Wayback Machine cannot be asked: {error:#}"), None))
                    }
                }
            }
        }
    }

    /// The inner error says why the store cannot be asked just now.
    async fn owner_of(&self, address: &Url) -> Result<Result<AddressOwner, String>, HealError> {
        let (site, store) = (SiteScope::of_store(self.site.config.url()), require_store(&self.store)?);
        let asked = if site.contains_any_spelling(address) {
            match store.claim_on(address).await {
                Err(StoreError::Refused(why)) => Ok(AddressOwner::Site(Err(why.to_string()))),
                asked => asked.map(|claim| AddressOwner::Site(Ok(claim))),
            }
        } else if site.is_own_domain(address) {
            Ok(AddressOwner::SisterSite)
        } else {
            store
                .has_site_at(address)
                .await
                .map(|has| if has { AddressOwner::SisterSite } else { AddressOwner::ThirdParty })
        };
        match asked {
            Err(error @ StoreError::Setup(_)) => Err(error.into()),
            asked => Ok(asked.map_err(|error| error.to_string())),
        }
    }

    async fn retarget(
        &self,
        tracked: &TrackedOccurrence,
        old: &Url,
        mut new: Url,
    ) -> Result<LinkRemedy, RepairObstacle> {
        match ensure_answers_200(self.site, &new).await {
            Ok(()) => {}
            Err(AddressRejection::Wrong(why)) => {
                return Err(link_removal::hold(
                    tracked,
                    &self.site.config,
                    &format!("its new address is no good: {why}"),
                ));
            }
            Err(AddressRejection::Unverified(why)) => return Err(RepairObstacle::Wait(why, None)),
        }
        // The old fragment goes along where the new page has it. Where the fragment was the fault, it does not.
        if new.fragment().is_none() && old.fragment().is_some() {
            new.set_fragment(old.fragment());
            if !matches!(self.site.check_link(&new).await, LinkVerdict::Alive { .. }) {
                new.set_fragment(None);
            }
        }
        Ok(LinkRemedy::Retarget(new))
    }
}
