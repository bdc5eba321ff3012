//! Single questions to the site between audits, asked anew and past any cache that will stand aside.

use futures::future::LocalBoxFuture;
use rustc_hash::FxHashMap;
use sitemend_base::fingerprint::fingerprint;
use sitemend_browser::{RenderError, is_script_shell};
use sitemend_crawl::link_graph::AnchorTrust;
use sitemend_crawl::{
    Crawler, DeadReason, FetchError, FetchOptions, FetchOutcome, HttpResponse, UnverifiedReason, UrlSource,
};
use sitemend_page::Page;
use sitemend_crawl::link_graph::anchors::{Anchors, names_an_element};
use url::Url;

use crate::analyzer::page_views::is_redirect_stub;
use crate::page_result::appearance::{MAINTENANCE_REASON, PageAppearance};
use crate::renderer::Renderer;
use crate::sources::{SourceValue, SourcesOfTruth};
use crate::visit::parse_response;
use crate::{Site, explain_fetch_error, missing_anchor_reason};

/// What a link is, right now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkVerdict {
    /// `url` is where its redirects ended.
    Alive {
        status: u16,
        url: Url,
    },
    Dead {
        reason: String,
        url: Url,
        /// 404 or 410. `None` where the domain or only the anchor is missing.
        status: Option<u16>,
    },
    Unverified(String),
    Skipped(String),
}

/// Why there is no page to look at.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PageReadError {
    /// A confirmed 404 or 410.
    #[error("{0}")]
    Gone(String),
    /// The site gave no answer at all.
    #[error("{0}")]
    Unreachable(String),
    /// A confirmed 500.
    #[error("{0}")]
    ServerError(String),
    #[error("{0}")]
    Failed(String),
}

impl Site {
    /// The page at the end of the address's redirects. It is rendered if `render` or the settings say so.
    pub fn read_page<'a>(&'a self, url: &'a Url, render: bool) -> LocalBoxFuture<'a, Result<Page, PageReadError>> {
        Box::pin(async move {
            let (crawler, answer) =
                self.fetch_fresh(url, UrlSource::Listed).await.map_err(PageReadError::Unreachable)?;
            let reply = answer.result.map_err(|miss| match miss {
                FetchError::Dead(_) => PageReadError::Gone(miss.to_string()),
                FetchError::Unverified(
                    UnverifiedReason::Connection(_)
                    | UnverifiedReason::Timeout(_)
                    | UnverifiedReason::Tls(_)
                    | UnverifiedReason::Unresolved,
                ) => PageReadError::Unreachable(miss.to_string()),
                FetchError::Unverified(UnverifiedReason::Status(500)) => PageReadError::ServerError(miss.to_string()),
                _ => PageReadError::Failed(miss.to_string()),
            })?;
            if !is_readable(crawler, &answer.url, &reply) {
                return Err(PageReadError::Failed(format!("{} is not one of the site's pages", answer.url)));
            }
            let served =
                parse_response(&answer.url, &reply).map_err(|error| PageReadError::Failed(error.to_string()))?;
            crawler.learn_passwords(&served.targets_with_passwords);
            if self.is_new_maintenance_notice(&served) {
                return Err(PageReadError::Failed(MAINTENANCE_REASON.into()));
            }
            let renderer = Renderer::new(&self.config.render, crawler);
            let is_needed = render
                || renderer.is_required(&served.url)
                || renderer.is_possible(&served) && is_script_shell(&served);
            if !(is_needed && reply.is_html()) {
                return Ok(served);
            }
            let mut page = renderer
                .render(&served.url, &reply)
                .await
                .map_err(|error| PageReadError::Failed(error.to_string()))?
                .page;
            (page.header_links, page.misdeclared) = (served.header_links, served.misdeclared);
            Ok(page)
        })
    }

