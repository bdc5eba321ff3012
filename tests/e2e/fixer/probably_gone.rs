//! A link that is only probably gone is no fixer's to change.

use super::{BROKEN, BUG, REPAIR, blog, history};
use crate::support::blog::{Blog, BlogServer};
use crate::support::ledger::LedgerCommands;

/// Heals a post with a dead link and a parked one, and returns its source as it was before.
fn heal_with(fixer: &str) -> (Blog, String) {
    let (blog, other) = (blog(fixer, ""), BlogServer::other_host());
    other.answer("/sails", 200, "<h1>This domain is for sale</h1><p>Buy this domain.");
    other.answer("/ropes", 200, "<h1>Ropes</h1><p>We have them all.");
    let source = format!("{BROKEN}\nOr buy [sails]({}/sails).\n", other.origin);
    blog.post("a", &source).sweep();
    blog.heal();
    (blog, source)
}

#[test]
fn a_fixer_repairs_the_dead_link_and_the_parked_one_is_left_to_a_person() {
    let (blog, source) = heal_with(REPAIR);
    assert_eq!(blog.source("a"), source.replace("/gone/", "/about/"), "{}", history(&blog, BUG));
    blog.assert_bug(BUG, "blocked", "probably gone: a parked domain");
}

#[test]
fn a_fixer_may_neither_repoint_nor_remove_it() {
    for edit in ["s,/sails),/ropes),", r"s,\[sails\](.*),sails,"] {
        let (blog, source) = heal_with(&format!("{REPAIR}; sed -i '{edit}' content/a.md"));
        assert_eq!(blog.source("a"), source, "{}", history(&blog, BUG));
    }
}
