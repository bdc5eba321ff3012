//! The names on a page that a fragment can refer to, packed for keeping a million pages' worth.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use sitemend_page::Page;

/// The sorted names, stored end to end.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Anchors {
    names: Box<str>,
    ends: Box<[u32]>,
}

impl Anchors {
    pub fn of(page: &Page) -> Self {
        page.anchors().collect()
    }

    /// Whether a list that came from the cache or a worker points past no end.
    pub fn is_consistent(&self) -> bool {
        self.ends.is_sorted() && self.ends.iter().all(|&end| self.names.is_char_boundary(end as usize))
    }

    fn name(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.names[start as usize..self.ends[index] as usize]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|index| self.name(index))
    }

    fn contains(&self, name: &str) -> bool {
        let (mut low, mut high) = (0, self.ends.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.name(middle).cmp(name) {
                std::cmp::Ordering::Equal => return true,
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        false
    }

    /// Whether the fragment names an anchor, as written or decoded, as a browser tries it. A text directive may follow.
    pub fn resolves(&self, fragment: &str) -> bool {
        let fragment = without_directive(fragment);
        self.contains(fragment)
            || self.contains(&element_name(fragment))
            || first_line_of_range(fragment).is_some_and(|line| self.contains(line))
    }
}

impl<'a> FromIterator<&'a str> for Anchors {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut names: Vec<&str> = names.into_iter().collect();
        names.sort_unstable();
        names.dedup();
        let ends = names.iter().scan(0, |end, name| {
            *end += name.len() as u32;
            Some(*end)
        });
        Self { ends: ends.collect(), names: names.concat().into() }
    }
}

/// Source listings name each line, and a script shows a range of them: `10-20`, `L10-L20`.
fn first_line_of_range(fragment: &str) -> Option<&str> {
    let is_line = |name: &str| name.strip_prefix('L').unwrap_or(name).parse::<u32>().is_ok();
    fragment.split_once('-').filter(|(first, last)| is_line(first) && is_line(last)).map(|(first, _)| first)
}

/// Returns the id that a fragment names: decoded, and without a text directive.
pub fn element_name(fragment: &str) -> Cow<'_, str> {
    percent_decode_str(without_directive(fragment)).decode_utf8_lossy()
}

fn without_directive(fragment: &str) -> &str {
    if fragment.contains('~') { fragment.split(":~:").next().unwrap_or(fragment) } else { fragment }
}

/// Whether a fragment promises an element. The rest mean the top, or are a script's route, state or no-op.
pub fn names_an_element(fragment: &str) -> bool {
    let fragment = without_directive(fragment);
    !(matches!(fragment, "" | "0" | "_" | "#" | "?" | ";" | ".")
        || fragment.eq_ignore_ascii_case("top")
        || fragment.starts_with(['/', '!', '?'])
        || fragment.starts_with("elementor-action")
        || fragment.contains('=') && !fragment.contains('%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_lines_needs_its_first_line() {
        let anchors: Anchors = ["10", "L7", "step"].into_iter().collect();
        assert_eq!(
            ["10-20", "L7-L9", "11-20", "step-2"].map(|range| anchors.resolves(range)),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_name_is_found_raw_or_decoded_but_not_in_another_case() {
        let anchors: Anchors = ["b", "caf\u{e9}", "50%25", "b", "Intro", ""].into_iter().collect();
        for fragment in ["b", "caf%C3%A9", "50%25", "Intro:~:text=a"] {
            assert!(anchors.resolves(fragment), "{fragment}");
        }
        for fragment in ["intro", "c", "bcaf"] {
            assert!(!anchors.resolves(fragment), "{fragment}");
        }
    }
}
