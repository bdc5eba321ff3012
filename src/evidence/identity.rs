//! The few bytes by which a page, a section or a file is recognised at another address. The ledger stores these types
//! in a binary form that follows the order of their fields.
//!
//! No page's text can be read back from them.
//!
//! | for each | it keeps |
//! | --- | --- |
//! | page | its address, the first 80 bytes of its title, its language, its post or source file, and a 192-byte sketch of its text |
//! | heading with an id | the id, and a 48-byte sketch of its section |
//! | file | its size, and a hash of its `ETag` or date |

use serde::{Deserialize, Serialize};
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_page::editable_content::EditableContent;
use sitemend_page::heading_ids::headings_of;
use sitemend_page::{Element, LinkKind, Page, Selector};

use crate::address_key::letters_of;
use crate::language::Language;
use crate::text_sketch::{Sketcher, TextSketch, for_each_word};

const MAX_TITLE_BYTES: usize = 80;
const MAX_ID_BYTES: usize = 200;
/// Of a page with more headings that have an id, only the first are remembered.
const MAX_SECTIONS: usize = 300;
const TITLE_SEPARATORS: [&str; 7] = [" | ", " - ", " – ", " — ", " · ", " :: ", " » "];

/// What answers at an address.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Identity {
    /// The address answers, and what it gave was not read.
    #[default]
    Unread,
    Page(PageIdentity),
    File(FileIdentity),
    /// The page only sends its reader on, so no link should be pointed at it.
    RedirectStub,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct PageIdentity {
    pub title: Box<str>,
    pub(crate) language: Option<Language>,
    /// The document in the store that makes the page, such as `posts/7` or a source file's path.
    pub place: Option<Box<str>>,
    pub(crate) text: TextSketch,
    pub(crate) sections: Box<[SectionIdentity]>,
    /// See [`PageIdentity::take_texts`].
    #[serde(skip)]
    lacks_texts: bool,
}

/// The sketches of a page's text and of its sections.
#[derive(Deserialize, Serialize)]
pub struct PageTexts {
    text: TextSketch,
    sections: Box<[SectionIdentity]>,
}

/// A heading with an id, and the text up to the next heading.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct SectionIdentity {
    pub id: Box<str>,
    /// The [`heading_hash`] of its heading.
    pub heading: u32,
    pub text: TextSketch,
    pub lifetime: Lifetime,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct FileIdentity {
    pub size: u64,
    /// A hash of its `ETag`, or else of its `Last-Modified`.
    pub validator: Option<u64>,
}

/// From which sweep to which a text was at its address. Sweeps are numbered, as a clock may be wrong.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct Lifetime {
    pub first: u32,
    /// The last sweep that saw it, once it is gone.
    pub last: Option<u32>,
}

impl Lifetime {
    /// That of a page which only the store's history has. Nothing says which pages are newer.
    pub(crate) const UNKNOWN: Self = Self { first: 0, last: Some(u32::MAX) };

    /// Whether this text came when `other` had gone. Two that stood side by side are two things, however alike.
    pub(crate) fn follows(self, other: Self) -> bool {
        other.last.is_some_and(|last| self.first > last)
    }

    pub(crate) fn is_over(self) -> bool {
        self.last.is_some()
    }
}

impl Identity {
    /// Identifies a page. `content` is `[rules] content`.
    pub fn of_page(page: &Page, content: Option<&Selector>) -> Self {
        let is_stub = page.links.iter().any(|link| link.kind == LinkKind::Refresh && *page.target(link) != page.url);
        if is_stub { Self::RedirectStub } else { Self::Page(PageIdentity::of(page, content)) }
    }

    pub fn of_file(size: u64, validator: Option<&str>) -> Self {
        Self::File(FileIdentity { size, validator: validator.map(fingerprint_of) })
    }
}

impl PageIdentity {
    pub fn of(page: &Page, content: Option<&Selector>) -> Self {
        let (text, sections) = sketch_sections(page, content);
        // An API names a document by its kind and number, such as `/wp-json/wp/v2/posts/7`.
        let place = page.api_route().and_then(|route| {
            let mut segments = route.trim_end_matches('/').rsplit('/');
            let number = segments.next()?.parse::<u64>().ok()?;
            Some(format!("{}/{number}", segments.next().filter(|kind| kind.len() <= 30)?).into())
        });
        let language = page.elements_named(&["html"]).next().and_then(|html| Language::of_tag(html.attribute("lang")?));
        Self { language, place, text, sections, ..Self::default() }.with_title(&title_of(page))
    }

