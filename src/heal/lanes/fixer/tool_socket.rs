//! Gives a running fixer the MCP tools, confined to its bug, through a socket in its sandbox.
//!
//! The socket is served outside the sandbox, so the fixer needs neither a credential nor the network. The protocol is
//! the `mcp` crate's, which comes after this one and so is plugged in as a [`FixerToolServer`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::LocalBoxFuture;
use rustix::fs::{Mode, OFlags, openat};
use serde_json::json;
use sitemend_audit::Site;
use sitemend_base::error::UserError;
use sitemend_ledger::Ledger;
use sitemend_stores::files::{SourceFile, SourceFormat};
use tempfile::TempDir;
use tokio::net::UnixListener;

use super::reproduction::FixerTask;
use super::workspace::copy_differences::{ChangedFile, MAX_CHANGED_BYTES};
use super::workspace::sandbox::Sandbox;
use super::workspace::scratch_copies::ScratchCopy;
use crate::anchored_edit::{AnchoredEdit, DocumentText};

/// Serves the session on the socket until the future is dropped.
pub type FixerToolServer = for<'s> fn(&'s UnixListener, FixerSession<'s>) -> LocalBoxFuture<'s, ()>;

pub(super) struct ToolSocket<'a> {
    server: FixerToolServer,
    ledger: &'a Ledger,
    listener: UnixListener,
    _folder: TempDir,
}

impl<'a> ToolSocket<'a> {
    /// Listens, and gives the sandbox the socket, this program as its stdio client, and an MCP config that names both.
    pub(super) fn open(server: FixerToolServer, ledger: &'a Ledger, sandbox: &mut Sandbox) -> Result<Self> {
        // A socket's path has about 100 bytes at most, which TMPDIR may use up.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("sitemend-mcp-").permissions(private).tempdir_in("/tmp")?;
        let [socket, config] = ["mcp.sock", "mcp.json"].map(|name| folder.path().join(name));
        let listener = UnixListener::bind(&socket).context("cannot make the fixer's MCP socket")?;
        let socket = sandbox.show(socket, "mcp.sock");
        // After an upgrade, the running daemon's own file may be gone.
        let program = std::env::current_exe().ok().filter(|program| program.is_file());
        let program = program.map_or_else(|| "sitemend".into(), |program| sandbox.show(program, "sitemend"));
        let servers = json!({ "sitemend": { "command": program, "args": ["mcp", "--socket", socket] } });
        std::fs::write(&config, json!({ "mcpServers": servers }).to_string())?;
        let config = sandbox.show(config, "mcp.json");
        for (name, path) in [("SITEMEND_MCP_SOCKET", socket), ("SITEMEND_MCP_CONFIG", config), ("SITEMEND", program)] {
            sandbox.set_env(name, path.to_string_lossy());
        }
        Ok(Self { server, ledger, listener, _folder: folder })
    }

    /// Answers calls for as long as the fixer runs.
    pub(super) async fn serve_during<T>(
        &self,
        task: &FixerTask<'_>,
        copy: &ScratchCopy,
        running: impl Future<Output = T>,
    ) -> T {
        let session = FixerSession { site: task.subject.site, ledger: self.ledger, task, copy };
        let serving = async {
            (self.server)(&self.listener, session).await;
            std::future::pending().await
        };
        tokio::select! { ended = running => ended, never = serving => never }
    }
}

/// One run of a fixer. Its tools read and edit the bug's document in the scratch copy, and never in the store.
#[derive(Clone, Copy)]
pub struct FixerSession<'s> {
    pub site: &'s Site,
    pub ledger: &'s Ledger,
    task: &'s FixerTask<'s>,
    copy: &'s ScratchCopy,
}

impl FixerSession<'_> {
    pub fn bug_id(&self) -> u64 {
        self.task.subject.bug.id
    }

    pub fn read_document(&self) -> Result<DocumentText> {
        Ok(self.open_document()?.2)
    }

    /// Makes the edit in the copy, if it passes the checks that need no program. Returns the document afterwards.
    pub fn edit_document(&self, edit: &AnchoredEdit, dry_run: bool) -> Result<DocumentText> {
        let (mut file, source, document) = self.open_document()?;
        let after = source.encoded(&edit.apply(edit.choose(std::slice::from_ref(&document))?)?)?;
        let before = Some(std::fs::read(self.task.workspace.scratch.original().join(&document.id))?);
        let changed = ChangedFile { path: document.id, before, after };
        let checked = self.task.check_files(std::slice::from_ref(&changed), &BTreeMap::new());
        checked.map_err(|rejection| anyhow!("{}", rejection.for_agent().reason()))?;
        if !dry_run {
            file.rewind().and_then(|()| file.set_len(0)).and_then(|()| file.write_all(&changed.after))?;
        }
        self.read_document()
    }

    fn open_document(&self) -> Result<(File, SourceFile, DocumentText)> {
        let (workspace, stored) = (&self.task.workspace, self.task.subject.document.as_ref());
        let none =
            || UserError::new("this bug's page has no document of its own", "Edit the files that `paths` names.");
        let (name, stored) = workspace.editable.document.as_ref().zip(stored).with_context(none)?;
        let mut bytes = Vec::new();
        let file = open_regular_file(&self.copy.folder, name).with_context(|| format!("cannot open {name}"))?;
        (&file).take(MAX_CHANGED_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_CHANGED_BYTES, "{name} has more than {} MB", MAX_CHANGED_BYTES >> 20);
        let path = Path::new(name);
        let source = match SourceFormat::of(path).filter(|_| workspace.source_root.is_some()) {
            Some(format) => SourceFile::decode(path, format, &bytes)?,
            None => SourceFile::from_text(path, SourceFormat::Other, str::from_utf8(&bytes)?),
        };
        let document = DocumentText { id: name.clone(), ..DocumentText::of(&stored.with_text(source.text().into())) };
        Ok((file, source, document))
    }
}

/// Opens a file of the copy and follows no link on the way, as the fixer may have made one that leads out of it.
fn open_regular_file(folder: &Path, relative: &str) -> Result<File> {
    let (mut open, flags) = (File::open(folder)?, OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK);
    let mut steps = relative.split('/').peekable();
    while let Some(step) = steps.next() {
        let kind = if steps.peek().is_some() { OFlags::DIRECTORY } else { OFlags::RDWR };
        open = openat(&open, step, flags | kind, Mode::empty())?.into();
    }
    ensure!(open.metadata()?.is_file(), "it is not a plain file");
    Ok(open)
}
