//! What a served page looks like, as far as that tells one of the site's pages from a placeholder for it: a maintenance
//! page, or a wall.

use serde::{Deserialize, Serialize};
use sitemend_base::address::host_and_port;
use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_evidence::PageSignature;
use sitemend_page::{LinkKind, Page};

pub(crate) const MAINTENANCE_REASON: &str = "it shows a maintenance page";

/// These are whole phrases, since "maintenance" alone is also a trade. Other wordings are known by replacing many
/// pages.
const MAINTENANCE_PHRASES: &[&str] = &[
    "down for maintenance",
    "under maintenance",
    "undergoing maintenance",
    "maintenance mode",
    "scheduled maintenance",
    "maintenance in progress",
    "be back soon",
    "be back shortly",
    "be right back",
    "temporarily unavailable",
    "temporarily down",
    "service unavailable",
    "wartungsmodus",
    "en maintenance",
    "en mantenimiento",
    "em manutenção",
    "in manutenzione",
    "in onderhoud",
    "przerwa techniczna",
    "технические работы",
    "メンテナンス中",
    "维护中",
];

const WALL_PHRASES: &[&str] =
    &["access denied", "forbidden", "log in", "login", "members only", "restricted", "sign in"];

/// What the answers of a placeholder have in common. It may keep each page's title or `h1`, or vary a word of its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignaturePart {
    Content,
    Body,
    Heading,
}

impl SignaturePart {
    pub const ALL: [Self; 3] = [Self::Content, Self::Body, Self::Heading];

    pub fn of(self, signature: PageSignature) -> u32 {
        match self {
            Self::Content => signature.content,
            Self::Body => signature.body,
            Self::Heading => signature.heading,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct PageAppearance {
    pub signature: PageSignature,
    pub is_short: bool,
    has_heading: bool,
    /// The page is short, and its title or heading says that the site is away for now. On a dead end, any text may.
    pub says_maintenance: bool,
    /// The page is short, and says so anywhere. That may be only a banner.
    pub mentions_maintenance: bool,
    /// The page is short, and has a password field or a heading that turns the reader away.
    pub denies_access: bool,
    /// A script makes the content, so it is served the same at every address.
    pub is_shell: bool,
    /// The page is a shell, or has a script and neither an `h1` nor a link, as an app has while it loads.
    pub may_be_app: bool,
    pub has_scripts: bool,
    /// The page is short, and has no link to the site, not even to itself.
    pub is_dead_end: bool,
    /// The page links to itself, and to no other page of the site.
    pub is_only_page: bool,
    pub link_count: u32,
}

impl PageAppearance {
    pub fn of(page: &Page) -> Self {
        // A placeholder is short, the menus of a theme included.
        let (is_short, has_scripts) = (page.text.len() < PageSignature::SHORT_TEXT_BYTES, has_scripts(page));
        let headings: Vec<_> = page.elements_named(&["title", "h1"]).take(4).map(|element| element.text()).collect();
        let heading_text = plain_words(&headings.join(" "));
        let says = |phrases: &[&str]| is_short && phrases.iter().any(|phrase| has_phrase(&heading_text, phrase));
        let mentions_maintenance = is_short && {
            let text = plain_words(&page.text);
            MAINTENANCE_PHRASES.iter().any(|phrase| has_phrase(&text, phrase))
        };
        let leads_on = page.links.iter().filter(|link| matches!(link.kind, LinkKind::Anchor | LinkKind::Frame));
        let targets = leads_on.map(|link| &page.targets[link.target as usize]);
        let link_count = targets.clone().count() as u32;
        let on_site = targets.filter(|url| host_and_port(url) == host_and_port(&page.url));
        let links_to_site = on_site.clone().next().is_some();
        let is_dead_end = is_short && !links_to_site;
        let is_shell = is_short && is_script_shell(page);
        Self {
            signature: PageSignature::of(page),
            is_short,
            has_heading: !heading_text.is_empty(),
            says_maintenance: says(MAINTENANCE_PHRASES) || is_dead_end && !is_shell && mentions_maintenance,
            mentions_maintenance,
            denies_access: says(WALL_PHRASES)
                || is_short && page.elements_named(&["input"]).any(|input| input.has_token("type", "password")),
            is_shell,
            may_be_app: is_shell || has_scripts && link_count == 0 && page.elements_named(&["h1"]).next().is_none(),
            has_scripts,
            is_dead_end,
            is_only_page: links_to_site && on_site.clone().all(|url| url.path() == page.url.path()),
            link_count,
        }
    }

    /// Returns the hash of this part, if a placeholder could be known by it. Long pages may well share a heading.
    pub fn part(&self, part: SignaturePart) -> Option<u32> {
        (part != SignaturePart::Heading || self.is_short && self.has_heading).then(|| part.of(self.signature))
    }

    pub fn shares(&self, part: SignaturePart, other: &Self) -> bool {
        self.part(part).is_some() && self.part(part) == other.part(part)
    }

    /// Whether both could be answers of one placeholder.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        self.shares(SignaturePart::Content, other)
            || self.shares(SignaturePart::Heading, other)
            || self.mentions_maintenance && self.shares(SignaturePart::Body, other)
    }

    /// Whether the page was known by another heading when the site was healthy.
    pub(crate) fn has_new_heading(&self, before: Option<PageSignature>) -> bool {
        before.is_some_and(|before| before.heading != self.signature.heading)
    }

    /// Whether the page announces maintenance, and did not when the site was healthy.
    pub(crate) fn is_new_maintenance_notice(&self, before: Option<PageSignature>) -> bool {
        self.says_maintenance && (before.is_none() || self.has_new_heading(before))
    }

    pub(crate) fn shows_the_same_as(&self, other: &Self) -> bool {
        !self.is_shell && self.signature.content == other.signature.content
    }
}

fn plain_words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether the text has the phrase in whole words: "garden maintenance" does not have "en maintenance".
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    let is_whole = |(at, _)| !text[..at].ends_with(is_letter) && !text[at + phrase.len()..].starts_with(is_letter);
    // The first test is far quicker than setting up the second.
    text.contains(phrase) && text.match_indices(phrase).any(is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(html: &str) -> PageAppearance {
        PageAppearance::of(&Page::sample(html))
    }

    #[test]
    fn a_request_id_or_an_echoed_address_makes_no_other_page_and_a_heading_does() {
        let wall = |detail: &str| of(&format!("<h1>Hetki vain</h1><p>Palaamme pian. {detail}"));
        assert!(wall("/shop 12:00:01 a81f").shows_the_same_as(&wall("/about/us 12:00:02 77c0")));
        assert!(!of("<h1>Day 1</h1><p>Rain.").shows_the_same_as(&of("<h1>Day 2</h1><p>Rain.")));
    }

    #[test]
    fn the_shell_of_an_app_stands_in_for_nothing() {
        let shell = of("<title>Atlas</title><div id=app></div><script src=/app.js></script>");
        assert!(!shell.shows_the_same_as(&shell) && shell.may_be_app);
    }

    #[test]
    fn an_article_about_maintenance_is_no_notice() {
        assert!(of("<title>Down for\n Maintenance</title>").says_maintenance);
        assert!(!of("<h1>Garden maintenance</h1>").says_maintenance);
        assert!(!of(&format!("<h1>Maintenance mode</h1><p>{}", "How to turn it on. ".repeat(200))).says_maintenance);
    }
}
