//! Scripts make anchors too, so a page that seems to lack one is rendered before the link is condemned.

use std::collections::BTreeMap;

use futures::StreamExt;
use sitemend_browser::{RenderError, is_script_shell};
use sitemend_crawl::{Ask, Standing};
use sitemend_rules::findings::Unverified;
use url::Url;

use crate::anchors::Anchors;
use crate::graph::{Fate, Id, State, Trust};
use crate::mentions::Mention;
use crate::run::Run;
use crate::visit::parse;

const AT_ONCE: usize = 4;

impl Run {
    pub async fn confirm_missing_anchors(&self) {
        let mut doubted: BTreeMap<Id, Url> = BTreeMap::new();
        {
            let graph = &self.tally().graph;
            let may_grow = |state: &State| matches!(state, State::Read(page) if page.trust == Trust::UntilRendered);
            let note = |mention: Mention| {
                if let Some(fragment) = mention.fragment()
                    && let Fate::NoAnchor(page, document) = graph.fate(mention.target, Some(fragment))
                    && document.trust == Trust::UntilRendered
                {
                    doubted.entry(page).or_insert_with(|| graph[page].url());
                }
            };
            // The conclusion meets the same fault, and reports it.
            if !graph.iter().any(|(_, target)| may_grow(&target.state)) || self.mentions.for_each(note).is_err() {
                return;
            }
        }
        let renders: Vec<_> = doubted.into_iter().map(|(id, url)| self.look_again(id, url)).collect();
        futures::stream::iter(renders).for_each_concurrent(AT_ONCE, |render| render).await;
    }

    async fn look_again(&self, id: Id, url: Url) {
        let looked = async {
            let reply = self.crawler.fetch(&url, Ask { standing: Standing::Listed, ..Ask::PAGE }).await.result;
            let reply = reply.map_err(|miss| RenderError::Failed(miss.to_string()))?;
            let served = parse(&url, &reply).map_err(|error| RenderError::Failed(error.to_string()))?;
            match self.renderer.render(&url, &reply).await {
                Ok(shown) => Ok((shown.anchors(&served), true)),
                // Without Chrome the served page is the best evidence, unless it is a mere shell.
                Err(RenderError::Unavailable(_)) => {
                    let trust = if is_script_shell(&served) { Trust::None } else { Trust::Complete };
                    Ok(((Anchors::of(&served), trust), false))
                }
                Err(error) => Err(error),
            }
        };
        let looked = looked.await;
        let tally = &mut *self.tally();
        let State::Read(document) = &mut tally.graph[id].state else { return };
        match looked {
            Ok(((anchors, trust), was_rendered)) => {
                tally.rendered += usize::from(was_rendered);
                (document.anchors, document.trust) = (anchors, trust);
            }
            Err(error) => {
                document.trust = Trust::None;
                tally.unverified.insert(Unverified { target: url.into(), reason: error.to_string() });
            }
        }
    }
}
