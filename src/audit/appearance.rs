//! What a served page looks like, as far as that tells one of the site's pages from a stand-in for it: a maintenance
//! page, or a wall.

use serde::{Deserialize, Serialize};

use crate::browser::{has_scripts, is_script_shell};
use crate::fingerprint::fingerprint_of_parts;
use crate::known_pages::Signature;
use crate::page::{LinkKind, Page};

pub const MAINTENANCE: &str = "it shows a maintenance page";

/// A stand-in has less text than this, the menus of a theme included.
const SHORT_BYTES: usize = 2_000;
/// Of a longer text, only the start and the rough length are hashed.
const HASHED_WORDS: usize = 500;

/// Whole phrases, since "maintenance" alone is also a trade. A page in other words is known by replacing many pages.
const MAINTENANCE_PHRASES: &[&str] = &[
    "down for maintenance",
    "under maintenance",
    "undergoing maintenance",
    "maintenance mode",
    "scheduled maintenance",
    "maintenance in progress",
    "be back soon",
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

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Appearance {
    pub signature: Signature,
    /// It is short, and its title or heading says that the site is away for now.
    pub says_maintenance: bool,
    /// It is short, and has a password field or a heading that turns the reader away.
    pub turns_away: bool,
    /// A script makes its content, so it is served the same at every address.
    pub is_shell: bool,
    pub has_scripts: bool,
    /// It is short, and has no link to the site, not even to itself.
    pub is_dead_end: bool,
    /// It has no link to anywhere, and no script that could make one.
    pub is_inert: bool,
}

impl Appearance {
    pub fn of(page: &Page) -> Self {
        let headings: Vec<_> = page.named(&["title", "h1"]).take(4).map(|element| element.text()).collect();
        let heading = || headings.iter().flat_map(|text| text.split_whitespace());
        // Times, request ids and an echo of the address differ from one answer to the next.
        let is_constant = |word: &&str| !word.contains(|c: char| c == '/' || c.is_ascii_digit());
        let words = page.text.split_whitespace().filter(is_constant).take(HASHED_WORDS);
        let length = (page.text.len() / SHORT_BYTES).to_string();
        let signature = Signature { heading: hash(heading()), content: hash(heading().chain(words).chain([&*length])) };

        let has_scripts = has_scripts(page);
        let is_short = page.text.len() < SHORT_BYTES;
        let says = |phrases: &[&str]| {
            let heading = heading().collect::<Vec<_>>().join(" ").to_lowercase();
            phrases.iter().any(|phrase| has_phrase(&heading, phrase))
        };
        let leads_on = page.links.iter().filter(|link| matches!(link.kind, LinkKind::Anchor | LinkKind::Frame));
        let mut targets = leads_on.map(|link| &page.targets[link.target as usize]);
        let is_dead_end =
            is_short && !targets.any(|url| url.host_str() == page.url.host_str() && url.port() == page.url.port());
        Self {
            signature,
            says_maintenance: is_short && says(MAINTENANCE_PHRASES),
            turns_away: is_short
                && (says(WALL_PHRASES) || page.named(&["input"]).any(|input| input.lists("type", "password"))),
            is_shell: is_short && is_script_shell(page),
            has_scripts,
            is_dead_end,
            is_inert: is_dead_end && !has_scripts && page.attributes(&["href"]).all(|(link, ..)| link.name() != "a"),
        }
    }

    /// Whether it announces maintenance, and did not when the site was healthy.
    pub fn is_new_notice(&self, before: Option<Signature>) -> bool {
        self.says_maintenance && before.is_none_or(|before| before.heading != self.signature.heading)
    }

    pub fn shows_the_same_as(&self, other: &Self) -> bool {
        !self.is_shell && self.signature.content == other.signature.content
    }
}

/// Only whole words count: "garden maintenance" does not have "en maintenance".
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    text.match_indices(phrase)
        .any(|(at, _)| !text[..at].ends_with(is_letter) && !text[at + phrase.len()..].starts_with(is_letter))
}

fn hash<'a>(words: impl Iterator<Item = &'a str>) -> u32 {
    let hash = fingerprint_of_parts(words.flat_map(|word| [word, " "]));
    (hash ^ (hash >> 32)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(html: &str) -> Appearance {
        Appearance::of(&Page::sample(html))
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
        assert!(!shell.shows_the_same_as(&shell) && !shell.is_inert);
    }

    #[test]
    fn an_article_about_maintenance_is_no_notice() {
        assert!(of("<title>Down for\n Maintenance</title>").says_maintenance);
        assert!(!of("<h1>Garden maintenance</h1>").says_maintenance);
        assert!(!of(&format!("<h1>Maintenance mode</h1><p>{}", "How to turn it on. ".repeat(200))).says_maintenance);
    }
}
