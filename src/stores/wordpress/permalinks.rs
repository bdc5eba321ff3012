//! Works out which post a public address of a WordPress site names.

use serde::Deserialize;
use sitemend_page::Page;
use url::Url;

use crate::url_shape::{is_view_segment, names_a_file, naming_segments};
use crate::{AddressClaim, segments_of};

const MAX_QUERY_VALUES: usize = 3;
const NUMBER_PARAMETERS: [&str; 3] = ["p", "page_id", "attachment_id"];

/// What an address could name a post by.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PostLookup {
    pub slug: String,
    pub number: Option<u64>,
}

/// A post or a term that has a slug, or had it.
#[derive(Default, Deserialize)]
pub(super) struct SlugOwner {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Option<String>,
    pub title: Option<String>,
    pub link: Option<String>,
    /// Whether the post had the slug once, and has another now.
    #[serde(default)]
    pub former: bool,
}

impl PostLookup {
    /// Lists the lookups by the path, and by each value in the query: with plain permalinks, a custom type is
    /// `?book=slug`.
    pub(crate) fn all_of(address: &Url) -> Vec<Self> {
        if let Some(number) = post_id_in_query(address) {
            return vec![Self { slug: String::new(), number: Some(number) }];
        }
        // A number may be a post's id, its slug, or one of its parts.
        let by_path = naming_segments(address)
            .into_iter()
            .map(|segment| Self { slug: slug_in(&segment), number: segment.trim_end_matches(".html").parse().ok() });
        let values = address.query_pairs().filter(|(name, _)| !name.starts_with("utm_")).take(MAX_QUERY_VALUES);
        by_path.chain(values.map(|(_, value)| Self { slug: slug_in(&value), number: None })).collect()
    }
}

/// Says why the address may name something that is neither a post nor a term with a slug, if it may.
pub(crate) fn why_unlisted(address: &Url) -> Option<&'static str> {
    let segments = segments_of(address);
    let has_folder = |names: &[&str]| segments.iter().rev().skip(1).any(|folder| names.contains(&folder.as_str()));
    if post_id_in_query(address).is_some() {
        None
    } else if names_a_file(address) || has_folder(&["wp-content", "wp-includes"]) {
        Some("it names a file, and WordPress does not know every file on its server")
    } else if has_folder(&["author"]) || segments.last().is_some_and(|last| is_view_segment(last)) {
        Some("it may be the archive of an author or a date, which is empty only until a draft is published")
    } else if address.query_pairs().any(|(name, value)| !name.starts_with("utm_") && value.parse::<u64>().is_ok()) {
        Some("it names something other than a post by its number")
    } else {
        None
    }
}

/// Makes a slug of a name. It is empty where WordPress would keep nothing of the name.
fn slug_in(name: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or_default().trim_end_matches(".html").trim_end_matches(".php");
    if name.contains(|c: char| c.is_alphanumeric() || !c.is_ascii()) { name.to_lowercase() } else { String::new() }
}

fn post_id_in_query(url: &Url) -> Option<u64> {
    url.query_pairs().find(|(name, _)| NUMBER_PARAMETERS.contains(&&**name))?.1.parse().ok()
}

/// Finds the id of the one post that the page shows.
pub(crate) fn post_id_of(page: &Page) -> Option<u64> {
    let classes = || page.body().attribute("class").unwrap_or_default().split_ascii_whitespace();
    let by_class =
        classes().find_map(|class| class.strip_prefix("postid-").or(class.strip_prefix("page-id-"))?.parse().ok());
    let by_route = || {
        let route = page.api_route()?;
        let (collection, number) = route.rsplit_once('/')?;
        let is_listing = classes().any(|class| class == "archive")
            || ["/categories", "/tags", "/users"].iter().any(|listing| collection.ends_with(listing));
        number.parse().ok().filter(|_| !is_listing)
    };
    by_class.or_else(by_route).or_else(|| page.related("shortlink", None).find_map(|url| post_id_in_query(&url)))
}

/// Whether `page` is the post at `link`, or one of its numbered parts. A translation plugin may serve one post at
/// many addresses, in words that are not stored in it.
pub(crate) fn is_address_of_post(page: &Url, link: &str) -> bool {
    let Ok(link) = Url::parse(link) else { return false };
    let (ours, theirs) = (segments_of(page), segments_of(&link));
    let same_path =
        ours.strip_prefix(theirs.as_slice()).is_some_and(|rest| rest.iter().all(|segment| is_view_segment(segment)));
    let language = |url: &Url| url.query_pairs().find(|(name, _)| name == "lang").map(|(_, value)| value.into_owned());
    same_path
        && language(page) == language(&link)
        && link.query_pairs().all(|pair| page.query_pairs().any(|own| own == pair))
}

pub(crate) fn claim_from_owners(address: &Url, owners: &[SlugOwner]) -> AddressClaim {
    if let [SlugOwner { former: true, status: Some(status), link: Some(link), .. }] = owners
        && let Ok(new) = Url::parse(link)
        && status == "publish"
        // An old slug in another folder may never have been this post's address.
        && segments_of(&new).split_last().map(|(_, folder)| folder) == segments_of(address).split_last().map(|(_, folder)| folder)
    {
        return AddressClaim::Moved(new);
    }
    owners.first().map_or(AddressClaim::Nobody, |owner| {
        let status = match owner.status.as_deref() {
            None | Some("inherit") => String::new(),
            Some("publish") => "published ".into(),
            Some("future") => "scheduled ".into(),
            Some("trash") => "trashed ".into(),
            Some(status) => format!("{status} "),
        };
        let title = owner.title.as_ref().map(|title| format!(" \"{title}\"")).unwrap_or_default();
        let link = owner.link.as_ref().map(|link| format!(" at {link}")).unwrap_or_default();
        AddressClaim::Owned(format!("the {status}{}{title}{link}", owner.kind))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("https://example.com").unwrap().join(path).unwrap()
    }

    #[test]
    fn an_address_gives_a_slug_or_a_number() {
        for (path, slug, number) in [
            ("/2020/01/Caf%C3%A9.html?utm_source=x", "café", None),
            ("/blog/a/2/", "a", None),
            ("/blog/a/2/", "2", Some(2)),
            ("/blog/365/", "365", Some(365)),
            ("/a/comment-page-3/", "a", None),
            ("/news/?page_id=7", "", Some(7)),
            ("/news/?book=dune", "dune", None),
            ("/1984/", "1984", Some(1984)),
        ] {
            assert!(PostLookup::all_of(&url(path)).contains(&PostLookup { slug: slug.into(), number }), "{path}");
        }
    }

    #[test]
    fn a_page_shows_a_post_only_at_the_posts_own_address() {
        for (page, link, expected) in [
            ("/caf%C3%A9/2/?replytocom=4", "/caf%c3%a9/", true),
            ("/?p=4&page=2", "/?p=4", true),
            ("/?p=40", "/?p=4", false),
            ("/es/a/", "/a/", false),
            ("/a/?lang=es", "/a/", false),
            ("/es/", "/", false),
        ] {
            assert_eq!(is_address_of_post(&url(page), url(link).as_str()), expected, "{page}");
        }
    }
}
