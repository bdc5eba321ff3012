//! A bug's reason has a paragraph for each obstacle, which starts with the occurrences that it holds up. This writes
//! such a reason, and takes it apart again for a list by cause.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sitemend_base::wording::{short_address, shorten};
use sitemend_ledger::{Bug, OccurrenceSummary};

/// A paragraph names so many occurrences, and a reason has so many paragraphs.
const MAX_NAMED: usize = 8;

fn name_of(bug: &Bug, key: &str, site: &str) -> String {
    match bug.occurrence(key).is_some_and(|tracked| tracked.target.is_some()) {
        true => shorten(short_address(key, site), 200).into_owned(),
        false => format!("\"{}\"", shorten(key, 60)),
    }
}

/// Joins the obstacles, each of which comes with the key of its occurrence.
pub(crate) fn describe<'k>(bug: &Bug, site: &str, obstacles: impl Iterator<Item = (&'k str, String)>) -> String {
    let mut by_obstacle = BTreeMap::<String, Vec<String>>::new();
    for (key, obstacle) in obstacles {
        let (names, name) = (by_obstacle.entry(obstacle).or_default(), name_of(bug, key, site));
        if names.last() != Some(&name) {
            names.push(name);
        }
    }
    let more = |count: usize| (count > MAX_NAMED).then(|| format!("and {} more", count - MAX_NAMED));
    let line = |(why, names): (&String, &Vec<String>)| {
        let names: Vec<String> = names.iter().take(MAX_NAMED).cloned().chain(more(names.len())).collect();
        format!("{}: {why}", names.join(", "))
    };
    by_obstacle.iter().take(MAX_NAMED).map(line).chain(more(by_obstacle.len())).collect::<Vec<_>>().join("\n")
}

/// The parts of a bug's reason, by the cause that each is about.
#[derive(Default)]
pub struct ReasonsByCause<'b> {
    named: FxHashMap<String, Vec<&'b str>>,
    /// What is said of the whole bug.
    general: Option<&'b str>,
}

impl<'b> ReasonsByCause<'b> {
    pub fn of(bug: &'b Bug, site: &str) -> Self {
        let (mut reasons, Some(reason)) = (Self::default(), &bug.reason) else { return Self::default() };
        let causes = Vec::from_iter(
            bug.present_occurrences().filter(|tracked| reason.contains(start_of(&tracked.key, site))).map(|tracked| {
                (name_of(bug, &tracked.key, site), OccurrenceSummary::of(&bug.rule, tracked, site).cause)
            }),
        );
        for paragraph in paragraphs(reason) {
            let (named, why) = split_names(paragraph, &causes);
            for cause in named {
                let known = reasons.named.entry(cause.into()).or_default();
                if !known.contains(&why) {
                    known.push(why);
                }
            }
        }
        reasons.general = reasons.named.is_empty().then_some(reason);
        reasons
    }

    pub fn about(&self, cause: &str) -> &[&'b str] {
        self.named.get(cause).map_or(self.general.as_slice(), Vec::as_slice)
    }
}

/// Returns a part of the key that its name has too, to rule most occurrences out at little cost.
fn start_of<'k>(key: &'k str, site: &str) -> &'k str {
    let short = short_address(key, site);
    &short[..short.floor_char_boundary(40)]
}

/// Returns the causes that a paragraph starts with, and the rest of it. `causes` has each occurrence's name and cause.
fn split_names<'c, 'p>(paragraph: &'p str, causes: &'c [(String, String)]) -> (Vec<&'c str>, &'p str) {
    let (mut named, mut rest) = (Vec::new(), paragraph);
    loop {
        let starts_rest = |(name, cause): &'c (String, String)| {
            let after = rest.strip_prefix(name.as_str())?;
            (after.starts_with(", ") || after.starts_with(": ")).then_some((cause.as_str(), after))
        };
        let Some((cause, after)) = causes.iter().find_map(starts_rest) else {
            // All that can follow a name here is "and 3 more".
            return (named, rest.split_once(": ").map_or(rest, |(_, why)| why));
        };
        named.push(cause);
        rest = &after[2..];
        if after.starts_with(':') {
            return (named, rest);
        }
    }
}

/// Splits a reason. A line that starts with a capital is advice on the line before it.
fn paragraphs(reason: &str) -> Vec<&str> {
    let (mut paragraphs, mut start) = (Vec::new(), 0);
    for (end, _) in reason.match_indices('\n') {
        if reason[end + 1..].starts_with(|c: char| !c.is_uppercase() && !c.is_whitespace()) {
            paragraphs.push(&reason[start..end]);
            start = end + 1;
        }
    }
    paragraphs.push(&reason[start..]);
    paragraphs
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use sitemend_rules::Slug;
    use sitemend_rules::findings::{Finding, Occurrence, Severity};

    use super::*;

    const SITE: &str = "https://example.com/";

    fn bug_with_links(paths: &[&str]) -> Bug {
        let link = |path: &&str| {
            let key = format!("https://example.com{path}");
            Occurrence { target: Some(key.clone()), key, message: "404".into(), ..Occurrence::default() }
        };
        let (page, detail, occurrences) = ("/".into(), "".into(), Vec::from_iter(paths.iter().map(link)).into());
        let finding =
            Finding { page, rule: Slug::DeadLink, severity: Severity::Error, detail, occurrences, rendered: false };
        let mut bug = Bug::new(1, &finding, Timestamp::UNIX_EPOCH);
        bug.observe(&finding.occurrences, false);
        bug
    }

    #[test]
    fn each_cause_gets_only_what_is_said_of_it() {
        let mut bug = bug_with_links(&["/a", "/a,b", "/c", "/d"]);
        let whys = [
            "it is in a menu: no login.\nRepair it there.",
            "it is in a menu: no login.\nRepair it there.",
            "it waits",
        ];
        let obstacles = bug.occurrences.iter().zip(whys).map(|(tracked, why)| (&*tracked.key, why.to_owned()));
        bug.reason = Some(describe(&bug, SITE, obstacles));
        let reasons = ReasonsByCause::of(&bug, SITE);
        for (cause, expected) in
            [("/a: 404", &whys[..1]), ("/a,b: 404", &whys[..1]), ("/c: 404", &whys[2..]), ("/d: 404", &[])]
        {
            assert_eq!(reasons.about(cause), expected, "{cause}");
        }
    }

    #[test]
    fn a_reason_that_names_no_occurrence_is_about_them_all() {
        let mut bug = bug_with_links(&["/a", "/b"]);
        bug.reason = Some("the page cannot be read: 503\nand so on".into());
        assert_eq!(ReasonsByCause::of(&bug, SITE).about("/b: 404"), [bug.reason.as_deref().unwrap()]);
    }
}
