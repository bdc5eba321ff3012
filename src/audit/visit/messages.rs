//! What a visit tells or asks the crawl loop before it has an outcome to return.

use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use sitemend_crawl::link_graph::UrlId;
use sitemend_crawl::{FetchError, RedirectHop};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use url::Url;

use crate::crawl_state::{FetchJob, SiteRedirect};
use crate::link_moves::confirmation::MoveCheck;

/// Something that a visit saw. It does not wake the loop, which reads all observations before the next outcome.
///
/// The circuit breaker needs answers in the order in which they came, and analysing a page may take seconds.
pub(crate) enum Observation {
    /// The site answered with a page, to a request that started at this time.
    PageAnswered(Instant),
    /// A request to the site failed at this time.
    RequestFailed(UrlId, FetchError, Instant),
    /// A request for the address followed these redirects.
    Redirects(UrlId, Vec<RedirectHop>, MoveCheck),
    /// A worker has returned the same content for another page too.
    NeedsConfirmation(UrlId),
}

/// A question that a visit waits on. Only a redirect within the site raises one.
pub(crate) enum LoopQuestion {
    IsAlive(Url, oneshot::Sender<bool>),
    AdoptRedirectTarget(SiteRedirect, oneshot::Sender<Option<FetchJob>>),
}

/// The visits' way to the loop. A send fails only once the loop has ended, when nothing more is wanted of a visit.
pub(crate) struct LoopHandle {
    pub observations: UnboundedSender<Observation>,
    pub questions: UnboundedSender<LoopQuestion>,
}

impl LoopHandle {
    pub(crate) fn tell(&self, observation: Observation) {
        let _ = self.observations.send(observation);
    }

    pub(crate) fn is_alive(&self, url: Url) -> BoxFuture<'static, bool> {
        self.ask(|reply| LoopQuestion::IsAlive(url, reply)).boxed()
    }

    pub(crate) async fn adopt_redirect_target(&self, redirect: SiteRedirect) -> Option<FetchJob> {
        self.ask(|reply| LoopQuestion::AdoptRedirectTarget(redirect, reply)).await
    }

    fn ask<T: Default, Q: FnOnce(oneshot::Sender<T>) -> LoopQuestion>(
        &self,
        question: Q,
    ) -> impl Future<Output = T> + use<T, Q> {
        let (reply, answer) = oneshot::channel();
        let _ = self.questions.send(question(reply));
        answer.map(Result::unwrap_or_default)
    }
}