    /// Takes out most of the identity's bytes. What is left tells whether two pages have the same text, and cannot be
    /// compared with a page that is gone, be asked for a section, or be stored.
    pub fn take_texts(&mut self) -> PageTexts {
        self.lacks_texts = true;
        let digest = self.text.digest();
        PageTexts { text: std::mem::replace(&mut self.text, digest), sections: std::mem::take(&mut self.sections) }
    }

    pub fn put_texts(&mut self, PageTexts { text, sections }: PageTexts) {
        (self.text, self.sections, self.lacks_texts) = (text, sections, false);
    }

    pub fn lacks_texts(&self) -> bool {
        self.lacks_texts
    }

    /// Whether a page that was read just now has this one's title, and most of its text.
    pub fn is_recognised_in(&self, now: &Self) -> bool {
        self.title == now.title && self.text.similarity(&now.text) >= 0.5
    }

    pub fn with_title(self, title: &str) -> Self {
        let title = match title.floor_char_boundary(MAX_TITLE_BYTES - '…'.len_utf8()) {
            end if title.len() > MAX_TITLE_BYTES => format!("{}…", &title[..end]),
            _ => title.into(),
        };
        Self { title: title.into(), ..self }
    }
}

/// Hashes a heading, or an id that was made from one, so that the two agree.
pub(crate) fn heading_hash(text: &str) -> u32 {
    fingerprint_of(&letters_of(text)) as u32
}

/// Returns the page's own title, without the site's name. An old theme has that name in its `h1`.
fn title_of(page: &Page) -> String {
    let whole = page.elements_named(&["title"]).next().map(Element::text).unwrap_or_default();
    let split = TITLE_SEPARATORS.iter().fold(whole.clone(), |title, separator| title.replace(separator, "\n"));
    let headings: Vec<_> = page.elements_named(&["h1", "h2"]).take(6).map(|one| (one, heading_text(one))).collect();
    let is_in_title = |text: &str| !text.is_empty() && (whole == text || split.lines().any(|part| part == text));
    // A theme's name comes first, in the same element as the page's own heading or a higher one.
    let named = headings.iter().rfind(|(_, text)| is_in_title(text));
    let last_h1 = || headings.iter().rfind(|(heading, text)| heading.name() == "h1" && !text.is_empty());
    let first_h1 = || headings.iter().find(|(heading, text)| heading.name() == "h1" && !text.is_empty());
    let heading = match named {
        Some((_, text)) if !whole.starts_with(text.as_str()) => last_h1().filter(|(_, h1)| !is_in_title(h1)).or(named),
        named => named.or_else(first_h1),
    };
    heading.map_or_else(|| split.lines().next().unwrap_or_default().into(), |(_, text)| text.clone())
}

/// Returns a heading's words, without the sign of its link to itself.
fn heading_text(heading: Element) -> String {
    heading
        .text()
        .trim_end_matches(['¶', '§', '\u{200b}', '🔗', ' '])
        .trim_end_matches(" #")
        .trim_start_matches('§')
        .into()
}

/// Finds the id by which links lead to a heading: its own, an anchor's within it, or that of the section that it opens.
fn id_of(heading: Element<'_>) -> Option<&str> {
    let within = || heading.descendants().find_map(|inner| inner.attribute("id").or(inner.attribute("name")));
    let opened = || {
        let section =
            heading.parent().filter(|parent| parent.name() == "section" || parent.has_token("class", "section"))?;
        let before = &heading.page().text[section.text_range().start..heading.text_range().start];
        section.attribute("id").filter(|_| before.trim().is_empty())
    };
    heading.attribute("id").or_else(within).or_else(opened).filter(|id| !id.is_empty() && id.len() <= MAX_ID_BYTES)
}

