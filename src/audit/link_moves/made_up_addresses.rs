//! Makes up addresses beside one that redirects. If one of them leads to the same page, the redirect is a catch-all.
//!
//! Where a redirect changes the page's name, sitemend asks for a made-up name in the same folder, once in a run. If
//! that leads to the same page, the redirect is no move. It also tries a made-up number in a name such as `/item/7`,
//! and in a dropped `?id=7`. In `/questions/123/old-words` the id is made up too, if the new address has it or one of
//! those words.
//!
//! These requests keep to the host's robots.txt and rate. If one may not be sent or gets no clear answer, the link is
//! reported, but its final address is only a candidate. So is that of a redirect to another host whose `Vary` the final
//! page does not share.

use url::Url;

use super::exclusions::{page_path, stem};
use super::meaningful_query;
use crate::address_parts::{HOME_NAMES, is_among, segments};
use crate::gone_pages::address_shape::{folder_of, sibling_of, slug_words};

const MADE_UP_NUMBER: &str = "90817263";
/// These parameters choose a page, as do those whose name ends in `id`.
const PAGE_PARAMETERS: &str = "article item p page post product title";

/// Returns the name of the address's page, which is the same for `/a`, `/a.html` and `/a/index.html`.
pub(super) fn page_name(address: &Url) -> String {
    let last = page_path(address).pop().unwrap_or_default();
    last.rsplit_once('.').map_or(last.as_str(), |(name, _)| name).to_owned()
}

/// Returns the addresses to ask for about the redirect from `from` to `to`, which goes on to `end`. It has none if the
/// redirect keeps all that names the page. `name` is one that no page has.
pub(super) fn made_up_beside(from: &Url, to: &Url, end: &Url, name: &str) -> Vec<Url> {
    let mut made_up = Vec::from_iter(with_other_page_parameter(from, to));
    let own_name = page_name(from);
    if own_name.is_empty() || own_name == page_name(to) || own_name == page_name(end) {
        return made_up;
    }
    let is_index = segments(from).last().is_some_and(|last| is_among(HOME_NAMES, stem(last)));
    let mut page = if is_index { folder_of(from) } else { from.clone() };
    page.set_query(None);
    page.set_fragment(None);
    let page = with_other_ids(&page, end);
    made_up.push(sibling_of(&page, name));
    // A rule for `/item/123` may match only numbers.
    let last = segments(&page).pop().unwrap_or_default();
    let last = last.rsplit_once('.').map_or(last, |(name, _)| name);
    if last.contains(|c: char| c.is_ascii_digit()) && !last.contains('%') {
        let is_digit = |c: char| c.is_ascii_digit();
        let (before, from_number) = last.split_at(last.find(is_digit).unwrap_or_default());
        made_up
            .push(sibling_of(&page, &format!("{before}{MADE_UP_NUMBER}{}", from_number.trim_start_matches(is_digit))));
    }
    made_up
}

/// A host may choose the page by the id in `/questions/123/any-words`, so that only another id is another address. The id
/// stays if `end` shows no trace of the page: all that is below one id may have a catch-all too.
fn with_other_ids(page: &Url, end: &Url) -> Url {
    let is_id = |folder: &str| {
        let is_year = folder.parse::<u32>().is_ok_and(|number| (1990..2100).contains(&number));
        let digits = folder.bytes().filter(u8::is_ascii_digit).count();
        digits >= 3 && 2 * digits >= folder.len() && !is_year && !folder.contains(['.', '%', '-'])
    };
    let shares_a_word = slug_words(page).iter().any(|word| word.len() > 3 && slug_words(end).contains(word));
    let mut path = page.path().to_owned();
    for id in segments(&folder_of(page)).into_iter().filter(|folder| is_id(folder)) {
        if shares_a_word || end.path().contains(id) {
            path = path.replacen(&format!("/{id}/"), &format!("/{MADE_UP_NUMBER}/"), 1);
        }
    }
    let mut other = page.clone();
    other.set_path(&path);
    other
}

/// Returns `/show?id=90817263` for `/show?id=7`, if the redirect has dropped that parameter.
fn with_other_page_parameter(from: &Url, to: &Url) -> Option<Url> {
    let kept = meaningful_query(to);
    let dropped = meaningful_query(from).into_iter().filter(|pair| !kept.contains(pair));
    let mut names = dropped.filter_map(|pair| Some(pair.split_once('=')?.0));
    let name = names.find(|name| name.to_lowercase().ends_with("id") || is_among(PAGE_PARAMETERS, name))?;
    let mut other = from.clone();
    other.set_query(Some(&format!("{name}={MADE_UP_NUMBER}")));
    other.set_fragment(None);
    Some(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_made_up_where_the_redirect_drops_what_names_the_page() {
        let url = |text: &str| Url::parse("https://a.example/").unwrap().join(text).unwrap();
        for (from, to, expected) in [
            ("/moved/rope", "/new/rope", vec![]),
            ("/rope.html?sort=1", "/rope/", vec![]),
            ("/", "//b.example/product/", vec![]),
            ("/2019/03/rope/?key=s", "/blog/", vec!["/2019/03/x/"]),
            ("/2019/rope/index.html", "/blog/", vec!["/2019/x/"]),
            ("/kb/12345/reset-the-pump", "/support/", vec!["/kb/12345/x"]),
            ("/kb/12345/reset-the-pump", "/help/pump-care", vec!["/kb/90817263/x"]),
            ("/questions/123/old", "/questions/123/new", vec!["/questions/90817263/x"]),
            ("/item/a7.html", "/shop/", vec!["/item/x.html", "/item/a90817263.html"]),
            ("/index.php?key=s&id=7", "/shop/", vec!["/index.php?id=90817263"]),
        ] {
            let expected: Vec<Url> = expected.into_iter().map(url).collect();
            assert_eq!(made_up_beside(&url(from), &url(to), &url(to), "x"), expected, "{from}");
        }
    }
}
