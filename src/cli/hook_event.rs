//! Finds the edited files in the JSON that a coding agent gives its hook after a tool has run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};
use sitemend_base::error::UserError;

/// Where agents put a tool's arguments. Some have them at the top of the event.
const ARGUMENTS: [&str; 4] = ["tool_input", "tool_info", "toolArgs", "args"];
const FILE_KEYS: [&str; 4] = ["file_path", "filePath", "absolute_path", "path"];
/// How the lines of a patch begin that name a file which exists afterwards.
const PATCH_HEADS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Move to: "];

pub(super) struct HookEvent(Map<String, Value>);

impl HookEvent {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let help = "Give `sitemend lint --hook` as the command of an agent's hook. To check a file, name it.";
        let refuse = |error| UserError::new(format!("stdin holds no JSON event: {error}"), help);
        Ok(Self(serde_json::from_slice(bytes).map_err(refuse)?))
    }

    pub(super) fn is_about_a_tool(&self) -> bool {
        ["hook_event_name"].iter().chain(&ARGUMENTS).chain(&FILE_KEYS).any(|key| self.0.contains_key(*key))
    }

    /// Lists the files by their paths from the working directory, where they are below it.
    pub(super) fn edited_files(&self) -> Vec<PathBuf> {
        let mut names = Vec::new();
        for arguments in ARGUMENTS.iter().filter_map(|key| self.0.get(*key)) {
            let unquoted = arguments.as_str().and_then(|json| serde_json::from_str::<Value>(json).ok());
            if let Some(arguments) = unquoted.as_ref().unwrap_or(arguments).as_object() {
                names.extend(named_in(arguments));
            }
        }
        names.extend(named_in(&self.0));
        let folder = Path::new(self.0.get("cwd").and_then(Value::as_str).unwrap_or_default());
        let here = std::env::current_dir().unwrap_or_default();
        let short = |file: PathBuf| file.strip_prefix(&here).map(PathBuf::from).unwrap_or(file);
        names.iter().map(|name| short(folder.join(name))).collect()
    }
}

fn named_in(arguments: &Map<String, Value>) -> Vec<String> {
    if let Some(file) = FILE_KEYS.iter().find_map(|key| arguments.get(*key)?.as_str()) {
        return vec![file.into()];
    }
    let lines = arguments.values().filter_map(Value::as_str).flat_map(str::lines);
    lines.filter_map(|line| PATCH_HEADS.iter().find_map(|head| line.strip_prefix(head))).map(String::from).collect()
}
