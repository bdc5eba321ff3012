//! Repairs bugs, one at a time. It never files one, and takes nobody's word that one is healed.

pub mod actions;
mod addresses;
mod archive;
mod change;
mod command;
mod document_change;
mod gate;
mod hook;
mod lanes;
pub mod lint;
mod post;
pub mod prevention;
mod publishing;
mod recheck;
pub mod results;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod undo;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use sitemend_audit::Site;
use sitemend_base::wording::count;
use sitemend_config::Mode;
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, Fate, Filter, Ledger, Order, Proposal, RunKind, Status};
use sitemend_stores::{Cms, CmsError};
use tokio_util::sync::CancellationToken;

use self::gate::{Gate, Policy};
use self::lanes::Router;
use self::post::Remedies;
use self::results::{Entry, Worked};

/// After this many bugs in a row that got no answer, the run leaves the site and its store in peace.
const MOST_FAILURES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only these bugs, blocked ones too. Default: the pool.
    pub ids: Vec<u64>,
    pub dry_run: bool,
    /// In place of `[heal] dispatch-limit`.
    pub limit: Option<usize>,
    /// A person's order for the occurrences that the filter covers.
    pub order: Option<(Filter, Order)>,
    /// Once cancelled, no other bug is pulled. Unlike an interrupt, it lets a fixer in hand finish.
    pub make_way: CancellationToken,
}

/// How a lane ended, when nothing stopped it.
enum Done {
    /// The lane has finished with the bug, and leaves it with this status, for this reason.
    Closed(Status, String),
    /// The source is repaired. The public page is judged once the run's writes are published.
    Written(Remedies),
}

/// Why a lane went no further.
#[derive(Debug)]
enum Stop {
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
    Review(Proposal),
    DryRun(Proposal),
    /// No other bug would fare better.
    Fatal(anyhow::Error),
}

/// Why an occurrence is not repaired now.
#[derive(Clone, Debug, PartialEq)]
enum Obstacle {
    Hold(String),
    Wait(String, Option<Timestamp>),
}

/// The error of a run that had begun. What it did until then is still to be shown.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct CutShort {
    pub worked: Worked,
    cause: anyhow::Error,
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Hold(reason) => Self::Hold(reason),
            Obstacle::Wait(reason, until) => Self::Wait { reason, until },
        }
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<CmsError> for Stop {
    fn from(error: CmsError) -> Self {
        match error {
            CmsError::Conflict => Self::Conflict,
            CmsError::Busy(reason) => Self::Wait { reason, until: None },
            CmsError::Refused(reason) => Self::Hold(reason),
            CmsError::Unavailable(reason) => Self::Unavailable(reason),
            CmsError::Setup(_) => Self::Fatal(error.into()),
        }
    }
}

/// What a lane works with.
struct Healer<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    gate: Gate<'a>,
    policy: Policy<'a>,
    router: Router<'a>,
    stop: CancellationToken,
    /// Whether the run has waited for what looked like damage to pass.
    has_paused: bool,
}

/// Pulls bugs, oldest first, until the pool or the run's writes are used up. `stop` lets the write in hand finish.
pub async fn heal(site: &Site, ledger: &Ledger, request: &Request, stop: CancellationToken) -> Result<Worked> {
    if !request.dry_run {
        Gate::check_mode(&site.config)?;
    }
    heal_through(gate::open_store(&site.config).await?, site, ledger, request, stop).await
}

async fn heal_through(
    store: Option<Arc<dyn Cms>>,
    site: &Site,
    ledger: &Ledger,
    request: &Request,
    stop: CancellationToken,
) -> Result<Worked> {
    let _turn = ledger.turn().await;
    let config = &site.config;
    request.ids.iter().try_for_each(|id| ledger.bug(*id).map(drop))?;
    let only = request.order.as_ref().map(|(filter, _)| filter.clone());
    let (router, policy) = (Router::new(site)?, Policy::new(site, ledger, store.clone(), only)?);
    recheck::reach(site).await?;
    let (kind, limit) =
        ((!request.dry_run).then_some(RunKind::Heal), request.limit.unwrap_or(config.heal.dispatch_limit));
    let gate = Gate::open(ledger, config, store, site.clock.clone(), kind, limit).await?;
    let mut worked = Worked { run: gate.run(), ..Worked::default() };
    if !ledger.has_survey() {
        worked.notices.push("This site has not been swept yet. Run `sitemend sweep` first.".into());
    }
    let mut healer = Healer { site, ledger, gate, policy, router, stop: stop.clone(), has_paused: false };
    let ended = Box::pin(healer.run(request, &stop, &mut worked)).await;
    let result = match (ended, worked.refresh(ledger)) {
        (Ok(()), refreshed) => refreshed.map(|()| worked),
        (Err(cause), Ok(())) => Err(CutShort { worked, cause }.into()),
        (Err(cause), Err(_)) => Err(cause),
    };
    healer.gate.close(result, Worked::outcome)
}

