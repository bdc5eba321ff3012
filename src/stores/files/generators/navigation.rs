//! The pages that a project's config names. Navigation that is a source itself, such as a `toctree`, is only links.

use std::ops::Range;
use std::path::{Path, PathBuf};

use regex::regex;
use rustc_hash::FxHashSet;

use super::paths;

/// A path of a source file in a config that is data.
pub struct NavigationEntry {
    /// Where the path is written, without quotes or a fragment.
    pub span: Range<usize>,
    pub target: PathBuf,
    /// Whether a plugin may supply the file, if it is missing.
    pub may_be_supplied: bool,
}

pub struct Navigation {
    pub config: PathBuf,
    /// The folder that the entries' paths start in.
    pub folder: PathBuf,
    pub entries: Vec<NavigationEntry>,
}

impl Navigation {
    /// Returns what to write in an entry for this file, if that needs no escapes.
    pub fn spell(&self, file: &Path) -> Option<String> {
        let path = paths::below(file, &self.folder)?;
        regex!(r"^\w(?:[\w./ +()-]*\w)?$").is_match(path).then(|| path.into())
    }
}

/// Finds where a YAML text has these paths as values, and not as keys or in comments.
pub(super) fn spans_in_yaml(text: &str, wanted: &FxHashSet<&str>) -> Vec<Range<usize>> {
    let (mut spans, mut line_start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let code = line.find(" #").map_or(line, |comment| &line[..comment]);
        let values = regex!(r#"(?:[:,-][ \t]+|[\[,])["']?([^\s"'\[\]{},:#-][^"'\[\]{},:#\r\n]*)"#).captures_iter(code);
        for value in values.filter_map(|found| found.get(1)).filter(|_| !code.trim_start().starts_with('#')) {
            let (path, after) = (value.as_str().trim_end(), code[value.end()..].trim_start_matches(['"', '\'']));
            if wanted.contains(path) && !after.starts_with(':') {
                spans.push(line_start + value.start()..line_start + value.start() + path.len());
            }
        }
        line_start += line.len();
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_are_entries() {
        let text = "nav:\n  - a.md\n  - A - B: 'b c.md'  # a.md\n  # - a.md\n  - [a.md, \"a.md\"]\r\n  - a.md: d/a.md\nx:\n  b c.md: a.md#top\n";
        let spans = spans_in_yaml(text, &FxHashSet::from_iter(["a.md", "b c.md"]));
        let found: Vec<_> = spans.into_iter().map(|span| (text[..span.start].lines().count(), &text[span])).collect();
        assert_eq!(found, [(2, "a.md"), (3, "b c.md"), (5, "a.md"), (5, "a.md"), (8, "a.md")]);
    }

    proptest::proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn every_span_is_a_wanted_path(text in r#"(a\.md|é|[-:,#'"\[\] \n]){0,30}"#) {
            for span in spans_in_yaml(&text, &FxHashSet::from_iter(["a.md"])) {
                proptest::prop_assert_eq!(&text[span], "a.md");
            }
        }
    }
}
