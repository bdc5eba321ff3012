//! Single questions to the site between audits. Each is requested anew, past any cache that will stand aside.

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;
use sitemend_base::fingerprint::fingerprint;
use sitemend_browser::is_script_shell;
use sitemend_crawl::link_graph::AnchorTrust;
use sitemend_crawl::link_graph::anchors::names_an_element;
use sitemend_crawl::{
    Crawler, FetchError, FetchOptions, FetchOutcome, HttpResponse, SkipReason, UnverifiedReason, UrlSource,
};
use sitemend_evidence::known_pages::KnownPages;
use sitemend_page::Page;
use url::Url;

use super::Site;
use crate::gone_pages::app_routes::AppRoutes;
use crate::page_anchors::anchors_without_render;
use crate::page_result::appearance::{MAINTENANCE_REASON, PageAppearance};
use crate::renderer::Renderer;
use crate::requests::{FRESH_PAGE, explain_fetch_error, first_line, missing_anchor_reason, parse_response};
use crate::result::site_failure::{SiteFailure, SiteFailureKind};
use crate::site_health::probe::{HealthProbe, MIN_UNREAD_PAGES, ProbeResponse, ProbeSample};
use crate::sources::{SourceValues, SourcesOfTruth};

/// What a link is, right now. Each `url` is where its redirects ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkVerdict {
    Alive {
        status: u16,
        url: Url,
    },
    Dead {
        reason: String,
        url: Url,
        /// The status, 404 or 410. It is `None` where the domain or only the anchor is missing.
        status: Option<u16>,
    },
    Unverified(String),
    Skipped(String),
}

impl LinkVerdict {
    /// Words the failure of a request for `link`, whose redirects ended at `url`.
    pub(super) fn of_error(crawler: &Crawler, link: &Url, url: Url, error: FetchError) -> Self {
        let landing = Some(&url).filter(|url| crawler.scope.identity(url) != crawler.scope.identity(link));
        let reason = explain_fetch_error(&error, landing);
        match error {
            FetchError::Dead(dead) => Self::Dead { reason, url, status: dead.status() },
            FetchError::Unverified(_) => Self::Unverified(reason),
            FetchError::Skipped(_) => Self::Skipped(reason),
        }
    }
}

/// Why there is no page to look at.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PageReadError {
    /// The site has confirmed a 404 or 410.
    #[error("{0}")]
    Gone(String),
    /// The site gave no answer at all.
    #[error("{0}")]
    Unreachable(String),
    /// The site has confirmed a 500.
    #[error("{0}")]
    ServerError(String),
    #[error("{0}")]
    Failed(String),
}

impl From<FetchError> for PageReadError {
    fn from(error: FetchError) -> Self {
        use UnverifiedReason::{Connection, Status, Timeout, Tls, Unresolved};
        let reason = error.to_string();
        match error {
            FetchError::Dead(_) => Self::Gone(reason),
            FetchError::Unverified(Connection(_) | Timeout(_) | Tls(_) | Unresolved) => Self::Unreachable(reason),
            FetchError::Unverified(Status(500)) => Self::ServerError(reason),
            _ => Self::Failed(reason),
        }
    }
}

impl Site {
    /// Reads the page at the end of the address's redirects. It is rendered if `render` or the settings say so.
    pub fn read_page<'a>(&'a self, url: &'a Url, render: bool) -> LocalBoxFuture<'a, Result<Page, PageReadError>> {
        Box::pin(async move {
            let fetched = self.fetch_fresh(url, UrlSource::Listed).await;
            let (crawler, fetched) = fetched.map_err(|error| PageReadError::Unreachable(first_line(error)))?;
            let page = self.page_of(crawler, &fetched.url, &fetched.result?, render).await;
            page.map_err(|error| PageReadError::Failed(error.to_string()))
        })
    }

    async fn page_of(&self, crawler: &Crawler, url: &Url, response: &HttpResponse, render: bool) -> Result<Page> {
        let is_readable = crawler.is_on_site(url) && response.is_whole && (response.is_html() || response.is_css());
        ensure!(is_readable, "{url} is not one of the site's pages");
        let served = parse_response(url, response)?;
        crawler.learn_passwords(&served.targets_with_passwords);
        ensure!(!self.is_new_maintenance_notice(&served), MAINTENANCE_REASON);
        let renderer = Renderer::new(&self.config.render, crawler);
        let is_needed =
            render || renderer.is_required(&served.url) || renderer.is_possible(&served) && is_script_shell(&served);
        if !(is_needed && response.is_html()) {
            return Ok(served);
        }
        let mut rendered = renderer.render(&served.url, response).await?;
        rendered.take_header_facts(&served);
        Ok(rendered.page)
    }

