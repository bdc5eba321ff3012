//! Turns a person's decisions on candidates into orders, and carries them out in one run.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_ledger::{Bug, BugFilter, Ledger, ManualOverride, TrackedOccurrence};
use sitemend_rules::suggestions::CandidateKind;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::offers::{CandidateOffer, candidate_shown_as, is_never_removed, selected_occurrences, suggests_removal};
use super::skipped::{self, SkipReason, SkippedLink};
use crate::healer::{HealRequest, heal};
use crate::link_orders::LinkOrders;
use crate::manual_actions;
use crate::results::HealReport;
use crate::write_gate::ensure_mode_allows_writes;

/// A person's answer to an offer.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum LinkChoice {
    /// The address as the offer showed it.
    Accept(Url),
    Remove,
    Ignore,
}

/// An answer, with the links that it was given for.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct OfferDecision {
    choice: LinkChoice,
    /// Each link's bug and key.
    links: Vec<(u64, String)>,
}

impl OfferDecision {
    pub fn new(offer: &CandidateOffer, choice: LinkChoice) -> Self {
        Self { choice, links: offer.links.iter().map(|link| (link.bug, link.key.clone())).collect() }
    }
}

#[derive(Debug)]
pub struct AcceptReport {
    /// The run. If there was nothing to write, it has only notices.
    pub healed: HealReport,
    pub has_run: bool,
    pub skipped: Vec<SkippedLink>,
}

impl AcceptReport {
    /// Whether every link that the command reached is dealt with.
    pub fn is_clean(&self) -> bool {
        let is_settled = |link: &SkippedLink| matches!(link.reason, SkipReason::Ignored | SkipReason::Repaired);
        self.healed.is_clean() && self.skipped.iter().all(is_settled)
    }
}

/// Lists what a person can be asked. It fails at once where the answers could not be written.
pub fn open_offers(config: &Config, ledger: &Ledger, filter: &BugFilter, dry_run: bool) -> Result<Vec<CandidateOffer>> {
    ensure_writable(config, dry_run)?;
    let bugs: Vec<_> = open_bugs(ledger, filter)?.into_iter().map(Into::into).collect();
    Ok(CandidateOffer::group(&bugs, filter))
}

/// Writes the first candidate of each occurrence that the filter chooses. `request` gives the dry run and a limit.
pub async fn accept_first(
    site: &Site,
    ledger: &Ledger,
    filter: &BugFilter,
    request: HealRequest,
    stop: CancellationToken,
) -> Result<AcceptReport> {
    ensure_writable(&site.config, request.dry_run)?;
    let (mut plan, is_named) = (AcceptPlan::default(), !filter.ids.is_empty());
    for bug in open_bugs(ledger, filter)? {
        for (tracked, _) in selected_occurrences(&bug, filter) {
            // Nobody expects a candidate for a garbled word, so such an occurrence is not even mentioned.
            let is_expected = bug.rule.checks_link_targets() || is_named && tracked.target.is_some();
            if is_expected || tracked.suggestions.as_ref().is_some_and(|offered| !offered.is_empty()) {
                plan.add(&bug, &tracked.key, order_for_first(&bug, tracked, is_named));
            }
        }
    }
    plan.run(site, ledger, request, stop).await
}

fn order_for_first(bug: &Bug, tracked: &TrackedOccurrence, is_named: bool) -> Result<ManualOverride, SkipReason> {
    if let Some(reason) = SkipReason::of(bug, tracked) {
        return Err(reason);
    }
    let Some(first) = tracked.candidates().first() else {
        return Err(if suggests_removal(bug, tracked) { SkipReason::OnlyRemoval } else { SkipReason::NoCandidate });
    };
    let order = ManualOverride::Retarget(first.url.clone());
    let is_void = tracked.order == Some(ManualOverride::Unlink) && is_never_removed(bug, tracked);
    if !is_void && tracked.order.as_ref().is_some_and(|earlier| *earlier != order) {
        return Err(SkipReason::OtherOrder);
    }
    if first.kind == CandidateKind::Archived && !is_named {
        return Err(SkipReason::Archived);
    }
    Ok(order)
}

