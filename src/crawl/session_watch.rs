//! Notices that a login's session has ended during a crawl, and which request ended it.
//!
//! A server need not say so. The watch therefore learns how one page, the control, looks to the user and to a
//! stranger, and asks for that page again every few requests.

use std::hash::BuildHasher;
use std::time::Instant;

use reqwest::Method;
use reqwest::header::{ACCEPT, CACHE_CONTROL, HeaderMap, HeaderValue, LOCATION};
use rustc_hash::{FxBuildHasher, FxHashSet};
use sitemend_base::wording::shorten;
use sitemend_page::name_of;
use url::Url;

use crate::session::Exchange;
use crate::{ACCEPT_PAGE, Crawler, NOT_MODIFIED, Reading, Request, Standing, acting};

/// The control is asked for after this many ordinary answers, and after any other at once.
const ANSWERS_PER_CHECK: usize = 8;
/// A page that changes at random can look like the stranger's by chance, but not this many times in a row.
const CHECKS_TO_BE_SURE: usize = 5;

/// One crawl's watch. Without a login it does nothing.
pub struct SessionWatch {
    crawler: Crawler,
    control: Option<Control>,
    started: Instant,
    /// The session was alive at this time or later.
    alive: Instant,
}

struct Control {
    url: Url,
    user: Outline,
    stranger: View,
    /// The words that only the user is shown.
    marks: FxHashSet<u64>,
}

/// An answer's status, and the path that it redirects to.
type Outline = (u16, Option<String>);

struct View {
    outline: Outline,
    words: FxHashSet<u64>,
}

impl Crawler {
    /// Call this before the crawl follows its first link.
    pub async fn watch_session(&self) -> SessionWatch {
        let mut control = None;
        if self.has_session() && self.folder.is_none() {
            for url in self.login_landing().into_iter().chain([self.config.url().clone()]) {
                if control.is_none() && self.scope.is_own_origin(&url) && !acting::acts(&url) {
                    control = Control::learn(self, url).await;
                }
            }
        }
        SessionWatch { crawler: self.clone(), control, started: Instant::now(), alive: Instant::now() }
    }

    /// None if the site gave no answer that says anything about the session.
    async fn view(&self, url: &Url) -> Option<View> {
        let headers = [(ACCEPT, ACCEPT_PAGE), (CACHE_CONTROL, "no-cache")];
        let headers = HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        let request = Request { url, method: Method::GET, headers, body: None, reading: Reading::Page };
        let reply =
            self.send(request, Standing::Named).await.ok().filter(|reply| !matches!(reply.status, 429 | 500..))?;
        let location = reply.headers.get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        let text = String::from_utf8_lossy(&reply.body);
        // What has a digit may be a time or a token, and differ in every answer.
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(char::is_numeric));
        Some(View {
            outline: (reply.status, location.map(|location| location.path().into())),
            words: words.map(|word| FxBuildHasher.hash_one(word)).collect(),
        })
    }
}

impl Control {
    /// None if the page is the same for everyone.
    async fn learn(crawler: &Crawler, url: Url) -> Option<Self> {
        let (as_user, as_stranger) = (crawler.unrecorded(), crawler.logged_out());
        let (user, stranger) = (as_user.view(&url).await?, as_stranger.view(&url).await?);
        let mut marks = &user.words - &stranger.words;
        if user.outline == stranger.outline && !marks.is_empty() {
            marks = &(&marks & &as_user.view(&url).await?.words) - &as_stranger.view(&url).await?.words;
        }
        (user.outline != stranger.outline || !marks.is_empty()).then_some(Self {
            url,
            user: user.outline,
            stranger,
            marks,
        })
    }

    fn is_strangers(&self, view: &View) -> bool {
        let has_most_of = |words: &FxHashSet<u64>| 2 * words.intersection(&view.words).count() > words.len();
        view.outline == self.stranger.outline
            && (view.outline != self.user || !has_most_of(&self.marks) && has_most_of(&self.stranger.words))
    }
}

impl SessionWatch {
    /// Why the crawl must stop and what to do, if its session has ended. `is_last`: it has nothing left to ask.
    pub async fn check(&mut self, is_last: bool) -> Option<(String, &'static str)> {
        if !self.crawler.has_session() {
            return None;
        }
        let unchecked = self.unchecked();
        let answers = || unchecked.iter().filter_map(|exchange| exchange.answer.as_ref());
        let has_ended = if self.control.is_some() {
            let is_odd =
                answers().any(|answer| answer.ends_cookie || answer.status >= 300 && answer.status != NOT_MODIFIED);
            (is_last || is_odd || answers().count() >= ANSWERS_PER_CHECK) && self.control_shows_the_end().await
        } else {
            answers().any(|answer| answer.ends_cookie)
        };
        if !has_ended {
            return None;
        }
        self.crawler.note_session_end();
        Some(explain(&suspects(&self.unchecked())))
    }

    /// The requests that may have reached the server since the session was last seen alive.
    fn unchecked(&self) -> Vec<Exchange> {
        self.crawler.exchanges(|exchange| {
            exchange.sent >= self.started && exchange.answer.as_ref().is_none_or(|answer| answer.at >= self.alive)
        })
    }

    async fn control_shows_the_end(&mut self) -> bool {
        let Some(control) = &self.control else { return false };
        for earlier_checks in 0..CHECKS_TO_BE_SURE {
            let asked = Instant::now();
            let Some(view) = self.crawler.unrecorded().view(&control.url).await else { return false };
            if !control.is_strangers(&view) {
                self.alive = asked;
                // A session does not come back, so this page does not tell whether there is one.
                if earlier_checks > 0 {
                    self.control = None;
                }
                return false;
            }
        }
        true
    }
}

/// The requests that may have ended the session, the likeliest first.
fn suspects(unchecked: &[Exchange]) -> Vec<&Url> {
    let ends_cookie = |exchange: &&Exchange| exchange.answer.as_ref().is_some_and(|answer| answer.ends_cookie);
    if let Some(first) = unchecked.iter().filter(ends_cookie).min_by_key(|exchange| exchange.answer.map(|one| one.at)) {
        return vec![&first.url];
    }
    let mut suspects: Vec<&Exchange> = unchecked.iter().collect();
    // What the site refused did nothing, and neither does a picture or a style sheet.
    suspects.retain(|exchange| exchange.answer.is_none_or(|answer| answer.status < 400 && !answer.is_file));
    // A logout usually sends the user on, and is the first request to be answered so.
    suspects.sort_by_key(|exchange| match exchange.answer {
        Some(answer) => (answer.status < 300, answer.at),
        None => (true, exchange.sent),
    });
    suspects.into_iter().map(|exchange| &exchange.url).collect()
}

fn explain(suspects: &[&Url]) -> (String, &'static str) {
    const EXCLUDE: &str = "Name that address in `[crawl] exclude`, and run it again.";
    let names: Vec<_> = suspects.iter().map(|url| shorten(name_of(url), 200)).collect();
    match &names[..] {
        [] => ("the login's session ended".into(), "Give the account a session that lasts longer."),
        [only] => (format!("the login's session ended when {only} was requested"), EXCLUDE),
        several => {
            let reason = "the login's session ended. Unless it expired, one of these requests ended it";
            (format!("{reason}, the likeliest first: {}", several.join(", ")), EXCLUDE)
        }
    }
}
