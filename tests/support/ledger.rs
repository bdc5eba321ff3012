//! Runs the commands that read and change a project's ledger.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::command::{CommandOutput, Project};

/// The commands that tests run in a project with a ledger.
pub(crate) trait LedgerCommands {
    /// Runs a command with `--format json`. It must not fail to run.
    fn json(&self, args: &[&str]) -> Value;
    /// Sweeps, and returns the numbers of new, recurring and resolved bugs.
    fn sweep(&self) -> [u64; 3];
    /// Heals, and lists each pulled bug as "status title".
    fn heal(&self) -> Vec<String>;
    fn bug(&self, title: &str) -> Value;
    fn id(&self, title: &str) -> String;
    /// Exports the ledger, and returns the rows of one kind.
    fn rows(&self, kind: &str) -> Vec<Value>;
    /// Moves all that the ledger knows into the past.
    fn age(&self, hours: i64);

    #[track_caller]
    fn assert_bug(&self, title: &str, status: &str, reason: &str) {
        let bug = self.bug(title);
        assert!(bug["status"] == status && bug["reason"].as_str().unwrap_or_default().contains(reason), "{bug:#}");
    }
}

impl LedgerCommands for Project {
    #[track_caller]
    fn json(&self, args: &[&str]) -> Value {
        let ran = self.run(&[args, &["--format", "json"]].concat());
        assert!(matches!(ran.code, Some(0 | 1)), "{ran:#?}");
        ran.json()
    }

    #[track_caller]
    fn sweep(&self) -> [u64; 3] {
        let report = self.json(&["sweep"]);
        ["novel", "recurrences", "resolved"].map(|name| report["bugs"][name].as_u64().unwrap())
    }

    #[track_caller]
    fn heal(&self) -> Vec<String> {
        statuses(&self.json(&["heal"]))
    }

    #[track_caller]
    fn bug(&self, title: &str) -> Value {
        let all = self.json(&["bugs", "--all"]);
        let bug = all["bugs"].as_array().unwrap().iter().find(|bug| bug["title"] == title);
        bug.unwrap_or_else(|| panic!("no bug {title:?} among {:?}", statuses(&all))).clone()
    }

    #[track_caller]
    fn id(&self, title: &str) -> String {
        self.bug(title)["id"].to_string()
    }

    fn rows(&self, kind: &str) -> Vec<Value> {
        let CommandOutput { stdout, .. } = self.run(&["export"]).exits(0);
        stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).unwrap().get(kind).cloned()).collect()
    }

    fn age(&self, hours: i64) {
        let time = regex::Regex::new(r#""(\d{4}-\d\d-\d\dT[\d:.]+Z)""#).unwrap();
        let export = self.run(&["export"]).exits(0).stdout;
        let earlier = |found: &regex::Captures| {
            format!("\"{}\"", found[1].parse::<Timestamp>().unwrap() - SignedDuration::from_hours(hours))
        };
        std::fs::remove_dir_all(self.path(".sitemend")).unwrap();
        self.write("aged.jsonl", &*time.replace_all(&export, earlier)).run(&["import", "aged.jsonl"]).exits(0);
    }
}

/// Lists each bug as "status title".
pub(crate) fn statuses(listing: &Value) -> Vec<String> {
    let line = |bug: &Value| format!("{} {}", bug["status"].as_str().unwrap(), bug["title"].as_str().unwrap());
    listing["bugs"].as_array().unwrap().iter().map(line).collect()
}

pub(crate) fn notes(bug: &Value) -> Vec<&str> {
    bug["notes"].as_array().unwrap().iter().map(|note| note["text"].as_str().unwrap()).collect()
}
