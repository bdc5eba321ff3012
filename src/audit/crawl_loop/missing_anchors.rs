//! Scripts make anchors too, so a page that seems to lack one is rendered before the link is condemned.

use std::collections::BTreeMap;

use futures::StreamExt;
use sitemend_browser::{RenderError, is_script_shell};
use sitemend_crawl::link_graph::{AnchorTrust, LinkStatus, UrlId, UrlState};
use sitemend_crawl::{FetchOptions, UrlSource};
use sitemend_crawl::link_graph::anchors::Anchors;
use sitemend_rules::findings::Unverified;
use url::Url;

use crate::crawl_state::AuditRun;
use crate::crawl_state::pending_links::PendingLink;
use crate::visit::parse_response;

const CONCURRENT_RENDERS: usize = 4;

impl AuditRun {
    pub async fn confirm_missing_anchors(&self) {
        let mut doubted: BTreeMap<UrlId, Url> = BTreeMap::new();
        {
            let graph = &self.state().graph;
            let may_grow =
                |state: &UrlState| matches!(state, UrlState::Read(page) if page.trust == AnchorTrust::UntilRendered);
            let note = |mention: PendingLink| {
                if let Some(fragment) = mention.fragment()
                    && let LinkStatus::NoAnchor(page, document) = graph.link_status(mention.target, Some(fragment))
                    && document.trust == AnchorTrust::UntilRendered
                {
                    doubted.entry(page).or_insert_with(|| graph[page].url());
                }
            };
            // The conclusion meets the same fault, and reports it.
            if !graph.iter().any(|(_, target)| may_grow(&target.state)) || self.pending_links.for_each(note).is_err() {
                return;
            }
        }
        let renders: Vec<_> = doubted.into_iter().map(|(id, url)| self.render_for_anchors(id, url)).collect();
        futures::stream::iter(renders).for_each_concurrent(CONCURRENT_RENDERS, |render| render).await;
    }

    async fn render_for_anchors(&self, id: UrlId, url: Url) {
        let looked = async {
            let reply =
                self.crawler.fetch(&url, FetchOptions { source: UrlSource::Listed, ..FetchOptions::PAGE }).await.result;
            let reply = reply.map_err(|miss| RenderError::Failed(miss.to_string()))?;
            let served = parse_response(&url, &reply).map_err(|error| RenderError::Failed(error.to_string()))?;
            match self.renderer.render(&url, &reply).await {
                Ok(shown) => Ok((shown.anchors(&served), true)),
                // Without Chrome the served page is the best evidence, unless it is a mere shell.
                Err(RenderError::Unavailable(_)) => {
                    let trust = if is_script_shell(&served) { AnchorTrust::None } else { AnchorTrust::Complete };
                    Ok(((Anchors::of(&served), trust), false))
                }
                Err(error) => Err(error),
            }
        };
        let looked = looked.await;
        let tally = &mut *self.state();
        let UrlState::Read(document) = &mut tally.graph[id].state else { return };
        match looked {
            Ok(((anchors, trust), was_rendered)) => {
                tally.rendered += usize::from(was_rendered);
                (document.anchors, document.trust) = (anchors, trust);
            }
            Err(error) => {
                document.trust = AnchorTrust::None;
                tally.unverified.insert(Unverified { target: url.into(), reason: error.to_string() });
            }
        }
    }
}
