//! Recognises credentials by their shape, and known secrets in the spellings that escapes give them.
//!
//! The git store's scan of each change knows private keys, the tokens of AWS, GitHub, GitLab, Slack, Discord, Stripe,
//! Google, npm, Ghost and some model APIs, JWTs, passwords in URLs, and long values after `password`, `secret`, `token`
//! or `api_key`. It counts only what the change adds.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use sitemend_base::url_passwords;

use super::MASK;

const KINDS: [(&str, &str); 12] = [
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
    (
        "a password or token",
        r#"(?i)(?:password|passwd|secret|token|api[_-]?key)["']?\s*[=:]\s*["']?[A-Za-z0-9/+_-]{16,}"#,
    ),
];

/// These patterns find a labelled secret in a program's output. It stands between the first group and the second.
const LABELLED: [&str; 7] = [
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(-----END|$)",
    r"(?i)(authorization:\s*(?:[a-z]+ )?)[^\s\x22']+()",
    r"(?i)(\bbearer )[a-z0-9._~+/=-]{16,}()",
    r"(?i)((?:password|passwd|secret|token|api[_-]?key)(?:\x22\s*:\s*|=)\x22)[^\x22\n]+(\x22)",
    r"(?i)((?:password|passwd|secret|token|api[_-]?key)='?)[^\s\x22'&;]+()",
    // A parser's "Unexpected token: }" names no secret.
    r"(?i)((?:password|passwd|secret|[_-]token|(?m:^)[ \t]*token|(?:api|access|secret)[_-]?key)'?:[ \t]*)(?:\x22[^\x22\n]+\x22|'[^'\n]+'|[^\s\x22':]+)()",
    r"(?i)(\bcookie:[ \t]*)[^\s\x22'=]+=[^\r\n\x22']*()",
];

/// These patterns find a secret after an option on a command line, with the same two groups.
const AFTER_OPTIONS: [&str; 3] = [
    r"(?i)((?:^|\s)--?(?:(?:access|admin|api|auth|bearer|client|db|private)[_-])?(?:password|passwd|secret|token|api[_-]?key) +[\x22']?)[^\s\x22'-][^\s\x22']*()",
    r"(\bcurl\b[^\n|;&]*? (?:-[a-zA-Z]*u *|--(?:proxy-)?user[ =]+)[\x22']?[^\s\x22':]*:)[^\s\x22']+()",
    r"(\b(?:mysql|mysqladmin|mysqldump|mariadb) (?:[^\n|;&]*? )?-p[\x22']?)[^\s\x22']+()",
];

static PATTERNS: LazyLock<[(&str, Regex); KINDS.len()]> =
    LazyLock::new(|| KINDS.map(|(kind, pattern)| (kind, Regex::new(pattern).unwrap())));

/// Names the kind of the first secret that `after` has and `before` does not. It never returns the secret itself.
pub fn find_added_secret(before: &str, after: &str) -> Option<&'static str> {
    let known: BTreeSet<&str> = url_passwords::find(before).map(|password| &before[password]).collect();
    if url_passwords::find(after).any(|password| !known.contains(&after[password])) {
        return Some("a password in an address");
    }
    PATTERNS.iter().find_map(|(kind, pattern)| {
        let known: BTreeSet<&str> = pattern.find_iter(before).map(|found| found.as_str()).collect();
        pattern.find_iter(after).any(|found| !known.contains(found.as_str())).then_some(*kind)
    })
}

/// Returns the text without anything that looks like a credential. The result depends on the text alone.
pub fn mask(text: &str) -> String {
    static LABELS: LazyLock<[Regex; LABELLED.len()]> =
        LazyLock::new(|| LABELLED.map(|pattern| Regex::new(pattern).unwrap()));
    let mut text = mask_between(&*LABELS, mask_options(url_passwords::mask_with(text, MASK).into_owned()));
    for (_, pattern) in PATTERNS.iter() {
        text = pattern.replace_all(&text, MASK).into_owned();
    }
    text
}

/// Returns a command on one line, without its credentials. A label such as `password:` counts only within its own word.
pub(crate) fn mask_command(words: &[impl AsRef<str>]) -> String {
    mask_options(words.iter().map(|word| mask(word.as_ref())).collect::<Vec<_>>().join(" "))
}

