//! Sources in a git repository: a commit for each write, and one push for each run.

pub mod clone;

use std::path::{Component, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use url::Url;

use self::clone::{BASE, Lock, OwnClone, WORK};
use super::files::{self, Bundle, Files};
use super::{Claim, Cms, CmsError, Document, DocumentId, Tree, secrets, version_of};
use crate::config::{Config, cms};
use crate::page::Page;
use crate::{process, wording};

const AFTER_PUSH_TIME: Duration = Duration::from_secs(5 * 60);

pub struct Git {
    clone: OwnClone,
    files: Files,
    settings: cms::Git,
    /// The config's folder, where `after-push` may be kept.
    home: PathBuf,
    /// The branch that the site is built from. Set once the clone exists.
    branch: OnceCell<String>,
}

impl Git {
    pub fn open(config: &Config, settings: &cms::Git) -> anyhow::Result<Self> {
        anyhow::ensure!(
            settings.root.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "`root` in [cms] is not a folder within the repository\nWrite it like \"content\"."
        );
        // To git, a colon before any slash makes it a URL or an SSH address.
        let remote = match &settings.remote.0 {
            url if url.split('/').next().is_some_and(|start| start.contains(':')) => url.clone(),
            path => std::path::absolute(config.path(path))?.to_string_lossy().into_owned(),
        };
        // Commits that wait for one branch must never be carried to another.
        let key = format!("{:?}", (&remote, &settings.branch, &settings.review_branch));
        let folder =
            std::path::absolute(config.state_folder().join(format!("git-{}", &version_of(key.as_bytes())[..12])))?;
        Ok(Self {
            files: Files::at(folder.join(&settings.root), config.url().clone()).within(folder.clone()),
            clone: OwnClone {
                folder,
                remote,
                branch: settings.branch.clone(),
                review_branch: settings.review_branch.clone(),
            },
            settings: settings.clone(),
            home: config.folder.clone(),
            branch: OnceCell::new(),
        })
    }

    async fn branch(&self) -> Result<&str, CmsError> {
        let start = || async {
            self.clone.create().await?;
            self.clone.main_branch().await
        };
        Ok(self.branch.get_or_try_init(start).await?)
    }

    async fn destination(&self) -> Result<&str, CmsError> {
        Ok(self.settings.review_branch.as_deref().unwrap_or(self.branch().await?))
    }

    /// The clone, locked and as the remote is now.
    async fn fresh(&self) -> Result<Lock, CmsError> {
        let lock = self.clone.lock().await?;
        self.clone.refresh(self.branch().await?).await?;
        Ok(lock)
    }

    /// The file's path in the repository, after links. A repository's link may point anywhere on this machine.
    fn tracked_path(&self, id: &DocumentId) -> Result<String, CmsError> {
        let real = self.files.path_of(id)?.canonicalize().ok().zip(self.clone.folder.canonicalize().ok());
        let inside = real.and_then(|(file, top)| Some(file.strip_prefix(top).ok()?.to_str()?.to_string()));
        let inside = inside.filter(|path| !path.starts_with(".git/"));
        inside.ok_or_else(|| CmsError::Refused(format!("{} is not a file of the repository", id.0)))
    }

    fn tracked_paths(&self, id: &DocumentId) -> Result<Vec<String>, CmsError> {
        Bundle::paths_of(id).map_or_else(|| Ok(vec![self.tracked_path(id)?]), Ok)
    }

    /// The scan and the build, on exactly what is to be pushed.
    async fn vet(&self) -> Result<(), CmsError> {
        let diff = self
            .clone
            .git(&["diff", "--text", "--no-ext-diff", "--no-textconv", "--no-color", "-U0", BASE, WORK])
            .await?;
        let lines = |sign| diff.lines().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>().join("\n");
        refuse_secrets(&lines('-'), &lines('+'))?;
        match &self.settings.build {
            Some(build) => files::build(self.clone.isolate(build.at(&self.clone.folder))).await,
            None => Ok(()),
        }
    }

    /// False if the branch has moved on.
    async fn push(&self, flags: &[&str]) -> Result<bool, CmsError> {
        let branch = self.destination().await?;
        let target = format!("{WORK}:refs/heads/{branch}");
        let push =
            [&["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"], flags, &["origin", &target]];
        let done = self.clone.attempt(&push.concat(), None).await?;
        let has_moved =
            ["[rejected]", "failed to update ref", "incorrect old value"].iter().any(|sign| done.stdout.contains(sign));
        if done.status.success() || has_moved {
            return Ok(done.status.success());
        }
        Err(CmsError::Setup(format!(
            "cannot push to {branch} at {}\n{}\nGive sitemend leave to push there, or set `review-branch` in [cms].",
            self.clone.remote,
            done.last_words()
        )))
    }

    /// A note on disk outlives a kill between the push and this.
    async fn after_push(&self) -> Result<(), CmsError> {
        let Some(hook) = self.settings.after_push.as_ref().filter(|_| self.hook_note().exists()) else { return Ok(()) };
        let mut command = self.clone.isolate(hook.at(&self.home));
        command.env("SITEMEND_BRANCH", self.destination().await?).env("SITEMEND_BASE", self.branch().await?);
        command.env("SITEMEND_COMMIT", self.clone.git(&["rev-parse", WORK]).await?);
        let done = process::run(command, None, AFTER_PUSH_TIME).await;
        let _ = std::fs::remove_file(self.hook_note());
        let why = match done {
            Ok(done) if done.status.success() => return Ok(()),
            Ok(done) => format!("{}\n{}", done.status, done.last_words()),
            Err(error) => format!("{error:#}"),
        };
        Err(CmsError::Unavailable(format!("the repairs were pushed, but `after-push` failed: {why}")))
    }

    fn hook_note(&self) -> PathBuf {
        self.clone.folder.join(".git/sitemend-after-push")
    }
}

fn refuse_secrets(before: &str, after: &str) -> Result<(), CmsError> {
    secrets::added(before, after).map_or(Ok(()), |kind| {
        Err(CmsError::Refused(format!(
            "the change would publish what looks like {kind}\nIf it is none, make the change by hand."
        )))
    })
}

#[async_trait]
impl Cms for Git {
    async fn check(&self) -> Result<String, CmsError> {
        let _lock = self.fresh().await?;
        let commands = [(&self.settings.build, &self.clone.folder), (&self.settings.after_push, &self.home)];
        for (command, folder) in commands {
            command.iter().try_for_each(|command| files::ensure_installed(command, folder))?;
        }
        Ok(format!("{} on {} at {}", self.files.count_pages().await?, self.branch().await?, self.clone.remote))
    }

    async fn prove(&self) -> Result<String, CmsError> {
        let found = self.check().await?;
        let _lock = self.clone.lock().await?;
        self.push(&["--dry-run"]).await?;
        self.vet().await?;
        let built =
            if self.settings.build.is_some() { "the build passes" } else { "there is no `build` to check repairs" };
        Ok(format!("{found}; a dry push to {} logs in; {built}", self.destination().await?))
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError> {
        let _lock = self.fresh().await?;
        let id = self.files.locate(page).await?;
        if self.clone.resolve(&format!("{WORK}:{}", self.tracked_path(&id)?)).await?.is_none() {
            return Err(CmsError::Refused(format!(
                "{} is made by the build, or is in a submodule\nRepair its source.",
                id.0
            )));
        }
        Ok(id)
    }

    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError> {
        let _lock = self.fresh().await?;
        let edit_at = format!("{} in {}", self.tracked_paths(id)?.join(", "), self.clone.remote);
        Ok(Document { edit_at, ..self.files.read(id).await? })
    }

    async fn write(&self, read: &Document, body: &str, summary: &str) -> Result<String, CmsError> {
        let _lock = self.fresh().await?;
        let paths = self.tracked_paths(&read.id)?;
        refuse_secrets(&read.body, body)?;
        let version = self.files.write(read, body, summary).await?;
        self.clone.commit(&paths, &wording::shorten(&wording::printable(summary), 200)).await?;
        Ok(version)
    }

    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError> {
        let _lock = self.fresh().await?;
        self.files.claim_on(address).await
    }

    async fn tree(&self) -> Result<Option<Tree>, CmsError> {
        let _lock = Some(self.fresh().await?);
        let (top, root) = (self.files.top()?, self.clone.folder.join(&self.settings.root));
        Ok(Some(Tree { top, root, build: self.settings.build.clone(), is_repository: true, _lock }))
    }

    async fn publish(&self) -> Result<(), CmsError> {
        let _lock = self.clone.lock().await?;
        let mut dropped = Vec::new();
        for tries_left in [1, 0] {
            dropped.extend(self.clone.refresh(self.branch().await?).await?);
            if self.clone.waiting().await?.is_empty() {
                break;
            }
            self.vet().await?;
            let _ = std::fs::write(self.hook_note(), "");
            match self.push(&[]).await {
                Ok(true) => break,
                outcome => {
                    let _ = std::fs::remove_file(self.hook_note());
                    outcome?;
                }
            }
            if tries_left == 0 {
                return Err(CmsError::Busy(
                    "the branch moved twice during the push; the commits wait for the next run".into(),
                ));
            }
        }
        self.after_push().await?;
        match dropped.as_slice() {
            [] => Ok(()),
            _ => Err(CmsError::Unavailable(format!("a newer edit clashed with, and replaced: {}", dropped.join("; ")))),
        }
    }
}
