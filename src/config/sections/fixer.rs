//! The `[fixer]` section.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_base::settings::toml_file::message_of;
use sitemend_base::settings::values::Period;

/// Your own repair program. A `[[lane]]` entry with `name = "command"` sends bugs to it.
///
/// It edits a scratch copy of the site's source:
///
/// | store | the copy holds |
/// | --- | --- |
/// | WordPress, Ghost, REST | one file: `document.html`, `document.md` or `document.json` |
/// | `files` | the config's folder; only `root`, if that lies elsewhere or the config's folder is your home |
/// | `git` | the branch's files, in a new repository with one commit and no remote |
///
/// Left out are sitemend's configs and state, every file that a config in that folder reads a secret from, and `.env*`,
/// `.ssh`, `.netrc`, `.npmrc` and their like. A top-level `node_modules` is mounted read-only. A script that `command`
/// or `verify` names, and the `Makefile` for `make`, is brought from the config's folder if the copy lacks it.
///
/// In the sandbox the copy is `/site`. The fixer also has the system's programs, an empty home and an empty `/tmp`. Its
/// environment is `env`, `PATH`, `HOME`, `LANG`, and `SITEMEND_DOCUMENT`, `SITEMEND_PAGE`, `SITEMEND_URL`,
/// `SITEMEND_RULE` and `SITEMEND_ROUND`. `verify` gets the same, in a copy and a home of its own.
///
/// A program's name is looked up first in the parts of `PATH` that the sandbox has. For the `python3` or `node` of a
/// version manager, add its folder, as in `read = ["~/.pyenv"]`.
///
/// At a daily cap the fixer's bugs wait, and other repairs go on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FixerConfig {
    /// Gets the bug on stdin, and edits the scratch copy in which it runs.
    ///
    /// It runs at the top of the copy, and gets one line of JSON:
    ///
    /// ```text
    /// { "schema": 1, "site": "https://example.com/", "round": 2, "rounds": 5,
    ///   "id": 7, "title": "dead-link: /a/", "page": "/a/", "url": "https://example.com/a/", "rule": "dead-link", "summary": "…",
    ///   "occurrences": [{ "key": "…", "target": "…", "message": "404 Not Found", "excerpt": "…", "order": null }],  // on the public page
    ///   "document": "content/a.md",          // null if the page has none
    ///   "in_document": [{ "key": "…", "line": 3, "column": 18, "excerpt": "…", "message": "…", "fix": "…" }],
    ///   "paths": ["content/a.md"], "verify": ["make", "check"],
    ///   "failures": [{ "round": 1, "class": "new-finding", "detail": "…", "diff": "…", "kept": false }] }
    /// ```
    ///
    /// It may answer with these lines:
    ///
    /// | a line on stdout | effect |
    /// | --- | --- |
    /// | `UNFIXABLE: reason` | The bug is held at once, with that reason. |
    /// | `CAUSE: text` | Goes into the bug's notes. |
    /// | `COST: 0.12` | Counts towards `cost-per-day`. |
    /// | a JSON object | Its `total_cost_usd` is a cost, and the lines of its `result` are read as above. |
    ///
    /// A failure goes into the bug's notes and the next round's `failures`. After `no-change` and `still-there` the
    /// copy is `kept`; after the others it starts afresh. When the rounds are used up, the copy is thrown away and the
    /// bug is held.
    ///
    /// | class | when |
    /// | --- | --- |
    /// | `crashed` | It did not exit 0. |
    /// | `timed-out`, `flooded` | It passed `timeout`, or printed over 4 MB. There is no further round. |
    /// | `no-change` | No file differs. What git ignores, build output and caches do not count, and are never written. |
    /// | `forbidden-change` | It changed a file outside `paths`; or, whatever `paths` says, a rule, a config, a dotfile, a `Makefile`, a `package.json` or a script that `command`, `verify` or `build` names. Or it made a link or a binary file, added a script or frame to a page or template, changed the address of one or of a form, or changed a page's status, date, address or encoding. |
    /// | `secret-added` | A file gained what looks like a key or token, or a secret from `env`. |
    /// | `content-deleted` | A file is gone. A page has fewer words than the defect accounts for, had over a tenth of them replaced, or lost an image, a table, a sound link or an id that links lead to. Another file lost half of its text. |
    /// | `still-there` | The rule or a plain count of the bad text still finds the defect. |
    /// | `new-finding` | A rule finds something new, or a new link does not answer 200. |
    /// | `verify-failed` | `verify` or the build did not exit 0. |
    pub command: CommandLine,
    /// Must pass in a copy that has the repair. Without it, nothing is repaired.
    pub verify: Option<CommandLine>,
    /// The files that it may change or create, besides the bug's own document.
    ///
    /// What `paths` opens is trusted once it has passed. Your real build and health commands then run it outside the
    /// sandbox, so keep code out of `paths`, or use `review` mode. The same goes for a script that `verify` only calls
    /// indirectly.
    #[serde(default)]
    pub paths: FixerPaths,
    /// Its environment: names to pass on, or a table of values and secrets.
    ///
    /// `["API_KEY"]` passes a variable on, and `{ MODEL = "small", API_KEY = { file = "key" } }` sets two. The CMS's
    /// credential is refused.
    #[serde(default)]
    pub env: FixerEnvironment,
    /// More files and folders that it may read, such as a prompt or a toolchain.
    ///
    /// A path in the config's folder is put in the copy; any other (`~/.nvm`, `/opt/agent`) is mounted read-only at its
    /// own place.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    /// Whether it may use the network. Default: false.
    ///
    /// That includes this machine's own ports.
    #[serde(default)]
    pub network: bool,
    /// False runs it without bubblewrap, with all of this user's rights. Default: true.
    ///
    /// Without the sandbox, the fixer can read and write all that you can, the real site included.
    #[serde(default = "yes")]
    pub sandbox: bool,
    /// The folder of the copy in which the build leaves the site. Default: `public`, `_site`, `dist`, `build`, `out` or
    /// `site`.
    pub output: Option<PathBuf>,
    /// How many words a repair may remove from a page, besides the defect's own. Default: 0.
    #[serde(default)]
    pub may_delete: usize,
    /// How often it is run for one bug, from 1 to 5. Default: 5.
    #[serde(default)]
    pub rounds: FixerRounds,
    /// How long one run of `command` or `verify` may take. Default: "5m".
    ///
    /// `[heal] time-limit` bounds all of a bug's rounds together, so raise it for a slow program.
    #[serde(default = "Period::of_seconds::<300>")]
    pub timeout: Period,
    /// The most runs of `command` in 24 hours. Default: 50.
    ///
    /// Each round is one.
    #[serde(default = "fifty")]
    pub runs_per_day: usize,
    /// The most time that `command` may take in 24 hours. Default: "1h".
    #[serde(default = "Period::of_seconds::<3600>")]
    pub time_per_day: Period,
    /// No run starts once the costs that it reported in 24 hours reach this. Default: no limit.
    ///
    /// A run that was stopped counts for no less than the day's dearest, nor than its share of `time-per-day`.
    pub cost_per_day: Option<FixerCost>,
}