fn mask_options(text: String) -> String {
    static OPTIONS: LazyLock<[Regex; AFTER_OPTIONS.len()]> =
        LazyLock::new(|| AFTER_OPTIONS.map(|pattern| Regex::new(pattern).unwrap()));
    mask_between(&*OPTIONS, text)
}

fn mask_between(patterns: &[Regex], mut text: String) -> String {
    for pattern in patterns {
        text = pattern.replace_all(&text, format!("${{1}}{MASK}${{2}}")).into_owned();
    }
    text
}

/// Returns a pattern for one character as a page, an address or JSON may write it, or garble it.
pub fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let escaped: String = c.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02x}")).collect();
    let in_json: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\u{unit:04x}")).collect();
    let named = match c {
        '&' => "&amp;|",
        '<' => "&lt;|",
        '>' => "&gt;|",
        '"' => "&quot;|",
        '\'' => "&apos;|",
        c if c.is_whitespace() => r"\+|&nbsp;|\s+|",
        c if !c.is_ascii() => "&[a-z]+;|",
        _ => "",
    };
    // A page with the wrong encoding is just where an excerpt is taken.
    let garbled = regex::escape(&encoding_rs::WINDOWS_1252.decode_without_bom_handling(c.to_string().as_bytes()).0);
    let (number, plain) = (u32::from(c), regex::escape(&c.to_string()));
    format!(r"(?:{named}{escaped}|{in_json}|&#0*{number};|&#x0*{number:x};|\\?{plain}|{garbled})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_masked_and_the_words_around_it_stay() {
        for (output, masked) in [
            ("cannot reach postgres://app:p@ss@db/site", "cannot reach postgres://app:<hidden>@db/site"),
            ("+ curl -H 'Authorization: Basic dTpw' /a", "+ curl -H 'Authorization: Basic <hidden>' /a"),
            ("GET /feed?api_key=abc&page=2 failed", "GET /feed?api_key=<hidden>&page=2 failed"),
            (r#"{"password": "two words", "user": "a"}"#, r#"{"password": "<hidden>", "user": "a"}"#),
            ("postgres://app:p#s?s@db/site", "postgres://app:<hidden>@db/site"),
            ("db_password: 'two words' is wrong", "db_password: <hidden> is wrong"),
            ("> X-Api-Key: abc\n> Cookie: s=a; t=b\n> Host: a", "> X-Api-Key: <hidden>\n> Cookie: <hidden>\n> Host: a"),
            ("+ curl -s -u bob:abc /a", "+ curl -s -u bob:<hidden> /a"),
            ("+ mysql -u bob -pabc site", "+ mysql -u bob -p<hidden> site"),
            ("Unexpected token: } in line 3", "Unexpected token: } in line 3"),
        ] {
            assert_eq!(mask(output), masked);
        }
        assert_eq!(mask(&format!("denied: ghp_{}.", "a1".repeat(18))), "denied: <hidden>.");
    }

    #[test]
    fn only_a_new_secret_counts() {
        let key = format!("AKIA{}", "A1".repeat(8));
        assert_eq!(find_added_secret("a", &format!("a {key}")), Some("an AWS access key"));
        assert_eq!(find_added_secret(&format!("a {key}"), &format!("b {key}")), None);
        assert_eq!(find_added_secret("", "[a](https://me:pw@example.com/)"), Some("a password in an address"));
        assert_eq!(find_added_secret("", "[Reset your password: now](http://example.com:8080/@me/sk-ii-review)"), None);
    }

    #[test]
    fn a_command_changes_only_if_it_holds_a_secret() {
        assert_eq!(mask_command(&["./check", "--token", "abc", "-v"]), "./check --token <hidden> -v");
        assert_eq!(mask_command(&["curl", "-H", "Cookie: s=a", "/a"]), "curl -H Cookie: <hidden> /a");
        for command in ["grep -q Password: a.html", "docker run -u 1:1 a", "a --token-file b", "a --no-token b"] {
            assert_eq!(mask_command(&command.split(' ').collect::<Vec<_>>()), command);
        }
    }
}
