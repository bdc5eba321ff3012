//! An audit whose findings become bugs. It never writes content.

mod filing;
mod survey;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub use self::filing::proves_gone;
use crate::audit::{Audit, Plan, Site};
use crate::findings::{Filed, Finding, Report};
use crate::ledger::{Bug, Ledger, RunKind};
use crate::wording::count;

/// The report leaves out what a person has ignored.
pub async fn sweep(site: &Site, ledger: &Ledger, stop: CancellationToken) -> Result<Report> {
    let run = ledger.begin_run(RunKind::Sweep)?;
    let id = run.id;
    let swept = async {
        let audit =
            site.audit(Plan { stay: true, keeps_state: true, ..watching(&ledger.bugs(is_watched)?) }, stop).await?;
        let _turn = ledger.turn().await;
        file(site, ledger, id, audit)
    };
    ledger.end_run(run, swept.await, |report| {
        let Filed { novel, recurrences, resolved } = report.bugs.unwrap_or_default();
        let pages = count(report.summary.pages, "page");
        let incomplete = if report.summary.complete { "" } else { " (incomplete)" };
        format!("{pages}{incomplete}: {novel} new, {recurrences} seen again, {resolved} resolved")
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

fn file(site: &Site, ledger: &Ledger, run: u64, mut audit: Audit) -> Result<Report> {
    let now = Timestamp::now();
    let watched = ledger.bugs(is_watched)?.into_iter().map(|bug| ((bug.page.clone(), bug.rule.clone()), bug));
    let mut unseen: BTreeMap<_, _> = watched.collect();
    let (mut filed, mut bugs, mut ignored) = (Filed::default(), Vec::new(), 0);
    for mut finding in std::mem::take(&mut audit.report.findings) {
        let known = match unseen.remove(&(finding.page.clone(), finding.rule.clone())) {
            None => ledger.bug_for(&finding.page, &finding.rule)?,
            watched => watched,
        };
        *(if known.is_some() { &mut filed.recurrences } else { &mut filed.novel }) += 1;
        let mut bug = match known {
            Some(bug) => filing::recur(bug, &finding, run, now),
            None => filing::open(ledger.next_bug_id(), &finding, run, now),
        };
        filing::clear(&mut bug, Some(&finding), &audit);
        let found = finding.occurrences.len();
        finding.occurrences.retain(|occurrence| !bug.tracked(&occurrence.key).is_some_and(|one| one.is_ignored()));
        ignored += found - finding.occurrences.len();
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
        filing::clear(&mut bug, None, &audit);
        filed.resolved += usize::from(filing::close(&mut bug, &audit, run));
        bugs.push(bug);
    }
    let survey = survey::update(ledger.survey()?.unwrap_or_default(), &mut audit, &bugs, now);
    // The breaker first: a kill between the two must not leave an outage's bugs with nothing to stop the healer.
    ledger.save_survey(&survey)?;
    ledger.save(&mut bugs)?;
    audit.remembered.iter().try_for_each(|remembered| ledger.save_remembered(remembered))?;
    let mut report = audit.report;
    report.notices.extend(survey.outage.map(|outage| format!("This looks like {}.", outage.describe())));
    report.notices.extend(
        (ignored > 0)
            .then(|| format!("Left out: {}. See `sitemend bugs --all`.", count(ignored, "ignored occurrence"))),
    );
    report.bugs = Some(filed);
    Ok(report)
}
