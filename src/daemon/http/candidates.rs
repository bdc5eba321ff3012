//! The routes that show the candidates for links, and accept one. An acceptance names the address that was shown.

use std::time::{Duration, Instant};

use axum::Json;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sitemend_heal::HealRequest;
use sitemend_heal::candidates::{self, CandidateOffer, LinkChoice, OfferDecision, OfferPreview};
use sitemend_ledger::BugFilter;
use sitemend_report::accept_report::AcceptReportJson;
use sitemend_report::bug_json::CandidateJson;
use sitemend_rules::findings::SCHEMA_VERSION;
use sitemend_rules::suggestions::{Candidate, CandidateKind};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::actions::finish_action;
use super::extractors::{ApiQuery, SiteRequest, json_body};
use super::filters::{FilterQuery, ListPosition, ListQuery, MAX_PAGE_SIZE, parse_address};
use super::{ApiError, ApiResult};
use crate::watched_site::WatchedSite;

/// With their text, so many offers are given at a time. Each costs the site up to four requests.
const MAX_OFFERS_WITH_TEXT: usize = 20;
/// After this time, the rest of the offers go without their text.
const TIME_FOR_TEXT: Duration = Duration::from_secs(15);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfferOptions {
    /// Only this bug's.
    #[param(value_type = u64, required = false)]
    id: Option<u64>,
    /// Whether to read the link's sentence and the candidates' first words from the site. `limit` is then 20 at most.
    #[param(value_type = bool, required = false, default = true)]
    text: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct OfferQuery {
    #[serde(flatten)]
    list: ListQuery,
    #[serde(flatten)]
    options: OfferOptions,
}

impl IntoParams for OfferQuery {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        [ListQuery::into_params(&location), OfferOptions::into_params(&location)].concat()
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct OfferPage {
    schema: u32,
    offers: Vec<OfferJson>,
    #[serde(flatten)]
    position: ListPosition,
}

/// The links of one cause that have the same candidates.
#[derive(Serialize, ToSchema)]
#[schema(as = Offer)]
pub(super) struct OfferJson {
    rule: String,
    cause: String,
    target: String,
    /// How many bugs have such a link.
    bugs: usize,
    /// The oldest of those bugs.
    #[schema(max_items = 1000)]
    ids: Vec<u64>,
    /// The page of the first link.
    page: String,
    /// The key of the first link.
    key: String,
    /// The first link's sentence. Null if it was not read.
    #[schema(required)]
    sentence: Option<SentenceJson>,
    #[schema(max_items = 3)]
    candidates: Vec<OfferedCandidateJson>,
    /// Why the links had better be removed.
    #[schema(required)]
    removal: Option<String>,
    /// Whether `fix` may remove the links. It never removes an embedded file, or a link to a missing fragment.
    removable: bool,
}

#[derive(Serialize, ToSchema)]
struct SentenceJson {
    before: String,
    link: String,
    after: String,
}

#[derive(Serialize, ToSchema)]
struct OfferedCandidateJson {
    #[serde(flatten)]
    candidate: CandidateJson,
    proven: bool,
    /// Whether it is an archive's copy, which is accepted only with `ids`.
    archived: bool,
    /// Null for a file, a page on another host, and a page that was not read.
    #[schema(required)]
    first_words: Option<String>,
}

impl OfferJson {
    pub(super) fn of(offer: &CandidateOffer, preview: OfferPreview) -> Self {
        let candidate = |(index, one): (usize, &Candidate)| OfferedCandidateJson {
            candidate: CandidateJson::of(one),
            proven: one.kind == CandidateKind::Proven,
            archived: one.kind == CandidateKind::Archived,
            first_words: preview.first_words(index).map(String::from),
        };
        let (ids, first) = (offer.bug_ids(), &offer.links[0]);
        Self {
            rule: offer.rule.to_string(),
            cause: offer.cause.clone(),
            target: offer.target.clone(),
            bugs: ids.len(),
            ids: ids.into_iter().take(MAX_PAGE_SIZE).collect(),
            page: first.page.clone(),
            key: first.key.clone(),
            candidates: offer.suggestions.candidates.iter().enumerate().map(candidate).collect(),
            sentence: preview.sentence.map(|one| SentenceJson { before: one.before, link: one.link, after: one.after }),
            removal: offer.suggestions.removal.clone(),
            removable: offer.is_removable,
        }
    }
}

/// Groups the links that the filter chooses, of the bugs with these ids if there are any.
pub(super) fn find_offers(site: &WatchedSite, filter: &BugFilter, ids: &[u64]) -> ApiResult<Vec<CandidateOffer>> {
    let index = site.index()?;
    if let Some(id) = ids.iter().find(|id| index.get(**id).is_none()) {
        return Err(ApiError::not_found(format!("there is no bug {id}")));
    }
    let candidates = match ids {
        [] => index.matching(filter).filter(|row| row.has_offer).map(|row| row.id).collect(),
        ids => ids.to_vec(),
    };
    drop(index);
    let bugs = site.ledger.list(&BugFilter { candidates: Some(candidates), ..filter.clone() })?;
    Ok(CandidateOffer::group(&bugs, filter))
}

/// The links that have candidates, by cause
///
/// The link's sentence and each candidate's first words are read from the site for this request.
///
/// Those texts are `null` where that fails, and an answer has 20 offers at most. With `text=false` nothing is read, and
/// the usual limit holds.
#[utoipa::path(get, path = "/api/sites/{site}/candidates", operation_id = "listCandidates", params(OfferQuery),
    responses((status = OK, body = OfferPage)))]
