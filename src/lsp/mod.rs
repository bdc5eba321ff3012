//! `sitemend lsp`: the language server. It keeps the editor's texts, and leaves every judgement to `lint`.

mod documents;
mod positions;
mod requests;
mod transport;

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{TryRecvError, sync_channel};

use anyhow::{Result, anyhow};
use lsp_types::error_codes::{REQUEST_FAILED, SERVER_NOT_INITIALIZED};
use lsp_types::notification::{LogMessage, PublishDiagnostics, ShowMessage};
use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, LogMessageParams, MessageType,
    PublishDiagnosticsParams, ShowMessageParams,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sitemend_config::Config;
use sitemend_heal::lint::editor::EditedProject;

use self::documents::{OpenDocuments, path_of};
use self::requests::EditorQuestion;
use self::transport::{RpcError, RpcMessage, answer, notify};

/// Gives the settings, and whether they are a site's own. It is asked for each check, so that an edit to them counts.
type LoadSettings<'s> = &'s dyn Fn() -> Result<(Config, bool)>;

struct LanguageServer<'s> {
    load_settings: LoadSettings<'s>,
    documents: OpenDocuments,
    /// The open files whose findings may be out of date, the one that is being typed in first.
    unchecked: VecDeque<PathBuf>,
    is_initialized: bool,
    is_shut_down: bool,
    /// The last failure that was shown, so that it does not come again at each key.
    shown_failure: String,
}

/// Serves until the editor leaves. Returns whether it asked for a shutdown first.
pub(crate) fn serve(load_settings: LoadSettings) -> Result<bool> {
    let (sender, messages) = sync_channel(64);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| transport::read(&mut input)).try_for_each(|message| sender.send(message).ok())
    });
    let (documents, unchecked, is_initialized, is_shut_down, shown_failure) = Default::default();
    let mut server =
        LanguageServer { load_settings, documents, unchecked, is_initialized, is_shut_down, shown_failure };
    loop {
        // A file is checked only while no message waits, so fast typing costs one check.
        let message = match messages.try_recv() {
            Err(TryRecvError::Empty) if let Some(file) = server.unchecked.pop_front() => {
                server.publish_findings(&file)?;
                continue;
            }
            waiting => waiting.ok().or_else(|| messages.recv().ok()),
        };
        match message {
            None => return Ok(server.is_shut_down),
            Some(Err(error)) => answer(Value::Null, Err(error))?,
            Some(Ok(RpcMessage { method: None, .. })) => {}
            Some(Ok(RpcMessage { method: Some(method), .. })) if method == "exit" => return Ok(server.is_shut_down),
            Some(Ok(RpcMessage { id: Some(id), method: Some(method), params })) => {
                answer(id, server.request(&method, params))?
            }
            Some(Ok(RpcMessage { id: None, method: Some(method), params })) => {
                if let Err(error) = server.notification(&method, params) {
                    notify::<LogMessage>(LogMessageParams {
                        typ: MessageType::ERROR,
                        message: format!("{method}: {error}"),
                    })?;
                }
            }
        }
    }
}

