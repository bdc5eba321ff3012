//! Checks that the site as a whole works. What an unhealthy site shows is no evidence for or against any bug.

use anyhow::{Result, bail};
use sitemend_audit::{PageReadError, Site};
use sitemend_base::error::UserError;
use sitemend_evidence::known_pages::KnownPages;

/// The site is down, has lost most of its known pages, or shows a maintenance page or a wall in their place.
#[derive(Debug, thiserror::Error)]
#[error("the site is not healthy: {0}")]
pub(crate) struct UnhealthySite(String);

/// Judges the site's health by a few fresh requests for pages that it is known to have.
pub(crate) async fn check_health(site: &Site, known: &KnownPages) -> Result<(), UnhealthySite> {
    Box::pin(site.probe_health(known)).await.map_err(|symptom| UnhealthySite(symptom.to_string()))
}

/// Fails if the site gives no answer at all. Any answer will do: a failing home page is a bug like another.
pub(crate) async fn ensure_site_is_reachable(site: &Site) -> Result<()> {
    let url = site.config.url();
    if let Err(PageReadError::Unreachable(why)) = site.read_page(url, false).await {
        let help =
            "A repair is verified on the public site, so nothing was done. Check `url`, and that the site is up.";
        bail!(UserError::new(format!("cannot reach {url}: {why}"), help));
    }
    Ok(())
}
