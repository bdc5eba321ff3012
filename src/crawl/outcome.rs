//! The results of a fetch: a response, or why the address is dead, unverified or skipped.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use sitemend_base::mistyped_address::{self, is_local_file, is_mistyped};
use url::Url;

use crate::redirect_hop::RedirectHop;
use crate::site_cookies::SiteCookies;

/// One response, to one request.
#[derive(Clone, Debug)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: HeaderMap,
    /// The decompressed body. Unless `is_whole`, this is only its start.
    pub body: Bytes,
    pub is_whole: bool,
}

impl HttpResponse {
    pub fn without_body(status: u16, headers: HeaderMap) -> Self {
        Self { status, headers, body: Bytes::new(), is_whole: false }
    }

    pub fn content_type(&self) -> Option<&str> {
        self.headers.get_all(CONTENT_TYPE).iter().next_back()?.to_str().ok().filter(|value| !value.trim().is_empty())
    }

    fn has_type(&self, wanted: &str) -> bool {
        let essence = self.content_type().and_then(|value| value.split([';', ',']).next());
        essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(wanted))
    }

    /// Whether a browser would show this as a page. With no type given, it looks at the first bytes.
    pub fn is_html(&self) -> bool {
        let is_download =
            self.headers.get("content-disposition").is_some_and(|v| v.as_bytes().starts_with(b"attachment"));
        if is_download || matches!(self.status, 204 | 205) {
            return false;
        }
        if self.content_type().is_some() {
            return self.has_type("text/html") || self.has_type("application/xhtml+xml");
        }
        self.starts_with(&["<!doctype html", "<html", "<head", "<body", "<title", "<!--"])
    }

    /// Whether the body itself is a page. A script or a picture is often labelled as one, and works all the same.
    pub fn has_html_body(&self) -> bool {
        let tags = ["<!doctype html", "<html", "<head", "<body", "<title", "<meta", "<script", "<div", "<h1", "<p>"];
        let is_after_preamble =
            regex::bytes::regex!(r"(?is-u)\A\s*(<\?xml.*?>\s*|<!--.*?-->\s*)+<(!doctype html|html)");
        self.is_html() && (self.starts_with(&tags) || is_after_preamble.is_match(&self.body))
    }

    fn starts_with(&self, tags: &[&str]) -> bool {
        let start = self.body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&self.body).trim_ascii_start();
        tags.iter().any(|tag| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes())))
    }

    pub fn is_css(&self) -> bool {
        self.has_type("text/css")
    }
}

/// The verdict on an address, and where its redirects ended.
#[derive(Debug)]
pub struct FetchOutcome {
    /// Where the redirects ended. It has a fragment only if a redirect gave it one.
    pub url: Url,
    /// Whether the address asked for answered with a permanent redirect.
    pub has_moved: bool,
    /// The redirects that were followed, in their order.
    pub redirects: Vec<RedirectHop>,
    /// The site's cookies, with those that this fetch was given.
    pub cookies: SiteCookies,
    /// The names of the cookies that the redirects set.
    pub redirect_cookies: Vec<String>,
    /// The start of the page that came with a 404, if a page was asked for.
    pub error_page: Option<Box<HttpResponse>>,
    pub result: Result<HttpResponse, FetchError>,
}

/// Why an address was not found alive.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Dead(#[from] DeadReason),
    #[error(transparent)]
    Unverified(#[from] UnverifiedReason),
    #[error(transparent)]
    Skipped(#[from] SkipReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeadReason {
    #[error("{}", status_line(*.0))]
    Status(u16),
    #[error("the domain does not exist")]
    Domain,
    #[error("{}", mistyped_address::REASON)]
    Mistyped,
    #[error("{}", mistyped_address::LOCAL_FILE_REASON)]
    LocalFile,
}

impl DeadReason {
    /// Returns why the address is dead whatever any server says, if it is.
    pub fn of_address(url: &Url) -> Option<Self> {
        is_mistyped(url).then(|| if is_local_file(url) { Self::LocalFile } else { Self::Mistyped })
    }

    pub fn status(self) -> Option<u16> {
        if let Self::Status(status) = self { Some(status) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnverifiedReason {
    #[error("{}", status_line(*.0))]
    Status(u16),
    #[error("{}, and asks to wait {}", status_line(*.0), humantime::format_duration(*.1))]
    RetryAfter(u16, Duration),
    #[error("a bot challenge ({})", status_line(*.0))]
    Challenge(u16),
    #[error("not asked: the host keeps answering 429 or 503")]
    KeepsThrottling,
    #[error("not asked: the host keeps timing out")]
    KeepsTimingOut,
    #[error("redirects without end")]
    RedirectLoop,
    #[error("no whole answer in {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("{0}")]
    Connection(Box<str>),
    #[error("TLS failed: {0}")]
    Tls(Box<str>),
    #[error("the name does not resolve from here")]
    Unresolved,
    #[error("not asked: a private address (`[crawl] allow-private = true` permits it)")]
    PrivateAddress,
    #[error("not read: larger than {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("{0}")]
    ProbablyGone(GoneSign),
    #[error("{0}")]
    Other(Box<str>),
}

/// Why another host's page seems to be gone, although its address answers 200.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GoneSign {
    #[error("a parked domain")]
    Parked,
    #[error("a deep link that ends at the home page")]
    HomePage,
    #[error("a soft 404 (a made-up address beside it gets the same page)")]
    Soft404,
}

impl UnverifiedReason {
    /// Returns the status, if it says that the page is broken. A 503 that names a time is maintenance or a rate limit.
    pub fn server_error(&self) -> Option<u16> {
        if let Self::Status(status @ 500..600) = self { Some(*status) } else { None }
    }

    /// Whether the host is turning this crawler away, as opposed to failing for everyone.
    pub fn is_refusal(&self) -> bool {
        use UnverifiedReason::{Challenge, KeepsThrottling, RetryAfter, Status};
        matches!(self, Status(401 | 403 | 429) | RetryAfter(429, _) | Challenge(_) | KeepsThrottling)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("robots.txt disallows it")]
    Robots,
    #[error("`[crawl] exclude` names it")]
    Excluded,
    #[error("links to other hosts are not checked")]
    External,
    #[error("its `[[host]]` is set to skip")]
    Host,
    #[error("`[crawl] remap` has another address answer for it")]
    Remapped,
    #[error("requesting it could act or pay")]
    SideEffect,
    #[error("it belongs to the CDN, and works only in a browser")]
    Infrastructure,
    #[error("the CMS generated the link, and others like it were checked")]
    NotSampled,
    #[error("the crawl ended before it")]
    Unvisited,
}

/// Formats a status as in "404 Not Found".
pub fn status_line(status: u16) -> String {
    match reqwest::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()) {
        Some(reason) => format!("{status} {reason}"),
        None => format!("status {status}"),
    }
}
