//! Knows the scripts that site generators, their themes and WordPress ship, by their code. Pure functions.
//!
//! `tests/stock-scripts/update.py` writes the list. A script that a site has edited or added to is not on it.
//!
//! The listed scripts add no link and no text. They are those of:
//!
//! | generator | also |
//! | --- | --- |
//! | Sphinx | the themes classic, Alabaster, Furo, Read the Docs and Python's; sphinx-copybutton |
//! | MkDocs | its own two themes, and Material |
//! | mdBook | but not its editor or MathJax. The sidebar's links are checked in `toc.html`, which has them too |
//! | WordPress | emoji, the skip link, comment replies, and the navigation, image, search, query and file blocks |
//! | any | jQuery and highlight.js |
//!
//! A script is known by its code, and not by its name. One that a site has edited or added to is sampled like any
//! other, and so is one from a release that is newer than sitemend's list. Sphinx's search page is not rendered, since
//! its scripts wait for a query. Material's menu of versions is not seen; name a page in `[render] pages` to check its
//! links.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::bytes::regex;
use sha2::{Digest, Sha256};
use url::Url;

/// No script that a generator fills in for each site is larger.
const MAX_TEMPLATED_BYTES: usize = 512 << 10;

/// What scripts can do to a page that a rule would judge. Of several scripts, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScriptReach {
    Nothing,
    /// It adds no link or text, and each id that it makes has an underscore.
    UnderscoredIds,
    /// The script may not be requested, so Chrome would not run it either.
    Withheld,
    /// It adds no link or text, but may make an id or handle a fragment.
    Anchors,
    Anything,
    /// It makes the page a generator's search form. All the scripts of such a page wait for a query.
    SearchForm,
}

#[derive(Default)]
struct StockList {
    reach: HashMap<u64, ScriptReach>,
    /// The first word of each file's name, and whether the file is a search form's.
    by_name: HashSet<(&'static str, bool)>,
}

/// Each line has a fingerprint, a reach, the first word of the file's name, and the package.
static STOCK: LazyLock<StockList> = LazyLock::new(|| {
    let mut list = StockList::default();
    for line in include_str!("stock_scripts.txt").lines() {
        let [fingerprint, reach, name, _] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let reach = match reach {
            "inert" => ScriptReach::Nothing,
            "underscored" => ScriptReach::UnderscoredIds,
            "search" => ScriptReach::SearchForm,
            _ => ScriptReach::Anchors,
        };
        list.reach.insert(u64::from_str_radix(fingerprint, 16).expect("a fingerprint is in hex"), reach);
        list.by_name.insert((name, reach == ScriptReach::SearchForm));
    }
    list
});

/// Whether the file's name is that of a stock script, and so makes it worth reading.
pub(crate) fn has_stock_name(file: &Url) -> bool {
    STOCK.by_name.contains(&(first_word(file), false))
}

pub(crate) fn has_search_name(file: &Url) -> bool {
    STOCK.by_name.contains(&(first_word(file), true))
}

/// mdBook's sidebar is the one stock script that writes links. Returns the page beside it that has the same ones.
pub fn menu_page_of(script: &str) -> Option<Url> {
    let is_sidebar = script.ends_with(".js") && regex::regex!(r"/toc(-[0-9a-f]+)?\.js$").is_match(script);
    Url::parse(is_sidebar.then_some(script)?).ok()?.join("toc.html").ok()
}

fn first_word(file: &Url) -> &str {
    let name = file.path().rsplit('/').next().unwrap_or_default();
    name.split(['.', '-']).next().unwrap_or_default()
}

pub(crate) fn reach_of_file(code: &[u8]) -> ScriptReach {
    let mut text = code.to_vec();
    text.retain(|byte| !byte.is_ascii_whitespace() && *byte != 0x0b);
    STOCK.reach.get(&shorten(Sha256::new_with_prefix(text))).copied().unwrap_or_else(|| reach_of_inline(code))
}

/// Judges code into which a generator may have written the site's strings and numbers.
pub(crate) fn reach_of_inline(code: &[u8]) -> ScriptReach {
    if code.len() > MAX_TEMPLATED_BYTES {
        return ScriptReach::Anything;
    }
    let token = regex!(r#"(?s-u)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//#[^\n]*|/\* <!\[CDATA\[ \*/|[A-Za-z_$]+"#);
    let (mut names, mut names_location) = (Sha256::new(), false);
    for name in token.find_iter(code).map(|token| token.as_bytes()) {
        if !matches!(name, [b'"' | b'\'' | b'/', ..] | b"true" | b"false" | b"null") {
            names.update(name);
            names.update(" ");
            names_location |= name == b"location";
        }
    }
    match STOCK.reach.get(&shorten(names)) {
        Some(reach) => *reach,
        None if !names_location && only_sets_variables(code) => ScriptReach::Nothing,
        None => ScriptReach::Anything,
    }
}

/// Whether the code is settings for another script: variables with values in which nothing is called.
fn only_sets_variables(code: &[u8]) -> bool {
    let settings = regex!(
        r#"(?sx-u) ^ (?: [\s;] | //[^\n]*(?:\n|$) | /\*[^*]*\*/
            | (?: (?:var|let|const)\s+ | window\. | ,\s* ) [\w$]+ \s* =
              (?: "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | [-\d\s.,:{}\[\]] | true | false | null | [\w$]+\s*: )*
        )* $"#
    );
    settings.is_match(code)
}

fn shorten(hash: Sha256) -> u64 {
    u64::from_be_bytes(*hash.finalize().first_chunk().expect("the hash has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_reach_nothing_and_any_action_may_reach_anything() {
        for settings in [
            "var base_url = \"..\",\n shortcuts = {\"help\": 191, next: [-1.5, true]};",
            "/* <![CDATA[ */\nvar form = {\"url\":\"https:\\/\\/a.test\\/x(1)\"};\n/* ]]> */",
            "window.copyable = true // for the buttons\nconst A = 'it\\'s';",
        ] {
            assert_eq!(reach_of_inline(settings.as_bytes()), ScriptReach::Nothing, "{settings}");
        }
        for action in [
            "var a = load();",
            "var a = 1; load()",
            "window.location = '/next'",
            "var a = 1, location = '/next'",
            "box.innerHTML = '<a href=/x>x</a>'",
            "var a = box.innerHTML = 'x'",
            "var a = html`<b>`",
            "window.onload = start",
            "var a = new Widget",
            "import './app.js'",
        ] {
            assert_eq!(reach_of_inline(action.as_bytes()), ScriptReach::Anything, "{action}");
        }
    }

    #[test]
    fn a_file_is_worth_reading_by_its_name_without_version_or_hash() {
        let names = ["jquery-3.6.0.min.js?ver=1", "book-a0b12cfe.js", "bundle.a5f9d56c.min.js", "app.js", "book/a.js"];
        let is_read = names.map(|name| has_stock_name(&format!("https://a.test/{name}").parse().unwrap()));
        assert_eq!(is_read, [true, true, true, false, false]);
    }
}
