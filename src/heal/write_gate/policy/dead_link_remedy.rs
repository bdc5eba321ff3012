//! Finds what may be done about one dead link. It asks the site, the store and the archive; `link_removal` decides
//! whether a link with no known new address may go.

use std::collections::BTreeSet;
use std::sync::Arc;

use sitemend_audit::LinkVerdict;
use sitemend_base::address::without_fragment;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_rules::dead_link;
use sitemend_rules::rule_file::Rule;
use sitemend_rules::suggestions::Candidate;
use sitemend_stores::{AddressClaim, Store, StoreError, StoredDocument};
use url::Url;

use super::link_decision::{LinkDecision, NewAddress};
use super::link_removal::{AddressOwner, RemovalCandidate, RemovalDecision};
use super::{WritePolicy, link_removal};
use crate::addresses::{configured_redirect, ensure_answers_200};
use crate::error::{HealResult, RepairObstacle};
use crate::moves::CONFIGURED;
use crate::write_gate::require_store;

const CANNOT_ASK: &str = "the CMS cannot be asked whether a document has this address";

/// How up to date the store's word on an address must be.
#[derive(Clone, Copy)]
enum ClaimAge {
    Recent,
    Current,
}

/// One dead link of a stored document.
pub(crate) struct DeadLink<'l> {
    pub tracked: &'l TrackedOccurrence,
    /// The link's address as the document has it.
    pub target: &'l Url,
    /// Whether an anchor has the address, and not only images and the like.
    pub is_anchor: bool,
    pub document: &'l StoredDocument,
}

