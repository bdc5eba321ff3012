//! Proves an edit by rendering the Markdown with and without it. What a character means there depends on
//! its neighbours in too many ways to reason about.

use std::fmt::Write;
use std::ops::Range;

use sitemend_base::stop_flag::StopFlag;

use super::table_rows::EditedRow;
use crate::edit::Edit;
use crate::tree::tags;
use crate::{Element, MarkdownFlavor, Page, Syntax, edit};

/// The most Markdown that is rendered twice for one repair.
const MAX_BYTES: usize = 1 << 20;

/// What an edit is meant to do to the rendering.
pub(super) enum IntendedChange<'a> {
    /// Text or an attribute reads `new` where it read `old`.
    Swap { old: &'a str, new: &'a str },
    /// A text reads `new` where it read `old`, in each link that shares one definition.
    SwapShared { old: &'a str, new: &'a str },
    /// The links that start at these source offsets are gone, and their content stays.
    Unwrap(&'a [usize]),
}

/// Returns the first of `candidates` that makes this change and no other.
pub(crate) fn first_verified(
    page: &Page,
    change: IntendedChange,
    candidates: impl IntoIterator<Item = Vec<Edit>>,
) -> edit::EditResult {
    for edits in candidates {
        if page.stop.as_ref().is_some_and(StopFlag::is_set) {
            return Err("the check was stopped".into());
        }
        let whole = SourceParts(vec![window(page, &edits)]);
        let parts = whole.without_other_rows(page, &edits).unwrap_or(whole);
        if parts.len() > MAX_BYTES {
            return Err(format!("the edit cannot be checked in more than {} MB of Markdown", MAX_BYTES >> 20));
        }
        if has_intended_effect(page, &change, &edits, &parts).unwrap_or(false) {
            return Ok(edits);
        }
    }
    let markup = if page.syntax == Syntax::Rst { "reStructuredText" } else { "Markdown" };
    Err(format!("the edit would change how the {markup} around it renders"))
}

/// The stretches of a source that are rendered to prove an edit, in order.
struct SourceParts(Vec<Range<usize>>);

impl SourceParts {
    fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// Turns an offset in the source into one in [`Self::text`].
    fn local(&self, at: usize) -> usize {
        self.0.iter().map(|part| at.clamp(part.start, part.end) - part.start).sum()
    }

    fn text(&self, page: &Page) -> String {
        self.0.iter().map(|part| &page.source[part.clone()]).collect()
    }

    /// Leaves out the other rows of the table that the edits are in, or a table would cost the square of its length.
    fn without_other_rows(&self, page: &Page, edits: &[Edit]) -> Option<Self> {
        let ([window], true) = (&self.0[..], page.syntax.is_markdown()) else { return None };
        let EditedRow { element, other_rows } = EditedRow::of(page, edits)?;
        let cuts = other_rows.into_iter().flat_map(|rows| [rows.start, rows.end]);
        let bounds: Vec<usize> = [window.start].into_iter().chain(cuts).chain([window.end]).collect();
        let parts = Self(bounds.as_chunks().0.iter().map(|[start, end]| *start..*end).collect());
        if !bounds.is_sorted() || parts.len() == self.len() || parts.len() > MAX_BYTES {
            return None;
        }
        // An earlier row may have opened something that changes how this one reads.
        let (shorter, start) = (read_like(page, parts.text(page))?, parts.local(element.span().start));
        let twin = shorter.elements_named(&["tr"]).find(|row| row.span().start == start)?;
        (rendering_of(twin, &[]) == rendering_of(element, &[])).then_some(parts)
    }
}

fn read_like(page: &Page, source: String) -> Option<Page> {
    Page::stored_in(page.url.clone(), source, page.syntax, page.dialect).ok()
}

