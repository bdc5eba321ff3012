//! Repairs bugs, one at a time. It never files one, and takes nobody's word that one is healed.

mod addresses;
mod document_change;
mod lanes;
pub mod lint;
pub mod manual_actions;
pub mod prevention;
mod publishing;
pub mod results;
pub mod sweep;
pub mod undo;
mod user_hooks;
mod write_gate;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use sitemend_audit::Site;
use sitemend_base::wording::count;
use sitemend_config::Mode;
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, BugFilter, BugStatus, Ledger, ManualOverride, OccurrenceState, ProposedWrite, RunKind};
use sitemend_stores::{Store, StoreError};
use tokio_util::sync::CancellationToken;

use self::lanes::post::LinkRemedies;
use self::lanes::routing::LaneRouter;
use self::results::{BugDetails, HealReport};
use self::write_gate::{WriteGate, WritePolicy};

/// After this many bugs in a row that got no answer, the run leaves the site and its store in peace.
const MAX_CONSECUTIVE_FAILURES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct HealRequest {
    /// Only these bugs, blocked ones too. Default: the pool.
    pub ids: Vec<u64>,
    pub dry_run: bool,
    /// In place of `[heal] dispatch-limit`.
    pub limit: Option<usize>,
    /// A person's order for the occurrences that the filter covers.
    pub manual_override: Option<(BugFilter, ManualOverride)>,
    /// Once cancelled, no other bug is pulled. Unlike an interrupt, it lets a fixer in hand finish.
    pub yield_to_others: CancellationToken,
}

/// How a lane ended, when nothing stopped it.
enum LaneOutcome {
    /// The lane has finished with the bug, and leaves it with this status, for this reason.
    Finished(BugStatus, String),
    /// The source is repaired. The public page is judged once the run's writes are published.
    Written(LinkRemedies),
}

/// Why a lane went no further.
#[derive(Debug)]
enum HealError {
    /// It needs a person. The text says why, and what to do.
    Hold(String),
    Wait {
        reason: String,
        until: Option<Timestamp>,
    },
    /// The site or its store gave no usable answer.
    Unavailable(String),
    /// The site as a whole is in trouble, so nothing that it shows is evidence.
    Unhealthy(String),
    /// Someone else changed the document first.
    Conflict,
    Review(ProposedWrite),
    DryRun(ProposedWrite),
    /// No other bug would fare better.
    Fatal(anyhow::Error),
}

/// Why an occurrence is not repaired now.
#[derive(Clone, Debug, PartialEq)]
enum RepairObstacle {
    Hold(String),
    Wait(String, Option<Timestamp>),
}

/// The error of a run that had begun. What it did until then is still to be shown.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct AbortedRun {
    pub report: HealReport,
    cause: anyhow::Error,
}

impl From<RepairObstacle> for HealError {
    fn from(obstacle: RepairObstacle) -> Self {
        match obstacle {
            RepairObstacle::Hold(reason) => Self::Hold(reason),
            RepairObstacle::Wait(reason, until) => Self::Wait { reason, until },
        }
    }
}

impl From<anyhow::Error> for HealError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<StoreError> for HealError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict => Self::Conflict,
            StoreError::Busy(reason) => Self::Wait { reason: reason.to_string(), until: None },
            StoreError::Refused(reason) => Self::Hold(reason.to_string()),
            StoreError::Unavailable(reason) => Self::Unavailable(reason.to_string()),
            StoreError::Setup(_) => Self::Fatal(error.into()),
        }
    }
}

/// What a lane works with.
struct Healer<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    gate: WriteGate<'a>,
    policy: WritePolicy<'a>,
    router: LaneRouter<'a>,
    stop: CancellationToken,
    /// Whether the run has waited for what looked like damage to pass.
    has_paused: bool,
}

