//! The query parameters that choose bugs and occurrences, and those that page through a list.

use serde::{Deserialize, Serialize};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_config::Config;
use sitemend_config::heal::Lane;
use sitemend_ledger::BugFilter;
use sitemend_report::schema::variants;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::extractors::parse_variant;
use super::{ApiError, ApiResult};

pub(crate) const MAX_PAGE_SIZE: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub(super) struct FilterQuery {
    /// Statuses, with commas between.
    status: Vec<String>,
    /// Slugs, with commas between.
    rule: Vec<String>,
    /// A pattern such as /blog/**.
    page: Vec<String>,
    /// A linked address or path.
    target: Option<String>,
    #[param(schema_with = variants::<Lane>)]
    lane: Option<String>,
    /// Exactly as `causes` gives it.
    cause: Option<String>,
    /// An occurrence's key.
    key: Option<String>,
    /// Words in an occurrence's page, rule, cause, matched text or reason for being ignored, or a bug's id.
    q: Option<String>,
    /// Closed ones too.
    all: bool,
}

impl FilterQuery {
    pub(crate) fn into_filter(self, config: &Config) -> ApiResult<BugFilter> {
        if self.page.iter().any(|page| page.parse::<u64>().is_ok()) {
            let error = ApiError::bad_request("`page` is a pattern such as /blog/**");
            return Err(error.help("For paging, use `limit` and `offset`."));
        }
        if self.page.iter().any(|page| page.trim().is_empty()) {
            let error = ApiError::bad_request("`page` is blank");
            return Err(error.help("Say which bugs with a pattern such as /blog/**."));
        }
        Ok(BugFilter {
            rules: items(&self.rule).map(str::parse).collect::<Result<_, _>>().map_err(ApiError::bad_request)?,
            pages: UrlPatterns::new(self.page).map_err(ApiError::bad_request)?,
            statuses: items(&self.status).map(|status| parse_variant("status", status)).collect::<ApiResult<_>>()?,
            lane: items(self.lane.as_slice()).last().map(|lane| parse_variant("lane", lane)).transpose()?,
            target: self.target.map(|target| parse_address(&target, "target", config)).transpose()?,
            cause: self.cause,
            key: self.key,
            words: BugFilter::words_of(&self.q.unwrap_or_default()),
            closed: self.all,
            site: config.url().to_string(),
            ..BugFilter::default()
        })
    }
}

fn items(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| list.split(',')).map(str::trim)
}

pub(super) fn parse_address(text: &str, name: &str, config: &Config) -> ApiResult<url::Url> {
    config.parse_address(text.trim(), &format!("`{name}`")).map_err(ApiError::bad_request)
}

/// Only those filters that choose among one bug's occurrences.
#[derive(Deserialize)]
pub(super) struct OccurrenceQuery(pub FilterQuery);

impl IntoParams for OccurrenceQuery {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = FilterQuery::into_params(location);
        parameters.retain(|parameter| matches!(&*parameter.name, "target" | "cause" | "key"));
        parameters
    }
}

/// The filters and the paging together.
#[derive(Deserialize)]
pub(super) struct ListQuery {
    #[serde(flatten)]
    pub filter: FilterQuery,
    #[serde(flatten)]
    pub paging: Paging,
}

impl IntoParams for ListQuery {
    fn into_params(location: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        [FilterQuery::into_params(&location), Paging::into_params(&location)].concat()
    }
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// At most 1000.
    #[param(default = 100)]
    limit: Option<usize>,
    /// How many to pass over.
    #[param(default = 0)]
    offset: Option<usize>,
}

/// Where a page stands in the whole list.
#[derive(Serialize, ToSchema)]
pub(super) struct ListPosition {
    total: usize,
    offset: usize,
    /// The offset of the next page.
    #[schema(required)]
    next: Option<usize>,
}

impl Paging {
    pub(super) fn at_most(self, most: usize) -> Self {
        Self { limit: Some(self.limit.unwrap_or(most).min(most)), ..self }
    }

    pub(super) fn page_of<T>(self, all: &[T]) -> (&[T], ListPosition) {
        let (offset, limit) = (self.offset.unwrap_or(0), self.limit.unwrap_or(100).min(MAX_PAGE_SIZE));
        let rest = all.get(offset..).unwrap_or_default();
        let next = (0 < limit && limit < rest.len()).then(|| offset + limit);
        (&rest[..rest.len().min(limit)], ListPosition { total: all.len(), offset, next })
    }
}
