//! Tells whether the stock REST API shows a post as it is stored.
//!
//! Since WordPress 6.8, `content.raw` has the blocks that plugins hook in, and every block's settings are written anew.
//! A save stores that, and marks each hook as ignored. No request turns either off, so no undo could restore such a post.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::client::WordPressClient;
use crate::StoreResult;

static DELIMITER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--\s+/?wp:.*?-->").unwrap());

/// Whether saving the `content.raw` of this post would change more than an edit to it does.
pub(super) async fn is_altered_by_api(client: &WordPressClient, route: &str, post: &Value) -> StoreResult<bool> {
    // The API does not give its version. This field came with 6.6.
    if post.get("class_list").is_none() || !DELIMITER.is_match(raw_content(post)) {
        return Ok(false);
    }
    let query = [("context", "edit"), ("per_page", "3"), ("_fields", "slug,date_gmt,content")];
    let response = client.get(&format!("{route}/revisions"), &query).await?;
    // A type of post may have no revisions, and a security plugin may hide them.
    let revisions: Vec<Value> =
        if matches!(response.status.as_u16(), 403 | 404) { Vec::new() } else { response.parse_at("")? };
    let is_autosave = |revision: &Value| revision["slug"].as_str().is_some_and(|slug| slug.contains("-autosave"));
    Ok(differs_from_stored(post, revisions.iter().find(|revision| !is_autosave(revision))))
}

fn raw_content(post: &Value) -> &str {
    post["content"]["raw"].as_str().unwrap_or_default()
}

/// The API shows a revision as it is stored. Where none is of the last save, the hooks' own traces must tell.
fn differs_from_stored(post: &Value, revision: Option<&Value>) -> bool {
    let shown = raw_content(post);
    if let Some(revision) = revision {
        let delimiters = |text| DELIMITER.find_iter(text).map(|found| found.as_str());
        if delimiters(shown).eq(delimiters(raw_content(revision))) {
            return false;
        }
        if revision["date_gmt"].as_str() >= post["modified_gmt"].as_str() {
            return true;
        }
    }
    shown.contains("\"ignoredHookedBlocks\"")
        || post["meta"].get("_wp_ignored_hooked_blocks").is_some()
        || has_block_joined_to_an_end(shown)
}

/// Before 7.0, a block hooked to the start or the end of a post leaves no mark. But no blank line parts it from the rest,
/// as the editor's would.
fn has_block_joined_to_an_end(content: &str) -> bool {
    let mut delimiters = DELIMITER.find_iter(content);
    let Some(first) = delimiters.next() else { return false };
    let last = delimiters.last().unwrap_or(first);
    let (after_first, before_last) = (&content[first.end()..], &content[..last.start()]);
    first.start() == 0
        && first.as_str().ends_with("/-->")
        && !after_first.is_empty()
        && !after_first.starts_with("\n\n")
        || last.end() == content.len()
            && last.as_str().ends_with("/-->")
            && !before_last.is_empty()
            && !before_last.ends_with("\n\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PLAIN: &str = "<!-- wp:heading -->\n<h2>Lisbon</h2>\n<!-- /wp:heading -->";
    const HOOKED: &str = "<!-- wp:heading {\"metadata\":{\"ignoredHookedBlocks\":[\"acme/share\"]}} -->\n\
                          <h2>Lisbon</h2>\n<!-- /wp:heading --><!-- wp:acme/share /-->\n";

    fn differs(shown: &str, revision: Option<(&str, &str)>) -> bool {
        let post = json!({ "content": { "raw": shown }, "modified_gmt": "2024-01-01T00:00:00" });
        let revision = revision
            .map(|(raw, year)| json!({ "content": { "raw": raw }, "date_gmt": format!("{year}-01-01T00:00:00") }));
        differs_from_stored(&post, revision.as_ref())
    }

    #[test]
    fn a_revision_tells_stored_hooks_from_inserted_ones() {
        assert!(differs(HOOKED, Some((PLAIN, "2024"))));
        assert!(!differs(HOOKED, Some((HOOKED, "2023"))));
        assert!(differs(PLAIN, Some((&PLAIN.replace("wp:heading", "wp:core/heading"), "2024"))));
        assert!(!differs(PLAIN, Some((&PLAIN.replace("Lisbon", "Porto"), "2024"))));
    }

    #[test]
    fn without_a_current_revision_any_trace_of_a_hook_counts() {
        let share = "<!-- wp:acme/share /-->";
        for revision in [None, Some(("An early draft.", "2023"))] {
            for shown in
                [HOOKED.into(), format!("{PLAIN}{share}"), format!("{share}{PLAIN}"), format!("Text.\n{share}")]
            {
                assert!(differs(&shown, revision), "{shown}");
            }
            for shown in [PLAIN.into(), share.into(), format!("{share}\n\n{PLAIN}\n\n{share}")] {
                assert!(!differs(&shown, revision), "{shown}");
            }
        }
    }
}