/// Pulls bugs, oldest first, until the pool or the run's writes are used up. `stop` lets the write in hand finish.
pub async fn heal(site: &Site, ledger: &Ledger, request: &HealRequest, stop: CancellationToken) -> Result<HealReport> {
    if !request.dry_run {
        WriteGate::ensure_mode_allows_writes(&site.config)?;
    }
    heal_with_store(write_gate::open_store(&site.config).await?, site, ledger, request, stop).await
}

/// Heals through a store of the caller's, in place of the one that the config names.
pub async fn heal_with_store(
    store: Option<Arc<dyn Store>>,
    site: &Site,
    ledger: &Ledger,
    request: &HealRequest,
    stop: CancellationToken,
) -> Result<HealReport> {
    let _turn = ledger.turn().await;
    let config = &site.config;
    request.ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?;
    let only = request.manual_override.as_ref().map(|(filter, _)| filter.clone());
    let (router, policy) = (LaneRouter::new(site)?, WritePolicy::new(site, ledger, store.clone(), only)?);
    lanes::reader_and_freshness::ensure_site_is_reachable(site).await?;
    let (kind, limit) =
        ((!request.dry_run).then_some(RunKind::Heal), request.limit.unwrap_or(config.heal.dispatch_limit));
    let gate = WriteGate::open(ledger, config, store, site.clock.clone(), kind, limit).await?;
    let mut report = HealReport { run: gate.run_id(), ..HealReport::default() };
    if !ledger.has_inventory() {
        report.notices.push("This site has not been swept yet. Run `sitemend sweep` first.".into());
    }
    let mut healer = Healer { site, ledger, gate, policy, router, stop: stop.clone(), has_paused: false };
    let ended = Box::pin(healer.run(request, &stop, &mut report)).await;
    let result = match (ended, report.refresh(ledger)) {
        (Ok(()), refreshed) => refreshed.map(|()| report),
        (Err(cause), Ok(())) => Err(AbortedRun { report, cause }.into()),
        (Err(cause), Err(_)) => Err(cause),
    };
    healer.gate.close(result, HealReport::outcome)
}

fn unhealthy_site_error(why: &str) -> anyhow::Error {
    let why = why.trim_end_matches('.');
    anyhow!(
        "the run stopped, as {why}\nNo bug was closed on what it showed. Run `sitemend heal` again once the site is back."
    )
}

/// A run ended between the bug's write and the look at the public page.
fn awaits_confirmation(bug: &Bug) -> bool {
    bug.status == BugStatus::Healing
        && bug.present_occurrences().any(|tracked| matches!(tracked.fate, OccurrenceState::Written(_)))
}

