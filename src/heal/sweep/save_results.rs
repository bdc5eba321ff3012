//! Stores what an audit found: first the site's inventory, then the bugs, then the prevention proposals.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::{AuditResult, PageCoverage, Site};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of_parts};
use sitemend_base::wording::count;
use sitemend_ledger::{BugWriter, Ledger, Outage, RunKind, SiteInventory, TrackedOccurrence};
use sitemend_rules::findings::{FiledBugCounts, Report};
use url::{Position, Url};

use super::bug_updates::{
    FilingContext, close_if_gone, finding_history, mark_gone_occurrences, open_bug, record_recurrence,
};
use super::find_moves::FoundMoves;
use super::inventory_and_outages::DeadTargets;
use super::kind::SweepKind;
use super::probably_gone::{ProbablyGoneTargets, update_streaks};
use super::{alerts, inventory_and_outages, is_watched};
use crate::prevention;
use crate::prevention::PreventionEvidence;

/// Stores the audit's results, and returns its report. `overtaken` are the bugs that were stored during the crawl,
/// which the ledger knows better than the crawl does.
pub(super) fn save(
    site: &Site,
    ledger: &Ledger,
    run: u64,
    kind: &SweepKind,
    mut audit: AuditResult,
    moves: Option<FoundMoves>,
    overtaken: &BTreeSet<u64>,
) -> Result<Report> {
    let now = site.clock.now();
    if audit.is_interrupted {
        audit.coverage.clear();
    }
    let (mut unseen, mut dead) = (BTreeSet::new(), DeadTargets::default());
    let origin = site.config.url().origin();
    let mut add_dead = |target: Url| {
        dead.all.insert(fingerprint(&target));
        if target.origin() == origin {
            dead.on_site.insert(fingerprint(&target));
        }
    };
    kind.for_each_watched_bug(site, ledger, |mut bug| {
        unseen.insert(bug.id);
        if bug.rule.checks_link_targets() {
            if !overtaken.contains(&bug.id) {
                mark_gone_occurrences(&mut bug, None, &audit);
            }
            let dead = bug.present_occurrences().filter(|tracked| !tracked.is_probably_gone);
            dead.filter_map(TrackedOccurrence::url).for_each(&mut add_dead);
        }
    })?;
    let found = audit.report.findings.iter().filter(|finding| finding.rule.checks_link_targets());
    let found = found.flat_map(|finding| finding.occurrences.iter()).filter(|found| !found.is_probably_gone);
    found.filter_map(|found| found.target.as_ref()?.parse().ok()).for_each(add_dead);
    // An outage is stored before the bugs: a kill in between must not leave an outage's bugs with nothing to stop the
    // healer.
    let outage = update_inventory(site, ledger, kind, &mut audit, dead, now)?;
    // This reads the pages that earlier sweeps remember, which the moves replace.
    let alert_notices = alerts::update(site, ledger, kind, &mut audit)?;
    audit.report.notices.splice(..0, alert_notices);
    if let Some(moves) = moves.filter(|_| audit.failure.is_none() && !audit.is_interrupted) {
        moves.save(ledger)?;
    }
    update_streaks(site, ledger, kind, &audit)?;
    if audit.failure.is_some() || audit.is_interrupted {
        // A wall answers for dead targets too, which must not cost them their strikes.
        audit.living_targets.clear();
    }
    let none = BTreeSet::new();
    let spared = outage.as_ref().map_or(&none, |outage| &outage.died);
    audit.coverage.retain(|page, coverage| {
        let address = fingerprint_of_parts([&site.config.url()[..Position::BeforePath], page]);
        *coverage != PageCoverage::Gone || !spared.contains(&address)
    });
    let filing = FilingContext { run, settings: &site.config.heal, now, spared };

    // Every page may have a bug, so they are stored a few at a time, and the findings stay where they are.
    let (mut filed, mut bugs, mut ignored) = (FiledBugCounts::default(), BugWriter::new(ledger), 0);
    let is_check = kind.run_kind() == RunKind::Check;
    let mut evidence = PreventionEvidence::for_run(site, ledger, is_check)?;
    let mut probably_gone = ProbablyGoneTargets::default();
    let mut findings = std::mem::take(&mut audit.report.findings);
    for finding in &mut findings {
        // The finding is reported, but not filed: nothing has shown that the site was still healthy.
        if audit.is_interrupted && finding.needs_healthy_site() {
            finding.retain(|found| !found.is_probably_gone);
            continue;
        }
        let known = ledger.bug_for(&finding.page, &finding.rule)?;
        if let Some(bug) = &known {
            unseen.remove(&bug.id);
        }
        if known.as_ref().is_some_and(|bug| overtaken.contains(&bug.id) && !is_watched(bug)) {
            finding.retain(|_| false);
            continue;
        }
        let history = finding_history(known.as_ref(), finding, &audit, is_check);
        filed.recurrences += usize::from(known.is_some());
        filed.novel += usize::from(known.is_none());
        let mut bug = match known {
            Some(bug) if overtaken.contains(&bug.id) => bug,
            Some(bug) => record_recurrence(bug, finding, &filing),
            None => open_bug(ledger.next_bug_id(), finding, &filing),
        };
        if !overtaken.contains(&bug.id) {
            mark_gone_occurrences(&mut bug, Some(&*finding), &audit);
            kind.update_author_grace_period(&mut bug, ledger, now);
        }
        let found = finding.occurrences.len();
        let left_out: BTreeSet<&str> =
            bug.occurrences.iter().filter(|one| one.is_ignored()).map(|one| &*one.key).collect();
        finding.retain(|occurrence| !left_out.contains(&*occurrence.key));
        ignored += found - finding.occurrences.len();
        probably_gone.take_from(finding);
        // No check of a draft can foresee that a page will move.
        if !finding.occurrences.is_empty() && !finding.is_about_redirects() {
            evidence.add(finding, history, now);
        }
        bugs.add(bug)?;
    }
    findings.retain(|finding| !finding.occurrences.is_empty());
    audit.report.findings = findings;
    for &id in unseen.difference(overtaken) {
        let mut bug = ledger.bug(id)?;
        let is_changed = mark_gone_occurrences(&mut bug, None, &audit);
        let is_closed = close_if_gone(&mut bug, &audit, run);
        filed.resolved += usize::from(is_closed);
        if is_changed || is_closed {
            bugs.add(bug)?;
        }
    }
    bugs.finish()?;
    if !is_check && audit.failure.is_none() && !audit.is_interrupted {
        ledger.record_open_count(now)?;
    }
    audit.selector_memory.iter().try_for_each(|remembered| ledger.save_selector_state(remembered))?;
    let mut report = audit.report;
    report.audit_notice_count = Some(report.notices.len());
    if let Some(outage) = &outage {
        report.notices.push(outage_notice(outage, &report));
    }
    if ignored > 0 {
        report.notices.push(format!("Left out: {}. See `sitemend bugs --all`.", count(ignored, "ignored occurrence")));
    }
    report.notices.extend(probably_gone.notice());
    report.bugs = Some(filed);
    prevention::update_proposals(&site.config, ledger, run, &evidence, &mut report)?;
    Ok(report)
}

