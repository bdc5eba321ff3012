//! Near matches for a missing page or fragment. They are hints for a person: nothing is repaired by one.

use sitemend_page::address_spelling::{last_segment, normalize};
use sitemend_crawl::link_graph::anchors::Anchors;

/// Comparisons for all of one audit's hints. Past it, only the cheap kinds are given.
const BUDGET: usize = 5_000_000;

pub struct NearMatches<'a> {
    /// The living addresses of the site after their plainest spelling, sorted by its last segment.
    living: Vec<(Box<str>, &'a str)>,
    budget: usize,
}

impl<'a> NearMatches<'a> {
    pub fn new(living: impl Iterator<Item = &'a str>) -> Self {
        let mut living: Vec<(Box<str>, &str)> =
            living.filter(|name| !name.contains('?')).map(|name| (normalize(name).into(), name)).collect();
        living.sort_unstable_by(|one, other| (last_segment(&one.0), one).cmp(&(last_segment(&other.0), other)));
        Self { living, budget: BUDGET }
    }

    /// The same address spelt otherwise, one with a slip in it, or the same page in another folder.
    pub fn page(&mut self, missing: &str) -> Option<&'a str> {
        let given = normalize(missing.split('?').next()?);
        let slug = last_segment(&given);
        let from = &self.living[self.living.partition_point(|(plain, _)| last_segment(plain) < slug)..];
        let alike = &from[..from.partition_point(|(plain, _)| last_segment(plain) == slug)];
        let respelt = alike.get(alike.partition_point(|(plain, _)| **plain < *given));
        let respelt = respelt.filter(|(plain, _)| **plain == *given).map(|(_, name)| *name);
        let moved = (alike.len() == 1 && slug.len() > 4).then(|| alike[0].1);
        respelt.or_else(|| {
            let affordable = self.budget.checked_sub(self.living.len()).map(|left| self.budget = left);
            let candidates = self.living.iter().map(|(plain, name)| (&**plain, *name));
            affordable.and_then(|()| closest(&given, slug.len(), candidates)).or(moved)
        })
    }

    pub fn fragment<'n>(&mut self, missing: &str, anchors: &'n Anchors) -> Option<&'n str> {
        self.budget = self.budget.checked_sub(anchors.names().count())?;
        let given = normalize(missing);
        let names: Vec<(String, &str)> = anchors.names().map(|name| (normalize(name), name)).collect();
        closest(&given, given.len(), names.iter().map(|(plain, name)| (plain.as_str(), *name)))
    }
}

/// Another number is another thing, so `part-3` is no hint for `part-4`.
fn closest<'c, 'n>(
    given: &str,
    length: usize,
    candidates: impl Iterator<Item = (&'c str, &'n str)>,
) -> Option<&'n str> {
    let allowed = (length / 4).min(2);
    fn digits(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(u8::is_ascii_digit)
    }
    candidates
        .filter(|(plain, _)| plain.len().abs_diff(given.len()) <= allowed && digits(plain).eq(digits(given)))
        .map(|(plain, name)| (distance(given, plain), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, name)| name)
}

/// Addresses share long beginnings and endings, which cost nothing to skip.
fn distance(one: &str, other: &str) -> usize {
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = common(&mut one.chars().zip(other.chars()));
    let (one, other) = (&one[start..], &other[start..]);
    let end = common(&mut one.chars().rev().zip(other.chars().rev()));
    let (one, other) = (&one[..one.len() - end], &other[..other.len() - end]);
    if one.len() > 32 { usize::MAX } else { strsim::osa_distance(one, other) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_likely_slip_gets_a_hint() {
        let living = ["/about/", "/blog/tripod-guide", "/blog/part-3", "/a", "/en/setup", "/de/setup"];
        let mut hints = NearMatches::new(living.into_iter());
        for (missing, hint) in [
            ("/About.html", Some("/about/")),
            ("/blog/tirpod-guide", Some("/blog/tripod-guide")),
            ("/2019/tripod-guide/", Some("/blog/tripod-guide")),
            ("/blog/part-4", None),
            ("/b", None),
            ("/docs/old/setup", None),
        ] {
            assert_eq!(hints.page(missing), hint, "{missing}");
        }
        let anchors = ["getting-started", "index-1"].into_iter().collect();
        assert_eq!(hints.fragment("Getting%20Started", &anchors), Some("getting-started"));
        assert_eq!(hints.fragment("index-2", &anchors), None);
    }
}