fn unhealthy(why: &str) -> anyhow::Error {
    let why = why.trim_end_matches('.');
    anyhow!(
        "the run stopped, as {why}\nNo bug was closed on what it showed. Run `sitemend heal` again once the site is back."
    )
}

/// A run ended between the bug's write and the look at the public page.
fn awaits_verdict(bug: &Bug) -> bool {
    bug.status == Status::Healing && bug.present().any(|tracked| matches!(tracked.fate, Fate::Written(_)))
}

impl Healer<'_> {
    async fn run(&mut self, request: &Request, stop: &CancellationToken, worked: &mut Worked) -> Result<()> {
        self.gate.recover().await?;
        // What earlier runs left is built and checked by itself, so that it takes no new repair down with it.
        self.publish(worked).await?;
        let (mut written, first_write) = (Vec::new(), self.ledger.next_write_id()?);
        let pulled = async {
            self.check_repairs(0, worked).await?;
            self.pull_all(request, stop, worked, &mut written).await
        };
        let pulled = pulled.await;
        // Whatever ended the pulls, what they wrote is published and judged.
        self.publish(worked).await?;
        // Damage is looked for first: a rollback may bring another bug's defect back, and damage may look like an outage.
        let checked = self.check_repairs(first_write, worked).await;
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
        let blocked = self.ledger.bugs(|bug| bug.status == Status::Blocked && !pulled.contains(&bug.id))?.len();
        if blocked > 0 {
            worked.notices.push(format!("Still blocked from before: {}. See `sitemend bugs`.", count(blocked, "bug")));
        }
        Ok(())
    }

    async fn pull_all(
        &mut self,
        request: &Request,
        stop: &CancellationToken,
        worked: &mut Worked,
        written: &mut Vec<(u64, Remedies)>,
    ) -> Result<()> {
        if let Some(id) = self.ledger.halting_bug()?.filter(|_| !request.dry_run) {
            bail!(
                "nothing is written until a person has looked at bug {0}, whose document the store changed and would not restore\nSee `sitemend bugs show {0}`. Once the document and the store are right, run `sitemend bugs retry {0}`.",
                id
            );
        }
        let mut pool = match request.ids.is_empty() {
            true => self.ledger.bugs(|bug| self.router.is_in_pool(bug))?,
            false => self.ledger.select(&Filter { ids: request.ids.clone(), ..Filter::default() })?,
        };
        pool.retain(|bug| worked.bugs.iter().all(|rolled_back| rolled_back.bug.id != bug.id));
        if !pool.is_empty() {
            match self.policy.ensure_healthy().await {
                Err(Stop::Unhealthy(why)) => {
                    worked.left = pool.len();
                    return Err(unhealthy(&why));
                }
                Err(Stop::Fatal(error)) => return Err(error),
                _ => {}
            }
        }
        // A run that may not write still judges what is written.
        let only_judges = self.gate.is_spent();
        if only_judges {
            pool.sort_by_key(|bug| !awaits_verdict(bug));
        }
        let (mut failures, mut halted) = (0, false);
        for (index, pooled) in pool.iter().enumerate() {
            let cause = match () {
                () if stop.is_cancelled() => Some("The run was interrupted"),
                () if request.make_way.is_cancelled() => Some("The run made way for another"),
                () if halted => Some("The store did not keep what it was sent"),
                () if failures >= MOST_FAILURES => Some("The site or its store keeps failing"),
                () if only_judges && awaits_verdict(pooled) => None,
                () if self.gate.is_spent() => Some("The limit of writes for one run is reached"),
                () => None,
            };
            if let Some(cause) = cause {
                worked.left = pool.len() - index;
                worked.notices.push(format!("{cause}. Left for the next run: {}.", count(worked.left, "bug")));
                break;
            }
            // Settling another bug's write may have changed it.
            let mut bug = self.ledger.bug(pooled.id)?;
            let mut entry = Entry::new(bug.clone());
            if let Some((filter, order)) = &request.order {
                actions::give_order(&mut bug, filter, order);
            }
            if self.router.has_work(&bug, self.site.config.mode == Mode::Review && !request.dry_run) {
                let ended = self.pull(&mut bug).await;
                failures = if matches!(ended, Err(Stop::Unavailable(_))) { failures + 1 } else { 0 };
                match self.record(&mut bug, ended, &mut entry) {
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

    async fn pull(&mut self, bug: &mut Bug) -> Result<Done, Stop> {
        let lane = self.router.lane_for(bug);
        if bug.status != Status::Waiting || bug.lane != Some(lane) {
            bug.note(format!("lane: {lane}"));
        }
        (bug.status, bug.lane) = (Status::Healing, Some(lane));
        self.gate.save(bug)?;
        self.policy.forget_remedies();
        let limit = self.site.config.heal.time_limit.0;
        let work = async {
            let ended = match lane {
                Lane::Post => post::heal(self, bug).await,
                Lane::Freshness => recheck::freshness(self, bug).await,
                Lane::Reader => recheck::reader(self, bug).await,
                Lane::Command => Box::pin(command::heal(self, bug)).await,
                Lane::Hold => Err(Stop::Hold(self.router.why_held(bug))),
            };
            if matches!(ended, Err(Stop::Hold(_))) && lane != Lane::Post {
                self.find_where_to_edit(bug).await;
            }
            ended
        };
        // A write that is cut off here is in doubt, as after a kill, and is settled in the same way.
        match tokio::time::timeout(limit, work).await {
            Ok(ended) => ended,
            Err(_) => {
                self.gate.count_attempt(bug);
                Err(Stop::Unavailable(format!(
                    "not healed within the time limit of {}",
                    humantime::format_duration(limit)
                )))
            }
        }
    }

    /// A help to the person who gets the bug, so it may fail.
    async fn find_where_to_edit(&mut self, bug: &mut Bug) {
        let config = &self.site.config;
        if config.cms.is_some()
            && let Ok(page) = self.site.read_page(&bug.url(config.url()), false).await
            && let Ok(id) = self.gate.locate(&page).await
        {
            let _ = self.gate.document(id).read(bug).await;
        }
    }

    /// Gives the bug its status. Returns what is needed to confirm it, if it was written.
    fn record(&self, bug: &mut Bug, ended: Result<Done, Stop>, entry: &mut Entry) -> Result<Option<Remedies>> {
        let mut written = None;
        match ended {
            Ok(Done::Closed(status, why)) => bug.set(status, why),
            Ok(Done::Written(remedies)) => written = Some(remedies),
            // The gate has blocked it already.
            Err(Stop::Hold(_)) if bug.status == Status::Blocked => {}
            Err(Stop::Hold(reason)) => {
                bug.set(Status::Blocked, reason);
                bug.blocked_under = Some(self.router.settings_for(bug));
            }
            Err(Stop::Wait { reason, until }) => {
                bug.set(Status::Waiting, reason);
                bug.until = until;
            }
            Err(Stop::Unavailable(reason)) => bug.set(Status::Waiting, format!("the next run tries again: {reason}")),
            Err(Stop::Conflict) => bug.set(Status::Todo, "not healed: someone else keeps changing the document"),
            Err(Stop::Review(proposal)) => {
                let again = if bug.proposal.as_ref().is_some_and(|old| old.approved) {
                    "the document changed after the approval. "
                } else {
                    ""
                };
                bug.set(Status::Review, format!("{again}`sitemend bugs approve {}` lets this be written", bug.id));
                bug.proposal = Some(proposal);
            }
            Err(Stop::DryRun(proposal)) => entry.diffs = vec![proposal.diff],
            Err(Stop::Unhealthy(why)) => {
                bug.set(Status::Waiting, format!("the next run tries again, as {why}"));
                self.gate.save(bug)?;
                return Err(unhealthy(&why));
            }
            Err(Stop::Fatal(error)) => {
                bug.set(Status::Todo, format!("the run stopped: {error:#}"));
                // The error may be the ledger's own, and says more than a second one would.
                let _ = self.gate.save(bug);
                return Err(error);
            }
        }
        entry.outlook = self.gate.run().is_none().then(|| Box::new(bug.clone()));
        self.gate.save(bug)?;
        Ok(written)
    }
}
