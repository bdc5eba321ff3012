//! PyPI's MCP client, connected to sitemend.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::command::Project;
use super::in_repository;

/// Installs the client, and returns the folders that its Python needs. The first has `bin/python`.
pub(crate) fn python_folders() -> Vec<String> {
    let installed = Command::new(in_repository("tests/mcp/install")).output().unwrap();
    assert!(installed.status.success(), "{installed:?}");
    String::from_utf8(installed.stdout).unwrap().lines().map(String::from).collect()
}

pub(crate) struct McpClient {
    process: Child,
    answers: BufReader<ChildStdout>,
    pub tools: Vec<String>,
}

impl McpClient {
    /// Starts `sitemend mcp` with these further arguments.
    pub(crate) fn on_stdio(project: &Project, arguments: &[&str]) -> Self {
        Self::start(project, &[&["auto", "stdio", env!("CARGO_BIN_EXE_sitemend"), "mcp"], arguments].concat())
    }

    /// `arguments` are those of `tests/mcp/client.py`.
    pub(crate) fn start(project: &Project, arguments: &[&str]) -> Self {
        let (mut python, sitemend) =
            (Command::new(format!("{}/bin/python", python_folders()[0])), project.command(&[]));
        for (name, value) in sitemend.get_envs() {
            match value {
                Some(value) => python.env(name, value),
                None => python.env_remove(name),
            };
        }
        python.arg(in_repository("tests/mcp/client.py")).args(arguments).current_dir(project.root());
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(process.stdout.take().unwrap()), process, tools: Vec::new() };
        let listed = client.next_answer();
        client.tools =
            listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect();
        client
    }

    fn next_answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the client has failed")
    }

    /// Returns the whole result.
    pub(crate) fn send(&mut self, tool: &str, arguments: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", json!([tool, arguments])).unwrap();
        self.next_answer()
    }

    /// Returns the data of a call that must succeed.
    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.send(tool, arguments);
        assert!(result["isError"] == false && result["structuredContent"]["untrusted"].is_string(), "{result:#}");
        result["structuredContent"]["data"].clone()
    }

    /// Asserts that the call is refused, in these words.
    #[track_caller]
    pub(crate) fn refuses(&mut self, tool: &str, arguments: Value, words: &str) {
        let result = self.send(tool, arguments.clone());
        let why = result["structuredContent"]["error"].as_str().or(result["protocolError"].as_str());
        assert!(why.is_some_and(|why| why.contains(words)), "{tool} {arguments}: {result:#}");
    }

    /// Returns the arguments of an edit to the bug's first document, as it is now.
    #[track_caller]
    pub(crate) fn edit_of(&mut self, bug: &Value, old: &str, new: &str) -> Value {
        let version = &self.call("read_document", json!({ "bug": bug }))["documents"][0]["version"];
        json!({ "bug": bug, "version": version, "old_text": old, "new_text": new })
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
