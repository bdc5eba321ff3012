//! Reads the top-level values of front matter in YAML, TOML or JSON, and where its texts are written.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jsonc_parser::ast::Value as JsonValue;
use jsonc_parser::common::Ranged;
use regex::regex;
use rustc_hash::FxHashSet;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use yaml_rust2::parser::{Event, Parser};

use crate::span::shift;

/// How much of a source file [`FrontMatter::of`] reads.
pub const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct FrontMatter {
    /// The offset at which the document's body starts.
    pub end: usize,
    entries: Vec<FrontMatterEntry>,
}

#[derive(Debug)]
struct FrontMatterEntry {
    /// The key is kept in lower case, because Hugo ignores the case of keys.
    key: String,
    /// A single value is a list of one, and null is an empty list.
    values: Vec<String>,
    /// The value, if it is a single text.
    text: Option<String>,
    /// The part of the source within which that text is written.
    span: Range<usize>,
}

/// The title or the description, which are the values that readers see.
pub struct ProseField {
    pub key: &'static str,
    pub value: String,
    /// The span is exactly the value where that is written as it reads, and else the source that spells it.
    pub span: Range<usize>,
}

impl FrontMatter {
    /// Reads a source file's front matter. Broken front matter gives the parser's message.
    pub fn of(source: &str) -> Result<Self, String> {
        let mut matter = Self::default();
        matter.parse(&source[..source.floor_char_boundary(MAX_BYTES)])?;
        Ok(matter)
    }

    /// Reads all that precedes a mistake. The site's generator reports the mistake itself.
    pub(crate) fn lenient(source: &str) -> Self {
        let mut matter = Self::default();
        let _ = matter.parse(source);
        matter
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    /// Returns the key's value, or each item of its list. Blank values are left out.
    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        let values = self.entries.iter().filter(move |entry| entry.key == key).flat_map(|entry| &entry.values);
        values.map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Whether the key's value is written as a list, even of one item.
    pub fn is_list(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key && entry.text.is_none() && !entry.values.is_empty())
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

    /// Returns the `url`, `permalink` or `slug`, where it is spelt out and is no pattern.
    pub(crate) fn literal_slug(&self) -> Option<&str> {
        let text_of = |key| self.entries.iter().find(|entry| entry.key == key)?.text.as_deref();
        let slug = ["url", "permalink", "slug"].into_iter().find_map(text_of)?.trim();
        Some(slug).filter(|slug| !slug.contains(['{', ':']) && !matches!(*slug, "" | "~" | "null" | "false"))
    }

    /// Returns the title and the description. `source` is the text that was read.
    pub(crate) fn prose_fields(&self, source: &str) -> impl Iterator<Item = ProseField> {
        self.entries.iter().filter_map(move |FrontMatterEntry { key, text, span, .. }| {
            let key = ["title", "description"].into_iter().find(|prose| prose == key)?;
            let value = text.as_ref()?.trim_end();
            let verbatim = source.get(span.clone())?.find(value).map(|at| shift(at..at + value.len(), span.start));
            Some(ProseField { key, value: value.into(), span: verbatim.unwrap_or(span.clone()) })
        })
    }

    fn parse(&mut self, source: &str) -> Result<(), String> {
        let after_bom = source.trim_start_matches('\u{feff}');
        self.end = source.len() - after_bom.len();
        // Hugo allows blank lines first.
        let start = source.len() - after_bom.trim_start_matches(['\r', '\n']).len();
        if let Some((inner, end)) = fenced(source, start, "---") {
            self.end = end;
            self.parse_yaml(&source[inner.clone()], inner.start)
        } else if let Some((inner, end)) = fenced(source, start, "+++") {
            self.end = end;
            self.parse_toml(&source[inner.clone()], inner.start)
        } else if source.lines().map(str::trim_end).find(|line| !line.is_empty()) == Some("+++") {
            Err("it has no closing +++".into())
        } else {
            // A template tag starts with a brace too, so what is not JSON is just text.
            self.parse_json(&source[start..], start);
            Ok(())
        }
    }

    /// Reads by events, which expand no alias and keep `slug: 007` as it is written.
    fn parse_yaml(&mut self, yaml: &str, offset: usize) -> Result<(), String> {
        let mut line_starts = vec![0];
        line_starts.extend(yaml.match_indices('\n').map(|(at, _)| at + 1));
        let mut parser = Parser::new_from_str(yaml);
        let (mut depth, mut is_in_value, mut is_in_list) = (0, false, false);
        loop {
            let (event, mark) = parser.next_token().map_err(|error| error.to_string())?;
            match (event, self.entries.last_mut()) {
                (Event::StreamEnd, _) => return Ok(()),
                (event @ (Event::MappingStart(..) | Event::SequenceStart(..)), _) => {
                    depth += 1;
                    if depth == 2 {
                        is_in_list = matches!(event, Event::SequenceStart(..));
                    }
                }
                (Event::MappingEnd | Event::SequenceEnd, _) => depth -= 1,
                (Event::Scalar(key, ..), previous) if depth == 1 && !is_in_value => {
                    // A value is written between its key's colon and the line of the next key.
                    let line = line_starts.get(mark.line().saturating_sub(1)).copied().unwrap_or(yaml.len());
                    if let Some(previous) = previous.filter(|previous| previous.span.start <= offset + line) {
                        previous.span.end = offset + line;
                    }
                    let colon = yaml[line..].find(':').map_or(yaml.len(), |at| line + at + 1);
                    self.add(&key, Vec::new(), None, shift(colon..yaml.len(), offset));
                    is_in_value = true;
                    continue;
                }
                (Event::Scalar(value, ..), Some(entry)) if is_in_value && (depth == 1 || depth == 2 && is_in_list) => {
                    if !matches!(&*value, "~" | "null") {
                        entry.values.push(value.clone());
                    }
                    entry.text = (depth == 1).then_some(value);
                }
                _ => {}
            }
            is_in_value &= depth != 1;
        }
    }

    fn parse_toml(&mut self, toml: &str, offset: usize) -> Result<(), String> {
        let (table, mistakes) = DeTable::parse_recoverable(toml);
        let as_text = |value: &Spanned<DeValue>| match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            // Undo records hold a date in this spelling.
            DeValue::Datetime(date) => date.to_string(),
            _ => toml.get(value.span()).unwrap_or_default().to_owned(),
        };
        for (key, value) in table.get_ref() {
            let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list);
            let values = items.iter().map(as_text).collect();
            self.add(key.get_ref(), values, value.get_ref().as_str(), shift(value.span(), offset));
        }
        self.keep_last_values();
        mistakes.first().map_or(Ok(()), |mistake| Err(mistake.message().into()))
    }

    /// Reads the JSON object that `text` starts with, if there is one.
    fn parse_json(&mut self, text: &str, offset: usize) -> Option<()> {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
        if !text.starts_with('{') || stream.next()?.is_err() {
            return None;
        }
        let json = &text[..stream.byte_offset()];
        self.end = offset + json.len();
        let as_text = |value: &JsonValue| value.as_string_lit().map_or(value.text(json), |one| &one.value).to_owned();
        let document = crate::spanned_json::parse(json).ok()?;
        for property in &document.as_object()?.properties {
            let value = &property.value;
            let values = match value {
                JsonValue::NullKeyword(_) => Vec::new(),
                JsonValue::Array(list) => list.elements.iter().map(as_text).collect(),
                _ => vec![as_text(value)],
            };
            let text = value.as_string_lit().map(|string| &*string.value);
            self.add(property.name.as_str(), values, text, shift(value.start()..value.end(), offset));
        }
        self.keep_last_values();
        Some(())
    }

    /// Lets the last of a repeated key count, as it does for a generator that reads JSON or TOML.
    fn keep_last_values(&mut self) {
        let mut later = FxHashSet::default();
        for FrontMatterEntry { key, values, .. } in self.entries.iter_mut().rev() {
            if !later.insert(key) {
                values.clear();
            }
        }
    }

    fn add(&mut self, key: &str, values: Vec<String>, text: Option<&str>, span: Range<usize>) {
        self.entries.push(FrontMatterEntry { key: key.to_lowercase(), values, text: text.map(String::from), span });
    }
}

