//! Decides which files of the copy a fixer may change.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use sitemend_base::settings::command_line::CommandLine;
use sitemend_config::fixer::FixerPaths;

/// The folders in which generators leave a site, likeliest first.
pub(crate) const OUTPUT_FOLDERS: [&str; 6] = ["public", "_site", "dist", "build", "out", "site"];
/// What tools leave behind, at any depth.
const TOOL_CACHES: [&str; 8] =
    [".git", "node_modules", "__pycache__", ".cache", ".hugo_build.lock", "_gen", ".jekyll-cache", ".docusaurus"];
/// The files that say what `make check` and its like do.
const BUILD_FILES: [&str; 7] =
    ["makefile", "gnumakefile", "justfile", "taskfile.yml", "rakefile", "package.json", "sitemend.toml"];
/// A command that names such a file reads it as data.
const DATA_EXTENSIONS: [&str; 13] =
    ["md", "markdown", "mdx", "html", "htm", "json", "yaml", "yml", "csv", "xml", "css", "svg", "txt"];

pub(crate) struct EditableFiles {
    /// The bug's own document.
    pub document: Option<String>,
    pub paths: FixerPaths,
    /// Files and folders that judge the repair, and so are no part of it.
    pub protected: BTreeSet<String>,
    /// The top-level folders that a build fills.
    pub outputs: Vec<String>,
}

impl EditableFiles {
    /// Returns why the file may not change, if it may not.
    pub(crate) fn refusal(&self, path: &str) -> Option<&'static str> {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        if self.document.as_deref() == Some(path) {
            None
        } else if self.protected.iter().any(|protected| Path::new(path).starts_with(protected))
            || BUILD_FILES.contains(&&*name)
            || path.split('/').any(|part| part.starts_with('.'))
        {
            Some("rules, settings and the scripts that check a repair may never be changed")
        } else if path.contains(char::is_control) || !self.paths.matches(path) {
            Some("it is not among the paths that may be changed")
        } else {
            None
        }
    }

    /// Whether a fixer leaves this behind by building or testing. Such files are dropped without a complaint.
    pub(crate) fn is_build_artifact(&self, path: &str) -> bool {
        let is_output = self.outputs.iter().any(|output| Path::new(path).starts_with(output));
        path.split('/').any(|part| TOOL_CACHES.contains(&part)) || is_output
    }
}

/// Returns the paths within the folder that a command may mean, also in a script given to `sh -c`.
pub(crate) fn paths_named_by(command: &CommandLine) -> impl Iterator<Item = String> {
    let whole = command.words().iter().map(String::as_str);
    let within = whole.clone().flat_map(|word| word.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=".contains(c)));
    whole.chain(within).filter_map(|word| normalize_relative(Path::new(word)))
}

/// Returns the path's plain spelling, or None if it leads out of the folder.
pub(crate) fn normalize_relative(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let parts = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
    Some(parts.collect::<Option<Vec<_>>>()?.join("/")).filter(|plain| !plain.is_empty())
}

pub(crate) fn is_data(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| DATA_EXTENSIONS.contains(&&*extension.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pattern_opens_what_judges_the_repair() {
        let scope = EditableFiles {
            document: Some("content/a.md".into()),
            paths: vec!["**".to_owned()].try_into().unwrap(),
            protected: ["rules".into(), "bin/check.sh".into()].into(),
            outputs: Vec::new(),
        };
        for path in ["rules/a.toml", "bin/check.sh", "Makefile", "web/package.json", ".github/workflows/a.yml"] {
            assert!(scope.refusal(path).is_some(), "{path}");
        }
        for path in ["content/a.md", "rules.md", "layouts/a.html"] {
            assert_eq!(scope.refusal(path), None, "{path}");
        }
    }

    #[test]
    fn a_script_is_found_within_a_shell_line() {
        let command: CommandLine =
            toml::Value::from(vec!["sh", "-c", "hugo&&./bin/check.sh ../up"]).try_into().unwrap();
        let named: Vec<String> = paths_named_by(&command).collect();
        assert!(named.contains(&"bin/check.sh".into()) && !named.iter().any(|path| path.starts_with("..")));
    }
}
