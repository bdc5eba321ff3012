//! One version has many spellings: a proxy that compresses an answer weakens its ETag, or adds a suffix to it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::template::text_of;

/// Returns the version without its quotes and a proxy's marks. Two spellings of one version give the same text.
pub(super) fn normalize(version: &Value) -> String {
    static CODING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(?:(?:--?|[;+:])(?:gzip|br|brotli|zstd|deflate|df))+$").unwrap());
    let text = text_of(version);
    let Some(quoted) = text.trim().trim_start_matches("W/").strip_prefix('"') else { return text };
    // Some servers put the suffix after the closing quote.
    let tag = CODING.replace(quoted, "");
    CODING.replace(tag.trim_end_matches('"'), "").into_owned()
}

/// Returns the ETag as the API itself gave it, if a proxy may have altered this one.
pub(crate) fn original_form(version: &Value) -> Option<Value> {
    let (spelt, strong) = (version.as_str()?, format!("\"{}\"", normalize(version)));
    (spelt.trim_start_matches("W/").starts_with('"') && spelt != strong).then(|| strong.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_usual_spelling_is_one_version() {
        for spelt in ["\"7\"", "W/\"7\"", "\"7-gzip\"", "W/\"7-br\"", "\"7--gzip\"", "\"7;gzip\"", "\"7\"-gzip", "7"] {
            assert_eq!(normalize(&json!(spelt)), normalize(&json!(7)), "{spelt}");
        }
        assert_ne!(normalize(&json!("\"7-1\"")), normalize(&json!("\"7-2\"")));
        assert_eq!(normalize(&json!("7-df")), "7-df", "only an ETag has a suffix");
    }

    #[test]
    fn only_an_altered_etag_has_another_form() {
        assert_eq!(original_form(&json!("W/\"7-gzip\"")), Some(json!("\"7\"")));
        assert_eq!([json!("\"7\""), json!("7"), json!(7)].map(|version| original_form(&version)), [None, None, None]);
    }
}