/// Carries out the answers to offers. An address is written only to a link for which it is still a candidate.
pub async fn carry_out(
    site: &Site,
    ledger: &Ledger,
    decisions: &[OfferDecision],
    request: HealRequest,
    stop: CancellationToken,
) -> Result<AcceptReport> {
    ensure_writable(&site.config, request.dry_run)?;
    let mut by_bug = BTreeMap::<u64, Vec<(&str, &LinkChoice)>>::new();
    for OfferDecision { choice, links } in decisions {
        for (id, key) in links {
            by_bug.entry(*id).or_default().push((key, choice));
        }
    }
    let (mut plan, mut to_ignore) = (AcceptPlan::default(), BTreeMap::<&str, Vec<u64>>::new());
    for (id, choices) in by_bug {
        let bug = ledger.bug(id)?;
        for (key, choice) in choices {
            let Some(tracked) = bug.occurrence(key) else {
                plan.add(&bug, key, Err(SkipReason::Repaired));
                continue;
            };
            match (SkipReason::of(&bug, tracked), choice) {
                (Some(reason), _) => plan.add(&bug, key, Err(reason)),
                (None, LinkChoice::Ignore) => to_ignore.entry(key).or_default().push(id),
                (None, LinkChoice::Remove) => plan.add(&bug, key, Ok(ManualOverride::Unlink)),
                (None, LinkChoice::Accept(shown)) => {
                    let own = candidate_shown_as(&bug, tracked, shown).ok_or(SkipReason::NoLongerOffered);
                    plan.add(&bug, key, own.map(|own| ManualOverride::Retarget(own.url.clone())));
                }
            }
        }
    }
    let ignored: usize = to_ignore.values().map(Vec::len).sum();
    if ignored > 0 {
        let done = if request.dry_run { "Would be ignored" } else { "Ignored" };
        plan.notices.push(format!("{done}: {}.", count(ignored, "link")));
    }
    for (key, ids) in to_ignore.into_iter().filter(|_| !request.dry_run) {
        let site = site.config.url().to_string();
        let filter = BugFilter { candidates: Some(ids), key: Some(key.into()), site, ..BugFilter::default() };
        manual_actions::ignore(ledger, &filter, None).await?;
    }
    plan.run(site, ledger, request, stop).await
}

fn ensure_writable(config: &Config, dry_run: bool) -> Result<()> {
    if dry_run { Ok(()) } else { ensure_mode_allows_writes(config) }
}

fn open_bugs(ledger: &Ledger, filter: &BugFilter) -> Result<Vec<Bug>> {
    let mut bugs = ledger.select(filter)?;
    bugs.retain(|bug| bug.status.is_open());
    let none = || UserError::new("no open bug matches", "Nothing was changed. See `sitemend bugs --all`.");
    ensure!(!bugs.is_empty() || !filter.has_criteria(), none());
    Ok(bugs)
}

#[derive(Default)]
struct AcceptPlan {
    orders: BTreeMap<u64, BTreeMap<String, ManualOverride>>,
    skipped: Vec<SkippedLink>,
    notices: Vec<String>,
}

impl AcceptPlan {
    fn add(&mut self, bug: &Bug, key: &str, order: Result<ManualOverride, SkipReason>) {
        match order {
            Ok(order) => {
                _ = self.orders.entry(bug.id).or_insert_with(|| proposed_orders(bug)).insert(key.into(), order)
            }
            Err(reason) => self.skipped.push(SkippedLink::new(bug, key, reason)),
        }
    }

    async fn run(
        self,
        site: &Site,
        ledger: &Ledger,
        request: HealRequest,
        stop: CancellationToken,
    ) -> Result<AcceptReport> {
        let Self { orders, skipped, mut notices } = self;
        let (has_run, mut healed) = (!orders.is_empty(), HealReport::default());
        if has_run {
            let (ids, limit) = (orders.keys().copied().collect(), request.limit.or(Some(usize::MAX)));
            let orders = Some(LinkOrders::ForEach(orders));
            healed = heal(site, ledger, &HealRequest { ids, limit, orders, ..request }, stop).await?;
        } else if !ledger.has_inventory() {
            notices.push("This site has not been swept yet. Run `sitemend sweep` first.".into());
        }
        if healed.left > 0 {
            notices.push("Nothing is accepted for the bugs that were left, so accept them again.".into());
        }
        healed.notices.append(&mut notices);
        healed.notices.extend(skipped::notices(&skipped, site.config.url().as_str()));
        Ok(AcceptReport { healed, has_run, skipped })
    }
}

/// Returns the orders that the bug's proposed diff carries out. A new diff takes its place, and must keep them.
fn proposed_orders(bug: &Bug) -> BTreeMap<String, ManualOverride> {
    let proposed = bug.proposal.iter().flat_map(|proposal| &proposal.keys).filter_map(|key| bug.occurrence(key));
    proposed.filter_map(|tracked| Some((tracked.key.clone(), tracked.order.clone()?))).collect()
}
