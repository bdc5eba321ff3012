//! sitemend's own clone of the site's repository. Nobody's working tree is touched.
//!
//! `BASE` is what the remote has, and the commits from there to `WORK` wait to be pushed.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use sitemend_config::blocking_task::run_blocking;
use sitemend_config::process;
use sitemend_config::process::ProcessOutput;
use tokio::process::Command;

use crate::files::REPOSITORY_VARIABLES;
use crate::{StoreError, StoreResult};

pub const BASE: &str = "refs/sitemend/base";
pub(crate) const WORK: &str = "refs/sitemend/work";
const GIT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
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

/// The lock that is held during every use of the clone. Closing the file unlocks it.
pub type CloneLock = File;

impl GitClone {
    pub async fn lock(&self) -> StoreResult<CloneLock> {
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
            // Remove the locks that a killed git left. No other can be running here now.
            let places = walkdir::WalkDir::new(folder.join(".git"))
                .into_iter()
                .filter_entry(|item| item.file_name() != "objects");
            for item in places.flatten().filter(|item| item.path().extension().is_some_and(|end| end == "lock")) {
                let _ = fs::remove_file(item.path());
            }
            locked.map_err(|error| StoreError::setup(format!("cannot use {}: {error}", folder.display())))
        })
        .await
    }

    /// Makes a command run in the clone, whatever repository sitemend was started in.
    pub(crate) fn isolate(&self, mut command: Command) -> Command {
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").current_dir(&self.folder);
        command
    }

    /// Runs git in the clone. A status other than success is no error.
    pub async fn try_git(&self, arguments: &[&str], input: Option<&str>) -> StoreResult<ProcessOutput> {
        let mut git = self.isolate(Command::new("git"));
        // A remote on this machine needs no login, and its hooks would inherit the environment.
        if self.remote.starts_with('/') {
            sitemend_config::secret_masking::withhold_from(&mut git);
        }
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git.args(["--git-dir=.git", "--work-tree=.", "--literal-pathspecs"]).args(arguments).env("LC_ALL", "C");
        process::run(git, input.map(str::as_bytes), GIT_TIMEOUT).await.map_err(StoreError::unavailable)
    }

    pub async fn git(&self, arguments: &[&str]) -> StoreResult<String> {
        self.git_with_input(arguments, None).await
    }

    async fn git_with_input(&self, arguments: &[&str], input: Option<&str>) -> StoreResult<String> {
        let (name, done) = (arguments[0], self.try_git(arguments, input).await?);
        if done.status.success() {
            return Ok(done.stdout.trim_end().into());
        }
        Err(StoreError::unavailable(format!("`git {name}` failed in sitemend's clone\n{}", done.output_tail())))
    }

    pub(crate) async fn succeeds(&self, arguments: &[&str]) -> StoreResult<bool> {
        Ok(self.try_git(arguments, None).await?.status.success())
    }

    pub async fn resolve(&self, name: &str) -> StoreResult<Option<String>> {
        let done = self.try_git(&["rev-parse", "--quiet", "--verify", name], None).await?;
        Ok(done.status.success().then(|| done.stdout.trim().into()))
    }

    pub(crate) async fn main_branch(&self) -> StoreResult<String> {
        if let Some(branch) = &self.branch {
            return Ok(branch.clone());
        }
        let listed = self.read_remote(&["ls-remote", "--symref", "origin", "HEAD"]).await?;
        let named = listed.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.split('\t').next());
        let unnamed =
            || StoreError::setup(format!("{} has no default branch", self.remote)).help("Set `branch` in [cms].");
        named.map(String::from).ok_or_else(unnamed)
    }

    async fn read_remote(&self, arguments: &[&str]) -> StoreResult<String> {
        let done = self.try_git(arguments, None).await?;
        if done.status.success() {
            return Ok(done.stdout);
        }
        Err(StoreError::setup(format!("cannot read {}\n{}", self.remote, done.output_tail()))
            .help("Check `remote` in [cms], and that git can log in without a prompt."))
    }

    pub async fn create(&self) -> StoreResult<()> {
        self.git(&["init", "--quiet"]).await?;
        self.git(&["config", "remote.origin.url", &self.remote]).await?;
        for (key, value) in [("user.name", "sitemend"), ("user.email", "sitemend@localhost")] {
            if !self.succeeds(&["config", key]).await? {
                self.git(&["config", key, value]).await?;
            }
        }
        Ok(())
    }

    /// Fetches, puts the waiting commits on top, and checks the result out. Returns the subjects of those that
    /// clashed with someone's edit, and were dropped in its favour.
    pub async fn refresh(&self, branch: &str) -> StoreResult<Vec<String>> {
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
                    return Err(StoreError::unavailable("git cannot commit in sitemend's clone")
                        .help("Check its signing set-up."));
                }
                self.check_out("HEAD").await?;
            }
        }
        let moves = format!("update {BASE} {base}\nupdate {WORK} HEAD\n");
        self.git_with_input(&["update-ref", "--stdin"], Some(&moves)).await?;
        Ok(dropped)
    }

    /// Finds the commit to build on: the branch, or an open review branch brought up to date with it.
    async fn upstream(&self, branch: &str) -> StoreResult<String> {
        let main = self.resolve(&remote_ref(branch)).await?.ok_or_else(|| {
            StoreError::setup(format!("{} has no branch {branch}", self.remote)).help("Correct `branch` in [cms].")
        })?;
        let Some(name) = &self.review_branch else { return Ok(main) };
        let Some(review) = self.resolve(&remote_ref(name)).await? else { return Ok(main) };
        if self.succeeds(&["merge-base", "--is-ancestor", &review, &main]).await? {
            return Ok(main);
        }
        // The merge made last time still serves, and keeps the waiting commits as they are.
        if self.try_git(&["rev-parse", &format!("{BASE}^@")], None).await?.stdout == format!("{review}\n{main}\n") {
            return self.git(&["rev-parse", BASE]).await;
        }
        self.check_out(&review).await?;
        if !self.succeeds(&["merge", "--quiet", "--ff", "-m", &format!("Merge {branch} into {name}"), &main]).await? {
            return Err(
                StoreError::setup(format!("the branch {name} clashes with {branch}")).help("Merge it or delete it.")
            );
        }
        self.git(&["rev-parse", "HEAD"]).await
    }

    /// Checks a commit out and removes what a build has left, except what the repository ignores, such as installed
    /// packages.
    pub(crate) async fn check_out(&self, commit: &str) -> StoreResult<()> {
        self.git(&["checkout", "--quiet", "--force", "--detach", commit]).await?;
        self.git(&["clean", "--quiet", "--force", "-d"]).await.map(drop)
    }

    /// Lists the commits that wait to be pushed, oldest first.
    pub(crate) async fn unpushed_commits(&self) -> StoreResult<Vec<String>> {
        Ok(self.git(&["rev-list", "--reverse", &format!("{BASE}..{WORK}")]).await?.lines().map(String::from).collect())
    }

    /// Commits these files. A change that takes back a waiting commit removes that commit instead.
    pub async fn commit(&self, paths: &[String], message: &str) -> StoreResult<()> {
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
            self.git_with_input(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], Some(message)).await?;
        }
        self.git(&["update-ref", WORK, "HEAD"]).await.map(drop)
    }
}

/// Names the clone's copy of one of the remote's branches.
pub(crate) fn remote_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}
