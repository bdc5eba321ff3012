//! Sets up one bug's work: the copy of its source, what may change in it, and the sandbox around it.

pub(crate) mod copy_differences;
pub(crate) mod editable_files;
mod private_paths;
pub(crate) mod sandbox;
pub(crate) mod scratch_copies;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sitemend_base::settings::command_line::CommandLine;
use sitemend_config::blocking_task::run_blocking;
use sitemend_config::fixer::FixerConfig;
use sitemend_config::process::ProcessOutput;
use sitemend_config::{Config, process};
use sitemend_page::Syntax;
use sitemend_stores::{ProjectTree, StoredDocument};
use tokio::process::Command;

use self::copy_differences::{ChangedFile, differing_paths, read_allowed_changes};
use self::editable_files::{EditableFiles, OUTPUT_FOLDERS, is_data, normalize_relative, paths_named_by};
use self::private_paths::PrivatePaths;
use self::sandbox::{Sandbox, expand_home, is_script};
use self::scratch_copies::{ScratchCopy, ScratchFolder, copy_tree};
use super::rejection::RoundFailureClass::ForbiddenChange;
use super::rejection::RoundResult;
use crate::error::{HealError, HealResult};

/// The most files that a copy may hold.
const MAX_FILES: usize = 200_000;
const GIT_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct FixerWorkspace<'a> {
    pub scratch: ScratchFolder,
    pub sandbox: Sandbox<'a>,
    pub editable: Arc<EditableFiles>,
    /// The folder of the sources within the copy. None for a store that is no tree of files.
    pub source_root: Option<PathBuf>,
    pub build: Option<CommandLine>,
    is_repository: bool,
}

impl<'a> FixerWorkspace<'a> {
    /// Copies the source and opens the sandbox. `commands` are all that will run in the copy, except for the build.
    pub(crate) async fn set_up(
        config: &'a Config,
        settings: &'a FixerConfig,
        tree: Option<ProjectTree>,
        document: Option<&StoredDocument>,
        commands: &[&CommandLine],
    ) -> Result<Self> {
        let private = Arc::new(PrivatePaths::of(config));
        let mut sandbox = Sandbox::open(config, settings, &private).await?;
        let scratch = ScratchFolder::new(config)?;
        let original = scratch.original();
        std::fs::create_dir(&original)?;
        let (mut source_root, mut build, mut is_repository, mut own) = (None, None, false, None);
        if let Some(tree) = tree {
            let within = |path: &Path| Some(path.canonicalize().ok()?.strip_prefix(&tree.top).ok()?.to_path_buf());
            own = document.and_then(|document| normalize_relative(&within(&tree.root.join(document.id.to_string()))?));
            (source_root, build, is_repository) = (within(&tree.root), tree.build.clone(), tree.is_repository);
            sandbox.packages = Some(tree.top.join("node_modules")).filter(|path| path.is_dir() && !path.is_symlink());
            let (to, private) = (original.clone(), private.clone());
            let is_bulk = |path: &Path| path.ends_with(".git") || path.ends_with("node_modules");
            let is_left_out = move |top: &Path, path: &Path| path != top && (is_bulk(path) || private.contains(path));
            run_blocking(move || copy_tree(&tree.top, &to, |path| is_left_out(&tree.top, path))).await?;
        } else if let Some(document) = document {
            own = Some(document_file_name(document.syntax).into());
            std::fs::write(original.join(document_file_name(document.syntax)), document.text())?;
        }
        let mut protected = copy_command_files(config, settings, commands, &private, &original)?;
        let is_code = |path: &String| original.join(path).is_file() && !is_data(path);
        let own_commands = [&settings.command].into_iter().chain(&settings.verify).chain(&build);
        protected.extend(own_commands.flat_map(paths_named_by).filter(is_code));
        // The job that a health check runs may be the very thing to mend, if `paths` spells it out.
        let checks = config.health.iter().flat_map(|check| paths_named_by(&check.command));
        protected.extend(checks.filter(|path| is_code(path) && !settings.paths.written.contains(path)));
        let folder = config.folder.canonicalize()?;
        let settings_files = private.paths.iter().cloned().chain(config.rules.dir.iter().map(|dir| folder.join(dir)));
        protected.extend(settings_files.filter_map(|path| normalize_relative(path.strip_prefix(&folder).ok()?)));

        let holds_sources = |output: &str| {
            let files = own.iter().chain(&settings.paths.written).map(Path::new);
            files.chain(source_root.as_deref()).any(|path| path.starts_with(output))
        };
        let chosen = settings.output.as_deref().and_then(normalize_relative);
        let outputs = OUTPUT_FOLDERS.iter().map(|output| (*output).into()).chain(chosen);
        let outputs = outputs.filter(|output: &String| !holds_sources(output)).collect();
        let editable = Arc::new(EditableFiles { document: own, paths: settings.paths.clone(), protected, outputs });
        if let Some(missing) = commands.iter().find(|command| !sandbox.can_start(command, &original)) {
            bail!("`{}` is not there, or not executable. Install it, or correct its name", missing.program());
        }
        let workspace = Self { scratch, sandbox, editable, source_root, build, is_repository };
        if is_repository {
            for arguments in [&["init"][..], &["add", "--all"], &["commit", "--allow-empty", "--message=The source"]] {
                let finished = workspace.git(arguments, None).await?;
                if !finished.status.success() {
                    bail!("`git {}` failed in the scratch copy: {}", arguments[0], finished.output_tail());
                }
            }
        }
        Ok(workspace)
    }

