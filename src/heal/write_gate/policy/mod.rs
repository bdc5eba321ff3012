//! What may be written, whoever asks. Lanes ask here in order to plan, and the gate asks again before each write.
//! This module gathers the facts; `guards` and `removal` decide.

pub mod authorize;
pub mod content_guards;
pub mod dead_link_remedy;
pub mod link_removal;
pub mod wayback_machine;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_ledger::{Bug, BugFilter, Ledger, ManualOverride, Outage, SiteInventory, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::dead_link::LinkRemedy;
use sitemend_rules::{RuleFacts, Slug};
use sitemend_stores::Store;

pub use self::authorize::{WritePermit, ensure_alive, is_template, page_addresses, syntax_of};
use self::content_guards::{ContentGuards, SourceLinks};
use crate::{HealError, RepairObstacle, sweep};

/// The first repair, and one more if it comes back.
const MAX_REPAIRS: u32 = 2;

pub struct WritePolicy<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    store: Option<Arc<dyn Store>>,
    pub outage: Option<Outage>,
    /// It is as large as the site, so it is read when it is first needed.
    inventory: OnceLock<SiteInventory>,
    pub source_links: SourceLinks,
    /// The occurrences that a person's order is about. No other may be touched in its run.
    override_filter: Option<BugFilter>,
    /// What was decided for the bug in hand, by key.
    remedies: BTreeMap<String, Result<LinkRemedy, RepairObstacle>>,
}

impl<'a> WritePolicy<'a> {
    pub fn new(
        site: &'a Site,
        ledger: &'a Ledger,
        store: Option<Arc<dyn Store>>,
        override_filter: Option<BugFilter>,
    ) -> Result<Self> {
        let (outage, inventory, remedies) = (ledger.outage()?, OnceLock::new(), BTreeMap::new());
        Ok(Self {
            site,
            ledger,
            store,
            outage,
            inventory,
            source_links: SourceLinks::new(&site.config),
            override_filter,
            remedies,
        })
    }

    pub fn inventory(&self) -> Result<&SiteInventory> {
        if let Some(survey) = self.inventory.get() {
            return Ok(survey);
        }
        let survey = self.ledger.inventory()?.unwrap_or_default();
        Ok(self.inventory.get_or_init(|| survey))
    }

    /// What was just seen on the site counts only if this passes afterwards.
    pub async fn ensure_healthy(&self) -> Result<(), HealError> {
        Box::pin(sweep::check_health(self.site, self.inventory()?)).await.map_err(HealError::Unhealthy)
    }

    /// [`Self::ensure_healthy`], for when a repair seems to have broken its page. The pages with unchecked repairs are
    /// left out, or enough such damage would pass for an outage and never be rolled back.
    pub async fn ensure_rest_is_healthy(&self) -> Result<(), HealError> {
        if self.ensure_healthy().await.is_ok() {
            return Ok(());
        }
        let mut repaired = BTreeSet::new();
        for write in self.ledger.unchecked_repairs()? {
            repaired.insert(self.ledger.bug(write.bug)?.page);
        }
        let mut known = self.inventory()?.known_pages(self.site.config.url()).into_owned();
        known.samples.retain(|name| !repaired.contains(name));
        Box::pin(sweep::check_health_against(self.site, &known)).await.map_err(HealError::Unhealthy)
    }

    pub fn guards<'g>(
        &'g self,
        bug: &'g Bug,
        facts: &'g RuleFacts,
        public: Option<&'g Page>,
    ) -> Result<ContentGuards<'g>> {
        Ok(ContentGuards {
            site: self.site,
            inventory: self.inventory()?,
            source_links: &self.source_links,
            bug,
            facts,
            public,
        })
    }

    /// Each try at a bug asks for its links anew.
    pub fn forget_remedies(&mut self) {
        self.remedies.clear();
    }

    /// Whether this run may touch the occurrence. An order that waited for approval is no wider afterwards.
    pub fn covers(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        if let Some(only) = &self.override_filter {
            return only.matches_target_of(tracked);
        }
        let Some(approved) = bug.proposal.as_ref().filter(|proposal| proposal.approved) else { return true };
        let is_ordered = |key: &String| bug.occurrence(key).is_some_and(|one| one.order.is_some());
        approved.keys.contains(&tracked.key) || approved.keys.is_empty() || !approved.keys.iter().all(is_ordered)
    }

    /// Why the occurrence may not be repaired now, in whatever way.
    pub fn obstacle(&self, bug: &Bug, tracked: &TrackedOccurrence) -> Option<RepairObstacle> {
        let retry = format!("`sitemend bugs retry {}`", bug.id);
        if let Some(damage) = tracked.damage.as_ref().filter(|_| !tracked.is_ignored()) {
            return Some(RepairObstacle::Hold(format!("{damage}. Repair it by hand, or run {retry} to try again")));
        }
        match tracked.order {
            Some(ManualOverride::Ignore) => Some(RepairObstacle::Hold("a person ignored it".into())),
            Some(ManualOverride::Undone) => {
                Some(RepairObstacle::Hold(format!("a person undid its repair. {retry} lets it be made again")))
            }
            _ if !self.covers(bug, tracked) => Some(RepairObstacle::Wait(
                "the order did not name it, so it is left for the next `sitemend heal`".into(),
                None,
            )),
            _ if tracked.repairs >= MAX_REPAIRS => Some(RepairObstacle::Hold(format!(
                "it has come back after two repairs. Find what puts it back, then run {retry}"
            ))),
            None if bug.rule == Slug::DeadLink => {
                self.outage.as_ref().map(|outage| RepairObstacle::Wait(outage.describe(), None))
            }
            _ => None,
        }
    }
}
