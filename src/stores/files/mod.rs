//! A folder of Markdown or HTML sources.

mod birth_time;
mod file_set;
mod front_matter;
pub mod generators;
mod guard;
mod index;
mod kernel;
mod outputs;
mod owners;
mod replace;
mod routes;
mod source;

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sitemend_base::document::{DocumentId, FileSet};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::wording;
use sitemend_config::process::ToCommand;
use sitemend_config::{Config, cms, process};
use sitemend_page::Page;
use tokio::process::Command;
use tokio::sync::Mutex;
use url::Url;

pub use self::guard::ensure_repairable;
use self::index::Index;
pub(super) use self::owners::{page_name, page_names};
use self::replace::Displaced;
pub use self::source::{Format, Source};
use crate::shown::Shown;
use crate::{Claim, Cms, CmsError, Document, Tree, single_name};

const BUILD_TIME: Duration = Duration::from_secs(30 * 60);
/// Each holds a file open.
const MAX_DISPLACED: usize = 64;

pub struct Files {
    index: Arc<Index>,
    /// It runs in the project's folder.
    build: Option<CommandLine>,
    /// The folder that may hold the root, and with it templates and data.
    project: Option<PathBuf>,
    /// The files that this run has replaced without a lease, oldest first.
    displaced: Mutex<VecDeque<Displaced>>,
}

impl Files {
    pub fn open(config: &Config, settings: &cms::Files) -> Self {
        Self::at(config.path(&settings.root), config.url().clone())
            .within(config.folder.clone(), settings.build.clone())
    }

    pub fn at(root: PathBuf, site: Url) -> Self {
        Self {
            index: Arc::new(Index::new(root.components().collect(), site)),
            build: None,
            project: None,
            displaced: Mutex::default(),
        }
    }

    pub(super) fn within(self, project: PathBuf, build: Option<CommandLine>) -> Self {
        Self { project: Some(project), build, ..self }
    }

    /// The project's folder, unless the root lies elsewhere or the project is the user's whole home.
    pub(super) fn top(&self) -> Result<PathBuf, CmsError> {
        let root = &self.index.root;
        let root =
            root.canonicalize().map_err(|error| CmsError::Setup(format!("cannot read {}: {error}", root.display())))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
        let project = self.project.as_ref().and_then(|project| project.canonicalize().ok());
        Ok(project.filter(|project| root.starts_with(project) && !home.starts_with(project)).unwrap_or(root))
    }

    /// Which of these addresses a file below the root has, in one walk of the folder. It blocks.
    pub fn claims_on(&self, addresses: &[Url]) -> Result<Vec<Claim>, CmsError> {
        self.index.claims_on(addresses)
    }

    /// Each page's source file, and its likeliest address. It blocks.
    pub fn addresses(&self) -> Result<Vec<(PathBuf, Url)>, CmsError> {
        self.index.addresses()
    }

    /// An id may come from an imported ledger, so it is held to the root.
    pub(super) fn path_of(&self, id: &DocumentId) -> Result<PathBuf, CmsError> {
        let name = single_name(id)?;
        match Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            true => Ok(self.index.root.join(name)),
            false => Err(CmsError::Refused(format!("{name} is not a file below {}", self.index.root.display()))),
        }
    }

    pub(super) async fn count_pages(&self) -> Result<String, CmsError> {
        let index = self.index.clone();
        match blocking(move || index.addresses()).await?.len() {
            0 => Err(CmsError::Setup(format!(
                "there is no Markdown or HTML file in {}\nSet `root` in [cms] to the folder of the site's sources.",
                self.index.root.display()
            ))),
            pages => Ok(wording::count(pages, "source file")),
        }
    }
}

#[async_trait]
impl Cms for Files {
    async fn check(&self) -> Result<String, CmsError> {
        let pages = self.count_pages().await?;
        if let Some((build, folder)) = self.build.as_ref().zip(self.project.as_ref()) {
            ensure_installed(build, folder)?;
        }
        Ok(format!("{pages} in {}", self.index.root.display()))
    }