    /// Returns the verdict on a link, its fragment included.
    pub fn check_link<'a>(&'a self, link: &'a Url) -> LocalBoxFuture<'a, LinkVerdict> {
        Box::pin(async move {
            let (crawler, FetchOutcome { url, result, .. }) = match self.fetch_fresh(link, UrlSource::Linked).await {
                Ok(fetched) => fetched,
                Err(error) => return LinkVerdict::Unverified(first_line(error)),
            };
            let response = match result {
                Ok(response) => response,
                Err(error) => return LinkVerdict::of_error(crawler, link, url, error),
            };
            let fragment = link.fragment().filter(|fragment| url.fragment().is_none() && names_an_element(fragment));
            match self.missing_anchor(crawler, &url, &response, fragment).await {
                Ok(None) => LinkVerdict::Alive { status: response.status, url },
                Ok(Some(fragment)) => LinkVerdict::Dead { reason: missing_anchor_reason(fragment), url, status: None },
                Err(error) => LinkVerdict::Unverified(error.to_string()),
            }
        })
    }

    /// Returns the fragment if the response is a page of the site that lacks it. An error says why that is not known.
    async fn missing_anchor<'f>(
        &self,
        crawler: &Crawler,
        url: &Url,
        response: &HttpResponse,
        fragment: Option<&'f str>,
    ) -> Result<Option<&'f str>> {
        if !(response.is_html() && response.is_whole && crawler.is_on_site(url)) {
            return Ok(None);
        }
        let served = parse_response(url, response);
        ensure!(!served.as_ref().is_ok_and(|page| self.is_new_maintenance_notice(page)), MAINTENANCE_REASON);
        let Some(fragment) = fragment else { return Ok(None) };
        let (served, renderer) = (served?, Renderer::new(&self.config.render, crawler));
        let mut known = anchors_without_render(&served);
        if !known.anchors.resolves(fragment) && renderer.may_add_anchors(&served) {
            known = renderer.final_anchors(&served, response, &[fragment]).await?.0;
        }
        if known.anchors.resolves(fragment) {
            return Ok(None);
        }
        ensure!(known.trust == AnchorTrust::Complete, "the page's anchors cannot be read from what it serves");
        Ok(Some(fragment))
    }

    /// Returns what the sources of truth for this page say just now.
    pub async fn source_values(&self, page: &Url) -> SourceValues {
        SourcesOfTruth::new(&self.config, &self.rules, &self.crawler).read_for(page).await
    }

    /// Checks that the site is healthy just now, judged against how it used to be.
    pub async fn probe_health(&self, known: &KnownPages) -> Result<(), SiteFailure> {
        let url = self.config.url();
        let unreachable = |error| SiteFailure::new(SiteFailureKind::Stopped, first_line(error), SiteFailure::TRY_LATER);
        let (crawler, fetched) = self.fetch_fresh(url, UrlSource::Listed).await.map_err(unreachable)?;
        let response = ProbeResponse::of(crawler, &fetched).of_former_page();
        // To a stranger, private pages look missing or all the same.
        let lacks_login = self.lacks_login().await;
        let probe = HealthProbe::new(crawler, ProbeSample::of_start(known, url, &fetched.url), response);
        let probe = probe.fetch_as_needed(ProbeSample::all(known, url).filter(|_| !lacks_login)).await;
        probe.failure(MIN_UNREAD_PAGES, known.has_404 && !lacks_login).await.map_or(Ok(()), Err)
    }

    /// A page about maintenance is no notice if the last sweep knew it by that heading.
    fn is_new_maintenance_notice(&self, page: &Page) -> bool {
        let appearance = PageAppearance::of(page);
        // The list of known pages is as large as the site, so it is read only for such a page.
        let before =
            || self.services.history.as_ref()?.known_pages(&self.config).ok()??.signature(fingerprint(&page.url));
        appearance.says_maintenance && appearance.is_new_maintenance_notice(before())
    }

    pub(super) async fn fetch_fresh(&self, url: &Url, source: UrlSource) -> Result<(&Crawler, FetchOutcome)> {
        let crawler = self.crawler_with_robots.get_or_try_init(|| self.crawler.with_robots()).await?;
        let lacks_login = self.lacks_login().await;
        let mut fetched = crawler.fetch_as_written(url, FetchOptions { source, ..FRESH_PAGE }).await;
        let url = Url::parse(&crawler.scope.identity(url))?;
        if crawler.is_on_site(&fetched.url) && self.gone_pages.may_be_app(crawler, &fetched).await {
            let renderer = Renderer::new(&self.config.render, crawler);
            Box::pin(AppRoutes::default().judge(crawler, &renderer, &mut fetched)).await;
        }
        if lacks_login && crawler.is_on_site(&fetched.url) && matches!(fetched.result, Err(FetchError::Dead(_))) {
            let reason = UnverifiedReason::Other("it may be private, and the login did not succeed".into());
            fetched.result = Err(reason.into());
        }
        if source == UrlSource::Linked {
            // No link is repaired, removed or written on the word of a stand-in.
            if fetched.redirects.iter().map(|hop| &hop.to).chain([&url]).any(|hop| crawler.is_remapped(hop)) {
                fetched.result = Err(SkipReason::Remapped.into());
            }
            fetched = self.gone_pages.screen(crawler, &url, fetched).await;
        }
        Ok((crawler, fetched))
    }
}
