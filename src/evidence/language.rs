//! Tells which language a page is in, so that no link is pointed at a translation.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::address_key::{segments, split_query};

/// A folder with one of these names is taken for a language. Codes such as `hr`, `id` and `ml` are also words, and count
/// only on a site whose pages declare them.
const COMMON_CODES: &str = "ar bg bn cs da de el en es et eu fa fi fr gl he hi hu it ja ko lt lv nb nl no pl pt ro ru sk \
    sl sr sv th tr uk ur vi zh";

/// The first part of a language tag, in lower case and filled up with zeros. `pt-BR` and `pt` are one language.
#[derive(Clone, Copy, Debug, Deserialize, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Language([u8; 3]);

impl Language {
    const ENGLISH: Self = Self(*b"en\0");

    pub(crate) fn of_tag(tag: &str) -> Option<Self> {
        let mut parts = tag.trim().split(['-', '_']);
        let (code, mut letters) = (parts.next()?.as_bytes(), [0; 3]);
        // A region or a script, as in `de-CH` or `zh-Hans`, and not a word, as in `de-icing`.
        let is_tag =
            parts.all(|part| part.len() <= 3 || ["hans", "hant", "latn", "cyrl"].contains(&&*part.to_lowercase()));
        (is_tag && (2..=3).contains(&code.len()) && code.iter().all(u8::is_ascii_alphabetic)).then(|| {
            letters[..code.len()].copy_from_slice(&code.to_ascii_lowercase());
            Self(letters)
        })
    }

    fn is_common(self) -> bool {
        COMMON_CODES.split(' ').any(|code| code.as_bytes() == &self.0[..2] && self.0[2] == 0)
    }
}

/// A page's name, and the language that it declares.
pub(crate) type DeclaredLanguage<'p> = (&'p str, Option<Language>);

/// How one site marks the language of its pages.
pub(crate) struct SiteLanguages {
    /// How many segments of a path are the site's own folder.
    root_depth: usize,
    declared: Vec<Language>,
    /// The language of most pages whose address names none.
    usual: Option<Language>,
}

