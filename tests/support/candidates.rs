//! Gives a ledger's links the suggestions that a test needs, whatever a sweep would find.

use serde_json::{Value, json};

use super::blog::Blog;
use super::ledger::LedgerCommands;

/// Returns a candidate as the ledger stores it. A path is on the blog.
pub(crate) fn candidate(blog: &Blog, address: &str, kind: &str) -> Value {
    let url = if address.starts_with('/') { format!("{}{address}", blog.server.origin) } else { address.into() };
    json!({ "url": url, "title": "A title", "evidence": "it looks alike", "kind": kind })
}

/// Returns suggestions with these addresses as likely candidates.
pub(crate) fn likely(blog: &Blog, addresses: &[&str]) -> Value {
    json!({ "candidates": addresses.iter().map(|address| candidate(blog, address, "likely")).collect::<Value>() })
}

/// Gives each link that ends with one of the paths those suggestions, and any other link none.
pub(crate) fn suggest(blog: &Blog, by_path: &[(&str, Value)]) {
    let mut export = String::new();
    for line in blog.run(&["export"]).exits(0).stdout.lines() {
        let mut row: Value = serde_json::from_str(line).unwrap();
        for link in row.pointer_mut("/bug/occurrences").and_then(Value::as_array_mut).into_iter().flatten() {
            let given = by_path.iter().find(|(path, _)| link["key"].as_str().unwrap().ends_with(path));
            link["suggestions"] = given.map_or(Value::Null, |(_, suggestions)| suggestions.clone());
        }
        export += &format!("{row}\n");
    }
    std::fs::remove_dir_all(blog.path(".sitemend")).unwrap();
    blog.write("suggested.jsonl", export).run(&["import", "suggested.jsonl"]).exits(0);
}

/// Returns a swept blog on which `/one/` has two candidates, `/two/` has one, and `/three/` had better go.
pub(crate) fn blog_with_candidates() -> Blog {
    let blog = Blog::new();
    blog.post("tripods", "# Tripods\n\nThree legs are enough.\n").post("lenses", "# Lenses\n\nOne lens will do.\n");
    blog.post("a", A).post("b", B).configure_as_default("").sweep();
    let gone = json!({ "removal": "its text is nowhere now" });
    let (one, two) = (likely(&blog, &["/tripods/", "/lenses/"]), likely(&blog, &["/lenses/"]));
    suggest(&blog, &[("/one/", one), ("/two/", two), ("/three/", gone)]);
    blog
}

pub(crate) const A: &str = "It rained. Read [the guide](/one/) first. Then [this](/two/), and [that](/three/).\n";
pub(crate) const B: &str = "See [the guide](/one/).\n";
