//! Lets an audit read what earlier sweeps have stored.

use std::sync::Arc;

use anyhow::Result;
use sitemend_audit::{Services, SiteHistory};
use sitemend_config::Config;
use sitemend_evidence::known_pages::KnownPages;
use sitemend_ledger::{Ledger, SiteInventory};
use sitemend_page::element_fingerprint::SelectorState;

/// The history in the state folder of a site's config.
pub struct StoredHistory;

impl SiteHistory for StoredHistory {
    fn selectors(&self, config: &Config) -> Result<Option<SelectorState>> {
        Ledger::read_remembered(config)
    }

    fn known_pages(&self, config: &Config) -> Result<Option<KnownPages>> {
        Ok(SiteInventory::read(config)?.and_then(|inventory| inventory.pages))
    }
}

impl StoredHistory {
    /// Returns the services of a site whose pages are all read in this process.
    pub fn without_workers() -> Services {
        Services { history: Some(Arc::new(Self)), workers: None }
    }
}

#[cfg(test)]
mod tests {
    use sitemend_audit::{AuditPlan, FOLDER_URL, Site};
    use sitemend_config::Config;
    use sitemend_ledger::SiteInventory;
    use tokio_util::sync::CancellationToken;
    use url::Url;

    #[tokio::test(flavor = "multi_thread")]
    async fn an_id_is_linked_to_only_if_another_page_names_it() {
        let (folder, site) = (tempfile::tempdir().unwrap(), Url::parse(FOLDER_URL).unwrap());
        for (name, html) in [
            ("index.html", "<a href=a.html#caf%C3%A9>1</a> <a href='a.html?tab=2#size:~:text=big'>2</a>"),
            ("a.html", "<h2 id=café>Café</h2><h2 id=size>Size</h2><h2 id=own>Own</h2><a href=#own>Down</a>"),
        ] {
            std::fs::write(folder.path().join(name), format!("<meta charset=utf-8>{html}")).unwrap();
        }
        let opened =
            Site::open_folder(Config::for_site(site.clone()), Default::default(), folder.path()).await.unwrap();
        let audit = opened
            .audit(AuditPlan { keeps_state: true, ..AuditPlan::default() }, CancellationToken::new())
            .await
            .unwrap();
        let inventory = SiteInventory { linked_anchors: Some(audit.census.linked_anchors), ..SiteInventory::default() };
        let page = site.join("a.html").unwrap();
        assert_eq!(["café", "size", "own"].map(|id| inventory.is_linked_to(&page, id)), [true, true, false]);
        assert!(!inventory.is_linked_to(&site, "size") && SiteInventory::default().is_linked_to(&page, "own"));
    }
}
