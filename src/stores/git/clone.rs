//! sitemend's own clone of the site's repository. Nobody's working tree is touched.
//!
//! `BASE` is what the remote has, and the commits from there to `WORK` wait to be pushed.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use sitemend_config::blocking::run_blocking;
use sitemend_config::process;
use sitemend_config::process::ProcessOutput;
use tokio::process::Command;

use crate::StoreError;

pub const BASE: &str = "refs/sitemend/base";
pub const WORK: &str = "refs/sitemend/work";
const GIT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Set when sitemend runs in a hook, where they would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

pub struct GitClone {
    pub folder: PathBuf,
    pub remote: String,
    pub branch: Option<String>,
    pub review_branch: Option<String>,
}

/// Held during every use of the clone. Closing the file unlocks it.
pub type CloneLock = File;

impl GitClone {
    pub async fn lock(&self) -> Result<CloneLock, StoreError> {
        let folder = self.folder.clone();
        run_blocking(move || {
            // The repository may be private, and the state folder need not be.
            let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder.join(".git/info"));
            let locked = made.and_then(|()| {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
                let file = File::options().append(true).create(true).mode(0o600).open(folder.with_extension("lock"))?;
                file.lock()?;
                // Files are checked out and committed byte for byte, whatever .gitattributes says.
                fs::write(folder.join(".git/info/attributes"), "* -text -ident -working-tree-encoding\n")?;
                Ok(file)
            });
            // What a killed git left. No other can be running here now.
            let places = walkdir::WalkDir::new(folder.join(".git"))
                .into_iter()
                .filter_entry(|item| item.file_name() != "objects");
            for item in places.flatten().filter(|item| item.path().extension().is_some_and(|end| end == "lock")) {
                let _ = fs::remove_file(item.path());
            }
            locked.map_err(|error| StoreError::Setup(format!("cannot use {}: {error}", folder.display())))
        })
        .await
    }

    pub fn isolate(&self, mut command: Command) -> Command {
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").current_dir(&self.folder);
        command
    }

    pub async fn try_git(&self, arguments: &[&str], input: Option<&str>) -> Result<ProcessOutput, StoreError> {
        let mut git = self.isolate(Command::new("git"));
        // A remote on this machine needs no login, and its hooks would inherit the environment.
        if self.remote.starts_with('/') {
            sitemend_config::secrets::withhold_from(&mut git);
        }
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git.args(["--git-dir=.git", "--work-tree=.", "--literal-pathspecs"]).args(arguments).env("LC_ALL", "C");
        let done = process::run(git, input.map(str::as_bytes), GIT_TIMEOUT).await;
        done.map_err(|error| StoreError::Unavailable(format!("{error:#}")))
    }

    pub async fn git(&self, arguments: &[&str]) -> Result<String, StoreError> {
        output(arguments[0], self.try_git(arguments, None).await?)
    }

    pub async fn succeeds(&self, arguments: &[&str]) -> Result<bool, StoreError> {
        Ok(self.try_git(arguments, None).await?.status.success())
    }

    pub async fn resolve(&self, name: &str) -> Result<Option<String>, StoreError> {
        let done = self.try_git(&["rev-parse", "--quiet", "--verify", name], None).await?;
        Ok(done.status.success().then(|| done.stdout.trim().into()))
    }

    pub async fn main_branch(&self) -> Result<String, StoreError> {
        if let Some(branch) = &self.branch {
            return Ok(branch.clone());
        }
        let listed = self.read_remote(&["ls-remote", "--symref", "origin", "HEAD"]).await?;
        let named = listed.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.split('\t').next());
        let unnamed = || StoreError::Setup(format!("{} has no default branch\nSet `branch` in [cms].", self.remote));
        named.map(String::from).ok_or_else(unnamed)
    }

    async fn read_remote(&self, arguments: &[&str]) -> Result<String, StoreError> {
        let done = self.try_git(arguments, None).await?;
        match done.status.success() {
            true => Ok(done.stdout),
            false => Err(StoreError::Setup(format!(
                "cannot read {}\n{}\nCheck `remote` in [cms], and that git can log in without a prompt.",
                self.remote,
                done.output_tail()
            ))),
        }
    }

    pub async fn create(&self) -> Result<(), StoreError> {
        self.git(&["init", "--quiet"]).await?;
        self.git(&["config", "remote.origin.url", &self.remote]).await?;
        for (key, value) in [("user.name", "sitemend"), ("user.email", "sitemend@localhost")] {
            if !self.succeeds(&["config", key]).await? {
                self.git(&["config", key, value]).await?;
            }
        }
        Ok(())
    }

    /// Fetches, puts the waiting commits on top, and checks the result out. Gives the subjects of those that
    /// clashed with someone's edit, and were dropped in its favour.
    pub async fn refresh(&self, branch: &str) -> Result<Vec<String>, StoreError> {
        let heads = "+refs/heads/*:refs/remotes/origin/*";
        self.read_remote(&["fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "origin", heads])
            .await?;
        let base = self.upstream(branch).await?;
        let known = self.resolve(BASE).await?;
        if known.as_ref() == Some(&base) {
            return self.check_out(WORK).await.map(|()| Vec::new());
        }
        let waiting = if known.is_some() { self.unpushed_commits().await? } else { Vec::new() };
        self.check_out(&base).await?;
        let mut dropped = Vec::new();
        for commit in &waiting {
            if !self.succeeds(&["cherry-pick", commit]).await? {
                // With no clash, the remote has this change already.
                if !self.git(&["ls-files", "--unmerged"]).await?.is_empty() {
                    dropped.push(self.git(&["log", "-1", "--format=%s", commit]).await?);
                } else if !self.succeeds(&["diff", "--quiet", "HEAD"]).await? {
                    return Err(StoreError::Unavailable(
                        "git cannot commit in sitemend's clone\nCheck its signing set-up.".into(),
                    ));
                }
                self.check_out("HEAD").await?;
            }
        }
        let moves = format!("update {BASE} {base}\nupdate {WORK} HEAD\n");
        output("update-ref", self.try_git(&["update-ref", "--stdin"], Some(&moves)).await?)?;
        Ok(dropped)
    }

    /// The commit to build on: the branch, or an open review branch brought up to date with it.
    async fn upstream(&self, branch: &str) -> Result<String, StoreError> {
        let main = self.resolve(&format!("refs/remotes/origin/{branch}")).await?.ok_or_else(|| {
            StoreError::Setup(format!("{} has no branch {branch}\nCorrect `branch` in [cms].", self.remote))
        })?;
        let Some(name) = &self.review_branch else { return Ok(main) };
        let Some(review) = self.resolve(&format!("refs/remotes/origin/{name}")).await? else { return Ok(main) };
        if self.succeeds(&["merge-base", "--is-ancestor", &review, &main]).await? {
            return Ok(main);
        }
        // The merge made last time still serves, and keeps the waiting commits as they are.
        if self.try_git(&["rev-parse", &format!("{BASE}^@")], None).await?.stdout == format!("{review}\n{main}\n") {
            return self.git(&["rev-parse", BASE]).await;
        }
        self.check_out(&review).await?;
        if !self.succeeds(&["merge", "--quiet", "--ff", "-m", &format!("Merge {branch} into {name}"), &main]).await? {
            return Err(StoreError::Setup(format!("the branch {name} clashes with {branch}\nMerge it or delete it.")));
        }
        self.git(&["rev-parse", "HEAD"]).await
    }

    /// Also clears away a build's leavings, except what the repository ignores, such as installed packages.
    pub async fn check_out(&self, commit: &str) -> Result<(), StoreError> {
        self.git(&["checkout", "--quiet", "--force", "--detach", commit]).await?;
        self.git(&["clean", "--quiet", "--force", "-d"]).await.map(drop)
    }

    /// Oldest first.
    pub async fn unpushed_commits(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.git(&["rev-list", "--reverse", &format!("{BASE}..{WORK}")]).await?.lines().map(String::from).collect())
    }

    /// Commits these files. A change that takes back a waiting commit removes that commit instead.
    pub async fn commit(&self, paths: &[String], subject: &str) -> Result<(), StoreError> {
        let paths: Vec<&str> = std::iter::once("--").chain(paths.iter().map(String::as_str)).collect();
        self.git(&[&["add"][..], &paths].concat()).await?;
        let last = self.git(&[&["rev-list", "-1", &format!("{BASE}..{WORK}")][..], &paths].concat()).await?;
        if !last.is_empty()
            && self.succeeds(&[&["diff", "--quiet", "--cached", &format!("{last}^")][..], &paths].concat()).await?
        {
            let later = self.git(&["rev-list", "--reverse", &format!("{last}..{WORK}")]).await?;
            self.check_out(&format!("{last}^")).await?;
            for commit in later.lines() {
                self.git(&["cherry-pick", commit]).await?;
            }
        } else if !self.succeeds(&["diff", "--quiet", "--cached"]).await? {
            output(
                "commit",
                self.try_git(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], Some(subject)).await?,
            )?;
        }
        self.git(&["update-ref", WORK, "HEAD"]).await.map(drop)
    }
}

fn output(name: &str, done: ProcessOutput) -> Result<String, StoreError> {
    match done.status.success() {
        true => Ok(done.stdout.trim_end().into()),
        false => {
            Err(StoreError::Unavailable(format!("`git {name}` failed in sitemend's clone\n{}", done.output_tail())))
        }
    }
}
