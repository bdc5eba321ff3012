//! Plays GitHub for the action: a runner for the steps of `action.yml`, a folder as the server, and a stand-in `gh`.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use yaml_rust2::{Yaml, YamlLoader};

use super::{BINARY, command_in, commit_all, git, run};
use crate::support::command::Project;
use crate::support::in_repository;

pub(super) const TOKEN: &str = "token-of-the-job";
pub(super) const PULL_REQUEST: &str = "https://github.example/owner/site/pull/7";

/// It logs each call, and lists a fork's pull request beside the one that it has made.
const GH: &str = r#"#!/bin/bash
cd "$(dirname "$0")"
echo "$GH_TOKEN ${*:1:6}" >> calls
case $2 in
  create) echo '{"url": "URL", "isCrossRepository": false}' >> open; echo URL ;;
  list) { echo '{"url": "fork", "isCrossRepository": true}'; cat open 2>/dev/null; } | jq -rs "${*: -1}" ;;
esac
"#;

/// A job for a push to `main` of `owner/site`.
pub(super) struct WorkflowJob {
    pub project: Project,
    /// The variables that GitHub would set otherwise for another event or runner.
    pub env: Vec<(&'static str, String)>,
}

#[derive(Debug, Default)]
pub(super) struct ActionRun {
    /// The exit code of the first step that failed.
    pub code: i32,
    pub log: String,
    pub summary: String,
    pub outputs: BTreeMap<String, String>,
}

impl ActionRun {
    #[track_caller]
    pub(super) fn exits(self, code: i32, words: &[&str]) -> Self {
        assert!(self.code == code && words.iter().all(|word| self.log.contains(word)), "{}\n{}", self.code, self.log);
        self
    }
}

impl WorkflowJob {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        let job = Self { project: Project::new(), env: Vec::new() };
        job.write_program("bin/gh", &GH.replace("URL", PULL_REQUEST));
        git(job.project.root(), "init --quiet --bare --initial-branch main server/owner/site");
        job.push(files);
        job
    }

    pub(super) fn checkout(&self) -> PathBuf {
        self.project.path("checkout")
    }

    pub(super) fn remote(&self) -> PathBuf {
        self.project.path("server/owner/site")
    }

    pub(super) fn write_program(&self, name: &str, text: &str) {
        self.project.write(name, text);
        std::fs::set_permissions(self.project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Commits these files, and whatever else has changed, to the checkout's branch and pushes it.
    pub(super) fn push(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            self.project.write(&format!("checkout/{name}"), text);
        }
        commit_all(&self.checkout());
        git(&self.checkout(), "push --quiet ../server/owner/site HEAD");
    }

    /// Runs the action with these inputs. Unless they name another, `binary` is the one under test.
    pub(super) fn run(&self, inputs: &[(&str, &str)]) -> ActionRun {
        let text = std::fs::read_to_string(in_repository("action.yml")).unwrap();
        let action = &YamlLoader::load_from_str(&text).unwrap()[0];
        let mut context = BTreeMap::from([
            ("github.token".to_owned(), TOKEN.to_owned()),
            ("github.action_repository".to_owned(), "maker/sitemend".to_owned()),
        ]);
        for (name, input) in entries(&action["inputs"]) {
            context.insert(format!("inputs.{name}"), evaluate(&input["default"], &context));
        }
        for (name, value) in [("binary", BINARY)].iter().chain(inputs) {
            assert!(context.insert(format!("inputs.{name}"), value.to_string()).is_some(), "no input {name}");
        }

        let mut result = ActionRun::default();
        self.project.write("temp/path", "").write("temp/summary", "");
        for step in action["runs"]["steps"].as_vec().unwrap() {
            if should_run(step["if"].as_str(), result.code != 0, &context) {
                self.run_step(step, &mut context, &mut result);
            }
        }
        result.summary = self.project.read("temp/summary");
        let outputs = entries(&action["outputs"]);
        result.outputs = outputs.map(|(name, output)| (name.into(), evaluate(&output["value"], &context))).collect();
        result
    }

    fn run_step(&self, step: &Yaml, context: &mut BTreeMap<String, String>, result: &mut ActionRun) {
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "a value would become part of this script: {script}");
        self.project.write("temp/output", "");
        let path = |name| self.project.path(name).display().to_string();
        let added = self.project.read("temp/path").replace('\n', ":");
        let mut bash = command_in(&self.checkout(), "bash");
        bash.args(["-eo", "pipefail", "-c", script]).env_remove("GH_TOKEN").envs([
            ("PATH", format!("{added}{}:{}", path("bin"), std::env::var("PATH").unwrap())),
            ("RUNNER_OS", "Linux".into()),
            ("RUNNER_ARCH", if cfg!(target_arch = "x86_64") { "X64" } else { "ARM64" }.into()),
            ("RUNNER_TEMP", path("temp")),
            ("GITHUB_ACTION_PATH", in_repository("").display().to_string()),
            ("GITHUB_WORKSPACE", path("checkout")),
            ("GITHUB_PATH", path("temp/path")),
            ("GITHUB_OUTPUT", path("temp/output")),
            ("GITHUB_STEP_SUMMARY", path("temp/summary")),
            ("GITHUB_SERVER_URL", format!("file://{}", path("server"))),
            ("GITHUB_REPOSITORY", "owner/site".into()),
            ("GITHUB_EVENT_NAME", "push".into()),
            ("GITHUB_REF", "refs/heads/main".into()),
            ("GITHUB_SHA", git(&self.checkout(), "rev-parse HEAD")),
        ]);
        bash.envs(self.env.iter().cloned());
        let done = run(bash.envs(entries(&step["env"]).map(|(name, value)| (name, evaluate(value, context)))));
        result.log += &(done.stdout + &done.stderr);
        if result.code == 0 {
            result.code = done.code.unwrap();
        }
        for (name, value) in self.project.read("temp/output").lines().map(|line| line.split_once('=').unwrap()) {
            context.insert(format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()), value.into());
        }
    }
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().unwrap().iter().map(|(key, value)| (key.as_str().unwrap(), value))
}

fn expression(text: &str) -> Option<&str> {
    text.strip_prefix("${{ ")?.strip_suffix(" }}")
}

fn evaluate(value: &Yaml, context: &BTreeMap<String, String>) -> String {
    let text = value.as_str().unwrap_or_default();
    expression(text).map_or(text.into(), |name| context.get(name).cloned().unwrap_or_default())
}

/// Evaluates a condition of the form `NAME != 'text'`. With `!cancelled() &&` before it, a failure does not count.
fn should_run(condition: Option<&str>, has_failed: bool, context: &BTreeMap<String, String>) -> bool {
    let Some(condition) = condition.map(|text| expression(text).unwrap_or(text)) else { return !has_failed };
    let despite_failure = condition.strip_prefix("!cancelled() && ");
    let (name, text) = despite_failure.unwrap_or(condition).split_once(" != ").unwrap();
    (despite_failure.is_some() || !has_failed)
        && context.get(name).map_or("", String::as_str) != text.trim_matches('\'')
}