impl LanguageServer<'_> {
    fn request(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        match method {
            "initialize" if !self.is_initialized => Ok(self.initialize(&params)),
            _ if !self.is_initialized => Err(RpcError::new(SERVER_NOT_INITIALIZED, "send `initialize` first")),
            _ if self.is_shut_down => Err(RpcError::new(RpcError::INVALID_REQUEST, "the server has been shut down")),
            "shutdown" => {
                (self.is_shut_down, self.unchecked) = (true, VecDeque::new());
                Ok(Value::Null)
            }
            "textDocument/codeAction" => self.answer_with(params, |question, params| question.code_actions(params)),
            "textDocument/completion" => self.answer_with(params, |question, params| question.completions(params)),
            "textDocument/prepareRename" => {
                self.answer_with(params, |question, params| question.prepare_rename(params))
            }
            "textDocument/rename" => self.answer_with(params, |question, params| question.rename_heading(params)),
            "workspace/willRenameFiles" => self.answer_with(params, |question, params| question.rename_files(params)),
            _ => Err(RpcError::new(RpcError::UNKNOWN_METHOD, "sitemend does not offer this")),
        }
    }

    /// Goes to the editor's folder, since `lint` looks for its config in the working directory.
    fn initialize(&mut self, params: &Value) -> Value {
        let root = params["workspaceFolders"][0]["uri"].as_str().or(params["rootUri"].as_str());
        if let Some(root) = root.and_then(|root| path_of(root).ok()) {
            // Without it, the folder that the editor started the server in will do.
            let _ = std::env::set_current_dir(root);
        }
        self.is_initialized = true;
        let any_file = json!({ "filters": [{ "scheme": "file", "pattern": { "glob": "**/*" } }] });
        json!({
            "serverInfo": { "name": "sitemend", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "codeActionProvider": { "codeActionKinds": ["quickfix"] },
                "completionProvider": { "triggerCharacters": ["(", "#", "/", "\""] },
                "renameProvider": { "prepareProvider": true },
                "workspace": { "fileOperations": { "willRename": any_file, "didRename": any_file, "didDelete": any_file } },
            },
        })
    }

    fn notification(&mut self, method: &str, params: Value) -> Result<()> {
        let edited = match method {
            _ if !self.is_initialized || self.is_shut_down => return Ok(()),
            "textDocument/didOpen" => {
                let DidOpenTextDocumentParams { text_document: file } = serde_json::from_value(params)?;
                self.unchecked.extend(self.documents.open(file.uri, file.version, &file.text));
                return Ok(());
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document: file, content_changes } =
                    serde_json::from_value(params)?;
                self.documents.change(&file.uri, file.version, content_changes)
            }
            "textDocument/didClose" => {
                let DidCloseTextDocumentParams { text_document: file } = serde_json::from_value(params)?;
                if let Some(closed) = path_of(file.uri.as_str()).ok().and_then(|path| self.documents.0.remove(&path)) {
                    notify::<PublishDiagnostics>(PublishDiagnosticsParams::new(closed.uri, Vec::new(), None))?;
                }
                None
            }
            "textDocument/didSave" | "workspace/didRenameFiles" | "workspace/didDeleteFiles" => None,
            _ => return Ok(()),
        };
        // Any open file may link to what has changed.
        let others = self.documents.0.keys().filter(|file| Some(*file) != edited.as_ref()).cloned();
        self.unchecked = edited.clone().into_iter().chain(others).collect();
        Ok(())
    }

    fn ask<T>(&self, ask: impl FnOnce(&EditorQuestion) -> Result<T>) -> Result<T> {
        let (config, has_config) = (self.load_settings)()?;
        let project = EditedProject { config, has_config, unsaved: self.documents.unsaved() };
        let question = EditorQuestion { project, documents: &self.documents };
        catch_unwind(AssertUnwindSafe(|| ask(&question)))
            .map_err(|_| anyhow!("sitemend failed on this; please report it"))?
    }

    fn answer_with<P: DeserializeOwned, R: Serialize>(
        &self,
        params: Value,
        ask: impl FnOnce(&EditorQuestion, P) -> Result<R>,
    ) -> Result<Value, RpcError> {
        let params = serde_json::from_value(params).map_err(|error| RpcError::new(RpcError::INVALID_PARAMS, error))?;
        let result = self.ask(|question| Ok(serde_json::to_value(ask(question, params)?)?));
        result.map_err(|error| RpcError::new(REQUEST_FAILED, format!("{error:#}")))
    }

    fn publish_findings(&mut self, file: &Path) -> io::Result<()> {
        let Some(document) = self.documents.0.get(file) else { return Ok(()) };
        let found = self.ask(|question| question.diagnostics(file, document));
        if let Err(error) = &found {
            let message = format!("sitemend cannot check {}: {error:#}", file.display());
            if std::mem::replace(&mut self.shown_failure, format!("{error:#}")) != self.shown_failure {
                notify::<ShowMessage>(ShowMessageParams { typ: MessageType::ERROR, message })?;
            }
        }
        let (uri, version) = (document.uri.clone(), Some(document.version));
        notify::<PublishDiagnostics>(PublishDiagnosticsParams::new(uri, found.unwrap_or_default(), version))
    }
}
