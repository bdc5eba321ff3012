//! Addresses that a bug holds to be dead and that answer again. That proves nothing while every address answers so.

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::FxHashSet;
use sitemend_crawl::link_graph::{UrlId, UrlState};
use sitemend_crawl::{FetchError, FetchOptions, FetchOutcome, UrlSource};
use url::Url;

use crate::crawl_state::AuditRun;
use crate::site_health::probe::{MAX_SAMPLES, ProbeResponse, unknown_address};
use crate::soft_404::Soft404;

/// An answer, apart from its body.
#[derive(PartialEq)]
struct ResponseOutline<'a> {
    /// The status and the type. `None` where a redirect may not be followed.
    reply: Option<(u16, Option<&'a str>)>,
    /// Where a redirect ended, without its query, which often repeats the address.
    landing: Option<&'a str>,
}

impl<'a> ResponseOutline<'a> {
    fn of(asked: &Url, answer: &'a FetchOutcome) -> Option<Self> {
        let landing = (answer.url != *asked).then(|| &answer.url[..url::Position::AfterPath]);
        match &answer.result {
            Ok(reply) => Some(Self { reply: Some((reply.status, reply.content_type())), landing }),
            Err(FetchError::Skipped(_)) if landing.is_some() => Some(Self { reply: None, landing }),
            Err(_) => None,
        }
    }
}

impl AuditRun {
    /// For when no job is running. Leaves unverified each such address that answers as an unknown one does.
    pub async fn verify_revived_urls(&self) -> Result<()> {
        let revived = self.revived();
        if revived.is_empty() || self.crawler.is_in_folder(self.config.url()) {
            return Ok(());
        }
        let Some(unknown_url) = unknown_address(&self.crawler, "") else { return Ok(()) };
        let ask = FetchOptions { source: UrlSource::Listed, fresh: true, retries: false, ..FetchOptions::PAGE };
        let unknown = self.crawler.fetch(&unknown_url, ask).await;
        let Some(outline) = ResponseOutline::of(&unknown_url, &unknown) else { return Ok(()) };
        let unknown_page = ProbeResponse::of(&self.crawler, &unknown).appearance().copied();

        let mut doubted = FxHashSet::default();
        for batch in revived.chunks(MAX_SAMPLES) {
            let answers = join_all(batch.iter().map(|(_, url)| self.crawler.fetch(url, ask))).await;
            for ((id, url), answer) in batch.iter().zip(answers) {
                // A site that has long answered every address with a page can still gain a real one.
                let is_own_page = !self.plan.known_pages.has_404 && {
                    let view = ProbeResponse::of(&self.crawler, &answer);
                    view.appearance().zip(unknown_page).is_some_and(|(page, unknown)| !page.resembles(&unknown))
                };
                if !is_own_page && ResponseOutline::of(url, &answer).is_some_and(|own| own == outline) {
                    doubted.insert(*id);
                }
            }
        }
        let tally = &mut *self.state();
        self.forget(tally, &doubted)?;
        for id in doubted {
            tally.set_state(id, UrlState::unverified("it was dead, and now answers as any unknown address does"));
        }
        Ok(())
    }

    fn revived(&self) -> Vec<(UrlId, Url)> {
        let tally = self.state();
        let mut revived = Vec::new();
        for (id, target) in
            tally.graph.iter().filter(|(_, target)| target.roles.needs_confirmation && self.is_own(target))
        {
            let end = tally.graph.resolve(id).0;
            // An app serves every address alike. Rendered, the page has been compared with an unknown one already.
            let is_proven = matches!(self.soft_404, Soft404::Page(_))
                && !self.plan.known_pages.has_404
                && tally.read_pages.get(&end).is_some_and(|reading| reading.was_rendered);
            if !is_proven && tally.graph[end].state.is_alive() && self.plan.known_defects.was_dead(&target.address) {
                revived.push((id, target.url()));
            }
        }
        revived
    }
}
