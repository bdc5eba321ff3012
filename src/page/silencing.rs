//! The comments in a source that silence rules for a line or a block, such as `sitemend-disable-next-line dead-link`.

use std::ops::RangeInclusive;

use regex::regex;
use rustc_hash::FxHashMap;

use crate::Page;

/// The lines of a source on which one rule is silent.
#[derive(Default)]
pub struct SilencedLines {
    /// In order, and without overlap.
    ranges: Vec<RangeInclusive<u32>>,
}

impl SilencedLines {
    fn of(mut ranges: Vec<RangeInclusive<u32>>) -> Self {
        ranges.sort_by_key(|range| *range.start());
        ranges.dedup_by(|later, earlier| {
            let overlaps = later.start() <= earlier.end();
            if overlaps {
                *earlier = *earlier.start()..=*earlier.end().max(later.end());
            }
            overlaps
        });
        Self { ranges }
    }

    pub fn contains(&self, line: u32) -> bool {
        let next = self.ranges.partition_point(|range| *range.end() < line);
        self.ranges.get(next).is_some_and(|range| range.contains(&line))
    }
}

impl Page {
    /// Returns the lines on which comments silence a rule. `is_rule` tells whether a name in a comment is that rule's.
    /// A served page has none, as its lines are not those that its author wrote.
    pub fn silenced_lines(&self, is_rule: impl Fn(&str) -> bool) -> SilencedLines {
        if !self.stored || self.silencing_comments.is_empty() {
            return SilencedLines::default();
        }
        let directive =
            regex!(r"^[\s<!{/*.%-]*sitemend-(disable-next-line|disable-line|disable|enable)(?:\s|-->|\*/|$)");
        let line_at = |offset: usize| self.line_and_column(offset).0;
        let (mut ranges, mut disabled_since) = (Vec::new(), None);
        let mut next_text = 0;
        for span in &self.silencing_comments {
            let comment = &self.source[span.clone()];
            let Some(kind) = directive.captures(comment).and_then(|found| found.get(1)) else { continue };
            // After `--` comes the author's reason.
            let names = comment[kind.end()..].split("--").next().unwrap_or_default();
            let mut names =
                names.split(|c: char| c.is_whitespace() || ",*/}".contains(c)).filter(|name| !name.is_empty());
            if names.clone().next().is_some() && !names.any(&is_rule) {
                continue;
            }
            let (first, last) = (line_at(span.start), line_at(span.end));
            match kind.as_str() {
                "disable" => drop(disabled_since.get_or_insert(first)),
                "enable" => ranges.extend(disabled_since.take().map(|since| since..=last)),
                "disable-line" => ranges.push(first..=last),
                // Blank lines do not count, as formatters put one after a comment.
                _ if next_text > span.end => {}
                _ => {
                    let after = self.source[span.end..].split_once('\n').map_or("", |(_, after)| after);
                    next_text = self.source.len() - after.trim_start().len();
                    ranges.push(last..=line_at(next_text));
                }
            }
        }
        ranges.extend(disabled_since.map(|since| since..=u32::MAX));
        let silenced = SilencedLines::of(ranges);
        // A reference link is reported at its definition, which is silent if all of its uses are.
        let mut definitions: FxHashMap<u32, bool> = FxHashMap::default();
        for link in self.all_links() {
            let used_at = line_at(self.element(link.element).start_tag().start);
            *definitions.entry(line_at(link.span.start)).or_insert(true) &= silenced.contains(used_at);
        }
        let definitions = definitions.into_iter().filter(|(_, is_silent)| *is_silent).map(|(line, _)| line..=line);
        SilencedLines::of(silenced.ranges.iter().cloned().chain(definitions).collect())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dialect, MarkdownFlavor, Page, Syntax};

    fn silenced(page: &Page, rule: &str) -> Vec<u32> {
        let lines = page.silenced_lines(|name| name == rule);
        (1..=page.source.lines().count() as u32).filter(|line| lines.contains(*line)).collect()
    }

    #[test]
    fn each_syntax_has_its_comment() {
        for (comment, syntax, flavor) in [
            ("<!-- @ -->", Syntax::Html, MarkdownFlavor::Unknown),
            ("<!--@-->", Syntax::Markdown, MarkdownFlavor::Unknown),
            ("{/* @ */}", Syntax::Mdx, MarkdownFlavor::Unknown),
            ("<!-- @ -->", Syntax::Markdown, MarkdownFlavor::Mdx),
            ("% @", Syntax::Markdown, MarkdownFlavor::Myst),
            (".. @", Syntax::Rst, MarkdownFlavor::Unknown),
        ] {
            let source = format!("a\n\n{}\n\nb\nc", comment.replace('@', "sitemend-disable-next-line x, y -- not z"));
            let page =
                Page::stored_in(Page::SAMPLE_SITE.parse().unwrap(), source, syntax, Dialect::from(flavor)).unwrap();
            assert_eq!((silenced(&page, "y"), silenced(&page, "z")), (vec![3, 4, 5], vec![]), "{comment}");
        }
    }

    #[test]
    fn a_comment_silences_a_line_or_a_block() {
        for (source, expected) in [
            ("a\nb <!-- sitemend-disable-line -->\nc", vec![2]),
            ("a\n<!-- sitemend-disable x -->\nb\n<!-- sitemend-enable -->\nc", vec![2, 3, 4]),
            ("<!-- sitemend-disable -->\n<!-- sitemend-enable y -->\na", vec![1, 2, 3]),
            ("[a][r] <!-- sitemend-disable-line -->\n\n[r]: /r", vec![1, 3]),
            ("[a][r] <!-- sitemend-disable-line -->\n[r]\n\n[r]: /r", vec![1]),
            ("`<!-- sitemend-disable -->`\n\n```\n<!-- sitemend-disable -->\n```\na", vec![]),
            ("<!-- do not write sitemend-disable -->\n<!-- sitemend-disabled -->\na", vec![]),
        ] {
            assert_eq!(silenced(&Page::sample_stored(source, Syntax::Markdown), "x"), expected, "{source}");
        }
    }

    #[test]
    fn a_served_page_cannot_silence_a_rule() {
        assert_eq!(silenced(&Page::sample("<!-- sitemend-disable -->\na"), "x"), [0; 0]);
    }
}
