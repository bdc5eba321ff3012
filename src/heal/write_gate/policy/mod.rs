//! Decides what may be written, whoever asks. Lanes ask in order to plan, and the gate asks again before each write.
//!
//! `authorize` and `dead_link_remedy` gather facts from the site and the store. `content_guards` and `link_removal`
//! decide on those facts.

pub(crate) mod authorize;
pub(crate) mod content_guards;
pub(crate) mod dead_link_remedy;
mod former_host_remedy;
pub(crate) mod link_decision;
pub(crate) mod link_removal;
pub(crate) mod link_tasks;
mod moved_content;
mod moved_link_remedy;
mod other_host_links;
pub(crate) mod returned_links;
mod shared_places;
mod slip_remedy;
mod upgrade_remedy;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_evidence::identity::PageIdentity;
use sitemend_ledger::{Bug, Ledger, ManualOverride, Outage, SiteInventory, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_rules::RuleFacts;
use sitemend_stores::Store;
use tokio::sync::OnceCell;
use url::Url;

use self::content_guards::ContentGuards;
use self::link_decision::LinkDecision;
use self::moved_content::RunSearch;
use self::slip_remedy::SchemelessLinks;
use crate::archive::Archive;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::link_orders::LinkOrders;
use crate::linked_fragments::LinkedFragments;
use crate::site_health::check_health;
use crate::store_leads::AskedLeads;

/// An occurrence gets its first repair, and one more if it comes back.
const MAX_REPAIRS: u32 = 2;
/// For so long a check of the site's health also covers the pages that are plainly themselves.
const RECENT_CHECK: Duration = Duration::from_secs(10);

pub(crate) struct WritePolicy<'a> {
    pub site: &'a Site,
    ledger: &'a Ledger,
    store: Option<Arc<dyn Store>>,
    pub outage: Option<Outage>,
    pub archive: Archive<'a>,
    /// The inventory is as large as the site, so it is read when it is first needed.
    inventory: OnceLock<SiteInventory>,
    /// The folder of sources is read when a heading is first about to be reworded.
    source_links: OnceLock<LinkedFragments>,
    /// The search for moved content is set up for the first dead link of the site's own.
    run_search: OnceCell<RunSearch>,
    /// When the site last passed a check of its health.
    last_healthy: Cell<Option<Instant>>,
    asked_leads: AskedLeads,
    /// What a person has ordered for this run, in which no other occurrence may be touched.
    orders: Option<&'a LinkOrders>,
    /// What was decided for the dead links of the current bug, by key.
    remedies: BTreeMap<String, LinkDecision>,
    /// The address that a dead link's missing file would have, by the key of the link as its page shows it.
    pub intended: BTreeMap<String, Url>,
    schemeless_links: SchemelessLinks,
}

impl<'a> WritePolicy<'a> {
    pub(crate) fn new(
        site: &'a Site,
        ledger: &'a Ledger,
        store: Option<Arc<dyn Store>>,
        orders: Option<&'a LinkOrders>,
    ) -> Result<Self> {
        let outage = ledger.outage()?;
        let (inventory, source_links, run_search, remedies) = Default::default();
        Ok(Self {
            site,
            ledger,
            store,
            outage,
            archive: Archive::new(site),
            inventory,
            source_links,
            run_search,
            last_healthy: Cell::default(),
            asked_leads: AskedLeads::default(),
            orders,
            remedies,
            intended: BTreeMap::new(),
            schemeless_links: SchemelessLinks::default(),
        })
    }

    pub(crate) fn inventory(&self) -> Result<&SiteInventory> {
        if let Some(inventory) = self.inventory.get() {
            return Ok(inventory);
        }
        let inventory = self.ledger.inventory()?.unwrap_or_default();
        Ok(self.inventory.get_or_init(|| inventory))
    }

    /// Fails if the site is unhealthy. What was just seen on the site counts only if this passes afterwards.
    pub(crate) async fn ensure_healthy(&self) -> HealResult<()> {
        let known = self.inventory()?.known_pages(self.site.config.url());
        let checked = check_health(self.site, &known).await;
        self.last_healthy.set(checked.is_ok().then(Instant::now));
        checked.map_err(HealError::Unhealthy)
    }

