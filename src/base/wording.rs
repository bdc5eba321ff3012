//! Helpers for text that people read.

use std::borrow::Cow;

/// Returns the name that `given` is most likely a typo for, if any is close.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "-");
    let given = plain(given);
    let allowed = (given.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(given.len()) <= allowed * 4)
        .map(|candidate| (strsim::osa_distance(&given, &plain(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Formats a number with its noun: "1 page", "2 pages", "1,204 pages".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number as u64), if number == 1 { "" } else { "s" })
}

/// Cuts the text to `most` characters, and adds an ellipsis if some were cut.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Returns one of the site's own addresses as a path, and any other in full.
pub fn short_address<'a>(address: &'a str, site: &str) -> &'a str {
    let origin = site.match_indices('/').nth(2).map_or(site, |(end, _)| &site[..end]);
    address.strip_prefix(origin).filter(|path| !origin.is_empty() && path.starts_with('/')).unwrap_or(address)
}

/// Makes a site's text safe for one line of a terminal: nothing in it can move the cursor or reorder the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let shown = text.chars().map(|c| match c {
        '\n' | '\r' | '\t' => " ".into(),
        c if acts(c) => c.escape_unicode().to_string(),
        c => c.to_string(),
    });
    shown.collect::<String>().into()
}

/// Applies [`printable`] to each line.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("max_pages", ["rate", "max-pages"]), Some("max-pages"));
        assert_eq!(nearest("colour", ["rate", "max-pages"]), None);
    }

    #[test]
    fn escapes_and_direction_overrides_are_shown_not_sent() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}b\nc\u{9d}"), "a\\u{1b}[2J\\u{202e}b c\\u{9d}");
    }
}
