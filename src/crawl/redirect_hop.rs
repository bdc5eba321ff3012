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
    /// Whether it says that a reader of another language may be sent elsewhere.
    pub varies_by_language: bool,
    pub sender: RedirectSender,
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
        let vary = headers.get_all(VARY).iter().filter_map(|value| value.to_str().ok());
        let varies_by_language =
            vary.flat_map(|names| names.split(',')).any(|name| name.trim().eq_ignore_ascii_case("accept-language"));
        let sender = match headers.get(REDIRECT_BY) {
            None => RedirectSender::Unnamed,
            Some(name) if name.as_bytes().eq_ignore_ascii_case(b"wordpress") => RedirectSender::WordPress,
            Some(name) if name == FOLDER_SENDER => RedirectSender::Folder,
            Some(_) => RedirectSender::Other,
        };
        Self { to, is_permanent: matches!(status, 301 | 308), varies_by_language, sender }
    }
}
