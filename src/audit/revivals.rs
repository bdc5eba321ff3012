//! Addresses that a bug holds to be dead and that answer again. That proves nothing while every address answers so.

use anyhow::Result;
use futures::future::join_all;
use rustc_hash::FxHashSet;
use sitemend_crawl::{Answer, Ask, Miss, Standing};
use url::Url;

use crate::graph::{Id, State};
use crate::probe::{MOST_SAMPLES, View, unknown_address};
use crate::run::Run;
use crate::soft_404::Soft404;

/// An answer, apart from its body.
#[derive(PartialEq)]
struct Outline<'a> {
    /// The status and the type. `None` where a redirect may not be followed.
    reply: Option<(u16, Option<&'a str>)>,
    /// Where a redirect ended, without its query, which often repeats the address.
    landing: Option<&'a str>,
}

impl<'a> Outline<'a> {
    fn of(asked: &Url, answer: &'a Answer) -> Option<Self> {
        let landing = (answer.url != *asked).then(|| &answer.url[..url::Position::AfterPath]);
        match &answer.result {
            Ok(reply) => Some(Self { reply: Some((reply.status, reply.content_type())), landing }),
            Err(Miss::Skipped(_)) if landing.is_some() => Some(Self { reply: None, landing }),
            Err(_) => None,
        }
    }
}

impl Run {
    /// For when no job is running. Leaves unverified each such address that answers as an unknown one does.
    pub async fn doubt_revivals(&self) -> Result<()> {
        let revived = self.revived();
        if revived.is_empty() || self.crawler.is_in_folder(self.config.url()) {
            return Ok(());
        }
        let Some(unknown_url) = unknown_address(&self.crawler, "") else { return Ok(()) };
        let ask = Ask { standing: Standing::Listed, fresh: true, retries: false, ..Ask::PAGE };
        let unknown = self.crawler.fetch(&unknown_url, ask).await;
        let Some(outline) = Outline::of(&unknown_url, &unknown) else { return Ok(()) };
        let unknown_page = View::of(&self.crawler, &unknown).appearance().copied();

        let mut doubted = FxHashSet::default();
        for batch in revived.chunks(MOST_SAMPLES) {
            let answers = join_all(batch.iter().map(|(_, url)| self.crawler.fetch(url, ask))).await;
            for ((id, url), answer) in batch.iter().zip(answers) {
                // A site that has long answered every address with a page can still gain a real one.
                let is_own_page = !self.plan.pages.has_404 && {
                    let view = View::of(&self.crawler, &answer);
                    view.appearance().zip(unknown_page).is_some_and(|(page, unknown)| !page.resembles(&unknown))
                };
                if !is_own_page && Outline::of(url, &answer).is_some_and(|own| own == outline) {
                    doubted.insert(*id);
                }
            }
        }
        let tally = &mut *self.tally();
        self.forget(tally, &doubted)?;
        for id in doubted {
            tally.settle(id, State::unverified("it was dead, and now answers as any unknown address does"));
        }
        Ok(())
    }

    fn revived(&self) -> Vec<(Id, Url)> {
        let tally = self.tally();
        let mut revived = Vec::new();
        for (id, target) in tally.graph.iter().filter(|(_, target)| target.roles.is_doubted && self.is_own(target)) {
            let end = tally.graph.resolve(id).0;
            // An app serves every address alike. Rendered, the page has been compared with an unknown one already.
            let is_proven = matches!(self.soft_404, Soft404::Page(_))
                && !self.plan.pages.has_404
                && tally.readings.get(&end).is_some_and(|reading| reading.was_rendered);
            if !is_proven && tally.graph[end].state.is_alive() && self.plan.known.was_dead(&target.address) {
                revived.push((id, target.url()));
            }
        }
        revived
    }
}
