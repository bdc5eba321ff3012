//! Byte edits to a stored source. A rule says what should change; the syntax decides how, or refuses.

pub mod heading_ids;
mod html;
mod lexical;
mod markdown;
mod notated;
mod protected_text;
mod rst;
mod settings;
mod table_rows;
mod verify_markdown;
mod wordpress_blocks;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sitemend_base::url_passwords;

pub use self::settings::ONLY_ON_ORDER;
use crate::spanned_json::SpannedJsonString;
use crate::{Element, Link, Notation, Page, Syntax};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Edit {
    pub(crate) fn removal(span: Range<usize>) -> Self {
        Self { span, text: String::new() }
    }
}

/// The edits of one repair, or why there can be none, in words for a person.
pub type EditResult = Result<Vec<Edit>, String>;

/// Replaces a stretch of the page's text.
pub fn replace_text(page: &Page, range: Range<usize>, new: &str) -> EditResult {
    protected_text::ensure_rewordable(page, &range, new)?;
    let kept_id = heading_ids::keep_for_own_links(page, &range, new)?;
    let mut edits = match page.syntax {
        Syntax::Html | Syntax::Css => html::replace_text(page, range, new),
        Syntax::WordPress => wordpress_blocks::replace_text(page, range, new),
        Syntax::Rst => rst::replace_text(page, range, new),
        Syntax::Markdown | Syntax::Mdx => markdown::replace_text(page, range, new),
        Syntax::Lexical => lexical::replace_text(page, range, new),
        Syntax::Text | Syntax::Address => {
            let span = page.text.source_of(range).ok_or("the text is not stored as it is shown")?;
            Ok(vec![Edit { span, text: new.into() }])
        }
    }?;
    edits.extend(kept_id);
    Ok(edits)
}

/// Replaces a stretch of an attribute's decoded value.
pub fn replace_in_attribute(page: &Page, element: Element, name: &str, range: Range<usize>, new: &str) -> EditResult {
    match page.syntax {
        _ if element.is_setting() && name == "title" => settings::replace_in_label(page, element, range, new),
        _ if element.is_setting() => Err("the text is part of an address".into()),
        Syntax::Html | Syntax::Css | Syntax::Text | Syntax::Address => {
            html::replace_in_attribute(page, element, name, range, new)
        }
        Syntax::WordPress => wordpress_blocks::replace_in_attribute(page, element, name, range, new),
        Syntax::Rst => Err(rst::NOT_EDITED.into()),
        Syntax::Markdown | Syntax::Mdx => markdown::replace_in_attribute(page, element, name, range, new),
        Syntax::Lexical => lexical::replace_in_attribute(page, element, name, range, new),
    }
}

/// Gives a link another address. `new` is the address as it should read, not yet escaped. For a notated
/// link it is a target in the same notation, with any fragment, as [`Page::written_address`] gives one.
pub fn retarget(page: &Page, link: &Link, new: &str) -> EditResult {
    protected_text::ensure_no_new_template_syntax(page.written_address(link), new)?;
    if new.contains(&format!(":{}@", url_passwords::MASK)) {
        return Err("the new address needs a password, which sitemend does not keep".into());
    }
    match page.syntax {
        _ if link.notation != Notation::Address => notated::retarget(page, link, new),
        _ if page.element(link.element).is_setting() => settings::retarget(page, link, new),
        Syntax::Html | Syntax::Css | Syntax::Text | Syntax::Address => html::retarget(page, link, new),
        Syntax::WordPress => wordpress_blocks::retarget(page, link, new),
        Syntax::Rst => rst::retarget(page, link, new),
        Syntax::Markdown | Syntax::Mdx => markdown::retarget(page, link, new),
        Syntax::Lexical => lexical::retarget(page, link, new),
    }
}

/// Removes a link and keeps its text.
pub fn unlink(page: &Page, link: &Link) -> EditResult {
    match page.syntax {
        _ if link.notation != Notation::Address => Err("the link is in a generator's own notation".into()),
        _ if page.element(link.element).is_setting() => Err(ONLY_ON_ORDER.into()),
        Syntax::Html | Syntax::Css | Syntax::Text | Syntax::Address => html::unlink(page, link),
        Syntax::WordPress => wordpress_blocks::unlink(page, link)
            .map_err(|why| if unlink_on_order(page, link).is_ok() { ONLY_ON_ORDER.into() } else { why }),
        Syntax::Rst => Err(rst::NOT_EDITED.into()),
        Syntax::Markdown | Syntax::Mdx => markdown::unlink(page, link),
        Syntax::Lexical => lexical::unlink(page, link),
    }
}

/// Removes a link that only a person may: that of a WordPress menu item, button or image. Its label or picture stays.
pub fn unlink_on_order(page: &Page, link: &Link) -> EditResult {
    match page.syntax {
        _ if page.element(link.element).is_setting() => settings::unlink(page, link),
        Syntax::WordPress => wordpress_blocks::unlink_button_or_image(page, link),
        _ => Err("only a text link can be removed".into()),
    }
}

