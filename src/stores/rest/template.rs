//! Fills `{name}` in the config's URLs, headers and JSON. A value is never read for placeholders itself.

use std::sync::LazyLock;

use anyhow::{bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::Value;
use sitemend_base::error::UserError;
use sitemend_config::cms::RestConfig;
use url::Url;

use crate::{StoreError, StoreResult};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([a-z]+)\}").unwrap());
/// Slashes stay, as an id may be a file's path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

type PlaceholderValues<'v> = &'v [(&'v str, Value)];

pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn fill(template: &str, values: PlaceholderValues, escape: impl Fn(String) -> String) -> String {
    let value = |found: &Captures| match values.iter().find(|(name, _)| *name == &found[1]) {
        Some((_, value)) => escape(text_of(value)),
        None => found[0].into(),
    };
    PLACEHOLDER.replace_all(template, value).into()
}

pub(super) fn text(template: &str, values: PlaceholderValues) -> String {
    fill(template, values, |value| value)
}

pub(super) fn url(template: &str, values: PlaceholderValues) -> StoreResult<Url> {
    let filled = fill(template, values, |value| utf8_percent_encode(&value, ESCAPED).to_string());
    let climbs = filled.split(['/', '?']).any(|segment| segment == "..");
    let url = Url::parse(&filled).ok().filter(|_| !climbs);
    url.ok_or_else(|| StoreError::refused("the document's name does not fit in the CMS's URL"))
}

/// Fills the strings of a JSON value. One that is a placeholder alone becomes that value, of whatever type.
pub(super) fn json(shape: &Value, values: PlaceholderValues) -> Value {
    match shape {
        Value::String(template) => match values.iter().find(|(name, _)| *template == format!("{{{name}}}")) {
            Some((_, value)) => value.clone(),
            None => text(template, values).into(),
        },
        Value::Array(items) => items.iter().map(|item| json(item, values)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), json(field, values))).collect(),
        other => other.clone(),
    }
}

pub(super) fn check(settings: &RestConfig) -> anyhow::Result<()> {
    let write = &settings.write;
    let urls = [
        ("find.url", Some(&settings.find.url), &["slug", "path"][..]),
        ("read.url", Some(&settings.read.url), &["id"]),
        ("write.url", write.url.as_ref(), &["id", "version"]),
        ("edit-url", settings.edit_url.as_ref(), &["id"]),
    ];
    for (key, template, names) in urls.into_iter().filter_map(|(key, template, names)| Some((key, template?, names))) {
        check_placeholders(key, template, names)?;
        // The host is fixed, so that a page's address cannot choose who gets the login.
        let fixed = Url::parse(template).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if fixed.is_none_or(|url| url.authority().contains(['{', '@'])) {
            let cause = format!("`cms.{key}` is not an http or https address with a fixed host");
            bail!(UserError::new(cause, "Write it like \"https://cms.example.com/api/…\"."));
        }
    }
    ensure!(PLACEHOLDER.is_match(&settings.find.url), "`cms.find.url` has neither {{slug}} nor {{path}}");
    ensure!(PLACEHOLDER.is_match(&settings.read.url), "`cms.read.url` has no {{id}}");
    write.headers.values().try_for_each(|value| check_placeholders("write.headers", value, &["id", "version"]))?;
    if let Some(shape) = write.json.as_ref().map(Value::to_string) {
        check_placeholders("write.json", &shape, &["body", "id", "version", "summary"])?;
        ensure!(shape.contains("{body}"), "`cms.write.json` has no {{body}}, so the text would never be sent");
    }
    Ok(())
}

fn check_placeholders(key: &str, template: &str, names: &[&str]) -> anyhow::Result<()> {
    if let Some(found) = PLACEHOLDER.captures_iter(template).find(|found| !names.contains(&&found[1])) {
        let help = format!("It may hold {{{}}}.", names.join("}, {"));
        bail!(UserError::new(format!("`cms.{key}` has the unknown placeholder {}", &found[0]), help));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_stays_a_value() {
        let values = [("body", json!("{version} \"&")), ("version", json!(7)), ("id", json!("../x"))];
        assert_eq!(url("https://a.test/?q={body}", &values).unwrap().query(), Some("q=%7Bversion%7D%20%22%26"));
        assert!(url("https://a.test/b/{id}", &values).is_err());
        let shape = json!({ "a": ["{body}"], "b": "{version}", "c": "v{version} {body}" });
        assert_eq!(super::json(&shape, &values), json!({ "a": ["{version} \"&"], "b": 7, "c": "v7 {version} \"&" }));
    }
}
