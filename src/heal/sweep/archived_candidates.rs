//! Offers the archive's copy for each link to another host that is dead or probably gone.
//!
//! A sweep asks about a few targets only, those first that have waited longest, and the ledger keeps the answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;
use sitemend_audit::{AuditResult, FailingTarget, Site, TargetFailure};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of};
use sitemend_ledger::{ArchiveLookup, Ledger, RunKind, TrackedOccurrence};
use sitemend_rules::findings::{Finding, Occurrence};
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use tokio_util::sync::CancellationToken;
use url::{Position, Url};

use super::kind::SweepKind;
use crate::archive::{Archive, CopyDates, CopySearch};

const MAX_LOOKUPS: usize = 40;
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// After so many sweeps without a copy, a target is asked about once a day at most.
const QUICK_RETRIES: u32 = 5;
const SLOW_RETRY: SignedDuration = SignedDuration::from_hours(24);

/// Gives the audit's occurrences the copies that are known, and those that the archive names now.
pub(super) async fn offer(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    audit: &mut AuditResult,
    stop: &CancellationToken,
) -> Result<()> {
    let filed = audit.failing_targets.iter().filter(|target| target.failure != TargetFailure::Unverified);
    let targets: FxHashMap<u64, &FailingTarget> = filed.map(|target| (fingerprint(&target.url), target)).collect();
    if targets.is_empty() {
        return Ok(());
    }
    let mut lookups = ledger.other_hosts()?.lookups;
    if kind.run_kind() == RunKind::Sweep && audit.failure.is_none() {
        let wanted = wanted_copies(&audit.report.findings, &targets, &lookups, site.clock.now());
        let mut answers = BTreeMap::new();
        let asking = tokio::time::timeout(TIME_LIMIT, ask_archive(site, wanted, &mut answers));
        if let Some(Ok(Some(why))) = stop.run_until_cancelled(asking).await {
            audit.report.notices.push(format!("Some links lack the archive's copy until a later sweep, as {why}."));
        }
        if !answers.is_empty() {
            let _turn = ledger.turn().await;
            let mut memory = ledger.other_hosts()?;
            memory.lookups.append(&mut answers);
            ledger.save_other_hosts(&memory)?;
            lookups = memory.lookups;
        }
    }
    add_candidates(&mut audit.report.findings, &targets, &lookups);
    Ok(())
}

/// A target whose copy is not known yet.
struct WantedCopy<'a> {
    target: &'a Url,
    /// The name of a page that links to it.
    page: &'a str,
    earlier: Option<ArchiveLookup>,
}

fn wanted_copies<'a>(
    findings: &'a [Finding],
    targets: &FxHashMap<u64, &'a FailingTarget>,
    lookups: &BTreeMap<u64, ArchiveLookup>,
    now: Timestamp,
) -> Vec<WantedCopy<'a>> {
    let is_due = |lookup: &ArchiveLookup| {
        lookup.copy.is_none() && (lookup.misses < QUICK_RETRIES || now.duration_since(lookup.last).abs() >= SLOW_RETRY)
    };
    let mut wanted = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.rule.checks_link_targets()) {
        for key in finding.occurrences.iter().map(target_of) {
            let Some(target) = targets.get(&key).filter(|target| target.is_page && !target.needs_login) else {
                continue;
            };
            let earlier = lookups.get(&key);
            if earlier.is_none_or(is_due) {
                let (target, page) = (&target.url, &*finding.page);
                wanted.entry(key).or_insert_with(|| WantedCopy { target, page, earlier: earlier.cloned() });
            }
        }
    }
    let mut wanted: Vec<WantedCopy> = wanted.into_values().collect();
    wanted.sort_by_key(|one| one.earlier.as_ref().map(|earlier| earlier.last));
    wanted
}

/// Adds to `answers` as it goes, since it may be cut off. Returns why the archive could not be asked, if that is so.
async fn ask_archive(
    site: &Site,
    wanted: Vec<WantedCopy<'_>>,
    answers: &mut BTreeMap<u64, ArchiveLookup>,
) -> Option<String> {
    let (archive, mut fault) = (Archive::new(site), None);
    for WantedCopy { target, page, earlier } in wanted {
        if answers.len() >= MAX_LOOKUPS || archive.is_left_alone() {
            break;
        }
        // Ghost adds `ref=` to the links that it shows, and the archive knows the page without that.
        let address = TrackedOccurrence::without_ref(target);
        if archive.reason_to_withhold(&address).await.is_some() {
            continue;
        }
        let now = site.clock.now();
        let (first, misses) = earlier.map_or((now, 0), |earlier| (earlier.first, earlier.misses));
        let lookup =
            answers.entry(fingerprint(target)).or_insert(ArchiveLookup { first, last: now, misses, copy: None });
        let dates = CopyDates { near: published(site, page).await, before: Some(first) };
        match archive.nearest_copy(&address, dates).await {
            CopySearch::Found(copy) => {
                let (evidence, kind) = (copy.evidence(), CandidateKind::Archived);
                lookup.copy = Some(Candidate { url: copy.url, title: copy.title, evidence, kind });
            }
            CopySearch::Unavailable(why) => fault = Some(why),
            _ => lookup.misses += 1,
        }
    }
    fault
}

/// Returns when one of the site's pages says that it was published.
async fn published(site: &Site, page: &str) -> Option<Timestamp> {
    let url = Url::parse(&format!("{}{page}", &site.config.url()[..Position::BeforePath])).ok()?;
    site.read_page(&url, false).await.ok()?.published()
}

fn target_of(found: &Occurrence) -> u64 {
    fingerprint_of(found.key.split('#').next().unwrap_or_default())
}

/// Gives suggestions to every occurrence of the targets, empty ones too, so that none stay from an earlier verdict.
fn add_candidates(
    findings: &mut [Finding],
    targets: &FxHashMap<u64, &FailingTarget>,
    lookups: &BTreeMap<u64, ArchiveLookup>,
) {
    let with_copy = |found: &Occurrence| {
        let (key, mut found) = (target_of(found), found.clone());
        if targets.contains_key(&key) {
            let suggestions = Arc::make_mut(found.suggestions.get_or_insert_default());
            suggestions.candidates.extend(lookups.get(&key).and_then(|lookup| lookup.copy.clone()));
            suggestions.candidates.truncate(Suggestions::MAX_CANDIDATES);
        }
        found
    };
    // Pages with the same links share one list, and go on sharing. The old list is kept, so that its address stays its own.
    let mut replaced = FxHashMap::default();
    for finding in findings.iter_mut().filter(|finding| finding.rule.checks_link_targets()) {
        let old = &finding.occurrences;
        if old.iter().any(|found| targets.contains_key(&target_of(found))) {
            let replace = || (old.clone(), Arc::new(old.iter().map(with_copy).collect::<Vec<_>>()));
            finding.occurrences = replaced.entry(Arc::as_ptr(old)).or_insert_with(replace).1.clone();
        }
    }
}
