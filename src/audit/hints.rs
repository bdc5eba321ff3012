//! Near matches for a missing page or fragment. They are hints for a person: nothing is repaired by one.

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;

use super::anchors::Anchors;

/// Comparisons for all of one audit's hints. Past it, only the cheap kinds are given.
const BUDGET: usize = 5_000_000;

pub struct Hints<'a> {
    /// The living addresses of the site, by their plainest spelling.
    by_spelling: FxHashMap<String, &'a str>,
    /// By last segment, or `None` where several share one.
    by_slug: FxHashMap<String, Option<&'a str>>,
    budget: usize,
}

impl<'a> Hints<'a> {
    pub fn new(living: impl Iterator<Item = &'a str>) -> Self {
        let mut hints = Self { by_spelling: FxHashMap::default(), by_slug: FxHashMap::default(), budget: BUDGET };
        for name in living.filter(|name| !name.contains('?')) {
            let plain = plain(name);
            hints.by_slug.entry(slug(&plain).into()).and_modify(|known| *known = None).or_insert(Some(name));
            hints.by_spelling.entry(plain).and_modify(|known| *known = name.min(known)).or_insert(name);
        }
        hints
    }

    /// The same address spelt otherwise, one with a slip in it, or the same page in another folder.
    pub fn page(&mut self, missing: &str) -> Option<&'a str> {
        let given = plain(missing.split('?').next()?);
        let respelt = self.by_spelling.get(&given).copied();
        let moved = || self.by_slug.get(slug(&given)).copied().flatten().filter(|_| slug(&given).len() > 4);
        respelt.or_else(|| {
            let affordable = self.budget.checked_sub(self.by_spelling.len()).map(|left| self.budget = left);
            let candidates = self.by_spelling.iter().map(|(plain, name)| (plain.as_str(), *name));
            affordable.and_then(|()| closest(&given, slug(&given).len(), candidates)).or_else(moved)
        })
    }

    pub fn fragment<'n>(&mut self, missing: &str, anchors: &'n Anchors) -> Option<&'n str> {
        self.budget = self.budget.checked_sub(anchors.names().count())?;
        let given = plain(missing);
        let names: Vec<(String, &str)> = anchors.names().map(|name| (plain(name), name)).collect();
        closest(&given, given.len(), names.iter().map(|(plain, name)| (plain.as_str(), *name)))
    }
}

/// Without the differences that people slip on most: case, separators, the ending.
fn plain(name: &str) -> String {
    let name = percent_decode_str(name).decode_utf8_lossy().to_lowercase().replace(['_', ' '], "-");
    let name = name.trim_end_matches(['/', '.', ',', ')', '-']);
    let name = [".html", ".htm", ".md", ".php"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    name.strip_suffix("/index").unwrap_or(name).into()
}

fn slug(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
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
        let mut hints = Hints::new(living.into_iter());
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
