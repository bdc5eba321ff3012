//! Hashes the settings that bear on what is found on one page, for the page cache.
//!
//! Every setting counts unless it is listed here, so that a new one errs on the safe side.

use toml::{Table, Value};

/// The cache's basis takes what it needs of `prevention`, `render.mode`, the ignores, the vocabulary and the choice of rules
/// from their checked forms. Pages with a counter or a stamp, and those behind a login, are not cached.
const IRRELEVANT_SECTIONS: &str = "alerts cms counter daemon extends fixer freshness heal health journey lane mode notify \
    prevention redirects report schedule selectors state timezone vocabulary workers";
const IRRELEVANT_KEYS: [(&str, &str); 4] = [
    (
        "crawl",
        "allow-private ca-file concurrency exclude external external-cache include max-pages rate robots timeout",
    ),
    ("host", "accept rate skip unlink"),
    ("render", "chrome mode sandbox tabs timeout"),
    ("rules", "dir disable enable ignore pack"),
];

pub(crate) fn hash(config: &Table) -> String {
    let mut kept = without(config, IRRELEVANT_SECTIONS);
    let sections = IRRELEVANT_KEYS.map(|(name, irrelevant)| {
        let entries = match kept.remove(name) {
            Some(Value::Array(entries)) => entries,
            section => section.into_iter().collect(),
        };
        let entries = entries.iter().filter_map(Value::as_table).map(|entry| without(entry, irrelevant));
        // A host of which only the name is left is like any other.
        entries.filter(|entry| entry.keys().any(|key| key != "name")).collect::<Vec<_>>()
    });
    crate::settings_hashes::digest(serde_json::json!([kept, sections]))
}

fn without(table: &Table, keys: &str) -> Table {
    table.clone().into_iter().filter(|(key, _)| !keys.split(' ').any(|left_out| left_out == key.as_str())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_can_change_a_page_or_its_findings_counts() {
        let changes = |settings: &str| super::hash(&settings.parse().unwrap()) != super::hash(&Default::default());
        for aside in ["host = [{ name = 'a.test', rate = 1 }]", "render.tabs = 2", "crawl.exclude = ['/a']"] {
            assert!(!changes(aside), "{aside}");
        }
        for bearing in [
            "host = [{ name = 'a.test', headers = { a = 'b' } }]",
            "crawl.cookies.a = 'b'",
            "crawl.user-agent = 'a'",
            "render.pages = ['/a']",
            "rules.content = 'main'",
            "a-later-setting = 1",
        ] {
            assert!(changes(bearing), "{bearing}");
        }
    }
}