fn outage_notice(outage: &Outage, report: &Report) -> String {
    if outage.reason.is_none() || outage.reason != report.summary.failure {
        return format!("This looks like {}.", outage.describe());
    }
    "This looks like an outage, so no bug was closed. If the site is meant to be as it is now, say so with `sitemend bugs \
     retry --outage`."
        .into()
}

/// Brings the inventory up to date, and returns any outage. A check only adds the routes and anchors that it has seen.
fn update_inventory(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    audit: &mut AuditResult,
    dead: DeadTargets,
    now: Timestamp,
) -> Result<Option<Outage>> {
    if !kind.checks_links() {
        return ledger.outage();
    }
    let mut inventory = ledger.inventory()?.unwrap_or_default();
    if kind.run_kind() == RunKind::Sweep {
        if !audit.is_interrupted {
            inventory_and_outages::update(&mut inventory, audit, dead, kind, &site.config, now);
        }
        ledger.save_inventory(&inventory)?;
        return Ok(inventory.outage);
    }
    let size =
        |inventory: &SiteInventory| inventory.routes.len() + inventory.linked_anchors.as_ref().map_or(0, BTreeSet::len);
    let before = size(&inventory);
    inventory.add_routes(audit.living_pages.iter());
    inventory.linked_anchors.iter_mut().for_each(|linked| linked.append(&mut audit.census.linked_anchors));
    if size(&inventory) > before {
        ledger.save_inventory(&inventory)?;
    }
    Ok(inventory.outage)
}
