//! A unified diff as a terminal and the dashboard show it.

use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use similar::TextDiff;
use sitemend_base::wording::printable;
use utoipa::ToSchema;

use crate::formats::human::DIM;

/// Characters of unchanged text that are kept on either side of a change within a line.
const TERMINAL_CONTEXT: usize = 32;
const DASHBOARD_CONTEXT: usize = 120;
/// Skipping fewer characters than this is not worth saying so.
const MIN_SKIPPED: usize = 16;
/// So many characters are kept from the start of a line that is not changed at all.
const UNCHANGED_LINE: usize = 160;

/// One line of a diff, as it is shown.
#[derive(Debug, Serialize, ToSchema)]
pub struct DiffLine {
    kind: DiffLineKind,
    parts: Vec<DiffPart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum DiffLineKind {
    /// What an action does that is no edit, such as a hook.
    Description,
    /// The name of the file whose lines follow, where the diff has several.
    File,
    /// Where in the document the following lines stand.
    Hunk,
    Unchanged,
    Removed,
    Added,
}

#[derive(Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
enum DiffPart {
    Same(String),
    Changed(String),
    /// So many unchanged characters are left out. Changed text never is.
    Skipped(usize),
}

/// Shows the changed lines of a unified diff, with `…` for unchanged text that is left out.
pub fn show(diff: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    for DiffLine { kind, parts } in lay_out(diff, TERMINAL_CONTEXT) {
        let (sign, style) = match kind {
            DiffLineKind::Hunk | DiffLineKind::Unchanged => continue,
            DiffLineKind::Description | DiffLineKind::File => ("", Style::new()),
            DiffLineKind::Removed => ("- ", AnsiColor::Red.on_default()),
            DiffLineKind::Added => ("+ ", AnsiColor::Green.on_default()),
        };
        write!(out, "{indent}{style}{sign}{style:#}")?;
        for part in parts {
            match part {
                DiffPart::Same(text) => write!(out, "{}", printable(&text))?,
                DiffPart::Changed(text) => write!(out, "{0}{1}{0:#}", style.bold(), printable(&text))?,
                DiffPart::Skipped(_) => write!(out, "{DIM}…{DIM:#}")?,
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Returns only what a diff takes out and puts in, as `-old` and `+new`, for a reader who may not see the rest.
pub fn changed_pieces(diff: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for DiffLine { kind, parts } in lay_out(diff, 0) {
        let sign = if kind == DiffLineKind::Removed { '-' } else { '+' };
        for part in parts {
            if let DiffPart::Changed(text) = part {
                pieces.push(format!("{sign}{text}"));
            }
        }
    }
    pieces
}

/// A unified diff for the dashboard.
pub fn lines(diff: &str) -> Vec<DiffLine> {
    lay_out(diff, DASHBOARD_CONTEXT)
}

/// Lays out every line of a unified diff, with each edit marked. A stored post is often one long line, so the stretches
/// far from any change are skipped.
fn lay_out(diff: &str, context: usize) -> Vec<DiffLine> {
    // A carriage return alone also ends a line of the diff.
    let texts = diff.lines().flat_map(|line| line.split_terminator('\r'));
    // "\ No newline at end of file" would part a post's last line from its replacement.
    let texts: Vec<&str> = texts.filter(|line| !line.starts_with('\\')).collect();
    let is_header = |at: &usize| matches!(texts[*at..], [old, new, hunk, ..] if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"));
    let mut bounds: Vec<usize> = (0..texts.len()).filter(is_header).collect();
    if bounds.first() != Some(&0) {
        return diff.lines().map(|text| plain(DiffLineKind::Description, text)).collect();
    }
    let has_several_files = bounds.iter().any(|at| texts[*at] != texts[0]);
    bounds.push(texts.len());
    let mut lines = Vec::new();
    for file in bounds.windows(2) {
        if has_several_files {
            lines.push(plain(DiffLineKind::File, &texts[file[0]][4..]));
        }
        let is_changed = |line: &str| line.starts_with(['-', '+']);
        for block in texts[file[0] + 2..file[1]].chunk_by(|one, next| is_changed(one) && is_changed(next)) {
            match block[0] {
                text if is_changed(text) => lines.extend(changed_lines(block, context)),
                text if text.starts_with("@@") => lines.push(plain(DiffLineKind::Hunk, text)),
                text => {
                    let parts = unchanged(text.strip_prefix(' ').unwrap_or(text), UNCHANGED_LINE, 0);
                    lines.push(DiffLine { kind: DiffLineKind::Unchanged, parts });
                }
            }
        }
    }
    lines
}

fn plain(kind: DiffLineKind, text: &str) -> DiffLine {
    DiffLine { kind, parts: vec![DiffPart::Same(text.into())] }
}

/// Where lines were replaced one for one, the words that changed are marked. Otherwise the whole lines are.
fn changed_lines(block: &[&str], context: usize) -> Vec<DiffLine> {
    let side = |sign| block.iter().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>();
    let (old, new) = (side('-'), side('+'));
    let whole = |lines: &[&str]| lines.iter().map(|line| vec![DiffPart::Changed((*line).into())]).collect();
    let (removed, added): (Vec<_>, Vec<_>) = match old.len() == new.len() {
        true => old.iter().zip(&new).map(|(old, new)| marked(old, new, context)).unzip(),
        false => (whole(&old), whole(&new)),
    };
    let removed = removed.into_iter().map(|parts| DiffLine { kind: DiffLineKind::Removed, parts });
    removed.chain(added.into_iter().map(|parts| DiffLine { kind: DiffLineKind::Added, parts })).collect()
}

/// Gives the old and the new side of a changed line.
fn marked(old: &str, new: &str, context: usize) -> (Vec<DiffPart>, Vec<DiffPart>) {
    let (old, new) = (words(old), words(new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let last = diff.ops().len().saturating_sub(1);
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for (index, op) in diff.ops().iter().enumerate() {
        for (parts, text) in [(&mut removed, old[op.old_range()].concat()), (&mut added, new[op.new_range()].concat())]
        {
            if op.tag() == similar::DiffTag::Equal {
                let (head, tail) = (if index == 0 { 0 } else { context }, if index == last { 0 } else { context });
                parts.extend(unchanged(&text, head, tail));
            } else if !text.is_empty() {
                parts.push(DiffPart::Changed(text));
            }
        }
    }
    (removed, added)
}

/// Keeps so many characters at each end, or all if that would save little.
fn unchanged(text: &str, head: usize, tail: usize) -> Vec<DiffPart> {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= head + tail + MIN_SKIPPED {
        return vec![DiffPart::Same(text.into())];
    }
    let same = |chars: &[char]| DiffPart::Same(chars.iter().collect());
    vec![same(&chars[..head]), DiffPart::Skipped(chars.len() - head - tail), same(&chars[chars.len() - tail..])]
}

/// Splits a line into runs of letters and digits, and each other character alone.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (word, after) = rest.split_at(run.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

#[cfg(test)]
mod tests {
    use sitemend_base::document::DocumentBody;
    use sitemend_heal::results::diff::{of_document, unified};

    use super::*;

    fn shown(before: &str, after: &str) -> String {
        let mut out = anstream::StripStream::new(Vec::new());
        show(&unified(before, after, "a.md"), "", &mut out).unwrap();
        String::from_utf8(out.into_inner()).unwrap()
    }

    #[test]
    fn a_page_that_reads_like_a_set_of_files_is_shown_as_its_text() {
        let set = |text: &str| DocumentBody::Files([("a.html".into(), Some(text.into()))].into());
        let lookalike = |text| DocumentBody::Text(set(text).hashed_form().into());
        assert!(of_document(&set("old"), &set("new"), "page.md").starts_with("--- a.html"));
        assert!(of_document(&lookalike("old"), &lookalike("new"), "page.md").starts_with("--- page.md"));
    }

    #[test]
    fn a_long_line_is_cut_down_to_its_change() {
        let line = |word: &str| format!("kept\n{0} {word} {0}", "long ".repeat(100));
        insta::assert_snapshot!(shown(&line("old"), &line("new")), @r"
        - … long long long long long long  old long long long long long long l…
        + … long long long long long long  new long long long long long long l…
        ");
    }

    #[test]
    fn every_line_of_a_long_diff_is_shown() {
        let document = |word: &str| (0..3000).map(|number| format!("{word} {number}\nkept\n")).collect::<String>();
        let text = shown(&document("old"), &document("new"));
        assert_eq!(text.lines().count(), 6000);
        assert!(text.contains("+ new 2999\n") && !text.contains('…'));
    }

    #[test]
    fn each_edit_in_a_line_is_marked_and_the_skipped_text_is_counted() {
        let line = |first: &str, second: &str| format!("{first} {}{second}", "long ".repeat(100));
        let lines = lines(&unified(&line("one", "two"), &line("uno", "dos"), "a.md"));
        let parts = &lines.iter().find(|line| line.kind == DiffLineKind::Added).unwrap().parts;
        let notable: Vec<&DiffPart> = parts.iter().filter(|part| !matches!(part, DiffPart::Same(_))).collect();
        assert_eq!(
            notable,
            [
                &DiffPart::Changed("uno".into()),
                &DiffPart::Skipped(501 - 2 * DASHBOARD_CONTEXT),
                &DiffPart::Changed("dos".into())
            ]
        );
    }

    #[test]
    fn a_password_in_a_link_is_masked() {
        let line = |word: &str| format!("{word} [files](https://ann:hunter2@example.com/)\n");
        let diff = unified(&line("old"), &line("new"), "a.md");
        assert!(!diff.contains("hunter2") && diff.contains("+new [files](https://ann:"), "{diff}");
    }

    #[test]
    fn a_carriage_return_hides_no_change() {
        assert_eq!(shown("kept\rold\rend\r", "kept\rnew\rend\r"), "- old\n+ new\n");
    }

    #[test]
    fn a_document_cannot_move_the_cursor() {
        assert_eq!(shown("\u{1b}[2J a\r\n", "\u{1b}[2J b\r\n"), "- \\u{1b}[2J a\n+ \\u{1b}[2J b\n");
    }
}
