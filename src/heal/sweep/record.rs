//! Stores what an audit found: the survey, then the bugs, then the proposals.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::{Audit, Coverage, Site, needs_a_healthy_site};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of_parts};
use sitemend_base::wording::count;
use sitemend_ledger::{Bug, Ledger, Outage, RunKind, Survey, Tracked};
use sitemend_rules::Slug;
use sitemend_rules::findings::{Filed, Report};
use url::{Position, Url};

use super::survey::DeadTargets;
use super::{Errand, filing, is_watched, survey};
use crate::prevention;
use crate::prevention::Evidence;

const BUGS_IN_HAND: usize = 2_000;

/// `overtaken` are the bugs that were stored during the crawl. The ledger knows them better than the crawl does.
pub fn file(
    site: &Site,
    ledger: &Ledger,
    run: u64,
    errand: &Errand,
    mut audit: Audit,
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
        dead.on_site.extend((target.origin() == origin).then(|| fingerprint(&target)));
    };
    errand.every_bug(site, ledger, |mut bug| {
        unseen.insert(bug.id);
        if bug.rule == Slug::DeadLink {
            if !overtaken.contains(&bug.id) {
                filing::clear(&mut bug, None, &audit);
            }
            bug.present().filter_map(Tracked::url).for_each(&mut add_dead);
        }
    })?;
    let found = audit.report.findings.iter().filter(|finding| finding.rule == Slug::DeadLink);
    let found = found.flat_map(|finding| finding.occurrences.iter());
    found.filter_map(|found| found.target.as_ref()?.parse().ok()).for_each(add_dead);
    // The breaker first: a kill between the two must not leave an outage's bugs with nothing to stop the healer.
    let outage = update_survey(site, ledger, errand, &mut audit, dead, now)?;
    if audit.failure.is_some() || audit.is_interrupted {
        // A wall answers for dead targets too, which must not cost them their strikes.
        audit.alive.clear();
    }
    let none = BTreeSet::new();
    let spared = outage.as_ref().map_or(&none, |outage| &outage.died);
    audit.coverage.retain(|page, coverage| {
        let address = fingerprint_of_parts([&site.config.url()[..Position::BeforePath], page]);
        *coverage != Coverage::Gone || !spared.contains(&address)
    });
    let sweep = filing::Sweep { run, settings: &site.config.heal, now, spared };

    // Every page may have a bug, so they are stored a few at a time, and the findings stay where they are.
    let (mut filed, mut bugs, mut ignored) = (Filed::default(), Vec::new(), 0);
    let mut store = |bug: Bug| {
        bugs.push(bug);
        if bugs.len() < BUGS_IN_HAND { Ok(()) } else { ledger.save(&mut std::mem::take(&mut bugs)) }
    };
    let (mut evidence, is_check) = (Evidence::default(), errand.kind() == RunKind::Check);
    let mut findings = std::mem::take(&mut audit.report.findings);
    for finding in &mut findings {
        // It is reported, but nothing has shown that the site was still healthy.
        if audit.is_interrupted && needs_a_healthy_site(&finding.rule) {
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
        let sighting = filing::sighting(known.as_ref(), finding, &audit, is_check);
        *(if known.is_some() { &mut filed.recurrences } else { &mut filed.novel }) += 1;
        let mut bug = match known {
            Some(bug) if overtaken.contains(&bug.id) => bug,
            Some(bug) => filing::recur(bug, finding, &sweep),
            None => filing::open(ledger.next_bug_id(), finding, &sweep),
        };
        if !overtaken.contains(&bug.id) {
            filing::clear(&mut bug, Some(&*finding), &audit);
            errand.mind_author(&mut bug, ledger, now);
        }
        let found = finding.occurrences.len();
        let left_out: BTreeSet<&str> =
            bug.occurrences.iter().filter(|one| one.is_ignored()).map(|one| &*one.key).collect();
        finding.retain(|occurrence| !left_out.contains(&*occurrence.key));
        ignored += found - finding.occurrences.len();
        if !finding.occurrences.is_empty() {
            evidence.add(&finding.rule, &finding.page, sighting, now);
        }
        store(bug)?;
    }
    findings.retain(|finding| !finding.occurrences.is_empty());
    audit.report.findings = findings;
    for &id in unseen.difference(overtaken) {
        let mut bug = ledger.bug(id)?;
        let (is_changed, is_closed) = (filing::clear(&mut bug, None, &audit), filing::close(&mut bug, &audit, run));
        filed.resolved += usize::from(is_closed);
        if is_changed || is_closed {
            store(bug)?;
        }
    }
    ledger.save(&mut bugs)?;
    audit.remembered.iter().try_for_each(|remembered| ledger.save_remembered(remembered))?;
    let mut report = audit.report;
    report.audit_notice_count = Some(report.notices.len());
    if let Some(outage) = &outage {
        report.notices.push(notice_of(outage, &report));
    }
    report.notices.extend(
        (ignored > 0)
            .then(|| format!("Left out: {}. See `sitemend bugs --all`.", count(ignored, "ignored occurrence"))),
    );
    report.bugs = Some(filed);
    prevention::step(&site.config, ledger, run, &evidence, &mut report)?;
    Ok(report)
}

fn notice_of(outage: &Outage, report: &Report) -> String {
    if outage.reason.is_none() || outage.reason != report.summary.failure {
        return format!("This looks like {}.", outage.describe());
    }
    "This looks like an outage, so no bug was closed. If the site is meant to be as it is now, say so with `sitemend bugs \
     retry --outage`."
        .into()
}

/// Brings the survey up to date. A check only adds the routes and anchors that it has seen.
fn update_survey(
    site: &Site,
    ledger: &Ledger,
    errand: &Errand,
    audit: &mut Audit,
    dead: DeadTargets,
    now: Timestamp,
) -> Result<Option<Outage>> {
    if !errand.judges(&Slug::DeadLink) {
        return ledger.outage();
    }
    let mut survey = ledger.survey()?.unwrap_or_default();
    if errand.kind() == RunKind::Sweep {
        if !audit.is_interrupted {
            survey::update(&mut survey, audit, dead, errand, &site.config, now);
        }
        ledger.save_survey(&survey)?;
        return Ok(survey.outage);
    }
    let size = |survey: &Survey| survey.routes.len() + survey.linked_anchors.as_ref().map_or(0, BTreeSet::len);
    let before = size(&survey);
    survey.routes.append(&mut audit.routes);
    survey.linked_anchors.iter_mut().for_each(|linked| linked.append(&mut audit.census.linked_anchors));
    if size(&survey) > before {
        ledger.save_survey(&survey)?;
    }
    Ok(survey.outage)
}
