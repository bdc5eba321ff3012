//! JSON strings that can be edited where they are written.

use std::ops::Range;

use jsonc_parser::ast::{StringLit, Value};

/// Parses strict JSON, nested at most 128 deep, with the place of every value.
pub(crate) fn parse(text: &str) -> Result<Value<'_>, String> {
    serde_json::from_str::<serde_json::Value>(text).map_err(|error| error.to_string())?;
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    parsed.map_err(|error| error.to_string())?.value.ok_or_else(|| "it is empty".into())
}

/// Returns every string value at any depth.
pub(crate) fn strings<'v, 's>(value: &'v Value<'s>) -> Vec<&'v StringLit<'s>> {
    match value {
        Value::StringLit(string) => vec![string],
        Value::Array(array) => array.elements.iter().flat_map(strings).collect(),
        Value::Object(object) => object.properties.iter().flat_map(|property| strings(&property.value)).collect(),
        _ => Vec::new(),
    }
}

/// Escapes a text as `JSON.stringify` does, without the quotes.
pub(crate) fn escape(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// A string's value, and where each of its characters is written.
pub(crate) struct SpannedJsonString {
    pub value: String,
    /// For each character, and for the end: its offset in the value and in the source.
    offsets: Vec<(usize, usize)>,
}

impl SpannedJsonString {
    /// Maps a string to its source. `start` is where the JSON that holds it begins in `source`.
    pub(crate) fn new(source: &str, start: usize, string: &StringLit) -> Self {
        let (value, mut at) = (string.value.to_string(), start + string.range.start + 1);
        let mut offsets = Vec::new();
        for (offset, character) in value.char_indices() {
            offsets.push((offset, at));
            at += match source.as_bytes()[at..] {
                [b'\\', b'u', ..] => 6 * character.len_utf16(),
                [b'\\', ..] => 2,
                _ => character.len_utf8(),
            };
        }
        offsets.push((value.len(), at));
        Self { value, offsets }
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.source_of(0..self.value.len())
    }

    pub(crate) fn source_of(&self, part: Range<usize>) -> Range<usize> {
        let place =
            |offset| self.offsets[self.offsets.partition_point(|(own, _)| *own < offset).min(self.offsets.len() - 1)].1;
        place(part.start)..place(part.end)
    }
}
