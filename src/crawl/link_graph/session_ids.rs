//! Learns which part of a site's addresses is a session id, so that each new id does not make every page new.
//!
//! No name proves that: `sid` is also a story's id. The proof is that one address with several ids is one page.
//!
//! Once two pages have come again under a new id, addresses that differ only in that id count as one.

use regex::{Match, regex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::UrlId;

/// So many pages must have come again under another id.
const REPEATS: u8 = 2;
const SHAPES_OF_A_SITE: usize = 3;
const MAX_PARTS: usize = 4;

/// The parts of an address that may be a session id.
struct Token {
    /// What stands before each, such as `sid=`.
    name: String,
    value: String,
    /// The address without them.
    shape: String,
}

impl Token {
    /// Returns each such part, and all of them together, since some servers have a pair.
    fn all_in(address: &str) -> Vec<Self> {
        let path_start = address.match_indices('/').nth(2).map_or(address.len(), |(at, _)| at);
        let parts = regex!(r"(?i-u)([a-z_]+=)([\w.,%-]{7,})|([a-z]*[(/])([0-9a-f-]{36}|[a-z0-9]{16,})");
        let parts = parts.captures_iter(&address[path_start..]);
        let parts = parts.filter_map(|found| found.get(1).zip(found.get(2)).or(found.get(3).zip(found.get(4))));
        let parts = Vec::from_iter(parts.filter(|(_, value)| value.as_str().contains(|c: char| c.is_ascii_digit())));
        let token = |parts: &[(Match, Match)]| {
            let mut shape = address.to_owned();
            for (_, value) in parts.iter().rev() {
                shape.replace_range(path_start + value.start()..path_start + value.end(), "");
            }
            let (name, value) = parts.iter().map(|(name, value)| (name.as_str(), value.as_str())).unzip();
            Self { name, value, shape }
        };
        parts.chunks(1).take(MAX_PARTS).chain((parts.len() > 1).then_some(&parts[..])).map(token).collect()
    }
}

/// The hashes by which two answers are compared.
#[derive(Clone, Copy)]
pub struct PageLook {
    pub heading: u32,
    pub content: u32,
}

#[derive(Default)]
pub struct SessionIds {
    /// How often a page came again under another value of each name. `None` if a value ever chose the page.
    repeats: FxHashMap<Box<str>, Option<u8>>,
    /// The first address of each shape, and how its page looked if that has been read.
    first: FxHashMap<String, (UrlId, Option<PageLook>)>,
}

impl SessionIds {
    /// Takes in a page that has been read.
    pub fn learn<'a>(
        &mut self,
        id: UrlId,
        address: &str,
        look: PageLook,
        targets: impl Iterator<Item = &'a str> + Clone,
    ) {
        for Token { name, value, shape } in Token::all_in(address) {
            let (first, first_look) = self.first.entry(shape).or_insert((id, None));
            let first_look = *first_look.get_or_insert(look);
            let state = self.repeats.entry(name.as_str().into()).or_insert(Some(0));
            let Some(repeats) = state.filter(|repeats| *repeats < REPEATS && *first != id) else { continue };
            if first_look.heading != look.heading {
                *state = None;
                continue;
            }
            let new_ids = targets.clone().flat_map(Token::all_in).filter(|to| to.name == name && to.value != value);
            let shapes = new_ids.map(|to| to.shape).collect::<FxHashSet<_>>().len();
            // A forum shows the time and its visitors. There the sign is that links to all kinds of pages have the id.
            if shapes >= if first_look.content == look.content { 1 } else { SHAPES_OF_A_SITE } {
                *state = Some(repeats + 1);
            }
        }
    }

    /// Returns the address that was requested earlier, if this one differs from it only in its session id.
    pub fn earlier_twin(&mut self, id: UrlId, address: &str) -> Option<UrlId> {
        if self.repeats.is_empty() {
            return None;
        }
        let token =
            Token::all_in(address).into_iter().rfind(|token| self.repeats.get(&*token.name) == Some(&Some(REPEATS)))?;
        Some(self.first.entry(token.shape).or_insert((id, None)).0).filter(|first| *first != id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads three addresses of one shape, which link to `paths` with a new id. Returns whether a fourth is then taken for
    /// the first.
    fn is_learnt(shape: &str, paths: &[&str], look: impl Fn(u32) -> [u32; 2]) -> bool {
        let address = |path: &str, id: u32| {
            let word = char::from_u32('a' as u32 + id).unwrap().to_string().repeat(20);
            format!("https://a.example/{path}{}", shape.replace("{}", &format!("{id:032x}")).replace("WORD", &word))
        };
        let (mut ids, targets) = (SessionIds::default(), Vec::from_iter(paths.iter().map(|path| address(path, 9))));
        for id in 0..3 {
            let [heading, content] = look(id);
            ids.learn(id, &address("news", id), PageLook { heading, content }, targets.iter().map(String::as_str));
        }
        ids.earlier_twin(9, &address("news", 9)) == Some(0)
    }

    #[test]
    fn an_id_that_changes_nothing_is_learnt_wherever_it_stands() {
        for shape in ["?sid={}", "?t=7&visit={}&p=2", ";jsessionid={}?t=7", "/(S({}))/", "?CFID={}&CFTOKEN={}"] {
            assert!(is_learnt(shape, &["news"], |_| [1, 1]), "{shape}");
        }
        assert!(is_learnt("?s={}", &["", "news", "members"], |id| [1, id]));
    }

    #[test]
    fn an_id_that_chooses_the_page_and_a_long_word_are_not() {
        assert!(!is_learnt("?sid={}", &["", "news", "members"], |id| [id, id]));
        assert!(!is_learnt("?session={}", &["news", "book"], |id| [1, id]));
        assert!(!is_learnt("/WORD", &["news"], |_| [1, 1]));
    }
}
