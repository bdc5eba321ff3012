//! One run of the healer. It settles what earlier runs left, sends each bug of the pool to its lane, publishes, and
//! then judges the public pages. It never files a defect, and takes nobody's word that one is healed.
//!
//! A run meets faults in these ways:
//!
//! | fault | what happens |
//! | --- | --- |
//! | a kill, the time limit, or a lost answer | the write is in doubt. The next `heal` or `undo` reads the document and works out whether it happened. It is neither repeated nor forgotten |
//! | a lost answer, and the document has changed further | the bug is blocked, as an editor's work cannot be told from damage. Nothing is rolled back |
//! | the CMS answers 5xx, 429, or HTML for JSON | the bug waits for the next run. After three such bugs in a row, the run ends |
//! | the write cannot be read back | the bug waits. The next run verifies the write first, and rolls it back if it must |
//! | the CMS alters what it saves | the write is rolled back. If the rollback is altered too, nothing more is written until you run `bugs retry ID` or `bugs ignore ID` |
//! | someone has the post open | the bug waits, and uses no attempt |
//! | a wrong password, a missing plugin, a site that is down | exit 2, before any bug is pulled |
//! | a full disk | no undo record, so no write. Exit 2 |

mod after_publishing;
mod link_task_bugs;
mod pool;
mod repeating_pages;
mod restorations;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use sitemend_audit::Site;
use sitemend_base::wording::count;
use sitemend_ledger::{Bug, BugStatus, Ledger, RunKind, TrackedOccurrence};
use sitemend_stores::Store;
use tokio_util::sync::CancellationToken;

pub use self::restorations::has_due_restorations;
use crate::error::HealError;
use crate::lanes::post::dead_link_facts::LinkRemedies;
use crate::lanes::post::link_tasks::review_reason;
use crate::lanes::{AgentEdit, FixerToolServer, LaneContext, LaneOutcome, LaneResult, routing};
use crate::link_orders::LinkOrders;
use crate::places::PlaceFinder;
use crate::results::{BugDetails, HealReport};
use crate::site_health::ensure_site_is_reachable;
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::{Deferral, WriteGate, ensure_mode_allows_writes, open_store};

/// Occurrences that hold link tasks, by the name of their page.
pub type LinkTasksByPage = BTreeMap<String, Vec<TrackedOccurrence>>;

#[derive(Clone, Debug, Default)]
pub struct HealRequest {
    /// The only bugs to work on, even if they are blocked. If there are none, the run takes the pool.
    pub ids: Vec<u64>,
    pub dry_run: bool,
    /// The most writes to make, in place of `[heal] dispatch-limit`.
    pub limit: Option<usize>,
    /// What a person has ordered. The run then touches no other link.
    pub orders: Option<LinkOrders>,
    /// The tasks of a person's `replace`. The run files them, and works on no other bug.
    pub replacements: Option<LinkTasksByPage>,
    /// Whether a person has ordered `redirects --write`. The run then works on no other bug.
    pub writes_redirect_table: bool,
    /// Whether the daemon has started the run by itself. It then asks for the address of a removed link once a day.
    pub is_unattended: bool,
    /// Once this is cancelled, no other bug is started. Unlike an interrupt, it lets a running fixer finish.
    pub yield_to_others: CancellationToken,
    /// An agent's edit for the one bug in `ids`, which takes the place of that bug's lane.
    pub agent_edit: Option<AgentEdit>,
    /// What serves a fixer its MCP tools.
    pub tool_server: Option<FixerToolServer>,
}

impl HealRequest {
    /// Whether the run files a person's order as its bugs, and leaves the pool alone.
    fn files_own_bugs(&self) -> bool {
        self.replacements.is_some() || self.writes_redirect_table
    }
}

/// The error of a run that had begun. What it did until then is still to be shown.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct AbortedRun {
    pub report: HealReport,
    cause: anyhow::Error,
}

struct Healer<'a> {
    context: LaneContext<'a>,
    request: &'a HealRequest,
    report: HealReport,
    /// The bugs whose source is repaired, and whose public page is still to be judged.
    written: Vec<(u64, LinkRemedies)>,
}

/// Works on bugs, oldest first, until the pool or the run's writes are used up. `stop` lets the current write finish.
pub async fn heal(site: &Site, ledger: &Ledger, request: &HealRequest, stop: CancellationToken) -> Result<HealReport> {
    if !request.dry_run {
        ensure_mode_allows_writes(&site.config)?;
    }
    heal_with_store(open_store(&site.config).await?, site, ledger, request, stop).await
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
    request.ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?;
    routing::check_lanes(&site.config)?;
    let policy = WritePolicy::new(site, ledger, store.clone(), request.orders.as_ref())?;
    ensure_site_is_reachable(site).await?;
    let kind = if request.dry_run { None } else { Some(RunKind::Heal) };
    // A dry run shows all that this run and the next ones would write.
    let limit = request.limit.unwrap_or(if request.dry_run { usize::MAX } else { site.config.heal.dispatch_limit });
    let places = PlaceFinder::new(site, store.clone());
    let mut gate = WriteGate::open(ledger, &site.config, store, site.clock.clone(), kind, limit).await?;
    if request.ids.is_empty() && request.orders.is_none() && !request.files_own_bugs() && limit > 0 {
        gate.send_all_redirects();
    }
    let mut report = HealReport { run: gate.run_id(), has_orders: request.orders.is_some(), ..HealReport::default() };
    if !ledger.has_inventory() && !request.files_own_bugs() {
        report.notices.push("This site has not been swept yet. Run `sitemend sweep` first.".into());
    }
    let (proposals, agent_edit, tool_server) = (Default::default(), request.agent_edit.as_ref(), request.tool_server);
    let context = LaneContext { site, ledger, gate, policy, places, proposals, stop, agent_edit, tool_server };
    let mut healer = Healer { context, request, report, written: Vec::new() };
    let ended = Box::pin(healer.run()).await;
    let mut report = healer.report;
    if request.dry_run {
        report.planned_writes = limit - healer.context.gate.writes_left();
        let (planned, most) = (report.planned_writes, site.config.heal.dispatch_limit);
        if request.limit.is_none() && planned > most {
            let most = count(most, "change");
            report
                .notices
                .push(format!("One run makes {most}. To make them all at once: sitemend heal --limit {planned}"));
        }
        report.notices.extend(healer.context.gate.planned_redirects().await?);
    }
    let result = match (ended, report.refresh(ledger)) {
        (Ok(()), refreshed) => refreshed.map(|()| report),
        (Err(cause), Ok(())) => Err(AbortedRun { report, cause }.into()),
        (Err(cause), Err(_)) => Err(cause),
    };
    healer.context.gate.close(result, HealReport::outcome)
}

