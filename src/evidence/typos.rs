//! Finds the name that another is a typo for. That is never proof, so nothing is repaired by it.

use crate::address_key::{address_key, last_segment_key, names_a_file, split_query};

/// Picks the one of the `(spelling, name)` pairs that `given` is a typo for. Another number is no typo.
pub(crate) fn nearest<'s, 'n>(given: &str, candidates: impl Iterator<Item = (&'s str, &'n str)>) -> Option<&'n str> {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).collect::<Vec<u8>>();
    // A file's ending does not make its name longer.
    let stem = given.rsplit_once('.').filter(|_| names_a_file(given)).map_or(given, |(stem, _)| stem);
    let (given, allowed) = (given.to_lowercase(), (stem.chars().count() / 4).min(2));
    let ranked = candidates.filter_map(|(spelling, name)| {
        let typos = count_typos(&given, &spelling.to_lowercase(), allowed)?;
        (digits(&given) == digits(spelling)).then_some((typos, name))
    });
    ranked.min().map(|(_, name)| name)
}

/// Finds a living address that is so near a dead one that its link must not be removed. A wrong match only makes a
/// person look, so more counts as near than for a candidate.
pub fn too_near_to_remove<'n>(dead: &str, living: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    // Where the path is only `/`, the query is what names the page.
    let key_of = |name: &str| match split_query(name) {
        ("/", Some(_)) => name.to_owned(),
        (path, _) => address_key(path.trim_end_matches(['/', '.', ',', ';', ':', ')', '"', '\''])),
    };
    let key = key_of(dead);
    let name = last_segment_key(&key);
    let allowed = match key.rsplit('/').next().unwrap_or_default().chars().count() {
        0..3 => 0,
        3..7 => 1,
        _ => 2,
    };
    let is_telling = name.len() >= 4 && name.contains(char::is_alphabetic);
    let ranked = living.filter_map(|other| {
        let other_key = key_of(other);
        let is_namesake = || (is_telling && last_segment_key(&other_key) == name).then_some(usize::MAX);
        Some((count_typos(&key, &other_key, allowed).or_else(is_namesake)?, other))
    });
    ranked.min().map(|(_, other)| other)
}

/// Returns the edit distance, or `None` if it is more than `allowed`.
fn count_typos(one: &str, other: &str, allowed: usize) -> Option<usize> {
    /// The stretch in which the two differ may be this long. Comparing takes the square of that.
    const MAX_STRETCH_BYTES: usize = 200;
    if one.len().abs_diff(other.len()) > allowed * char::MAX.len_utf8() {
        return None;
    }
    let (start, end) = sitemend_page::edit::common_affixes(one, other);
    let [one, other] = [one, other].map(|text| &text[start..text.len() - end]);
    (one.len() <= MAX_STRETCH_BYTES).then(|| strsim::osa_distance(one, other)).filter(|typos| *typos <= allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_guards_a_link_and_another_page_does_not() {
        let living = ["/", "/blog/", "/blog/tripod-guide/", "/about/", "/blog/a/", "/caf%C3%A9/"];
        for (dead, near) in [
            ("/blog/tirpod-guide/", Some("/blog/tripod-guide/")),
            ("/blog/Tripod_Guide.html", Some("/blog/tripod-guide/")),
            ("/posts/2019/tripod-guide", Some("/blog/tripod-guide/")),
            ("/blgo/tripod-guide/).", Some("/blog/tripod-guide/")),
            ("/abuot", Some("/about/")),
            ("/about/index.html?x=1", Some("/about/")),
            ("/cafe/", Some("/caf%C3%A9/")),
            ("/blog/gone/", None),
            ("/blog/b/", None),
            ("/blog/lens-guide/", None),
            ("/?p=12", None),
        ] {
            assert_eq!(too_near_to_remove(dead, living.into_iter()), near, "{dead}");
        }
    }

    #[test]
    fn what_is_too_unsure_for_a_hint_still_guards_a_link() {
        let living = ["/blog/part-3", "/en/setup", "/de/setup", "/?p=123"];
        for (dead, near) in [("/blog/part-4", "/blog/part-3"), ("/old/setup", "/de/setup"), ("/?p=124", "/?p=123")] {
            assert_eq!(too_near_to_remove(dead, living.into_iter()), Some(near), "{dead}");
        }
        assert_eq!(nearest("part-4", [("part-3", "/blog/part-3")].into_iter()), None);
    }
}
