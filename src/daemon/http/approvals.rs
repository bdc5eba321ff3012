//! Approving diffs. An approval names the diffs that were on screen, and holds for no others.

use serde::Deserialize;
use serde_json::{Value, json};
use sitemend_heal::actions;
use sitemend_ledger::{Approval, Bug, Filter, OccurrenceSummary, Status};
use sitemend_report::{bug_causes, diff};
use sitemend_rules::findings::SCHEMA;

use super::bugs::read_filter;
use super::{About, Answer, LARGEST_PAGE, Problem, json_body};
use crate::watch::Watch;

/// The body of a request to approve. The route for one bug has its id already.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    ids: Option<Vec<u64>>,
    digest: Option<String>,
    /// Any action's body may have it.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl Shown {
    pub fn read(body: &[u8]) -> Answer<Self> {
        json_body(body, r#"{"ids": [4, 7], "digest": "…"}"#)
    }
}

/// The diffs in review that a filter chooses, with all that they would repair, and what approves them.
pub async fn preview(mut about: About) -> Answer {
    let (paging, filter) = (about.query.paging()?, read_filter(&mut about.query, &about.watch.config())?);
    let show = async move |About { watch, .. }| {
        let ids: Vec<u64> = {
            let index = watch.index()?;
            index.matching(&filter).filter(|row| row.status == Status::Review).map(|row| row.id).collect()
        };
        let mut bugs = paging.of(&ids).iter().map(|id| watch.ledger.bug(*id)).collect::<Result<Vec<_>, _>>()?;
        bugs.retain(|bug| bug.proposal_in_review().is_some());
        let repaired: Vec<_> = bugs.iter().map(|bug| (bug, repaired_by_proposal(bug, &filter.site))).collect();
        let occurrences =
            repaired.iter().flat_map(|(bug, all)| all.iter().map(|one| (bug.heading(), Status::Review, one)));
        let Approval { ids: shown, digest } = Approval::of(&bugs);
        let preview = json!({
            "schema": SCHEMA, "ids": shown, "digest": digest, "causes": bug_causes::count(occurrences),
            "diffs": bugs.iter().filter_map(describe_proposal).collect::<Vec<_>>(),
        });
        Ok(paging.describe(preview, ids.len()))
    };
    about.answer(show).await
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

pub async fn approve_one(watch: &Watch, id: u64, shown: Shown) -> Answer<Vec<Bug>> {
    let status = watch.ledger.bug(id)?.status;
    if status != Status::Review {
        return Err(Problem::refused(format!("bug {id} is {status}, so nothing was changed")));
    }
    if shown.ids.is_some_and(|ids| ids != [id]) {
        return Err(Problem::bad(format!("this route approves bug {id} alone\nFor several, use bulk/approve.")));
    }
    let digest = shown.digest.ok_or_else(|| {
        Problem::bad(format!(
            "an approval needs the digest of the diff that you saw\nGET bugs/{id} gives it. Send it as {{\"digest\": \"…\"}}."
        ))
    })?;
    approve(watch, &Filter { ids: vec![id], ..Filter::default() }, digest).await
}

/// Each of the bugs must also match `filter`.
pub async fn approve_many(watch: &Watch, filter: Filter, shown: Shown) -> Answer<Vec<Bug>> {
    let (Some(ids), Some(digest)) = (shown.ids.filter(|ids| !ids.is_empty()), shown.digest) else {
        return Err(Problem::bad(
            "say which bugs, and which diffs you saw\nGET approval takes the same filters, and gives the diffs with their \
             `ids` and `digest`. Send those two as JSON.",
        ));
    };
    if ids.len() > LARGEST_PAGE {
        return Err(Problem::bad(format!("one approval takes {LARGEST_PAGE} bugs at most")));
    }
    let unknown = {
        let index = watch.index()?;
        ids.iter().copied().find(|id| index.get(*id).is_none())
    };
    if let Some(id) = unknown {
        return Err(Problem::missing(format!("there is no bug {id}")));
    }
    approve(watch, &Filter { ids, ..filter }, digest).await
}

async fn approve(watch: &Watch, filter: &Filter, digest: String) -> Answer<Vec<Bug>> {
    actions::approve_shown(&watch.ledger, filter, &digest).await?.ok_or_else(|| {
        Problem::refused("the diffs have changed since they were shown, so nothing was approved\nLook at them again.")
    })
}
