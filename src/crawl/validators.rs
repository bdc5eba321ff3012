//! What lets a server say that nothing has changed.

use reqwest::header::{
    DATE, ETAG, HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
};
use serde::{Deserialize, Serialize};

use super::Reply;

const MAX_BYTES: usize = 1_000;

#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct Validators {
    etag: Option<String>,
    modified: Option<String>,
}

impl Validators {
    /// None for a file that was changed in the second that it was sent: a further change in it would not show.
    pub fn of(reply: &Reply) -> Option<Self> {
        let time = |name| httpdate::parse_http_date(text(reply, name)?).ok();
        let is_too_new = time(LAST_MODIFIED).zip(time(DATE)).is_some_and(|(modified, sent)| modified >= sent);
        let [etag, modified] = [ETAG, LAST_MODIFIED].map(|name| text(reply, name).map(String::from));
        (!is_too_new && (etag.is_some() || modified.is_some())).then_some(Self { etag, modified })
    }

    pub fn add_to(&self, headers: &mut HeaderMap) {
        for (name, value) in [(IF_NONE_MATCH, &self.etag), (IF_MODIFIED_SINCE, &self.modified)] {
            if let Some(value) = value.as_deref().and_then(|value| HeaderValue::from_str(value).ok()) {
                headers.insert(name, value);
            }
        }
    }

    /// Some servers answer 304 for any older file, such as one that was rolled back. Its date gives it away.
    pub fn agree_with(&self, unchanged: &Reply) -> bool {
        let dates = self.modified.as_deref().zip(text(unchanged, LAST_MODIFIED));
        self.etag.is_some() || dates.is_none_or(|(known, told)| known == told)
    }
}

fn text(reply: &Reply, name: HeaderName) -> Option<&str> {
    reply.headers.get(name)?.to_str().ok().filter(|value| value.len() <= MAX_BYTES)
}
