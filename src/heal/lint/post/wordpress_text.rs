//! What looks like a defect in a stored post, and is none once WordPress has published it.

use regex::{Captures, regex};
use url::Url;

use crate::addresses::same_page;

/// Blanks the listings that a shortcode shows as they are written. Every other byte keeps its offset.
pub(super) fn without_listings(text: &str) -> String {
    let listing = regex!(r"(?s)\[code[\s\]].*?\[/code\]|\[sourcecode[\s\]].*?\[/sourcecode\]");
    listing.replace_all(text, |found: &Captures| " ".repeat(found[0].len())).into_owned()
}

/// Whether a shortcode or a plugin's tag completes the address when the page is served.
pub(super) fn has_placeholder(written: &str) -> bool {
    regex!(r"(?:^|[/=?&])\[[A-Za-z]|\{[^}]*\}|%%|^\[").is_match(written)
}

/// Whether the address begins to answer when the post does, as its second page or its feed.
pub(super) fn is_part_of_post(target: &Url, post: &Url) -> bool {
    if post.query().is_some() {
        let has_pair = |pair| target.query_pairs().any(|other| other == pair);
        return same_page(target.path(), post.path()) && post.query_pairs().all(has_pair);
    }
    let ending = regex!(r"/(?:\d+|feed(?:/\w+)?|embed|amp|comment-page-\d+)/?$");
    let is_front_page = post.path() == "/";
    !is_front_page
        && [target.path(), &*ending.replace(target.path(), "")].iter().any(|path| same_page(path, post.path()))
}