fn has_intended_effect(page: &Page, change: &IntendedChange, edits: &[Edit], parts: &SourceParts) -> Option<bool> {
    let local = |at: usize| parts.local(at);
    let to_local = |edit: &Edit| Edit { span: local(edit.span.start)..local(edit.span.end), text: edit.text.clone() };
    let edits: Vec<Edit> = edits.iter().map(to_local).collect();
    let source = parts.text(page);
    let (edited, made) = edit::apply(&source, [edits.as_slice()]);
    let (before, after) = (read_like(page, source)?, rendering(&read_like(page, edited)?, &[]));
    Some(match change {
        _ if made != [true] => false,
        IntendedChange::Unwrap(starts) => {
            rendering(&before, &starts.iter().map(|at| local(*at)).collect::<Vec<_>>()) == after
        }
        IntendedChange::Swap { old, new } | IntendedChange::SwapShared { old, new } => {
            let (before, shared) = (rendering(&before, &[]), matches!(change, IntendedChange::SwapShared { .. }));
            before != after && (swaps_one(&before, &after, old, new) || shared && swaps_some(&before, &after, old, new))
        }
    })
}

fn swaps_one(before: &str, after: &str, old: &str, new: &str) -> bool {
    let (before, after) = (before.as_bytes(), after.as_bytes());
    let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let tail = before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count();
    let swapped_at = |at: usize| before[at..].starts_with(old.as_bytes()) && after[at..].starts_with(new.as_bytes());
    before.len() + new.len() == after.len() + old.len()
        && (before.len().saturating_sub(tail + old.len())..=head).any(swapped_at)
}

/// Whether the two differ only in which of `old` and `new` stands in some places.
fn swaps_some(before: &str, after: &str, old: &str, new: &str) -> bool {
    let (longer, shorter) = if old.len() > new.len() { (old, new) } else { (new, old) };
    let level = |text: &str| text.replace(longer, shorter);
    level(before) == level(after)
}

/// Returns the part of the source that these edits can affect: their own top-level block, unless references reach out
/// of it.
fn window(page: &Page, edits: &[Edit]) -> Range<usize> {
    let source = page.source.as_str();
    // There a block's meaning depends on the components, directives and targets around it.
    if page.syntax != Syntax::Markdown
        || matches!(page.dialect.flavor, MarkdownFlavor::Mdx | MarkdownFlavor::Vue | MarkdownFlavor::Myst)
    {
        return 0..source.len();
    }
    let holds =
        |span: &Range<usize>| edits.iter().all(|edit| span.start <= edit.span.start && edit.span.end <= span.end);
    // The boxes that a theme will put around the document are in the tree, but not in the source.
    let is_frame = |element: &Element| {
        let is_markdown = matches!(element.name(), "p" | "ul" | "ol" | "blockquote" | "table" | "pre")
            || tags::is_heading(element.name());
        element.start_tag() == (0..0) && !is_markdown
    };
    let mut holders =
        std::iter::successors(Some(page.body()), |outer| outer.children().find(|inner| holds(&inner.span()))).skip(1);
    let block = holders.find(|element| !is_frame(element)).filter(|block| !matches!(block.name(), "title" | "meta"));
    let Some(block) = block.map(Element::span) else { return 0..source.len() };
    let is_blank = |line: &&str| line.trim().is_empty();
    let lines_above = source[..block.start].split_inclusive('\n').rev().skip_while(|line| !line.ends_with('\n'));
    let before: usize = lines_above.take_while(|line| !is_blank(line)).map(str::len).sum();
    let start = source[..block.start].rfind('\n').map_or(0, |at| at + 1) - before;
    let after: usize = source[block.end..].split_inclusive('\n').take_while(|line| !is_blank(line)).map(str::len).sum();
    let window = start..block.end + after;
    let has_references =
        source[window.clone()].contains('[') && memchr::memmem::find(source.as_bytes(), b"]:").is_some();
    // A block that touches the one before it may be continuing something that began further up.
    let touches_a_fence = before > 0
        && ["```", "~~~", ":::", "---", "+++", "}}", "%}"]
            .iter()
            .any(|fence| source[start..block.start].contains(fence));
    if has_references || touches_a_fence { 0..source.len() } else { window }
}

/// Renders all that a reader gets as one string. `unwrapped` are the source offsets of links to show without their
/// tags.
fn rendering(page: &Page, unwrapped: &[usize]) -> String {
    rendering_of(page.element(0), unwrapped)
}

