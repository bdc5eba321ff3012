//! Looks for where the content of a dead address went, with all that the ledger and the store know.

use sitemend_evidence::moves::{DeadAddress, MoveConclusion, MoveSearch};
use sitemend_ledger::Bug;
use sitemend_page::text_in_link_excerpt;
use sitemend_stores::StoreError;
use sitemend_stores::wordpress::link_ids;
use url::Url;

use super::WritePolicy;
use super::dead_link_remedy::DeadLink;
use crate::error::{HealError, HealResult};
use crate::moves::{AskedAddresses, add_recorded_moves, add_store};
use crate::store_leads::{LeadQuestions, StoreLeads};

/// The search of one run, which reads the store's history once.
pub(super) struct RunSearch {
    pub search: MoveSearch,
    asked: AskedAddresses,
    notice: Option<String>,
}

impl WritePolicy<'_> {
    pub(super) async fn run_search(&self) -> HealResult<&RunSearch> {
        let open = async || {
            let (inventory, mut memory) = (self.inventory()?, self.ledger.identities()?.into_memory()?);
            // A check adds a new page to the routes only, and a ledger of format 1 has nothing else.
            memory.add_living(inventory.routes.iter().map(String::as_str));
            let mut search = MoveSearch::new(self.site.scope().clone(), memory, inventory.complete);
            let mut notice = None;
            if let Some(store) = &self.store {
                notice = add_store(&mut search, &**store, true).await.map_err(HealError::unavailable)?;
            }
            add_recorded_moves(&mut search, &self.site.config, &self.ledger.known_moves()?);
            Ok(RunSearch { search, asked: AskedAddresses::default(), notice })
        };
        self.run_search.get_or_try_init(open).await
    }

    /// Says why this run had less evidence than it might, if it has looked for any.
    pub(crate) fn evidence_notice(&self) -> Option<&str> {
        self.run_search.get()?.notice.as_deref()
    }

    /// Asks the store about addresses that the link is dead at, with the ids that its document has for the link.
    pub(super) async fn ask_store(
        &self,
        bug: &Bug,
        link: &DeadLink<'_>,
        addresses: &[Url],
    ) -> Result<StoreLeads, StoreError> {
        let Some(store) = self.store.as_deref().filter(|store| store.move_keeper().is_some() && !addresses.is_empty())
        else {
            return Ok(StoreLeads::default());
        };
        let page = Url::parse(&format!("{}{}", self.site.scope().origin(), bug.page));
        let page = page.unwrap_or_else(|_| self.site.config.url().clone());
        // A link to a former host is searched for by its path here, and the document has the other address.
        let written = link.tracked.url().unwrap_or_else(|| link.target.clone());
        let mut ids = link_ids::in_document(link.document.text(), &page, &written);
        if ids.is_empty() {
            ids.extend(link_ids::in_start_tag(&link.tracked.excerpt));
        }
        let mut questions = LeadQuestions::default();
        for address in addresses {
            questions.add(address, ids.clone());
        }
        self.asked_leads.ask(store, questions).await
    }

    /// Searches for the link's own address, and for `end`, where its redirects lead. Returns `None` if neither is the
    /// site's.
    pub(super) async fn find_moved(
        &self,
        bug: &Bug,
        link: &DeadLink<'_>,
        end: &Url,
        is_page_dead: bool,
    ) -> HealResult<Option<MoveConclusion>> {
        let scope = self.site.scope();
        // The address at which a generator leaves a link to a missing file never had a page.
        let mut addresses = vec![self.intended.get(&link.tracked.key).unwrap_or(link.target)];
        if is_page_dead && scope.identity(end) != scope.identity(link.target) {
            addresses.push(end);
        }
        addresses.retain(|address| scope.is_own_host(address));
        let mut living_page = None;
        if !is_page_dead && !addresses.is_empty() {
            let page = self.site.read_page(link.target, false).await.map_err(|why| HealError::wait(why.to_string()))?;
            living_page = Some((page.url.clone(), Vec::from_iter(page.anchors().map(String::from))));
        }
        let living_page = living_page.as_ref().map(|(url, ids)| (url, ids.as_slice()));
        // These are the words as the sweep saw them, so that both offer the same.
        let text = text_in_link_excerpt(&link.tracked.excerpt, link.target).unwrap_or_default();
        let dead_pages = Vec::from_iter(addresses.iter().filter(|_| is_page_dead).map(|url| (*url).clone()));
        let leads = self.ask_store(bug, link, &dead_pages).await.map_err(|error| match error {
            StoreError::Setup(_) => HealError::from(error),
            why => HealError::wait(format!("the CMS cannot be asked where this address went: {why}")),
        })?;
        let mut best: Option<MoveConclusion> = None;
        for url in addresses {
            let RunSearch { search, asked, .. } = self.run_search().await?;
            let dead = DeadAddress { url, text: &text, is_anchor: link.is_anchor, linked_from: &bug.page, living_page };
            let found =
                asked.suggest(self.site, search, &dead, leads.of(url), |_| false).await.not_leading_to(&bug.page);
            if found.suggestions.proven().is_some() {
                return Ok(Some(found));
            }
            best = best.filter(|best| !best.suggestions.is_empty()).or(Some(found));
        }
        Ok(best)
    }
}
