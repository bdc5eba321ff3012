//! Recognises what may be WordPress's guess. It sends an unknown address to any post whose slug starts the same way.

use url::Url;

use super::lower_segments;

/// These segments follow a slug, and name a view of the same post.
const VIEWS: &[&str] = &["amp", "embed", "feed", "page", "trackback"];

/// Whether a guess could have led from one address to the other. Any other redirect comes from a record or a rule.
pub(super) fn may_be_guess(from: &Url, to: &Url) -> bool {
    let (old, new) = (plain_segments(from), plain_segments(to));
    let (Some((old_slug, old_folder)), Some((new_slug, new_folder))) = (split_slug(&old), split_slug(&new)) else {
        return false;
    };
    if old_slug == new_slug {
        // Pages under different parents may share a slug. Posts, whose addresses have dates, may not.
        let is_year = |segment: &String| segment.parse().is_ok_and(|year: u16| (1990..2100).contains(&year));
        return old_folder != new_folder && !old_folder.iter().chain(new_folder).any(is_year);
    }
    // What looks like a view may be the start of a slug.
    new_slug.starts_with(old_slug.as_str()) || old.last().is_some_and(|last| new_slug.starts_with(last.as_str()))
}

/// Returns the segments without what WordPress drops when it compares slugs.
fn plain_segments(address: &Url) -> Vec<String> {
    let plain = |segment: String| {
        let stem = [".html", ".htm", ".php"].iter().find_map(|ending| segment.strip_suffix(ending)).unwrap_or(&segment);
        stem.replace(|c: char| !c.is_alphanumeric(), "")
    };
    lower_segments(address).into_iter().map(plain).filter(|segment| !matches!(&**segment, "" | "index")).collect()
}

/// Returns the segment that names the post, and those before it.
fn split_slug(segments: &[String]) -> Option<(&String, &[String])> {
    let is_view = |segment: &str| {
        VIEWS.contains(&segment) || segment.trim_start_matches("commentpage").bytes().all(|byte| byte.is_ascii_digit())
    };
    let slug = segments.iter().rposition(|segment| !is_view(segment)).or(segments.len().checked_sub(1))?;
    segments[..=slug].split_last()
}
