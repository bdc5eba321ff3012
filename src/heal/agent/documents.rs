//! Reads stored texts for an agent. It is given no id to ask by: only a public page leads to a document.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sitemend_audit::Site;
use sitemend_ledger::Ledger;
use sitemend_page::Page;

use crate::anchored_edit::DocumentText;
use crate::lanes::{LaneContext, published_documents};
use crate::public_text;
use crate::source_parsing::ThemeFrame;

/// Returns the document of the bug's page, and the menus, titles and fields that hold its occurrences.
pub async fn documents_of_bug(site: &Site, ledger: &Ledger, id: u64) -> Result<Vec<DocumentText>> {
    let (mut bug, mut context) = (ledger.bug(id)?, LaneContext::for_reading(site, ledger).await?);
    let (_, documents) =
        published_documents::of_bug(&mut context, &mut bug).await.map_err(|why| anyhow!(why.reason()))?;
    Ok(documents)
}

pub async fn document_of_page(site: &Site, public: &Page) -> Result<DocumentText> {
    let store = sitemend_stores::open(&site.config).await?;
    let document = store.read(&store.locate(public).await?).await?;
    let source = ThemeFrame::of(public, &site.config).parse_as(&document, &public.url, document.text())?;
    let text = public_text::of(&document, &source, public).map_err(|why| anyhow!(why.reason()))?;
    Ok(DocumentText::new(document, text))
}

/// Returns where a source file is or would be. It is named as a document is, or from the top of the project.
pub async fn source_path(site: &Site, file: &str) -> Result<PathBuf> {
    let is_within = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_within, "`file` is a path within the site's sources, as read_document names a document");
    let tree = sitemend_stores::open(&site.config).await?.project_tree().await?;
    let tree = tree.context("this site has no source files. Give `url` in place of `file`")?;
    let (root, from_top) = (tree.root.canonicalize()?, tree.top.join(file));
    Ok(if from_top.starts_with(&root) { from_top } else { root.join(file) })
}
