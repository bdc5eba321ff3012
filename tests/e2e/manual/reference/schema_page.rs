//! Turns the JSON Schema of a TOML file into a page with a heading for each key.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{anchor, page_start};

/// Many keys have these types, so each is described once, under this heading.
const SHARED_TYPES: [(&str, &str); 8] = [
    ("UrlPatterns", "Patterns"),
    ("Secret", "Secret"),
    ("Period", "Length of time"),
    ("CommandLine", "Command"),
    ("Hook", "Hook"),
    ("Source", "Source of truth"),
    ("JsonCondition", "JSON condition"),
    ("Selector", "Selector"),
];

pub(super) fn generate(title: &str, schema: &str) -> String {
    let schema: Value = serde_json::from_str(schema).unwrap();
    let mut writer = SchemaWriter { schema: &schema, text: String::new(), sections: Vec::new(), used: BTreeSet::new() };
    writer.text += "\n## At the top of the file\n";
    writer.add_keys("", &schema);
    writer.text += "\n## Kinds of value\n";
    for (name, heading) in SHARED_TYPES {
        if writer.used.contains(name) {
            writer.add_shared_type(name, heading);
        }
    }
    let sections: Vec<String> = writer.sections.iter().map(|name| format!("[{name}](#{})", anchor(name))).collect();
    format!(
        "{}\n{}\n\nThe sections are {}.\n\nFor completion in an editor that uses Taplo, save a schema from \
         [`schemas`](../schemas), and start your file with a line such as `#:schema ./config.json`.\n{}",
        page_start(title, "the doc comments of the settings"),
        schema["description"].as_str().unwrap(),
        sections.join(", "),
        writer.text
    )
}

struct SchemaWriter<'a> {
    schema: &'a Value,
    text: String,
    /// The headings of the top-level sections.
    sections: Vec<String>,
    /// The shared types that some key has.
    used: BTreeSet<&'static str>,
}

/// What a key holds, once references, options and lists are looked through.
struct KeyType<'a> {
    schema: &'a Value,
    /// The name of its definition, if it has one.
    name: &'a str,
    is_list: bool,
}

impl<'a> KeyType<'a> {
    fn shared(&self) -> Option<(&'static str, &'static str)> {
        SHARED_TYPES.into_iter().find(|(name, _)| *name == self.name)
    }

    fn variants(&self) -> &'a [Value] {
        self.schema["oneOf"].as_array().map_or(&[], Vec::as_slice)
    }

    fn is_section(&self) -> bool {
        let has_kinds = self.variants().iter().any(|variant| variant["properties"]["kind"].is_object());
        let has_keys = self.schema["type"] == "object" && self.schema["properties"].is_object();
        self.shared().is_none() && (has_keys || has_kinds)
    }
}

