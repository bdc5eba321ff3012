//! Where a bug of the command lane stands on the public site.

use jiff::Timestamp;
use sitemend_audit::{Coverage, Plan};
use sitemend_ledger::{Bug, Fate, Status, Tracked};
use tokio_util::sync::CancellationToken;

use crate::gate::DAY;
use crate::post::{CACHED, STALE};
use crate::{Done, Healer, Stop, sweep};

/// The occurrences that are still to be repaired.
pub fn wanted(bug: &Bug) -> impl Iterator<Item = &Tracked> {
    bug.present().filter(|tracked| tracked.fate == Fate::Open && !tracked.is_ignored())
}

/// Audits the page anew, as a sweep would, and brings the bug's occurrences up to date.
pub async fn observe(healer: &Healer<'_>, bug: &mut Bug) -> Result<(), Stop> {
    let site = healer.site;
    let url = bug.url(site.config.url());
    let plan = Plan { seeds: vec![url], follow: false, stay: true, ..sweep::watching(std::slice::from_ref(bug)) };
    let audit = site.audit(plan, CancellationToken::new()).await;
    let audit = audit.map_err(|error| Stop::Unavailable(format!("{error:#}")))?;
    let finding = audit.report.findings.iter().find(|finding| finding.page == bug.page && finding.rule == bug.rule);
    let coverage = audit.coverage.get(&bug.page).unwrap_or(&Coverage::Unread);
    let wait = |reason: String| Err(Stop::Wait { reason, until: None });
    if finding.is_none() && *coverage == Coverage::Gone {
        return wait("the page is gone, or leads to another. The next sweep resolves the bug".into());
    }
    let seen = finding.map_or(&[][..], |finding| &finding.occurrences);
    let is_unseen = |tracked: &Tracked| !seen.iter().any(|occurrence| occurrence.key == tracked.key);
    if bug.present().any(is_unseen) {
        healer.policy.ensure_healthy().await?;
    }
    bug.observe(seen, finding.is_some_and(|finding| finding.rendered));
    for tracked in &mut bug.occurrences {
        if is_unseen(tracked) && sweep::proves_gone(coverage, &bug.rule, tracked) {
            tracked.mark_gone();
        }
    }
    if finding.is_none() && bug.present().any(|tracked| !tracked.is_ignored()) {
        let why = audit.report.unverified.first().map_or("it was not read as before", |entry| &entry.reason);
        return wait(format!("the page could not be judged: {why}"));
    }
    Ok(())
}

/// For a bug that has just been observed, and gets no further write now.
pub fn conclude(bug: &mut Bug, now: Timestamp) -> Result<Done, Stop> {
    let is_awaited = |tracked: &&mut Tracked| matches!(tracked.fate, Fate::Written(_)) && !tracked.is_ignored();
    let written = |tracked: &Tracked| if let Fate::Written(at) = tracked.fate { Some(at) } else { None };
    if let Some(last) = bug.present().filter(|tracked| !tracked.is_ignored()).filter_map(written).max() {
        if now < last + DAY {
            return Err(Stop::Wait { reason: CACHED.into(), until: Some(last + DAY) });
        }
        // So that a person's retry goes to the fixer again.
        bug.occurrences.iter_mut().filter(is_awaited).for_each(|tracked| tracked.fate = Fate::Open);
        return Err(Stop::Hold(STALE.into()));
    }
    let (status, why) = match () {
        () if wanted(bug).next().is_some() => (Status::Todo, "repaired in part: the rest is for the next run"),
        () if bug.present().next().is_some() => (Status::Ignored, "all that is left is what a person ignored"),
        () if bug.occurrences.iter().any(|tracked| tracked.repairs > 0) => {
            (Status::Healed, "verified in the stored source and on the public page")
        }
        () => (Status::Resolved, "no occurrence is left, though nothing was written"),
    };
    Ok(Done::Closed(status, why.into()))
}
