//! Adds redirects to the files in which generators keep them. Only text is inserted, so comments and layout stay, and
//! each result is parsed again before it is returned. No I/O.

use std::collections::BTreeMap;

use regex::{Regex, regex};
use serde_json::json;
use sitemend_page::front_matter::FrontMatter;

use super::super::config_data;

/// The new text, or why there can be none, as a clause.
pub(super) type TableEdit = Result<String, &'static str>;

const UNUSUAL: &str = "its list of redirects is written in a way that sitemend cannot add to";

/// Quotes a text so that YAML, TOML and JSON all read it back as it is.
pub(super) fn quoted(text: &str) -> String {
    json!(text).to_string()
}

fn line_end(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}

fn inserted(text: &str, at: usize, new: &str) -> String {
    format!("{}{}{}", &text[..at], new.replace('\n', line_end(text)), &text[at..])
}

/// Inserts whole lines at `at`, which is the start of a line or the end of the text.
fn with_lines(text: &str, at: usize, lines: &str) -> String {
    let is_at_start = at == 0 || text[..at].ends_with('\n');
    inserted(text, at, &format!("{}{lines}", if is_at_start { "" } else { "\n" }))
}

/// Adds `value` to the list under `key` in a page's front matter, unless it is there.
pub(super) fn add_to_front_matter(text: &str, key: &str, value: &str) -> TableEdit {
    let listed = |text: &str| {
        let mut values = Vec::from_iter(FrontMatter::of(text).ok()?.all(key).map(String::from));
        values.sort();
        Some(values)
    };
    let matter = FrontMatter::of(text).map_err(|_| "its front matter does not parse")?;
    let mut wanted = listed(text).unwrap_or_default();
    if wanted.iter().any(|known| known.trim_end_matches('/') == value.trim_end_matches('/')) {
        return Ok(text.into());
    }
    wanted.push(value.into());
    wanted.sort();
    let new = front_matter_with(text, &text[..matter.end], key, &quoted(value)).ok_or(UNUSUAL)?;
    let keeps_body = FrontMatter::of(&new).is_ok_and(|after| new[after.end..] == text[matter.end..]);
    if keeps_body && listed(&new) == Some(wanted) { Ok(new) } else { Err(UNUSUAL) }
}

/// `head` is the start of `text`, to the end of its front matter.
fn front_matter_with(text: &str, head: &str, key: &str, item: &str) -> Option<String> {
    let fenced = head.trim_start_matches(['\u{feff}', '\r', '\n']);
    let start = head.len() - fenced.len();
    let find = |pattern: &str| Regex::new(&pattern.replace("KEY", key)).ok()?.captures(head);
    let is_yaml = fenced.starts_with("---");
    let flow_list = if is_yaml {
        r#"(?mi)^["']?KEY["']?:\s*\[(\s*\])?"#
    } else {
        r#"(?mi)(?:^|[{,])\s*"?KEY"?\s*[=:]\s*\[(\s*\])?"#
    };
    if let Some(list) = find(flow_list) {
        return Some(match list.get(1) {
            Some(empty) => inserted(text, empty.start(), item),
            None => inserted(text, list.get(0)?.end(), &format!("{item}, ")),
        });
    }
    if let Some(list) =
        find(r"(?mi)^KEY:[ \t]*(?:#.*)?\r?\n(?:(?:[ \t]*(?:#.*)?\r?\n)*([ \t]*)-[ \t].*\n)*").filter(|_| is_yaml)
    {
        let indent = list.get(1).map_or("  ", |indent| indent.as_str());
        return Some(inserted(text, list.get(0)?.end(), &format!("{indent}- {item}\n")));
    }
    if let Some(single) = find(r#"(?mi)^KEY[ \t]*[=:][ \t]*("[^"\n]*"|'[^'\n]*'|[^\s#]+)"#) {
        let old = single.get(1)?;
        return Some(format!("{}[{}, {item}]{}", &text[..old.start()], old.as_str(), &text[old.end()..]));
    }
    Some(match fenced.chars().next() {
        None => inserted(text, head.len(), &format!("---\n{key}:\n  - {item}\n---\n")),
        Some('-') => inserted(text, head.trim_end().rfind('\n')? + 1, &format!("{key}:\n  - {item}\n")),
        // Further down, the key might fall into a table.
        Some('+') => inserted(text, start + fenced.find('\n')? + 1, &format!("{key} = [{item}]\n")),
        Some(_) => inserted(text, start + 1, &format!("\n  \"{key}\": [{item}],")),
    })
}

