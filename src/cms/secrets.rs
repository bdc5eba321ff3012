//! Finds credentials that a change would publish.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

const KINDS: [(&str, &str); 13] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,})"),
    ("a GitLab token", r"\bglpat-[A-Za-z0-9_-]{20,}"),
    ("a Slack token", r"\bxox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("a chat webhook", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/[A-Za-z0-9/_-]{20,}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{16,}"),
    ("a Google API key", r"\bAIza[A-Za-z0-9_-]{35}"),
    ("an API key", r"\b(?:sk-(?:ant-|proj-)[A-Za-z0-9_-]{32,}|sk-[A-Za-z0-9]{32,}|npm_[A-Za-z0-9]{36})"),
    ("a Ghost key", r"\b[0-9a-f]{24}:[0-9a-f]{64}\b"),
    ("a signed token", r"\beyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}"),
    ("a password in an address", r"[a-z]://[^\s/:@]+:[^\s/@]+@[A-Za-z0-9]"),
    (
        "a password or token",
        r#"(?i)(?:password|passwd|secret|token|api[_-]?key)["']?\s*[=:]\s*["']?[A-Za-z0-9/+_-]{16,}"#,
    ),
];

/// The kind of the first secret that `after` has and `before` does not. The secret itself is never given.
pub fn added(before: &str, after: &str) -> Option<&'static str> {
    static PATTERNS: LazyLock<[(&str, Regex); KINDS.len()]> =
        LazyLock::new(|| KINDS.map(|(kind, pattern)| (kind, Regex::new(pattern).unwrap())));
    PATTERNS.iter().find_map(|(kind, pattern)| {
        let known: BTreeSet<&str> = pattern.find_iter(before).map(|found| found.as_str()).collect();
        pattern.find_iter(after).any(|found| !known.contains(found.as_str())).then_some(*kind)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_secret_counts() {
        let key = format!("AKIA{}", "A1".repeat(8));
        assert_eq!(added("a", &format!("a {key}")), Some("an AWS access key"));
        assert_eq!(added(&format!("a {key}"), &format!("b {key}")), None);
        assert_eq!(added("", "[a](https://me:pw@example.com/)"), Some("a password in an address"));
        assert_eq!(added("", "[Reset your password: now](http://example.com:8080/@me/sk-ii-review)"), None);
    }
}
