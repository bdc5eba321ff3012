//! The stored texts that an agent may read and edit: those whose words every reader of the page already gets.

use sitemend_ledger::Bug;
use sitemend_page::Page;

use super::LaneContext;
use super::post::gather_sources;
use super::post::sources::PageSources;
use crate::anchored_edit::DocumentText;
use crate::error::{HealError, HealResult};
use crate::public_text;

/// Returns the bug's public page, with its own document and the other places that hold the bug's occurrences.
pub(crate) async fn of_bug(context: &mut LaneContext<'_>, bug: &mut Bug) -> HealResult<(Page, Vec<DocumentText>)> {
    let mut page = PageSources::of_public_page(context, bug).await?;
    Box::pin(gather_sources(context, bug, &mut page)).await?;
    let (mut documents, mut refusal) = (Vec::new(), page.no_document.map(HealError::Hold));
    for source in page.sources {
        let permitted = source.obstacle.map_or(Ok(()), |obstacle| Err(obstacle.into()));
        match permitted.and_then(|()| public_text::of(&source.document, &source.page, &page.public)) {
            Ok(text) => documents.push(DocumentText::new(source.document, text)),
            Err(why) => refusal = Some(why),
        }
    }
    if documents.is_empty() {
        return Err(refusal.unwrap_or_else(|| HealError::Hold("no stored text holds this bug any more".into())));
    }
    Ok((page.public, documents))
}
