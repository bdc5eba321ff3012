//! A change to a document as a unified diff, and that diff for a terminal.

use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use crate::cms::files::Bundle;
use crate::wording::printable;

/// Of unchanged text on either side of a change within a line.
const CONTEXT: usize = 32;

/// `patch` and `git apply` read this.
pub fn unified(before: &str, after: &str, name: &str) -> String {
    if let (Some(before), Some(after)) = (Bundle::from_body(before), Bundle::from_body(after)) {
        let files = before.0.into_iter().zip(after.0.into_values());
        return files
            .map(|((path, old), new)| of_text(&old.unwrap_or_default(), &new.unwrap_or_default(), &path))
            .collect();
    }
    of_text(before, after, name)
}

fn of_text(before: &str, after: &str, name: &str) -> String {
    let name = printable(name);
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    diff.unified_diff().context_radius(1).header(&name, &name).to_string()
}

/// Shows the changed lines of a [`unified`] diff. A stored post is often one long line, so the stretches far from
/// any change are left out.
pub fn show(diff: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    if !diff.starts_with("--- ") {
        return writeln!(out, "{indent}{}", printable(diff));
    }
    let lines: Vec<&str> = diff.lines().filter(|line| !line.starts_with('\\')).collect();
    let is_header = |at: &usize| matches!(lines[*at..], [old, new, hunk, ..] if old.starts_with("--- ") && new.starts_with("+++ ") && hunk.starts_with("@@"));
    let headers: Vec<usize> = (0..lines.len()).filter(is_header).chain([lines.len()]).collect();
    for file in headers.windows(2) {
        if headers.len() > 2 {
            writeln!(out, "{indent}{}", printable(&lines[file[0]][4..]))?;
        }
        show_file(&lines[file[0] + 2..file[1]], indent, out)?;
    }
    Ok(())
}

fn show_file(lines: &[&str], indent: &str, out: &mut dyn Write) -> io::Result<()> {
    for block in lines.split(|line| !line.starts_with(['-', '+'])) {
        let side = |sign| block.iter().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>();
        let (old, new) = (side('-'), side('+'));
        let paired = old.len() == new.len();
        for (sign, colour, these, those) in [('-', AnsiColor::Red, &old, &new), ('+', AnsiColor::Green, &new, &old)] {
            let style = colour.on_default();
            for (index, line) in these.iter().enumerate() {
                let pair = if sign == '-' {
                    (*line, those.get(index).copied().unwrap_or(""))
                } else {
                    (those.get(index).copied().unwrap_or(""), *line)
                };
                let text = if paired {
                    marked(pair, sign == '+', style)
                } else {
                    format!("{style}{}{style:#}", printable(line))
                };
                writeln!(out, "{indent}{style}{sign}{style:#} {text}")?;
            }
        }
    }
    Ok(())
}

/// One side of a changed line, with what differs in colour.
fn marked((old, new): (&str, &str), new_side: bool, style: Style) -> String {
    let (old, new) = (words(old), words(new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let last = diff.ops().len().saturating_sub(1);
    let parts = diff.ops().iter().enumerate().map(|(index, op)| {
        let text = if new_side { new[op.new_range()].concat() } else { old[op.old_range()].concat() };
        if op.tag() != similar::DiffTag::Equal {
            return format!("{0}{1}{0:#}", style.bold(), printable(&text));
        }
        let (head, tail) = (if index == 0 { 0 } else { CONTEXT }, if index == last { 0 } else { CONTEXT });
        let chars: Vec<char> = text.chars().collect();
        if chars.len() <= head + tail + CONTEXT / 2 {
            return printable(&text).into_owned();
        }
        let kept = chars[..head].iter().chain(&['…']).chain(&chars[chars.len() - tail..]);
        printable(&kept.collect::<String>()).into_owned()
    });
    parts.collect()
}

/// Runs of letters and digits, and each other character alone.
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
    use super::*;

    fn shown(before: &str, after: &str) -> String {
        let mut out = anstream::StripStream::new(Vec::new());
        show(&unified(before, after, "a.md"), "", &mut out).unwrap();
        String::from_utf8(out.into_inner()).unwrap()
    }

    #[test]
    fn a_long_line_is_cut_down_to_its_change() {
        let line = |word: &str| format!("kept\n{0} {word} {0}", "long ".repeat(100));
        let text = shown(&line("old"), &line("new"));
        let lines: Vec<&str> = text.lines().collect();
        assert!(lines[0].starts_with("- …") && lines[0].contains(" old "), "{text}");
        assert!(lines[1].starts_with("+ …") && lines[1].contains(" new ") && text.len() < 200, "{text}");
    }

    #[test]
    fn a_document_cannot_move_the_cursor() {
        assert_eq!(shown("\u{1b}[2J a\r\n", "\u{1b}[2J b\r\n"), "- \\u{1b}[2J a\n+ \\u{1b}[2J b\n");
    }
}
