//! Approving diffs. An approval names the diffs that were on screen, and holds for no others.

use serde::Deserialize;
use serde_json::{Value, json};
use sitemend_heal::manual_actions;
use sitemend_ledger::{Approval, Bug, BugFilter, BugStatus, OccurrenceSummary};
use sitemend_report::{bug_causes, diff};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::bugs::read_filter;
use super::{ApiError, ApiResult, MAX_PAGE_SIZE, SiteRequest, json_body};
use crate::watched_site::WatchedSite;

/// The body of a request to approve. The route for one bug has its id already.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApprovalBody {
    ids: Option<Vec<u64>>,
    digest: Option<String>,
    /// Any action's body may have it.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl ApprovalBody {
    pub fn read(body: &[u8]) -> ApiResult<Self> {
        json_body(body, r#"{"ids": [4, 7], "digest": "…"}"#)
    }
}

/// The diffs in review that a filter chooses, with all that they would repair, and what approves them.
pub async fn preview(mut about: SiteRequest) -> ApiResult {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.site.config())?);
    let show = async move |SiteRequest { site: watch, .. }| {
        let ids: Vec<u64> = {
            let index = watch.index()?;
            index.matching(&filter).filter(|row| row.status == BugStatus::Review).map(|row| row.id).collect()
        };
        let mut bugs = paging.of(&ids).iter().map(|id| watch.ledger.bug(*id)).collect::<Result<Vec<_>, _>>()?;
        bugs.retain(|bug| bug.proposal_in_review().is_some());
        let repaired: Vec<_> = bugs.iter().map(|bug| (bug, repaired_by_proposal(bug, &filter.site))).collect();
        let occurrences =
            repaired.iter().flat_map(|(bug, all)| all.iter().map(|one| (bug.header(), BugStatus::Review, one)));
        let Approval { ids: shown, digest } = Approval::of(&bugs);
        let preview = json!({
            "schema": SCHEMA_VERSION, "ids": shown, "digest": digest, "causes": bug_causes::count(occurrences),
            "diffs": bugs.iter().filter_map(describe_proposal).collect::<Vec<_>>(),
        });
        Ok(paging.describe(preview, ids.len()))
    };
    about.run_blocking(show).await
}

fn describe_proposal(bug: &Bug) -> Option<Value> {
    let text = &bug.proposal_in_review()?.diff;
    Some(json!({ "id": bug.id, "page": bug.page, "diff": text, "lines": diff::lines(text) }))
}

/// A proposal that does not say which occurrences it repairs may repair any that is open.
fn repaired_by_proposal(bug: &Bug, site: &str) -> Vec<OccurrenceSummary> {
    let keys = bug.proposal.as_ref().map_or(&[][..], |proposal| &proposal.keys);
    let keys: rustc_hash::FxHashSet<&str> = keys.iter().map(String::as_str).collect();
    let repaired = bug.occurrences.iter().filter(|tracked| match keys.is_empty() {
        true => tracked.is_present() && !tracked.is_ignored(),
        false => keys.contains(tracked.key.as_str()),
    });
    repaired.map(|tracked| OccurrenceSummary::of(&bug.rule, tracked, site)).collect()
}

pub async fn approve_one(watch: &WatchedSite, id: u64, shown: ApprovalBody) -> ApiResult<Vec<Bug>> {
    let status = watch.ledger.bug(id)?.status;
    if status != BugStatus::Review {
        return Err(ApiError::conflict(format!("bug {id} is {status}, so nothing was changed")));
    }
    if shown.ids.is_some_and(|ids| ids != [id]) {
        return Err(ApiError::bad_request(format!(
            "this route approves bug {id} alone\nFor several, use bulk/approve."
        )));
    }
    let digest = shown.digest.ok_or_else(|| {
        ApiError::bad_request(format!(
            "an approval needs the digest of the diff that you saw\nGET bugs/{id} gives it. Send it as {{\"digest\": \"…\"}}."
        ))
    })?;
    approve(watch, &BugFilter { ids: vec![id], ..BugFilter::default() }, digest).await
}

/// Each of the bugs must also match `filter`.
pub async fn approve_many(watch: &WatchedSite, filter: BugFilter, shown: ApprovalBody) -> ApiResult<Vec<Bug>> {
    let (Some(ids), Some(digest)) = (shown.ids.filter(|ids| !ids.is_empty()), shown.digest) else {
        return Err(ApiError::bad_request(
            "say which bugs, and which diffs you saw\nGET approval takes the same filters, and gives the diffs with their \
             `ids` and `digest`. Send those two as JSON.",
        ));
    };
    if ids.len() > MAX_PAGE_SIZE {
        return Err(ApiError::bad_request(format!("one approval takes {MAX_PAGE_SIZE} bugs at most")));
    }
    let unknown = {
        let index = watch.index()?;
        ids.iter().copied().find(|id| index.get(*id).is_none())
    };
    if let Some(id) = unknown {
        return Err(ApiError::not_found(format!("there is no bug {id}")));
    }
    approve(watch, &BugFilter { ids, ..filter }, digest).await
}

async fn approve(watch: &WatchedSite, filter: &BugFilter, digest: String) -> ApiResult<Vec<Bug>> {
    manual_actions::approve_shown(&watch.ledger, filter, &digest).await?.ok_or_else(|| {
        ApiError::conflict("the diffs have changed since they were shown, so nothing was approved\nLook at them again.")
    })
}
