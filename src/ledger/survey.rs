//! What the sweeps have seen of the site as a whole.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Ledger, folder};
use crate::config::Config;
use crate::crawl::{Scope, locked};
use crate::fingerprint::{fingerprint, fingerprint_of, fingerprint_of_anchor};
use crate::known_pages::KnownPages;

const FILE: &str = "survey.json";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Survey {
    /// Whether a sweep has reached the whole site, so that an address missing here is missing there.
    pub complete: bool,
    /// The site's living addresses, as path and query.
    pub routes: BTreeSet<String>,
    /// The addresses that the sitemap lists, as path and query.
    pub sitemap: BTreeSet<String>,
    /// Hashes of the targets that were alive. During an outage: before it.
    pub alive: BTreeSet<u64>,
    pub outage: Option<Outage>,
    /// Hashes of the targets that have left `alive`.
    #[serde(default)]
    pub once_alive: BTreeSet<u64>,
    /// Hashes of the elements that other pages link to. `None` until a sweep has reached the whole site.
    #[serde(default)]
    pub linked_anchors: Option<BTreeSet<u64>>,
    /// `None` in format 1, and until a sweep has found the site healthy.
    #[serde(default)]
    pub pages: Option<KnownPages>,
}

/// So many targets have died at once that the fault is unlikely to be theirs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Outage {
    pub since: Timestamp,
    /// Hashes of the targets that died.
    pub died: BTreeSet<u64>,
    pub were_alive: usize,
}

impl Survey {
    /// Needs no lock, so that `lint` works beside a running sweep.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        folder::read(&config.state_folder().join(FILE))
    }

    /// Whether any sweep has seen this target alive, also if it has died since.
    pub fn was_ever_alive(&self, target: &Url) -> bool {
        // On the site, a target is remembered without its tracking parameters.
        let hashes = [fingerprint(target), fingerprint_of(&Scope::around(target).identity(target))];
        hashes.iter().any(|hash| self.alive.contains(hash) || self.once_alive.contains(hash))
    }

    /// Whether another page of the site links to the element with this decoded id. True if the survey cannot know.
    pub fn is_linked_to(&self, page: &Url, id: &str) -> bool {
        let anchor = fingerprint_of_anchor(page.path(), fingerprint_of(id));
        self.linked_anchors.as_ref().is_none_or(|linked| linked.contains(&anchor))
    }

    /// Format 1 has only routes, of which those that are spelt like pages have to do.
    pub fn known_pages(&self, site: &Url) -> Cow<'_, KnownPages> {
        if let Some(pages) = &self.pages {
            return Cow::Borrowed(pages);
        }
        let scope = Scope::around(site);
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

    /// Drops the targets that `is_kept` refuses from `alive`, and remembers that they were.
    pub fn retain_alive(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.once_alive.extend(self.alive.extract_if(.., |target| !is_kept(*target)));
    }

    /// Takes what the outage has left for the site's new state. Returns whether there was an outage.
    pub fn accept_outage(&mut self) -> bool {
        let Some(outage) = self.outage.take() else { return false };
        self.retain_alive(|target| !outage.died.contains(&target));
        true
    }
}

impl Outage {
    pub fn describe(&self) -> String {
        format!(
            "an outage: {} of the {} targets that were alive have died. Dead-link repairs stop until a sweep finds them back, or `sitemend bugs retry --outage` says that they are gone for good",
            self.died.len(),
            self.were_alive
        )
    }
}

impl Ledger {
    pub fn survey(&self) -> Result<Option<Survey>> {
        self.folder.read(FILE)
    }

    pub fn has_survey(&self) -> bool {
        self.folder.join(FILE).exists()
    }

    /// Reads the survey, which is as large as the site, only the first time.
    pub fn outage(&self) -> Result<Option<Outage>> {
        let mut known = locked(&self.outage);
        if known.is_none() {
            *known = Some(self.survey()?.and_then(|survey| survey.outage));
        }
        Ok(known.clone().flatten())
    }

    /// Takes a person's word that the site is meant to be as the outage left it. Returns whether there was an outage.
    pub async fn accept_outage(&self) -> Result<bool> {
        let _turn = self.turn().await;
        let mut survey = self.survey()?.unwrap_or_default();
        if !survey.accept_outage() {
            return Ok(false);
        }
        self.save_survey(&survey)?;
        Ok(true)
    }

    /// From here on, the ledger refuses another site's config.
    pub fn save_survey(&self, survey: &Survey) -> Result<()> {
        self.folder.bind_to_site()?;
        let saved = self.folder.write(FILE, survey);
        *locked(&self.outage) = saved.is_ok().then(|| survey.outage.clone());
        saved
    }
}
