//! A folder of Markdown or HTML sources.
//!
//! `source_index` finds the file behind an address, `protected_files` says which files may not be written,
//! `source_file` decodes and encodes one, and `atomic_replace` writes it without losing an editor's save. `history`
//! tells where files were before.
//!
//! A file with `draft: true`, `published: false` or `permalink: false`, or under `_drafts`, is never written. If one
//! published file lists a dead address under `aliases`, `alias` or `redirect_from`, the link is changed to that file's
//! address, provided that it answers.

mod atomic_replace;
mod file_set;
mod former_files;
pub mod generators;
mod git_renames;
mod history;
mod name_search;
mod project_file;
mod protected_files;
mod source_file;
mod source_index;
mod system_calls;

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sitemend_base::document::{DocumentId, FileSet};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::wording;
use sitemend_config::blocking_task::run_blocking;
use sitemend_config::process::ToCommand;
use sitemend_config::{Config, cms, process};
use sitemend_evidence::moves::{SourceAddress, StoreHistory};
use sitemend_page::Page;
use tokio::process::Command;
use tokio::sync::Mutex;
use url::Url;

use self::atomic_replace::DisplacedFile;
pub use self::former_files::{FormerFile, FormerFiles, checkout_of};
use self::generators::Projects;
pub(crate) use self::git_renames::REPOSITORY_VARIABLES;
use self::name_search::NameSearch;
pub(super) use self::name_search::{page_name, page_names};
pub use self::project_file::ProjectFile;
pub use self::protected_files::{ensure_repairable, ensure_writable};
pub(crate) use self::source_file::read_start;
pub use self::source_file::{SourceFile, SourceFormat};
pub(crate) use self::source_index::address_by_convention;
use self::source_index::{SourceIndex, WALK_HOLDS};
use crate::page_match::PageMatcher;
use crate::{
    AddressClaim, FoundPlace, PlaceQuery, ProjectTree, Store, StoreError, StoreResult, StoredDocument, single_name,
};

const BUILD_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// The largest source file that is read.
const MAX_BYTES: u64 = 16 << 20;
/// The most replaced files that are watched. Each holds a file open.
const MAX_DISPLACED: usize = 64;

#[derive(Clone)]
pub struct FileStore {
    index: Arc<SourceIndex>,
    names: Arc<NameSearch>,
    /// No repair changes an address, so what these have read serves for a whole run.
    projects: Arc<Projects>,
    /// The site's build command, which runs in the project's folder.
    build: Option<CommandLine>,
    /// Whether a built folder stands for the site, so that a repair shows only after some build.
    needs_build: bool,
    /// The folder that may hold the root, and with it templates and data.
    project: Option<PathBuf>,
    /// The files that this run has replaced without a lease, oldest first.
    displaced: Arc<Mutex<VecDeque<DisplacedFile>>>,
}

impl FileStore {
    pub fn open(config: &Config, settings: &cms::FilesConfig) -> Self {
        Self::at(config.path(&settings.root), config.url().clone()).with_project(
            config.folder.clone(),
            settings.build.clone(),
            config.built.is_some(),
        )
    }

    pub fn at(root: PathBuf, site: Url) -> Self {
        let index = Arc::new(SourceIndex::new(root.components().collect(), site));
        Self {
            index,
            names: Arc::default(),
            build: None,
            needs_build: false,
            project: None,
            displaced: Arc::default(),
            projects: Arc::default(),
        }
    }

    pub(super) fn with_project(self, project: PathBuf, build: Option<CommandLine>, needs_build: bool) -> Self {
        Self { project: Some(project), build, needs_build, ..self }
    }

    /// Returns the config's `build`. For a built folder, the generator's usual command stands in for a missing one.
    pub(super) fn build_command(&self) -> Option<Command> {
        let project = self.project.as_ref()?;
        if let Some(build) = &self.build {
            return Some(build.command_in(project));
        }
        let found = self.projects.around(&self.index.root).filter(|_| self.needs_build)?;
        Some(CommandLine::of_words(found.kind.build)?.command_in(&found.layout().root))
    }

    /// Returns the project's folder, unless the root lies elsewhere or the project is the user's whole home.
    pub(super) fn project_top(&self) -> StoreResult<PathBuf> {
        let root = &self.index.root;
        let root = root
            .canonicalize()
            .map_err(|error| StoreError::setup(format!("cannot read {}: {error}", root.display())))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
        let project = self.project.as_ref().and_then(|project| project.canonicalize().ok());
        Ok(project.filter(|project| root.starts_with(project) && !home.starts_with(project)).unwrap_or(root))
    }

    /// Says which of these addresses a file below the root has, in one walk of the folder. It blocks.
    pub fn claims_on(&self, addresses: &[Url]) -> StoreResult<Vec<AddressClaim>> {
        self.index.claims_within(addresses, Duration::ZERO)
    }

    /// Lists each page's source file, and its likeliest address. It blocks.
    pub fn addresses(&self) -> StoreResult<Vec<(PathBuf, Url)>> {
        self.index.addresses()
    }