    /// Does the same for a page that shows a shared place's repair. There may be thousands, so a recent check will do if
    /// the page is the one that the last sweep saw, and not a wall or a maintenance page.
    pub(crate) async fn ensure_page_is_genuine(&self, public: &Page) -> HealResult<()> {
        if self.last_healthy.get().is_some_and(|at| at.elapsed() < RECENT_CHECK) {
            let remembered = self.run_search().await?.search.memory().get(public.name()).and_then(|one| one.page());
            let now = PageIdentity::of(public, self.site.config.rules.content.as_ref());
            if remembered.is_some_and(|remembered| remembered.is_recognised_in(&now)) {
                return Ok(());
            }
        }
        self.ensure_healthy().await
    }

    /// Checks the site's health when a repair seems to have broken its page. The pages with unchecked repairs are left
    /// out, or enough such damage would pass for an outage and never be rolled back.
    pub(crate) async fn ensure_rest_is_healthy(&self) -> HealResult<()> {
        if self.ensure_healthy().await.is_ok() {
            return Ok(());
        }
        let mut repaired = BTreeSet::new();
        for write in self.ledger.unchecked_repairs()? {
            repaired.insert(self.ledger.bug(write.bug)?.page);
        }
        let mut known = self.inventory()?.known_pages(self.site.config.url()).into_owned();
        known.samples.retain(|name| !repaired.contains(name));
        check_health(self.site, &known).await.map_err(HealError::Unhealthy)
    }

    pub(crate) fn guards<'g>(
        &'g self,
        bug: &'g Bug,
        facts: &'g RuleFacts,
        public: Option<&'g Page>,
    ) -> Result<ContentGuards<'g>> {
        let (site, source_links) = (self.site, &self.source_links);
        Ok(ContentGuards { site, inventory: self.inventory()?, source_links, bug, facts, public })
    }

    /// Forgets what was decided for dead links, as each try at a bug must ask for them anew.
    pub(crate) fn forget_remedies(&mut self) {
        self.remedies.clear();
        self.intended.clear();
        self.schemeless_links = SchemelessLinks::default();
    }

    /// Whether this run may touch the occurrence. An order that waited for approval is no wider afterwards.
    pub(crate) fn covers(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        if let Some(orders) = self.orders {
            return orders.cover(bug, tracked);
        }
        let Some(approved) = bug.proposal.as_ref().filter(|proposal| proposal.approved) else { return true };
        let is_ordered = |key: &String| bug.occurrence(key).is_some_and(|one| one.order.is_some());
        approved.keys.contains(&tracked.key) || approved.keys.is_empty() || !approved.keys.iter().all(is_ordered)
    }

    /// Returns why the occurrence may not be repaired now, in whatever way.
    pub(crate) fn obstacle(&self, bug: &Bug, tracked: &TrackedOccurrence) -> Option<RepairObstacle> {
        let retry = format!("`sitemend bugs retry {}`", bug.id);
        if let Some(damage) = tracked.damage.as_ref().filter(|_| !tracked.is_ignored()) {
            return Some(RepairObstacle::hold(damage, format!("Repair it by hand, or run {retry} to try again")));
        }
        Some(match tracked.order_of_person() {
            Some(ManualOverride::Ignore) => RepairObstacle::Hold("a person ignored it".into()),
            Some(ManualOverride::Undone) => {
                RepairObstacle::hold("a person undid its repair", format!("{retry} lets it be made again"))
            }
            _ if !self.covers(bug, tracked) => {
                RepairObstacle::wait("the order did not name it, so it is left for the next `sitemend heal`")
            }
            _ if tracked.repairs >= MAX_REPAIRS => {
                let help = format!("Find what puts it back, then run {retry}");
                RepairObstacle::hold("it has come back after two repairs", help)
            }
            None if bug.rule.checks_link_targets() => match self.probably_gone_obstacle(tracked) {
                Some(obstacle) => obstacle,
                None => RepairObstacle::wait(self.outage.as_ref()?.describe()),
            },
            _ => return None,
        })
    }
}
