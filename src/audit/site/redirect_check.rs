//! Asks anew where one link redirects to.

use futures::future::LocalBoxFuture;
use sitemend_crawl::{FetchError, UrlSource};
use sitemend_rules::link_move::LinkMove;
use url::Url;

use super::Site;
use crate::link_moves::confirmation::check_move;
use crate::link_moves::link_move;
use crate::requests::first_line;

impl Site {
    /// Returns the move that the link's redirects show just now, if they show one. The error says why that is not
    /// known. Whether the page at their end is a real one is for [`Site::check_link`] to say.
    pub fn check_redirect<'a>(&'a self, link: &'a Url) -> LocalBoxFuture<'a, Result<Option<LinkMove>, String>> {
        Box::pin(async move {
            let (crawler, fetched) = self.fetch_fresh(link, UrlSource::Linked).await.map_err(first_line)?;
            match &fetched.result {
                Ok(_) => {
                    let found = link_move(link, &fetched.redirects, &crawler.scope, self.rules.is_wordpress());
                    let Some(found) = found else { return Ok(None) };
                    Ok(check_move(crawler, &self.gone_pages.siblings, link, &fetched, false).await.apply_to(found))
                }
                Err(FetchError::Dead(_)) => Ok(None),
                Err(error) => Err(error.to_string()),
            }
        })
    }
}
