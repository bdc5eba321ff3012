//! The words around a link and at its destination, by which a person judges whether the two belong together.

use sitemend_base::url_passwords::{mask, mask_part};
use sitemend_base::wording::shorten;

use crate::span::{text_after, text_before};
use crate::text::{PageText, collapse};
use crate::tree::tags;
use crate::{Link, Page};

/// A sentence is cut at this distance from its link, on either side.
const CONTEXT_BYTES: usize = 160;

/// The sentence that has a link. The three parts join with nothing between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkSentence {
    pub before: String,
    /// The link's own text, or an image's alternative text.
    pub link: String,
    pub after: String,
}

impl Page {
    /// Returns the link's sentence, or `None` for a link that has no words, such as a style sheet's.
    pub fn sentence_of(&self, link: &Link) -> Option<LinkSentence> {
        let (element, text) = (self.element(link.element), &*self.text);
        let range = element.text_range();
        let words = collapse(&mask_part(text, range.clone()));
        if words.is_empty() {
            let alternative =
                std::iter::once(element).chain(element.descendants()).find_map(|one| one.attribute("alt"));
            // An image stands between blocks of text, so no sentence is its own.
            let link = collapse(&mask(alternative?));
            return Some(LinkSentence { before: String::new(), link, after: String::new() });
        }
        let before = text_before(text, range.start, CONTEXT_BYTES);
        let (open, before) = match sentence_ends(before).last() {
            Some(end) => ("", &before[end..]),
            None if before.len() == range.start => ("", before),
            None => ("…", before.split_once(' ').map_or(before, |(_, rest)| rest)),
        };
        let after = text_after(text, range.end, CONTEXT_BYTES);
        let (after, close) = match sentence_ends(after).next() {
            Some(end) => (&after[..end], ""),
            None if range.end + after.len() == text.len() => (after, ""),
            None => (after.rsplit_once(' ').map_or(after, |(rest, _)| rest), "…"),
        };
        let gap = |is_spaced: bool| if is_spaced { " " } else { "" };
        let (own, is_space) = (&text[range.clone()], char::is_whitespace);
        let lead = collapse(&mask_part(text, range.start - before.len()..range.start));
        let tail = collapse(&mask_part(text, range.end..range.end + after.len()));
        let lead_gap = gap(!lead.is_empty() && (before.ends_with(is_space) || own.starts_with(is_space)));
        let tail_gap = gap(!tail.is_empty() && (after.starts_with(is_space) || own.ends_with(is_space)));
        Some(LinkSentence {
            before: format!("{open}{lead}{lead_gap}"),
            link: words,
            after: format!("{tail_gap}{tail}{close}"),
        })
    }

    /// Returns the first words at the element with this id, after it if it is a heading, cut to `most` characters.
    pub fn words_at(&self, id: &str, most: usize) -> Option<String> {
        let (element, ..) = self.attributes(&["id"]).find(|(.., value)| *value == id)?;
        let heading = element.self_and_ancestors().find(|around| tags::is_heading(around.name()));
        let start = heading.map_or(element.text_range().start, |heading| heading.text_range().end);
        let end = start + text_after(&self.text, start, 8 * most).len();
        Some(shorten(&collapse(&mask_part(&self.text, start..end)), most).into_owned())
    }
}

/// Returns the offset after each end of a sentence or of a block.
fn sentence_ends(text: &str) -> impl Iterator<Item = usize> {
    text.char_indices().filter_map(|(at, mark)| {
        let end = at + mark.len_utf8();
        let is_end = match mark {
            PageText::BREAK | '。' | '！' | '？' => true,
            '.' | '!' | '?' => {
                let rest = &text[end..];
                // After "e.g." the sentence goes on in lower case.
                rest.starts_with(char::is_whitespace) && !rest.trim_start().starts_with(char::is_lowercase)
            }
            _ => false,
        };
        is_end.then_some(end)
    })
}

#[cfg(test)]
mod tests {
    use crate::Page;

    fn sentence(html: &str) -> Option<String> {
        let page = Page::sample(html);
        page.sentence_of(&page.links[0]).map(|one| format!("{}[{}]{}", one.before, one.link, one.after))
    }

    #[test]
    fn a_links_sentence_ends_at_a_full_stop_or_with_its_block() {
        for (html, expected) in [
            ("<p>One. Read\n the <a href=/a>guide</a>, e.g. now. Two.", "Read the [guide], e.g. now."),
            ("<h1>Title</h1><p>See<a href=/a> this </a>too<p>Next", "See [this] too"),
            ("<p>前です。これは<a href=/a>案内</a>です。次", "これは[案内]です。"),
            ("<p>Look.<p><img src=/a.png alt='A tripod'><p>Next", "[A tripod]"),
        ] {
            assert_eq!(sentence(html).as_deref(), Some(expected));
        }
        assert_eq!(sentence("<link rel=stylesheet href=/a.css><p>Words"), None);
    }

    #[test]
    fn a_long_sentence_is_cut_between_words() {
        let shown = sentence(&format!("<p>{0}<a href=/a>it</a> {0}", "café ".repeat(99))).unwrap();
        assert!(shown.starts_with("…café ") && shown.ends_with(" café…") && shown.len() < 400, "{shown}");
    }

    #[test]
    fn a_sections_words_begin_after_its_heading() {
        let page = Page::sample("<p>Intro<h2 id=legs>Legs</h2><p>Three are enough.<p id=end>Done.");
        assert_eq!(page.words_at("legs", 9).as_deref(), Some("Three are…"));
        assert_eq!([page.words_at("end", 9), page.words_at("none", 9)], [Some("Done.".into()), None]);
    }
}
