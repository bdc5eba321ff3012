//! The stored texts that an agent may read and edit: those whose words every reader of the page already gets.

use std::collections::BTreeSet;

use sitemend_ledger::Bug;
use sitemend_page::Page;
use sitemend_stores::StoredDocument;

use super::LaneContext;
use super::post::gather_sources;
use super::post::sources::PageSources;
use crate::error::{HealError, HealResult};

/// Returns the bug's public page, with its own document and the other places that hold the bug's occurrences.
pub(crate) async fn of_bug(context: &mut LaneContext<'_>, bug: &mut Bug) -> HealResult<(Page, Vec<StoredDocument>)> {
    let mut page = PageSources::of_public_page(context, bug).await?;
    Box::pin(gather_sources(context, bug, &mut page)).await?;
    let (mut documents, mut refusal) = (Vec::new(), page.no_document.map(HealError::Hold));
    for source in page.sources {
        let permitted = source.obstacle.map_or(Ok(()), |obstacle| Err(obstacle.into()));
        match permitted.and_then(|()| ensure_public(&source.document, &source.page, &page.public)) {
            Ok(()) => documents.push(source.document),
            Err(why) => refusal = Some(why),
        }
    }
    if documents.is_empty() {
        return Err(refusal.unwrap_or_else(|| HealError::Hold("no stored text holds this bug any more".into())));
    }
    Ok((page.public, documents))
}

/// Fails for a published document that is kept behind a password or a membership. Plugins do that in ways that no store
/// reports, so the document's words are also looked for on its page.
pub(crate) fn ensure_public(document: &StoredDocument, source: &Page, public: &Page) -> HealResult<()> {
    let words = |page: &Page| -> BTreeSet<String> {
        page.text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let is_mostly_hidden = || {
        let (stored, shown) = (words(source), words(public));
        stored.difference(&shown).count() * 2 > stored.len()
    };
    if document.is_for_members() || document.role.place_name().is_none() && is_mostly_hidden() {
        let cause = "the page does not show this document's text to every reader, so no agent gets it";
        return Err(HealError::hold(cause, "A person must repair it"));
    }
    Ok(())
}