/// Adds entries to the `redirect_maps` of an MkDocs config. An old file that has an entry keeps it.
pub(super) fn add_to_mkdocs(text: &str, entries: &BTreeMap<String, String>) -> TableEdit {
    add_entries(text, entries, mkdocs_entries, |new| {
        let header = regex!(r"(?m)^( *)redirect_maps:( *\{ *\})?[ \t]*(?:#.*)?(?:\r?\n|\z)").captures(text)?;
        let (end, depth) = (header.get(0)?.end(), header[1].len());
        let next = text[end..].lines().find(|line| !matches!(line.trim_start().chars().next(), None | Some('#')));
        let indent = next.map(|line| line.len() - line.trim_start().len()).filter(|indent| *indent > depth);
        let indent = " ".repeat(indent.unwrap_or(depth + 2));
        let lines: String =
            new.iter().map(|(old, new)| format!("{indent}{}: {}\n", quoted(old), quoted(new))).collect();
        let mut text = with_lines(text, end, &lines);
        if let Some(empty) = header.get(2) {
            text.replace_range(empty.range(), "");
        }
        Some(text)
    })
}

/// Returns None unless the config has the `redirects` plugin with a `redirect_maps`.
pub(super) fn mkdocs_entries(text: &str) -> Option<BTreeMap<String, String>> {
    let config = config_data::yaml(text.trim_start_matches('\u{feff}'))?;
    let holders = config["plugins"].as_array().map_or(std::slice::from_ref(&config["plugins"]), Vec::as_slice);
    let maps = holders.iter().find_map(|plugin| plugin["redirects"].get("redirect_maps"))?;
    config_data::entries(maps).map(|(old, new)| Some((old.into(), new.as_str()?.into()))).collect()
}

/// Adds entries to the `[output.html.redirect]` of a `book.toml`. An old address that has an entry keeps it.
pub(super) fn add_to_mdbook(text: &str, entries: &BTreeMap<String, String>) -> TableEdit {
    add_entries(text, entries, mdbook_entries, |new| {
        let lines: String = new.iter().map(|(old, new)| format!("{} = {}\n", quoted(old), quoted(new))).collect();
        Some(match regex!(r"(?m)^[ \t]*\[output\.html\.redirect\].*(?:\n|\z)").find(text) {
            Some(header) => with_lines(text, header.end(), &lines),
            None => with_lines(text, text.len(), &format!("\n[output.html.redirect]\n{lines}")),
        })
    })
}

fn mdbook_entries(text: &str) -> Option<BTreeMap<String, String>> {
    let config: toml::Table = text.trim_start_matches('\u{feff}').parse().ok()?;
    let table = config.get("output").and_then(|output| output.get("html")?.get("redirect"));
    table.map_or(Some(BTreeMap::new()), |table| table.clone().try_into().ok())
}

