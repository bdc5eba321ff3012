//! Works out from a document's two texts what a change does to it, so that no lane's word is needed. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use sitemend_base::url_passwords;
use sitemend_base::wording::shorten;
use sitemend_ledger::edit_summary::{EditKind, EditSummary};
use sitemend_page::{Link, LinkKind, Page};
use url::Url;

const MAX_QUOTE_CHARACTERS: usize = 200;

/// A link, and the page that has it.
#[derive(Clone, Copy)]
pub(crate) struct PageLink<'p> {
    pub page: &'p Page,
    pub link: &'p Link,
    /// The address of a `mailto:` link, which is none of the page's targets.
    mail: Option<&'p Url>,
}

impl<'p> PageLink<'p> {
    pub(crate) fn all(page: &'p Page) -> impl Iterator<Item = Self> {
        let mail_links = page.mail_links().iter().map(move |(link, mail)| Self { page, link, mail: Some(mail) });
        page.links.iter().map(move |link| Self { page, link, mail: None }).chain(mail_links)
    }

    pub(crate) fn of(page: &'p Page, link: &'p Link) -> Self {
        Self { page, link, mail: None }
    }

    pub(crate) fn is_setting(self) -> bool {
        self.page.element(self.link.element).is_setting()
    }

    pub(crate) fn is_mail(self) -> bool {
        self.mail.is_some()
    }

    pub(crate) fn address(self) -> Url {
        self.mail.cloned().unwrap_or_else(|| self.page.address(self.link))
    }

    /// Returns the link as the source spells it.
    pub(crate) fn written(self) -> &'p str {
        &self.page.source[self.link.span.clone()]
    }

    /// Whether the address is written out, and not filled in by a template.
    pub(crate) fn is_literal(self) -> bool {
        !self.written().contains(['{', '<'])
    }

    /// Returns what tells the link from others: its text, or an image's `alt`. Only letters and digits count, as a CMS
    /// changes quotes and dashes when it shows them.
    pub(crate) fn label(self) -> String {
        let element = self.page.element(self.link.element);
        let text = match self.link.kind {
            _ if self.is_setting() => {
                regex::regex!("<[^>]*>").replace_all(element.attribute("title").unwrap_or_default(), "").into_owned()
            }
            LinkKind::Anchor => element.text(),
            _ => element.attribute("alt").unwrap_or_default().to_owned(),
        };
        // A text that is an address changes with it.
        if looks_like_address(&text) {
            return String::new();
        }
        text.chars().filter(|c| c.is_alphanumeric()).take(MAX_QUOTE_CHARACTERS).collect()
    }

    fn text_offset(self) -> usize {
        self.page.element(self.link.element).text_range().start
    }
}

