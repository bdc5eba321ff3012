//! Why a journey stopped.

use reqwest::StatusCode;
use sitemend_browser::{RenderError, Unready};
use sitemend_page::relocate::Lost;
use sitemend_rules::findings::FailureKind;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Holds what came of the search by fingerprint, if there was one.
    #[error("not found: the selector matches nothing{}", and(*.0))]
    NotFound(Option<Lost>),
    /// Holds how many elements the selector matches.
    #[error("ambiguous: the selector matches {}{}", sitemend_base::wording::count(*.0, "element"), and(*.1))]
    Ambiguous(usize, Option<Lost>),
    #[error("timed out: {0}")]
    TimedOut(&'static str),
    #[error("detached: the page keeps replacing the element")]
    Detached,
    #[error("the page answers {0}")]
    Status(StatusCode),
    /// Holds what `reader-error` says of the page.
    #[error("{0}")]
    Broken(String),
    #[error("the page still asks for the password")]
    NotLoggedIn,
    /// sitemend, or the site's guard against crawlers, stood in the way.
    #[error("{0}")]
    Hindered(String),
    #[error(transparent)]
    Browser(#[from] RenderError),
}

fn and(lost: Option<Lost>) -> String {
    lost.map(|lost| format!(", and {lost}")).unwrap_or_default()
}

impl Failure {
    /// None if it proves nothing about the site.
    pub fn kind(&self) -> Option<FailureKind> {
        Some(match self {
            Self::NotFound(_) => FailureKind::NotFound,
            Self::Ambiguous(..) => FailureKind::Ambiguous,
            Self::TimedOut(_) => FailureKind::TimedOut,
            Self::Detached => FailureKind::Detached,
            Self::Status(_) | Self::Broken(_) => FailureKind::BrokenPage,
            Self::NotLoggedIn => FailureKind::NotLoggedIn,
            Self::Hindered(_) | Self::Browser(_) => return None,
        })
    }

    /// Whether the step is tried again while it has time. A call into the page fails when the page is replaced.
    pub fn may_pass(&self) -> bool {
        use Failure::*;
        matches!(self, NotFound(_) | Ambiguous(..) | TimedOut(_) | Detached | Browser(RenderError::Failed(_)))
    }

    pub fn advice(&self) -> &'static str {
        match self {
            Self::NotFound(_) => "restore the element, or change the step's selector",
            Self::Ambiguous(..) => "make the step's selector match one element",
            Self::Status(_) | Self::Broken(_) => "look in the server's error log",
            Self::NotLoggedIn => "check the user name and the password",
            _ => "take the steps by hand; if the page is only slow, raise the journey's `timeout`",
        }
    }
}

impl From<Unready> for Failure {
    fn from(unready: Unready) -> Self {
        Self::TimedOut(match unready {
            Unready::Detached => return Self::Detached,
            Unready::Hidden => "the element is not visible",
            Unready::Disabled => "the element is disabled",
            Unready::Moving => "the element keeps moving",
            Unready::Covered => "something covers the element",
            Unready::Unfit => "the element is not of a kind that this step can use",
            Unready::NoSuchOption => "the list has no such option",
            Unready::Unfilled => "the field does not take the value",
        })
    }
}
