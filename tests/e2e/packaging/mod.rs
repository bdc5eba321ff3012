//! The ways to get sitemend without a compiler: the packages, the GitHub action and the pre-commit hooks.

mod action;
mod npm_launcher;
mod packages;
mod pre_commit;
mod workflow_job;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::command::{CommandOutput, Project};
use crate::support::in_repository;

const BINARY: &str = env!("CARGO_BIN_EXE_sitemend");
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn run(command: &mut Command) -> CommandOutput {
    command.output().unwrap().into()
}

/// Returns a command that runs in `folder`, and whose git reads none of this machine's settings.
fn command_in(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn git_command(folder: &Path, arguments: &str) -> Command {
    let mut git = command_in(folder, "git");
    git.args(["-c", "user.name=Editor", "-c", "user.email=editor@localhost"]).args(arguments.split(' '));
    git
}

#[track_caller]
fn git(folder: &Path, arguments: &str) -> String {
    run(&mut git_command(folder, arguments)).exits(0).stdout.trim_end().into()
}

/// Commits everything in `folder`, which becomes a repository if it is none.
fn commit_all(folder: &Path) -> String {
    git(folder, "init --quiet --initial-branch main");
    git(folder, "add --all");
    git(folder, "commit --quiet -m Edit");
    git(folder, "rev-parse HEAD")
}

/// Returns a program of the Python environment that has `wheel` and `pre-commit`.
fn python_tool(name: &str) -> PathBuf {
    Path::new(run(&mut Command::new(in_repository("tests/packaging-tools"))).exits(0).stdout.trim()).join(name)
}

/// Runs `packaging/pack.py`, which by default fills the project's `dist`.
fn pack(project: &Project, arguments: &[&str]) -> CommandOutput {
    let mut python = command_in(project.root(), python_tool("python"));
    run(python.arg("-B").arg(in_repository("packaging/pack.py")).args(arguments))
}

/// Lists the files in `dist` whose names end in `ending`.
fn packed(project: &Project, ending: &str) -> Vec<String> {
    let names = std::fs::read_dir(project.path("dist")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> = names.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| name.ends_with(ending));
    names.sort();
    names
}

/// Packs `binary` for npm, installs it in the project with no registry, and returns the installed command.
fn install_with_npm(project: &Project, binary: &str) -> PathBuf {
    pack(project, &[binary, "--only", "npm"]).exits(0);
    project.write("package.json", "{}");
    let mut npm = command_in(project.root(), "npm");
    npm.args(["install", "--offline", "--ignore-scripts", "--no-audit", "--cache", "npm-cache"]);
    run(npm.args(packed(project, ".tgz").iter().map(|name| format!("./dist/{name}")))).exits(0);
    project.path("node_modules/.bin/sitemend")
}