pub(crate) enum LinkEdit<'p> {
    Changed { old: PageLink<'p>, new: PageLink<'p> },
    Removed(PageLink<'p>),
    Added(PageLink<'p>),
}

/// Compares the links of two versions of a page. A new link is paired with the old one of its kind and label that was
/// nearest to it in the text. A `mailto:` link counts only as what another link has become.
pub(crate) fn link_edits<'p>(before: Option<&'p Page>, after: &'p Page) -> Vec<LinkEdit<'p>> {
    let old: Vec<PageLink> = before.into_iter().flat_map(PageLink::all).collect();
    let new: Vec<PageLink> = PageLink::all(after).collect();
    let kind = |link: PageLink| link.link.kind as u8;
    // The label comes first, or a link that is given the address of another would be taken for that other.
    let (_, old, new) = pair_up(old, new, |link| (kind(link), link.address(), link.written(), link.label()));
    let (mut changed, old, new) = pair_up(old, new, |link| (kind(link), link.address(), link.label()));
    let (_, old, new) = pair_up(old, new, |link| (kind(link), link.address(), link.written()));
    let (respelt, mut old, new) = pair_up(old, new, |link| (kind(link), link.address()));
    changed.extend(respelt);
    changed.retain(|(old, _)| !old.is_mail());
    old.retain(|link| !link.is_mail());
    let (repointed, old, new) = pair_up(old, new, |link| (kind(link), link.label()));
    changed.extend(repointed);
    let mut edits: Vec<LinkEdit> = changed.into_iter().map(|(old, new)| LinkEdit::Changed { old, new }).collect();
    edits.extend(old.into_iter().map(LinkEdit::Removed));
    edits.extend(new.into_iter().filter(|link| !link.is_mail()).map(LinkEdit::Added));
    edits
}

type PageLinkList<'p> = Vec<PageLink<'p>>;

/// Returns the pairs with equal keys, and the old and new links that are left.
fn pair_up<'p, Key: Ord>(
    old: PageLinkList<'p>,
    new: PageLinkList<'p>,
    key: impl Fn(PageLink<'p>) -> Key,
) -> (Vec<(PageLink<'p>, PageLink<'p>)>, PageLinkList<'p>, PageLinkList<'p>) {
    let mut waiting = BTreeMap::<Key, BTreeMap<(usize, usize), PageLink>>::new();
    for (index, link) in old.into_iter().enumerate() {
        waiting.entry(key(link)).or_default().insert((link.text_offset(), index), link);
    }
    let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
    for link in new {
        let offset = link.text_offset();
        let partner = waiting.get_mut(&key(link)).and_then(|alike| {
            let around = [alike.range((offset, 0)..).next(), alike.range(..(offset, 0)).next_back()];
            let nearest = around.into_iter().flatten().map(|(at, _)| *at).min_by_key(|at| at.0.abs_diff(offset))?;
            alike.remove(&nearest)
        });
        match partner {
            Some(old) => pairs.push((old, link)),
            None => unpaired.push(link),
        }
    }
    let mut left: PageLinkList = waiting.into_values().flat_map(BTreeMap::into_values).collect();
    left.sort_by_key(|link| link.link.span.start);
    (pairs, left, unpaired)
}

/// Describes the edits of a page for a person.
pub(crate) fn summarize_edits(before: &Page, after: &Page, links: &[LinkEdit]) -> Vec<EditSummary> {
    let quote = |link: &PageLink| Some(String::from(link.address()));
    let mut edits = Vec::new();
    for edit in links {
        let (kind, old, new) = match edit {
            LinkEdit::Changed { old, new } if old.address() == new.address() => {
                (EditKind::LinkRewritten, quote(old), Some(quoted(new.written())))
            }
            LinkEdit::Changed { old, new } => (EditKind::LinkRepointed, quote(old), quote(new)),
            LinkEdit::Removed(old) => (EditKind::LinkRemoved, quote(old), None),
            LinkEdit::Added(new) => (EditKind::LinkAdded, None, quote(new)),
        };
        edits.push(EditSummary::new(kind, old, new));
    }
    // The source also has titles and alternative texts, but there a changed link would count twice.
    if links.is_empty() {
        edits.extend(text_edits(&before.source, &after.source));
    } else {
        edits.extend(text_edits(&before.text, &after.text).into_iter().filter(|edit| !is_address(edit)));
    }
    edits
}

fn quoted(text: &str) -> String {
    shorten(&url_passwords::mask(text), MAX_QUOTE_CHARACTERS).into_owned()
}

fn is_address(edit: &EditSummary) -> bool {
    [&edit.old, &edit.new].iter().all(|text| text.as_deref().is_some_and(looks_like_address))
}

fn looks_like_address(text: &str) -> bool {
    text.contains('/') && !text.contains(' ')
}

/// Returns one edit for each stretch of changed words.
fn text_edits(before: &str, after: &str) -> Vec<EditSummary> {
    let is_separator = |c: char| c.is_ascii_whitespace() || "<>\"".contains(c);
    let [old, new]: [Vec<&str>; 2] =
        [before, after].map(|text| text.split(is_separator).filter(|word| !word.is_empty()).collect());
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(&old, &new);
    let quote = |words: &[&str]| (!words.is_empty()).then(|| quoted(&words.join(" ")));
    let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    let quotes = changed.map(|op| (quote(&old[op.old_range()]), quote(&new[op.new_range()])));
    quotes.map(|(old, new)| EditSummary::new(EditKind::TextRepaired, old, new)).collect()
}

/// Returns the ids on this page that its own links lead to.
pub(crate) fn ids_linked_within(page: &Page) -> BTreeSet<String> {
    let within = page.links.iter().filter(|link| page.targets[link.target as usize] == page.url);
    let fragments = within.filter_map(|link| link.fragment.as_deref());
    fragments.map(|id| percent_encoding::percent_decode_str(id).decode_utf8_lossy().into_owned()).collect()
}
#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    fn summary(before: &str, after: &str) -> Vec<String> {
        let [before, after] = [before, after].map(|text| Page::sample_stored(text, Syntax::Markdown));
        let short = |text: Option<String>| text.unwrap_or_default().replace("https://example.com", "");
        let edits = summarize_edits(&before, &after, &link_edits(Some(&before), &after));
        edits.into_iter().map(|edit| format!("{:?} {} > {}", edit.kind, short(edit.old), short(edit.new))).collect()
    }

    #[test]
    fn of_two_links_with_one_text_the_right_one_counts_as_removed() {
        let before = "See [here](/a) and [here](/b).";
        assert_eq!(summary(before, "See here and [here](/c)."), ["LinkRepointed /b > /c", "LinkRemoved /a > "]);
        assert_eq!(summary(before, "See [here](/c) and here."), ["LinkRepointed /a > /c", "LinkRemoved /b > "]);
    }

    #[test]
    fn a_link_may_be_given_the_address_that_a_later_one_has() {
        assert_eq!(summary("[One](/a) [two](/b)", "[One](/b) [two](/b)"), ["LinkRepointed /a > /b"]);
    }

    #[test]
    fn a_link_with_other_words_is_no_repointed_link() {
        assert_eq!(summary("[One](/a) two", "One [two](/b)"), ["LinkRemoved /a > ", "LinkAdded  > /b"]);
    }

    #[test]
    fn a_link_that_becomes_a_mail_link_is_repointed() {
        assert_eq!(
            summary(
                "[Us](mailto:a@example.org) or [us](b@example.org)",
                "[Us](mailto:a@example.org) or [us](mailto:b@example.org)"
            ),
            ["LinkRepointed /blog/b@example.org > mailto:b@example.org"]
        );
    }

    #[test]
    fn another_spelling_of_an_address_is_told_from_another_address() {
        assert_eq!(summary("[One](https://example.com/a)", "[One](/a)"), ["LinkRewritten /a > /a"]);
    }

    #[test]
    fn each_stretch_of_changed_words_is_one_text() {
        assert_eq!(
            summary("A cafÃ© on the PraÃ§a. ![naÃ¯ve](/a.png)", "A café on the Praça. ![naÃ¯ve](/a.png)"),
            ["TextRepaired cafÃ© > café", "TextRepaired PraÃ§a. > Praça."]
        );
    }
}