fn rendering_of(element: Element, unwrapped: &[usize]) -> String {
    fn write(page: &Page, element: Element, unwrapped: &[usize], out: &mut String) {
        let tagged = !(element.name() == "a" && unwrapped.contains(&element.start_tag().start));
        // A generated id follows its heading's text.
        let own =
            |name: &str| name != "id" || !tags::is_heading(element.name()) || element.attribute_span(name).is_some();
        if tagged {
            let _ = write!(out, "\u{1}{}", element.name());
            for (name, value) in element.attributes().filter(|(name, _)| own(name)) {
                let _ = write!(out, "\u{2}{name}\u{2}{value}");
            }
            out.push('\u{3}');
        }
        let mut at = element.text_range().start;
        for child in element.children() {
            out.push_str(&page.text[at..child.text_range().start]);
            write(page, child, unwrapped, out);
            at = child.text_range().end;
        }
        out.push_str(&page.text[at..element.text_range().end]);
        if tagged {
            out.push('\u{4}');
        }
    }
    let mut out = String::new();
    write(element.page(), element, unwrapped, &mut out);
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn replace(page: &Page, old: &str, new: &str) -> edit::EditResult {
        let at = page.text.find(old).unwrap();
        edit::replace_text(page, at..at + old.len(), new)
    }

    #[test]
    fn a_row_is_repaired_in_a_table_that_is_too_long_to_be_rendered_for_it() {
        let rows = format!("| {} | b |\n", "word ".repeat(100)).repeat(MAX_BYTES / 900);
        for (row, tail) in [("| teh | [x](/gone) |", ""), ("| teh | [x][r] |", "\n[r]: /gone\n\nSee [r].\n")] {
            let table = |row: &str| format!("# Parts\n\n| a | b |\n|---|---|\n{rows}{row}\n{rows}{tail}");
            let page = Page::sample_stored(&table(row), Syntax::Markdown);
            let repairs = [replace(&page, "teh", "t|he").unwrap(), edit::unlink(&page, &page.links[0]).unwrap()];
            let (text, _) = edit::apply(&page.source, repairs.iter().map(Vec::as_slice));
            assert!(text.starts_with(&table("| t\\|he | x |")[..2 * rows.len()]));
        }
    }

    #[test]
    fn no_edit_is_proven_once_the_check_is_stopped() {
        let (mut page, stop) = (Page::sample_stored("See teh map.", Syntax::Markdown), StopFlag::default());
        page.stop = Some(stop.clone());
        assert!(replace(&page, "teh", "the").is_ok());
        drop(stop.set_on_drop());
        assert!(replace(&page, "teh", "the").is_err());
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(4000))]
        #[test]
        fn leaving_out_the_other_rows_changes_no_verdict(
            cells in prop::collection::vec(prop::sample::select(vec![
                "a", "b c", "[a](/x)", "[- a](/x)", "[# a](/x)", "*[a ](/x)*", "![a](/x)", "[a][r]", "<b>", "</b>", "`",
                "<code>", "{{< a", ">}}", "$$", "$a", "\\[", "\\]", "<!--", "-->", "{% raw %}", "<a href=/y>a</a>", "\\", "",
            ]), 10),
            bar in "[|]?",
            quote in "(> )?",
        ) {
            let rows: String = cells.chunks(2).map(|row| format!("{quote}{bar}{} | {}\n", row[0], row[1])).collect();
            let page = Page::sample_stored(&format!("{quote}h | i\n{quote}-- | --\n{rows}\n[r]: /z\n"), Syntax::Markdown);
            for anchor in page.elements_named(&["a"]) {
                let Some(end) = anchor.end_tag() else { continue };
                let (edits, start) = ([Edit::removal(anchor.start_tag()), Edit::removal(end)], [anchor.span().start]);
                let whole = SourceParts(vec![window(&page, &edits)]);
                let verdict = |parts| has_intended_effect(&page, &IntendedChange::Unwrap(&start), &edits, parts);
                if let Some(shorter) = &whole.without_other_rows(&page, &edits) {
                    prop_assert_eq!(verdict(shorter), verdict(&whole), "{}", page.source);
                }
            }
        }
    }
}
