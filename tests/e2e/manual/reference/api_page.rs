//! Turns the daemon's OpenAPI document into a page: its routes, their parameters, and the JSON objects.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{anchor, page_start};

pub(super) fn generate(api: &Value) -> String {
    let (mut contents, mut routes, mut parameters) = (String::new(), String::new(), BTreeSet::new());
    for (path, methods) in entries(&api["paths"]) {
        for (method, operation) in entries(methods) {
            let heading = format!("`{} {path}`", method.to_uppercase());
            contents += &format!("| [{heading}](#{}) | {} |\n", anchor(&heading), one_line(&operation["summary"]));
            routes += &format!("\n### {heading}\n\n{}", describe_route(operation));
            for parameter in items(&operation["parameters"]) {
                let (name, kind) = (parameter["name"].as_str().unwrap(), kind_of(&parameter["schema"]));
                parameters.insert(format!("| `{name}` | {kind} | {} |\n", one_line(&parameter["description"])));
            }
        }
    }
    let mut page = page_start("The HTTP API", "the annotations in `src/daemon/http`");
    page += "\nThe daemon serves these routes. [Use the API](../guides/api.md) has examples.\n";
    page += &format!("\n{}\n\n", api["info"]["description"].as_str().unwrap());
    page += &format!("| route | gives or does |\n| --- | --- |\n{contents}\n## Routes\n{routes}");
    page += &format!(
        "\n## Parameters\n\n| name | type | meaning |\n| --- | --- | --- |\n{}",
        String::from_iter(parameters)
    );
    page += "\n## Objects\n";
    for (name, schema) in entries(&api["components"]["schemas"]) {
        page += &format!("\n### `{name}`\n");
        if let Some(description) = schema["description"].as_str() {
            page += &format!("\n{description}\n");
        }
        page += &describe_object(schema);
    }
    page
}

fn describe_route(operation: &Value) -> String {
    let mut text = format!("{}.\n\n", one_line(&operation["summary"]));
    if let Some(description) = operation["description"].as_str() {
        text += &format!("{description}\n\n");
    }
    text += &format!("- Access: {}.\n", access_to(operation));
    let names: Vec<String> = items(&operation["parameters"])
        .filter(|parameter| parameter["in"] == "query")
        .map(|parameter| format!("`{}`", parameter["name"].as_str().unwrap()))
        .collect();
    if !names.is_empty() {
        text += &format!("- [Parameters](#parameters): {}.\n", names.join(", "));
    }
    if operation["requestBody"].is_object() {
        text += &format!("- Body: {}.\n", content_of(&operation["requestBody"]));
    }
    for (status, response) in entries(&operation["responses"]).filter(|(status, _)| *status != "default") {
        text += &format!("- Answer {status}: {}.\n", content_of(response));
    }
    text
}

fn access_to(operation: &Value) -> String {
    let Some(ways) = operation["security"].as_array() else {
        return "a token, or a request from this machine".into();
    };
    let describe = |way: &Value| match entries(way).next().map(|(scheme, _)| scheme.as_str()) {
        None if ways.len() == 1 => "anyone",
        None => "a request from this machine",
        Some("token") => "a token",
        Some("webhookSecret") => "the site's `webhook-secret` as the token",
        Some("ghostSignature") => "Ghost's signature",
        Some(scheme) => panic!("the reference has no words for the security scheme `{scheme}`"),
    };
    ways.iter().map(describe).collect::<Vec<_>>().join(", or ")
}

fn content_of(body: &Value) -> String {
    let describe = |(media_type, content): (&String, &Value)| match media_type.as_str() {
        "application/json" => kind_of(&content["schema"]),
        _ => format!("`{media_type}`"),
    };
    entries(&body["content"]).map(describe).collect::<Vec<_>>().join(" or ")
}

fn describe_object(schema: &Value) -> String {
    if schema["properties"].is_object() {
        let row = |(name, field): (&String, &Value)| {
            format!("| `{name}` | {} | {} |\n", kind_of(field), one_line(&field["description"]))
        };
        let rows: String = entries(&schema["properties"]).map(row).collect();
        format!("\n| field | type | meaning |\n| --- | --- | --- |\n{rows}")
    } else if schema["allOf"].is_array() {
        items(&schema["allOf"]).map(describe_object).collect()
    } else if schema["oneOf"].is_array() {
        items(&schema["oneOf"]).map(describe_object).collect::<Vec<_>>().join("\nOr:\n")
    } else if schema["$ref"].is_string() {
        format!("\nIt has the fields of {}.\n", kind_of(schema))
    } else {
        format!("\nIt is {}.\n", kind_of(schema))
    }
}

fn kind_of(schema: &Value) -> String {
    let either = |kinds: Vec<String>| kinds.join(" or ");
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.rsplit('/').next().unwrap();
        format!("[`{name}`](#{})", anchor(name))
    } else if schema["enum"].is_array() {
        either(items(&schema["enum"]).map(|value| format!("`{value}`")).collect())
    } else if schema["oneOf"].is_array() {
        either(items(&schema["oneOf"]).map(kind_of).collect())
    } else if schema["items"].is_object() {
        format!("list of {}", kind_of(&schema["items"]))
    } else if schema["properties"].is_object() {
        let fields = entries(&schema["properties"]).map(|(name, field)| format!("`{name}`: {}", kind_of(field)));
        format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
    } else if schema["allOf"].is_array() {
        items(&schema["allOf"]).map(kind_of).collect::<Vec<_>>().join(" and ")
    } else if schema["type"].is_array() {
        either(items(&schema["type"]).map(one_line).collect())
    } else {
        schema["type"].as_str().unwrap_or("any").to_owned()
    }
}

fn one_line(text: &Value) -> String {
    text.as_str().unwrap_or_default().replace('\n', " ")
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
