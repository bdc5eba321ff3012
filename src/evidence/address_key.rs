//! Reduces an address to what is the same in all its spellings, and takes it apart.

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

const PAGE_ENDINGS: [&str; 10] = ["html", "htm", "xhtml", "shtml", "md", "mdx", "php", "asp", "aspx", "jsp"];
const FOLDER_PAGES: [&str; 3] = ["index", "_index", "readme"];

/// Splits a name into its path and its query.
pub(crate) fn split_query(name: &str) -> (&str, Option<&str>) {
    name.split_once('?').map_or((name, None), |(path, query)| (path, Some(query)))
}

/// Returns the path's segments as they are written, without a page's ending or a last `index`.
pub(crate) fn segments(name: &str) -> Vec<&str> {
    let mut segments: Vec<&str> = split_query(name).0.split('/').filter(|segment| !segment.is_empty()).collect();
    if let Some(last) = segments.last_mut()
        && let Some((stem, ending)) = last.rsplit_once('.')
        && PAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
    {
        *last = stem;
    }
    // With a slash after it, `index` is a page of its own.
    let is_folder = split_query(name).0.ends_with('/');
    segments.pop_if(|last| !is_folder && FOLDER_PAGES.iter().any(|known| last.eq_ignore_ascii_case(known)));
    segments
}

/// Returns a key that two names share if they differ only in case, separators, ending or escapes.
pub(crate) fn address_key(name: &str) -> String {
    let mut key = path_key(&segments(name));
    if let (_, Some(query)) = split_query(name) {
        key.extend(["?", query]);
    }
    key
}

pub(crate) fn path_key(segments: &[&str]) -> String {
    segments.iter().flat_map(|segment| ["/".into(), segment_key(segment)]).collect()
}

/// Returns a key that two pages' names share if their words are the same, though a slash may stand for a full stop or
/// a hyphen: `/strings.count` and `/strings/count`.
pub(crate) fn words_key(name: &str) -> String {
    let path = decoded(&segments(name).join("/")).to_lowercase();
    path.split(['/', '.', '-', '_', ' ']).filter(|word| !word.is_empty()).flat_map(|word| ["/", word]).collect()
}

/// Drops case and separators. One between two digits stays, as `1-2` is not `12`.
pub(crate) fn segment_key(segment: &str) -> String {
    let (mut key, mut was_separated) = (String::with_capacity(segment.len()), false);
    for letter in decoded(segment).chars().flat_map(char::to_lowercase) {
        if matches!(letter, '-' | '_' | ' ') {
            was_separated = true;
            continue;
        }
        if std::mem::take(&mut was_separated) && letter.is_ascii_digit() && key.ends_with(|c: char| c.is_ascii_digit())
        {
            key.push('-');
        }
        key.push(letter);
    }
    match key.strip_suffix(".jpeg") {
        Some(stem) => format!("{stem}.jpg"),
        None => key,
    }
}

/// Takes the escapes out, also those that were escaped again.
pub(crate) fn decoded(text: &str) -> std::borrow::Cow<'_, str> {
    if text.is_ascii() && !text.contains('%') {
        return text.into();
    }
    let once = percent_decode_str(text).decode_utf8_lossy();
    percent_decode_str(&once).decode_utf8_lossy().nfc().collect::<String>().into()
}

/// Returns the key of the name's last segment. It is empty for the front page.
pub(crate) fn last_segment_key(name: &str) -> String {
    segments(name).last().map(|last| segment_key(last)).unwrap_or_default()
}

/// Returns only the text's letters and digits, in lower case.
pub(crate) fn letters_of(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether the name ends as an image, a download or the like does.
pub(crate) fn names_a_file(name: &str) -> bool {
    let ending =
        split_query(name).0.rsplit('/').next().and_then(|last| last.rsplit_once('.')).map(|(_, ending)| ending);
    ending.is_some_and(|ending| {
        !PAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)) && !mime_guess::from_ext(ending).is_empty()
    })
}

/// Whether both have numbers, and not the same. Another number is another thing: `part-3` is not `part-4`.
pub(crate) fn numbers_differ(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| text.chars().filter(char::is_ascii_digit).collect::<String>());
    one != other && !one.is_empty() && !other.is_empty()
}

/// Whether two names are in folders with other numbers, such as those of two years or two versions.
pub(crate) fn folder_numbers_differ(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(segments);
    let [one, other] = [&one, &other].map(|segments| &segments[..segments.len().saturating_sub(1)]);
    let only_in = |ours: &[&str], theirs: &[&str]| -> String {
        ours.iter().filter(|folder| !theirs.contains(folder)).map(|folder| decoded(folder)).collect()
    };
    numbers_differ(&only_in(one, other), &only_in(other, one))
}

/// Counts the last segments that two paths share.
pub(crate) fn shared_tail(one: &[&str], other: &[&str]) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| segment_key(one) == segment_key(other)).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_address_share_a_key_and_other_addresses_do_not() {
        for (one, other) in [
            ("/Blog/Tripod_Guide.html", "/blog/tripod-guide/"),
            ("/blog//tripod%2520guide/index.php", "/blog/tripodguide"),
            ("/cafe%CC%81/README.md", "/caf%C3%A9/"),
            ("/a/Photo.JPEG", "/a/photo.jpg"),
            ("/v1_2/", "/v1-2/"),
        ] {
            assert_eq!(address_key(one), address_key(other), "{one}");
        }
        for (one, other) in [
            ("/v1-2", "/v12"),
            ("/a/b", "/ab"),
            ("/a.pdf", "/a"),
            ("/?p=1", "/?p=2"),
            ("/c++", "/c"),
            ("/a/index/", "/a/"),
        ] {
            assert_ne!(address_key(one), address_key(other), "{one}");
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(256))]
        #[test]
        fn case_and_separators_never_change_a_key(path in "(/[a-z]{1,4}(-[a-z]{1,4}){0,2}){1,4}", ending in "(/|\\.html|/index\\.htm)?") {
            let respelt = path.to_uppercase().replace('-', "%20") + &ending;
            prop_assert_eq!(address_key(&respelt), address_key(&path));
        }
    }
}
