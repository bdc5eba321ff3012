//! What is fixed once an audit has started, and the questions about an address that depend only on that.

use std::sync::Arc;

use sitemend_base::address::is_loopback;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_config::Config;
use sitemend_crawl::Crawler;
use sitemend_crawl::link_graph::{UrlNode, UrlRoles, UrlState};
use sitemend_evidence::PageSignature;
use sitemend_page::{LinkKind, Page, Syntax};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::reader_error::PageProblem;
use sitemend_rules::{RuleFacts, RuleSet, Slug};
use url::Url;

use crate::plan::AuditPlan;
use crate::soft_404::Soft404;

/// Where a folder is taken to be published when nobody says. No link on the web can lead there.
pub const FOLDER_URL: &str = "https://folder.invalid/";

/// The settings of one audit and what its first requests found out. Every part of the audit shares it.
pub(crate) struct AuditContext {
    pub config: Arc<Config>,
    pub rules: Arc<RuleSet>,
    pub plan: AuditPlan,
    pub crawler: Crawler,
    pub facts: RuleFacts,
    pub soft_404: Soft404,
    /// The rule that reports links which redirect, if it is on and the plan checks links.
    pub redirect_rule: Option<Slug>,
    /// The page that a full crawl of a served site began with. It tells whether the site as a whole is up.
    pub start: Option<Url>,
}

impl AuditContext {
    /// Whether the site is a built folder, and no server.
    pub(crate) fn is_folder(&self) -> bool {
        self.crawler.is_in_folder(self.config.url())
    }

    pub(crate) fn has_login(&self) -> bool {
        self.config.has_login_journey()
    }

    /// Whether the crawl follows links to this address.
    pub(crate) fn covers(&self, url: &Url) -> bool {
        self.plan.follows_links
            && self.crawler.scope.contains(url)
            && self.config.crawl.include.is_empty_or_matches(url)
    }

    /// Whether the rules would run on the address, were it HTML. Other addresses are only checked.
    pub(crate) fn is_audited(&self, url: &Url, roles: UrlRoles) -> bool {
        roles.seeded || roles.trap.is_none() && self.covers(url)
    }

    /// Whether the address is audited, and did not fail only after a redirect to another site.
    pub(crate) fn is_audited_on_site(&self, node: &UrlNode) -> bool {
        let has_left =
            matches!(&node.state, UrlState::NotFetched { landing: Some(url), .. } if !self.crawler.is_on_site(url));
        !has_left && self.is_audited(&node.url(), node.roles)
    }

    /// Whether the address would be a `reader-error` if its fault lasted.
    pub(crate) fn is_failing_page(&self, node: &UrlNode) -> bool {
        let is_page = node.roles.navigable || node.roles.seeded && node.roles.linked != Some(LinkKind::Frame);
        node.state.is_fault() && is_page && self.is_audited_on_site(node)
    }

    /// Whether the address is on the site's origin. It spares parsing the address.
    pub(crate) fn is_own(&self, node: &UrlNode) -> bool {
        node.address.strip_suffix(node.name()) == Some(self.crawler.scope.origin())
    }

    /// Whether the site is a folder, and the address is on its origin but outside its base path.
    pub(crate) fn is_beside_folder(&self, address: &str) -> bool {
        let scope = &self.crawler.scope;
        !address.starts_with(scope.root().as_str()) && address.starts_with(scope.origin()) && self.is_folder()
    }

    /// Whether the site is published under a name of its own, and the address is on the machine of whoever follows it.
    pub(crate) fn may_be_preview(&self, address: &str) -> bool {
        let is_local = |url: &Url| is_loopback(url) || url.host_str() == Some("0.0.0.0");
        let host = address.split_once("://").map_or("", |(_, rest)| rest);
        let site = self.crawler.scope.root();
        ["localhost", "127.", "0.0.0.0", "[::1]"].iter().any(|start| host.starts_with(start))
            && !(is_local(site) || site.as_str().starts_with(FOLDER_URL) || self.config.crawl.allow_private)
            && Url::parse(address).is_ok_and(|url| is_local(&url) && !self.crawler.is_remapped(&url))
    }

    /// Returns the address of a page's name. The name is appended, since joining would read `//a` as a host.
    pub(crate) fn address_of(&self, name: &str) -> Option<Url> {
        Url::parse(&format!("{}{name}", self.crawler.scope.origin())).ok().filter(|_| name.starts_with('/'))
    }

    /// Whether the address was a page when the site was last healthy.
    pub(crate) fn is_known_page(&self, node: &UrlNode) -> bool {
        self.plan.known_pages.signatures.contains_key(&fingerprint_of(&node.address))
    }

    /// Returns how the page looked when the site was last healthy.
    pub(crate) fn known_signature(&self, address: &str) -> Option<PageSignature> {
        self.plan.known_pages.signature(fingerprint_of(address))
    }

    /// Returns what `reader-error` makes of a page that gave nothing to read, or `None` if it does not run there.
    pub(crate) fn reader_errors(&self, url: &Url, problem: PageProblem) -> Option<Vec<Occurrence>> {
        let page = Page::parse(url.clone(), String::new(), Syntax::Html).ok()?;
        let facts = RuleFacts { fetch_problem: Some(problem), ..self.facts.clone() };
        let outcome = self.rules.check_rule(&Slug::ReaderError, &page, &facts);
        outcome.applied.then_some(outcome.occurrences)
    }
}
