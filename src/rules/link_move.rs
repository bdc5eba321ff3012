//! A link's permanent move, and the address that the link should have after it.

use sitemend_base::address::host_and_port;
use sitemend_base::wording::short_address;
use url::{Position, Url, form_urlencoded};

/// Where an address has moved for good, as its redirects tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkMove {
    /// Where the redirects end, without tracking parameters. It has a fragment only if a redirect names one.
    pub destination: Url,
    /// Whether every address on the way is on the site's own host.
    pub is_within_site: bool,
    /// Whether it leads to another registered domain that is not the site's, as an expired domain may.
    pub changes_domain: bool,
    /// Whether the redirects lose a part of the link's query.
    pub drops_query: bool,
    /// The pairs of the query that the redirects end with, tracking parameters included.
    pub final_query: Vec<(String, String)>,
    /// Whether a web page answers at the destination, and no file.
    pub ends_at_page: bool,
    /// Why it is not known that the destination is this link's own page, as a clause.
    pub doubt: Option<&'static str>,
    /// The hops, as from and to, that may be WordPress's guess at a similar slug. Only its records can tell.
    pub possible_guesses: Vec<(Url, Url)>,
}

impl LinkMove {
    /// Makes the move of one hop on the site.
    pub(crate) fn within_site(destination: Url) -> Self {
        Self {
            destination,
            is_within_site: true,
            changes_domain: false,
            drops_query: false,
            final_query: vec![],
            ends_at_page: false,
            doubt: None,
            possible_guesses: vec![],
        }
    }

    /// Returns the destination with the link's query and fragment. Where a redirect names its own, that wins, as it
    /// does in a browser. Another host gets only as much of the query as the redirects have carried there.
    pub fn address_for(&self, link: &Url) -> Url {
        let link = &self.without_private_query(link);
        let mut new = self.destination.clone();
        let (own, given): (Vec<_>, Vec<_>) = (link.query_pairs().collect(), self.destination.query_pairs().collect());
        if given.iter().all(|pair| own.contains(pair)) {
            new.set_query(link.query());
        } else {
            let is_given = |name: &str| given.iter().any(|(other, _)| other == name);
            let is_kept =
                |pair: &&str| form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, _)| !is_given(&name));
            let kept = link.query().unwrap_or_default().split('&').filter(is_kept);
            new.set_query(Some(&self.destination.query().into_iter().chain(kept).collect::<Vec<_>>().join("&")));
        }
        new.set_fragment(self.destination.fragment().or(link.fragment()));
        new
    }

    fn without_private_query(&self, link: &Url) -> Url {
        let [old, new] = [link, &self.destination].map(|url| host_and_port(url).trim_start_matches("www."));
        let mut shared = link.clone();
        if old != new {
            let is_carried = |pair: &&str| {
                form_urlencoded::parse(pair.as_bytes()).into_owned().any(|pair| self.final_query.contains(&pair))
            };
            let carried: Vec<&str> = link.query().unwrap_or_default().split('&').filter(is_carried).collect();
            shared.set_query(Some(carried.join("&")).filter(|query| !query.is_empty()).as_deref());
        }
        shared
    }

    /// Whether this is the destination, however its query is escaped.
    pub fn ends_at(&self, address: &Url) -> bool {
        self.destination[..Position::AfterPath] == address[..Position::AfterPath]
            && self.destination.query_pairs().eq(address.query_pairs())
            && self.destination.fragment() == address.fragment()
    }

    /// Returns the message of each occurrence of this move.
    pub fn message(&self, site: &Url) -> String {
        format!("redirects permanently to {}", short_address(self.destination.as_str(), site.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> Url {
        Url::parse("https://example.com/").unwrap().join(text).unwrap()
    }

    #[test]
    fn the_new_address_keeps_what_the_redirect_does_not_replace() {
        for (link, destination, new) in [
            ("/a?x=1#top", "/b", "/b?x=1#top"),
            ("/a?utm_source=s&q=a%20b", "/b?q=a+b", "/b?utm_source=s&q=a%20b"),
            ("/a?id=1&x=2", "/b?id=7", "/b?id=7&x=2"),
            ("/a", "/b?id=7", "/b?id=7"),
            ("/a#own", "/b#theirs", "/b#theirs"),
        ] {
            assert_eq!(LinkMove::within_site(url(destination)).address_for(&url(link)), url(new), "{link}");
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn no_parameter_is_lost_and_none_is_invented(own in "[abc=&%2+]{0,12}", given in "[abc=&%2+]{0,12}") {
            let (link, destination) = (url(&format!("/a?{own}")), url(&format!("/b?{given}")));
            let new = LinkMove::within_site(destination.clone()).address_for(&link);
            let has = |url: &Url, pair| url.query_pairs().into_owned().any(|other| other == pair);
            let is_replaced = |name: &str| destination.query_pairs().any(|(other, _)| other == name);
            for pair in destination.query_pairs().into_owned() {
                prop_assert!(has(&new, pair));
            }
            for pair in link.query_pairs().into_owned() {
                prop_assert!(is_replaced(&pair.0) || has(&new, pair));
            }
            for pair in new.query_pairs().into_owned() {
                prop_assert!(has(&link, pair.clone()) || has(&destination, pair));
            }
        }
    }
}
