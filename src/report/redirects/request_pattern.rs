//! How nginx and Apache are told to recognise the requests for an old address.

use std::fmt::Write;

use percent_encoding::percent_decode_str;
use sitemend_base::wording::printable;
use sitemend_heal::redirects::Redirect;
use url::Position;

/// Older releases of nginx confuse locations that are longer.
const MAX_PATH_BYTES: usize = 255;

pub(super) enum RequestPattern {
    /// The decoded path, with any query. This takes every way to escape the address.
    Path(String),
    /// A regular expression for the path and query as the browser sent them, with no anchors.
    AsSent(String),
}

impl RequestPattern {
    pub(super) fn of(redirect: &Redirect) -> Self {
        if let Some(path) = plain_path(redirect.from.path()).filter(|_| redirect.takes_any_query) {
            return Self::Path(path);
        }
        let mut pattern = String::new();
        for (index, part) in redirect.from[Position::BeforePath..].split('%').enumerate() {
            // The digits of an escape may come in either case.
            let digits = part.get(..2).filter(|digits| index > 0 && digits.bytes().all(|c| c.is_ascii_hexdigit()));
            pattern += &match digits {
                Some(digits) => format!("%(?i:{digits}){}", literal_regex(&part[2..])),
                None => format!("{}{}", if index > 0 { "%" } else { "" }, literal_regex(part)),
            };
        }
        Self::AsSent(pattern + if redirect.takes_any_query { r"(?:\?\S*)?" } else { "" })
    }
}

/// Decodes the path, unless a rule for the result could catch the requests for a living page too. A server merges
/// slashes, escaped ones among them, and serves a folder by asking itself for the folder's index.
fn plain_path(path: &str) -> Option<String> {
    let decoded = percent_decode_str(path).decode_utf8().ok()?;
    let is_index = decoded.rsplit('/').next().is_some_and(|last| last.starts_with("index."));
    let has_odd_slash = decoded.contains("//") || decoded.matches('/').count() != path.matches('/').count();
    let is_plain = !is_index && !has_odd_slash && decoded.len() <= MAX_PATH_BYTES && printable(&decoded) == decoded;
    is_plain.then(|| decoded.into_owned())
}

/// Returns a regular expression for exactly this text. It has no quote, space or `$` that a config would have to escape.
pub(super) fn literal_regex(text: &str) -> String {
    let mut regex = String::new();
    for byte in text.bytes() {
        let _ = match byte {
            b'.' | b'?' => write!(regex, "\\{}", byte as char),
            _ if byte.is_ascii_alphanumeric() || b"/-_~=&,".contains(&byte) => write!(regex, "{}", byte as char),
            _ => write!(regex, "\\x{byte:02X}"),
        };
    }
    regex
}
