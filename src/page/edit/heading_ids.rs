//! Finds the headings whose generated id an edit would change, and writes the old id out where it can.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use regex::regex;

use crate::edit::Edit;
use crate::heading_id_styles::styles;
use crate::text::collapse;
use crate::tree::tags;
use crate::{Element, Page, Syntax};

/// A heading that may have another id after an edit, so that links to the old one would break.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RewordedHeading {
    /// The heading's text before the edit, on one line.
    pub text: String,
    /// The ids that common generators made from that text, and no longer make. They are not percent-encoded.
    pub ids: Vec<String>,
}

/// Returns the headings of `before` that have no id of their own, and whose generated id may be another in `after`.
pub fn reworded(before: &Page, after: &Page) -> Vec<RewordedHeading> {
    let (old, new) = (without_own_id(before), without_own_id(after));
    if old == new {
        return Vec::new();
    }
    let mut headings: Vec<RewordedHeading> =
        old.iter().map(|text| RewordedHeading { text: text.clone(), ids: Vec::new() }).collect();
    for style in styles(before) {
        let (old_ids, new_ids) = (style.ids(&old), style.ids(&new));
        for (index, id) in old_ids.into_iter().enumerate() {
            // A repeated id can pass to another heading, and then its links lead to the wrong place.
            let is_kept = if old.len() == new.len() { new_ids[index] == id } else { new_ids.contains(&id) };
            if !is_kept && !id.is_empty() && !headings[index].ids.contains(&id) {
                headings[index].ids.push(id);
            }
        }
    }
    // An edit may have written the old id out.
    let written: Vec<&str> = headings_of(after).filter_map(own_id).collect();
    headings.retain(|heading| !heading.ids.is_empty() && !heading.ids.iter().any(|id| written.contains(&id.as_str())));
    headings
}

/// Whether one of the edits lies in a heading whose id is generated.
pub fn are_touched(page: &Page, edits: &[Edit]) -> bool {
    let is_edited = |heading: &Element| edits.iter().any(|edit| heading.span().contains(&edit.span.start));
    headings_of(page).filter(is_edited).any(|heading| own_id(heading).is_none())
}

/// Whether the Markdown has a `{#id}` already, which shows that its generator reads them.
pub fn has_written_ids(page: &Page) -> bool {
    let is_markdown = |heading: &Element| page.syntax.is_markdown() && heading.start_tag().is_empty();
    headings_of(page).filter(is_markdown).any(|heading| own_id(heading).is_some())
}

/// Returns the edit to `before` that gives the heading this id for good. None where Markdown has no sure place for it.
pub fn write_id(before: &Page, heading: &RewordedHeading, id: &str) -> Option<Edit> {
    let mut same = headings_of(before).filter(|one| own_id(*one).is_none() && one.text() == heading.text);
    id_edit(same.next().filter(|_| same.next().is_none())?, id)
}

fn id_edit(heading: Element, id: &str) -> Option<Edit> {
    let page = heading.page();
    let line = page.source[heading.span()].trim_end();
    let is_plain_heading = page.syntax.is_markdown()
        && line.starts_with('#')
        && !line.contains(['\n', '{'])
        && !line.ends_with(['#', '\\']);
    // Some generators take no other characters in a written id.
    let is_plain_id = id.starts_with(|c: char| c.is_ascii_alphabetic())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let end = heading.span().start + line.len();
    (is_plain_heading && is_plain_id).then(|| Edit { span: end..end, text: format!(" {{#{id}}}") })
}

