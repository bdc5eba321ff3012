//! Words a write for the store's history, such as a commit's message: what changed, and on what evidence. No I/O.
//!
//! It lists up to 50 edits. Where the site's text would give a code host an order, as `@name`, `fixes #12` and
//! `[skip ci]` do, one character is written as an escape such as `\u{40}`.

use std::collections::BTreeSet;

use regex::{Captures, regex};
use sitemend_base::wording::{count, printable, short_address, shorten};
use sitemend_ledger::WritePurpose;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, count_by_kind};
use url::Url;

const MAX_LISTED: usize = 50;
const MAX_QUOTE_CHARACTERS: usize = 200;

/// `edits` are those of the repair, also where this write takes that back.
pub(super) fn describe(purpose: WritePurpose, title: &str, edits: &[EditSummary], site: &Url) -> String {
    let (title, counted) = (as_text(title), count_by_kind(edits));
    let mut message = match purpose {
        WritePurpose::Repair => format!("Repair {title}\n\n{counted}:\n"),
        WritePurpose::Rollback(id) => {
            format!("Roll back {title}\n\nChange {id} failed its checks. It had {counted}:\n")
        }
        WritePurpose::Undo(id) => format!("Undo {title}\n\nA person took change {id} back. It had {counted}:\n"),
    };
    let mut seen = BTreeSet::new();
    let items: Vec<_> = edits.iter().map(|edit| item(edit, site)).filter(|item| seen.insert(item.clone())).collect();
    message.extend(items.iter().take(MAX_LISTED).map(String::as_str));
    if items.len() > MAX_LISTED {
        message.push_str(&format!("\n- and {}", count(items.len() - MAX_LISTED, "other edit")));
    }
    message
}

fn item(edit: &EditSummary, site: &Url) -> String {
    let [old, new] =
        [&edit.old, &edit.new].map(|text| as_text(short_address(text.as_deref().unwrap_or_default(), site.as_str())));
    let what = match edit.kind {
        EditKind::LinkRepointed | EditKind::RedirectAdded => format!("{old} -> {new}"),
        EditKind::LinkRewritten => format!("{old} is now written as {new}"),
        EditKind::LinkRemoved => format!("removed the link to {old}"),
        EditKind::LinkAdded => format!("added a link to {new}"),
        EditKind::TextRepaired => format!("\"{old}\" -> \"{new}\""),
        EditKind::FileEdited => format!("edited {old}"),
    };
    let evidence = edit.evidence.as_deref().map(|why| format!("\n  evidence: {}", as_text(why)));
    format!("\n- {what}{}", evidence.unwrap_or_default())
}

/// Escapes what a code host would act on in a message: a mention, an issue's number, and an order such as `[skip ci]`.
fn as_text(text: &str) -> String {
    let text = printable(text);
    let acting = regex!(
        r"(?i)(?:^|[^\w/])@\w|(?:^|[^/])#[0-9]+\b|\bGH-[0-9]|[\[*]\W*(?:skip|no|ci|actions)[ _-]|(?:clos|fix|resolv)\w*:? +http"
    );
    let escape = |found: &Captures| {
        let is_mark = |c: char| "@#-[* ".contains(c);
        let first = found[0].find(['@', '#']).or_else(|| found[0].find(is_mark)).unwrap_or_default();
        let (before, rest) = found[0].split_at(first);
        format!("{before}{}{}", rest[..1].escape_unicode(), &rest[1..])
    };
    acting.replace_all(&shorten(&text, MAX_QUOTE_CHARACTERS), escape).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_lists_each_edit_once_with_its_evidence() {
        let address = |path: &str| Some(format!("https://example.com{path}"));
        let moved = EditSummary::new(EditKind::LinkRepointed, address("/old/"), address("/new/#a"));
        let moved = EditSummary { evidence: Some("renamed in commit 1a2b3c".into()), ..moved };
        let site = "https://example.com/".parse().unwrap();
        assert_eq!(
            describe(WritePurpose::Repair, "dead-link: /a/", &[moved.clone(), moved], &site),
            "Repair dead-link: /a/\n\n2 links repointed:\n\n- /old/ -> /new/#a\n  evidence: renamed in commit 1a2b3c"
        );
    }

    #[test]
    fn a_sites_text_gives_a_code_host_no_order() {
        for (text, expected) in [
            ("a\n\nCo-authored-by: b", "a  Co-authored-by: b"),
            ("fixes #12 for @ann [skip ci]", r"fixes \u{23}12 for \u{40}ann \u{5b}skip ci]"),
            ("closes https://example.com/1", r"closes\u{20}https://example.com/1"),
            ("[redirects] names /@ann/#12 and a@example.com", "[redirects] names /@ann/#12 and a@example.com"),
        ] {
            assert_eq!(as_text(text), expected);
        }
    }
}
