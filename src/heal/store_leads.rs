//! Asks a CMS where the content of dead addresses went, for sweeps and for the write policy.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sitemend_base::address::without_fragment;
use sitemend_config::Config;
use sitemend_config::cms::{CmsConfig, WordPressWriteGuard};
use sitemend_evidence::moves::StoreLead;
use sitemend_stores::move_keeper::{LinkId, LinkedAddress};
use sitemend_stores::wordpress::link_ids;
use sitemend_stores::{Store, StoreResult};
use url::Url;

/// A sweep asks about so many addresses. The healer asks about each one that it works on.
const MAX_ADDRESSES: usize = 5000;

/// The addresses to ask about, each with the ids of all its links. So links that disagree prove nothing.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LeadQuestions(BTreeMap<Url, BTreeSet<LinkId>>);

/// What the store has said of each address.
#[derive(Clone, Default)]
pub(crate) struct StoreLeads(BTreeMap<Url, Vec<StoreLead>>);

/// The answers of one run. A question makes the store search its tables, and many pages may have the same link.
#[derive(Default)]
pub(crate) struct AskedLeads(RefCell<BTreeMap<LeadQuestions, StoreLeads>>);

impl AskedLeads {
    pub(crate) async fn ask(&self, store: &dyn Store, questions: LeadQuestions) -> StoreResult<StoreLeads> {
        if let Some(known) = self.0.borrow().get(&questions) {
            return Ok(known.clone());
        }
        let leads = questions.clone().ask(store).await?;
        self.0.borrow_mut().insert(questions, leads.clone());
        Ok(leads)
    }
}

impl LeadQuestions {
    pub(crate) fn add(&mut self, address: &Url, ids: impl IntoIterator<Item = LinkId>) {
        self.0.entry(without_fragment(address)).or_default().extend(ids);
    }

    /// Adds an address with the id that a finding's excerpt shows.
    pub(crate) fn add_found(&mut self, address: &Url, excerpt: &str) {
        self.add(address, link_ids::in_start_tag(excerpt));
    }

    pub(crate) async fn ask(self, store: &dyn Store) -> StoreResult<StoreLeads> {
        let Some(keeper) = store.move_keeper() else { return Ok(StoreLeads::default()) };
        let asked = self.0.into_iter().take(MAX_ADDRESSES).map(|(address, ids)| LinkedAddress { address, ids });
        let asked: Vec<LinkedAddress> = asked.collect();
        let answers = keeper.leads(&asked).await?;
        Ok(StoreLeads(asked.into_iter().map(|link| link.address).zip(answers).collect()))
    }

    /// Opens the store and asks it, unless it is of a kind that has no leads.
    pub(crate) async fn open_and_ask(self, config: &Config) -> Result<StoreLeads> {
        let has_leads =
            matches!(&config.cms, Some(CmsConfig::WordPress(cms)) if cms.guard == WordPressWriteGuard::Plugin);
        if self.0.is_empty() || !has_leads {
            return Ok(StoreLeads::default());
        }
        Ok(self.ask(&*sitemend_stores::open(config).await?).await?)
    }
}

impl StoreLeads {
    pub(crate) fn of(&self, address: &Url) -> &[StoreLead] {
        self.0.get(&without_fragment(address)).map_or(&[], Vec::as_slice)
    }
}

/// Returns the first line of an error, to go into a notice's sentence.
pub(crate) fn cause_of(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().trim_end_matches('.').into()
}