impl<'a> SchemaWriter<'a> {
    fn type_of(&self, schema: &'a Value) -> KeyType<'a> {
        let mut found = KeyType { schema, name: "", is_list: false };
        while found.shared().is_none() {
            let schema = found.schema;
            if let Some(reference) = schema["$ref"].as_str() {
                found.name = reference.rsplit('/').next().unwrap();
                found.schema = &self.schema["definitions"][found.name];
            } else if schema["allOf"].is_array() {
                found.schema = &schema["allOf"][0];
            } else if schema["anyOf"][1]["type"] == "null" {
                found.schema = &schema["anyOf"][0];
            } else if schema["type"] == "array" {
                (found.schema, found.is_list) = (&schema["items"], true);
            } else {
                break;
            }
        }
        found
    }

    /// Adds a table's plain keys, and then its sections, as TOML orders them.
    fn add_keys(&mut self, prefix: &str, table: &'a Value) {
        let keys = table["properties"].as_object().into_iter().flatten().filter(|(_, key)| key["const"].is_null());
        let (sections, plain): (Vec<_>, Vec<_>) = keys.partition(|(_, key)| self.type_of(key).is_section());
        for (name, key) in plain {
            let is_required = table["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            self.add_key(&format!("{prefix}{name}"), key, is_required);
        }
        for (name, section) in sections {
            self.add_section(&format!("{prefix}{name}"), section);
        }
    }

    fn add_key(&mut self, path: &str, key: &'a Value, is_required: bool) {
        let key_type = self.type_of(key);
        let description = key["description"].as_str().or(key_type.schema["description"].as_str());
        let description = description.unwrap_or_else(|| panic!("the key `{path}` has no doc comment"));
        let (kind, required) = (self.kind_of(&key_type), if is_required { ", required" } else { "" });
        self.text += &format!("\n### `{path}`\n\n*{kind}{required}*\n\n{description}\n");
        if key_type.shared().is_none() {
            self.add_variants(key_type.variants());
        }
    }

    fn add_variants(&mut self, variants: &[Value]) {
        if !variants.is_empty() {
            self.text += "\n";
        }
        for variant in variants {
            let written = match variant["required"][0].as_str() {
                Some(key) => format!("{{ {key} = … }}"),
                None => variant["const"].to_string(),
            };
            self.text += &format!("- `{written}`: {}\n", variant["description"].as_str().unwrap());
        }
    }

    fn add_section(&mut self, path: &str, section: &'a Value) {
        let key_type = self.type_of(section);
        let heading = if key_type.is_list { format!("`[[{path}]]`") } else { format!("`[{path}]`") };
        self.text += &format!("\n## {heading}\n");
        if !path.contains('.') {
            self.sections.push(heading);
        }
        for description in [section, key_type.schema].iter().filter_map(|schema| schema["description"].as_str()) {
            self.text += &format!("\n{description}\n");
        }
        self.add_keys(&format!("{path}."), key_type.schema);
        for variant in key_type.variants() {
            let (kind, description) = (&variant["properties"]["kind"]["const"], variant["description"].as_str());
            self.text += &format!("\n## `[{path}]` with `kind = {kind}`\n\n{}\n", description.unwrap());
            self.add_keys(&format!("{path}."), variant);
        }
    }

    fn add_shared_type(&mut self, name: &str, heading: &str) {
        let schema = &self.schema["definitions"][name];
        self.text += &format!("\n### {heading}\n\n{}\n", schema["description"].as_str().unwrap());
        self.add_variants(schema["oneOf"].as_array().map_or(&[], Vec::as_slice));
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            let description = inner["description"].as_str().unwrap_or_else(|| panic!("`{key}` has no doc comment"));
            self.text += &format!("\n- `{key}`: {}\n", description.replace("\n\n", " ").replace('\n', " "));
        }
    }

    /// Words what may be written for a key.
    fn kind_of(&mut self, key_type: &KeyType<'a>) -> String {
        let schema = key_type.schema;
        let kind = if let Some((name, heading)) = key_type.shared() {
            self.used.insert(name);
            format!("[{}](#{})", heading.to_lowercase().replace("json", "JSON"), anchor(heading))
        } else if let Some(choices) = schema["anyOf"].as_array() {
            let kinds: Vec<String> = choices.iter().map(|choice| self.kind_of(&self.type_of(choice))).collect();
            kinds.join(" or ")
        } else if let Some(values) = schema["enum"].as_array() {
            values.iter().map(|value| format!("`{value}`")).collect::<Vec<_>>().join(" or ")
        } else if schema["additionalProperties"].is_object() {
            format!("table of {}", self.kind_of(&self.type_of(&schema["additionalProperties"])))
        } else if schema["oneOf"].is_array() {
            "one of the values below".into()
        } else {
            plain_kind(&schema["type"])
        };
        if key_type.is_list { format!("list of {kind}") } else { kind }
    }
}

fn plain_kind(json_type: &Value) -> String {
    if let Some(types) = json_type.as_array() {
        return types.iter().filter(|one| **one != "null").map(plain_kind).collect::<Vec<_>>().join(" or ");
    }
    let kind = match json_type.as_str() {
        Some("string") => "text",
        Some("boolean") => "true or false",
        Some("integer") => "whole number",
        Some("number") => "number",
        Some("array") => "list",
        Some("object") => "table",
        _ => "any value",
    };
    kind.into()
}