impl WritePolicy<'_> {
    /// Whether the occurrence is a link that gets an edit only once [`Self::remedy`] has allowed one.
    pub(crate) fn decides_on(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        let is_former = || tracked.url().is_some_and(|target| self.site.config.is_on_former_host(&target));
        self.site.rules.requests_link_targets(&bug.rule)
            || self.upgrades_links(bug)
            || bug.rule.checks_link_spelling() && is_former()
    }

    fn upgrades_links(&self, bug: &Bug) -> bool {
        self.site.rules.get(&bug.rule).is_some_and(Rule::upgrades_links)
    }

    /// Asks for a dead link's target anew, and says what may be done about it.
    pub(crate) async fn remedy(&mut self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<LinkDecision> {
        if let Some(known) = self.remedies.get(&link.tracked.key) {
            return Ok(known.clone());
        }
        let decision = if self.upgrades_links(bug) {
            Box::pin(self.find_upgrade_remedy(bug, link)).await?
        } else if self.checks_redirects(bug) {
            Box::pin(self.find_moved_link_remedy(bug, link)).await?
        } else if self.site.config.is_on_former_host(link.target) {
            Box::pin(self.find_former_host_remedy(bug, link)).await?
        } else if link.tracked.is_probably_gone {
            Box::pin(self.probably_gone_remedy(bug, link)).await
        } else {
            Box::pin(self.find_remedy(bug, link)).await?
        };
        if !matches!(decision, LinkDecision::Alive) {
            self.remedies.insert(link.tracked.key.clone(), decision.clone());
        }
        Ok(decision)
    }

    pub(super) async fn find_remedy(&self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<LinkDecision> {
        let DeadLink { tracked, target, is_anchor, .. } = *link;
        let (site, config, order) = (self.site, &self.site.config, tracked.order_of_person());
        let wait = |why: String| Ok(RepairObstacle::wait(why).into());
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return Ok(obstacle.into());
        }
        let is_wrong_file = [dead_link::PAGE_FOR_FILE, dead_link::MISSING_SYMBOL].contains(&tracked.message.as_str());
        let (final_url, is_gone) = match site.check_link(target).await {
            // Only a sweep sees whether the answer is what the page embeds.
            LinkVerdict::Alive { .. } if is_wrong_file => (target.clone(), false),
            LinkVerdict::Alive { .. } => return Ok(LinkDecision::Alive),
            LinkVerdict::Dead { url, status, .. } => (url, status == Some(410)),
            LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) if order.is_none() => {
                return wait(format!("it could not be proven dead just now ({why})"));
            }
            _ => (target.clone(), false),
        };
        if let Some(decision) = Box::pin(self.mend_slip(bug, link)).await? {
            return Ok(decision);
        }
        let page = without_fragment(target);
        let is_page_dead =
            target.fragment().is_none() || matches!(site.check_link(&page).await, LinkVerdict::Dead { .. });
        if let Some(new) = self.stated_address(link) {
            // Where only the fragment is missing, the page has not moved.
            return Ok(self.retarget(tracked, target, NewAddress { is_move: is_page_dead, ..new }).await);
        }
        let never_removed = match (is_page_dead, is_anchor && !is_wrong_file) {
            (false, _) => Some("its page is there, and a link to a missing fragment is never removed"),
            (_, false) => Some("an image or another embedded file is never removed"),
            _ => None,
        };
        let hold = |why| link_removal::hold(tracked, config, why);
        if order == Some(&ManualOverride::Unlink) {
            let unlink = LinkDecision::Unlink { evidence: "a person ordered it".into() };
            return Ok(never_removed.map_or(unlink, |why| hold(why).into()));
        }

        let intended = self.intended.get(&tracked.key).map(without_fragment);
        if let Some(url) = intended.clone()
            && ensure_answers_200(site, &url).await.is_ok()
        {
            let evidence = "the address of the file that the link names leads here".into();
            return Ok(self.retarget(tracked, target, NewAddress { url, evidence, is_move: false }).await);
        }
        let mut addresses = Vec::new();
        let asked: BTreeSet<Url> = [page, without_fragment(&final_url)].into_iter().chain(intended).collect();
        for address in asked.into_iter().filter(|_| never_removed.is_none()) {
            match owner_of(&address, config, require_store(&self.store)?, ClaimAge::Recent).await {
                Ok(AddressOwner::Site(Ok(AddressClaim::Moved(url)))) => {
                    let new = NewAddress { url, evidence: "the CMS has a record of the move".into(), is_move: true };
                    return Ok(self.retarget(tracked, target, new).await);
                }
                Ok(owner) => addresses.push((address, owner)),
                Err(error @ StoreError::Setup(_)) => return Err(error.into()),
                Err(why) => return wait(format!("{CANNOT_ASK}: {why}")),
            }
        }
        let found = Box::pin(self.find_moved(bug, link, &final_url, is_page_dead)).await?;
        if let Some(found) = &found
            && let Some(Candidate { url, evidence, .. }) = found.suggestions.proven().cloned()
        {
            return Ok(self.retarget(tracked, target, NewAddress { url, evidence, is_move: found.is_move }).await);
        }
        let suggestions = found.map(|found| Arc::new(found.suggestions));
        if let Some(why) = never_removed {
            return Ok(LinkDecision::Keep(hold(why), suggestions));
        }

        let now = site.clock.now();
        // The page may have been edited since the bug was filed.
        let left_to_author = bug.left_to_author.max(self.ledger.checks.left_to_author(&bug.page, now));
        let likely = suggestions.as_ref().and_then(|found| found.candidates.first()).map(|first| &first.url);
        let mut candidate = RemovalCandidate { tracked, is_gone, addresses, likely, left_to_author };
        let mut decision = link_removal::decide(&candidate, config, self.inventory()?, now);
        if !matches!(decision, RemovalDecision::Keep(_)) {
            // A draft may have taken the address a moment ago.
            for (address, owner) in &mut candidate.addresses {
                if matches!(owner, AddressOwner::Site(_)) {
                    match owner_of(address, config, require_store(&self.store)?, ClaimAge::Current).await {
                        Ok(current) => *owner = current,
                        Err(error @ StoreError::Setup(_)) => return Err(error.into()),
                        Err(why) => return wait(format!("{CANNOT_ASK}: {why}")),
                    }
                }
            }
            decision = link_removal::decide(&candidate, config, self.inventory()?, now);
        }
        match decision {
            RemovalDecision::Remove => Ok(LinkDecision::Unlink { evidence: tracked.message.clone() }),
            RemovalDecision::Keep(obstacle) => Ok(LinkDecision::Keep(obstacle, suggestions)),
            RemovalDecision::Archive => Ok(self.archived_remedy(link).await),
        }
    }

    /// Returns the address that an order or `[redirects]` gives the link. Any other order overrules both.
    pub(super) fn stated_address(&self, link: &DeadLink<'_>) -> Option<NewAddress> {
        let chosen_by = |who: &str, new: &Url| match link.tracked.candidates().iter().find(|one| one.url == *new) {
            Some(accepted) => (new.clone(), format!("{who} accepted it: {}", accepted.evidence)),
            None => (new.clone(), format!("{who} chose this address")),
        };
        let (url, evidence) = match &link.tracked.order {
            Some(ManualOverride::Retarget(new)) => chosen_by("a person", new),
            Some(ManualOverride::AgentRetarget(new)) => chosen_by("an agent", new),
            Some(_) => return None,
            None => {
                let mut names = [link.target].into_iter().chain(self.intended.get(&link.tracked.key));
                (names.find_map(|old| configured_redirect(&self.site.config, old))?, CONFIGURED.into())
            }
        };
        Some(NewAddress { url, evidence, is_move: false })
    }

    /// Allows the link to lead to `new`, if that answers 200.
    pub(super) async fn retarget(&self, tracked: &TrackedOccurrence, old: &Url, mut new: NewAddress) -> LinkDecision {
        match ensure_answers_200(self.site, &new.url).await {
            Ok(()) => {}
            Err(RepairObstacle::Hold(why)) => {
                let why = format!("its new address is no good: {why}");
                return link_removal::hold(tracked, &self.site.config, &why).into();
            }
            Err(wait) => return wait.into(),
        }
        // The old fragment goes along where the new page has it. Where the fragment was the fault, it does not.
        if new.url.fragment().is_none() && old.fragment().is_some() {
            new.url.set_fragment(old.fragment());
            if !matches!(self.site.check_link(&new.url).await, LinkVerdict::Alive { .. }) {
                new.url.set_fragment(None);
            }
        }
        LinkDecision::Repoint(new)
    }
}

async fn owner_of(
    address: &Url,
    config: &Config,
    store: &dyn Store,
    age: ClaimAge,
) -> Result<AddressOwner, StoreError> {
    let site = SiteScope::around(config.url());
    if site.contains_any_spelling(address) {
        let claim = match age {
            ClaimAge::Recent => store.recent_claim_on(address),
            ClaimAge::Current => store.claim_on(address),
        };
        match claim.await {
            Err(StoreError::Refused(why)) => Ok(AddressOwner::Site(Err(why.to_string()))),
            claim => Ok(AddressOwner::Site(Ok(claim?))),
        }
    } else if site.is_own_domain(address) || config.is_on_former_host(address) || store.has_site_at(address).await? {
        Ok(AddressOwner::SisterSite)
    } else {
        Ok(AddressOwner::ThirdParty)
    }
}