pub(super) async fn list_candidates(
    request: SiteRequest,
    ApiQuery(OfferQuery { list, options }): ApiQuery<OfferQuery>,
) -> ApiResult<Json<OfferPage>> {
    let (filter, wants_text) = (list.filter.into_filter(&request.site.config())?, options.text.unwrap_or(true));
    let paging = if wants_text { list.paging.at_most(MAX_OFFERS_WITH_TEXT) } else { list.paging };
    let read = async move |request: SiteRequest| {
        let found = find_offers(&request.site, &filter, options.id.as_slice())?;
        let (found, position) = paging.page_of(&found);
        let site = if wants_text && !found.is_empty() { request.site.recent_site().await.ok() } else { None };
        let (started, mut offers) = (Instant::now(), Vec::new());
        for offer in found {
            let preview = match &site {
                Some(site) if started.elapsed() < TIME_FOR_TEXT => OfferPreview::read(site, offer).await,
                _ => OfferPreview::default(),
            };
            offers.push(OfferJson::of(offer, preview));
        }
        Ok(Json(OfferPage { schema: SCHEMA_VERSION, offers, position }))
    };
    request.run_blocking(read).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AcceptBody {
    /// The candidate, as `candidates` gave it.
    url: String,
    /// Only these bugs.
    #[serde(default)]
    #[schema(max_items = 1000)]
    ids: Vec<u64>,
    #[serde(default)]
    dry_run: bool,
}

/// Write a candidate to the links that a filter chooses and that have it
///
/// It needs `ids`, a filter that is not blank, or `all=true`. 409 if no such link has that candidate any more.
///
/// An archive's copy needs `ids`. To remove a link that is `removable`, use `fix`.
#[utoipa::path(post, path = "/api/sites/{site}/accept", operation_id = "acceptCandidate", security(("token" = [])),
    params(FilterQuery), request_body = AcceptBody, responses((status = OK, body = AcceptReportJson)))]
pub(super) async fn accept_candidate(
    request: SiteRequest,
    ApiQuery(query): ApiQuery<FilterQuery>,
    body: Bytes,
) -> ApiResult<Json<AcceptReportJson>> {
    let AcceptBody { url, ids, dry_run } = json_body(&body, r#"{"url": "/new", "ids": [4, 7]}"#)?;
    let config = request.site.config();
    // A candidate need not be on the web: a slip may have lost its `mailto:`.
    let shown = url.parse::<url::Url>().or_else(|_| parse_address(&url, "url", &config))?;
    let filter = query.into_filter(&config)?;
    if ids.is_empty() && !filter.has_criteria() && !filter.closed {
        let error = ApiError::bad_request("say which links");
        return Err(error.help("Give `ids`, a filter such as ?target=, or ?all=true."));
    }
    if ids.len() > MAX_PAGE_SIZE {
        return Err(ApiError::bad_request(format!("one acceptance takes {MAX_PAGE_SIZE} ids at most")));
    }
    let act = async move |request: SiteRequest| {
        let watched = &request.site;
        let mut offers = find_offers(watched, &filter, &ids)?;
        offers.retain(|offer| offer.suggestions.candidates.iter().any(|one| one.url == shown));
        if offers.is_empty() {
            let error = ApiError::conflict("no such link has that candidate now, so nothing was accepted");
            return Err(error.help("Look at the candidates again."));
        }
        if ids.is_empty() && offers.iter().any(|offer| offer.is_archived(&shown)) {
            return Err(ApiError::bad_request("an archive's copy is accepted only for bugs that `ids` names"));
        }
        let accept = |offer| OfferDecision::new(offer, LinkChoice::Accept(shown.clone()));
        let decisions: Vec<_> = offers.iter().map(accept).collect();
        let site = watched.recent_site().await.map_err(ApiError::conflict)?;
        let heal = HealRequest { dry_run, ..sitemend_mcp::heal_request() };
        let accepted = candidates::carry_out(&site, &watched.ledger, &decisions, heal, watched.stop.clone()).await;
        finish_action(&request, "accept", false)?;
        Ok(Json(AcceptReportJson::of(&accepted.map_err(ApiError::conflict)?)))
    };
    request.run_blocking(act).await
}
