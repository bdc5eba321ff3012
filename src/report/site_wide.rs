//! Keeps a cause that is on hundreds of pages, such as a link in a menu, to a few lines of a list for people.

use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::wording::{count, printable};

use crate::formats::human::DIM;

/// What more bugs than this have in common is site-wide.
const MAX_LISTED: usize = 20;
/// So many bugs stand for all that have a site-wide cause.
pub const EXAMPLES: usize = 3;

pub fn is_site_wide(bugs: usize) -> bool {
    bugs > MAX_LISTED
}

/// Says how many bugs were left out, and which command or flag lists them.
pub fn write_rest(bugs: usize, lister: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{indent}{DIM}and {}, which `{lister}` lists{DIM:#}", count(bugs, "more bug"))
}

/// Writes bugs' reasons. A reason has a paragraph for each obstacle, and a site-wide one is written only once.
#[derive(Default)]
pub(crate) struct ReasonWriter<'r> {
    site_wide: FxHashSet<&'r str>,
    written: FxHashSet<&'r str>,
}

impl<'r> ReasonWriter<'r> {
    pub(crate) fn new(reasons: impl IntoIterator<Item = &'r str>) -> Self {
        let (mut distinct, mut counts) = (FxHashMap::<&str, usize>::default(), FxHashMap::<&str, usize>::default());
        reasons.into_iter().for_each(|reason| *distinct.entry(reason).or_default() += 1);
        for (reason, bugs) in distinct {
            paragraphs(reason).into_iter().for_each(|paragraph| *counts.entry(paragraph).or_default() += bugs);
        }
        let site_wide = counts.into_iter().filter(|(_, bugs)| is_site_wide(*bugs)).map(|(paragraph, _)| paragraph);
        Self { site_wide: site_wide.collect(), written: FxHashSet::default() }
    }

    pub(crate) fn write(&mut self, reason: &'r str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
        for paragraph in paragraphs(reason) {
            if self.site_wide.contains(paragraph) && !self.written.insert(paragraph) {
                let start: Vec<&str> = paragraph.split_whitespace().take(4).collect();
                writeln!(out, "{indent}{DIM}{} … (as above){DIM:#}", printable(&start.join(" ")))?;
            } else {
                paragraph.lines().try_for_each(|line| writeln!(out, "{indent}{}", printable(line)))?;
            }
        }
        Ok(())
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
    use super::*;

    #[test]
    fn only_the_site_wide_part_of_a_reason_is_not_repeated() {
        let reason =
            |page| format!("/menu/: it is in the theme\nRepair it there.\n/{page}/: it is in a form\nRepair it there.");
        let reasons: Vec<String> = (0..=MAX_LISTED).map(reason).collect();
        let (mut writer, mut out) = (ReasonWriter::new(reasons.iter().map(String::as_str)), Vec::new());
        reasons[..2].iter().for_each(|reason| writer.write(reason, "", &mut out).unwrap());
        let text = anstream::adapter::strip_str(std::str::from_utf8(&out).unwrap()).to_string();
        let second = "/menu/: it is in … (as above)\n/1/: it is in a form\nRepair it there.";
        assert_eq!(text, format!("{}\n{second}\n", reasons[0]));
    }
}
