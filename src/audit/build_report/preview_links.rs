//! Finds the links that lead to one of the site's own addresses on its author's preview server.
//!
//! On a site with a public address, a link such as `http://localhost:3000/guide/` is dead if the site has `/guide/`,
//! and that path is its fix. It is unverified if the site has no such path, or if the link's text shows the address, as
//! a tutorial's does. `[crawl] remap` and `allow-private` turn this off.

use sitemend_crawl::link_graph::LinkGraph;
use url::{Position, Url};

use crate::context::AuditContext;
use crate::crawl_state::pending_links::PendingLink;

pub(super) const REASON: &str = "it leads to the author's own preview of the site";

/// Returns what the link should be. A guide may well send its reader to `localhost`, so the site must have the path.
pub(super) fn correction(context: &AuditContext, graph: &LinkGraph, link: &PendingLink) -> Option<String> {
    if !context.may_be_preview(link.address) {
        return None;
    }
    let preview = Url::parse(link.address).ok()?;
    let on_site = context.address_of(&preview[Position::BeforePath..Position::AfterQuery])?;
    let is_alive = graph.find(on_site.as_str()).is_some_and(|id| graph.final_state(id).is_alive());
    // Every server has a front page, and many have a `/docs` or an `/admin`. Such a link shows its address.
    let is_shown = link.excerpt.matches(preview.authority()).count() > 1;
    let is_own = is_alive || context.crawler.folder_file(&on_site).is_some();
    (is_own && !is_shown && !matches!(preview.path(), "/" | "/index.html"))
        .then(|| preview[Position::BeforePath..].into())
}
