//! What one redirect says of itself.

use reqwest::header::{HeaderMap, HeaderName, VARY};
use url::Url;

pub(crate) const REDIRECT_BY: HeaderName = HeaderName::from_static("x-redirect-by");
/// A folder of built pages gives this name in [`REDIRECT_BY`].
pub(crate) const FOLDER_SENDER: &str = "sitemend-folder";

/// One redirect of a fetch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedirectHop {
    /// Where it leads, with the fragment that it names.
    pub to: Url,
    /// Whether the status is 301 or 308.
    pub is_permanent: bool,
    /// Whether it says that a reader of another language or country may be sent elsewhere.
    pub varies_by_language: bool,
    pub variance: ReaderVariance,
    pub sender: RedirectSender,
}

/// What else about the reader an answer depends on, by its `Vary` header. Many servers say so of every answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReaderVariance {
    by_login: bool,
    by_browser: bool,
}

impl ReaderVariance {
    pub fn of(headers: &HeaderMap) -> Self {
        let has = |wanted: [&str; 3]| varied_names(headers).any(|name| wanted.contains(&name.as_str()));
        Self {
            by_login: has(["cookie", "authorization", "*"]),
            by_browser: has(["user-agent", "sec-ch-ua-mobile", "*"]),
        }
    }

    /// Whether this depends on something that `other` does not.
    pub fn exceeds(self, other: Self) -> bool {
        self.by_login && !other.by_login || self.by_browser && !other.by_browser
    }
}

fn varied_names(headers: &HeaderMap) -> impl Iterator<Item = String> {
    let values = headers.get_all(VARY).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|names| names.split(',')).map(|name| name.trim().to_ascii_lowercase())
}

/// What made a redirect, by its `X-Redirect-By` header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectSender {
    Unnamed,
    WordPress,
    /// A folder of built pages leads each spelling of a file's address to one of them. Its real host may not.
    Folder,
    Other,
}

impl RedirectHop {
    pub(crate) fn of(status: u16, headers: &HeaderMap, to: Url) -> Self {
        let varies_by_language =
            varied_names(headers).any(|name| name == "accept-language" || name.contains("country"));
        let sender = match headers.get(REDIRECT_BY) {
            None => RedirectSender::Unnamed,
            Some(name) if name.as_bytes().eq_ignore_ascii_case(b"wordpress") => RedirectSender::WordPress,
            Some(name) if name == FOLDER_SENDER => RedirectSender::Folder,
            Some(_) => RedirectSender::Other,
        };
        Self {
            to,
            is_permanent: matches!(status, 301 | 308),
            varies_by_language,
            variance: ReaderVariance::of(headers),
            sender,
        }
    }
}