    /// The verdict on a link, its fragment included.
    pub fn check_link<'a>(&'a self, link: &'a Url) -> LocalBoxFuture<'a, LinkVerdict> {
        Box::pin(async move {
            let (crawler, FetchOutcome { url, result, .. }) = match self.fetch_fresh(link, UrlSource::Linked).await {
                Ok(asked) => asked,
                Err(reason) => return LinkVerdict::Unverified(reason),
            };
            let landing = Some(&url).filter(|url| crawler.scope.identity(url) != crawler.scope.identity(link));
            let reply = match result {
                Ok(reply) => reply,
                Err(miss @ FetchError::Dead(gone)) => {
                    let status = if let DeadReason::Status(status) = gone { Some(status) } else { None };
                    return LinkVerdict::Dead { reason: explain_fetch_error(&miss, landing), url, status };
                }
                Err(miss @ FetchError::Unverified(_)) => {
                    return LinkVerdict::Unverified(explain_fetch_error(&miss, landing));
                }
                Err(miss @ FetchError::Skipped(_)) => return LinkVerdict::Skipped(explain_fetch_error(&miss, landing)),
            };
            let says_maintenance =
                || parse_response(&url, &reply).is_ok_and(|page| self.is_new_maintenance_notice(&page));
            if reply.is_html() && is_readable(crawler, &url, &reply) && says_maintenance() {
                return LinkVerdict::Unverified(MAINTENANCE_REASON.into());
            }
            let fragment = link.fragment().filter(|fragment| url.fragment().is_none() && names_an_element(fragment));
            if let Some(fragment) = fragment.filter(|_| reply.is_html() && is_readable(crawler, &url, &reply)) {
                match self.has_anchor(crawler, &url, &reply, fragment).await {
                    Ok(true) => {}
                    Ok(false) => {
                        return LinkVerdict::Dead { reason: missing_anchor_reason(fragment), url, status: None };
                    }
                    Err(reason) => return LinkVerdict::Unverified(reason),
                }
            }
            LinkVerdict::Alive { status: reply.status, url }
        })
    }

    /// What the sources of truth for this page say just now.
    pub async fn source_values(&self, page: &Url) -> FxHashMap<String, SourceValue> {
        let get = |url: Url| async move { self.crawler.fetch_api_body(&url).await };
        SourcesOfTruth::new(&self.config, &self.rules).read_for(page, get).await
    }

    /// A page about maintenance is no notice if the last sweep knew it by that heading.
    fn is_new_maintenance_notice(&self, page: &Page) -> bool {
        let appearance = PageAppearance::of(page);
        // The survey is as large as the site, so it is read only for such a page.
        let before =
            || self.services.history.as_ref()?.known_pages(&self.config).ok()??.signature(fingerprint(&page.url));
        appearance.says_maintenance && appearance.is_new_maintenance_notice(before())
    }

    async fn has_anchor(
        &self,
        crawler: &Crawler,
        url: &Url,
        reply: &HttpResponse,
        fragment: &str,
    ) -> Result<bool, String> {
        let served = parse_response(url, reply).map_err(|error| error.to_string())?;
        let renderer = Renderer::new(&self.config.render, crawler);
        let trust = if is_script_shell(&served) || is_redirect_stub(&served) {
            AnchorTrust::None
        } else {
            AnchorTrust::Complete
        };
        let mut known = (Anchors::of(&served), trust);
        if !known.0.resolves(fragment) && (renderer.is_possible(&served) || renderer.is_required(url)) {
            match renderer.render(url, reply).await {
                Ok(shown) => known = shown.anchors(&served),
                Err(RenderError::Unavailable(_)) => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        match (known.0.resolves(fragment), known.1) {
            (false, AnchorTrust::None) => Err("the page's anchors cannot be read from what it serves".into()),
            (has, _) => Ok(has),
        }
    }

    pub(crate) async fn fetch_fresh(&self, url: &Url, source: UrlSource) -> Result<(&Crawler, FetchOutcome), String> {
        let crawler = self.crawler_with_robots.get_or_try_init(|| self.crawler.with_robots()).await;
        let crawler = crawler.map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
        let url = Url::parse(&crawler.scope.identity(url)).map_err(|error| error.to_string())?;
        let lacks_login = self.lacks_login().await;
        let mut answer = crawler.fetch(&url, FetchOptions { source, fresh: true, ..FetchOptions::PAGE }).await;
        if lacks_login && crawler.is_on_site(&answer.url) && matches!(answer.result, Err(FetchError::Dead(_))) {
            answer.result =
                Err(UnverifiedReason::Other("it may be private, and the login did not succeed".into()).into());
        }
        Ok((crawler, answer))
    }
}

fn is_readable(crawler: &Crawler, url: &Url, reply: &HttpResponse) -> bool {
    crawler.is_on_site(url) && reply.is_whole && (reply.is_html() || reply.is_css())
}
