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

/// The user's own program for the `command` lane.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FixerConfig {
    /// Gets the bug on stdin, and edits the scratch copy in which it runs.
    pub command: CommandLine,
    /// Must pass in a copy that has the repair. Without it, nothing is repaired.
    pub verify: Option<CommandLine>,
    /// The files that it may change or create, besides the bug's own document.
    #[serde(default)]
    pub paths: FixerPaths,
    /// Its environment: names to pass on, or a table of values and secrets.
    #[serde(default)]
    pub env: FixerEnvironment,
    /// More files and folders that it may read, such as a prompt or a toolchain.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    /// Whether it may use the network. Default: false.
    #[serde(default)]
    pub network: bool,
    /// False runs it without bubblewrap, with all of this user's rights. Default: true.
    #[serde(default = "yes")]
    pub sandbox: bool,
    /// The folder of the copy in which the build leaves the site. Default: the usual ones are tried.
    pub output: Option<PathBuf>,
    /// How many words a repair may remove from a page, besides the defect's own. Default: 0.
    #[serde(default)]
    pub may_delete: usize,
    /// How often it is run for one bug, from 1 to 5. Default: 5.
    #[serde(default)]
    pub rounds: FixerRounds,
    /// How long one run of `command` or `verify` may take. Default: "5m".
    #[serde(default = "Period::of_seconds::<300>")]
    pub timeout: Period,
    /// The most runs of `command` in 24 hours. Default: 50.
    #[serde(default = "fifty")]
    pub runs_per_day: usize,
    /// The most time that `command` may take in 24 hours. Default: "1h".
    #[serde(default = "Period::of_seconds::<3600>")]
    pub time_per_day: Period,
    /// No run starts once the costs that it reported in 24 hours reach this. Default: no limit.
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
