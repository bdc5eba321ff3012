//! The tools that read the site, its stored texts and a draft.

use std::path::{Component, Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use serde_json::{Value, json};
use sitemend_audit::{LinkVerdict, Site};
use sitemend_base::address::without_fragment;
use sitemend_base::error::UserError;
use sitemend_config::secret_masking;
use sitemend_heal::agent::{self, DocumentText};
use sitemend_heal::lint::{self, DraftLanguage, DraftSelection, GivenDraft, LintOptions};
use sitemend_page::Page;

use crate::answer::{ToolAnswer, part_of};
use crate::context::{ToolContext, ToolTarget};
use crate::tools::{CheckLink, LintDraft, ReadDocument, ReadPage};

const MAX_ANCHORS: usize = 200;

impl ToolContext<'_> {
    pub(crate) async fn read_document(&self, call: ReadDocument) -> Result<Value> {
        let mut documents = match (&call.page, self.scope.bug, &self.target) {
            (Some(_), Some(bug), _) => {
                bail!(UserError::new(format!("this server gives only the documents of bug {bug}"), "Leave `page` out"))
            }
            (Some(page), None, _) => {
                vec![agent::document_of_page(self.site, &self.public_page(page, false).await?.1).await?]
            }
            (None, _, ToolTarget::ScratchCopy(session)) => {
                self.required_bug(call.bug).and_then(|_| session.read_document()).map(|one| vec![one])?
            }
            (None, _, ToolTarget::Store { .. }) => {
                agent::documents_of_bug(self.site, self.ledger, self.required_bug(call.bug)?).await?
            }
        };
        documents.retain(|one| call.document.as_ref().is_none_or(|id| *id == one.id));
        ensure!(!documents.is_empty(), UserError::new("that is not one of its documents", "Leave `document` out"));
        Ok(
            json!({ "documents": Value::from_iter(documents.iter().map(|one| document_json(self.site, one, call.offset))) }),
        )
    }

    pub(crate) async fn read_page(&self, call: ReadPage) -> Result<ToolAnswer> {
        let (site, page) = self.public_page(&call.url, call.rendered).await?;
        let text = if call.html { &page.source } else { &page.text[..] };
        let (text, next_offset) = part_of(&without_secrets(site, text), call.offset);
        let title = page.elements().find(|element| element.name() == "title");
        let answer = ToolAnswer::new(json!({
            "url": page.url, "title": title.map(|title| without_secrets(site, title.inner_source())),
            "anchors": Value::from_iter(page.anchors().take(MAX_ANCHORS)),
            "text": text, "next_offset": next_offset,
        }));
        let mut screenshot = None;
        if call.screenshot {
            let png = site.browser().await?.screenshot(&page.url, &[]).await.context("Chrome took no screenshot")?;
            screenshot = Some(BASE64_STANDARD.encode(png));
        }
        Ok(answer.with_screenshot(screenshot))
    }

    /// Asks for the address as a link first: a crawl follows none that logs out, buys or deletes, nor a redirect to one.
    async fn public_page(&self, given: &str, is_rendered: bool) -> Result<(&Site, Page)> {
        let url = without_fragment(&self.address(given, "the page")?);
        let (site, scope) = (self.site_for(&url).await?, self.site.scope());
        let help = format!("Give a page under {}. check_link asks about other addresses", scope.root());
        ensure!(scope.contains(&url), UserError::new(format!("{url} is not on the site"), help));
        match site.check_link(&url).await {
            LinkVerdict::Alive { url, .. } => Ok((site, site.read_page(&url, is_rendered).await?)),
            LinkVerdict::Dead { reason: why, .. } | LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) => {
                bail!("{url} was not read: {why}")
            }
        }
    }

    pub(crate) async fn check_link(&self, call: CheckLink) -> Result<Value> {
        let link = self.address(&call.url, "`url`")?;
        Ok(match self.site_for(&link).await?.check_link(&link).await {
            LinkVerdict::Alive { status, url } => json!({ "verdict": "alive", "status": status, "leads_to": url }),
            LinkVerdict::Dead { reason, url, status } => {
                json!({ "verdict": "dead", "status": status, "leads_to": url, "reason": reason })
            }
            LinkVerdict::Unverified(reason) => json!({ "verdict": "unverified", "reason": reason }),
            LinkVerdict::Skipped(reason) => json!({ "verdict": "skipped", "reason": reason }),
        })
    }

    pub(crate) fn lint_draft(&self, call: LintDraft) -> Result<Value> {
        let config = &self.site.config;
        let is_within = |file: &str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(call.file.as_deref().is_none_or(is_within), "`file` is a path within the project, such as docs/a.md");
        let language = call.syntax.map(|syntax| DraftLanguage::from_str(&syntax, true)).transpose();
        let drafts = DraftSelection {
            paths: vec!["-".into()],
            stdin: Some(GivenDraft::Text(call.content)),
            url: call.url.map(|url| self.address(&url, "`url`")).transpose()?,
            language: language.map_err(|_| anyhow!("`syntax` is html or markdown"))?,
            stdin_name: call.file.map(|file| config.path(file)),
        };
        let report = lint::run_on_given(config, &drafts, &LintOptions::default())?.report;
        Ok(json!({ "findings": report.findings, "notices": report.notices }))
    }
}

fn document_json(site: &Site, document: &DocumentText, offset: Option<usize>) -> Value {
    let DocumentText { id, place, version, syntax, text } = document;
    let (text, next_offset) = part_of(&without_secrets(site, text), offset);
    json!({ "document": id, "place": place, "version": version, "syntax": syntax, "text": text, "next_offset": next_offset })
}

/// The whole text is masked before it is cut, as a part of a secret would not be recognised.
fn without_secrets(site: &Site, text: &str) -> String {
    secret_masking::mask(&site.redact_text(text))
}
