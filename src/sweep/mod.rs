//! An audit whose findings become bugs. It never writes content.

mod errand;
mod filing;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub use self::errand::Errand;
pub use self::filing::proves_gone;
use crate::audit::{Audit, Plan, Site};
use crate::findings::{Filed, Finding, Report};
use crate::ledger::{Bug, Ledger, Run, RunKind};
use crate::prevention;
use crate::wording::count;

/// The report leaves out what a person has ignored.
pub async fn sweep(site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Report> {
    run(site, ledger, &Errand::Asked, stop).await
}

/// Others may use the ledger while it crawls.
pub async fn run(site: &Site, ledger: &Ledger, errand: &Errand, stop: CancellationToken) -> Result<Report> {
    site.config.prevention.check(&site.config)?;
    let (run, before) = {
        let _turn = ledger.turn().await;
        (ledger.begin_run(errand.kind())?, ledger.revision())
    };
    let mut audit = errand.audit(site, ledger, stop.clone()).await;
    let _turn = ledger.turn().await;
    let mut overtaken = ledger.changed_since(before);
    // A check has no next round to leave them to, and is quick.
    if run.kind == RunKind::Check && errand.bugs(site, ledger)?.iter().any(|bug| overtaken.contains(&bug.id)) {
        audit = errand.audit(site, ledger, stop.clone()).await;
        overtaken.clear();
    }
    let swept = audit.and_then(|audit| file(site, ledger, run.id, errand, audit, &overtaken));
    ledger.end_run(run, swept, |report| {
        let Filed { novel, recurrences, resolved } = report.bugs.unwrap_or_default();
        let pages = count(report.summary.pages, "page");
        let incomplete = if report.summary.complete { "" } else { " (incomplete)" };
        let interrupted = if stop.is_cancelled() { Run::INTERRUPTED } else { "" };
        format!("{interrupted}{pages}{incomplete}: {novel} new, {recurrences} seen again, {resolved} resolved")
    })
}

/// A plan that visits these bugs' pages, and reads each as it was read when its bug was found.
pub fn watching(bugs: &[Bug]) -> Plan {
    let mut watch = BTreeMap::<String, bool>::new();
    bugs.iter().for_each(|bug| *watch.entry(bug.page.clone()).or_default() |= bug.needs_rendering());
    Plan { watch, ..Plan::default() }
}

fn is_watched(bug: &Bug) -> bool {
    bug.status.is_open() || bug.present().next().is_some()
}

/// `overtaken` are the bugs that were stored during the crawl. The ledger knows them better than the crawl does.
fn file(
    site: &Site,
    ledger: &Ledger,
    run: u64,
    errand: &Errand,
    mut audit: Audit,
    overtaken: &BTreeSet<u64>,
) -> Result<Report> {
    let now = Timestamp::now();
    let watched = errand.bugs(site, ledger)?.into_iter().map(|bug| ((bug.page.clone(), bug.rule.clone()), bug));
    let mut unseen: BTreeMap<_, _> = watched.collect();
    let (mut filed, mut bugs, mut ignored) = (Filed::default(), Vec::new(), 0);
    let (mut sightings, is_check) = (Vec::new(), errand.kind() == RunKind::Check);
    for mut finding in std::mem::take(&mut audit.report.findings) {
        let known = match unseen.remove(&(finding.page.clone(), finding.rule.clone())) {
            None => ledger.bug_for(&finding.page, &finding.rule)?,
            watched => watched,
        };
        if known.as_ref().is_some_and(|bug| overtaken.contains(&bug.id) && !is_watched(bug)) {
            continue;
        }
        let sighting = filing::sighting(known.as_ref(), &finding, &audit, is_check);
        *(if known.is_some() { &mut filed.recurrences } else { &mut filed.novel }) += 1;
        let mut bug = match known {
            Some(bug) if overtaken.contains(&bug.id) => bug,
            Some(bug) => filing::recur(bug, &finding, run, now),
            None => filing::open(ledger.next_bug_id(), &finding, run, now),
        };
        if !overtaken.contains(&bug.id) {
            filing::clear(&mut bug, Some(&finding), &audit);
            errand.mind_author(&mut bug, now);
        }
        let found = finding.occurrences.len();
        finding.occurrences.retain(|occurrence| !bug.tracked(&occurrence.key).is_some_and(|one| one.is_ignored()));
        ignored += found - finding.occurrences.len();
        sightings.extend((!finding.occurrences.is_empty()).then_some(sighting));
        audit.report.findings.extend(match finding.occurrences.len() == found {
            true => Some(finding),
            false => site
                .rules
                .finding(&bug.page, &bug.rule, finding.occurrences)
                .map(|rest| Finding { rendered: finding.rendered, ..rest }),
        });
        bugs.push(bug);
    }
    for mut bug in unseen.into_values() {
        if !overtaken.contains(&bug.id) {
            filing::clear(&mut bug, None, &audit);
            filed.resolved += usize::from(filing::close(&mut bug, &audit, run));
        }
        bugs.push(bug);
    }
    let mut survey = ledger.survey()?.unwrap_or_default();
    let routes = survey.routes.len();
    match is_check {
        true => survey.routes.append(&mut audit.routes),
        false => survey = survey::update(survey, &mut audit, &bugs, *errand == Errand::Round, now),
    }
    // The breaker first: a kill between the two must not leave an outage's bugs with nothing to stop the healer.
    if !is_check || survey.routes.len() > routes {
        ledger.save_survey(&survey)?;
    }
    ledger.save(&mut bugs)?;
    audit.remembered.iter().try_for_each(|remembered| ledger.save_remembered(remembered))?;
    let mut report = audit.report;
    report.notices.extend(survey.outage.map(|outage| format!("This looks like {}.", outage.describe())));
    report.notices.extend(
        (ignored > 0)
            .then(|| format!("Left out: {}. See `sitemend bugs --all`.", count(ignored, "ignored occurrence"))),
    );
    report.bugs = Some(filed);
    prevention::step(&site.config, ledger, run, &sightings, &mut report)?;
    Ok(report)
}
