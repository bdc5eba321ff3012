//! Puts each of an editor's questions to `lint`, and words the answer as the protocol wants it.

use std::path::Path;

use anyhow::Result;
use lsp_types::notification::ShowMessage;
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, CompletionItem, CompletionItemKind,
    CompletionParams, CompletionResponse, Diagnostic, DiagnosticSeverity, MessageType, NumberOrString,
    PrepareRenameResponse, RenameFilesParams, RenameParams, ShowMessageParams, TextDocumentPositionParams, TextEdit,
    Uri, WorkspaceEdit,
};
use sitemend_heal::lint::editor::{EditedProject, PlannedEdits, TextFinding};
use sitemend_rules::findings::Severity;

use super::documents::{OpenDocument, OpenDocuments, path_of};
use super::positions::LinePositions;
use super::transport::notify;

pub(super) struct EditorQuestion<'d> {
    pub project: EditedProject,
    pub documents: &'d OpenDocuments,
}

impl EditorQuestion<'_> {
    pub(super) fn diagnostics(&self, file: &Path, document: &OpenDocument) -> Result<Vec<Diagnostic>> {
        let lines = LinePositions::of(&document.text);
        Ok(self.project.findings(file)?.iter().map(|finding| diagnostic(finding, &lines)).collect())
    }

    pub(super) fn code_actions(&self, params: CodeActionParams) -> Result<Option<Vec<CodeActionOrCommand>>> {
        let Some((file, document)) = self.documents.get(&params.text_document.uri) else { return Ok(None) };
        let lines = LinePositions::of(&document.text);
        let (start, end) = (lines.offset(params.range.start), lines.offset(params.range.end));
        let mut actions = Vec::new();
        for finding in self.project.findings(file)?.iter().filter(|one| one.span.start <= end && start <= one.span.end)
        {
            actions.extend(finding.fixes.iter().map(|fix| {
                let edits = fix.edits.iter().map(|edit| lines.text_edit(edit)).collect();
                CodeActionOrCommand::CodeAction(CodeAction {
                    title: fix.title.clone(),
                    kind: Some(CodeActionKind::QUICKFIX),
                    diagnostics: Some(vec![diagnostic(finding, &lines)]),
                    edit: Some(workspace_edit([(document.uri.clone(), edits)])),
                    is_preferred: Some(fix.is_safe),
                    ..CodeAction::default()
                })
            }));
        }
        Ok(Some(actions))
    }

    pub(super) fn completions(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        let Some((file, lines, offset)) = self.place(&params.text_document_position) else { return Ok(None) };
        let found = self.project.completions(file, offset)?;
        let kind = if found.are_ids { CompletionItemKind::REFERENCE } else { CompletionItemKind::FILE };
        let range = lines.range(&found.span);
        let item = |text: String| CompletionItem {
            text_edit: Some(TextEdit::new(range, text.clone()).into()),
            label: text,
            kind: Some(kind),
            ..CompletionItem::default()
        };
        Ok(Some(CompletionResponse::Array(found.texts.into_iter().map(item).collect())))
    }

    pub(super) fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        let Some((file, lines, offset)) = self.place(&params) else { return Ok(None) };
        Ok(self.project.heading_at(file, offset)?.map(|words| PrepareRenameResponse::Range(lines.range(&words))))
    }

    pub(super) fn rename_heading(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let Some((file, _, offset)) = self.place(&params.text_document_position) else { return Ok(None) };
        self.present(self.project.edits_for_heading(file, offset, &params.new_name)?)
    }

    pub(super) fn rename_files(&self, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>> {
        let moves = params.files.iter().map(|file| Ok((path_of(&file.old_uri)?, path_of(&file.new_uri)?)));
        self.present(self.project.edits_for_moves(&moves.collect::<Result<Vec<_>>>()?)?)
    }

    fn place(&self, params: &TextDocumentPositionParams) -> Option<(&Path, LinePositions<'_>, usize)> {
        let (file, document) = self.documents.get(&params.text_document.uri)?;
        let lines = LinePositions::of(&document.text);
        let offset = lines.offset(params.position);
        Some((file, lines, offset))
    }

    fn present(&self, planned: PlannedEdits) -> Result<Option<WorkspaceEdit>> {
        if !planned.notices.is_empty() {
            notify::<ShowMessage>(ShowMessageParams {
                typ: MessageType::WARNING,
                message: planned.notices.join("\n"),
            })?;
        }
        Ok(Some(workspace_edit(planned.files.iter().filter_map(|file| {
            Some((self.documents.uri_of(&file.path)?, LinePositions::of(&file.before).edits_to(&file.after)))
        }))))
    }
}

fn workspace_edit(files: impl IntoIterator<Item = (Uri, Vec<TextEdit>)>) -> WorkspaceEdit {
    WorkspaceEdit::new(files.into_iter().collect())
}

fn diagnostic(finding: &TextFinding, lines: &LinePositions) -> Diagnostic {
    let severity = match finding.severity {
        Severity::Error => DiagnosticSeverity::ERROR,
        Severity::Warning => DiagnosticSeverity::WARNING,
        Severity::Info => DiagnosticSeverity::INFORMATION,
    };
    let (range, rule) = (lines.range(&finding.span), NumberOrString::String(finding.rule.to_string()));
    Diagnostic::new(range, Some(severity), Some(rule), Some("sitemend".into()), finding.message.clone(), None, None)
}
