//! Which links a person's `replace` is about, and what address each is to get. No I/O.

use percent_encoding::percent_decode_str;
use sitemend_base::address::host_and_port;
use sitemend_base::error::UserError;
use url::Url;

#[derive(Clone, Debug)]
pub struct AddressChange {
    pub(super) old: Url,
    pub(super) new: Url,
    /// Whether the addresses below `old` change too.
    pub(super) is_prefix: bool,
}

impl AddressChange {
    pub fn new(old: Url, new: Url, is_prefix: bool) -> Result<Self, UserError> {
        if old.scheme() == "mailto" {
            let help = "Nothing was written. Change a mail address with your editor's or your CMS's own search.";
            return Err(UserError::new("OLD is a mail address, and `replace` finds only links to the web", help));
        }
        if is_prefix && new.scheme() == "mailto" {
            return Err(UserError::new("a mail address has no addresses below it", "Leave out --prefix."));
        }
        if old == new {
            return Err(UserError::new(
                "OLD and NEW are the same address",
                "Give the address that the links should have as NEW.",
            ));
        }
        if is_prefix && [&old, &new].iter().any(|address| address.query().is_some() || address.fragment().is_some()) {
            let cause = "with --prefix, OLD and NEW may have no query and no fragment";
            return Err(UserError::new(cause, "Leave out what follows the `?` or `#`. Each link keeps its own."));
        }
        Ok(Self { old, new, is_prefix })
    }

    /// Returns the change with NEW spelt as the page that it `reached`, which may have a last slash more or less.
    pub(super) fn leading_to(&self, reached: &Url) -> Result<Self, UserError> {
        let mut new = self.new.clone();
        if new.path().ends_with('/') != reached.path().ends_with('/') {
            new.set_path(reached.path());
        }
        Self::new(self.old.clone(), new, self.is_prefix)
    }

    /// Returns the new address of a link, or None if the link is to stay as it is. As in `[redirects]`, neither the
    /// scheme, percent-encoding nor a last slash tells two addresses apart.
    pub(super) fn apply(&self, address: &Url) -> Option<Url> {
        let rest = path_below(&self.old, address)?;
        let mut new = self.new.clone();
        if self.is_prefix {
            // Where NEW lies below OLD, a link that is there already has had the change.
            let leads_inward = path_below(&self.old, &self.new).is_some_and(|rest| rest.len() > 1);
            if leads_inward && path_below(&self.new, address).is_some() {
                return None;
            }
            if !rest.is_empty() {
                new.set_path(&format!("{}{rest}", self.new.path().trim_end_matches('/')));
            }
        } else if rest.len() > 1 {
            return None;
        }
        let (own, named, given) = (parameters(address), parameters(&self.old), parameters(&self.new));
        if !named.iter().all(|parameter| has_parameter(&own, parameter)) {
            return None;
        }
        let kept =
            own.iter().filter(|parameter| !has_parameter(&named, parameter) && !has_parameter(&given, parameter));
        let query = given.iter().chain(kept).copied().collect::<Vec<_>>().join("&");
        new.set_query(Some(&*query).filter(|query| !query.is_empty()));
        match (self.old.fragment(), address.fragment()) {
            (Some(named), own) if !own.is_some_and(|own| is_same_text(own, named)) => return None,
            (None, Some(own)) => new.set_fragment(Some(own)),
            _ => {}
        }
        (new != *address).then_some(new)
    }

    /// Returns the link's page and its new one, without the link's own query and fragment. It is None if OLD names only
    /// a part of its page, which has then not moved.
    pub(super) fn moved_page(&self, address: &Url) -> Option<(Url, Url)> {
        let mut page = address.clone();
        page.set_query(self.old.query());
        page.set_fragment(None);
        self.apply(&page).map(|new| (page, new))
    }
}

/// Returns what the address's path has after all the segments of `base`, if it is on the same host and has them.
fn path_below<'a>(base: &Url, address: &'a Url) -> Option<&'a str> {
    if host_and_port(base) != host_and_port(address) || base.username() != address.username() {
        return None;
    }
    let mut rest = address.path();
    for wanted in base.path().trim_end_matches('/').split('/').skip(1) {
        let from_segment = rest.strip_prefix('/')?;
        let (segment, after) = from_segment.split_at(from_segment.find('/').unwrap_or(from_segment.len()));
        if !is_same_text(segment, wanted) {
            return None;
        }
        rest = after;
    }
    Some(rest)
}

fn parameters(address: &Url) -> Vec<&str> {
    address.query().into_iter().flat_map(|query| query.split('&')).collect()
}

fn has_parameter(parameters: &[&str], wanted: &str) -> bool {
    parameters.iter().any(|parameter| is_same_text(parameter, wanted))
}

fn is_same_text(one: &str, other: &str) -> bool {
    percent_decode_str(one).eq(percent_decode_str(other))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> Url {
        Url::parse("https://example.com").unwrap().join(text).unwrap()
    }

    #[track_caller]
    fn assert_changes(old: &str, new: &str, is_prefix: bool, cases: &[(&str, Option<&str>)]) {
        let change = AddressChange::new(url(old), url(new), is_prefix).unwrap();
        for (link, expected) in cases {
            assert_eq!(change.apply(&url(link)), expected.map(url), "{link}");
        }
    }

    #[test]
    fn a_link_keeps_its_query_and_its_fragment() {
        let cases = [
            ("http://example.com/caf%c3%a9?a=1&a=1#b", Some("/new/?a=1&a=1#b")),
            ("/café/", Some("/new/")),
            ("/café/menu", None),
            ("/cafés", None),
            ("https://example.org/café", None),
        ];
        assert_changes("/café", "/new/", false, &cases);
    }

    #[test]
    fn a_query_or_a_fragment_in_old_narrows_it_and_is_replaced() {
        assert_changes(
            "/?p=5",
            "/five/",
            false,
            &[("/?x=1&p=5#a", Some("/five/?x=1#a")), ("/?p=55", None), ("/", None)],
        );
        assert_changes("/a#b", "/c", false, &[("/a#b", Some("/c")), ("/a#d", None), ("/a", None)]);
    }

    #[test]
    fn a_prefix_ends_with_a_segment() {
        let cases = [
            ("/blog", Some("/news")),
            ("/blog/", Some("/news/")),
            ("/blog/a?b#c", Some("/news/a?b#c")),
            ("/blogroll", None),
        ];
        assert_changes("/blog/", "/news", true, &cases);
        assert_changes("//old.example", "/", true, &[("//old.example/a/", Some("/a/")), ("//old.example.org/", None)]);
        assert_changes("/docs", "/docs/v2", true, &[("/docs/v22", Some("/docs/v2/v22")), ("/docs/v2/a", None)]);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn a_change_to_an_address_below_its_own_is_made_once(
            old in "(/[ab]){0,2}/?", more in "(/[ab]){1,2}/?", link in "(/[ab]){0,4}/?(\\?x)?(#y)?", is_prefix: bool,
        ) {
            let new = format!("{}{more}", old.trim_end_matches('/'));
            let change = AddressChange::new(url(&old), url(&new), is_prefix).unwrap();
            if let Some(changed) = change.apply(&url(&link)) {
                let link = url(&link);
                prop_assert_eq!((changed.query(), changed.fragment()), (link.query(), link.fragment()));
                prop_assert_eq!(change.apply(&changed), None);
            }
        }
    }
}
