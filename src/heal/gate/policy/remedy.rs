//! What may be done about one dead link: asks the site, the store and the archive, and hands the facts to `removal`.

use std::collections::BTreeSet;

use sitemend_audit::Verdict;
use sitemend_ledger::{Bug, Order, Tracked};
use sitemend_rules::dead_link::Remedy;
use sitemend_stores::{Claim, CmsError, Document};
use url::Url;

use super::Policy;
use crate::addresses::{NotKnown, answers_200, is_own, is_sister, redirect, without_fragment};
use crate::gate::removal::{DeadLink, Owner, Ruling};
use crate::gate::{removal, require};
use crate::{Obstacle, Stop, archive};

impl Policy<'_> {
    /// Asks for a dead link's target anew, and says what may be done about it. None if it is alive after all.
    /// `target` is its address as the document has it, and `is_anchor` false if only images and the like have it.
    pub async fn remedy(
        &mut self,
        bug: &Bug,
        tracked: &Tracked,
        target: &Url,
        is_anchor: bool,
        document: &Document,
    ) -> Result<Option<Result<Remedy, Obstacle>>, Stop> {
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
        tracked: &Tracked,
        target: &Url,
        is_anchor: bool,
        document: &Document,
    ) -> Result<Option<Result<Remedy, Obstacle>>, Stop> {
        let (site, config, order) = (self.site, &self.site.config, tracked.order.as_ref());
        let keep = |obstacle: Obstacle| Ok(Some(Err(obstacle)));
        let hold = |why: &str| keep(removal::hold(tracked, config, why));
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return keep(obstacle);
        }
        let (landing, is_gone) = match site.check_link(target).await {
            Verdict::Alive { .. } => return Ok(None),
            Verdict::Dead { url, status, .. } => (url, status == Some(410)),
            Verdict::Unverified(why) | Verdict::Skipped(why) if order.is_none() => {
                return keep(Obstacle::Wait(format!("it could not be proven dead just now ({why})"), None));
            }
            _ => (target.clone(), false),
        };
        let known = match order {
            Some(Order::Retarget(new)) => Some(new.clone()),
            Some(_) => None,
            None => redirect(config, target),
        };
        if let Some(new) = known {
            return Ok(Some(self.retarget(tracked, target, new).await));
        }
        let page = without_fragment(target);
        if target.fragment().is_some() && !matches!(site.check_link(&page).await, Verdict::Dead { .. }) {
            return hold("its page is there, and a link to a missing fragment is never removed");
        }
        if !is_anchor {
            return hold("an image or another embedded file is never removed");
        }
        if order == Some(&Order::Unlink) {
            return Ok(Some(Ok(Remedy::Unlink)));
        }
        let mut ends = Vec::new();
        for address in BTreeSet::from([page.clone(), without_fragment(&landing)]) {
            match self.owner_of(&address).await? {
                Ok(Owner::Site(Ok(Claim::Moved(new)))) => return Ok(Some(self.retarget(tracked, target, new).await)),
                Ok(owner) => ends.push((address, owner)),
                Err(why) => {
                    let why = format!("the CMS cannot be asked whether a document has this address: {why}");
                    return keep(Obstacle::Wait(why, None));
                }
            }
        }
        let now = site.clock.now();
        // The page may have been edited since the bug was filed.
        let left_to_author = bug.left_to_author.max(self.ledger.checks.left_to_author(&bug.page, now));
        match removal::decide(&DeadLink { tracked, is_gone, ends, left_to_author }, config, self.survey()?, now) {
            Ruling::Remove => Ok(Some(Ok(Remedy::Unlink))),
            Ruling::Keep(obstacle) => keep(obstacle),
            Ruling::Archive => match archive::nearest(config, &page, document.published).await {
                Ok(Some(snapshot)) => Ok(Some(self.retarget(tracked, target, snapshot).await)),
                Ok(None) => hold("the Wayback Machine has no good snapshot of it"),
                Err(error) => keep(Obstacle::Wait(format!("the Wayback Machine cannot be asked: {error:#}"), None)),
            },
        }
    }

    /// The inner error says why the store cannot be asked just now.
    async fn owner_of(&self, address: &Url) -> Result<Result<Owner, String>, Stop> {
        let (site, store) = (self.site.config.url(), require(&self.store)?);
        let asked = if is_own(site, address) {
            match store.claim_on(address).await {
                Err(CmsError::Refused(why)) => Ok(Owner::Site(Err(why))),
                asked => asked.map(|claim| Owner::Site(Ok(claim))),
            }
        } else if is_sister(site, address) {
            Ok(Owner::Sister)
        } else {
            store.has_site_at(address).await.map(|has| if has { Owner::Sister } else { Owner::Stranger })
        };
        match asked {
            Err(error @ CmsError::Setup(_)) => Err(error.into()),
            asked => Ok(asked.map_err(|error| error.to_string())),
        }
    }

    async fn retarget(&self, tracked: &Tracked, old: &Url, mut new: Url) -> Result<Remedy, Obstacle> {
        match answers_200(self.site, &new).await {
            Ok(()) => {}
            Err(NotKnown::Wrong(why)) => {
                return Err(removal::hold(tracked, &self.site.config, &format!("its new address is no good: {why}")));
            }
            Err(NotKnown::Unverified(why)) => return Err(Obstacle::Wait(why, None)),
        }
        // The old fragment goes along where the new page has it. Where the fragment was the fault, it does not.
        if new.fragment().is_none() && old.fragment().is_some() {
            new.set_fragment(old.fragment());
            if !matches!(self.site.check_link(&new).await, Verdict::Alive { .. }) {
                new.set_fragment(None);
            }
        }
        Ok(Remedy::Retarget(new))
    }
}
