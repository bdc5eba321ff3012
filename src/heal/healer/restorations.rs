//! Looks for removed links that answer again. The write gate asks for each once more, and decides.
//!
//! How often it asks depends on who runs it:
//!
//! | who runs `heal` | asks for a removed link's address |
//! | --- | --- |
//! | you, without bug ids | at each run |
//! | the daemon | once a day, or as soon as a sweep has seen that page of your site alive |
//!
//! One run asks for at most 2,000 addresses, for at most 30 seconds, and says how many it has left for the next. Pages
//! that a sweep has seen alive come first, and then the addresses that have waited longest. Nothing is asked during an
//! outage.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_ledger::{Ledger, SiteInventory, WriteState};
use sitemend_page::name_of;
use url::Url;

use super::{Healer, LinkTasksByPage};
use crate::removed_links::{StandingRemoval, add_task, restored_by, standing_removals};
use crate::write_gate::DAY;
use crate::write_gate::policy::returned_links::LinkReturn;

/// One run asks for no more addresses than this, and for no longer. The next one goes on with the others.
const MAX_ADDRESSES: usize = 2000;
const MAX_ASKING_TIME: Duration = Duration::from_secs(30);

/// Whether an unattended run would ask for the address of any removed link.
pub fn has_due_restorations(config: &Config, ledger: &Ledger, now: Timestamp) -> Result<bool> {
    let removals = restorable_removals(config, ledger, false)?;
    if removals.is_empty() {
        return Ok(false);
    }
    let inventory = ledger.inventory()?.unwrap_or_default();
    Ok(removals.iter().any(|removal| is_due(removal, config, &inventory, now)))
}

impl Healer<'_> {
    /// Returns a task for each removed link whose address answers.
    pub(super) async fn find_restorations(&mut self) -> Result<LinkTasksByPage> {
        let (context, mut pages) = (&self.context, LinkTasksByPage::new());
        let (site, ledger, now) = (context.site, context.ledger, context.gate.now());
        if context.policy.outage.is_some() || context.gate.is_write_limit_reached() || site.config.cms.is_none() {
            return Ok(pages);
        }
        let mut removals = restorable_removals(&site.config, ledger, context.gate.is_dry_run())?;
        if removals.is_empty() {
            return Ok(pages);
        }
        let inventory = context.policy.inventory()?;
        removals.retain(|removal| !self.request.is_unattended || is_due(removal, &site.config, inventory, now));
        removals.sort_by_key(|removal| {
            (!was_seen_alive(&removal.link.address, &site.config, inventory), removal.link.asked)
        });
        let mut listed = BTreeSet::new();
        let addresses = removals.iter().map(|removal| &removal.link.address).filter(|address| listed.insert(*address));
        let addresses: Vec<Url> = addresses.cloned().collect();
        let enough = async {
            tokio::select! {
                () = tokio::time::sleep(MAX_ASKING_TIME) => {}
                () = context.stop.cancelled() => {}
                () = self.request.yield_to_others.cancelled() => {}
            }
        };
        let answers = context.policy.ask_for_returns(&addresses[..addresses.len().min(MAX_ADDRESSES)], enough).await;
        if answers.len() < addresses.len() {
            let left = count(addresses.len() - answers.len(), "removed link");
            self.report.notices.push(format!("Not yet asked whether they answer again: {left}. The next run goes on."));
        }
        let has_returned = |answer: &LinkReturn| *answer == LinkReturn::Answers;
        if answers.values().any(has_returned)
            && let Err(error) = context.policy.ensure_healthy().await
        {
            error.ensure_run_can_continue()?;
        }
        for removal in removals.iter().filter(|removal| answers.get(&removal.link.address).is_some_and(has_returned)) {
            if let Some(page) = removal.page(site, ledger).await? {
                let task = removal.to_occurrence(removal.link.address.clone(), "answers again".into());
                add_task(pages.entry(page).or_default(), task);
            }
        }
        if !context.gate.is_dry_run() {
            let mut rows = ledger.removed_links()?;
            rows.retain(|row| row.links.iter().any(|link| answers.contains_key(&link.address)));
            let links = rows.iter_mut().flat_map(|row| &mut row.links);
            links.filter(|link| answers.contains_key(&link.address)).for_each(|link| link.asked = now);
            ledger.save_removed_links(&rows)?;
        }
        Ok(pages)
    }
}

/// Lists the removals that may be taken back unasked: nobody ordered them, and nobody has dealt with them yet.
fn restorable_removals(config: &Config, ledger: &Ledger, is_dry_run: bool) -> Result<Vec<StandingRemoval>> {
    let mut removals = standing_removals(config, ledger, is_dry_run)?;
    removals.retain(|removal| !removal.link.is_by_person);
    if removals.is_empty() {
        return Ok(removals);
    }
    // A restoration that was undone or rolled back is not made again.
    let mut dealt_with = restored_by(&ledger.writes(|write| write.state == WriteState::Made)?);
    for bug in ledger.bugs(|bug| bug.rule.holds_link_tasks())? {
        for tracked in &bug.occurrences {
            let task = tracked.task.iter().filter(|task| tracked.is_present() || task.is_abandoned);
            dealt_with.extend(task.flat_map(|task| &task.removals).cloned());
        }
    }
    removals.retain(|removal| !dealt_with.contains(&removal.id()));
    Ok(removals)
}

/// Whether an unattended run asks for the address: once a day, or as soon as a sweep has seen it alive on the site.
fn is_due(removal: &StandingRemoval, config: &Config, inventory: &SiteInventory, now: Timestamp) -> bool {
    now.duration_since(removal.link.asked).abs() >= DAY || was_seen_alive(&removal.link.address, config, inventory)
}

fn was_seen_alive(address: &Url, config: &Config, inventory: &SiteInventory) -> bool {
    address.origin() == config.url().origin() && inventory.routes.contains(name_of(address))
}
