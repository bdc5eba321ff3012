//! Recognises what `redirects` has printed, so that it replaces no file with anything else in it.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub(super) const CSV_COLUMNS: [&str; 4] = ["source", "target", "status", "evidence"];
pub(super) const END_OF_EMPTY_LIST: &str = "A move is listed once it is proven or accepted.";
pub(super) const END_OF_LIST: &str = "For your server's rules, add --format netlify, nginx, apache or csv.";

/// Returns the line that goes before a server's rules. A rule that a person adds to them looks like any other.
pub(super) fn checksum_line(rules: &[u8]) -> String {
    format!("# sitemend checksum {}", hex::encode(&Sha256::digest(rules)[..4]))
}

/// Whether the text is an earlier output, in any format, and nothing else.
pub fn is_own_output(text: &str) -> bool {
    // git may have changed the ends of the lines.
    let text = text.replace("\r\n", "\n");
    let are_rules = text.split_once('\n').is_some_and(|(first, rest)| first == checksum_line(rest.as_bytes()));
    are_rules || is_table(&text) || is_json(&text) || is_list(&text)
}

fn is_table(text: &str) -> bool {
    let mut table = csv::Reader::from_reader(text.as_bytes());
    table.headers().is_ok_and(|columns| columns.iter().eq(CSV_COLUMNS))
        && table.records().all(|row| row.is_ok_and(|row| &row[2] == "301" && !row[3].is_empty()))
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(text).is_ok_and(|fields| {
        fields.len() == 3 && ["schema", "redirects", "left_out"].iter().all(|name| fields.contains_key(*name))
    })
}

fn is_list(text: &str) -> bool {
    let mut lines = text.lines();
    lines.next_back().is_some_and(|last| last.ends_with(END_OF_LIST) || last.ends_with(END_OF_EMPTY_LIST))
        && lines.all(|line| line.contains(" → ") || line.starts_with("note: "))
}