/// Returns where a header without fences ends, as Pelican and MultiMarkdown have it: `Key: value` lines at the very top.
pub(crate) fn unfenced_end(source: &str) -> usize {
    let header_lines = regex!(r"^\x{feff}?(?:[A-Za-z][A-Za-z0-9_-]*:(?:[^/\n][^\n]*)?(?:\n[ \t]+\S[^\n]*)*(?:\n|$))+");
    let header = header_lines.find(source).map_or("", |found| found.as_str());
    // One line such as "Note: …" is a sentence.
    let is_title = header.trim_start_matches('\u{feff}').get(..6).is_some_and(|key| key.eq_ignore_ascii_case("title:"));
    if is_title || header.lines().nth(1).is_some() { header.len() } else { 0 }
}

/// Returns what stands between a first line and a later one that are both `fence`, and the end of the later one.
fn fenced(source: &str, mut at: usize, fence: &str) -> Option<(Range<usize>, usize)> {
    let mut lines = source[at..].split_inclusive('\n');
    at += lines.next().filter(|first| first.trim_end() == fence)?.len();
    let inner = at;
    for line in lines {
        if line.trim_end() == fence || fence == "---" && line.trim_end() == "..." {
            return Some((inner..at, at + line.len()));
        }
        at += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_a_repeated_json_key_counts() {
        assert!(FrontMatter::of(r#"{"draft": false, "Draft": true}"#).unwrap().is_draft());
    }

    #[test]
    fn a_toml_date_is_spelt_as_undo_records_hold_it() {
        let matter = FrontMatter::of("+++\ndate = 2020-01-02 10:00:00.000Z\n+++\n").unwrap();
        assert_eq!(matter.get("date"), Some("2020-01-02T10:00:00.0Z"));
    }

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