fn add_entries(
    text: &str,
    entries: &BTreeMap<String, String>,
    read: fn(&str) -> Option<BTreeMap<String, String>>,
    insert: impl FnOnce(&BTreeMap<String, String>) -> Option<String>,
) -> TableEdit {
    let (mut wanted, mut new) = (read(text).ok_or(UNUSUAL)?, entries.clone());
    new.retain(|old, _| !wanted.contains_key(old));
    if new.is_empty() {
        return Ok(text.into());
    }
    let edited = insert(&new).ok_or(UNUSUAL)?;
    wanted.extend(new);
    if read(&edited) == Some(wanted) { Ok(edited) } else { Err(UNUSUAL) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PAGES: [(&str, &str); 10] = [
        ("Text\n", "---\naliases:\n  - \"/old/\"\n---\nText\n"),
        ("---\r\ntitle: A # c\r\n---\r\nB", "---\r\ntitle: A # c\r\naliases:\r\n  - \"/old/\"\r\n---\r\nB"),
        ("---\nAliases:\n- /a/\n\n- /b/\n\nc: 1\n---\n", "---\nAliases:\n- /a/\n\n- /b/\n- \"/old/\"\n\nc: 1\n---\n"),
        ("---\naliases: [/a/]\n---\n", "---\naliases: [\"/old/\", /a/]\n---\n"),
        ("---\naliases: []\n---\n", "---\naliases: [\"/old/\"]\n---\n"),
        ("---\naliases: /a/ # c\n---\n", "---\naliases: [/a/, \"/old/\"] # c\n---\n"),
        ("\u{feff}+++\n[menu]\na = 1\n+++\n", "\u{feff}+++\naliases = [\"/old/\"]\n[menu]\na = 1\n+++\n"),
        ("+++\naliases = ['/a/']\n+++\n", "+++\naliases = [\"/old/\", '/a/']\n+++\n"),
        ("{\n  \"title\": \"A\"\n}\nB", "{\n  \"aliases\": [\"/old/\"],\n  \"title\": \"A\"\n}\nB"),
        ("---\naliases: [/old]\n---\n", "---\naliases: [/old]\n---\n"),
    ];

    fn entry(old: &str, new: &str) -> BTreeMap<String, String> {
        BTreeMap::from([(old.into(), new.into())])
    }

    #[test]
    fn an_alias_joins_the_list_in_its_own_style() {
        for (before, after) in PAGES {
            assert_eq!(add_to_front_matter(before, "aliases", "/old/").as_deref(), Ok(after));
        }
    }

    #[test]
    fn a_list_of_the_same_name_in_another_table_is_not_added_to() {
        assert!(add_to_front_matter("+++\n[params]\naliases = ['/a/']\n+++\n", "aliases", "/old/").is_err());
    }

    #[test]
    fn a_table_gets_its_entries_below_its_header() {
        let (new, plugin) = (entry("a.md", "b.md"), "plugins:\n  - search\n  - redirects:\n      redirect_maps:");
        for (before, after) in [
            (" {} # c\nx: !ENV A", " # c\n        \"a.md\": \"b.md\"\nx: !ENV A"),
            ("\n       c.md: d.md\n", "\n       \"a.md\": \"b.md\"\n       c.md: d.md\n"),
            ("\n        a.md: d.md", "\n        a.md: d.md"),
        ] {
            assert_eq!(add_to_mkdocs(&format!("{plugin}{before}"), &new), Ok(format!("{plugin}{after}")));
        }
        assert!(add_to_mkdocs("site_name: a\n", &new).is_err());
        let book = add_to_mdbook("[book] # c", &entry("/a.html", "b.html")).unwrap();
        assert_eq!(book, "[book] # c\n\n[output.html.redirect]\n\"/a.html\" = \"b.html\"\n");
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(40))]
        #[test]
        fn any_address_reads_back_and_is_added_once(old in "/[a-zé#:,'\"\\\\\\[\\] -]{0,8}z", page in 0..PAGES.len()) {
            let once = add_to_front_matter(PAGES[page].0, "aliases", &old).unwrap();
            prop_assert!(FrontMatter::of(&once).unwrap().all("aliases").any(|alias| alias == old));
            prop_assert_eq!(add_to_front_matter(&once, "aliases", &old), Ok(once.clone()));
            let book = add_to_mdbook("", &entry(&old, &old)).unwrap();
            prop_assert_eq!(mdbook_entries(&book), Some(entry(&old, &old)));
            prop_assert_eq!(add_to_mdbook(&book, &entry(&old, "other")), Ok(book.clone()));
        }
    }
}