/// Applies whole repairs, in order, leaving out any that overlaps an earlier one. Returns the new
/// source, and for each repair whether it is in it.
pub fn apply<'e>(source: &str, repairs: impl IntoIterator<Item = &'e [Edit]>) -> (String, Vec<bool>) {
    let mut chosen = std::collections::BTreeMap::<usize, &Edit>::new();
    let mut taken = Vec::new();
    for edits in repairs {
        // Two links that share one definition ask for the very same edit.
        let clashes = |edit: &Edit| {
            let before = chosen.range(..edit.span.end.max(edit.span.start + 1)).next_back();
            let overlaps = |other: &Edit| other.span.end > edit.span.start || other.span.start == edit.span.start;
            source.get(edit.span.clone()).is_none()
                || before.is_some_and(|(_, other)| *other != edit && overlaps(other))
        };
        let apart = |one: &Edit, other: &Edit| {
            one == other || one.span.end <= other.span.start || other.span.end <= one.span.start
        };
        let sound = edits.iter().all(|one| edits.iter().all(|other| apart(one, other)));
        let fits = !edits.is_empty() && sound && !edits.iter().any(clashes);
        if fits {
            chosen.extend(edits.iter().map(|edit| (edit.span.start, edit)));
        }
        taken.push(fits);
    }
    let (mut result, mut copied) = (String::with_capacity(source.len()), 0);
    for edit in chosen.values() {
        result.push_str(&source[copied..edit.span.start]);
        result.push_str(&edit.text);
        copied = edit.span.end;
    }
    (result + &source[copied..], taken)
}

/// Makes the smallest edit that turns `span` of `source` into `new`.
pub fn minimal(source: &str, span: Range<usize>, new: &str) -> Edit {
    let (prefix, suffix) = common_affixes(&source[span.clone()], new);
    Edit { span: span.start + prefix..span.end - suffix, text: new[prefix..new.len() - suffix].into() }
}

/// Counts the bytes that two texts share at their start and at their end. Where the two could overlap, the end wins.
pub fn common_affixes(one: &str, other: &str) -> (usize, usize) {
    let shared = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let suffix: usize = one.chars().rev().zip(other.chars().rev()).map_while(shared).sum();
    let (one, other) = (&one[..one.len() - suffix], &other[..other.len() - suffix]);
    (one.chars().zip(other.chars()).map_while(shared).sum(), suffix)
}

impl SpannedJsonString {
    /// Turns an edit of the string's value into an edit of the JSON source.
    fn edit(&self, change: &Edit, escape: impl Fn(&str) -> String) -> Edit {
        Edit { span: self.source_of(change.span.clone()), text: escape(&change.text) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edited(html: &str, repair: impl Fn(&Page) -> EditResult) -> Result<String, String> {
        let page = Page::sample_stored(html, Syntax::Html);
        Ok(apply(html, [repair(&page)?.as_slice()]).0)
    }

    #[test]
    fn an_edit_touches_only_the_defect() {
        let relative = |page: &Page| retarget(page, &page.links[0], "/a?x=1&y=2");
        assert_eq!(
            edited("<A  href='https://e.com/a?x=1&#038;y=2'>", relative).unwrap(),
            "<A  href='/a?x=1&#038;y=2'>"
        );
        let unlinked = edited("<p>See <a href=/x><b>this</b></A >.", |page| unlink(page, &page.links[0]));
        assert_eq!(unlinked.unwrap(), "<p>See <b>this</b>.");
    }

    #[test]
    fn an_edit_that_would_change_more_is_refused() {
        assert!(edited("<p>a<b>b</b>", |page| replace_text(page, 0..2, "x")).is_err());
        assert!(edited("<a id=here href=/x>x</a>", |page| unlink(page, &page.links[0])).is_err());
        assert!(edited("<p><a href=/x>x<p>", |page| unlink(page, &page.links[0])).is_err());
        assert!(edited("R&<a href=/x>amp;</a>", |page| unlink(page, &page.links[0])).is_err());
    }

    #[test]
    fn of_two_repairs_that_overlap_only_the_first_is_made() {
        let edit = |span, text: &str| vec![Edit { span, text: text.into() }];
        let repairs = [edit(1..3, "X"), edit(2..4, "Y"), edit(1..3, "X"), edit(3..4, ""), edit(0..9, "")];
        let (text, taken) = apply("abcde", repairs.iter().map(Vec::as_slice));
        assert_eq!((text.as_str(), taken), ("aXe", vec![true, false, true, true, false]));
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn new_text_reads_back_as_given(new in "[a<>&\"' ;#é=]{1,8}", quote in "[\"']") {
            let html = format!("<p title={quote}a&amp;OLD z{quote}>x &lt;OLD&gt; <i>y</i></p>");
            let text = edited(&html, |page| replace_text(page, 3..6, &new)).unwrap();
            prop_assert_eq!(&*Page::sample(&text).text, format!("x <{new}> y\x0c"));
            let paragraph = |page: &Page| page.body().children().next().unwrap().index;
            let title = edited(&html, |page| replace_in_attribute(page, page.element(paragraph(page)), "title", 2..5, &new));
            let page = Page::sample(&title.unwrap());
            let expected = format!("a&{new} z");
            prop_assert_eq!(page.element(paragraph(&page)).attribute("title"), Some(expected.as_str()));
        }
    }
}