    /// Runs git in the original, and only there: in a copy that a fixer has had, git would run whatever its settings
    /// name.
    async fn git(&self, arguments: &[&str], input: Option<&[u8]>) -> Result<ProcessOutput> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        let settings = ["user.name=sitemend", "user.email=sitemend@localhost", "gc.auto=0", "maintenance.auto=false"];
        git.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        git.current_dir(self.scratch.original());
        process::run(git, input, GIT_TIMEOUT).await
    }

    /// Makes a new copy of the original, with these changes.
    pub(crate) async fn fresh_copy(&self, name: &str, changes: &[ChangedFile]) -> HealResult<ScratchCopy> {
        let (copy, original, changes) = (self.scratch.working_copy(name), self.scratch.original(), changes.to_vec());
        let made = run_blocking(move || copy.reset(&original, &changes).map(|()| copy)).await;
        made.map_err(|error| HealError::Unavailable(format!("the scratch copy could not be made: {error:#}")))
    }

    /// Returns what the fixer has changed in its copy, if it may make those changes.
    pub(super) async fn changes(&self, copy: &ScratchCopy) -> RoundResult<Vec<ChangedFile>> {
        let (original, folder, editable) = (self.scratch.original(), copy.folder.clone(), self.editable.clone());
        let paths = run_blocking(move || differing_paths(&original, &folder, &editable)).await;
        let mut paths = paths.map_err(|error| ForbiddenChange.because(format!("the copy is unreadable: {error}")))?;
        if self.is_repository && !paths.is_empty() {
            let asked = self.git(&["check-ignore", "-z", "--stdin"], Some(paths.join("\0").as_bytes())).await;
            let ignored = asked.map_err(HealError::unavailable)?.stdout;
            let ignored: BTreeSet<&str> = ignored.split('\0').collect();
            paths.retain(|path| !ignored.contains(&**path) || self.editable.document.as_ref() == Some(path));
        }
        read_allowed_changes(&self.scratch.original(), &copy.folder, paths, &self.editable)
    }
}

/// Copies in what the commands need from the config's folder and the source lacks. Returns its paths.
fn copy_command_files(
    config: &Config,
    settings: &FixerConfig,
    commands: &[&CommandLine],
    private: &PrivatePaths,
    original: &Path,
) -> Result<BTreeSet<String>> {
    let scripts = commands.iter().flat_map(|command| paths_named_by(command));
    let scripts = scripts.filter(|path| is_script(&config.path(path)));
    let makefile = commands.iter().any(|command| command.program() == "make").then(|| "Makefile".to_owned());
    let makefile = makefile.filter(|path| config.path(path).is_file());
    let listed = settings.read.iter().filter_map(|path| normalize_relative(&expand_home(path)));
    let mut copied = BTreeSet::new();
    for path in scripts.chain(makefile).chain(listed) {
        let to = original.join(&path);
        let is_taken = to.exists() || Path::new(&path).ancestors().any(|step| original.join(step).is_symlink());
        if !is_taken {
            let from = config.path(&path).canonicalize().with_context(|| format!("cannot find `{path}`"))?;
            std::fs::create_dir_all(to.parent().unwrap_or(original))?;
            copy_tree(&from, &to, |path| private.contains(path))?;
            copied.insert(path);
        }
    }
    Ok(copied)
}

fn document_file_name(syntax: Syntax) -> &'static str {
    match syntax {
        Syntax::Html | Syntax::WordPress => "document.html",
        Syntax::Markdown => "document.md",
        Syntax::Mdx => "document.mdx",
        Syntax::Rst => "document.rst",
        Syntax::Lexical => "document.json",
        Syntax::Css => "document.css",
        Syntax::Text | Syntax::Address => "document.txt",
    }
}