impl SiteLanguages {
    pub(crate) fn of<'p>(root: &str, pages: impl Iterator<Item = DeclaredLanguage<'p>> + Clone) -> Self {
        let mut counts = FxHashMap::<Language, usize>::default();
        counts.extend(pages.clone().filter_map(|(_, declared)| Some((declared?, 0))));
        let mut site =
            Self { root_depth: segments(root).len(), declared: counts.keys().copied().collect(), usual: None };
        for (name, declared) in pages {
            if let Some(declared) = declared.filter(|_| site.named_in(name).is_none()) {
                *counts.entry(declared).or_default() += 1;
            }
        }
        let most =
            counts.into_iter().filter(|(_, count)| *count > 0).max_by_key(|(language, count)| (*count, *language));
        site.usual = most.map(|(language, _)| language);
        site
    }

    /// Returns the language that an address names: `/de/a`, `/docs/de/a`, `/a.de.html` or `/a?lang=de`.
    fn named_in(&self, name: &str) -> Option<Language> {
        Language::of_tag(self.tag_in(name)?)
    }

    /// Returns the region or the script that an address names with its language, as `gb` in `/en-gb/a`.
    fn variant_in(&self, name: &str) -> Option<String> {
        Some(self.tag_in(name)?.split_once(['-', '_'])?.1.to_ascii_lowercase())
    }

    fn tag_in<'n>(&self, name: &'n str) -> Option<&'n str> {
        let segments = segments(name);
        let folders = if name.ends_with('/') && segments.len() == self.root_depth + 1 {
            &segments[..]
        } else {
            &segments[..segments.len().saturating_sub(1)]
        };
        let suffix = segments.last().and_then(|last| last.rsplit_once('.')).map(|(_, suffix)| suffix);
        let in_query = split_query(name).1.into_iter().flat_map(|query| query.split('&'));
        let in_query = in_query.filter_map(|pair| pair.strip_prefix("lang=").or(pair.strip_prefix("hl=")));
        let mut tags = folders.iter().copied().take(self.root_depth + 2).chain(suffix).chain(in_query);
        tags.find(|tag| Language::of_tag(tag).is_some_and(|one| one.is_common() || self.declared.contains(&one)))
    }

    /// A theme that declares one language on every page may do so on the translations too.
    fn of_page(&self, (name, declared): DeclaredLanguage) -> Option<Language> {
        if self.declared.len() > 1 {
            declared.or_else(|| self.named_in(name))
        } else {
            self.named_in(name).or(declared)
        }
    }

    /// Returns all that [`Self::agree`] asks of a linking page.
    pub(crate) fn key_of(&self, linking: DeclaredLanguage) -> [Option<Language>; 2] {
        [self.named_in(linking.0), self.of_page(linking)]
    }

    /// Whether `offered` may be in the language of the page that was at `dead`. The link to that is on `linking`.
    pub(crate) fn agree(&self, dead: DeclaredLanguage, linking: DeclaredLanguage, offered: DeclaredLanguage) -> bool {
        if self.variant_in(dead.0).zip(self.variant_in(offered.0)).is_some_and(|(wanted, offered)| wanted != offered) {
            return false;
        }
        match (self.of_page(dead), self.of_page(offered)) {
            (Some(wanted), Some(offered)) => wanted == offered,
            (Some(wanted), None) => {
                self.named_in(dead.0).is_none() || wanted == self.usual.unwrap_or(Language::ENGLISH)
            }
            (None, None) => true,
            (None, offered) => {
                let may_be_the_links = self.usual.is_none() || self.named_in(linking.0).is_none();
                offered == self.usual || may_be_the_links && offered == self.of_page(linking)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(written: &str) -> DeclaredLanguage<'_> {
        written.split_once(' ').map_or((written, None), |(name, tag)| (name, Language::of_tag(tag)))
    }

    #[test]
    fn a_page_is_offered_only_in_the_language_of_the_dead_one() {
        for (site, dead, linking, offered, expected) in [
            (&["/ en", "/de/ de"][..], "/de/old", "/ en", "/de/new de", true),
            (&["/ en", "/de/ de"], "/de/old", "/de/ de", "/new en", false),
            (&["/ en", "/de/ de"], "/old", "/de/ de", "/de/new de", false),
            (&["/ en", "/de/ de"], "/old", "/de/ de", "/new en", true),
            (&["/ en", "/hallo de"], "/alt", "/hallo de", "/neu de", true),
            (&["/ en", "/hallo de"], "/alt de", "/ en", "/new en", false),
            (&["/en/ en", "/fr/ fr"], "/old", "/en/ en", "/en/new en", true),
            (&["/en/ en", "/fr/ fr"], "/old", "/en/ en", "/fr/new fr", false),
            (&["/ en", "/de/ en"], "/old", "/ en", "/de/new en", false),
            (&["/", "/pt-br/"], "/old", "/", "/pt-br/new", false),
            (&["/", "/de/"], "/docs/de/old", "/", "/docs/new", false),
            (&["/"], "/old.de.html", "/", "/new.fr.html", false),
            (&["/"], "/en/old", "/", "/new", true),
            (&["/"], "/en-gb/prices", "/", "/en-us/prices", false),
            (&["/"], "/zh-tw/old", "/", "/zh-cn/old", false),
            (&["/"], "/pt/old", "/", "/pt-br/new", true),
            (&["/ en"], "/hr/leave", "/ en", "/people/leave en", true),
            (&["/ en"], "/functions/lt/", "/ en", "/functions/compare/lt/ en", true),
            (&["/ en"], "/de-icing/wings", "/ en", "/winter/wings en", true),
        ] {
            let languages = SiteLanguages::of("/", site.iter().copied().map(page));
            assert_eq!(languages.agree(page(dead), page(linking), page(offered)), expected, "{dead} to {offered}");
        }
    }
}
