//! What the sweeps have seen of the site as a whole.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ledger, folder};
use crate::config::Config;
use crate::crawl::locked;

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

    /// From here on, the ledger refuses another site's config.
    pub fn save_survey(&self, survey: &Survey) -> Result<()> {
        self.folder.bind_to_site()?;
        let saved = self.folder.write(FILE, survey);
        *locked(&self.outage) = saved.is_ok().then(|| survey.outage.clone());
        saved
    }
}
