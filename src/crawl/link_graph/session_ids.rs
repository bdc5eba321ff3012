//! Learns which part of a site's addresses is a session id, so that each new id does not make every page new.
//!
//! No name proves that: `sid` is also a story's id. The proof is that one address with several ids is one page.

use regex::regex;
use rustc_hash::FxHashMap;

use super::UrlId;

/// So many pages must have come again under another id.
const REPEATS: u8 = 2;

/// A part of an address that may be a session id.
struct Token<'a> {
    /// What stands before it, such as `sid=`.
    name: &'a str,
    value: &'a str,
    /// The address without it.
    shape: String,
}

impl<'a> Token<'a> {
    fn all_in(address: &'a str) -> impl Iterator<Item = Self> {
        let path_start = address.match_indices('/').nth(2).map_or(address.len(), |(at, _)| at);
        let tokens =
            regex!(r"(?i-u)([a-z_]*(?:sess[a-z_]*|sid)=)([\w.,-]+)|([a-z_]*[=(/])([0-9a-f-]{36}|[a-z0-9]{16,})");
        tokens.captures_iter(&address[path_start..]).filter_map(move |found| {
            let (name, value) = found.get(1).zip(found.get(2)).or(found.get(3).zip(found.get(4)))?;
            let shape = [&address[..path_start + value.start()], &address[path_start + value.end()..]].concat();
            Some(Self { name: name.as_str(), value: value.as_str(), shape })
        })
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
            let Some(repeats) = self.repeats.entry(name.into()).or_insert(Some(0)).as_mut() else { continue };
            // A forum shows the time and its visitors, so a telling name makes up for some changed words.
            let is_named_so = value.len() >= 16 && regex!("(?i-u)sess|sid").is_match(name);
            let has_new_id = || targets.clone().flat_map(Token::all_in).any(|to| to.name == name && to.value != value);
            if first_look.heading != look.heading && *repeats < REPEATS {
                self.repeats.insert(name.into(), None);
            } else if *first != id && (first_look.content == look.content || is_named_so) && has_new_id() {
                *repeats = REPEATS.min(*repeats + 1);
            }
        }
    }

    /// Returns the address that was requested earlier, if this one differs from it only in its session id.
    pub fn earlier_twin(&mut self, id: UrlId, address: &str) -> Option<UrlId> {
        if self.repeats.is_empty() {
            return None;
        }
        let token = Token::all_in(address).find(|token| self.repeats.get(token.name) == Some(&Some(REPEATS)))?;
        Some(self.first.entry(token.shape).or_insert((id, None)).0).filter(|first| *first != id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads three addresses of one shape, which each link to a fourth. Returns whether that is then taken for the first.
    fn is_learnt(shape: &str, look: impl Fn(u32) -> [u32; 2]) -> bool {
        let address = |id: u32| format!("https://a.example{}", shape.replace("{}", &format!("{id:032x}")));
        let mut ids = SessionIds::default();
        for id in 0..3 {
            let [heading, content] = look(id);
            ids.learn(id, &address(id), PageLook { heading, content }, [address(9).as_str()].into_iter());
        }
        ids.earlier_twin(9, &address(9)) == Some(0)
    }

    #[test]
    fn an_id_that_changes_nothing_is_learnt_wherever_it_stands() {
        for shape in ["/news?sid={}", "/news?t=7&visit={}&p=2", "/news;jsessionid={}?t=7", "/(S({}))/news"] {
            assert!(is_learnt(shape, |_| [1, 1]), "{shape}");
        }
        assert!(is_learnt("/news?sid={}", |id| [1, id]));
    }

    #[test]
    fn an_id_that_chooses_the_page_is_not() {
        assert!(!is_learnt("/story?sid={}", |id| [id, id]));
        assert!(!is_learnt("/product?id={}", |id| [1, id]));
    }
}
