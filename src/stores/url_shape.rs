//! What the shape of an address says about the thing that it names.

use percent_encoding::percent_decode_str;
use url::Url;

/// Returns the decoded segments of an address's path.
pub(crate) fn segments_of(address: &Url) -> Vec<String> {
    let segments = address.path().split('/').filter(|segment| !segment.is_empty());
    segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

/// Whether the address ends like a file's name, such as `report.pdf`, and not like a page's.
pub(crate) fn names_a_file(address: &Url) -> bool {
    let name = segments_of(address).pop().unwrap_or_default().to_lowercase();
    let Some((_, ending)) = name.rsplit_once('.') else { return false };
    let is_ending = ending.len() <= 10 && ending.chars().all(|c| c.is_ascii_alphanumeric());
    is_ending && ending.contains(|c: char| c.is_ascii_alphabetic()) && !matches!(ending, "html" | "htm")
}

/// Whether a generator or a CMS adds this segment to a page's address for another part or view of it.
pub(crate) fn is_view_segment(segment: &str) -> bool {
    let number = segment.trim_start_matches("comment-page-").trim_end_matches(".html");
    matches!(segment, "amp" | "feed" | "rss" | "embed" | "page" | "index.html" | "index.php")
        || !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// Lists the segments that may name the address's page: the last, and those before it for as long as they follow a
/// view.
pub(crate) fn naming_segments(address: &Url) -> Vec<String> {
    const MOST: usize = 4;
    let mut names = Vec::new();
    for segment in segments_of(address).into_iter().rev().take(MOST) {
        let is_view = is_view_segment(&segment);
        names.push(segment);
        if !is_view {
            break;
        }
    }
    names
}

/// Whether the address is that of a tag, a category or an author, whose page may be named like a post.
pub(crate) fn is_listing(address: &Url) -> bool {
    const KINDS: [&str; 6] = ["tag", "tags", "category", "categories", "author", "authors"];
    let parent = segments_of(address).into_iter().nth_back(naming_segments(address).len());
    parent.is_some_and(|parent| KINDS.contains(&&*parent.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("https://example.com").unwrap().join(path).unwrap()
    }

    #[test]
    fn a_file_is_told_from_a_page_by_its_ending() {
        for path in ["/a/report.PDF", "/a.tar.gz", "/intro.md", "/a.7z"] {
            assert!(names_a_file(&url(path)), "{path}");
        }
        for path in ["/", "/a/", "/a.html", "/release-1.2/", "/v1.2/notes"] {
            assert!(!names_a_file(&url(path)), "{path}");
        }
    }

    #[test]
    fn a_number_may_be_the_pages_name_or_a_part_of_it() {
        assert_eq!(naming_segments(&url("/blog/365/")), ["365", "blog"]);
        assert_eq!(naming_segments(&url("/blog/a/page/2/")), ["2", "page", "a"]);
        assert_eq!(naming_segments(&url("/blog/a/")), ["a"]);
        assert!(is_listing(&url("/tags/a/page/2/")) && !is_listing(&url("/blog/tags/")));
    }
}
