//! Finds what a published repair has broken on its public page. A generator may move a page or put a path before a link
//! in ways that no check of the source can foresee. A page that still shows its old text passes, and is looked at again
//! later.
//!
//! Each `heal` looks again, for up to 30 days, and so does the daemon after each sweep that succeeds. A repair that
//! seems to have broken its public page is not rolled back once someone has edited the document, as the damage may be
//! theirs. The next sweep reports it.

use std::collections::{BTreeMap, BTreeSet};

use sitemend_audit::{LinkVerdict, PageReadError, Site};
use sitemend_base::address::is_web;
use sitemend_base::wording::shorten;
use sitemend_crawl::link_graph::anchors::{Anchors, names_an_element};
use sitemend_ledger::edit_summary::{ExpectedLink, ExpectedPage};
use sitemend_ledger::{Bug, SiteInventory};
use sitemend_page::Page;
use sitemend_page::heading_ids::headings_of;
use url::Url;

use super::link_edits::{LinkEdit, PageLink, ids_linked_within};
use crate::addresses::{normalized_destination, same_but_for_scheme, same_page};
use crate::error::{HealError, HealResult};

/// Works out what the page must still show after a write. `public` is the page before the write, and `source` its
/// document afterwards.
pub(crate) fn expected_page(
    public: &Page,
    rendered: bool,
    source: Option<&Page>,
    links: &[LinkEdit],
    inventory: &SiteInventory,
) -> ExpectedPage {
    let own_links = source.map(ids_linked_within).unwrap_or_default();
    let is_linked = |id: &&str| own_links.contains(*id) || inventory.is_linked_to(&public.url, id);
    let mut ids: Vec<String> = if inventory.linked_anchors.is_some() {
        public.anchors().filter(is_linked).map(String::from).collect()
    } else {
        // Any id may be linked to, but a theme gives its widgets new ones at each request.
        headings_of(public).filter_map(|heading| heading.attribute("id")).map(String::from).collect()
    };
    ids.sort_unstable();
    ids.dedup();
    let (shown, mut expected) = (PublicLinks::of(public), Vec::new());
    for edit in links {
        if let LinkEdit::Changed { old, new } = *edit
            && old.is_literal()
            && new.is_literal()
        {
            let mut link =
                ExpectedLink { label: old.label(), old: old.address(), new: new.address(), matching: 0, others: 0 };
            (link.matching, link.others) = shown.count(&link);
            if shown.leading_to(&link.old).is_some() {
                expected.push(link);
            }
        }
    }
    ExpectedPage { rendered, ids, missing_ids: missing_ids(public), links: expected }
}

/// Says what has stopped working on the bug's page, if anything has.
pub(crate) async fn find_damage(site: &Site, bug: &Bug, expected: &ExpectedPage) -> HealResult<Option<String>> {
    let page = match site.read_page(&bug.url(site.config.url()), expected.rendered).await {
        Ok(page) => page,
        Err(PageReadError::Gone(why) | PageReadError::ServerError(why)) => {
            return Ok(Some(format!("the page no longer answered at its address ({why})")));
        }
        Err(why) => return Err(HealError::Unavailable(format!("the public page cannot be read: {why}"))),
    };
    if let Some(damage) = damage_on(&page, &bug.page, expected) {
        return Ok(Some(damage));
    }
    let shown = PublicLinks::of(&page);
    // A link that leads where it did may have been dead all along.
    let is_new = |link: &ExpectedLink| {
        shown.leading_to(&link.new).filter(|new| is_web(new) && !same_but_for_scheme(&link.old, new))
    };
    for address in expected.links.iter().filter_map(is_new).collect::<BTreeSet<_>>() {
        if let LinkVerdict::Dead { reason, .. } = site.check_link(address).await {
            return Ok(Some(format!("the new link to {} was dead ({reason})", shorten(address.as_str(), 200))));
        }
    }
    Ok(None)
}

fn damage_on(page: &Page, name: &str, expected: &ExpectedPage) -> Option<String> {
    if !same_page(page.name(), name) {
        return Some(format!("the page moved to {}", shorten(page.name(), 200)));
    }
    let ids: BTreeSet<&str> = page.anchors().collect();
    let lost = expected.ids.iter().find(|id| !ids.contains(id.as_str())).cloned();
    // A table of contents changes with its headings, and a link in a shortcode does not.
    if let Some(id) = lost.or_else(|| missing_ids(page).into_iter().find(|id| !expected.missing_ids.contains(id))) {
        return Some(format!("the page lost #{}, which links lead to", shorten(&id, 80)));
    }
    let shown = PublicLinks::of(page);
    let is_astray = |link: &&ExpectedLink| {
        let (matching, others) = shown.count(link);
        // A menu may link to the same page, and a list of recent posts may come and go.
        matching < link.matching && others > link.others
            || shown.leading_to(&link.old).or(shown.leading_to(&link.new)).is_none()
    };
    // Cloudflare shows each mail link as one to a script of its own.
    let hides_mail = page.targets.iter().any(|target| target.path() == "/cdn-cgi/l/email-protection");
    let astray = expected.links.iter().filter(|link| is_web(&link.new) || !hides_mail).find(is_astray)?;
    let meant = shorten(astray.new.as_str(), 200);
    let labelled = shown.by_label.get(&astray.label).filter(|_| !astray.label.is_empty());
    let is_other = |found: &&String| ![&astray.old, &astray.new].map(normalized_destination).contains(found);
    Some(match labelled.and_then(|labelled| labelled.keys().find(is_other)) {
        Some(other) => format!("the link to {meant} led to {}", shorten(shown.addresses[other].as_str(), 200)),
        None => format!("the page no longer linked to {meant}"),
    })
}

