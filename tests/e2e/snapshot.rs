//! Compares a whole output with its copy in `tests/e2e/snapshots`. `INSTA_UPDATE=always tests/run` renews the copies.

/// These patterns match what differs from run to run, each with its replacement.
const VARYING: [(&str, &str); 4] = [
    (r"(127\.0\.0\.\d):\d+", "$1:[port]"),
    (r"(/[\w.-]+)*/\.tmp\w{6}", "[folder]"),
    (r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:00)?", "[time]"),
    (concat!(r"\b", env!("CARGO_PKG_VERSION"), r"\b"), "[version]"),
];

#[track_caller]
pub(crate) fn assert_snapshot(name: &str, output: &str) {
    insta::with_settings!({ filters => VARYING, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, output);
    });
}
