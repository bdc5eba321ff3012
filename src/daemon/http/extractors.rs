//! Reads the parts of a request into types: the site that its path names, its query, and its JSON body.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::Uri;
use axum::http::request::Parts;
use clap::ValueEnum;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use sitemend_base::wording::nearest;
use sitemend_config::blocking_task::run_blocking_async;
use sitemend_report::schema::variant_names;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::caller::Caller;
use super::{ApiError, ApiResult, ApiState, SEE_DESCRIPTION};
use crate::watched_site::WatchedSite;

/// Every parameter that a route's path may have.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Path)]
pub(super) struct PathParameters {
    /// The name of its config, less `.toml`.
    #[param(required = true)]
    pub site: String,
    /// The number of a bug, a change or a piece of advice.
    #[param(required = true, value_type = u64)]
    id: String,
    /// What to do.
    #[param(required = true, value_type = BugAction, inline)]
    pub action: String,
}

#[derive(Clone, Copy, PartialEq, Eq, ToSchema, ValueEnum)]
#[schema(rename_all = "lowercase")]
pub(super) enum BugAction {
    Approve,
    Ignore,
    Retry,
    Undo,
}

/// A request about one site that its caller may see.
pub(super) struct SiteRequest {
    pub site: Arc<WatchedSite>,
    pub path: PathParameters,
    pub caller: Caller,
}

impl FromRequestParts<Arc<ApiState>> for SiteRequest {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<ApiState>) -> ApiResult<Self> {
        let Path(path) =
            Path::<PathParameters>::from_request_parts(parts, state).await.map_err(ApiError::bad_request)?;
        let Extension(caller) =
            Extension::<Caller>::from_request_parts(parts, state).await.map_err(anyhow::Error::new)?;
        let Some(site) = state.sites.get(&path.site).filter(|site| caller.may_see(&site.name)) else {
            let error = ApiError::not_found(format!("there is no site `{}`", path.site));
            return Err(error.help("Its name is its config's, less .toml. See /api/sites."));
        };
        Ok(Self { site, path, caller })
    }
}

impl SiteRequest {
    /// Runs `work` on a thread where the ledger may block, and where a write is finished even if the caller hangs up.
    pub(super) async fn run_blocking<T: Send + 'static>(
        self,
        work: impl AsyncFnOnce(Self) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        run_blocking_async(move || async move { Ok(work(self).await) }).await?
    }

    pub(super) fn id(&self) -> ApiResult<u64> {
        self.path.id.parse().map_err(|_| ApiError::bad_request("an id is a number"))
    }

    /// Gives the path's id, if the site has such a bug.
    pub(super) fn bug_id(&self) -> ApiResult<u64> {
        let id = self.id()?;
        self.site.index()?.get(id).map(|row| row.id).ok_or_else(|| ApiError::not_found(format!("there is no bug {id}")))
    }
}

/// A query with the parameters that `T` declares. Any other is refused, as a misspelt filter would choose every bug.
///
/// `Query<T>` alone would refuse a parameter that is given twice, and a flag without a value.
pub(super) struct ApiQuery<T>(pub T);

impl<T: DeserializeOwned + IntoParams> ApiQuery<T> {
    pub(super) fn parse(uri: &Uri) -> ApiResult<T> {
        let Query(mut pairs) = Query::<Vec<(String, String)>>::try_from_uri(uri).map_err(ApiError::bad_request)?;
        let mut fields = Map::new();
        for Parameter { name, schema, .. } in T::into_params(|| None) {
            let values: Vec<_> = pairs.extract_if(.., |(given, _)| *given == name).map(|(_, value)| value).collect();
            let Some(last) = values.last() else { continue };
            let refuse = |expected| ApiError::bad_request(format!("`{name}` is {expected}"));
            let value = match json!(schema)["type"].as_str() {
                Some("array") => json!(values),
                Some("integer") => json!(last.parse::<usize>().map_err(|_| refuse("a whole number"))?),
                Some("boolean") => match last.to_ascii_lowercase().as_str() {
                    "" | "true" | "1" => json!(true),
                    "false" | "0" => json!(false),
                    _ => return Err(refuse("true or false")),
                },
                _ => json!(last),
            };
            fields.insert(name, value);
        }
        if let Some((name, _)) = pairs.first() {
            let usual = ["all", "cause", "key", "lane", "limit", "offset", "page", "rule", "status", "target"];
            let near = nearest(name, usual).filter(|near| near != name);
            let help = near.map_or(SEE_DESCRIPTION.into(), |near| format!("Did you mean `{near}`?"));
            return Err(ApiError::bad_request(format!("this route has no parameter `{name}`")).help(help));
        }
        serde_json::from_value(Value::Object(fields)).map_err(ApiError::bad_request)
    }
}

impl<T: DeserializeOwned + IntoParams, S: Sync> FromRequestParts<S> for ApiQuery<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Self::parse(&parts.uri).map(Self)
    }
}

/// The query of a route that has no parameters.
#[derive(Deserialize)]
pub(super) struct NoQuery {}

impl IntoParams for NoQuery {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Vec::new()
    }
}

/// Parses one of an enum's names, in any case. `what` is for the error.
pub(crate) fn parse_variant<T: ValueEnum>(what: &str, given: &str) -> ApiResult<T> {
    T::from_str(given, true).map_err(|_| {
        let help = format!("It is one of: {}.", variant_names::<T>().join(", "));
        ApiError::bad_request(format!("there is no {what} `{given}`")).help(help)
    })
}

/// Parses a body as JSON in UTF-8, whatever its content type says: `curl -d` sends that of a form. An empty body
/// counts as an empty object.
pub(crate) fn json_body<T: DeserializeOwned>(body: &[u8], example: &str) -> ApiResult<T> {
    let refuse = |why: &dyn std::fmt::Display| {
        ApiError::bad_request(format!("the body is not understood: {why}")).help(format!("Send JSON like {example}"))
    };
    let text = str::from_utf8(body).map_err(|_| refuse(&"it is not UTF-8"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).map_err(|error| refuse(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, Deserialize, IntoParams, PartialEq)]
    #[serde(default)]
    #[into_params(parameter_in = Query)]
    struct SampleQuery {
        rule: Vec<String>,
        q: Option<String>,
        all: bool,
        limit: usize,
    }

    fn parse(query: &str) -> ApiResult<SampleQuery> {
        ApiQuery::parse(&format!("/?{query}").parse().unwrap())
    }

    #[test]
    fn a_list_takes_every_value_and_any_other_parameter_the_last() {
        let expected = SampleQuery { rule: vec!["a".into(), "b".into()], q: Some("é c".into()), all: true, limit: 2 };
        assert_eq!(parse("rule=a&q=x&limit=1&rule=b&q=%C3%A9+c&all&limit=2").unwrap(), expected);
        assert_eq!(parse("all=FALSE").unwrap(), SampleQuery::default());
    }

    #[test]
    fn a_wrong_value_or_an_unknown_parameter_is_refused() {
        for query in ["all=maybe", "limit=-1", "rules=a"] {
            assert!(parse(query).is_err(), "{query}");
        }
    }

    #[test]
    fn a_json_body_is_strict_utf8() {
        assert_eq!(json_body::<String>("\u{feff}\"café\"".as_bytes(), "").unwrap(), "café");
        assert!(json_body::<String>(b"\"caf\xe9\"", "").is_err());
    }
}
