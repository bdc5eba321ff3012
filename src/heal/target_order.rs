//! One order for a link, and which other spellings of that link it holds for.

use anyhow::Result;
use sitemend_base::address::is_web;
use sitemend_ledger::{Bug, BugFilter, Ledger, ManualOverride, TrackedOccurrence};
use url::{Position, Url};

use crate::addresses::{page_choosing_pairs, query_pairs};

#[derive(Clone, Debug)]
pub struct TargetOrder {
    /// The link as the person gave it. Without a fragment, it stands for the address with any fragment.
    pub(crate) target: Url,
    pub(crate) order: ManualOverride,
    /// Whether the site has a faulty link to exactly the target. `/` may be alive while `/?p=7` is dead.
    is_target_at_fault: bool,
}

impl TargetOrder {
    /// Makes the order, and finds those of the filter's bugs that have a link for which it holds.
    pub(crate) fn with_bugs(
        ledger: &Ledger,
        filter: &BugFilter,
        target: Url,
        order: ManualOverride,
    ) -> Result<(Self, Vec<Bug>)> {
        let mut bugs = ledger.select(&BugFilter { any_query: true, ..filter.clone() })?;
        let exactly = BugFilter { any_query: false, ..filter.clone() };
        let is_target_at_fault = bugs.iter().any(|bug| exactly.matches(bug));
        let given = Self { target, order, is_target_at_fault };
        bugs.retain(|bug| bug.listed_occurrences().iter().any(|(_, tracked)| given.order_for(tracked).is_some()));
        Ok((given, bugs))
    }

    /// Returns the order for this occurrence, if it is about the same link. What a person has ignored or undone changes
    /// only by an order that names its query.
    pub(crate) fn order_for(&self, tracked: &TrackedOccurrence) -> Option<ManualOverride> {
        let link = tracked.url().filter(|link| !tracked.is_set_aside() || link.query() == self.target.query())?;
        self.order_for_link(&link)
    }

    /// Tracking parameters make no other link, and a new address for the bare path also holds for another view of that
    /// page. Any other query may choose the page, and a host that ignores it would answer 200 with the wrong one.
    fn order_for_link(&self, link: &Url) -> Option<ManualOverride> {
        let target = &self.target;
        let is_same_fragment = target.fragment().is_none() || target.fragment() == link.fragment();
        if link[..Position::AfterPath] != target[..Position::AfterPath] || !is_same_fragment {
            return None;
        }
        if link.query() == target.query() {
            return Some(self.order.clone());
        }
        let is_same_page = is_web(link) && page_choosing_pairs(link) == page_choosing_pairs(target);
        let ManualOverride::Retarget(new) = &self.order else { return is_same_page.then(|| self.order.clone()) };
        let is_bare_move = self.is_target_at_fault && target.query().is_none() && new.query().is_none();
        let is_other_view = is_bare_move && page_choosing_pairs(link).iter().all(|pair| chooses_only_a_view(pair));
        (is_same_page || is_other_view).then(|| ManualOverride::Retarget(self.with_own_query(new, link)))
    }

    /// Adds to `new` the parameters that the link has and the target has not.
    fn with_own_query(&self, new: &Url, link: &Url) -> Url {
        let name = |pair: &str| pair.split('=').next().map(String::from);
        let is_own = |pair: &&str| {
            !query_pairs(&self.target).any(|given| given == *pair)
                && !query_pairs(new).any(|given| name(given) == name(pair))
        };
        let (own, mut address) = (Vec::from_iter(query_pairs(link).filter(is_own)), new.clone());
        if is_web(new) && !own.is_empty() {
            address.set_query(Some(&Vec::from_iter(query_pairs(new).chain(own)).join("&")));
        }
        address
    }
}

fn chooses_only_a_view(pair: &str) -> bool {
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    match name {
        // `?page=about` names a page.
        "page" | "paged" => value.parse::<u32>().is_ok(),
        _ => ["amp", "from", "lang", "order", "orderby", "print", "sort", "source", "tab", "via"].contains(&name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("https://example.com/").unwrap().join(path).unwrap()
    }

    #[test]
    fn a_new_address_holds_for_the_same_link_with_another_query() {
        for (target, new, link, expected) in [
            ("/old/", "/new/", "/old/?utm_source=a#top", Some("/new/?utm_source=a")),
            ("/old/", "/new/", "/old/?page=2", Some("/new/?page=2")),
            ("/old/", "/new/", "/old/?lang=de&utm_source=a", Some("/new/?lang=de&utm_source=a")),
            ("/old/", "/new/", "/old/?page=about", None),
            ("/old/", "/new/", "/old/?product=chair&lang=de", None),
            ("/show.php", "/shop/", "/show.php?id=2", None),
            ("/old/?ref=a", "/new/", "/old/?ref=a", Some("/new/")),
            ("/old/?ref=a", "/new/", "/old/", Some("/new/")),
            ("/old/?ref=a", "/new/", "/old/?ref=b", Some("/new/?ref=b")),
            ("/?p=1", "/new/", "/?p=1&utm_source=a", Some("/new/?utm_source=a")),
            ("/old/", "/?p=7", "/old/?ref=a", Some("/?p=7&ref=a")),
            ("/old/", "/?p=7", "/old/?p=2", None),
            ("/?p=1", "/new/", "/?p=2", None),
            ("/?p=1", "/new/", "/", None),
            ("/a/#one", "/b/", "/a/?ref=a#two", None),
            ("/old/", "/new/", "/old/er/?ref=a", None),
        ] {
            let order = ManualOverride::Retarget(url(new));
            let given = TargetOrder { target: url(target), order, is_target_at_fault: true };
            assert_eq!(given.order_for_link(&url(link)), expected.map(url).map(ManualOverride::Retarget), "{link}");
        }
    }

    #[test]
    fn a_query_that_may_choose_the_page_is_neither_removed_nor_taken_for_a_living_path() {
        let removal = TargetOrder { target: url("/show"), order: ManualOverride::Unlink, is_target_at_fault: true };
        let holds =
            |order: &TargetOrder| ["/show?ref=a", "/show?id=1"].map(|link| order.order_for_link(&url(link)).is_some());
        assert_eq!(holds(&removal), [true, false]);
        let order = ManualOverride::Retarget(url("/new"));
        assert_eq!(holds(&TargetOrder { order, is_target_at_fault: false, ..removal }), [true, false]);
    }
}
