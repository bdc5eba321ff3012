//! Stores what an audit found: the survey, then the bugs, then the proposals.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::{Errand, filing, is_watched, survey};
use crate::audit::{Audit, Site, fingerprint};
use crate::findings::{Filed, Report};
use crate::ledger::{Bug, Ledger, Outage, RunKind, Tracked};
use crate::prevention::{self, Evidence};
use crate::rules::Slug;
use crate::wording::count;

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
    let (mut unseen, mut dead) = (BTreeSet::new(), BTreeSet::new());
    errand.every_bug(site, ledger, |mut bug| {
        unseen.insert(bug.id);
        if bug.rule == Slug::DeadLink {
            if !overtaken.contains(&bug.id) {
                filing::clear(&mut bug, None, &audit);
            }
            dead.extend(bug.present().filter_map(Tracked::url).map(|target| fingerprint(&target)));
        }
    })?;
    let found = audit.report.findings.iter().filter(|finding| finding.rule == Slug::DeadLink);
    let targets =
        found.flat_map(|finding| finding.occurrences.iter()).filter_map(|found| found.target.as_ref()?.parse().ok());
    dead.extend(targets.map(|target| fingerprint(&target)));
    // The breaker first: a kill between the two must not leave an outage's bugs with nothing to stop the healer.
    let outage = update_survey(ledger, errand, &mut audit, dead, now)?;

    // Every page may have a bug, so they are stored a few at a time, and the findings stay where they are.
    let (mut filed, mut bugs, mut ignored) = (Filed::default(), Vec::new(), 0);
    let mut store = |bug: Bug| {
        bugs.push(bug);
        if bugs.len() < BUGS_IN_HAND { Ok(()) } else { ledger.save(&mut std::mem::take(&mut bugs)) }
    };
    let (mut evidence, is_check) = (Evidence::default(), errand.kind() == RunKind::Check);
    let mut findings = std::mem::take(&mut audit.report.findings);
    for finding in &mut findings {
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
            Some(bug) => filing::recur(bug, finding, run, &site.config.heal, now),
            None => filing::open(ledger.next_bug_id(), finding, run, &site.config.heal, now),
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
    report.notices.extend(outage.map(|outage| format!("This looks like {}.", outage.describe())));
    report.notices.extend(
        (ignored > 0)
            .then(|| format!("Left out: {}. See `sitemend bugs --all`.", count(ignored, "ignored occurrence"))),
    );
    report.bugs = Some(filed);
    prevention::step(&site.config, ledger, run, &evidence, &mut report)?;
    Ok(report)
}

/// Brings the survey up to date. A check only adds the routes that it has seen.
fn update_survey(
    ledger: &Ledger,
    errand: &Errand,
    audit: &mut Audit,
    dead: BTreeSet<u64>,
    now: Timestamp,
) -> Result<Option<Outage>> {
    if !errand.judges(&Slug::DeadLink) {
        return ledger.outage();
    }
    let mut survey = ledger.survey()?.unwrap_or_default();
    let (routes, is_check) = (survey.routes.len(), errand.kind() == RunKind::Check);
    match is_check {
        true => survey.routes.append(&mut audit.routes),
        false => survey = survey::update(survey, audit, dead, *errand == Errand::Round, now),
    }
    if !is_check || survey.routes.len() > routes {
        ledger.save_survey(&survey)?;
    }
    Ok(survey.outage)
}
