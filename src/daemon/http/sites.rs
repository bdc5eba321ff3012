//! The routes that say how each site stands, with its runs and proposals.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::{Extension, Json};
use clap::ValueEnum;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_audit::ProgressWatch;
use sitemend_base::locked;
use sitemend_config::Mode;
use sitemend_config::cms::CmsConfig;
use sitemend_ledger::{BugStatus, Revision, RunKind, RunRecord, RunResult, RunStatus, SweepRecord};
use sitemend_report::bug_causes::ThingsToFix;
use sitemend_report::proposals::ProposalListJson;
use sitemend_report::schema::{SummarySchema, one_of};
use sitemend_rules::findings::{ReportSummary, SCHEMA_VERSION};
use utoipa::openapi::ObjectBuilder;
use utoipa::{IntoParams, ToSchema};

use super::caller::{AccessLevel, Caller};
use super::extractors::{ApiQuery, SiteRequest};
use super::filters::{ListPosition, Paging};
use super::{ApiResult, ApiState};
use crate::watched_site::bug_index::{BugCounts, ThingCounts};
use crate::watched_site::heal_dispatch::cap_lifted_at;
use crate::watched_site::trend::TrendPoint;
use crate::watched_site::{SiteActivity, WatchedSite};

/// What a site's own token is told of a bad config. The error itself may quote files that other sites share.
const CONFIG_TROUBLE: &str = "the old config stays. The daemon's log says why";

#[derive(Serialize, ToSchema)]
#[schema(as = Site)]
pub(super) struct SiteJson {
    name: String,
    url: String,
    /// What the caller may do here.
    access: AccessLevel,
    #[schema(schema_with = modes)]
    mode: Mode,
    schedule: String,
    health: SiteHealth,
    #[schema(required)]
    activity: Option<SiteActivity>,
    /// How far the running sweep has got.
    #[schema(required)]
    progress: Option<ProgressJson>,
    /// Why the last `sweep`, `heal` or reload of the `config` failed, or why the `ledger` cannot be read.
    #[schema(value_type = BTreeMap<String, String>)]
    pub troubles: BTreeMap<&'static str, String>,
    #[schema(required)]
    pub outage: Option<OutageJson>,
    #[schema(required)]
    pub last_sweep: Option<LastSweep>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub next_sweep: Option<Timestamp>,
    things_to_fix: ThingsToFix,
    /// The pages that have a thing to fix.
    pages_to_fix: usize,
    /// Open bugs.
    open: usize,
    /// By status.
    #[schema(value_type = BTreeMap<String, usize>)]
    pub bugs: BTreeMap<BugStatus, usize>,
    /// Bugs of another status that have an ignored occurrence.
    partly_ignored: usize,
    /// Bugs with a link whose candidates wait for a decision.
    with_candidates: usize,
    pub proposals: usize,
    pub repairs: RepairCountJson,
    trend: Vec<TrendPoint>,
    /// Changes whenever the ledger does.
    #[schema(value_type = u64)]
    revision: Revision,
    /// The rules whose targets `fix` can give an address.
    fixable_rules: Vec<String>,
    /// Null unless the site is repaired through WordPress.
    #[schema(required)]
    wordpress: Option<WordPressJson>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Progress)]
struct ProgressJson {
    /// The pages that have been read.
    pages: usize,
    /// An estimate of the things to fix that have been found.
    things_to_fix: usize,
    /// An estimate, which grows as the sweep finds more addresses. Null while no address of the site waits.
    #[schema(required)]
    seconds_left: Option<u64>,
}

impl ProgressJson {
    fn of(watch: &ProgressWatch) -> Self {
        let figures = watch.latest();
        let seconds_left = figures.time_left.map(|left| left.as_secs());
        Self { pages: figures.pages, things_to_fix: figures.things_to_fix, seconds_left }
    }
}

/// The last sweep that went well.
#[derive(Serialize, ToSchema)]
pub(super) struct LastSweep {
    #[schema(value_type = String, format = DateTime)]
    pub started: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub ended: Timestamp,
    #[schema(value_type = SummarySchema)]
    pub summary: ReportSummary,
    pub unverified: usize,
    notices: Vec<String>,
    /// The notices less those about an outage or ignored occurrences, which the dashboard shows in other ways.
    audit_notices: Vec<String>,
}

