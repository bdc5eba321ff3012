//! Single questions to the site between audits, asked anew and past any cache that will stand aside.

use futures::future::LocalBoxFuture;
use rustc_hash::FxHashMap;
use sitemend_base::fingerprint::fingerprint;
use sitemend_browser::{RenderError, is_script_shell};
use sitemend_crawl::{Answer, Ask, Crawler, Doubt, Gone, Miss, Reply, Standing};
use sitemend_page::Page;
use url::Url;

use crate::anchors::{Anchors, names_an_element};
use crate::appearance::{Appearance, MAINTENANCE};
use crate::forms::is_stub;
use crate::graph::Trust;
use crate::render::Renderer;
use crate::sources::{Reading, Sources};
use crate::visit::parse;
use crate::{Site, explain, no_anchor};

/// What a link is, right now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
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
pub enum Unread {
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
    pub fn read_page<'a>(&'a self, url: &'a Url, render: bool) -> LocalBoxFuture<'a, Result<Page, Unread>> {
        Box::pin(async move {
            let (crawler, answer) = self.ask(url, Standing::Listed).await.map_err(Unread::Unreachable)?;
            let reply = answer.result.map_err(|miss| match miss {
                Miss::Dead(_) => Unread::Gone(miss.to_string()),
                Miss::Unverified(Doubt::Connection(_) | Doubt::Timeout(_) | Doubt::Tls(_) | Doubt::Unresolved) => {
                    Unread::Unreachable(miss.to_string())
                }
                Miss::Unverified(Doubt::Status(500)) => Unread::ServerError(miss.to_string()),
                _ => Unread::Failed(miss.to_string()),
            })?;
            if !is_readable(crawler, &answer.url, &reply) {
                return Err(Unread::Failed(format!("{} is not one of the site's pages", answer.url)));
            }
            let served = parse(&answer.url, &reply).map_err(|error| Unread::Failed(error.to_string()))?;
            crawler.learn_passwords(&served.with_passwords);
            if self.is_new_notice(&served) {
                return Err(Unread::Failed(MAINTENANCE.into()));
            }
            let renderer = Renderer::new(&self.config.render, crawler);
            let is_needed = render
                || renderer.is_required(&served.url)
                || renderer.is_possible(&served) && is_script_shell(&served);
            if !(is_needed && reply.is_html()) {
                return Ok(served);
            }
            let mut page =
                renderer.render(&served.url, &reply).await.map_err(|error| Unread::Failed(error.to_string()))?.page;
            (page.header_links, page.misdeclared) = (served.header_links, served.misdeclared);
            Ok(page)
        })
    }

    /// The verdict on a link, its fragment included.
    pub fn check_link<'a>(&'a self, link: &'a Url) -> LocalBoxFuture<'a, Verdict> {
        Box::pin(async move {
            let (crawler, Answer { url, result, .. }) = match self.ask(link, Standing::Linked).await {
                Ok(asked) => asked,
                Err(reason) => return Verdict::Unverified(reason),
            };
            let landing = Some(&url).filter(|url| crawler.scope.identity(url) != crawler.scope.identity(link));
            let reply = match result {
                Ok(reply) => reply,
                Err(miss @ Miss::Dead(gone)) => {
                    let status = if let Gone::Status(status) = gone { Some(status) } else { None };
                    return Verdict::Dead { reason: explain(&miss, landing), url, status };
                }
                Err(miss @ Miss::Unverified(_)) => return Verdict::Unverified(explain(&miss, landing)),
                Err(miss @ Miss::Skipped(_)) => return Verdict::Skipped(explain(&miss, landing)),
            };
            let says_maintenance = || parse(&url, &reply).is_ok_and(|page| self.is_new_notice(&page));
            if reply.is_html() && is_readable(crawler, &url, &reply) && says_maintenance() {
                return Verdict::Unverified(MAINTENANCE.into());
            }
            let fragment = link.fragment().filter(|fragment| url.fragment().is_none() && names_an_element(fragment));
            if let Some(fragment) = fragment.filter(|_| reply.is_html() && is_readable(crawler, &url, &reply)) {
                match self.has_anchor(crawler, &url, &reply, fragment).await {
                    Ok(true) => {}
                    Ok(false) => return Verdict::Dead { reason: no_anchor(fragment), url, status: None },
                    Err(reason) => return Verdict::Unverified(reason),
                }
            }
            Verdict::Alive { status: reply.status, url }
        })
    }

    /// What the sources of truth for this page say just now.
    pub async fn readings(&self, page: &Url) -> FxHashMap<String, Reading> {
        let get = |url: Url| async move { self.crawler.get(&url).await };
        Sources::new(&self.config, &self.rules).read_for(page, get).await
    }

    /// A page about maintenance is no notice if the last sweep knew it by that heading.
    fn is_new_notice(&self, page: &Page) -> bool {
        let appearance = Appearance::of(page);
        // The survey is as large as the site, so it is read only for such a page.
        let before =
            || self.services.history.as_ref()?.known_pages(&self.config).ok()??.signature(fingerprint(&page.url));
        appearance.says_maintenance && appearance.is_new_notice(before())
    }

    async fn has_anchor(&self, crawler: &Crawler, url: &Url, reply: &Reply, fragment: &str) -> Result<bool, String> {
        let served = parse(url, reply).map_err(|error| error.to_string())?;
        let renderer = Renderer::new(&self.config.render, crawler);
        let trust = if is_script_shell(&served) || is_stub(&served) { Trust::None } else { Trust::Complete };
        let mut known = (Anchors::of(&served), trust);
        if !known.0.has(fragment) && (renderer.is_possible(&served) || renderer.is_required(url)) {
            match renderer.render(url, reply).await {
                Ok(shown) => known = shown.anchors(&served),
                Err(RenderError::Unavailable(_)) => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        match (known.0.has(fragment), known.1) {
            (false, Trust::None) => Err("the page's anchors cannot be read from what it serves".into()),
            (has, _) => Ok(has),
        }
    }

    pub(super) async fn ask(&self, url: &Url, standing: Standing) -> Result<(&Crawler, Answer), String> {
        let crawler = self.obedient.get_or_try_init(|| self.crawler.with_robots()).await;
        let crawler = crawler.map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
        let url = Url::parse(&crawler.scope.identity(url)).map_err(|error| error.to_string())?;
        let lacks_login = self.lacks_login().await;
        let mut answer = crawler.fetch(&url, Ask { standing, fresh: true, ..Ask::PAGE }).await;
        if lacks_login && crawler.is_on_site(&answer.url) && matches!(answer.result, Err(Miss::Dead(_))) {
            answer.result = Err(Doubt::Other("it may be private, and the login did not succeed".into()).into());
        }
        Ok((crawler, answer))
    }
}

fn is_readable(crawler: &Crawler, url: &Url, reply: &Reply) -> bool {
    crawler.is_on_site(url) && reply.is_whole && (reply.is_html() || reply.is_css())
}