impl Healer<'_> {
    async fn run(&mut self) -> Result<()> {
        let ledger = self.context.ledger;
        self.context.gate.settle_writes_in_doubt().await?;
        // What earlier runs left is built and checked by itself, so that it takes no new repair down with it.
        self.publish().await?;
        let first_write = ledger.next_write_id()?;
        let processed = match self.check_published_repairs(0).await {
            Ok(()) => self.process_pool().await,
            failed => failed,
        };
        // However the work on the pool ended, what it wrote is published and judged.
        self.publish().await?;
        // Damage comes first: a rollback may bring another bug's defect back, and damage may look like an outage.
        let checked = self.check_published_repairs(first_write).await;
        self.publish().await?;
        let mut confirmed = self.confirm_written_bugs().await;
        if processed.is_ok() && checked.is_ok() && confirmed.is_ok() {
            confirmed = Box::pin(self.close_repeated_occurrences()).await;
        }
        self.publish().await?;
        processed.and(checked).and(confirmed)?;

        let report = &mut self.report;
        report.notices.extend(self.context.policy.evidence_notice().map(String::from));
        if let Some(outage) = &self.context.policy.outage {
            report.notices.push(format!("The last sweep met {}.", outage.describe()));
        }
        Ok(())
    }

    async fn publish(&mut self) -> Result<()> {
        self.report.unpublished = None;
        if let Some(why) = self.context.gate.publish_or_roll_back().await? {
            self.report.unpublished = Some(format!("Publishing failed, and the next run tries it again: {why}"));
        }
        Ok(())
    }

    fn is_in_report(&self, bug: &Bug) -> bool {
        self.report.bugs.iter().any(|details| details.bug.id == bug.id)
    }

    /// Gives the bug the status that its lane's result calls for, and saves it. Fails if the run must end.
    fn record_result(&mut self, bug: &mut Bug, result: LaneResult, details: &mut BugDetails) -> Result<()> {
        let LaneContext { site, gate, .. } = &self.context;
        let mut remedies = None;
        match result {
            Ok(LaneOutcome::Finished(status, why)) => bug.set_status(status, why),
            Ok(LaneOutcome::Written(used)) => remedies = Some(used),
            Ok(LaneOutcome::Deferred(Deferral::DryRun(proposal))) => {
                details.diffs = Vec::from_iter(Some(proposal.diff).filter(|diff| !diff.is_empty()));
            }
            Ok(LaneOutcome::Deferred(Deferral::NeedsApproval(proposal))) => {
                let was_approved = bug.proposal.as_ref().is_some_and(|old| old.approved);
                let again = if was_approved { "the document changed after the approval. " } else { "" };
                let why = format!("{again}`sitemend bugs approve {}` lets this be written", bug.id);
                bug.set_status(BugStatus::Review, review_reason(bug, &proposal.keys).unwrap_or(why));
                let is_repaired = |key: &String| proposal.keys.is_empty() || proposal.keys.contains(key);
                for tracked in bug.occurrences.iter_mut().filter(|tracked| is_repaired(&tracked.key)) {
                    tracked.obstacle = None;
                }
                bug.proposal = Some(proposal);
            }
            // The gate has blocked it already.
            Err(HealError::Hold(_)) if bug.status == BugStatus::Blocked => {}
            Err(HealError::Hold(why)) => {
                bug.set_status(BugStatus::Blocked, why.to_string());
                bug.blocked_under = Some(routing::settings_for(site, bug));
            }
            Err(HealError::Wait(why, until)) => {
                bug.set_status(BugStatus::Waiting, why.to_string());
                bug.until = until;
            }
            Err(HealError::Unavailable(why)) => {
                bug.set_status(BugStatus::Waiting, format!("the next run tries again: {why}"));
            }
            Err(HealError::Conflict) => {
                bug.set_status(BugStatus::Todo, "not healed: someone else keeps changing the document");
            }
            Err(HealError::Unhealthy(why)) => {
                bug.set_status(BugStatus::Waiting, format!("the next run tries again, as {why}"));
                gate.save_bug(bug)?;
                return HealError::Unhealthy(why).ensure_run_can_continue();
            }
            Err(HealError::Fatal(error)) => {
                bug.set_status(BugStatus::Todo, format!("the run stopped: {error:#}"));
                // The error may be the ledger's own, and says more than a second one would.
                let _ = gate.save_bug(bug);
                return Err(error);
            }
        }
        details.dry_run_result = gate.is_dry_run().then(|| Box::new(bug.clone()));
        gate.save_bug(bug)?;
        self.written.extend(remedies.map(|remedies| (bug.id, remedies)));
        Ok(())
    }
}