fn yes() -> bool {
    true
}

fn fifty() -> usize {
    50
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
pub struct FixerRounds(pub u32);

impl Default for FixerRounds {
    fn default() -> Self {
        Self(5)
    }
}

impl TryFrom<u32> for FixerRounds {
    type Error = &'static str;

    fn try_from(rounds: u32) -> Result<Self, Self::Error> {
        (1..=Self::default().0).contains(&rounds).then_some(Self(rounds)).ok_or("a fixer gets from 1 to 5 rounds")
    }
}

/// In whatever unit the fixer reports.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct FixerCost(pub f64);

impl TryFrom<f64> for FixerCost {
    type Error = &'static str;

    fn try_from(cost: f64) -> Result<Self, Self::Error> {
        (0.0..=1e12).contains(&cost).then_some(Self(cost)).ok_or("a cost is a number from 0 to a trillion")
    }
}

/// Patterns such as `layouts/**` or `data/*.json`, from the top of the scratch copy. A folder names all that is in it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct FixerPaths {
    pub written: Vec<String>,
    set: GlobSet,
}

impl FixerPaths {
    pub fn matches(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|part| self.set.is_match(part))
    }
}

impl TryFrom<Vec<String>> for FixerPaths {
    type Error = UserError;

    fn try_from(given: Vec<String>) -> Result<Self, UserError> {
        let (mut written, mut set) = (Vec::new(), GlobSetBuilder::new());
        for pattern in given {
            let plain = pattern.trim().trim_start_matches("./").trim_matches('/');
            if plain.is_empty() || !Path::new(plain).components().all(|part| matches!(part, Component::Normal(_))) {
                let help = r#"write it like "layouts/**""#;
                return Err(UserError::new(format!("`{pattern}` names nothing within the copy"), help));
            }
            let glob = GlobBuilder::new(plain).literal_separator(true).build();
            set.add(glob.map_err(|error| format!("`{pattern}` is not a valid pattern: {}", error.kind()))?);
            written.push(plain.into());
        }
        Ok(Self { written, set: set.build().map_err(|error| error.to_string())? })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct FixerEnvironment(pub BTreeMap<String, TextOrSecret>);

impl TryFrom<toml::Value> for FixerEnvironment {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        const HOW: &str = "write [\"NAME\"] to pass a variable on, or { NAME = \"value\", KEY = { file = \"path\" } }";
        let variables: BTreeMap<String, TextOrSecret> = match value {
            table @ toml::Value::Table(_) => table.try_into().map_err(message_of)?,
            list => {
                let names: Vec<String> = list.try_into().map_err(|_| UserError::new("this is no environment", HOW))?;
                names.into_iter().map(|name| (name.clone(), TextOrSecret::Secret(Secret::Env(name)))).collect()
            }
        };
        if variables.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(UserError::new("a variable's name is empty or has `=` in it", HOW));
        }
        Ok(Self(variables))
    }
}

impl JsonSchema for FixerEnvironment {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Environment".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let (names, table) =
            (generator.subschema_for::<Vec<String>>(), generator.subschema_for::<BTreeMap<String, TextOrSecret>>());
        schemars::json_schema!({ "anyOf": [names, table] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixer(settings: &str) -> Result<FixerConfig, toml::de::Error> {
        toml::from_str(&format!("command = ['fix']\n{settings}"))
    }

    #[test]
    fn a_path_names_a_file_a_pattern_or_a_folder() {
        let paths = fixer("paths = ['./layouts/', 'data/*.json', 'import.sh']").unwrap().paths;
        for path in ["layouts/a/b.html", "data/a.json", "import.sh"] {
            assert!(paths.matches(path), "{path}");
        }
        for path in ["layouts.html", "data/a/b.json", "bin/import.sh"] {
            assert!(!paths.matches(path), "{path}");
        }
    }

    #[test]
    fn settings_out_of_range_are_refused() {
        for bad in ["paths = ['../a']", "rounds = 6", "rounds = 0", "cost-per-day = nan", "env = ['A=b']", "env = 3"] {
            assert!(fixer(bad).is_err(), "{bad}");
        }
        for good in ["env = ['A']", "env = { A = 'b', C = { env = 'D' } }", "cost-per-day = 5"] {
            assert!(fixer(good).is_ok(), "{good}");
        }
    }
}
