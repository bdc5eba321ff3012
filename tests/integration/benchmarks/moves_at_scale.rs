//! Moves one page in a hundred of a generated site, and finds each again by its text.
//! `docs/internals/measurements.md` has the figures.

use std::convert::Infallible;
use std::time::Instant;

use fastrand::Rng;
use sitemend_base::site::SiteScope;
use sitemend_evidence::identity::Identity;
use sitemend_evidence::moves::{DeadAddress, MoveSearch};
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};
use sitemend_page::{Page, Syntax};
use url::Url;

use crate::support::quick_or_full;

const FOOTER: &str = "Was this page of any help to you? Tell us what you think, or edit it yourself on our forge.";

/// A few words are very common, as in any language.
fn words(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| format!("w{} ", (random.f64() * 10.0).exp() as u32)).collect()
}

/// A moved page has another name and title, and a new last fifth.
fn page(site: &Url, number: u64, has_moved: bool) -> RememberedAddress {
    let (kept, mut random) =
        (words(&mut Rng::with_seed(number), 120), Rng::with_seed(!(2 * number + u64::from(has_moved))));
    let name: String = std::iter::repeat_with(|| random.lowercase()).take(12).collect();
    let html = format!("<main><h1>{name}</h1><p>{kept}{}<p>{FOOTER}</main>", words(&mut random, 30));
    let identity = Identity::of_page(&Page::parse(site.clone(), html, Syntax::Html).unwrap(), None);
    RememberedAddress::living(format!("/topic{}{}/{name}/", random.lowercase(), random.lowercase()), identity)
}

#[test]
fn moved_pages_are_found_among_many() {
    let (pages, site) = (quick_or_full(5_000, 1_000_000), Url::parse("https://example.com/").unwrap());
    let has_moved = |number: &u64| number.is_multiple_of(100);
    let mut before = SiteMemory::of_living((0..pages).map(|number| page(&site, number, false)));
    before.inherit(0, std::iter::empty::<Result<_, Infallible>>(), |_| true).unwrap();
    let after: Vec<_> = (0..pages).map(|number| page(&site, number, has_moved(&number))).collect();
    let moves = (0..pages)
        .filter(has_moved)
        .map(|number| [false, true].map(|is_new| site.join(&page(&site, number, is_new).name).unwrap()));
    let moves: Vec<[Url; 2]> = moves.collect();

    let started = Instant::now();
    let mut memory = SiteMemory::of_living(after);
    memory.inherit(before.sweep, before.addresses.into_iter().map(Ok::<_, Infallible>), |_| true).unwrap();
    let search = MoveSearch::new(SiteScope::around(&site), memory, true);
    let (mut right, mut wrong) = (0, 0);
    for [old, new] in &moves {
        let dead = DeadAddress { url: old, text: "here", is_anchor: true, linked_from: "/", living_page: None };
        if let Some(proven) = search.suggest(&dead, |url| search.has_seen(url)).suggestions.proven() {
            *(if proven.url == *new { &mut right } else { &mut wrong }) += 1;
        }
    }
    println!("{pages} pages, {} moves: {right} proven, {wrong} wrongly, in {:.1?}", moves.len(), started.elapsed());
    assert!(wrong == 0 && right * 100 >= moves.len() * 99);
}
