//! What the sweeps have seen of the site as a whole.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::{fingerprint, fingerprint_of, fingerprint_of_anchor};
use sitemend_base::locked;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_evidence::PageSignature;
use sitemend_evidence::known_pages::KnownPages;
use url::Url;

use crate::{Ledger, Strikes, json_file};

const FILE: &str = "survey.json";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct SiteInventory {
    /// Whether a sweep has reached the whole site, so that an address missing here is missing there.
    pub complete: bool,
    /// It is stored before all that is as large as the site, so that it can be read alone.
    pub outage: Option<Outage>,
    /// The site's living addresses, as path and query.
    pub routes: BTreeSet<String>,
    /// The addresses that the sitemap lists, as path and query.
    pub sitemap: BTreeSet<String>,
    /// Hashes of the targets that were alive at the last sweep, or before the outage if there is one.
    pub alive: BTreeSet<u64>,
    /// Hashes of the targets that have left `alive`.
    #[serde(default)]
    pub once_alive: BTreeSet<u64>,
    /// Hashes of the elements that other pages link to. `None` until a sweep has reached the whole site.
    #[serde(default)]
    pub linked_anchors: Option<BTreeSet<u64>>,
    /// What healthy pages look like. It is `None` in format 1, and until a sweep has found the site healthy.
    #[serde(default)]
    pub pages: Option<KnownPages>,
    /// What some pages seem to show in their place, such as a maintenance page, and how long they have. By their hash.
    #[serde(default)]
    pub stand_ins: BTreeMap<u64, (PageSignature, Option<Strikes>)>,
}

/// So many targets have died at once that the fault is unlikely to be theirs, or the site itself is not healthy.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Outage {
    pub since: Timestamp,
    /// Hashes of the targets that died.
    pub died: BTreeSet<u64>,
    pub were_alive: usize,
    /// What is wrong with the site. `None` where it is only other hosts that have died.
    #[serde(default)]
    pub reason: Option<String>,
    /// The sweeps that have found the same gone and the rest healthy. With enough of them, it is accepted.
    #[serde(default)]
    pub strikes: Option<Strikes>,
}

impl SiteInventory {
    /// Reads the inventory with no lock, so that `lint` works beside a running sweep.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        json_file::read(&config.state_folder().join(FILE))
    }

    /// Whether any sweep has seen this target alive, also if it has died since.
    pub fn was_ever_alive(&self, target: &Url) -> bool {
        // On the site, a target is remembered without its tracking parameters.
        let hashes = [fingerprint(target), fingerprint_of(&SiteScope::around(target).identity(target))];
        hashes.iter().any(|hash| self.alive.contains(hash) || self.once_alive.contains(hash))
    }

    /// Whether another page of the site links to the element with this decoded id. True if the inventory cannot know.
    pub fn is_linked_to(&self, page: &Url, id: &str) -> bool {
        let anchor = fingerprint_of_anchor(page.path(), fingerprint_of(id));
        self.linked_anchors.as_ref().is_none_or(|linked| linked.contains(&anchor))
    }

    /// Returns what is known of healthy pages. Format 1 has only routes, of which those that are spelt like pages have
    /// to do.
    pub fn known_pages(&self, site: &Url) -> Cow<'_, KnownPages> {
        if let Some(pages) = &self.pages {
            return Cow::Borrowed(pages);
        }
        let scope = SiteScope::around(site);
        let is_page = |name: &&str| {
            let extension = name.rsplit('/').next().and_then(|last| last.rsplit_once('.'));
            name.starts_with(scope.root().path())
                && !name.contains('?')
                && extension.is_none_or(|(_, extension)| matches!(extension, "html" | "htm" | "php"))
        };
        let names: Vec<&str> = self.routes.iter().map(String::as_str).filter(is_page).collect();
        let origin = &site[..url::Position::BeforePath];
        let signatures = names.iter().map(|name| (fingerprint_of(&format!("{origin}{name}")), None)).collect();
        let mut pages = KnownPages { signatures, listed: self.sitemap.len(), ..KnownPages::default() };
        pages.choose_samples(&names);
        Cow::Owned(pages)
    }

    pub fn add_routes<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        self.routes.extend(names.map(String::from));
    }

    /// Drops the targets that `is_kept` refuses from `alive`, and remembers that they were.
    pub fn retain_alive(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.once_alive.extend(self.alive.extract_if(.., |target| !is_kept(*target)));
    }

    /// Takes what the outage has left for the site's new state. Returns whether there was an outage.
    pub fn accept_outage(&mut self) -> bool {
        if self.outage.is_none() && self.stand_ins.is_empty() {
            return false;
        }
        let died = self.outage.take().map(|outage| outage.died).unwrap_or_default();
        self.retain_alive(|target| !died.contains(&target));
        let pages = self.pages.get_or_insert_default();
        pages.signatures.retain(|page, _| !died.contains(page));
        let stand_ins = std::mem::take(&mut self.stand_ins);
        pages.signatures.extend(stand_ins.into_iter().map(|(page, (shown, _))| (page, Some(shown))));
        (pages.listed, pages.has_404) = (0, false);
        pages.accepted.extend(died);
        true
    }
}

