//! Conditional requests, by which a server can say that a file has not changed.

use std::sync::atomic::Ordering;

use reqwest::Method;
use reqwest::header::{
    DATE, ETAG, HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
};
use serde::{Deserialize, Serialize};

use crate::{BodyLimit, Crawler, FetchError, HttpRequest, HttpResponse, UrlSource};

pub const NOT_MODIFIED: u16 = 304;
/// A longer validator is not kept.
const MAX_BYTES: usize = 1_000;

#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct CacheValidators {
    etag: Option<String>,
    modified: Option<String>,
}

impl CacheValidators {
    /// Takes the response's validators. A file that was changed in the second that it was sent has none, as a further
    /// change in that second would not show.
    pub fn of(response: &HttpResponse) -> Option<Self> {
        let time = |name| httpdate::parse_http_date(text(response, name)?).ok();
        let is_too_new = time(LAST_MODIFIED).zip(time(DATE)).is_some_and(|(modified, sent)| modified >= sent);
        let [etag, modified] = [ETAG, LAST_MODIFIED].map(|name| text(response, name).map(String::from));
        (!is_too_new && (etag.is_some() || modified.is_some())).then_some(Self { etag, modified })
    }

    fn add_to(&self, headers: &mut HeaderMap) {
        for (name, value) in [(IF_NONE_MATCH, &self.etag), (IF_MODIFIED_SINCE, &self.modified)] {
            if let Some(value) = value.as_deref().and_then(|value| HeaderValue::from_str(value).ok()) {
                headers.insert(name, value);
            }
        }
    }

    /// Whether a 304 is about the same file. Some servers give it for any older file, such as one that was rolled back,
    /// but its date gives that away.
    pub fn agree_with(&self, unchanged: &HttpResponse) -> bool {
        self.etag.is_some() || self.modified.as_deref() == text(unchanged, LAST_MODIFIED)
    }
}

impl Crawler {
    /// Sends a GET that may be answered with [`NOT_MODIFIED`]. Where that names no date and there is no ETag, it proves
    /// nothing, so from then on the date is asked for with HEAD.
    pub(super) async fn send_if_changed(
        &self,
        request: HttpRequest<'_>,
        known: &CacheValidators,
        source: UrlSource,
    ) -> Result<HttpResponse, FetchError> {
        let copy = || HttpRequest { method: Method::GET, headers: request.headers.clone(), body: None, ..request };
        if known.etag.is_some() || !self.omits_dates.load(Ordering::Relaxed) {
            let mut conditional = copy();
            known.add_to(&mut conditional.headers);
            let response = self.send(conditional, source).await?;
            if known.etag.is_some() || response.status != NOT_MODIFIED || response.headers.contains_key(LAST_MODIFIED) {
                return Ok(response);
            }
            self.omits_dates.store(true, Ordering::Relaxed);
        }
        let head = HttpRequest { method: Method::HEAD, body_limit: BodyLimit::Preview, ..copy() };
        match self.send(head, source).await {
            Ok(head) if head.status == 200 && known.agree_with(&head) => {
                Ok(HttpResponse::without_body(NOT_MODIFIED, head.headers))
            }
            _ => self.send(request, source).await,
        }
    }
}

fn text(response: &HttpResponse, name: HeaderName) -> Option<&str> {
    response.headers.get(name)?.to_str().ok().filter(|value| value.len() <= MAX_BYTES)
}
