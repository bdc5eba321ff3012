//! Finds the living address or anchor that a dead one was probably meant for.
//!
//! A near match is a candidate and never a proof, so nothing is repaired by one.

use percent_encoding::percent_decode_str;

/// How many comparisons one search may make in all. After that, it no longer looks for typos.
const MAX_COMPARISONS: usize = 5_000_000;
/// A hint differs from the dead address within a stretch of at most this many bytes.
const MAX_HINT_STRETCH: usize = 32;

/// How close a match must be. That depends on what a wrong one costs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatchTolerance {
    /// For a "did you mean" in a report, which should be right.
    Hint,
    /// For keeping a link from being removed. A wrong match only makes a person look, so more counts as near.
    RemovalGuard,
}

/// A search among the living addresses of one site. Each address is a path with its query.
pub struct NearMatchSearch<'a> {
    /// The addresses, sorted by the last segment of the normalized spelling.
    living: Vec<Spelling<'a>>,
    tolerance: MatchTolerance,
    comparisons_left: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Spelling<'a> {
    normalized: Box<str>,
    original: &'a str,
}

impl<'a> Spelling<'a> {
    fn of(original: &'a str) -> Self {
        Self { normalized: normalize(original).into(), original }
    }

    fn last_segment(&self) -> &str {
        self.normalized.rsplit('/').next().unwrap_or_default()
    }
}

impl<'a> NearMatchSearch<'a> {
    pub fn new(living: impl IntoIterator<Item = &'a str>, tolerance: MatchTolerance) -> Self {
        let is_candidate = |address: &&str| tolerance == MatchTolerance::RemovalGuard || !address.contains('?');
        let mut living: Vec<Spelling> = living.into_iter().filter(is_candidate).map(Spelling::of).collect();
        living.sort_unstable_by(|one, other| (one.last_segment(), one).cmp(&(other.last_segment(), other)));
        Self { living, tolerance, comparisons_left: MAX_COMPARISONS }
    }

    /// Finds the same address in another spelling, or else one with a typo, or else the same name in another folder.
    pub fn page(&mut self, dead: &str) -> Option<&'a str> {
        let dead = Spelling::of(match self.tolerance {
            MatchTolerance::Hint => dead.split('?').next()?,
            MatchTolerance::RemovalGuard => dead,
        });
        let name = dead.last_segment();
        let from_name = &self.living[self.living.partition_point(|page| page.last_segment() < name)..];
        let namesakes = &from_name[..from_name.partition_point(|page| page.last_segment() == name)];
        let respelt = namesakes.get(namesakes.partition_point(|page| page.normalized < dead.normalized));
        if let Some(page) = respelt.filter(|page| page.normalized == dead.normalized) {
            return Some(page.original);
        }
        if let Some(left) = self.comparisons_left.checked_sub(self.living.len()) {
            self.comparisons_left = left;
            if let Some(page) = self.tolerance.closest(&dead, name, &self.living) {
                return Some(page);
            }
        }
        let may_have_moved = match self.tolerance {
            MatchTolerance::Hint => namesakes.len() == 1 && name.len() > 4,
            MatchTolerance::RemovalGuard => name.len() >= 4 && name.contains(char::is_alphabetic),
        };
        if may_have_moved { namesakes.iter().map(|page| page.original).min() } else { None }
    }

    /// Finds the one of a page's `anchors` that a missing fragment is a typo for.
    pub fn fragment<'n>(&mut self, missing: &str, anchors: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
        let anchors: Vec<&str> = anchors.into_iter().collect();
        self.comparisons_left = self.comparisons_left.checked_sub(anchors.len())?;
        let anchors: Vec<Spelling> = anchors.into_iter().map(Spelling::of).collect();
        let missing = Spelling::of(missing);
        self.tolerance.closest(&missing, &missing.normalized, &anchors)
    }
}

