//! Reads the text of one block of reStructuredText: its literals, roles, references and bare addresses.

use std::ops::Range;

use regex::regex;

use super::targets::{RstDestination, RstTargets};
use crate::Notation;
use crate::parse::sphinx;
use crate::span::{shift, text_after};
use crate::tree::TreeBuilder;

/// The longest inline markup. Each mark that opens nothing costs a search this far.
const MAX_MARKUP_BYTES: usize = 2 << 10;
/// How many marks that open nothing are tried in one block.
const MAX_UNCLOSED: usize = 20;

pub(super) struct InlineReader<'r, 's> {
    pub builder: &'r mut TreeBuilder<'s>,
    pub targets: RstTargets<'s>,
    pub reports_undefined: bool,
}

fn may_precede_markup(before: &str) -> bool {
    before.chars().next_back().is_none_or(|c| !c.is_alphanumeric() && (!c.is_ascii() || " \t\n-:/'\"<([{".contains(c)))
}

fn may_follow_markup(after: &str) -> bool {
    after
        .chars()
        .next()
        .is_none_or(|c| !c.is_alphanumeric() && (!c.is_ascii() || " \t\r\n-.,:;!?\\/'\")]}>".contains(c)))
}

/// Finds the end of the markup whose content starts `rest`. Returns the lengths of the content and of what closes it.
fn closing(rest: &str, mark: &str) -> Option<(usize, usize)> {
    let within = text_after(rest, 0, MAX_MARKUP_BYTES);
    if within.starts_with(char::is_whitespace) {
        return None;
    }
    within.match_indices(&mark[..1]).find_map(|(at, _)| {
        let (content, after) = (&rest[..at], rest[at..].strip_prefix(mark)?);
        let is_escaped = mark != "``" && content.ends_with('\\') && !content.ends_with("\\\\");
        let underscores =
            if matches!(mark, "`" | "|") { after.bytes().take(2).take_while(|b| *b == b'_').count() } else { 0 };
        let is_end = content.ends_with(|c: char| !c.is_whitespace()) && may_follow_markup(&after[underscores..]);
        (is_end && !is_escaped).then_some((at, mark.len() + underscores))
    })
}

impl InlineReader<'_, '_> {
    pub(super) fn element(&mut self, name: &str, whole: Range<usize>, text: Range<usize>) {
        self.builder.open(name, whole.start..whole.start);
        self.read(text);
        self.builder.close(name, whole.end..whole.end);
    }

    pub(super) fn table(&mut self, whole: Range<usize>, cells: Vec<Range<usize>>) {
        // A cell's lines are read one by one, so what seems a reference may be a literal that began above.
        let reports_undefined = std::mem::take(&mut self.reports_undefined);
        self.builder.open("table", whole.start..whole.start);
        for cell in cells {
            let text = &self.builder.source[cell.clone()];
            if text.matches('`').count() % 2 == 1 || text.matches("``").count() % 2 == 1 {
                self.builder.skip(cell, "markup that goes over two lines of a table");
            } else {
                self.element("td", cell.clone(), cell);
            }
        }
        self.builder.close("table", whole.end..whole.end);
        self.reports_undefined = reports_undefined;
    }

    fn plain(&mut self, span: Range<usize>) {
        self.builder.text(&self.builder.source[span.clone()], span);
    }

    /// Adds an element whose `content` is shown as it is written.
    fn marked(&mut self, name: &str, whole: Range<usize>, content: Range<usize>) {
        self.builder.open(name, whole.start..content.start);
        self.plain(content.clone());
        self.builder.close(name, content.end..whole.end);
    }

    fn read(&mut self, block: Range<usize>) {
        let opener = regex!(
            r"\\(?s:.)|``|\*\*?|\||(?::[a-zA-Z0-9][a-zA-Z0-9_.:+-]*:|_)?`|\[[#*a-zA-Z0-9_.-]+\]_|https?://[^\s<>`|]+|[\p{L}\p{N}]+(?:[-._+][\p{L}\p{N}]+)*__?"
        );
        let text = &self.builder.source[block.clone()];
        let (mut at, mut added, mut unclosed) = (0, 0, 0);
        while let Some(found) = opener.find_at(text, at).filter(|_| unclosed < MAX_UNCLOSED) {
            at = found.end();
            let (mark, before, rest) = (found.as_str(), &text[..found.start()], &text[at..]);
            if !mark.starts_with('\\') && !may_precede_markup(before) {
                continue;
            }
            let closer = match mark {
                _ if mark.starts_with('\\') => None,
                "``" | "**" | "*" | "|" => Some(mark),
                _ => mark.ends_with('`').then_some("`"),
            };
            let is_quoted = before.ends_with(['"', '\'', '(']) && rest.starts_with(['"', '\'', ')']) && mark.len() == 1;
            let content = match closer.map(|closer| closing(rest, closer)) {
                Some(Some((length, closer))) if !is_quoted => {
                    at += length + closer;
                    found.end()..found.end() + length
                }
                Some(_) => {
                    unclosed += usize::from(!rest.starts_with(char::is_whitespace));
                    continue;
                }
                None if mark.starts_with('\\') => found.range(),
                None if mark.contains("://") => {
                    at = found.start() + address_length(mark);
                    found.start()..at
                }
                None if may_follow_markup(rest) => found.start()..found.start() + mark.trim_end_matches('_').len(),
                None => continue,
            };
            self.plain(shift(added..found.start(), block.start));
            self.markup(mark, shift(found.start()..at, block.start), shift(content, block.start));
            added = at;
        }
        self.plain(block.start + added..block.end);
    }

