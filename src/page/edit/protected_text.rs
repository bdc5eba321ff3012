//! Text that reads like prose, but that something else depends on. No rule may reword it, in any syntax.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::front_matter::{self, FrontMatter};
use crate::parse::formulas;
use crate::title::{FrontMatterTitle, MAY_MOVE};
use crate::{Page, Syntax};

/// Refuses if `range` of the page's text may not become `new`.
pub(crate) fn ensure_rewordable(page: &Page, range: &Range<usize>, new: &str) -> Result<(), String> {
    let start = page.text.ceil_char_boundary(range.start.saturating_sub(formulas::MAX_BYTES));
    let around = &page.text[start..page.text.floor_char_boundary(range.end + formulas::MAX_BYTES)];
    let is_prose = |at: usize| !page.element_at_text(start + at).is_code();
    let holds_it = |formula: &Range<usize>| start + formula.start < range.end && range.start < start + formula.end;
    if formulas::find(around, is_prose).iter().any(holds_it) {
        return Err("the text is in a formula".into());
    }

    let offset = page.text.source_offset(range.start);
    if page.syntax == Syntax::Html {
        ensure_outside_template(page, offset)?;
    }
    if page.syntax.is_markdown() && offset < front_matter::unfenced_end(&page.source) {
        return Err("the text is in a header of `Key: value` lines, which the page's address may come from".into());
    }
    // Generators put a slug in lower case.
    let keeps_slug = page.text[range.clone()].to_lowercase() == new.to_lowercase()
        && !percent_encoding::percent_decode_str(page.url.path()).any(|byte| byte.is_ascii_uppercase());
    let title = FrontMatterTitle::of(page).filter(|title| title.span.contains(&offset));
    if !keeps_slug && title.is_some_and(|title| title.may_determine_path(page.url.path())) {
        return Err(MAY_MOVE.into());
    }
    Ok(())
}

/// Refuses text in a generator's front matter or template tags, which the HTML reader takes for prose.
fn ensure_outside_template(page: &Page, offset: usize) -> Result<(), String> {
    let matter = FrontMatter::lenient(&page.source);
    if offset < matter.end && !matter.prose_fields(&page.source).any(|field| field.span.contains(&offset)) {
        return Err("the text is a setting in the front matter".into());
    }
    let line = page.source[..offset].rsplit('\n').next().unwrap_or_default();
    if ends_in_template_tag(line) {
        return Err("the text is in a template's tag".into());
    }
    Ok(())
}

/// Refuses an address with a template's tag or a shortcode that the `old` one lacks, as the site's build would run it.
pub(crate) fn ensure_no_new_template_syntax(old: &str, new: &str) -> Result<(), String> {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
        let shortcode = r"\[/?[A-Za-z_][A-Za-z0-9_-]*(\]|[ /%+=][^\]]*\]?|$)";
        Regex::new(&[r"\{+[^{}]*\}*", "`[^`]*`?", "<[%?][^>]*>?", shortcode].join("|")).unwrap()
    });
    if SYNTAX.find_iter(new).all(|found| old.contains(found.as_str())) {
        return Ok(());
    }
    Err("the new address could be run as a template or a shortcode, unless its braces, backticks and square brackets \
         are percent-encoded"
        .into())
}

/// Whether the text ends within a `{{ … }}` or a `{% … %}`.
pub(crate) fn ends_in_template_tag(text: &str) -> bool {
    text.rfind("{{") > text.rfind("}}") || text.rfind("{%") > text.rfind("%}")
}

#[cfg(test)]
mod tests {
    use crate::{Page, Syntax, edit};

    #[test]
    fn a_link_gets_no_template_syntax_that_it_did_not_have() {
        let is_written = |old: &str, new: &str| {
            let page = Page::sample_stored(&format!("<a href=\"{old}\">a</a>"), Syntax::Html);
            edit::retarget(&page, &page.links[0], new).is_ok()
        };
        for new in ["/b?x={{%param`key`%}}", "/b#{%raw%}", "/b?x=${key}", "/b?x=[gallery]", "/[cta%20a=b]", "/<?=$a?>"]
        {
            assert!(!is_written("/a", new) && !is_written("/a?x={key}&y[z]=1", &new.replace("key", "pin")), "{new}");
        }
        assert!(is_written("/a?x={{id}}&y[z]=1", "/b?x={{id}}&y[z]=1") && !is_written("/a?x={id}", "/b?x={{id}}"));
        assert!(is_written("/a", "http://[fd00::1]/b?c[]=1&d=%7B%7Be%7D%7D"));
    }

    fn reworded(source: &str, syntax: Syntax, new: &str) -> Option<String> {
        let page = Page::sample_stored(source, syntax);
        let at = page.text.find("blog").unwrap();
        Some(edit::apply(source, [edit::replace_text(&page, at..at + 4, new).ok()?.as_slice()]).0)
    }

    #[test]
    fn what_html_only_seems_to_say_is_not_reworded() {
        for source in [
            r"<p>So \(n_{blog}\) grows.",
            "<p>So $$blog$$ grows.",
            "---\nlayout: blog\n---\n<p>Words",
            "---\ntitle: A blog\n---\n<p>Words",
            "<p>{% include blog %}",
        ] {
            assert_eq!(reworded(source, Syntax::Html, "journal"), None, "{source}");
        }
        let source = "---\ndescription: A blog\n---\n<p>For $5, or {{ price }}";
        assert_eq!(reworded(source, Syntax::Html, "journal"), Some(source.replace("blog", "journal")));
    }

    #[test]
    fn a_title_that_the_address_shows_may_only_change_its_capitals() {
        let source = "---\ntitle: A blog\n---\n";
        assert_eq!(reworded(source, Syntax::Markdown, "journal"), None);
        assert_eq!(reworded(source, Syntax::Markdown, "Blog"), Some(source.replace("blog", "Blog")));
    }

    #[test]
    fn a_header_without_fences_is_not_reworded() {
        for source in ["Title: A blog\n\nWords", "Date: 2020-01-01\r\nSlug: blog\r\n", "Date: 1\nTags: a\n    blog\n"] {
            assert_eq!(reworded(source, Syntax::Markdown, "journal"), None, "{source}");
        }
        for source in ["Title: Words\nDate: 2020-01-01\n\nA blog", "Note: a blog\n"] {
            assert_eq!(reworded(source, Syntax::Markdown, "journal"), Some(source.replace("blog", "journal")));
        }
    }
}