    /// Returns a document's path. An id may come from an imported ledger, so it is held to the root.
    pub(super) fn path_of(&self, id: &DocumentId) -> StoreResult<PathBuf> {
        let name = single_name(id)?;
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(StoreError::refused(format!("{name} is not a file below {}", self.index.root.display())));
        }
        Ok(self.index.root.join(name))
    }

    /// Says which file has an address. The folder is walked again unless the last walk is younger than `max_age`.
    async fn claim_by_walk_within(&self, address: &Url, max_age: Duration) -> StoreResult<AddressClaim> {
        let (index, names, address, top) =
            (self.index.clone(), self.names.clone(), address.clone(), self.project_top());
        run_blocking(move || match index.claims_within(std::slice::from_ref(&address), max_age)?.remove(0) {
            AddressClaim::Nobody => names.search(&address, &index.root, &top?, max_age),
            claim => Ok(claim),
        })
        .await
    }

    pub(super) async fn count_pages(&self) -> StoreResult<String> {
        let index = self.index.clone();
        match run_blocking(move || index.addresses()).await?.len() {
            0 => Err(StoreError::setup(format!("there is no Markdown or HTML file in {}", self.index.root.display()))
                .help("Set `root` in [cms] to the folder of the site's sources.")),
            pages => Ok(wording::count(pages, "source file")),
        }
    }
}

#[async_trait]
impl Store for FileStore {
    async fn check(&self) -> StoreResult<String> {
        let pages = self.count_pages().await?;
        if let Some((build, folder)) = self.build.as_ref().zip(self.project.as_ref()) {
            ensure_installed(build, folder)?;
        }
        Ok(format!("{pages} in {}", self.index.root.display()))
    }

    async fn prove_guard(&self) -> StoreResult<String> {
        let found = self.check().await?;
        let root = &self.index.root;
        tempfile::tempfile_in(root).map_err(|error| {
            StoreError::setup(format!("cannot write in {}: {error}", root.display()))
                .help("Run sitemend as the folder's owner.")
        })?;
        Ok(format!("{found}, which is writable"))
    }

    /// Every repair starts here. `write` does not repeat the guard, as an undo must reach any file that was written.
    async fn locate(&self, page: &Page) -> StoreResult<DocumentId> {
        let (index, shown, build) = (self.index.clone(), PageMatcher::of(page), self.build.clone());
        run_blocking(move || {
            let id = index.locate(&shown)?;
            protected_files::check(&index.root.join(single_name(&id)?), Some(&index.root), build.as_ref())?;
            Ok(id)
        })
        .await
    }

    async fn places_of(&self, page: &Page, _: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        let (store, page) = (self.clone(), page.url.clone());
        run_blocking(move || Ok(store.included_files(&page))).await
    }

    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument> {
        if let DocumentId::Files(paths) = id {
            let (top, paths) = (self.project_top()?, paths.clone());
            return run_blocking(move || file_set::read(&top, paths)).await;
        }
        let (store, id, path) = (self.clone(), id.clone(), self.path_of(id)?);
        run_blocking(move || {
            atomic_replace::recover_interrupted(&path);
            store.read_source(id, &path)
        })
        .await
    }

    async fn write(&self, read: &StoredDocument, body: &str, _: &str) -> StoreResult<String> {
        let (path, version, body) = (self.path_of(&read.id)?, read.version.clone(), body.to_string());
        let (version, old) = run_blocking(move || {
            let source = SourceFile::load(&path)?;
            if source.version != version {
                return Err(StoreError::Conflict);
            }
            source.ensure_editable()?;
            source.save_and_watch(&body)
        })
        .await?;
        let mut displaced = self.displaced.lock().await;
        displaced.extend(old);
        if displaced.len() > MAX_DISPLACED {
            displaced.pop_front();
        }
        Ok(version)
    }

    async fn write_files(&self, read: &StoredDocument, files: &FileSet, _: &str) -> StoreResult<String> {
        let (top, version, files, build) =
            (self.project_top()?, read.version.clone(), files.clone(), self.build.clone());
        run_blocking(move || file_set::write(&top, &version, &files, build.as_ref())).await
    }

    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        self.claim_by_walk_within(address, Duration::ZERO).await
    }

    async fn recent_claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        self.claim_by_walk_within(address, WALK_HOLDS).await
    }

    async fn sources(&self) -> StoreResult<Vec<SourceAddress>> {
        let index = self.index.clone();
        run_blocking(move || index.sources()).await
    }

    async fn history(&self, sources: &[SourceAddress]) -> StoreResult<StoreHistory> {
        Ok(self.read_history(sources).await)
    }

    async fn project_tree(&self) -> StoreResult<Option<ProjectTree>> {
        let top = self.project_top()?;
        let runs_there = self.project.iter().any(|folder| folder.canonicalize().is_ok_and(|folder| folder == top));
        let build = self.build.clone().filter(|_| runs_there);
        Ok(Some(ProjectTree { top, root: self.index.root.clone(), build, is_repository: false, _lock: None }))
    }

    async fn publish(&self) -> StoreResult<()> {
        // The build should see a save that has landed in one of these.
        self.displaced.lock().await.clear();
        match self.build_command() {
            Some(command) => run_build(command).await,
            None => Ok(()),
        }
    }
}

pub(super) async fn run_build(command: Command) -> StoreResult<()> {
    let done = process::run(command, None, BUILD_TIMEOUT).await;
    let done = done.map_err(|error| StoreError::setup(format!("the site's build did not finish: {error:#}")))?;
    if done.status.success() {
        return Ok(());
    }
    Err(StoreError::refused(format!("the site's build ended with {}\n{}", done.status, done.output_tail())))
}

pub(super) fn ensure_installed(command: &CommandLine, folder: &Path) -> StoreResult<()> {
    let program = command.program();
    let is_there = if program.contains('/') { folder.join(program).is_file() } else { which::which(program).is_ok() };
    if is_there {
        return Ok(());
    }
    Err(StoreError::setup(format!("the program `{program}` is not there"))
        .help("Install it, or correct its name in [cms]."))
}
