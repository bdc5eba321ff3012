//! Updates the site's inventory of routes and pages after a sweep, or else records that the site is in an outage. No
//! I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use jiff::Timestamp;
use sitemend_audit::{AuditResult, SiteFailure, SiteFailureKind};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of_parts};
use sitemend_config::Config;
use sitemend_config::heal::HealConfig;
use sitemend_ledger::{Outage, SiteInventory, Strikes};

use super::kind::SweepKind;

const OUTAGE_TARGETS: usize = 10;
const OUTAGE_PERCENT: usize = 20;
/// A large site loses a page or two between any two sweeps.
const SAME_PERCENT: usize = 90;

fn is_outage(died: usize, were_alive: usize) -> bool {
    died >= OUTAGE_TARGETS && died * 100 > were_alive * OUTAGE_PERCENT
}

fn is_much_the_same(one: &BTreeSet<u64>, other: &BTreeSet<u64>) -> bool {
    one.intersection(other).count() * 100 >= one.union(other).count() * SAME_PERCENT
}

/// The targets of all dead links that are still there, so that one which this sweep could not judge stays dead.
#[derive(Default)]
pub(super) struct DeadTargets {
    pub all: BTreeSet<u64>,
    pub on_site: BTreeSet<u64>,
}

/// Accepts an outage that has its strikes if a sweep at `now` finds the site the same again.
pub(crate) fn accept_if_lasting(inventory: &mut SiteInventory, settings: &HealConfig, now: Timestamp) {
    let strikes = inventory.outage.as_ref().and_then(|outage| outage.strikes);
    if strikes.is_some() && Strikes::add(strikes, settings, now).are_enough(settings, now) {
        inventory.accept_outage();
    }
}

/// Updates the inventory. Fails the audit instead if so many of the site's own addresses have died that it is an
/// outage.
pub(super) fn update(
    inventory: &mut SiteInventory,
    audit: &mut AuditResult,
    mut dead: DeadTargets,
    kind: &SweepKind,
    config: &Config,
    now: Timestamp,
) {
    let settings = &config.heal;
    if audit.failure.is_none() {
        accept_if_lasting(inventory, settings, now);
    }
    // A link to a missing fragment is dead, and its page is not.
    dead.all.retain(|target| !audit.living_targets.contains(target));
    let died: BTreeSet<u64> = dead.all.intersection(&inventory.alive).copied().collect();
    let (died_on_site, were_alive) = (died.intersection(&dead.on_site).count(), inventory.alive.len());
    if audit.failure.is_none() && is_outage(died_on_site, were_alive) {
        let reason = format!("{died_on_site} of the {were_alive} targets that were alive have died on the site");
        audit.fail(SiteFailure {
            lost_pages: died.clone(),
            ..SiteFailure::new(SiteFailureKind::Loss, reason, SiteFailure::TRY_LATER)
        });
    }
    if audit.failure.is_some() {
        return record_failure(inventory, audit, settings, now);
    }

    // Flags may have kept the sweep from the pages that were lost.
    let is_cut_by_flags = *kind == SweepKind::ManualPartial && !audit.report.summary.complete;
    if !(is_cut_by_flags && inventory.outage.as_ref().is_some_and(|outage| outage.reason.is_some())) {
        inventory.outage = is_outage(died.len(), were_alive).then(|| next_outage(inventory, died, settings, now));
    }
    let saw_whole_site = audit.report.summary.complete && audit.census.has_start_page;
    update_anchors(inventory, audit, saw_whole_site);
    update_pages(inventory, audit, is_cut_by_flags, config, now);
    // A part of the site says nothing of the rest, and an outage nothing of the site.
    let is_whole = saw_whole_site && *kind != SweepKind::ContinuousRound && inventory.outage.is_none();
    if is_whole {
        let origin = &config.url()[..url::Position::BeforePath];
        inventory.routes.retain(|name| audit.census.unanswered.contains(&fingerprint_of_parts([origin, name])));
        inventory.sitemap.clear();
    }
    inventory.complete |= audit.report.summary.complete;
    inventory.add_routes(audit.living_pages.iter());
    inventory.sitemap.append(&mut audit.sitemap_pages);
    if inventory.outage.is_none() {
        // What could not be asked this time may be half way into an outage.
        let unverified = audit.report.unverified.iter().filter_map(|entry| entry.target.parse().ok());
        let unverified: BTreeSet<u64> = unverified.map(|target| fingerprint(&target)).collect();
        let may_be_alive = |target| !dead.all.contains(&target) && (!is_whole || unverified.contains(&target));
        inventory.retain_alive(|target| audit.living_targets.contains(&target) || may_be_alive(target));
        inventory.alive.extend(&audit.living_targets);
    } else {
        inventory.once_alive.extend(audit.living_targets.iter().filter(|target| !inventory.alive.contains(target)));
    }
}

