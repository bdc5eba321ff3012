//! Front matter in YAML, TOML or JSON: where it ends, the two fields of it that readers see, and its slug.

use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::ast;
use regex::Regex;
use toml::de::DeTable;
use yaml_rust2::parser::{Event, Parser};

const PROSE_KEYS: [&str; 2] = ["title", "description"];

pub struct FrontMatter {
    /// Where the Markdown starts.
    pub end: usize,
    pub fields: Vec<ProseField>,
    /// The `url`, `permalink` or `slug`, where it is spelt out and is no pattern.
    pub slug: Option<String>,
}

pub struct ProseField {
    pub key: &'static str,
    pub value: String,
    /// Exactly the value where it is written as it reads, else the source that spells it.
    pub span: Range<usize>,
}

/// A key, its text, and the source within which that is written.
type FrontMatterEntry = (String, String, Range<usize>);

pub enum FrontMatterFormat {
    Yaml,
    Toml,
    Json,
}

/// How the front matter is written, where its data stands, and where the Markdown starts.
pub fn find(source: &str) -> Option<(FrontMatterFormat, Range<usize>, usize)> {
    // Hugo allows blank lines first.
    let start = source.len() - source.trim_start_matches('\u{feff}').trim_start_matches(['\r', '\n']).len();
    let between = |fence, notation| fenced(source, start, fence).map(|(inner, end)| (notation, inner, end));
    // A template tag starts with a brace too, so what is not JSON is just text.
    let object =
        || json_length(&source[start..]).map(|length| (FrontMatterFormat::Json, start..start + length, start + length));
    between("---", FrontMatterFormat::Yaml).or_else(|| between("+++", FrontMatterFormat::Toml)).or_else(object)
}

pub fn read(source: &str) -> FrontMatter {
    let Some((notation, inner, end)) = find(source) else {
        let end = source.len() - source.trim_start_matches('\u{feff}').len();
        return FrontMatter { end, fields: Vec::new(), slug: None };
    };
    let entries = match notation {
        FrontMatterFormat::Yaml => yaml,
        FrontMatterFormat::Toml => toml,
        FrontMatterFormat::Json => json,
    };
    let entries = entries(&source[inner.clone()]);
    let given = |wanted: &str| entries.iter().find(|(key, ..)| key.eq_ignore_ascii_case(wanted));
    let slug = ["url", "permalink", "slug"].into_iter().find_map(given).map(|(_, value, _)| value.trim().to_owned());
    let slug = slug.filter(|slug| !slug.contains(['{', ':']) && !matches!(slug.as_str(), "" | "~" | "null" | "false"));
    let fields = entries.into_iter().filter_map(|(key, value, span)| {
        let key = PROSE_KEYS.into_iter().find(|prose| prose.eq_ignore_ascii_case(&key))?;
        let (value, span) = (value.trim_end().to_string(), inner.start + span.start..inner.start + span.end);
        let verbatim = source.get(span.clone())?.find(&value).map(|at| span.start + at..span.start + at + value.len());
        Some(ProseField { key, span: verbatim.unwrap_or(span), value })
    });
    FrontMatter { end, fields: fields.collect(), slug }
}

/// Where a header without fences ends, as Pelican and MultiMarkdown have it: `Key: value` lines at the very top.
pub fn unfenced_end(source: &str) -> usize {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\x{feff}?(?:[A-Za-z][A-Za-z0-9_-]*:(?:[^/\n][^\n]*)?(?:\n[ \t]+\S[^\n]*)*(?:\n|$))+").unwrap()
    });
    let header = HEADER.find(source).map_or("", |found| found.as_str());
    // One line such as "Note: …" is a sentence.
    let is_title = header.trim_start_matches('\u{feff}').get(..6).is_some_and(|key| key.eq_ignore_ascii_case("title:"));
    if is_title || header.lines().nth(1).is_some() { header.len() } else { 0 }
}

/// What stands between a first line and a later one that are both `fence`, and the end of the later one.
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

fn yaml(text: &str) -> Vec<FrontMatterEntry> {
    let mut line_starts = vec![0];
    line_starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
    let mut parser = Parser::new_from_str(text);
    let mut entries: Vec<FrontMatterEntry> = Vec::new();
    let (mut depth, mut key): (i32, Option<(String, usize)>) = (0, None);
    // What precedes a mistake still counts. The site's generator reports the mistake itself.
    while let Ok((event, mark)) = parser.next_token() {
        let value = match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                None
            }
            Event::Scalar(value, ..) => Some(value),
            _ => None,
        };
        if depth != 1 {
            continue;
        }
        match (key.take(), value) {
            (Some((key, start)), Some(value)) => entries.push((key, value, start..text.len())),
            (None, Some(name)) => {
                let line = line_starts.get(mark.line().saturating_sub(1)).copied().unwrap_or(text.len());
                if let Some((_, _, span)) = entries.last_mut().filter(|(_, _, span)| span.start <= line) {
                    span.end = span.end.min(line);
                }
                let colon = text[line..].find(':').map_or(text.len(), |at| line + at + 1);
                key = Some((name, colon));
            }
            _ => {}
        }
    }
    entries
}

fn toml(text: &str) -> Vec<FrontMatterEntry> {
    let (table, _mistakes) = DeTable::parse_recoverable(text);
    let entries = table.get_ref().iter();
    entries
        .filter_map(|(key, value)| Some((key.get_ref().to_string(), value.get_ref().as_str()?.into(), value.span())))
        .collect()
}

fn json_length(text: &str) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
    (text.starts_with('{') && values.next()?.is_ok()).then(|| values.byte_offset())
}

fn json(text: &str) -> Vec<FrontMatterEntry> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let Some(ast::Value::Object(object)) = parsed.ok().and_then(|parsed| parsed.value) else { return Vec::new() };
    let entry = |property: &ast::ObjectProp| match &property.value {
        ast::Value::StringLit(string) => {
            Some((property.name.as_str().into(), string.value.to_string(), string.range.start..string.range.end))
        }
        _ => None,
    };
    object.properties.iter().filter_map(entry).collect()
}