impl MatchTolerance {
    /// Picks the candidate that is the fewest typos away. The length of `name` sets how many are allowed.
    fn closest<'n>(self, dead: &Spelling, name: &str, candidates: &[Spelling<'n>]) -> Option<&'n str> {
        let allowed = match (self, name.chars().count()) {
            (Self::Hint, _) => (name.len() / 4).min(2),
            (Self::RemovalGuard, 0..3) => 0,
            (Self::RemovalGuard, 3..8) => 1,
            (Self::RemovalGuard, _) => 2,
        };
        let ranked = candidates.iter().filter_map(|candidate| {
            Some((self.count_typos(&dead.normalized, &candidate.normalized, allowed)?, candidate.original))
        });
        ranked.min().map(|(_, original)| original)
    }

    /// Returns the edit distance, or `None` if it is more than `allowed`.
    fn count_typos(self, dead: &str, living: &str, allowed: usize) -> Option<usize> {
        let length_difference = dead.len().abs_diff(living.len());
        let is_comparable = match self {
            // Another number is another thing, so `part-3` is no hint for `part-4`.
            Self::Hint => length_difference <= allowed && digits(dead).eq(digits(living)),
            Self::RemovalGuard => length_difference <= allowed * char::MAX.len_utf8(),
        };
        if !is_comparable {
            return None;
        }
        let (dead, living) = differing_stretches(dead, living);
        if self == Self::Hint && dead.len() > MAX_HINT_STRETCH {
            return None;
        }
        Some(strsim::osa_distance(dead, living)).filter(|typos| *typos <= allowed)
    }
}

/// Drops the differences that people slip on: case, separators, the ending, and punctuation from the sentence around it.
fn normalize(address: &str) -> String {
    let address = percent_decode_str(address).decode_utf8_lossy().to_lowercase().replace(['_', ' '], "-");
    // Where the path is only `/`, the query is what names the page.
    let path = address.split('?').next().filter(|path| *path != "/").unwrap_or(&address);
    let path = path.trim_end_matches(['/', '.', ',', ';', ':', ')', '"', '\'', '-']);
    let path =
        [".html", ".htm", ".md", ".mdx", ".php"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
    path.strip_suffix("/index").unwrap_or(path).into()
}

fn digits(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(u8::is_ascii_digit)
}

/// Cuts off the beginning and the ending that both share. In addresses these are long, and slow to compare.
fn differing_stretches<'t>(one: &'t str, other: &'t str) -> (&'t str, &'t str) {
    fn shared_bytes(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let start = shared_bytes(one.chars().zip(other.chars()));
    let (one, other) = (&one[start..], &other[start..]);
    let end = shared_bytes(one.chars().rev().zip(other.chars().rev()));
    (&one[..one.len() - end], &other[..other.len() - end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_likely_slip_gets_a_hint() {
        let living = ["/about/", "/blog/tripod-guide", "/blog/part-3", "/a", "/en/setup", "/de/setup"];
        let mut search = NearMatchSearch::new(living, MatchTolerance::Hint);
        for (dead, hint) in [
            ("/About.html", Some("/about/")),
            ("/blog/tirpod-guide", Some("/blog/tripod-guide")),
            ("/2019/tripod-guide/", Some("/blog/tripod-guide")),
            ("/blog/part-4", None),
            ("/b", None),
            ("/docs/old/setup", None),
        ] {
            assert_eq!(search.page(dead), hint, "{dead}");
        }
        let anchors = ["getting-started", "index-1"];
        assert_eq!(search.fragment("Getting%20Started", anchors), Some("getting-started"));
        assert_eq!(search.fragment("index-2", anchors), None);
    }

    #[test]
    fn a_slip_guards_a_link_and_another_page_does_not() {
        let living = ["/", "/blog/", "/blog/tripod-guide/", "/about/", "/blog/a/", "/caf%C3%A9/"];
        let mut search = NearMatchSearch::new(living, MatchTolerance::RemovalGuard);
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
            assert_eq!(search.page(dead), near, "{dead}");
        }
    }

    #[test]
    fn what_is_too_unsure_for_a_hint_still_guards_a_link() {
        let living = ["/blog/part-3", "/en/setup", "/de/setup", "/?p=123"];
        for (dead, near) in [("/blog/part-4", "/blog/part-3"), ("/old/setup", "/de/setup"), ("/?p=124", "/?p=123")] {
            assert_eq!(NearMatchSearch::new(living, MatchTolerance::Hint).page(dead), None, "{dead}");
            assert_eq!(NearMatchSearch::new(living, MatchTolerance::RemovalGuard).page(dead), Some(near), "{dead}");
        }
    }
}