/// Returns the ids that the page links to within itself and does not have.
fn missing_ids(page: &Page) -> Vec<String> {
    let anchors = Anchors::of(page);
    ids_linked_within(page).into_iter().filter(|id| names_an_element(id) && !anchors.resolves(id)).collect()
}

/// A page's links, by their [`normalized_destination`].
#[derive(Default)]
struct PublicLinks {
    addresses: BTreeMap<String, Url>,
    /// How many links with each label lead to each destination.
    by_label: BTreeMap<String, BTreeMap<String, usize>>,
}

impl PublicLinks {
    fn of(page: &Page) -> Self {
        let mut shown = Self::default();
        for link in PageLink::all(page) {
            let address = link.address();
            *shown.by_label.entry(link.label()).or_default().entry(normalized_destination(&address)).or_default() += 1;
            shown.addresses.insert(normalized_destination(&address), address);
        }
        shown
    }

    fn leading_to(&self, address: &Url) -> Option<&Url> {
        self.addresses.get(&normalized_destination(address))
    }

    /// Counts the links with the same label that lead to either of the link's addresses, and those that lead elsewhere.
    fn count(&self, link: &ExpectedLink) -> (usize, usize) {
        let Some(labelled) = self.by_label.get(&link.label) else { return (0, 0) };
        let either = BTreeSet::from([&link.old, &link.new].map(normalized_destination));
        let matching = either.iter().filter_map(|destination| labelled.get(destination)).sum();
        (matching, labelled.values().sum::<usize>() - matching)
    }
}

#[cfg(test)]
mod tests {
    use sitemend_page::Syntax;

    use super::super::link_edits::link_edits;
    use super::*;

    const MENU: &str = "<nav><a href=/docs/setup>Setup</a></nav>";

    /// After a repair that drops a link's origin, the page shows this.
    fn damage(shown: &str) -> Option<String> {
        let absolute =
            "<h2 id=top2>Top</h2><a href=#top2>up</a> <a href='https://example.com/docs/setup'>the setup</a>";
        let [before, after] = [absolute, &absolute.replace("https://example.com", "")]
            .map(|text| Page::sample_stored(text, Syntax::Html));
        let public = Page::sample(&format!("{MENU}{absolute}"));
        let expected =
            expected_page(&public, false, Some(&after), &link_edits(Some(&before), &after), &SiteInventory::default());
        damage_on(&Page::sample(shown), "/blog/a", &expected)
    }

    #[test]
    fn the_old_text_and_the_meant_address_both_pass() {
        for address in ["https://example.com/docs/setup", "/docs/setup", "/docs/setup/?ref=example.com"] {
            assert_eq!(damage(&format!("{MENU}<h2 id=top2>Top</h2><a href='{address}'>the setup</a>")), None);
        }
    }

    #[test]
    fn a_link_that_went_astray_is_found_though_the_menu_has_the_right_one() {
        assert_eq!(
            damage(&format!("{MENU}<h2 id=top2>Top</h2><a href=/docs/docs/setup>the setup</a>")).unwrap(),
            "the link to https://example.com/docs/setup led to https://example.com/docs/docs/setup"
        );
    }

    #[test]
    fn a_link_within_the_page_that_no_longer_finds_its_heading_is_damage() {
        let link = "<a href=/docs/setup>the setup</a><h2 id=top2>Top</h2>";
        assert_eq!(damage(&format!("{link}<a href=#new>contents</a><h2 id=new>New</h2>")), None);
        assert!(damage(&format!("{link}<a href=#old>below</a><h2 id=new>New</h2>")).unwrap().contains("lost #old"));
    }

    #[test]
    fn a_new_mail_link_must_be_shown_unless_a_proxy_hides_it() {
        let link = |address: &str| format!("<a href='{address}'>Write to us</a>");
        let [before, after] =
            ["a@example.org", "mailto:a@example.org"].map(|address| Page::sample_stored(&link(address), Syntax::Html));
        let edits = link_edits(Some(&before), &after);
        let expected = expected_page(&before, false, Some(&after), &edits, &SiteInventory::default());
        let is_damage = |address| damage_on(&Page::sample(&link(address)), "/blog/a", &expected).is_some();
        let shown = ["mailto:a@example.org", "/cdn-cgi/l/email-protection#1a2b", "/docs/mailto:a@example.org"];
        assert_eq!(shown.map(is_damage), [false, false, true]);
    }

    #[test]
    fn a_lost_link_and_a_lost_id_are_found() {
        assert!(damage("<h2 id=top2>Top</h2>[the setup](/docs/setup)").unwrap().contains("no longer linked"));
        assert!(damage("<h2 id=up>Top</h2><a href=/docs/setup>the setup</a>").unwrap().contains("lost #top2"));
    }
}
