//! Asks for an address that was worked out, and that nobody has linked to. A 200 from a host that gives one for anything
//! proves nothing about it.

use futures::future::LocalBoxFuture;
use sitemend_crawl::{FetchError, FetchOutcome, UnverifiedReason, UrlSource};
use url::{Position, Url};

use super::Site;
use crate::requests::{first_line, random_name};

/// What a guessed address is, right now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GuessVerdict {
    /// It answers 200, at this address once its redirects have ended.
    Answers(Url),
    /// It answers 200, and so does an address that cannot exist.
    CatchAll,
    /// Nothing is there, or only a parked domain or a notice.
    Absent(String),
    /// No connection could be made.
    Unreachable(String),
    /// The settings forbid the request, or the host turns robots away.
    NotAllowed(String),
    /// The answer may be better another time.
    Unclear(String),
}

impl From<FetchError> for GuessVerdict {
    fn from(error: FetchError) -> Self {
        use UnverifiedReason::{Challenge, Connection, PrivateAddress, ProbablyGone, Status, Tls};
        let reason = error.to_string();
        match error {
            FetchError::Dead(_) | FetchError::Unverified(ProbablyGone(_)) => Self::Absent(reason),
            FetchError::Unverified(Connection(_) | Tls(_)) => Self::Unreachable(reason),
            FetchError::Skipped(_) | FetchError::Unverified(PrivateAddress | Challenge(_) | Status(401 | 403)) => {
                Self::NotAllowed(reason)
            }
            FetchError::Unverified(_) => Self::Unclear(reason),
        }
    }
}

impl Site {
    /// Returns the verdict on a guessed address, whatever its fragment. Unless a sweep has found it to be a page of its own
    /// (`is_known`), a made-up address at the top of its site is requested too.
    pub fn check_guess<'a>(&'a self, guess: &'a Url, is_known: bool) -> LocalBoxFuture<'a, GuessVerdict> {
        Box::pin(async move {
            let FetchOutcome { url: landing, result, .. } = match self.fetch_fresh(guess, UrlSource::Linked).await {
                Ok((_, fetched)) => fetched,
                Err(error) => return GuessVerdict::Unclear(first_line(error)),
            };
            let is_html = match result {
                Ok(response) if response.status == 200 => response.is_html(),
                Ok(response) => return GuessVerdict::Absent(format!("it answers {}, not 200", response.status)),
                Err(error) => return error.into(),
            };
            if is_known {
                return GuessVerdict::Answers(landing);
            }
            let top = if self.scope().contains(&landing) { self.scope().root().path() } else { "/" };
            let mut made_up = landing.clone();
            made_up.set_path(&format!("{top}{}", random_name()));
            made_up.set_query(None);
            let probe = match self.fetch_fresh(&made_up, UrlSource::Listed).await {
                Ok((_, probe)) => probe,
                Err(error) => return GuessVerdict::Unclear(first_line(error)),
            };
            let ends_at = |url: &Url| {
                let [one, other] = [&probe.url, url].map(|url| url[..Position::AfterPath].trim_end_matches('/'));
                one == other
            };
            match &probe.result {
                // A host that shows its front page for any address may still have real pictures.
                Ok(response) if response.is_html() == is_html && (ends_at(&made_up) || ends_at(&landing)) => {
                    GuessVerdict::CatchAll
                }
                Ok(_) | Err(FetchError::Dead(_) | FetchError::Unverified(UnverifiedReason::Status(400..=407))) => {
                    GuessVerdict::Answers(landing)
                }
                Err(error @ FetchError::Skipped(_)) => GuessVerdict::NotAllowed(format!("a made-up address: {error}")),
                Err(error) => GuessVerdict::Unclear(format!("a made-up address: {error}")),
            }
        })
    }
}