/// Sketches the page's own text, and in the same pass each section that has an id.
fn sketch_sections(page: &Page, content: Option<&Selector>) -> (TextSketch, Box<[SectionIdentity]>) {
    let (mut whole, mut sections) = (Sketcher::new(TextSketch::PAGE_SLOTS), Vec::new());
    let mut open: Option<(Element, &str, Sketcher)> = None;
    let close = |(heading, id, text): (Element, &str, Sketcher)| SectionIdentity {
        id: id.into(),
        heading: heading_hash(&heading.text()),
        text: text.finish(),
        lifetime: Lifetime::default(),
    };
    let mut headings = headings_of(page).peekable();
    for range in EditableContent::of(page, content).text_ranges_or_all(page) {
        let mut at = range.start;
        loop {
            while headings.next_if(|heading| heading.text_range().start < at).is_some() {}
            let heading = headings.next_if(|heading| heading.text_range().start < range.end);
            let end = heading.map_or(range.end, |heading| heading.text_range().start);
            for_each_word(&page.text[at..end], |word| {
                whole.add_word(word);
                open.iter_mut().for_each(|(.., section)| section.add_word(word));
            });
            let Some(heading) = heading else { break };
            at = heading.text_range().end.clamp(end, range.end);
            for_each_word(&page.text[end..at], |word| whole.add_word(word));
            sections.extend(open.take().map(close));
            let id = id_of(heading).filter(|_| sections.len() < MAX_SECTIONS);
            open = id.map(|id| (heading, id, Sketcher::new(TextSketch::SECTION_SLOTS)));
        }
    }
    sections.extend(open.map(close));
    (whole.finish(), sections.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(html: &str) -> PageIdentity {
        PageIdentity::of(&Page::sample(html), None)
    }

    #[test]
    fn the_title_is_the_pages_own_and_not_the_sites_name() {
        for (html, title) in [
            ("<title>Tripods | Slow Shutter</title><h1>Slow Shutter</h1><h2>Tripods</h2><h2>Legs</h2>", "Tripods"),
            ("<title>Slow Shutter - Tripods</title><h1>Slow Shutter</h1><h1>Tripods</h1>", "Tripods"),
            ("<title>Legs - The Book</title><h1>The Book</h1><h1>Choosing legs</h1>", "Choosing legs"),
            ("<title>Slow Shutter</title><h1>Tripods<a href='#t'>¶</a></h1><h2>Legs</h2>", "Tripods"),
            ("<title>Learn C# – Slow Shutter</title><p>No heading", "Learn C#"),
        ] {
            assert_eq!(&*identity(html).title, title, "{html}");
        }
    }

    #[test]
    fn a_new_theme_leaves_the_sketch_as_it_was() {
        let text = "<h1>Tripods</h1><p>Light, steady or cheap: a tripod can be any two of these.</p>";
        let plain = identity(&format!("<header>Old name of the site</header>{text}<footer>Made by hand</footer>"));
        let themed = identity(&format!("<div>A banner here</div><main><nav>One two three four</nav>{text}</main>"));
        assert_eq!(plain.text, themed.text);
        assert_eq!(plain.text, TextSketch::of_page(&Page::sample(text), None));
    }

    #[test]
    fn a_section_is_known_by_any_id_that_leads_to_its_heading() {
        let html = "<nav><h2 id=menu>Menu</h2></nav><h2 id=own>A</h2><p>one two three four</p><h2>No id</h2><p>five six\
            <h2><a name=inner></a>B</h2><section id=outer><h3>C</h3><p>seven</p><h3>D</h3></section>";
        let sections = identity(html).sections;
        let found: Vec<(&str, u32)> = sections.iter().map(|one| (&*one.id, one.text.length)).collect();
        assert_eq!(found, [("own", 2), ("inner", 0), ("outer", 0)]);
    }

    #[test]
    fn a_page_names_its_place_by_its_link_to_an_api() {
        let link = |href| identity(&format!("<link rel=alternate type=application/json href='{href}'>")).place;
        assert_eq!(link("/wp-json/wp/v2/pages/9").as_deref(), Some("pages/9"));
        assert_eq!(link("/?rest_route=/wp/v2/tags/3").as_deref(), Some("tags/3"));
        assert_eq!(link("/feed.json"), None);
    }

    #[test]
    fn the_largest_identity_of_a_page_has_about_300_bytes() {
        let words: String = (0..5000).map(|number| format!("word{number} ")).collect();
        let head = "<html lang=en><link rel=alternate type=application/json href=/wp-json/wp/v2/posts/123456>";
        let stored = postcard::to_stdvec(&identity(&format!("{head}<h1>{words}</h1>"))).unwrap();
        assert!((280..=300).contains(&stored.len()), "{}", stored.len());
    }
}
