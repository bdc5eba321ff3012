//! Asks the site for addresses that cannot exist, to know its answer when a real one gets the same.
//!
//! To recognise soft 404s, the crawl asks for a random address at the site's root, and for a second if that
//! answers 200. A page is a soft 404 if it has the same headings and words as those answers, apart from its own
//! address, numbers and whatever differed between the two. So is a page that redirects where they do, unless that is a
//! login page, or the page is another name for the front page, such as `/index.php`, or the redirect sets a cookie of
//! its own, as a currency switch does. A single-page app is compared after rendering.
//!
//! One folder or script may have soft 404s of its own. Where a page says "not found", in one of twelve languages, the
//! crawl asks once for a made-up name beside it, or for a made-up value in its query, and compares the two. Search
//! pages and empty lists are left out.

use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_crawl::{Crawler, FetchError, FetchOutcome, HttpResponse};
use sitemend_page::{Page, name_of};
use sitemend_rules::reader_error::NotFoundPage;
use tokio::sync::OnceCell;
use url::Url;

use crate::renderer::Renderer;
use crate::requests::{ONE_TRY, fetched_page, parse_response, unknown_address};

/// The names under which a site's front page also goes.
const FRONT_PAGES: &[&str] = &["", "default", "home", "homepage", "index", "main", "start", "welcome", "404"];
pub(crate) const LOGIN_WORDS: &[&str] =
    &["login", "log-in", "signin", "sign-in", "sign_in", "auth", "sso", "password", "consent"];

/// How the site answers for an address that does not exist.
#[derive(Default)]
pub(crate) enum Soft404 {
    /// The site answers with another error status, or in a way that cannot be recognised.
    #[default]
    Unrecognized,
    /// The site answers with 404 or 410, as it should.
    Status,
    Redirect {
        to: Url,
        is_permanent: bool,
        /// The names of the cookies that the redirect sets.
        cookies: Vec<String>,
    },
    Page(Box<CatchAllPage>),
}

/// The page that the site shows for any address.
pub(crate) struct CatchAllPage {
    probes: [(Url, HttpResponse); 2],
    served: Option<NotFoundPage>,
    rendered: OnceCell<Option<NotFoundPage>>,
    is_shell: bool,
    /// The start page is served the same, so for a page with scripts only a render can tell.
    is_also_start: bool,
}

impl Soft404 {
    /// Returns `None` if the site's answer cannot be recognised.
    pub(crate) async fn probe(crawler: &Crawler, start: Option<&FetchOutcome>) -> Option<Self> {
        let ask = async || {
            let url = unknown_address(crawler, "").filter(|url| !crawler.is_in_folder(url))?;
            Some(crawler.fetch(&url, ONE_TRY).await)
        };
        let read = |FetchOutcome { url: landing, has_moved, result, .. }: FetchOutcome| {
            let response = result.ok().filter(|response| response.is_html() && crawler.is_on_site(&landing))?;
            let page = parse_response(&landing, &response).ok()?;
            Some((page, response, has_moved))
        };
        let fetched = ask().await?;
        if matches!(fetched.result, Err(FetchError::Dead(_))) {
            return Some(Self::Status);
        }
        let cookies = fetched.redirect_cookies.clone();
        let (first, first_response, is_permanent) = read(fetched)?;
        let (second, second_response, _) = read(ask().await?)?;
        // A wall in front of the site is no word on what lies behind it.
        let asks_password = first.elements().any(|element| element.has_token("type", "password"));
        if first.url.path() == second.url.path() {
            let is_wall =
                asks_password || LOGIN_WORDS.iter().any(|word| first.url.path().to_lowercase().contains(word));
            return (!is_wall).then_some(Self::Redirect { to: first.url, is_permanent, cookies });
        }
        let is_wall = asks_password && !first.elements().any(|element| element.name() == "nav");
        let served = NotFoundPage::learn(&first, &second);
        let start = start.and_then(fetched_page);
        (!is_wall).then(|| {
            Self::Page(Box::new(CatchAllPage {
                is_also_start: served.as_ref().is_some_and(|known| start.is_none_or(|start| known.matches(&start))),
                is_shell: is_script_shell(&first),
                probes: [(first.url, first_response), (second.url, second_response)],
                served,
                rendered: OnceCell::new(),
            }))
        })
    }

    pub(crate) fn has_404(&self) -> bool {
        matches!(self, Self::Status)
    }

    pub(crate) fn has_catch_all_page(&self) -> bool {
        matches!(self, Self::Page(_))
    }

    /// Returns the name of the page that `requested` was sent to, if it was sent there as any unknown address is.
    pub(crate) fn redirect_of<'a>(&self, requested: &Url, fetched: &'a FetchOutcome) -> Option<&'a str> {
        let Self::Redirect { to, is_permanent, cookies } = self else { return None };
        let is_like_probe = to[..url::Position::AfterPath] == fetched.url[..url::Position::AfterPath]
            && fetched.has_moved == *is_permanent
            && fetched.url.query().is_some() == to.query().is_some()
            && fetched.url.fragment() == to.fragment()
            // A switch of currency or language does its work by a cookie.
            && fetched.redirect_cookies.iter().all(|name| cookies.contains(name) && !is_named_as_switch(requested));
        let leads_inward = to.path().to_lowercase().starts_with(requested.path().to_lowercase().trim_end_matches('/'));
        (is_like_probe && !leads_inward && !is_front_page(requested)).then(|| name_of(&fetched.url))
    }

    /// Returns what to compare the page with, if as served it could be the answer for an unknown address.
    pub(crate) fn suspects(&self, served: &Page) -> Option<&CatchAllPage> {
        let Self::Page(known) = self else { return None };
        let is_alike =
            known.served.as_ref().is_some_and(|page| page.matches(served)) || known.is_shell && is_script_shell(served);
        let may_be_start = known.is_also_start || known.is_shell;
        (is_alike && !(may_be_start && is_front_page(&served.url))).then_some(known)
    }
}

impl CatchAllPage {
    /// Whether the served page alone proves that it is this one.
    pub(crate) fn is_conclusive(&self, served: &Page) -> bool {
        !(has_scripts(served) && (self.is_shell || self.is_also_start))
    }

    pub(crate) async fn matches_rendered(&self, renderer: &Renderer, rendered: &Page) -> bool {
        let learn = async || {
            let [first, second] = self.probes.each_ref().map(|(url, response)| renderer.render(url, response));
            let (first, second) = futures::future::try_join(first, second).await.ok()?;
            let is_whole = first.withheld.is_empty() && second.withheld.is_empty();
            NotFoundPage::learn(&first.page, &second.page).filter(|_| is_whole)
        };
        self.rendered.get_or_init(learn).await.as_ref().is_some_and(|known| known.matches(rendered))
    }
}

fn is_named_as_switch(url: &Url) -> bool {
    regex::regex!(r"(?i-u)\b(currency|lang|language|locale|region|set|switch|theme)\b").is_match(name_of(url))
}

/// `/`, `/index.php`, `/home` and `/de/` all rightly lead to the front page.
pub(crate) fn is_front_page(url: &Url) -> bool {
    let path = url.path().trim_matches('/').to_lowercase();
    let stem = path.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default();
    let is_language = path.split('-').all(|part| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_lowercase()));
    FRONT_PAGES.contains(&stem) || is_language
}
