//! The route that lists what needs a person: each cause once, with its candidates and its first pages.

use axum::Json;
use rustc_hash::FxHashMap;
use serde::Serialize;
use sitemend_config::Mode;
use sitemend_heal::candidates::{CandidateOffer, OfferPreview};
use sitemend_ledger::{BugStatus, DecisionNeed, OccurrenceSummary};
use sitemend_report::bug_causes::CauseCount;
use sitemend_report::schema::variants;
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::ToSchema;

use super::ApiResult;
use super::candidates::{OfferJson, find_offers};
use super::extractors::{ApiQuery, SiteRequest};
use super::filters::{ListPosition, ListQuery};
use crate::watched_site::WatchedSite;

const MAX_DECISIONS: usize = 100;
const MAX_PAGES: usize = 3;
/// A link's own text is evidence, so one cause may have an offer for each of its links.
const MAX_OFFERS: usize = 5;

#[derive(Serialize, ToSchema)]
pub(super) struct DecisionPage {
    schema: u32,
    decisions: Vec<DecisionJson>,
    #[serde(flatten)]
    position: ListPosition,
}

/// One cause, whichever statuses its bugs have.
#[derive(Serialize, ToSchema)]
#[schema(as = Decision)]
struct DecisionJson {
    rule: String,
    cause: String,
    /// The address at fault.
    #[schema(required)]
    target: Option<String>,
    /// What is wrong, without that address.
    message: String,
    /// How many bugs have this cause.
    bugs: usize,
    /// The oldest of those bugs.
    #[schema(max_items = 3)]
    pages: Vec<AffectedPageJson>,
    /// The offers with the most links, without their text.
    #[schema(max_items = 5)]
    offers: Vec<OfferJson>,
}

#[derive(Serialize, ToSchema)]
struct AffectedPageJson {
    id: u64,
    page: String,
    #[schema(schema_with = variants::<BugStatus>)]
    status: BugStatus,
    /// Why the bug is blocked or waits.
    #[schema(required)]
    reason: Option<String>,
    #[schema(required)]
    edit: Option<String>,
    excerpt: String,
}

/// The causes that need a person, the worst and widest first
///
/// Those are the ones that are blocked or have candidates, and in `detect` mode all. With `status` or `cause`, it lists
/// every cause that the filter chooses. `limit` is 100 at most.
#[utoipa::path(get, path = "/api/sites/{site}/decisions", operation_id = "listDecisions", params(ListQuery),
    responses((status = OK, body = DecisionPage)))]
pub(super) async fn list_decisions(
    SiteRequest { site, .. }: SiteRequest,
    ApiQuery(query): ApiQuery<ListQuery>,
) -> ApiResult<Json<DecisionPage>> {
    let filter = query.filter.into_filter(&site.config())?;
    let mut offers = FxHashMap::<_, Vec<CandidateOffer>>::default();
    for offer in find_offers(&site, &filter, &[])? {
        offers.entry(key_of(offer.rule.as_str(), &offer.cause)).or_default().push(offer);
    }
    let mut causes = site.index()?.causes_across_statuses(&filter);
    if filter.statuses.is_empty() && filter.cause.is_none() && site.config().mode != Mode::Detect {
        let mut needs = FxHashMap::<_, DecisionNeed>::default();
        for one in site.index()?.causes(&filter).iter().filter(|one| one.status != BugStatus::Review) {
            let need = needs.entry(key_of(&one.rule, &one.cause)).or_default();
            *need = one.need.max(*need);
        }
        causes.retain(|one| {
            let key = key_of(&one.rule, &one.cause);
            needs.get(&key).is_some_and(|need| need.is_needed()) || offers.contains_key(&key)
        });
    }
    let (causes, position) = query.paging.at_most(MAX_DECISIONS).page_of(&causes);
    let mut decisions = Vec::new();
    for cause in causes {
        let offers = offers.remove(&key_of(&cause.rule, &cause.cause)).unwrap_or_default();
        decisions.push(describe(&site, cause, &offers, &filter.site)?);
    }
    Ok(Json(DecisionPage { schema: SCHEMA_VERSION, decisions, position }))
}

fn key_of(rule: &str, cause: &str) -> (String, String) {
    (rule.into(), cause.into())
}

fn describe(site: &WatchedSite, cause: &CauseCount, offers: &[CandidateOffer], url: &str) -> ApiResult<DecisionJson> {
    let mut decision = DecisionJson {
        rule: cause.rule.clone(),
        cause: cause.cause.clone(),
        target: None,
        message: cause.cause.clone(),
        bugs: cause.ids.len(),
        pages: Vec::new(),
        offers: offers.iter().take(MAX_OFFERS).map(|offer| OfferJson::of(offer, OfferPreview::default())).collect(),
    };
    for id in cause.ids.iter().take(MAX_PAGES) {
        let bug = site.ledger.bug(*id)?;
        for (status, tracked) in bug.listed_occurrences() {
            let summary = OccurrenceSummary::of(&bug.rule, tracked, url);
            if summary.cause == cause.cause {
                (decision.target, decision.message) = (summary.cause_target, tracked.message.clone());
                decision.pages.push(AffectedPageJson {
                    id: bug.id,
                    page: bug.page.clone(),
                    status,
                    reason: bug.reason.clone(),
                    edit: bug.edit_at.clone(),
                    excerpt: tracked.excerpt.clone(),
                });
                break;
            }
        }
    }
    Ok(decision)
}
