//! The cookies that a crawl carries from one page to the next.

use std::sync::Arc;

use cookie_store::CookieStore;

/// The cookies that the site has set on the way to a page.
#[derive(Clone, Default)]
pub struct SiteCookies {
    pub(crate) jar: Option<Arc<CookieStore>>,
    /// A hash of their names.
    pub(crate) names: u64,
}

/// A cookie may be a secret.
impl std::fmt::Debug for SiteCookies {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("SiteCookies")
    }
}
