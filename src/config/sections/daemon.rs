//! The `[daemon]` section.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::settings::secret::Secret;
use sitemend_base::settings::values::Period;

/// What the daemon does for this site besides sweeping it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DaemonConfig {
    /// The most repairs that it writes unasked in 24 hours. Default: 100.
    ///
    /// Checks of pages that were just published stop at twice as many. A person's commands count, and are not stopped.
    /// An agent may write through MCP only while the day has had fewer.
    pub writes_per_day: usize,
    /// The pause between two runs of `heal` while bugs are left to repair. Default: "30s".
    ///
    /// Bugs that wait are looked at again at growing intervals, up to an hour.
    pub drain_every: Period,
    /// How long runs and notes are kept. Default: "90d".
    ///
    /// The daemon prunes after every 25 runs, and at least daily while there are runs. Without a daemon,
    /// `sitemend sweep` prunes runs and notes each time, by the same `keep`.
    ///
    /// | what | is dropped |
    /// | --- | --- |
    /// | runs | when older than `keep`, or beyond the latest 1,000. Runs that wrote, and the last good sweep, stay |
    /// | a bug's notes | when older than `keep`, or beyond 200, or beyond 10 recurrence notes. Its first note and its last 5 stay |
    /// | screenshots | when the bug is closed and the picture is older than `keep` |
    /// | the chart's points | thinned to one an hour, after two days to one a day, and dropped after two years |
    /// | bugs, prevention's advice, undo records | never |
    pub keep: Period,
    /// Lets the site's CMS call `check` and `lint`, and verifies Ghost's signature.
    pub webhook_secret: Option<Secret>,
    /// A git repository that gets each run's log: an address or a path.
    ///
    /// Each run becomes `SITE/MONTH/TIME-run-ID.json` on `log-branch`, with the bugs that it filed or worked on. On a
    /// `continuous` site, a round that neither filed nor resolved a bug is left out. sitemend works in a clone of its
    /// own, and git logs in as the daemon's user would. It pushes at most once a minute, and never by force. If a push
    /// is refused, the commits are rebased once; if that fails too, they go with the next run's.
    pub log_repository: Option<String>,
    /// The branch of `log-repository`. Default: "sitemend-log".
    pub log_branch: String,
}

impl Default for DaemonConfig {
    fn default() -> Self {
        Self {
            writes_per_day: 100,
            drain_every: Period::seconds(30),
            keep: Period::seconds(90 * 86_400),
            webhook_secret: None,
            log_repository: None,
            log_branch: "sitemend-log".into(),
        }
    }
}
