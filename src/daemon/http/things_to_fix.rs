//! The route behind the dashboard's work list: each thing to fix once, those on the most-linked pages first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use clap::ValueEnum;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_config::heal::Lane;
use sitemend_heal::candidates::{OfferPreview, is_removable};
use sitemend_ledger::{BugFilter, BugStatus, DecisionNeed, ManualOverride, OccurrenceSummary};
use sitemend_report::bug_causes::CauseCount;
use sitemend_report::schema::variants;
use sitemend_rules::findings::SCHEMA_VERSION;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::ApiResult;
use super::candidates::{OfferJson, find_offers};
use super::extractors::{ApiQuery, SiteRequest, parse_variant};
use super::filters::{ListPosition, ListQuery, MAX_PAGE_SIZE};
use crate::watched_site::WatchedSite;
use crate::watched_site::bug_index::BugIndex;

const PAGES_BY_DEFAULT: usize = 3;
/// Each page that is listed is read from the ledger.
const MAX_PAGES_IN_ALL: usize = 3 * MAX_PAGE_SIZE;
/// A link's own text is evidence, so one cause may have an offer for each of its links.
const MAX_OFFERS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ThingGroup {
    Open,
    Decide,
    Repair,
    Ignored,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ThingOptions {
    /// `open` is all things to fix, of which `decide` need a person and `repair` do not. The default is `open`.
    #[param(schema_with = variants::<ThingGroup>)]
    group: Option<String>,
    /// How many pages to list for each.
    #[param(value_type = usize, required = false, default = 3)]
    pages: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct ThingQuery {
    #[serde(flatten)]
    list: ListQuery,
    #[serde(flatten)]
    options: ThingOptions,
}

impl IntoParams for ThingQuery {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = [ThingOptions::into_params(&location), ListQuery::into_params(&location)].concat();
        // The group stands for these.
        parameters.retain(|parameter| !matches!(&*parameter.name, "status" | "all"));
        parameters
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ThingPage {
    schema: u32,
    things: Vec<ThingJson>,
    /// How many the filter chooses in each group.
    groups: GroupSizes,
    #[serde(flatten)]
    position: ListPosition,
}

#[derive(Serialize, ToSchema)]
struct GroupSizes {
    open: usize,
    decide: usize,
    repair: usize,
    ignored: usize,
}

/// One cause, whichever statuses its bugs have within the group.
#[derive(Serialize, ToSchema)]
#[schema(as = ThingToFix)]
struct ThingJson {
    rule: String,
    cause: String,
    /// The address at fault.
    #[schema(required)]
    target: Option<String>,
    /// What is wrong, without that address.
    message: String,
    /// How many pages have it.
    page_count: usize,
    /// How many of those have each status.
    #[schema(value_type = BTreeMap<String, usize>)]
    statuses: BTreeMap<BugStatus, usize>,
    /// Whether `fix` may remove the link.
    removable: bool,
    /// Whether sitemend has any repair to try on the listed pages. Otherwise a retry is of no use.
    repairable: bool,
    /// The most-linked first.
    pages: Vec<ThingPageJson>,
    /// The offers with the most links, without their text.
    #[schema(max_items = 5)]
    offers: Vec<OfferJson>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = PageToFix)]
struct ThingPageJson {
    /// The bug's id.
    id: u64,
    page: String,
    /// How many other pages linked to it at the last sweep. Null unless it is among the 10,000 most-linked.
    #[schema(required)]
    inbound_links: Option<u32>,
    #[schema(schema_with = variants::<BugStatus>)]
    status: BugStatus,
    needs_decision: bool,
    /// Whether a person has undone its repair.
    undone: bool,
    /// Why it is not repaired, or why a person ignored it.
    #[schema(required)]
    reason: Option<String>,
    /// When the bug's wait is due to end.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    until: Option<Timestamp>,
    #[schema(required)]
    edit: Option<String>,
    excerpt: String,
}

/// One cause, with its count for each status.
struct Thing<'c>(Vec<&'c CauseCount>);

impl<'c> Thing<'c> {
    /// Joins the counts of each cause that have a wanted status. The first count of each decides the order.
    fn all_among(causes: &'c [CauseCount], is_wanted: impl Fn(BugStatus) -> bool) -> Vec<Self> {
        let (mut things, mut positions) = (Vec::<Self>::new(), FxHashMap::default());
        for one in causes.iter().filter(|one| is_wanted(one.status)) {
            let position = *positions.entry((&one.rule, &one.cause)).or_insert(things.len());
            match things.get_mut(position) {
                Some(Self(counts)) => counts.push(one),
                None => things.push(Self(vec![one])),
            }
        }
        things
    }

    fn needs_decision(&self) -> bool {
        self.0.iter().map(|one| one.need).max().unwrap_or_default().is_needed()
    }

    fn bug_ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|one| &one.ids).copied()
    }
}

/// The things to fix, each with its pages and candidates
///
/// Open ones are ordered by their most-linked page, and then by how many pages have them. Of the ignored, the latest
/// come first.
#[utoipa::path(get, path = "/api/sites/{site}/things-to-fix", operation_id = "listThingsToFix", params(ThingQuery),
    responses((status = OK, body = ThingPage)))]
