//! Keeps secrets from the programs that sitemend runs, and out of what it quotes from them.
//!
//! The environment belongs to the whole process, and a daemon's holds the secrets of all its sites. So one list
//! serves the process: each config adds to it when it is loaded, and each secret when it is read.

pub mod patterns;

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use regex::RegexBuilder;
use tokio::process::Command;

const MASK: &str = "<hidden>";
pub const MAX_BYTES: u64 = 64 << 10;
const TOKEN_VARIABLE: &str = "SITEMEND_TOKEN";
/// A secret manager may give a new value each time, so the oldest are forgotten.
const MAX_VALUES: usize = 1024;
/// A shorter value would be found in any text.
const SHORTEST_VALUE: usize = 4;
/// A value that is only likely to be a secret must be at least this long.
const SHORTEST_GUESS: usize = 8;
/// A longer value is looked for only as it is written.
const LONGEST_ESCAPED: usize = 256;
/// These variables are never withheld, even if `[fixer] env` names them. They are no secrets, and builds need them.
const ORDINARY_VARIABLES: [&str; 16] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TZ",
    "TERM",
    "CI",
    "NODE_ENV",
    "NODE_OPTIONS",
    "HUGO_ENV",
    "HUGO_ENVIRONMENT",
    "JEKYLL_ENV",
    "ELEVENTY_ENV",
];
const SECRET_WORDS: [&str; 7] = ["PASSWORD", "PASSWD", "PASS", "SECRET", "TOKEN", "KEY", "CREDENTIALS"];

struct KnownSecrets {
    variables: BTreeSet<String>,
    files: BTreeSet<PathBuf>,
    values: VecDeque<String>,
}

fn known() -> MutexGuard<'static, KnownSecrets> {
    static KNOWN: Mutex<KnownSecrets> =
        Mutex::new(KnownSecrets { variables: BTreeSet::new(), files: BTreeSet::new(), values: VecDeque::new() });
    sitemend_base::locked(&KNOWN)
}

pub(crate) fn add_variable(name: &str) {
    let names_a_place = std::env::var(name).is_ok_and(|value| is_existing_path(&value));
    if !ORDINARY_VARIABLES.contains(&name) && !names_a_place {
        known().variables.insert(name.into());
    }
}

pub(crate) fn add_file(path: PathBuf) {
    known().files.insert(path);
}

pub(crate) fn add_value(value: &str) {
    let values = &mut known().values;
    values.retain(|other| other != value);
    values.push_front(value.into());
    values.truncate(MAX_VALUES);
}

/// Takes every variable that a secret is read from out of the command's environment.
pub fn withhold_from(command: &mut Command) {
    command.env_remove(TOKEN_VARIABLE);
    for name in &known().variables {
        command.env_remove(name);
    }
}

/// Returns a program's output without the known secrets, and without anything that looks like a credential.
pub fn mask(text: &str) -> String {
    let mut text = text.to_owned();
    for value in values() {
        text = text.replace(&value, MASK);
        if value.len() <= LONGEST_ESCAPED && !value.chars().all(|c| c.is_ascii_alphanumeric()) {
            let pattern: String = value.chars().map(patterns::spellings).collect();
            if let Ok(escaped) = RegexBuilder::new(&pattern).case_insensitive(true).build() {
                text = escaped.replace_all(&text, MASK).into_owned();
            }
        }
    }
    patterns::mask(&text)
}

/// Lists the values to mask. The longest comes first, as one may start with another.
fn values() -> Vec<String> {
    let known = known();
    let mut values: Vec<String> = known.values.iter().cloned().collect();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
        let upper = name.to_uppercase();
        let sounds_secret = upper.ends_with("PASSWORD") || upper.split('_').any(|word| SECRET_WORDS.contains(&word));
        if known.variables.contains(name) || sounds_secret && value.len() >= SHORTEST_GUESS && !is_existing_path(value)
        {
            values.push(value.trim().into());
        }
    }
    for path in &known.files {
        let mut text = String::new();
        if path.is_file() && File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text)).is_ok() {
            values.push(text.trim_start_matches('\u{feff}').trim().into());
        }
    }
    // A program may print one line of a key.
    let lines = values.iter().filter(|value| value.contains('\n')).flat_map(|value| value.lines().map(str::trim));
    let lines: Vec<String> =
        lines.filter(|line| line.len() >= SHORTEST_GUESS && !line.contains(' ')).map(String::from).collect();
    values.extend(lines);
    values.retain(|value| value.len() >= SHORTEST_VALUE);
    values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    values.dedup();
    values
}

fn is_existing_path(value: &str) -> bool {
    value.starts_with('/') && Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_value_is_masked_as_written_and_as_escaped() {
        add_value("k7&marmot pelt");
        assert_eq!(mask("a k7&marmot pelt b ?q=k7%26marmot+pelt"), "a <hidden> b ?q=<hidden>");
    }

    #[test]
    fn a_file_is_masked_whole_and_by_line_without_having_been_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "Zm9vYmFyLWZpcnN0\nc2Vjb25kLWxpbmU\n").unwrap();
        add_file(file.path().into());
        assert_eq!(mask("bad key near c2Vjb25kLWxpbmU."), "bad key near <hidden>.");
    }

    #[test]
    fn ordinary_variables_stay_in_the_environment() {
        ["PATH", "HUGO_ENV", "MARMOT_LOGIN"].into_iter().for_each(add_variable);
        let mut command = Command::new("true");
        withhold_from(&mut command);
        let is_removed = |name: &str| command.as_std().get_envs().any(|(own, value)| own == name && value.is_none());
        assert_eq!(["PATH", "HUGO_ENV", "MARMOT_LOGIN", TOKEN_VARIABLE].map(is_removed), [false, false, true, true]);
    }
}
