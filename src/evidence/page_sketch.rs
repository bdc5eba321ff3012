//! Tells whether two machines were shown the same page, though its news or its quote of the day may differ.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sitemend_page::Page;

const MAX_HASHES: usize = 1_000;

/// The lowest hashes of a page's words and of its links' paths, which are a fair sample of them.
#[derive(Clone, Deserialize, Serialize)]
pub struct PageSketch(BTreeSet<u64>);

impl PageSketch {
    pub fn of(page: &Page) -> Self {
        // Times, counts and request ids have digits.
        let is_word = |word: &&str| !word.is_empty() && !word.contains(char::is_numeric);
        let words = page.text.split(|c: char| !c.is_alphanumeric()).filter(is_word);
        let hashes: BTreeSet<u64> = words.chain(page.targets.iter().map(|url| url.path())).map(stable_hash).collect();
        Self(hashes.into_iter().take(MAX_HASHES).collect())
    }

    /// Whether the two share two thirds of all that they have. A wall in the site's own theme shares its menus.
    pub fn is_like(&self, other: &Self) -> bool {
        let sample = || self.0.union(&other.0).take(MAX_HASHES);
        let shared = sample().filter(|hash| self.0.contains(hash) && other.0.contains(hash));
        3 * shared.count() >= 2 * sample().count()
    }
}

/// Returns a hash that is the same on every machine, and far apart for texts that differ only at their ends.
fn stable_hash(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |hash, byte| (hash << 8) | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::*;

    fn themed(content: &str) -> PageSketch {
        let html = format!("<nav><a href=/>Home</a> <a href=/shop>Shop</a> <a href=/about>About</a></nav>{content}");
        PageSketch::of(&Page::parse(Page::SAMPLE_SITE.parse().unwrap(), html, Syntax::Html).unwrap())
    }

    #[test]
    fn a_new_post_leaves_a_front_page_alike_and_a_wall_does_not() {
        for length in [12, 5_000] {
            let posts = |first: usize| {
                let link = |post| format!("<a href=/post/{post}>Day {post}</a> ");
                themed(&(first..first + length).map(link).collect::<String>())
            };
            assert!(posts(0).is_like(&posts(length / 10)));
            assert!(!posts(0).is_like(&posts(length)));
            assert!(!posts(0).is_like(&themed("<h1>Sign in</h1>")));
        }
    }
}
