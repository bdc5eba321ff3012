//! Puts included files in place, for the generators that do so before they read Markdown.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::file_tree::FileTree;

/// This stands in an expanded source for an include that could not be followed.
pub(super) const UNREAD_INCLUDE: &str = "<!-- sitemend: unread include -->";
const MAX_DEPTH: usize = 10;
/// The most text that one page takes in. Files that include each other many times would otherwise fill the memory.
const MAX_BYTES: usize = 4 << 20;

pub(super) struct IncludeDirective {
    pub span: Range<usize>,
    /// The file, unless it is remote or missing.
    pub file: Option<PathBuf>,
    pub part: IncludedPart,
}

pub(super) enum IncludedPart {
    Whole,
    /// Counted from zero.
    Lines(Range<usize>),
    /// The lines between one that matches the first pattern and one that matches the second.
    Between(String, String),
}

impl IncludedPart {
    /// Reads `3:7`, `3:`, `:7` or `3`, which count from one.
    pub(super) fn of_lines(text: &str, is_single_open: bool) -> Option<Self> {
        let (first, last) = text.split_once(':').unwrap_or((text, if is_single_open { "" } else { text }));
        let number = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse::<usize>().ok() };
        Some(Self::Lines(number(first, 1)?.saturating_sub(1)..number(last, usize::MAX)?))
    }

    fn of(&self, text: &str) -> Option<String> {
        let lines = text.split_inclusive('\n');
        Some(match self {
            Self::Whole => text.into(),
            Self::Lines(range) => lines.take(range.end).skip(range.start).collect(),
            Self::Between(start, end) => {
                let (start, end) = (regex::Regex::new(start).ok()?, regex::Regex::new(end).ok()?);
                lines.skip_while(|line| !start.is_match(line)).skip(1).take_while(|line| !end.is_match(line)).collect()
            }
        })
    }
}

/// Finds the directives in the text of a file, in order.
pub(super) type FindIncludes<'f> = &'f dyn Fn(&Path, &str) -> Vec<IncludeDirective>;

/// Lists the files that `file` includes as prose. One in a fence is shown as code, so its links are none of the page's.
pub(super) fn files(files: &FileTree, file: &Path, find: FindIncludes) -> Vec<PathBuf> {
    let text = files.text(file).unwrap_or_default();
    let (mut found, mut fence, mut at) = (Vec::new(), None::<&str>, 0);
    for directive in find(file, &text) {
        for line in regex::regex!(r"(?m)^[ \t>]*(`{3,}|~{3,})([^`\n]*)$").captures_iter(&text[at..directive.span.start])
        {
            let (_, [marks, info]) = line.extract();
            match fence {
                // MyST's directives are fences too, and in reStructuredText such a line is under a title.
                None if info.starts_with('{') || file.extension().is_some_and(|ending| ending == "rst") => {
                    fence = Some("")
                }
                None => fence = Some(marks),
                Some(open) if marks.starts_with(open) && info.trim().is_empty() => fence = None,
                Some(_) => {}
            }
        }
        at = directive.span.end;
        found.extend(directive.file.filter(|_| fence.is_none_or(str::is_empty)));
    }
    found
}

/// Returns the file's text with its includes in place, if it has any.
pub(super) fn expand(files: &FileTree, file: &Path, find: FindIncludes) -> Option<String> {
    let text = files.text(file)?;
    let mut budget = MAX_BYTES;
    (!find(file, &text).is_empty()).then(|| expand_text(files, file, &text, find, 0, &mut budget))
}

fn expand_text(
    files: &FileTree,
    file: &Path,
    text: &str,
    find: FindIncludes,
    depth: usize,
    budget: &mut usize,
) -> String {
    let (mut whole, mut at) = (String::new(), 0);
    for IncludeDirective { span, file, part } in find(file, text) {
        whole += &text[at..span.start];
        at = span.end;
        let mut read = || {
            let file = file.as_ref().filter(|_| depth < MAX_DEPTH)?;
            let text = files.text(file)?;
            *budget = budget.checked_sub(text.len() + 64)?;
            Some(expand_text(files, file, &part.of(&text)?, find, depth + 1, budget))
        };
        whole += read().as_deref().map_or(UNREAD_INCLUDE, |included| included.trim_end_matches('\n'));
    }
    whole + &text[at..]
}