impl Healer<'_> {
    async fn run(&mut self, request: &HealRequest, stop: &CancellationToken, worked: &mut HealReport) -> Result<()> {
        self.gate.settle_writes_in_doubt().await?;
        // What earlier runs left is built and checked by itself, so that it takes no new repair down with it.
        self.publish(worked).await?;
        let (mut written, first_write) = (Vec::new(), self.ledger.next_write_id()?);
        let pulled = async {
            self.check_published_repairs(0, worked).await?;
            self.process_pool(request, stop, worked, &mut written).await
        };
        let pulled = pulled.await;
        // Whatever ended the pulls, what they wrote is published and judged.
        self.publish(worked).await?;
        // Damage is looked for first: a rollback may bring another bug's defect back, and damage may look like an outage.
        let checked = self.check_published_repairs(first_write, worked).await;
        self.publish(worked).await?;
        let confirmed = self.confirm_all(written).await;
        self.publish(worked).await?;
        pulled.and(checked).and(confirmed)?;
        let outage = self.policy.outage.as_ref();
        worked.notices.extend(outage.map(|outage| format!("The last sweep met {}.", outage.describe())));
        if !request.ids.is_empty() {
            return Ok(());
        }
        let pulled: BTreeSet<u64> = worked.bugs.iter().map(|entry| entry.bug.id).collect();
        let blocked = self.ledger.bugs(|bug| bug.status == BugStatus::Blocked && !pulled.contains(&bug.id))?.len();
        if blocked > 0 {
            worked.notices.push(format!("Still blocked from before: {}. See `sitemend bugs`.", count(blocked, "bug")));
        }
        Ok(())
    }

    async fn process_pool(
        &mut self,
        request: &HealRequest,
        stop: &CancellationToken,
        worked: &mut HealReport,
        written: &mut Vec<(u64, LinkRemedies)>,
    ) -> Result<()> {
        if let Some(id) = self.ledger.halting_bug()?.filter(|_| !request.dry_run) {
            bail!(
                "nothing is written until a person has looked at bug {0}, whose document the store changed and would not restore\nSee `sitemend bugs show {0}`. Once the document and the store are right, run `sitemend bugs retry {0}`.",
                id
            );
        }
        let mut pool = match request.ids.is_empty() {
            true => self.ledger.bugs(|bug| self.router.is_in_pool(bug))?,
            false => self.ledger.select(&BugFilter { ids: request.ids.clone(), ..BugFilter::default() })?,
        };
        pool.retain(|bug| worked.bugs.iter().all(|rolled_back| rolled_back.bug.id != bug.id));
        if !pool.is_empty() {
            match self.policy.ensure_healthy().await {
                Err(HealError::Unhealthy(why)) => {
                    worked.left = pool.len();
                    return Err(unhealthy_site_error(&why));
                }
                Err(HealError::Fatal(error)) => return Err(error),
                _ => {}
            }
        }
        // A run that may not write still judges what is written.
        let only_judges = self.gate.is_write_limit_reached();
        if only_judges {
            pool.sort_by_key(|bug| !awaits_confirmation(bug));
        }
        let (mut failures, mut halted) = (0, false);
        for (index, pooled) in pool.iter().enumerate() {
            let cause = match () {
                () if stop.is_cancelled() => Some("The run was interrupted"),
                () if request.yield_to_others.is_cancelled() => Some("The run made way for another"),
                () if halted => Some("The store did not keep what it was sent"),
                () if failures >= MAX_CONSECUTIVE_FAILURES => Some("The site or its store keeps failing"),
                () if only_judges && awaits_confirmation(pooled) => None,
                () if self.gate.is_write_limit_reached() => Some("The limit of writes for one run is reached"),
                () => None,
            };
            if let Some(cause) = cause {
                worked.left = pool.len() - index;
                worked.notices.push(format!("{cause}. Left for the next run: {}.", count(worked.left, "bug")));
                break;
            }
            // Settling another bug's write may have changed it.
            let mut bug = self.ledger.bug(pooled.id)?;
            let mut entry = BugDetails::new(bug.clone());
            if let Some((filter, order)) = &request.manual_override {
                manual_actions::apply_override(&mut bug, filter, order);
            }
            if self.router.has_work(&bug, self.site.config.mode == Mode::Review && !request.dry_run) {
                let ended = self.process_bug(&mut bug).await;
                failures = if matches!(ended, Err(HealError::Unavailable(_))) { failures + 1 } else { 0 };
                match self.record_outcome(&mut bug, ended, &mut entry) {
                    Ok(remedies) => written.extend(remedies.map(|remedies| (bug.id, remedies))),
                    Err(error) => {
                        worked.left = pool.len() - index - 1;
                        worked.bugs.push(entry);
                        return Err(error);
                    }
                }
                halted = bug.halts_writes;
            }
            worked.bugs.push(entry);
        }
        Ok(())
    }

    async fn process_bug(&mut self, bug: &mut Bug) -> Result<LaneOutcome, HealError> {
        let lane = self.router.lane_for(bug);
        if bug.status != BugStatus::Waiting || bug.lane != Some(lane) {
            bug.note(format!("lane: {lane}"));
        }
        (bug.status, bug.lane) = (BugStatus::Healing, Some(lane));
        self.gate.save_bug(bug)?;
        self.policy.forget_remedies();
        let limit = self.site.config.heal.time_limit.0;
        let work = async {
            let ended = match lane {
                Lane::Post => lanes::post::heal(self, bug).await,
                Lane::Freshness => lanes::reader_and_freshness::freshness(self, bug).await,
                Lane::Reader => lanes::reader_and_freshness::reader(self, bug).await,
                Lane::Command => Box::pin(lanes::fixer::heal(self, bug)).await,
                Lane::Hold => Err(HealError::Hold(self.router.hold_reason(bug))),
            };
            if matches!(ended, Err(HealError::Hold(_))) && lane != Lane::Post {
                self.find_edit_location(bug).await;
            }
            ended
        };
        // A write that is cut off here is in doubt, as after a kill, and is settled in the same way.
        match tokio::time::timeout(limit, work).await {
            Ok(ended) => ended,
            Err(_) => {
                self.gate.count_attempt(bug);
                Err(HealError::Unavailable(format!(
                    "not healed within the time limit of {}",
                    humantime::format_duration(limit)
                )))
            }
        }
    }

    /// A help to the person who gets the bug, so it may fail.
    async fn find_edit_location(&mut self, bug: &mut Bug) {
        let config = &self.site.config;
        if config.cms.is_some()
            && let Ok(page) = self.site.read_page(&bug.url(config.url()), false).await
            && let Ok(id) = self.gate.locate(&page).await
        {
            let _ = self.gate.document(id).read(bug).await;
        }
    }

    /// Gives the bug its status. Returns what is needed to confirm it, if it was written.
    fn record_outcome(
        &self,
        bug: &mut Bug,
        ended: Result<LaneOutcome, HealError>,
        entry: &mut BugDetails,
    ) -> Result<Option<LinkRemedies>> {
        let mut written = None;
        match ended {
            Ok(LaneOutcome::Finished(status, why)) => bug.set_status(status, why),
            Ok(LaneOutcome::Written(remedies)) => written = Some(remedies),
            // The gate has blocked it already.
            Err(HealError::Hold(_)) if bug.status == BugStatus::Blocked => {}
            Err(HealError::Hold(reason)) => {
                bug.set_status(BugStatus::Blocked, reason);
                bug.blocked_under = Some(self.router.settings_for(bug));
            }
            Err(HealError::Wait { reason, until }) => {
                bug.set_status(BugStatus::Waiting, reason);
                bug.until = until;
            }
            Err(HealError::Unavailable(reason)) => {
                bug.set_status(BugStatus::Waiting, format!("the next run tries again: {reason}"))
            }
            Err(HealError::Conflict) => {
                bug.set_status(BugStatus::Todo, "not healed: someone else keeps changing the document")
            }
            Err(HealError::Review(proposal)) => {
                let again = if bug.proposal.as_ref().is_some_and(|old| old.approved) {
                    "the document changed after the approval. "
                } else {
                    ""
                };
                bug.set_status(
                    BugStatus::Review,
                    format!("{again}`sitemend bugs approve {}` lets this be written", bug.id),
                );
                bug.proposal = Some(proposal);
            }
            Err(HealError::DryRun(proposal)) => entry.diffs = vec![proposal.diff],
            Err(HealError::Unhealthy(why)) => {
                bug.set_status(BugStatus::Waiting, format!("the next run tries again, as {why}"));
                self.gate.save_bug(bug)?;
                return Err(unhealthy_site_error(&why));
            }
            Err(HealError::Fatal(error)) => {
                bug.set_status(BugStatus::Todo, format!("the run stopped: {error:#}"));
                // The error may be the ledger's own, and says more than a second one would.
                let _ = self.gate.save_bug(bug);
                return Err(error);
            }
        }
        entry.dry_run_result = self.gate.run_id().is_none().then(|| Box::new(bug.clone()));
        self.gate.save_bug(bug)?;
        Ok(written)
    }
}