    fn markup(&mut self, mark: &str, whole: Range<usize>, content: Range<usize>) {
        let source = self.builder.source;
        let is_reference = source[content.end..whole.end].ends_with('_');
        match mark {
            _ if mark.starts_with('\\') => self.builder.text(mark[1..].trim(), whole),
            "*" => self.marked("em", whole, content),
            "**" => self.marked("strong", whole, content),
            "_`" => {
                self.builder.attribute("id", &sphinx::id_of(&source[content.clone()]), None);
                self.marked("span", whole, content);
            }
            _ if mark.starts_with(':') => {
                let link = sphinx::role_link(source, mark.trim_matches([':', '`']), whole.clone(), content.clone());
                link.into_iter().for_each(|link| link.add_to(self.builder));
                let (title, target) = sphinx::title_and_target(source, content);
                self.marked("code", whole, title.unwrap_or(target));
            }
            _ if mark.contains("://") => {
                // With these it is a pattern, or is not written as it is read.
                if !source[whole.clone()].contains(['{', '\\']) {
                    self.builder.attribute("href", &source[whole.clone()], Some(whole.clone()));
                }
                self.marked("a", whole, content);
            }
            _ if is_reference && !mark.starts_with('[') => self.reference(mark, whole, content),
            _ => self.marked("code", whole, content),
        }
    }

    fn reference(&mut self, mark: &str, whole: Range<usize>, content: Range<usize>) {
        /// How many targets may lead on to another.
        const MAX_STEPS: usize = 8;
        let source = self.builder.source;
        let (title, mut name) = sphinx::title_and_target(source, content.clone());
        let mut destination = match &title {
            Some(_) => Some(RstDestination::Written(name.clone())),
            None if source[whole.clone()].ends_with("__") => {
                Some(self.targets.anonymous.pop_front().map_or(RstDestination::Other, RstDestination::Written))
            }
            None => self.targets.destination(&source[name.clone()]),
        };
        let mut is_linked = false;
        for _ in 0..MAX_STEPS {
            let (attribute, value, span) = match destination {
                Some(RstDestination::Written(address)) if address.len() > MAX_MARKUP_BYTES => break,
                Some(RstDestination::Written(address)) => {
                    let written = &source[address.clone()];
                    let other = written.strip_suffix('_').filter(|name| !name.contains("://") && !name.ends_with('\\'));
                    if let Some(other) = other {
                        let ticks = usize::from(other.len() > 1 && other.starts_with('`') && other.ends_with('`'));
                        name = address.start + ticks..address.start + other.len() - ticks;
                        destination = self.targets.destination(&source[name.clone()]);
                        continue;
                    }
                    let joined: String = written.split_whitespace().collect();
                    (Some("href"), joined.replace('\\', ""), address)
                }
                Some(RstDestination::Other) => match self.targets.id(&source[name.clone()]) {
                    Some(id) => (Some("href"), format!("#{id}"), name),
                    None => break,
                },
                None if self.reports_undefined => {
                    let label = source[name.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
                    (Notation::UndefinedReference.attribute(), label, name)
                }
                None => break,
            };
            self.builder.attribute(attribute.unwrap_or_default(), &value, Some(span));
            is_linked = true;
            break;
        }
        // The text of `name`_ is a name, so it is no prose unless it has an address of its own.
        let is_prose = title.as_ref().is_some_and(|title| !title.is_empty()) && mark == "`";
        let shown = title.filter(|title| !title.is_empty()).unwrap_or(content);
        let element = if is_linked { "a" } else { "span" };
        self.builder.open(element, whole.start..shown.start);
        if is_prose {
            self.plain(shown.clone());
        } else {
            self.builder.leaf("code", &source[shown.clone()], shown.clone());
        }
        self.builder.close(element, shown.end..whole.end);
    }
}

/// Measures a bare address, without the punctuation of the sentence around it.
fn address_length(text: &str) -> usize {
    let scheme = text.find("//").map_or(0, |at| at + 2);
    let address = text.split(|c: char| !c.is_ascii() || c == '"').next().unwrap_or_default();
    address.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && !"/_~=+#".contains(c)).len().max(scheme)
}
