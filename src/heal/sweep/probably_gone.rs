//! Counts for how long a link to another host has been unverified, and keeps the links that are probably gone apart
//! from the dead ones.
//!
//! The audit hands both over as occurrences of one finding, so that they are filed alike. Only the dead ones get
//! strikes, count towards an outage, and stay in the sweep's report.
//!
//! A link is probably gone in these cases:
//!
//! | message | when | removal is suggested |
//! | --- | --- | --- |
//! | `probably gone: a parked domain` | at once, for each of the three reasons above | yes |
//! | `probably gone: unverified for 30 days (…)` | the link has given no clear answer for 30 days, such as a time-out or a 500 | yes |
//! | `probably gone, or only closed to robots: …` | the same, where the answer is 401, 403, 429, 999 or a bot challenge | no |
//!
//! - **Only you change such a link**, by a command or by naming it in `[redirects]`. No `dead-external` setting and no
//!   fixer does.
//! - It earns no strikes, and does not count towards an outage. If it comes to answer 404, it is a dead link with its
//!   first strike.
//! - It closes when the link answers well again, or leaves the page.
//!
//! One good answer starts the 30 days again. No pause between two sweeps counts for more than 15 days, so a wrong clock
//! cannot pass them. A sweep that fails or is interrupted counts nothing. Nor does one that reaches none of ten or more
//! hosts, or a link to a private address that was not asked.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_audit::{AuditResult, Site, TargetFailure, UNVERIFIED_DAYS};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of};
use sitemend_base::settings::values::Period;
use sitemend_base::wording::count;
use sitemend_config::heal::HealConfig;
use sitemend_ledger::{Bug, Ledger, RunKind, Strikes, TrackedOccurrence, UnverifiedStreak};
use sitemend_rules::findings::Finding;

use super::kind::SweepKind;

/// The days are counted as a dead link's `strike-span` is, so that a wrong clock cannot pass them.
fn streak_settings() -> HealConfig {
    let strike_span = Period::seconds(UNVERIFIED_DAYS * 86_400);
    HealConfig { strikes: std::num::NonZeroU32::MIN, strike_span, ..HealConfig::default() }
}

/// Returns the fingerprints of the bug's targets that are filed as probably gone.
pub(super) fn filed_targets(bug: &Bug) -> impl Iterator<Item = u64> {
    let filed = bug.present_occurrences().filter(|tracked| tracked.is_probably_gone);
    filed.filter_map(TrackedOccurrence::url).map(|url| fingerprint(&url))
}

/// Returns the targets that have had their days, if they are still unverified now. One that was filed and is no longer
/// among the `filed` ones may have answered the healer, and starts again.
pub(super) fn long_unverified(site: &Site, ledger: &Ledger, filed: &FxHashSet<u64>) -> Result<FxHashSet<u64>> {
    let (settings, now) = (streak_settings(), site.clock.now());
    let is_due = |(target, streak): &(u64, UnverifiedStreak)| {
        streak.sweeps.are_enough(&settings, now) && (!streak.is_filed || filed.contains(target))
    };
    Ok(ledger.other_hosts()?.unverified.into_iter().filter(is_due).map(|(target, _)| target).collect())
}

/// Lengthens or ends each target's streak by what a healthy audit has seen. A check of a few pages only ends them.
pub(super) fn update_streaks(site: &Site, ledger: &Ledger, kind: &SweepKind, audit: &AuditResult) -> Result<()> {
    let mut memory = ledger.other_hosts()?;
    if audit.failure.is_some() || audit.is_interrupted || memory.is_empty() && audit.failing_targets.is_empty() {
        return Ok(());
    }
    let failures: FxHashMap<u64, TargetFailure> =
        audit.failing_targets.iter().map(|target| (fingerprint(&target.url), target.failure)).collect();
    let saw_every_link = matches!(kind, SweepKind::Manual | SweepKind::Scheduled) && audit.report.summary.complete;
    let may_still_fail =
        |target: &u64| failures.contains_key(target) || !saw_every_link && !audit.living_targets.contains(target);
    memory.lookups.retain(|target, _| may_still_fail(target));
    memory.unverified.retain(|target, _| may_still_fail(target) && failures.get(target) != Some(&TargetFailure::Dead));
    if kind.run_kind() == RunKind::Sweep {
        let (settings, now) = (streak_settings(), site.clock.now());
        for (&target, &failure) in failures.iter().filter(|(_, failure)| **failure != TargetFailure::Dead) {
            let is_filed = failure == TargetFailure::ProbablyGone;
            let earlier = memory.unverified.get(&target).filter(|earlier| is_filed || !earlier.is_filed);
            let sweeps = Strikes::add(earlier.map(|earlier| earlier.sweeps), &settings, now);
            memory.unverified.insert(target, UnverifiedStreak { sweeps, is_filed });
        }
    }
    ledger.save_other_hosts(&memory)
}

/// Marks which of the finding's occurrences are only probably gone, and takes their strikes. Adds those to `arrived`
/// that were dead before, or are dead now, as the healer must look at them again.
pub(super) fn mark_occurrences(bug: &mut Bug, finding: &Finding, arrived: &mut Vec<String>) {
    let found: FxHashMap<&str, bool> =
        finding.occurrences.iter().map(|found| (&*found.key, found.is_probably_gone)).collect();
    for tracked in &mut bug.occurrences {
        let Some(&is_probably_gone) = found.get(&*tracked.key) else { continue };
        if std::mem::replace(&mut tracked.is_probably_gone, is_probably_gone) != is_probably_gone {
            arrived.push(tracked.key.clone());
        }
        if is_probably_gone {
            (tracked.strikes, tracked.http_status) = (None, None);
        }
    }
}

/// The targets that a sweep has filed as probably gone, and that nobody has ignored.
#[derive(Default)]
pub(super) struct ProbablyGoneTargets(BTreeSet<u64>);

impl ProbablyGoneTargets {
    /// Takes them out of a finding that has been filed. The report has them as unverified.
    pub(super) fn take_from(&mut self, finding: &mut Finding) {
        let filed = finding.occurrences.iter().filter(|found| found.is_probably_gone);
        self.0.extend(filed.filter_map(|found| found.key.split('#').next()).map(fingerprint_of));
        finding.retain(|found| !found.is_probably_gone);
    }

    pub(super) fn notice(&self) -> Option<String> {
        let links = count(self.0.len(), "link");
        (!self.0.is_empty()).then(|| {
            format!("Probably gone, and so among the things to fix: {links}. Decide with `sitemend bugs accept -i`.")
        })
    }
}
