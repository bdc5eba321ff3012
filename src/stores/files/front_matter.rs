//! The top-level values of a source file's front matter, in YAML, TOML or JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value;
use sitemend_page::markdown::front_matter::{FrontMatterFormat, find};
use yaml_rust2::parser::{Event, Parser};

pub const MAX_BYTES: usize = 256 << 10;

/// Keys are in lower case, as Hugo ignores theirs. A single value is a list of one.
#[derive(Debug, Default)]
pub struct FrontMatter(BTreeMap<String, Vec<String>>);

impl FrontMatter {
    pub fn of(source: &str) -> Result<Self, String> {
        let source = &source[..source.floor_char_boundary(MAX_BYTES)];
        match find(source).map(|(notation, inner, _)| (notation, &source[inner])) {
            Some((FrontMatterFormat::Yaml, text)) => Self::from_yaml(text),
            Some((FrontMatterFormat::Toml, text)) => {
                text.parse().map(Self::from_toml).map_err(|error: toml::de::Error| error.message().into())
            }
            Some((FrontMatterFormat::Json, text)) => {
                Ok(serde_json::from_str(text).map(Self::from_json).unwrap_or_default())
            }
            None if source.lines().map(str::trim_end).find(|line| !line.is_empty()) == Some("+++") => {
                Err("it has no closing +++".into())
            }
            None => Ok(Self::default()),
        }
    }

    /// By events, which expand no alias and keep `slug: 007` as it is written.
    fn from_yaml(text: &str) -> Result<Self, String> {
        let mut parser = Parser::new_from_str(text);
        let mut values = BTreeMap::<String, Vec<String>>::new();
        let (mut depth, mut key, mut in_list) = (0, None::<String>, false);
        loop {
            match parser.next_token().map_err(|error| error.to_string())?.0 {
                Event::StreamEnd => return Ok(Self(values)),
                event @ (Event::MappingStart(..) | Event::SequenceStart(..)) => {
                    depth += 1;
                    if depth == 2 {
                        in_list = matches!(event, Event::SequenceStart(..));
                    }
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => depth -= 1,
                Event::Scalar(text, ..) => match &key {
                    None if depth == 1 => {
                        key = Some(text.to_lowercase());
                        continue;
                    }
                    Some(key) if (depth == 1 || depth == 2 && in_list) && !matches!(&*text, "" | "~" | "null") => {
                        values.entry(key.clone()).or_default().push(text.to_string());
                    }
                    _ => {}
                },
                _ => {}
            }
            if depth == 1 {
                key = None;
            }
        }
    }

    fn from_toml(table: toml::Table) -> Self {
        let text = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let list =
            |value: &toml::Value| value.as_array().map_or(vec![text(value)], |all| all.iter().map(text).collect());
        Self(table.iter().map(|(key, value)| (key.to_lowercase(), list(value))).collect())
    }

    fn from_json(object: serde_json::Map<String, Value>) -> Self {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let list = |value: &Value| value.as_array().map_or(vec![text(value)], |all| all.iter().map(text).collect());
        let given = object.iter().filter(|(_, value)| !value.is_null());
        Self(given.map(|(key, value)| (key.to_lowercase(), list(value))).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.get(key).into_iter().flatten().map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn is_draft(&self) -> bool {
        let is = |key, words: [&str; 2]| self.get(key).is_some_and(|value| words.contains(&&*value.to_lowercase()));
        is("draft", ["true", "yes"]) || is("published", ["false", "no"]) || is("permalink", ["false", "no"])
    }

    pub fn published(&self) -> Option<Timestamp> {
        ["publishdate", "pubdate", "date"].into_iter().find_map(|key| {
            let text = self.get(key)?;
            let day = || Some(text.get(..10)?.parse::<Date>().ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp());
            text.parse().ok().or_else(day)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_syntaxes_read_alike() {
        for source in [
            "---\r\nparams: {slug: no, a: [b]}\r\nSlug: 007\r\naliases:\r\n- /a\r\n- /b\r\ndraft: yes\r\ndate: 2020-01-02\r\n---\r\n",
            "+++\nslug = '007'\naliases = ['/a', '/b']\ndraft = true\ndate = 2020-01-02T00:00:00Z\n[params]\nslug = 'no'\n+++\n",
            "{\n\"slug\": \"007\", \"aliases\": [\"/a\", \"/b\"], \"draft\": true, \"date\": \"2020-01-02 00:00\"\n}\nText",
        ] {
            let matter = FrontMatter::of(source).unwrap();
            assert_eq!(matter.get("slug"), Some("007"), "{source}");
            assert_eq!(matter.all("aliases").collect::<Vec<_>>(), ["/a", "/b"], "{source}");
            assert!(matter.is_draft(), "{source}");
            assert_eq!(matter.published(), "2020-01-02T00:00:00Z".parse().ok(), "{source}");
        }
    }

    #[test]
    fn text_that_only_looks_like_front_matter_is_none_and_a_broken_one_is_an_error() {
        for source in ["", "---\nA rule, never closed", "{{< note >}}\nslug: a", "# slug: a"] {
            assert_eq!(FrontMatter::of(source).unwrap().get("slug"), None);
        }
        assert!(FrontMatter::of("---\ntitle: \"open\n---\n").is_err());
        assert!(FrontMatter::of("+++\ntitle =\n+++\n").is_err());
        assert!(FrontMatter::of("\n+++\ntitle = 'open'\n").is_err());
    }

    proptest::proptest! {
        #![proptest_config(sitemend_base::seeded(50))]
        #[test]
        fn later_keys_are_read_whatever_value_comes_before(value in r#"[a-z]{0,3}|\[(a, )?(\[b\], )?(\{slug: c\})?\]|\{slug: \[d\]\}|&x e\nz: \*x|\|\n  slug: é"#) {
            let matter = FrontMatter::of(&format!("---\nfirst: {value}\nslug: right\n---\n")).unwrap();
            proptest::prop_assert_eq!(matter.all("slug").collect::<Vec<_>>(), ["right"]);
        }
    }
}
