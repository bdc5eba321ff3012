//! Asks the site for addresses that cannot exist, to know its answer when a real one gets the same.

use crate::requests::{ONE_TRY, fetched_page, parse_response, unknown_address};
use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_crawl::{Crawler, FetchError, FetchOutcome, HttpResponse};
use sitemend_page::{Page, name_of};
use sitemend_rules::reader_error::NotFoundPage;
use tokio::sync::OnceCell;
use url::Url;

use crate::renderer::Renderer;

/// Names under which a site's front page also goes.
const FRONT_PAGES: &[&str] = &["", "default", "home", "homepage", "index", "main", "start", "welcome", "404"];
const LOGIN_WORDS: &[&str] = &["login", "log-in", "signin", "sign-in", "sign_in", "auth", "sso", "password", "consent"];

/// How the site answers for an address that does not exist.
#[derive(Default)]
pub enum Soft404 {
    /// With another error status, or in a way that cannot be recognised.
    #[default]
    Unrecognized,
    /// With 404 or 410, as it should.
    Status,
    Redirect {
        to: Url,
        is_permanent: bool,
    },
    Page(Box<CatchAllPage>),
}

pub struct CatchAllPage {
    probes: [(Url, HttpResponse); 2],
    served: Option<NotFoundPage>,
    rendered: OnceCell<Option<NotFoundPage>>,
    is_shell: bool,
    /// The start page is served the same, so for a page with scripts only a render can tell.
    is_also_start: bool,
}

impl Soft404 {
    /// Returns `None` if the site's answer cannot be recognised.
    pub async fn probe(crawler: &Crawler, start: Option<&FetchOutcome>) -> Option<Self> {
        let ask = async || {
            let url = unknown_address(crawler, "").filter(|url| !crawler.is_in_folder(url))?;
            Some(crawler.fetch(&url, ONE_TRY).await)
        };
        let read = |FetchOutcome { url: landing, has_moved, result }: FetchOutcome| {
            let reply = result.ok().filter(|reply| reply.is_html() && crawler.is_on_site(&landing))?;
            let page = parse_response(&landing, &reply).ok()?;
            Some((page, reply, has_moved))
        };
        let answer = ask().await?;
        if matches!(answer.result, Err(FetchError::Dead(_))) {
            return Some(Self::Status);
        }
        let ((first, first_reply, is_permanent), (second, second_reply, _)) = (read(answer)?, read(ask().await?)?);
        // A wall in front of the site is no word on what lies behind it.
        let asks_password = first.elements().any(|element| element.has_token("type", "password"));
        if first.url.path() == second.url.path() {
            let is_wall =
                asks_password || LOGIN_WORDS.iter().any(|word| first.url.path().to_lowercase().contains(word));
            return (!is_wall).then_some(Self::Redirect { to: first.url, is_permanent });
        }
        let is_wall = asks_password && !first.elements().any(|element| element.name() == "nav");
        let served = NotFoundPage::learn(&first, &second);
        let start = start.and_then(fetched_page);
        (!is_wall).then(|| {
            Self::Page(Box::new(CatchAllPage {
                is_also_start: served.as_ref().is_some_and(|known| start.is_none_or(|start| known.matches(&start))),
                is_shell: is_script_shell(&first),
                probes: [(first.url, first_reply), (second.url, second_reply)],
                served,
                rendered: OnceCell::new(),
            }))
        })
    }

    pub fn has_404(&self) -> bool {
        matches!(self, Self::Status)
    }

    pub fn has_catch_all_page(&self) -> bool {
        matches!(self, Self::Page(_))
    }

    /// The name of the page that `asked` was sent to, if it was sent there as any unknown address is.
    pub fn redirect_of<'a>(&self, asked: &Url, answer: &'a FetchOutcome) -> Option<&'a str> {
        let Self::Redirect { to, is_permanent } = self else { return None };
        let is_like_probe = to[..url::Position::AfterPath] == answer.url[..url::Position::AfterPath]
            && answer.has_moved == *is_permanent
            && answer.url.query().is_some() == to.query().is_some()
            && answer.url.fragment() == to.fragment();
        let leads_inward = to.path().to_lowercase().starts_with(asked.path().to_lowercase().trim_end_matches('/'));
        (is_like_probe && !leads_inward && !is_front_page(asked)).then(|| name_of(&answer.url))
    }

    /// What to compare the page with, if as served it could be the answer for an unknown address.
    pub fn suspects(&self, served: &Page) -> Option<&CatchAllPage> {
        let Self::Page(known) = self else { return None };
        let is_alike =
            known.served.as_ref().is_some_and(|page| page.matches(served)) || known.is_shell && is_script_shell(served);
        let may_be_start = known.is_also_start || known.is_shell;
        (is_alike && !(may_be_start && is_front_page(&served.url))).then_some(known)
    }
}

impl CatchAllPage {
    /// Whether the served page alone proves it.
    pub fn is_conclusive(&self, served: &Page) -> bool {
        !(has_scripts(served) && (self.is_shell || self.is_also_start))
    }

    pub async fn matches_rendered(&self, renderer: &Renderer, rendered: &Page) -> bool {
        let learn = async || {
            let [first, second] = self.probes.each_ref().map(|(url, reply)| renderer.render(url, reply));
            let (first, second) = futures::future::try_join(first, second).await.ok()?;
            let is_whole = first.withheld.is_empty() && second.withheld.is_empty();
            NotFoundPage::learn(&first.page, &second.page).filter(|_| is_whole)
        };
        self.rendered.get_or_init(learn).await.as_ref().is_some_and(|known| known.matches(rendered))
    }
}

/// `/`, `/index.php`, `/home` and `/de/` all rightly lead to the front page.
fn is_front_page(url: &Url) -> bool {
    let path = url.path().trim_matches('/').to_lowercase();
    let stem = path.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default();
    let is_language = path.split('-').all(|part| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_lowercase()));
    FRONT_PAGES.contains(&stem) || is_language
}
