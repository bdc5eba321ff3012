//! Reads stored texts for an agent. It is given no id to ask by: only a public page leads to a document.

use anyhow::{Result, anyhow};
use sitemend_audit::Site;
use sitemend_ledger::Ledger;
use sitemend_page::Page;

use crate::anchored_edit::DocumentText;
use crate::lanes::{LaneContext, published_documents};
use crate::source_parsing::ThemeFrame;

/// Returns the document of the bug's page, and the menus, titles and fields that hold its occurrences.
pub async fn documents_of_bug(site: &Site, ledger: &Ledger, id: u64) -> Result<Vec<DocumentText>> {
    let (mut bug, mut context) = (ledger.bug(id)?, LaneContext::for_reading(site, ledger).await?);
    let (_, documents) =
        published_documents::of_bug(&mut context, &mut bug).await.map_err(|why| anyhow!(why.reason()))?;
    Ok(documents.iter().map(DocumentText::of).collect())
}

pub async fn document_of_page(site: &Site, public: &Page) -> Result<DocumentText> {
    let store = sitemend_stores::open(&site.config).await?;
    let document = store.read(&store.locate(public).await?).await?;
    let source = ThemeFrame::of(public, &site.config).parse_as(&document, &public.url, document.text())?;
    published_documents::ensure_public(&document, &source, public).map_err(|why| anyhow!(why.reason()))?;
    Ok(DocumentText::of(&document))
}