/// Keeps the id of a heading that its own page links to, when `range` lies in one. Refuses if no edit can keep it.
pub(super) fn keep_for_own_links(page: &Page, range: &Range<usize>, new: &str) -> Result<Option<Edit>, String> {
    let mut around = page.element_at_text(range.start).self_and_ancestors();
    let heading = around.find(|element| tags::is_heading(element.name())).filter(|one| own_id(*one).is_none());
    let Some(heading) = heading else { return Ok(None) };
    let whole = heading.text_range();
    let after = page.text.get(range.end..whole.end).unwrap_or_default();
    let (old, new) = (heading.text(), collapse(&format!("{}{new}{after}", &page.text[whole.start..range.start])));
    let slugs = styles(page).map(|style| ((style.slug)(&old), (style.slug)(&new)));
    let lost: Vec<String> = slugs.filter(|(old, new)| old != new).map(|(old, _)| old).collect();

    let fragments = page.links.iter().filter_map(|link| link.fragment.as_deref());
    let mut linked: Vec<String> = fragments.map(|id| percent_decode_str(id).decode_utf8_lossy().into()).collect();
    // A repeated heading's id ends in a number.
    let unnumbered =
        |id: &str| id.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(['-', '_']).map(String::from);
    linked.retain(|id| lost.contains(id) || unnumbered(id).is_some_and(|id| lost.contains(&id)));
    let Some(id) = linked.first() else { return Ok(None) };
    let reworded = RewordedHeading { text: old, ids: lost };
    let can_keep = has_written_ids(page) && linked.iter().all(|other| other == id);
    let edit = can_keep.then(|| write_id(page, &reworded, id)).flatten();
    edit.map(Some).ok_or_else(|| "a link leads to this heading by its present text".into())
}

pub fn headings_of(page: &Page) -> impl Iterator<Item = Element<'_>> {
    page.elements_named(&["h1", "h2", "h3", "h4", "h5", "h6"])
}

fn without_own_id(page: &Page) -> Vec<String> {
    headings_of(page).filter(|heading| own_id(*heading).is_none()).map(Element::text).collect()
}

/// Returns the id that the author gave a heading.
fn own_id(heading: Element<'_>) -> Option<&str> {
    let written_id = regex!(r"(?mR)\{:?(?:[^{}\r\n]*\s)?#([^\s{}]+)[^{}\r\n]*\}[ \t#]*$");
    let page = heading.page();
    match page.syntax {
        Syntax::Lexical => None,
        Syntax::Rst if heading.start_tag().is_empty() => None,
        // The reader gives each Markdown heading an id, so only the source tells whether it was written.
        Syntax::Markdown | Syntax::Mdx if heading.start_tag().is_empty() => {
            Some(written_id.captures(&page.source[heading.span()])?.get(1)?.as_str())
        }
        _ => heading.attribute("id").filter(|id| !id.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lost_ids(before: &str, after: &str, syntax: Syntax) -> Vec<String> {
        let headings = reworded(&Page::sample_stored(before, syntax), &Page::sample_stored(after, syntax));
        headings.into_iter().flat_map(|heading| heading.ids).collect()
    }

    #[test]
    fn a_reworded_heading_loses_the_id_of_each_generator() {
        let ids = lost_ids("# Same\n## 2. Café & e-mail", "# Same\n## 2. Café & email", Syntax::Markdown);
        for id in
            ["2-café--e-mail", "2-cafe-e-mail", "caf--e-mail", "café-e-mail", "2.-café-&-e-mail", "_2-cafe-e-mail"]
        {
            assert!(ids.iter().any(|lost| lost == id), "{id} is not in {ids:?}");
        }
        assert!(!ids.iter().any(|lost| lost == "same"));
    }

    #[test]
    fn an_id_that_is_written_or_stays_the_same_is_not_lost() {
        for (before, after, syntax) in [
            ("## E-mail {#post}", "## Email {#post}", Syntax::Markdown),
            ("E-mail {: #post .wide }\n---", "Email {: #post .wide }\n---", Syntax::Markdown),
            ("## E-mail", "## Email {#e-mail}", Syntax::Markdown),
            ("## Wordpress\n\nA", "## WordPress\n\nB", Syntax::Markdown),
            ("<h2 id=post>E-mail</h2>", "<h2 id=post>Email</h2>", Syntax::WordPress),
        ] {
            assert_eq!(lost_ids(before, after, syntax), [""; 0], "{before}");
        }
    }

    #[test]
    fn a_heading_whose_number_moves_loses_its_id() {
        let ids = lost_ids("## E-mail\n## Email", "## Email\n## Email", Syntax::Markdown);
        assert!(ids.contains(&"email".into()) && ids.contains(&"e-mail".into()), "{ids:?}");
    }

    #[test]
    fn plugins_may_give_html_headings_their_ids() {
        let ids = lost_ids("<h2>By E-mail</h2>", "<h2>By Email</h2>", Syntax::WordPress);
        assert_eq!(ids, ["by-e-mail", "h-by-e-mail", "By_E-mail"]);
    }
}
