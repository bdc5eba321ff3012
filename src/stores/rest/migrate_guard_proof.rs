//! Recognises a proof that version 0.1.0 noted, so that an upgrade needs no new `doctor` run.
//!
//! That version hashed its settings as Rust's `Debug` printed them then. The spelling is frozen here. Settings that it
//! does not reproduce, such as a text with control characters, only count as unproven.

use serde_json::{Value, json};
use sitemend_config::cms::{
    JsonCondition, JsonPointer, RestBodyEncoding, RestConflict, RestMethod, RestRead, RestSyntax, RestWrite,
    VersionLocation,
};

use crate::content_hash;

/// Returns what `rest-proof.json` held for these settings. They are taken apart in full, so that a new one cannot be
/// missed.
pub(super) fn proof_of(read: &RestRead, write: &RestWrite) -> Value {
    let RestRead { url, body, syntax, codec, version, published, keep } = read;
    let syntax = match syntax {
        RestSyntax::Html => "Html",
        RestSyntax::Markdown => "Markdown",
    };
    let codec = match codec {
        RestBodyEncoding::Plain => "Plain",
        RestBodyEncoding::Base64 => "Base64",
    };
    let (url, body, version) = (json!(url), pointer(body), place(version));
    let (published, keep) = (option(published, marker), list(keep, pointer));
    let read = format!(
        "RestRead {{ url: {url}, body: {body}, syntax: {syntax}, codec: {codec}, version: {version}, \
         published: {published}, keep: [{keep}] }}"
    );

    let RestWrite { method, url, headers, json, version, conflict: RestConflict { status, body } } = write;
    let method = match method {
        RestMethod::Put => "Put",
        RestMethod::Patch => "Patch",
        RestMethod::Post => "Post",
    };
    let url = option(url, |url| json!(url).to_string());
    let headers = list(headers, |(name, text)| format!("{}: {}", json!(name), json!(text)));
    let (json, version) = (option(json, value), option(version, place));
    let (status, body) = (list(status, u16::to_string), option(body, marker));
    let write = format!(
        "RestWrite {{ method: {method}, url: {url}, headers: {{{headers}}}, json: {json}, version: {version}, \
         conflict: Conflict {{ status: [{status}], body: {body} }} }}"
    );
    json!({ "format": 1, "settings": content_hash(format!("({read}, {write})").as_bytes()) })
}

fn option<T>(item: &Option<T>, spell: impl Fn(&T) -> String) -> String {
    item.as_ref().map_or("None".into(), |item| format!("Some({})", spell(item)))
}

fn list<I: IntoIterator>(items: I, spell: impl Fn(I::Item) -> String) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn pointer(pointer: &JsonPointer) -> String {
    format!("Pointer({})", json!(pointer.0))
}

fn place(place: &VersionLocation) -> String {
    match place {
        VersionLocation::Header(name) => format!("Header({})", json!(name)),
        VersionLocation::Pointer(at) => format!("Pointer({})", pointer(at)),
    }
}

fn marker(marker: &JsonCondition) -> String {
    format!("Marker {{ pointer: {}, equals: {} }}", pointer(&marker.pointer), value(&marker.equals))
}

fn value(json: &Value) -> String {
    match json {
        Value::Null => "Null".into(),
        Value::Bool(_) => format!("Bool({json})"),
        Value::Number(_) => format!("Number({json})"),
        Value::String(_) => format!("String({json})"),
        Value::Array(items) => format!("Array [{}]", list(items, value)),
        Value::Object(fields) => {
            format!("Object {{{}}}", list(fields, |(name, field)| format!("{}: {}", json!(name), value(field))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEWEST: [&str; 2] = ["url = 'u/{id}'\nbody = '/b'\nversion.header = 'ETag'", ""];
    const MOST: [&str; 2] = [
        "url = 'u'\nbody = '/b'\nsyntax = 'markdown'\ncodec = 'base64'\nversion.pointer = '/v'\n\
         published = { pointer = '/p', equals = true }\nkeep = ['/t', '/é']",
        "method = 'PATCH'\nurl = 'w'\nheaders = { If-Match = '\"{version}\"', A = 'b' }\nversion.pointer = '/n'\n\
         json = { z = '{body}', a = [1, 2.5, { b = \"it's\" }] }\n\
         conflict = { status = [400], body = { pointer = '/e', equals = 'stale' } }",
    ];

    /// The digests are those that the types of version 0.1.0 give.
    #[test]
    fn it_gives_the_digests_of_the_release() {
        for ([read, write], digest) in [
            (FEWEST, "a36f41b10f38fb61efd101bf0e30437bc86fd59ab67c05d41261d4b9c7b938b6"),
            (MOST, "1e2e987a21eb9b3c8b9f9c01fd0644e441b9b1b7af263e073d3e883d3b5aec5b"),
        ] {
            let proof = proof_of(&toml::from_str(read).unwrap(), &toml::from_str(write).unwrap());
            assert_eq!(proof, json!({ "format": 1, "settings": digest }));
        }
    }
}
