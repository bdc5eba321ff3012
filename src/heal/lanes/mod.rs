//! The ways to repair a bug. A lane only proposes: every write goes through the write gate.
//!
//! `routing` chooses the lane. `post` makes the rules' own edits, `fixer` is the `command` lane, which runs a user's
//! program, and `reader_and_freshness` edit nothing. The `hold` lane leaves the bug to a person.
//! `redirect_table` carries out `redirects --write`.

mod fixer;
pub(crate) mod post;
pub(crate) mod published_documents;
mod reader_and_freshness;
pub(crate) mod redirect_table;
pub(crate) mod routing;

use sitemend_audit::Site;
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, BugStatus, Ledger};
use tokio_util::sync::CancellationToken;

pub use self::fixer::agent_edit::AgentEdit;
pub use self::fixer::tool_socket::{FixerSession, FixerToolServer};
use self::post::dead_link_facts::LinkRemedies;
use self::post::proposals::SharedProposals;
use crate::error::{HealError, HealResult};
use crate::places::PlaceFinder;
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::{Deferral, WriteGate, open_store};

pub(crate) const AWAITING_DEPLOY: &str =
    "the source is repaired, and the public page does not show it yet: waiting for a cache or a deploy";
pub(crate) const DEPLOY_OVERDUE: &str =
    "the source was repaired over a day ago, and the public page still does not show it: purge, merge or deploy";

/// What a lane works with.
pub(crate) struct LaneContext<'a> {
    pub site: &'a Site,
    pub ledger: &'a Ledger,
    pub gate: WriteGate<'a>,
    pub policy: WritePolicy<'a>,
    pub places: PlaceFinder<'a>,
    pub proposals: SharedProposals,
    pub stop: CancellationToken,
    pub agent_edit: Option<&'a AgentEdit>,
    pub tool_server: Option<FixerToolServer>,
}

impl<'a> LaneContext<'a> {
    /// Opens a context that only reads, as a dry run's does.
    pub(crate) async fn for_reading(site: &'a Site, ledger: &'a Ledger) -> anyhow::Result<Self> {
        let store = open_store(&site.config).await?;
        Ok(Self {
            site,
            ledger,
            policy: WritePolicy::new(site, ledger, store.clone(), None)?,
            places: PlaceFinder::new(site, store.clone()),
            gate: WriteGate::open(ledger, &site.config, store, site.clock.clone(), None, 0).await?,
            proposals: SharedProposals::default(),
            stop: CancellationToken::new(),
            agent_edit: None,
            tool_server: None,
        })
    }
}

pub(crate) type LaneResult = HealResult<LaneOutcome>;

/// How a lane ended, when nothing went wrong.
pub(crate) enum LaneOutcome {
    /// The lane has finished with the bug, and leaves it with this status, for this reason.
    Finished(BugStatus, &'static str),
    /// The source is repaired. [`confirm_repair`] judges the public page once the run's writes are published.
    Written(LinkRemedies),
    /// The gate only shows the lane's proposal for now.
    Deferred(Deferral),
}

/// Runs the bug's lane, within the time limit.
pub(crate) async fn process_bug(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let is_agent_edit = fixer::agent_edit::is_due(context, bug);
    let lane = if is_agent_edit { Lane::Command } else { routing::lane_for(context.site, bug) };
    if bug.status != BugStatus::Waiting || bug.lane != Some(lane) {
        bug.note(format!("lane: {lane}"));
    }
    (bug.status, bug.lane) = (BugStatus::Healing, Some(lane));
    context.gate.save_bug(bug)?;
    context.policy.forget_remedies();
    let limit = context.site.config.heal.time_limit.0;
    let work = async {
        let result = match lane {
            Lane::Post if bug.rule.holds_redirects() => Box::pin(redirect_table::heal(context, bug)).await,
            Lane::Post if bug.rule.holds_link_tasks() => Box::pin(post::link_tasks::heal(context, bug)).await,
            Lane::Post => Box::pin(post::heal(context, bug)).await,
            Lane::Freshness => reader_and_freshness::freshness(context, bug).await,
            Lane::Reader => reader_and_freshness::reader(context, bug).await,
            Lane::Command if is_agent_edit => Box::pin(fixer::agent_edit::heal(context, bug)).await,
            Lane::Command => Box::pin(fixer::heal(context, bug)).await,
            Lane::Hold => Err(HealError::Hold(routing::hold_reason(context.site, bug))),
        };
        if matches!(result, Err(HealError::Hold(_))) && lane != Lane::Post {
            find_edit_location(context, bug).await;
        }
        result
    };
    // A write that is cut off here is in doubt, as after a kill, and is settled in the same way.
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        context.gate.count_attempt(bug);
        let limit = humantime::format_duration(limit);
        Err(HealError::Unavailable(format!("not healed within the time limit of {limit}")))
    })
}

/// Judges the public page of a bug whose lane ended with [`LaneOutcome::Written`].
pub(crate) async fn confirm_repair(context: &mut LaneContext<'_>, bug: &mut Bug, remedies: LinkRemedies) -> LaneResult {
    match bug.lane {
        Some(Lane::Command) => Box::pin(fixer::confirm(context, bug)).await,
        _ if bug.rule.holds_redirects() => Box::pin(redirect_table::confirm(context, bug)).await,
        _ if bug.rule.holds_link_tasks() => Box::pin(post::link_tasks::confirm(context, bug)).await,
        _ => post::confirm(context, bug, remedies).await,
    }
}

/// Records where a person can edit the bug's page. This is only a help, so failures are ignored.
async fn find_edit_location(context: &LaneContext<'_>, bug: &mut Bug) {
    let config = &context.site.config;
    if config.cms.is_some()
        && let Ok(page) = context.site.read_page(&bug.url(config.url()), false).await
        && let Ok(id) = context.gate.locate(&page).await
    {
        let _ = context.gate.read(&id, bug).await;
    }
}

/// Closes a bug that has nothing left to repair. `if_unwritten` is the reason for one that never got a write.
fn close_bug(bug: &Bug, has_ignored_occurrences: bool, if_unwritten: &'static str) -> LaneOutcome {
    if has_ignored_occurrences {
        LaneOutcome::Finished(BugStatus::Ignored, "all that is left is what a person ignored")
    } else if bug.occurrences.iter().any(|tracked| tracked.repairs > 0) {
        LaneOutcome::Finished(BugStatus::Healed, "verified in the stored source and on the public page")
    } else {
        LaneOutcome::Finished(BugStatus::Resolved, if_unwritten)
    }
}