/// Returns the outage that this sweep has found, and takes any earlier one out of the inventory. Its strikes go on if
/// the same has died.
fn next_outage(inventory: &mut SiteInventory, died: BTreeSet<u64>, settings: &HealConfig, now: Timestamp) -> Outage {
    let (earlier, were_alive) = (inventory.outage.take(), inventory.alive.len());
    let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
    let strikes = earlier.filter(|earlier| is_much_the_same(&earlier.died, &died)).and_then(|earlier| earlier.strikes);
    Outage { since, died, were_alive, reason: None, strikes: Some(Strikes::add(strikes, settings, now)) }
}

/// Records the outage behind a failed audit. Nothing that the inventory knew is replaced.
fn record_failure(inventory: &mut SiteInventory, audit: &AuditResult, settings: &HealConfig, now: Timestamp) {
    let Some(failure) = &audit.failure else { return };
    if failure.kind == SiteFailureKind::Stopped {
        // A site that is down has no state to accept, and has not been healthy over the strikes.
        inventory.outage.iter_mut().for_each(|outage| outage.strikes = None);
        return;
    }
    let died =
        failure.dead_targets.intersection(&inventory.alive).filter(|target| !audit.living_targets.contains(target));
    let died = died.chain(&failure.lost_pages).copied().collect();
    let mut outage = next_outage(inventory, died, settings, now);
    outage.reason = Some(failure.reason.clone());
    // However long a wall stands, only a person can say that it is the site.
    outage.strikes = outage.strikes.filter(|_| failure.kind == SiteFailureKind::Loss);
    inventory.outage = Some(outage);
    let placeholders = audit.census.placeholders.iter();
    inventory.stand_ins = placeholders.map(|(page, shown)| (*page, (*shown, None))).collect();
}

fn update_anchors(inventory: &mut SiteInventory, audit: &mut AuditResult, saw_whole_site: bool) {
    let known = inventory.pages.as_ref().map(|pages| &pages.signatures);
    let has_missed_a_page =
        audit.census.unanswered.iter().any(|page| known.is_some_and(|known| known.contains_key(page)));
    let mut linked = take(&mut audit.census.linked_anchors);
    match &mut inventory.linked_anchors {
        Some(earlier) if !saw_whole_site || has_missed_a_page => earlier.append(&mut linked),
        None if !saw_whole_site => {}
        anchors => *anchors = Some(linked),
    }
}

fn update_pages(
    inventory: &mut SiteInventory,
    audit: &mut AuditResult,
    is_cut_by_flags: bool,
    config: &Config,
    now: Timestamp,
) {
    let (census, settings) = (&mut audit.census, &config.heal);
    let earlier = inventory.pages.take().unwrap_or_else(|| inventory.known_pages(config.url()).into_owned());
    let mut pages = take(&mut census.pages);
    let is_partial = is_cut_by_flags || !census.has_start_page;
    for (page, signature) in earlier.signatures {
        if is_partial || census.unanswered.contains(&page) {
            pages.signatures.entry(page).or_insert(signature);
        }
    }
    if is_partial && !earlier.samples.is_empty() {
        pages.samples = earlier.samples;
    }
    pages.accepted = earlier.accepted;
    pages.accepted.retain(|target| !audit.living_targets.contains(target) && !pages.sitemaps.contains(target));

    // A placeholder that lasts over the strikes is what the page has become.
    let mut placeholders = BTreeMap::new();
    for (&page, &shown) in &census.placeholders {
        let before = inventory.stand_ins.get(&page);
        let before = before.filter(|(before, _)| before.heading == shown.heading || before.content == shown.content);
        let before = before.and_then(|(_, strikes)| *strikes);
        let strikes = Strikes::add(before, settings, now);
        if before.is_some() && strikes.are_enough(settings, now) {
            pages.signatures.insert(page, Some(shown));
        } else {
            placeholders.insert(page, (shown, Some(strikes)));
        }
    }
    (inventory.pages, inventory.stand_ins) = (Some(pages), placeholders);
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn an_outage_is_at_least_ten_targets_and_over_a_fifth() {
        assert!(is_outage(10, 49));
        assert!(!is_outage(10, 50));
        assert!(!is_outage(9, 9));
    }

    /// The day of the sweep that accepts the outage, of those that find twenty targets dead from the given one on.
    fn accepted_on(sweeps: &[(i64, u64)]) -> Option<i64> {
        let (settings, mut inventory) = (HealConfig::default(), SiteInventory::default());
        for &(day, first) in sweeps {
            let (now, died) =
                (Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day), (first..first + 20).collect());
            let mut hoped = inventory.clone();
            accept_if_lasting(&mut hoped, &settings, now);
            if hoped.pages.is_some_and(|pages| is_much_the_same(&pages.accepted, &died)) {
                return Some(day);
            }
            inventory.outage = Some(next_outage(&mut inventory, died, &settings, now));
        }
        None
    }

    #[test]
    fn an_outage_is_accepted_only_when_the_same_is_gone_over_the_strikes() {
        assert_eq!(accepted_on(&[(0, 0), (3, 0), (6, 1)]), Some(6));
        assert_eq!(accepted_on(&[(0, 0), (0, 0), (0, 0), (1, 0), (365, 0)]), None);
        assert_eq!(accepted_on(&[(0, 0), (3, 10), (6, 10), (9, 10)]), Some(9));
    }
}