impl LastSweep {
    fn of(record: &SweepRecord) -> Self {
        Self {
            started: record.started,
            ended: record.ended,
            summary: record.summary.clone(),
            unverified: record.unverified,
            notices: record.notices.clone(),
            audit_notices: record.audit_notices.clone(),
        }
    }
}

/// What the plugin needs to tell that this is its site, and who may decide for it.
#[derive(Serialize, ToSchema)]
struct WordPressJson {
    /// The user that repairs are written as. Null for a read-only token.
    #[schema(required)]
    user: Option<String>,
    /// The config's `[cms] api`.
    #[schema(required)]
    api: Option<String>,
}

fn modes() -> ObjectBuilder {
    one_of([Mode::Detect, Mode::Review, Mode::Heal])
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum SiteHealth {
    Unknown,
    Clean,
    Bugs,
    Failing,
}

#[derive(Serialize, ToSchema)]
pub(super) struct OutageJson {
    #[schema(value_type = String, format = DateTime)]
    since: Timestamp,
    died: usize,
    were_alive: usize,
    /// What is wrong with the site. Null if only other hosts died.
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RepairCountJson {
    pub today: usize,
    cap: usize,
    /// When the cap next makes room for a repair. Null if there was none today, or the cap is 0.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    next_room: Option<Timestamp>,
}

impl SiteJson {
    /// A ledger that cannot be read shows as this site's trouble, so that it hides no other site.
    pub(super) fn of(site: &WatchedSite, caller: &Caller) -> Self {
        let (config, counted) = (site.config(), count_ledger(site));
        let ledger_error = counted.as_ref().err().map(|error| format!("{error:#}"));
        let (counts, things, proposals, repairs) = counted.unwrap_or_default();
        let (trend, cap) = (locked(&site.trend).points.clone(), config.daemon.writes_per_day);
        let rules = site.setup().site.rules.summaries();
        let (state, open) = (site.state(), counts.by_severity.values().sum());
        let last_sweep = state.last_sweep.as_deref().map(LastSweep::of);
        let mut config_error = state.config_error.clone();
        if caller.is_confined_to_one_site() {
            config_error = config_error.and(Some(CONFIG_TROUBLE.into()));
        }
        let errors = [
            ("sweep", &state.sweep_error),
            ("heal", &state.heal_error),
            ("config", &config_error),
            ("ledger", &ledger_error),
        ];
        let troubles: BTreeMap<_, _> = errors.iter().filter_map(|&(step, why)| Some((step, why.clone()?))).collect();
        // A config that was not reloaded leaves the old one working.
        let health = if state.outage.is_some() || troubles.keys().any(|step| *step != "config") {
            SiteHealth::Failing
        } else if open > 0 {
            SiteHealth::Bugs
        } else if last_sweep.is_none() && !state.was_swept_before {
            SiteHealth::Unknown
        } else {
            SiteHealth::Clean
        };
        let wordpress = match &config.cms {
            Some(CmsConfig::WordPress(cms)) => Some(WordPressJson {
                user: (caller.access != AccessLevel::ReadOnly).then(|| cms.user.trim().into()),
                api: cms.api.as_ref().map(|api| api.0.to_string()),
            }),
            _ => None,
        };
        Self {
            name: site.name.clone(),
            url: config.url().to_string(),
            access: caller.access,
            mode: config.mode,
            schedule: config.schedule.to_string(),
            health,
            activity: state.activity.or(state.scheduler.is_sweep_requested.then_some(SiteActivity::Sweeping)),
            progress: state.progress.as_ref().map(ProgressJson::of),
            troubles,
            outage: state.outage.as_ref().map(|outage| OutageJson {
                since: outage.since,
                died: outage.died.len(),
                were_alive: outage.were_alive,
                reason: outage.reason.clone(),
            }),
            last_sweep,
            next_sweep: state.scheduler.next_sweep(&config, Timestamp::now()),
            things_to_fix: things.open,
            pages_to_fix: things.pages,
            open,
            bugs: BugStatus::value_variants().iter().map(|status| (*status, counts.of(*status))).collect(),
            partly_ignored: counts.partly_ignored,
            with_candidates: counts.with_offer,
            proposals,
            repairs: RepairCountJson { today: repairs.len(), cap, next_room: cap_lifted_at(&repairs, cap) },
            trend,
            revision: site.ledger.revision(),
            fixable_rules: rules.keys().filter(|rule| rule.checks_link_targets()).map(ToString::to_string).collect(),
            wordpress,
        }
    }
}

/// Counts the bugs, the things to fix and the open proposals, and lists when the day's repairs were made.
fn count_ledger(site: &WatchedSite) -> Result<(BugCounts, ThingCounts, usize, Vec<Timestamp>)> {
    let (counts, things) = site.index().map(|mut index| (index.counts(), index.thing_counts()))?;
    let proposals = site.ledger.guard_proposals()?.iter().filter(|proposal| proposal.closed.is_none()).count();
    Ok((counts, things, proposals, site.repairs_today()?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct SiteListJson {
    schema: u32,
    sites: Vec<SiteJson>,
}

/// Every site that the caller may see
#[utoipa::path(get, path = "/api/sites", operation_id = "listSites", responses((status = OK, body = SiteListJson)))]
pub(crate) async fn list_sites(
    State(state): State<Arc<ApiState>>,
    Extension(caller): Extension<Caller>,
) -> Json<SiteListJson> {
    let sites = caller.visible_sites(&state.sites).iter().map(|site| SiteJson::of(site, &caller)).collect();
    Json(SiteListJson { schema: SCHEMA_VERSION, sites })
}

/// One site
#[utoipa::path(get, path = "/api/sites/{site}", operation_id = "getSite", responses((status = OK, body = SiteJson)))]
pub(crate) async fn get_site(request: SiteRequest) -> Json<SiteJson> {
    Json(SiteJson::of(&request.site, &request.caller))
}

#[derive(Serialize, ToSchema)]
pub(super) struct RunPage {
    schema: u32,
    runs: Vec<RunJson>,
    #[serde(flatten)]
    position: ListPosition,
}

#[derive(Serialize, ToSchema)]
struct RunJson {
    id: u64,
    #[schema(schema_with = run_kinds)]
    kind: RunKind,
    #[schema(value_type = String, format = DateTime)]
    started: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    ended: Option<Timestamp>,
    #[schema(required)]
    outcome: Option<String>,
    #[schema(schema_with = run_statuses)]
    status: RunStatus,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    /// Whether flags kept a sweep from part of the site.
    narrowed: bool,
    /// Whether a sweep neither filed nor resolved a bug.
    uneventful: bool,
    /// Its repairs that still stand.
    repairs: usize,
}

fn run_kinds() -> ObjectBuilder {
    one_of([RunKind::Sweep, RunKind::Check, RunKind::Heal, RunKind::Undo])
}

fn run_statuses() -> ObjectBuilder {
    one_of([RunStatus::Unfinished, RunStatus::Completed, RunStatus::Interrupted, RunStatus::Failed])
}

/// Runs, newest first
#[utoipa::path(get, path = "/api/sites/{site}/runs", operation_id = "listRuns", params(Paging),
    responses((status = OK, body = RunPage)))]
pub(crate) async fn list_runs(request: SiteRequest, ApiQuery(paging): ApiQuery<Paging>) -> ApiResult<Json<RunPage>> {
    let runs: Vec<RunRecord> = request.site.ledger.runs().rev().collect::<Result<_>>()?;
    let ((runs, position), standing) = (paging.page_of(&runs), request.site.ledger.standing_repairs()?);
    let to_json = |RunRecord { id, kind, started, ended, result }| {
        let RunResult { outcome, status, failure, narrowed, uneventful } = result;
        let repairs = standing.iter().filter(|write| write.run == id).count();
        RunJson { id, kind, started, ended, outcome, status, failure, narrowed, uneventful, repairs }
    };
    Ok(Json(RunPage { schema: SCHEMA_VERSION, runs: runs.iter().cloned().map(to_json).collect(), position }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ProposalQuery {
    /// Closed ones too.
    #[serde(default)]
    all: bool,
}

/// Prevention's advice on checks to run before publishing
#[utoipa::path(get, path = "/api/sites/{site}/proposals", operation_id = "listProposals", params(ProposalQuery),
    responses((status = OK, body = ProposalListJson)))]
pub(crate) async fn list_proposals(
    request: SiteRequest,
    ApiQuery(query): ApiQuery<ProposalQuery>,
) -> ApiResult<Json<ProposalListJson>> {
    let mut proposals = request.site.ledger.guard_proposals()?;
    proposals.retain(|proposal| query.all || proposal.closed.is_none());
    Ok(Json(ProposalListJson::of(&proposals)))
}