pub(super) async fn list_things_to_fix(
    SiteRequest { site, .. }: SiteRequest,
    ApiQuery(ThingQuery { list, options }): ApiQuery<ThingQuery>,
) -> ApiResult<Json<ThingPage>> {
    let group = options.group.map_or(Ok(ThingGroup::Open), |group| parse_variant("group", &group))?;
    let filter = list.filter.into_filter(&site.config())?;
    let last_sweep = site.state().last_sweep.clone();
    let inbound_links = |page: &str| last_sweep.as_ref()?.inbound_links.get(page).copied();

    let index = site.index()?;
    let links_to = |index: &BugIndex, id| index.get(id).and_then(|row| inbound_links(&row.page));
    let causes = index.causes(&BugFilter { closed: true, ..filter.clone() });
    let open = Thing::all_among(&causes, BugStatus::is_open);
    let ignored = Thing::all_among(&causes, |status| status == BugStatus::Ignored);
    let decide = open.iter().filter(|thing| thing.needs_decision()).count();
    let groups = GroupSizes { open: open.len(), decide, repair: open.len() - decide, ignored: ignored.len() };
    let things = match group {
        ThingGroup::Ignored => ignored,
        ThingGroup::Open | ThingGroup::Decide | ThingGroup::Repair => {
            let mut things = open;
            things.retain(|thing| group == ThingGroup::Open || thing.needs_decision() == (group == ThingGroup::Decide));
            // No status has a say, so that a thing keeps its place while a person works on it.
            things.sort_by_cached_key(|thing| {
                let most_links = thing.bug_ids().filter_map(|id| links_to(&index, id)).max();
                (Reverse((most_links, thing.bug_ids().count())), thing.bug_ids().min(), &thing.0[0].cause)
            });
            things
        }
    };
    let (things, position) = list.paging.page_of(&things);
    let pages = options.pages.unwrap_or(PAGES_BY_DEFAULT).clamp(1, MAX_PAGES_IN_ALL / things.len().max(1));
    let first_pages = |thing: &Thing| {
        let mut ids: Vec<u64> = thing.bug_ids().collect();
        let only_repeats = |id: u64| index.get(id).is_some_and(|row| row.only_repeats(&thing.0[0].cause));
        ids.sort_by_cached_key(|id| (only_repeats(*id), Reverse(links_to(&index, *id)), *id));
        ids.truncate(pages);
        ids
    };
    let first_pages: Vec<Vec<u64>> = things.iter().map(first_pages).collect();
    let with_offers =
        things.iter().flat_map(Thing::bug_ids).filter(|id| index.get(*id).is_some_and(|row| row.has_offer));
    let with_offers = Vec::from_iter(BTreeSet::from_iter(with_offers));
    drop(index);

    let is_open = group != ThingGroup::Ignored;
    let offers =
        if is_open && !with_offers.is_empty() { find_offers(&site, &filter, &with_offers)? } else { Vec::new() };
    let mut listed = Vec::new();
    for (thing, ids) in things.iter().zip(first_pages) {
        let mut json = describe(&site, thing, &ids, &filter.site)?;
        json.pages.iter_mut().for_each(|page| page.inbound_links = inbound_links(&page.page));
        let own = offers.iter().filter(|offer| offer.rule.as_str() == json.rule && offer.cause == json.cause);
        json.offers = own.take(MAX_OFFERS).map(|offer| OfferJson::of(offer, OfferPreview::default())).collect();
        listed.push(json);
    }
    Ok(Json(ThingPage { schema: SCHEMA_VERSION, things: listed, groups, position }))
}

fn describe(site: &WatchedSite, thing: &Thing, ids: &[u64], url: &str) -> ApiResult<ThingJson> {
    let first = thing.0[0];
    let mut json = ThingJson {
        rule: first.rule.clone(),
        cause: first.cause.clone(),
        target: None,
        message: first.cause.clone(),
        page_count: thing.bug_ids().count(),
        statuses: thing.0.iter().map(|one| (one.status, one.ids.len())).collect(),
        removable: false,
        repairable: false,
        pages: Vec::new(),
        offers: Vec::new(),
    };
    for id in ids {
        let bug = site.ledger.bug(*id)?;
        let mut page = ThingPageJson {
            id: bug.id,
            page: bug.page.clone(),
            inbound_links: None,
            status: bug.status,
            needs_decision: matches!(bug.status, BugStatus::Blocked | BugStatus::Review),
            undone: false,
            reason: bug.reason.clone(),
            until: bug.until,
            edit: bug.edit_at.clone(),
            excerpt: String::new(),
        };
        for (status, tracked) in bug.listed_occurrences() {
            let summary = OccurrenceSummary::of(&bug.rule, tracked, url);
            if summary.cause != json.cause || !json.statuses.contains_key(&status) {
                continue;
            }
            let need = thing.0.iter().map(|one| one.need).max().filter(|need| *need != DecisionNeed::UnlessElsewhere);
            let only_repeats = summary.lacks_document && need.is_some();
            (page.status, page.needs_decision) = (status, summary.decision_need(status).is_needed() && !only_repeats);
            page.edit = page.edit.filter(|_| !summary.lacks_document);
            (page.excerpt, page.undone) = (tracked.excerpt.clone(), tracked.order == Some(ManualOverride::Undone));
            page.reason =
                if status.is_open() { bug.reason_about(tracked).map(String::from) } else { summary.ignore_reason };
            (json.target, json.message) = (summary.cause_target, tracked.message.clone());
            json.removable |= is_removable(&bug, tracked);
            break;
        }
        json.repairable |= bug.lane != Some(Lane::Hold);
        json.pages.push(page);
    }
    Ok(json)
}
