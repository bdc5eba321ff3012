//! Finds the links of a built folder that forget its base path, such as `/guide/` on a site under `/manual/`.

use rustc_hash::FxHashMap;
use sitemend_base::address::host_and_port;
use sitemend_crawl::link_graph::{LinkGraph, LinkStatus, UrlId};
use sitemend_crawl::{FetchError, SkipReason};
use url::{Position, Url};

use crate::context::AuditContext;
use crate::crawl_state::pending_links::PendingLink;

/// For each target, whether the folder has it under the base path.
#[derive(Default)]
pub(super) struct BasePathSlips(FxHashMap<UrlId, Option<Url>>);

impl BasePathSlips {
    /// Returns what the link should be, if it forgets the base path.
    pub(super) fn correction(
        &mut self,
        context: &AuditContext,
        graph: &LinkGraph,
        link: &PendingLink,
    ) -> Option<String> {
        if !context.is_beside_folder(link.address) {
            return None;
        }
        let target = &graph[link.target];
        let corrected =
            self.0.entry(link.target).or_insert_with(|| context.crawler.with_base_path(&target.url())).as_ref()?;
        let is_slip = match (graph.link_status(link.target, None), target.state.error()) {
            (LinkStatus::Dead(..), _) => true,
            (LinkStatus::Working, _) => false,
            (_, Some(FetchError::Skipped(reason))) if *reason != SkipReason::External => false,
            // The host has not said. Its front page, and an address that names it, may well be meant.
            _ => {
                let names_host = link.excerpt.contains(&format!("//{}", host_and_port(corrected)));
                !names_host && !matches!(target.url().path(), "/" | "/index.html")
            }
        };
        let written = Url::parse(link.address).ok().filter(|_| is_slip)?;
        Some(format!("{}{}", corrected.path(), &written[Position::AfterPath..]))
    }
}
