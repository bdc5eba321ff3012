//! Reads a generator's config, in YAML, TOML or JSON, into one kind of value.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::Value;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::file_tree::FileTree;

/// YAML's aliases can make a short text stand for a huge value.
const MAX_VALUES: usize = 500_000;
const MAX_DEPTH: usize = 64;

/// Reads a file by its extension. Gives `None` if it is missing or does not parse.
pub(super) fn read(files: &FileTree, file: &Path) -> Option<Value> {
    let text = files.text(file)?;
    match file.extension()?.to_str()? {
        "toml" => toml(&text),
        "json" => serde_json::from_str(&text).ok(),
        _ => yaml(&text),
    }
}

pub(super) fn toml(text: &str) -> Option<Value> {
    fn convert(value: toml::Value) -> Value {
        match value {
            toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, convert(value))).collect(),
            toml::Value::Array(list) => list.into_iter().map(convert).collect(),
            toml::Value::String(text) => text.into(),
            toml::Value::Boolean(flag) => flag.into(),
            other => other.to_string().into(),
        }
    }
    Some(convert(toml::Value::Table(text.parse().ok()?)))
}

/// Numbers stay text, as they are written. A scalar with a tag becomes `!`, the tag, a space and the scalar.
pub(super) fn yaml(text: &str) -> Option<Value> {
    let mut parser = Parser::new_from_str(text);
    let mut anchors = FxHashMap::<usize, (Value, usize)>::default();
    // Each open list or map: its items so far, its anchor, and the count of values when it was opened.
    let mut open: Vec<(Vec<Value>, usize, usize)> = Vec::new();
    let mut count = 0;
    while count <= MAX_VALUES && open.len() <= MAX_DEPTH {
        count += 1;
        let (value, anchor, start) = match parser.next_token().ok()?.0 {
            Event::StreamEnd => return Some(Value::Null),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((Vec::new(), anchor, count));
                continue;
            }
            Event::SequenceEnd => open.pop().map(|(items, anchor, start)| (items.into(), anchor, start))?,
            Event::MappingEnd => open.pop().map(|(items, anchor, start)| (map_of(items), anchor, start))?,
            Event::Scalar(text, _, anchor, Some(tag)) => (format!("!{} {text}", tag.suffix).into(), anchor, count),
            Event::Scalar(text, style, anchor, None) => {
                let start = count;
                count += text.len() / 64;
                (scalar(text, style), anchor, start)
            }
            Event::Alias(anchor) => {
                let (value, size) = anchors.get(&anchor)?;
                count += size;
                (value.clone(), 0, count)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (value.clone(), count - start));
        }
        match open.last_mut() {
            Some((items, ..)) => items.push(value),
            None => return Some(value),
        }
    }
    None
}

fn scalar(text: String, style: TScalarStyle) -> Value {
    match &*text {
        _ if style != TScalarStyle::Plain => text.into(),
        "true" | "True" | "yes" | "Yes" => true.into(),
        "false" | "False" | "No" => false.into(),
        "" | "~" | "null" => Value::Null,
        _ => text.into(),
    }
}

fn map_of(keys_and_values: Vec<Value>) -> Value {
    let (mut map, mut items) = (serde_json::Map::new(), keys_and_values.into_iter());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        match (key, value) {
            (Value::String(key), Value::Object(merged)) if key == "<<" => {
                for (key, value) in merged {
                    map.entry(key).or_insert(value);
                }
            }
            (Value::String(key), value) => _ = map.insert(key, value),
            (key, value) => _ = map.insert(key.to_string(), value),
        }
    }
    map.into()
}

/// Returns a text, or each text of a list.
pub(super) fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// Returns each key and value of a map.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// Whether a setting is switched off. YAML's `no` is read as text, because it is also the code of Norwegian.
pub(super) fn is_off(value: &Value) -> bool {
    *value == false || *value == "no" || *value == "off"
}

/// Lays `over` on `base`, map by map.
pub(super) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_keeps_tags_and_follows_aliases() {
        let value = yaml("a: &x {b: 007, c: false}\nd: {<<: *x, c: !!python/name:e.f }\n").unwrap();
        assert_eq!(value["d"], serde_json::json!({"b": "007", "c": "!python/name:e.f "}));
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let levels = (1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
        assert_eq!(yaml(&format!("k: &a0 [x]\n{}", String::from_iter(levels))), None);
    }
}
