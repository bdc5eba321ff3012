//! A static host answers 404 for each route of an app, and sends the app along. Only running it tells a route that has
//! content from one that has none.
//!
//! On your site, such a route is rendered, and is dead if it shows nothing, "not found", or what a made-up route shows.
//! Without Chrome, and on other hosts, it is unverified. A 404 counts as an app if it has scripts, does not say "not
//! found", and is either empty or the same as the front page.

use sitemend_crawl::{Crawler, FetchOptions, FetchOutcome, HttpResponse, PREVIEW_BYTES, UnverifiedReason};
use sitemend_page::Page;
use sitemend_rules::reader_error::{NotFoundPage, is_blank, is_unmounted};
use tokio::sync::OnceCell;
use url::Url;

use super::page_outline::PageOutline;
use crate::page_anchors::is_redirect_stub;
use crate::renderer::Renderer;
use crate::requests::{ONE_TRY, parse_response, unknown_address};
use crate::soft_404::is_front_page;

pub(super) const REASON: &str = "404 Not Found, but with an app that may show the page";

#[derive(Default)]
pub(crate) struct AppRoutes {
    /// What the app shows for a route that cannot exist. An app that shows nothing there leaves nothing to learn.
    unknown_route: OnceCell<Option<NotFoundPage>>,
}

impl AppRoutes {
    /// Changes a 404 of the site into its page if the app has one there, or makes it unverified if that is not known.
    pub(crate) async fn judge(&self, crawler: &Crawler, renderer: &Renderer, fetched: &mut FetchOutcome) {
        let Some(response) = fetched.error_page.take().map(|page| as_page(*page)) else { return };
        match self.has_content(crawler, renderer, &fetched.url, &response).await {
            Some(true) => fetched.result = Ok(response),
            Some(false) => {}
            None => fetched.result = Err(UnverifiedReason::Other(REASON.into()).into()),
        }
    }

    async fn has_content(&self, crawler: &Crawler, renderer: &Renderer, url: &Url, app: &HttpResponse) -> Option<bool> {
        let shown = render(renderer, url, app).await?;
        if shows_nothing(&shown) || PageOutline::of(&shown, url).is_not_found_notice {
            return Some(false);
        }
        // Many apps show their front page for an unknown route.
        if is_front_page(url) {
            return Some(true);
        }
        let probe = async || {
            let fetched = crawler.fetch(&unknown_address(crawler, "")?, FetchOptions { fresh: true, ..ONE_TRY }).await;
            render(renderer, &fetched.url, &as_page(*fetched.error_page?)).await
        };
        let learn = async || Ok::<_, ()>(NotFoundPage::learn(&probe().await.ok_or(())?, &probe().await.ok_or(())?));
        let unknown = self.unknown_route.get_or_try_init(learn).await.ok()?;
        Some(!unknown.as_ref().is_some_and(|unknown| unknown.matches(&shown)))
    }
}

fn as_page(response: HttpResponse) -> HttpResponse {
    HttpResponse { status: 200, is_whole: response.body.len() <= PREVIEW_BYTES, ..response }
}

fn shows_nothing(page: &Page) -> bool {
    is_blank(page) || is_unmounted(page)
}

/// Returns `None` unless the page is all that a reader would see.
async fn render(renderer: &Renderer, url: &Url, app: &HttpResponse) -> Option<Page> {
    if !(app.is_whole && renderer.is_possible(&parse_response(url, app).ok()?)) {
        return None;
    }
    let view = renderer.render(url, app).await.ok()?;
    (view.withheld.is_empty() && !is_redirect_stub(&view.page)).then_some(view.page)
}
