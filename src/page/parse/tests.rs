//! What the tests of Markdown's dialects and of reStructuredText share.

use std::time::{Duration, Instant};

use crate::{Notation, Page, edit};

/// Lists the links in source order, as `Notation target`, or as written if they are plain.
pub(crate) fn links(page: &Page) -> Vec<String> {
    let mut links: Vec<_> = page.all_links().collect();
    links.sort_by_key(|link| link.element);
    let describe = |link: &&crate::Link| match link.notation {
        Notation::Address => page.written_address(link).into(),
        notation => format!("{notation:?} {}", page.written_address(link)),
    };
    links.iter().map(describe).collect()
}

pub(crate) fn prose(page: &Page) -> String {
    let stretches: Vec<&str> = page.text.prose().into_iter().map(|range| &page.text[range]).collect();
    crate::text::collapse(&stretches.join(" "))
}

/// Returns the source with its first link retargeted, unless that is held.
pub(crate) fn retargeted(page: &Page, new: &str) -> Option<String> {
    let link = page.all_links().min_by_key(|link| link.element).unwrap();
    Some(edit::apply(&page.source, [edit::retarget(page, link, new).ok()?.as_slice()]).0)
}

/// Checks that every span is one of the source, and that a retargeted link changes while the others stay.
pub(crate) fn assert_spans_and_edits(page: &Page) {
    let source = &page.source;
    let spans = page.elements().map(|element| element.span());
    assert!(spans.chain(page.skipped.iter().map(|piece| piece.span.clone())).all(|span| source.get(span).is_some()));
    page.silenced_lines(|_| true);
    let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
    for link in page.all_links() {
        page.link_excerpt(link);
        let written = without_spaces(&source[link.span.clone()]);
        let name = page.written_address(link);
        if !matches!(link.notation, Notation::Address | Notation::PathAlias) && name.is_ascii() {
            assert!(without_spaces(name).starts_with(&written), "{name:?} is not at {written:?} in {source:?}");
        }
        // An autolink becomes an inline link, and a fragment may stand after its tag.
        if link.fragment.is_some() || link.notation == Notation::Address && !name.starts_with('/') {
            continue;
        }
        let new = match link.notation {
            Notation::Address => "/new",
            Notation::PathAlias => "@site/new.md",
            _ => "./new.png",
        };
        let Ok(edits) = edit::retarget(page, link, new) else { continue };
        let edited = edit::apply(source, [edits.as_slice()]).0;
        assert_eq!(edited, format!("{}{new}{}", &source[..link.span.start], &source[link.span.end..]));
        let after = Page::stored_in(page.url.clone(), edited, page.syntax, page.dialect).unwrap();
        let is_it = |other: &crate::Link| other.notation == link.notation && after.written_address(other) == new;
        assert!(after.all_links().any(is_it), "{source:?} became {:?}", after.source);
    }
}

/// Checks that four times as much of a hostile piece takes far less than sixteen times as long.
pub(crate) fn assert_linear(piece: &str, read: impl Fn(&str)) {
    let time = |bytes: usize| {
        let source = piece.repeat(bytes / piece.len());
        let start = Instant::now();
        read(&source);
        start.elapsed()
    };
    // Other work on the machine can only make a run slower, so one quick round is proof.
    let is_linear = |_| time(160_000) < time(40_000) * 8 + Duration::from_millis(50);
    assert!((0..4).any(is_linear), "{piece:?}");
}