impl Outage {
    pub fn describe(&self) -> String {
        if let Some(reason) = &self.reason {
            return format!(
                "an outage: {reason}. Sweeps fail and dead-link repairs stop until a sweep finds it over, or `sitemend bugs retry --outage` says that the site is meant to be so"
            );
        }
        format!(
            "an outage: {} of the {} targets that were alive have died. Dead-link repairs stop until a sweep finds them back, or `sitemend bugs retry --outage` says that they are gone for good",
            self.died.len(),
            self.were_alive
        )
    }
}

impl Ledger {
    pub fn inventory(&self) -> Result<Option<SiteInventory>> {
        self.folder.read(FILE)
    }

    pub fn has_inventory(&self) -> bool {
        self.folder.join(FILE).exists()
    }

    /// Returns the outage, without reading the rest of the inventory.
    pub fn outage(&self) -> Result<Option<Outage>> {
        let mut known = locked(&self.outage);
        if known.is_none() {
            *known = Some(json_file::read_field::<Option<Outage>>(&self.folder.join(FILE), "outage")?.flatten());
        }
        Ok(known.clone().flatten())
    }

    /// Takes a person's word that the site is meant to be as the outage left it. Returns whether there was an outage.
    pub async fn accept_outage(&self) -> Result<bool> {
        let _turn = self.turn().await;
        let mut inventory = self.inventory()?.unwrap_or_default();
        if !inventory.accept_outage() {
            return Ok(false);
        }
        self.save_inventory(&inventory)?;
        Ok(true)
    }

    /// Stores the inventory. From here on, the ledger refuses another site's config.
    pub fn save_inventory(&self, inventory: &SiteInventory) -> Result<()> {
        self.folder.bind_to_site()?;
        let saved = self.folder.write(FILE, inventory);
        *locked(&self.outage) = saved.is_ok().then(|| inventory.outage.clone());
        saved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inventory_of_format_1_knows_its_pages_and_goes_on_knowing_what_was_alive() {
        let url = |name| Url::parse("https://a.example/").unwrap().join(name).unwrap();
        let mut inventory: SiteInventory = serde_json::from_value(serde_json::json!({
            "complete": true, "routes": ["/", "/a/", "/a.png", "/b.html"], "sitemap": [], "alive": [fingerprint(&url("/a/"))],
            "outage": { "since": "2026-01-01T00:00:00Z", "died": [fingerprint(&url("/a/"))], "were_alive": 1 },
        }))
        .unwrap();
        assert_eq!(inventory.known_pages(&url("/")).samples, ["/", "/a/", "/b.html"]);
        assert!(inventory.accept_outage() && inventory.alive.is_empty());
        assert_eq!(
            ["/a/#top", "/a/?utm_source=x", "/c/"].map(|name| inventory.was_ever_alive(&url(name))),
            [true, true, false]
        );
    }
}