    async fn prove(&self) -> Result<String, CmsError> {
        let found = self.check().await?;
        let root = &self.index.root;
        tempfile::tempfile_in(root).map_err(|error| {
            CmsError::Setup(format!("cannot write in {}: {error}\nRun sitemend as the folder's owner.", root.display()))
        })?;
        Ok(format!("{found}, which is writable"))
    }

    /// Every repair starts here. `write` does not repeat the guard, as an undo must reach any file that was written.
    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError> {
        let (index, shown, build) = (self.index.clone(), Shown::of(page), self.build.clone());
        blocking(move || {
            let id = index.locate(&shown)?;
            guard::check(&index.root.join(single_name(&id)?), Some(&index.root), build.as_ref())?;
            Ok(id)
        })
        .await
    }

    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError> {
        if let DocumentId::Files(paths) = id {
            let (top, paths) = (self.top()?, paths.clone());
            return blocking(move || file_set::read(&top, paths)).await;
        }
        let (id, path) = (id.clone(), self.path_of(id)?);
        blocking(move || {
            replace::tidy(&path);
            let source = Source::load(&path)?;
            Ok(source.into_document(id, path.display().to_string()))
        })
        .await
    }

    async fn write(&self, read: &Document, body: &str, _: &str) -> Result<String, CmsError> {
        let index = self.index.clone();
        let (path, version, body) = (self.path_of(&read.id)?, read.version.clone(), body.to_string());
        let (version, old) = blocking(move || {
            let source = Source::load(&path)?;
            if source.version != version {
                return Err(CmsError::Conflict);
            }
            source.ensure_editable(&index.site)?;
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

    async fn write_files(&self, read: &Document, files: &FileSet, _: &str) -> Result<String, CmsError> {
        let (top, version, files, build) = (self.top()?, read.version.clone(), files.clone(), self.build.clone());
        blocking(move || file_set::write(&top, &version, &files, build.as_ref())).await
    }

    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError> {
        let (index, address, top) = (self.index.clone(), address.clone(), self.top());
        blocking(move || match index.claims_on(std::slice::from_ref(&address))?.remove(0) {
            Claim::Nobody => owners::search(&address, &index.root, &top?),
            claim => Ok(claim),
        })
        .await
    }

    async fn tree(&self) -> Result<Option<Tree>, CmsError> {
        let top = self.top()?;
        let runs_there = self.project.iter().any(|folder| folder.canonicalize().is_ok_and(|folder| folder == top));
        let build = self.build.clone().filter(|_| runs_there);
        Ok(Some(Tree { top, root: self.index.root.clone(), build, is_repository: false, _lock: None }))
    }

    async fn publish(&self) -> Result<(), CmsError> {
        // The build should see a save that has landed in one of these.
        self.displaced.lock().await.clear();
        match self.build.as_ref().zip(self.project.as_ref()) {
            Some((command, folder)) => build(command.at(folder)).await,
            None => Ok(()),
        }
    }
}

pub(super) async fn build(command: Command) -> Result<(), CmsError> {
    let done = process::run(command, None, BUILD_TIME).await;
    let done = done.map_err(|error| CmsError::Setup(format!("the site's build did not finish: {error:#}")))?;
    match done.status.success() {
        true => Ok(()),
        false => Err(CmsError::Refused(format!("the site's build ended with {}\n{}", done.status, done.last_words()))),
    }
}

pub(super) fn ensure_installed(command: &CommandLine, folder: &Path) -> Result<(), CmsError> {
    let program = command.program();
    let on_path =
        || std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|bin| bin.join(program).is_file());
    if if program.contains('/') { folder.join(program).is_file() } else { on_path() } {
        return Ok(());
    }
    Err(CmsError::Setup(format!("the program `{program}` is not there\nInstall it, or correct its name in [cms].")))
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, CmsError> + Send + 'static,
) -> Result<T, CmsError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| CmsError::Unavailable(error.to_string()))?
}
