//! Why a journey stopped.
//!
//! A journey that fails is a `reader-error` on its start page. It is tried twice first, unless it has sent a `POST`. A
//! journey is unverified, and files nothing, when Chrome is missing or crashes, the site does not answer, the start
//! page answers 401 or 403, a page answers 429, or the page where it stopped lacked a script, data or a WebSocket that
//! a reader would have had.

use reqwest::StatusCode;
use sitemend_browser::{NotActionable, RenderError};
use sitemend_page::element_fingerprint::ElementNotFound;
use sitemend_rules::findings::JourneyFailureKind;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum JourneyFailure {
    /// The selector matches nothing. This holds what came of the search by fingerprint, if there was one.
    #[error("not found: the selector matches nothing{}", with_search_result(*.0))]
    NotFound(Option<ElementNotFound>),
    /// The selector matches this many elements.
    #[error("ambiguous: the selector matches {}{}", sitemend_base::wording::count(*.0, "element"), with_search_result(*.1))]
    Ambiguous(usize, Option<ElementNotFound>),
    #[error("timed out: {0}")]
    TimedOut(&'static str),
    #[error("detached: the page keeps replacing the element")]
    Detached,
    #[error("the page answers {0}")]
    Status(StatusCode),
    /// `reader-error` says this of the page.
    #[error("{0}")]
    Broken(String),
    #[error("the page still asks for the password")]
    NotLoggedIn,
    /// sitemend, or the site's guard against crawlers, stood in the way.
    #[error("{0}")]
    Blocked(String),
    #[error(transparent)]
    Browser(#[from] RenderError),
}

fn with_search_result(lost: Option<ElementNotFound>) -> String {
    lost.map(|lost| format!(", and {lost}")).unwrap_or_default()
}

impl JourneyFailure {
    /// Returns `None` if the failure proves nothing about the site.
    pub(super) fn kind(&self) -> Option<JourneyFailureKind> {
        Some(match self {
            Self::NotFound(_) => JourneyFailureKind::NotFound,
            Self::Ambiguous(..) => JourneyFailureKind::Ambiguous,
            Self::TimedOut(_) => JourneyFailureKind::TimedOut,
            Self::Detached => JourneyFailureKind::Detached,
            Self::Status(_) | Self::Broken(_) => JourneyFailureKind::BrokenPage,
            Self::NotLoggedIn => JourneyFailureKind::NotLoggedIn,
            Self::Blocked(_) | Self::Browser(_) => return None,
        })
    }

    /// Whether the step is tried again while it has time. A call into the page fails when the page is replaced.
    pub(crate) fn is_retryable(&self) -> bool {
        use JourneyFailure::*;
        matches!(self, NotFound(_) | Ambiguous(..) | TimedOut(_) | Detached | Browser(RenderError::Failed(_)))
    }

    pub(super) fn help(&self) -> &'static str {
        match self {
            Self::NotFound(_) => "restore the element, or change the step's selector",
            Self::Ambiguous(..) => "make the step's selector match one element",
            Self::Status(_) | Self::Broken(_) => "look in the server's error log",
            Self::NotLoggedIn => "check the user name and the password",
            _ => "take the steps by hand; if the page is only slow, raise the journey's `timeout`",
        }
    }
}

impl From<NotActionable> for JourneyFailure {
    fn from(reason: NotActionable) -> Self {
        Self::TimedOut(match reason {
            NotActionable::Detached => return Self::Detached,
            NotActionable::Hidden => "the element is not visible",
            NotActionable::Disabled => "the element is disabled",
            NotActionable::Moving => "the element keeps moving",
            NotActionable::Covered => "something covers the element",
            NotActionable::Unfit => "the element is not of a kind that this step can use",
            NotActionable::NoSuchOption => "the list has no such option",
            NotActionable::Unfilled => "the field does not take the value",
        })
    }
}
