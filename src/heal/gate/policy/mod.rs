//! What may be written, whoever asks. Lanes ask here in order to plan, and the gate asks again before each write.
//! This module gathers the facts; `guards` and `removal` decide.

mod examine;
mod remedy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_ledger::{Bug, Filter, Ledger, Order, Outage, Survey, Tracked};
use sitemend_page::Page;
use sitemend_rules::dead_link::Remedy;
use sitemend_rules::{Facts, Slug};
use sitemend_stores::Cms;

pub use self::examine::{Permit, ensure_alive, is_template, page_addresses, syntax_of};
use super::guards::{Guards, SourceLinks};
use crate::{Obstacle, Stop, sweep};

/// The first repair, and one more if it comes back.
const MOST_REPAIRS: u32 = 2;

pub struct Policy<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    store: Option<Arc<dyn Cms>>,
    pub outage: Option<Outage>,
    /// It is as large as the site, so it is read when it is first needed.
    survey: OnceLock<Survey>,
    pub source_links: SourceLinks,
    /// The occurrences that a person's order is about. No other may be touched in its run.
    only: Option<Filter>,
    /// What was decided for the bug in hand, by key.
    remedies: BTreeMap<String, Result<Remedy, Obstacle>>,
}

impl<'a> Policy<'a> {
    pub fn new(site: &'a Site, ledger: &'a Ledger, store: Option<Arc<dyn Cms>>, only: Option<Filter>) -> Result<Self> {
        let (outage, survey, remedies) = (ledger.outage()?, OnceLock::new(), BTreeMap::new());
        Ok(Self { site, ledger, store, outage, survey, source_links: SourceLinks::new(&site.config), only, remedies })
    }

    pub fn survey(&self) -> Result<&Survey> {
        if let Some(survey) = self.survey.get() {
            return Ok(survey);
        }
        let survey = self.ledger.survey()?.unwrap_or_default();
        Ok(self.survey.get_or_init(|| survey))
    }

    /// What was just seen on the site counts only if this passes afterwards.
    pub async fn ensure_healthy(&self) -> Result<(), Stop> {
        Box::pin(sweep::check_health(self.site, self.survey()?)).await.map_err(Stop::Unhealthy)
    }

    /// [`Self::ensure_healthy`], for when a repair seems to have broken its page. The pages with unchecked repairs are
    /// left out, or enough such damage would pass for an outage and never be rolled back.
    pub async fn ensure_rest_is_healthy(&self) -> Result<(), Stop> {
        if self.ensure_healthy().await.is_ok() {
            return Ok(());
        }
        let mut repaired = BTreeSet::new();
        for write in self.ledger.unchecked_repairs()? {
            repaired.insert(self.ledger.bug(write.bug)?.page);
        }
        let mut known = self.survey()?.known_pages(self.site.config.url()).into_owned();
        known.samples.retain(|name| !repaired.contains(name));
        Box::pin(sweep::check_health_by(self.site, &known)).await.map_err(Stop::Unhealthy)
    }

    pub fn guards<'g>(&'g self, bug: &'g Bug, facts: &'g Facts, public: Option<&'g Page>) -> Result<Guards<'g>> {
        Ok(Guards { site: self.site, survey: self.survey()?, source_links: &self.source_links, bug, facts, public })
    }

    /// Each try at a bug asks for its links anew.
    pub fn forget_remedies(&mut self) {
        self.remedies.clear();
    }

    /// Whether this run may touch the occurrence. An order that waited for approval is no wider afterwards.
    pub fn covers(&self, bug: &Bug, tracked: &Tracked) -> bool {
        if let Some(only) = &self.only {
            return only.covers(tracked);
        }
        let Some(approved) = bug.proposal.as_ref().filter(|proposal| proposal.approved) else { return true };
        let is_ordered = |key: &String| bug.tracked(key).is_some_and(|one| one.order.is_some());
        approved.keys.contains(&tracked.key) || approved.keys.is_empty() || !approved.keys.iter().all(is_ordered)
    }

    /// Why the occurrence may not be repaired now, in whatever way.
    pub fn obstacle(&self, bug: &Bug, tracked: &Tracked) -> Option<Obstacle> {
        let retry = format!("`sitemend bugs retry {}`", bug.id);
        if let Some(damage) = tracked.damage.as_ref().filter(|_| !tracked.is_ignored()) {
            return Some(Obstacle::Hold(format!("{damage}. Repair it by hand, or run {retry} to try again")));
        }
        match tracked.order {
            Some(Order::Ignore) => Some(Obstacle::Hold("a person ignored it".into())),
            Some(Order::Undone) => {
                Some(Obstacle::Hold(format!("a person undid its repair. {retry} lets it be made again")))
            }
            _ if !self.covers(bug, tracked) => Some(Obstacle::Wait(
                "the order did not name it, so it is left for the next `sitemend heal`".into(),
                None,
            )),
            _ if tracked.repairs >= MOST_REPAIRS => Some(Obstacle::Hold(format!(
                "it has come back after two repairs. Find what puts it back, then run {retry}"
            ))),
            None if bug.rule == Slug::DeadLink => {
                self.outage.as_ref().map(|outage| Obstacle::Wait(outage.describe(), None))
            }
            _ => None,
        }
    }
}
