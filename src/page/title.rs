//! Tells whether a page's address may come from its title, so that a repair of the title would move the page.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::front_matter::FrontMatter;
use crate::{Page, Syntax};

pub const MAY_MOVE: &str = "the page's address may come from its title. Give it a `slug` in its front matter";

/// The title in a source's front matter.
pub struct FrontMatterTitle {
    /// Where the title is written.
    pub span: Range<usize>,
    text: String,
    /// The front matter's own `url`, `permalink` or `slug`.
    slug: Option<String>,
}

impl FrontMatterTitle {
    pub fn of(page: &Page) -> Option<Self> {
        if !matches!(page.syntax, Syntax::Markdown | Syntax::Mdx | Syntax::Html) {
            return None;
        }
        let matter = FrontMatter::lenient(&page.source);
        let title = matter.prose_fields(&page.source).find(|field| field.key == "title")?;
        Some(Self { span: title.span, text: title.value, slug: matter.literal_slug().map(String::from) })
    }

    /// Whether the front matter spells out the address, or its last part.
    pub fn has_slug(&self) -> bool {
        self.slug.is_some()
    }

    /// Whether a generator may have made this path of the page's address from the title.
    pub(crate) fn may_determine_path(&self, path: &str) -> bool {
        let path = letters(&percent_decode_str(path).decode_utf8_lossy());
        // A pattern in the generator's config can take the title although the page has a slug.
        let is_slugs = self.slug.as_deref().is_some_and(|slug| path.contains(&letters(slug)));
        if is_slugs || !path.contains(char::is_alphabetic) {
            return false;
        }
        let (latin, others): (Vec<char>, _) = self.text.chars().filter(|c| c.is_alphabetic()).partition(char::is_ascii);
        // Generators transliterate other scripts in too many ways to look for the result.
        if latin.len() < others.len() {
            return true;
        }
        // They also drop accented letters and short words, and cut a long title off.
        let words = self.text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.len() > 1);
        let (found, missing): (Vec<&str>, _) = words.partition(|word| path.contains(&word.to_ascii_lowercase()));
        let long_words_found = found.iter().filter(|word| word.len() > 2).count();
        long_words_found >= 3 || found.concat().len() >= missing.concat().len()
    }
}

/// Reduces a text to lower-case letters and digits, without accents.
fn letters(text: &str) -> String {
    text.nfkd().filter(|c| c.is_alphanumeric() && !is_combining_mark(*c)).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_move(matter: &str, path: &str) -> bool {
        FrontMatterTitle::of(&Page::sample_stored(&format!("---\n{matter}\n---\n"), Syntax::Markdown))
            .unwrap()
            .may_determine_path(path)
    }

    #[test]
    fn an_address_with_a_trace_of_the_title_may_come_from_it() {
        for (matter, path) in [
            ("title: The E-mail Guide", "/2020/email_guide.html"),
            ("title: CafÃ© life", "/posts/caf%C3%A3-life/"),
            ("title: Seven ways with e-mail, and why nobody should ever follow them", "/seven-ways-with/"),
            ("title: Новая камера", "/novaya-kamera/"),
            ("title: E-mail\nslug: post", "/e-mail/"),
            ("title: E-mail\npermalink: '/{{ title | slugify }}/'", "/e-mail/"),
        ] {
            assert!(may_move(matter, path), "{matter}");
        }
    }

    #[test]
    fn a_slug_or_an_address_without_a_trace_frees_the_title() {
        for (matter, path) in [
            ("title: E-mail\nslug: e-mail", "/2020/e-mail/"),
            ("title: E-mail\nurl: /help/e-mail/", "/help/e-mail/"),
            ("title: How we read your e-mail", "/privacy/"),
            ("title: Новая камера", "/2020/17/"),
        ] {
            assert!(!may_move(matter, path), "{matter}");
        }
    }
}
