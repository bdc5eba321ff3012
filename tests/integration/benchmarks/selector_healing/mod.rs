//! Mutates real pages, and counts how often an element is found again, given up, or mistaken.
//! `docs/internals/measurements.md` has the method and the figures.

mod document;
mod mutations;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use sitemend_page::element_fingerprint::{ElementFingerprint, ElementKind, matches_only, selector_for};
use sitemend_page::{Element, Page, Syntax};

use self::document::{IDENTITY, MutableDocument};
use self::mutations::{Deploy, Mutation};
use crate::support::server::request;
use crate::support::wordpress::WordPress;
use crate::support::{is_full_run, manuals};

const PAGES_PER_MANUAL: usize = 10;
const PAGE_BYTES: std::ops::Range<u64> = 6_000..50_000;

struct PageSet {
    seed: u64,
    /// Which half of each manual's pages.
    half: usize,
    /// How many of them to pass over.
    skip: usize,
    wordpress: &'static [&'static str],
}

/// The weights and thresholds were chosen on these.
const TUNING: PageSet = PageSet {
    seed: 1,
    half: 0,
    skip: 0,
    wordpress: &["wp-login.php", "", "blog/walk-1/", "wp-admin/options-general.php", "wp-admin/edit.php"],
};

/// Held out at first. Its wrong elements led to three more rules, so it no longer is.
const SECOND_TUNING: PageSet = PageSet {
    seed: 2,
    half: 1,
    skip: 0,
    wordpress: &[
        "wp-login.php?action=register",
        "?s=walk",
        "blog/locked/",
        "wp-admin/user-new.php",
        "wp-admin/options-reading.php",
        "wp-admin/users.php",
    ],
};

const HELD_OUT: PageSet = PageSet {
    seed: 2,
    half: 1,
    skip: PAGES_PER_MANUAL,
    wordpress: &[
        "wp-login.php?action=lostpassword",
        "?cat=1",
        "wp-admin/options-discussion.php",
        "wp-admin/options-media.php",
        "wp-admin/options-writing.php",
        "wp-admin/edit-tags.php?taxonomy=category",
    ],
};

#[test]
fn held_out_pages_from_manuals_and_wordpress() {
    if is_full_run() {
        return check_set(&HELD_OUT);
    }
    // The quick run draws from a page of the repository's own, so no Debian release can change its result.
    let shop = || Page::parse("https://shop.test/".parse().unwrap(), include_str!("shop.html").into(), Syntax::Html);
    check(&[(); 4].map(|()| shop().unwrap()), Rng::with_seed(1));
}

#[test]
#[ignore = "for work on the weights; the held-out set is the test"]
fn tuning_pages_from_manuals_and_wordpress() {
    check_set(&TUNING);
}

#[test]
#[ignore = "for work on the weights; the held-out set is the test"]
fn second_tuning_pages_from_manuals_and_wordpress() {
    check_set(&SECOND_TUNING);
}

#[derive(Clone, Copy, Default)]
struct MatchCounts {
    found: usize,
    given_up: usize,
    wrong: usize,
}

fn check_set(set: &PageSet) {
    let mut random = Rng::with_seed(set.seed);
    let manuals = [manuals::python(), manuals::postgresql()].map(|root| manual(&root, set, &mut random));
    let pages: Vec<Page> = manuals.into_iter().flatten().chain(wordpress(set.wordpress)).collect();
    check(&pages, random);
}

fn check(pages: &[Page], mut random: Rng) {
    let mut counts = BTreeMap::<String, MatchCounts>::new();
    for page in pages {
        let document = MutableDocument::of(page);
        let before = document.page();
        for (class, element) in targets(&before, &mut random) {
            assert!(matches_only(&selector_for(element), element), "{}", selector_for(element));
            let (is_value, target) = (class == "values", identity(element).unwrap());
            let fingerprint =
                if is_value { ElementFingerprint::of_value(element) } else { ElementFingerprint::of_control(element) };
            for mutation in Mutation::SURVIVABLE.into_iter().chain(Mutation::TRAPS) {
                let mut deploy = Deploy { document: document.clone(), target, is_value, random: random.fork() };
                deploy.apply(mutation);
                let after = deploy.document.page();
                let found = fingerprint.find(&after, &|element| !element.is_hidden());
                let is_right = found.map(|found| is_target(found.element, target, is_value));
                let survives = Mutation::SURVIVABLE.contains(&mutation);
                if is_right == Ok(false) || survives && is_right.is_err() {
                    let got = found.map(|found| after.source_excerpt(found.element.span()));
                    println!("{mutation:?} of {} on {}: {got:?}", before.source_excerpt(element.span()), page.name());
                }
                let rows = [format!("mutation: {mutation:?}"), format!("element: {class}"), "survivable".into()];
                for row in rows.into_iter().take(if survives { 3 } else { 1 }) {
                    let count = counts.entry(row).or_default();
                    *match is_right {
                        Ok(true) => &mut count.found,
                        Ok(false) => &mut count.wrong,
                        Err(_) => &mut count.given_up,
                    } += 1;
                }
            }
        }
    }
    println!("{} pages\n| | found | given up | wrong | found, % |", pages.len());
    let share = |count: &MatchCounts| 100.0 * count.found as f64 / (count.found + count.given_up + count.wrong) as f64;
    for (row, count) in &counts {
        println!("| {row} | {} | {} | {} | {:.1} |", count.found, count.given_up, count.wrong, share(count));
    }
    assert!(counts.values().all(|count| count.wrong == 0), "a wrong element was taken");
    assert!(share(&counts["survivable"]) >= 95.0, "too few were found again");
}

fn identity(element: Element) -> Option<usize> {
    element.attribute(IDENTITY)?.parse().ok()
}

/// A box that shows only the value, or the part of the value that holds its digits, reads the same.
fn is_target(found: Element, target: usize, is_value: bool) -> bool {
    let digits = |element: Element| element.text().replace(|c: char| !c.is_numeric(), "");
    let mut nested = found.self_and_ancestors().chain(found.descendants());
    let same = nested.find(|element| identity(*element) == Some(target));
    same.is_some_and(|same| same.index == found.index || is_value && digits(same) == digits(found))
}

/// Drawn at random, with no regard to whether they have look-alikes.
fn targets<'p>(page: &'p Page, random: &mut Rng) -> Vec<(&'static str, Element<'p>)> {
    let class = |element: Element| match ElementKind::of(element) {
        _ if element.is_hidden() => None,
        ElementKind::Control if element.name() == "a" => element.attribute("href").map(|_| "links"),
        ElementKind::Control => Some("buttons"),
        ElementKind::Plain => {
            let (text, is_leaf) = (element.text_range().len(), element.children().next().is_none());
            let is_apart =
                !element.is_code() && element.self_and_ancestors().all(|outer| !matches!(outer.name(), "a" | "select"));
            let has_number = || element.text().split_whitespace().any(|word| word.starts_with(char::is_numeric));
            (is_leaf && is_apart && text < 60 && has_number()).then_some("values")
        }
        _ => Some("fields"),
    };
    let mut targets = Vec::new();
    for (wanted, most) in [("links", 3), ("buttons", 2), ("fields", 3), ("values", 1)] {
        let mut all: Vec<_> = page.body().descendants().filter(|element| class(*element) == Some(wanted)).collect();
        random.shuffle(&mut all);
        // Each page of a manual has the same search box.
        let most = if wanted != "links" && page.url.host_str() == Some("manual.test") { 1 } else { most };
        targets.extend(all.into_iter().take(most).map(|element| (wanted, element)));
    }
    targets
}

fn manual(root: &Path, set: &PageSet, random: &mut Rng) -> Vec<Page> {
    let files = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "html"));
    let files = files.filter(|file| PAGE_BYTES.contains(&file.metadata().unwrap().len()));
    let mut files: Vec<PathBuf> = files.map(walkdir::DirEntry::into_path).skip(set.half).step_by(2).collect();
    random.shuffle(&mut files);
    let read = |file: &PathBuf| {
        let url = format!("https://manual.test/{}", file.strip_prefix(root).unwrap().display());
        Page::from_response(url.parse().unwrap(), None, &std::fs::read(file).unwrap()).unwrap()
    };
    files[set.skip..][..PAGES_PER_MANUAL].iter().map(read).collect()
}

fn wordpress(paths: &[&str]) -> Vec<Page> {
    let site = WordPress::start();
    site.add_plugin(
        "visitor",
        "<?php function auth_redirect() {}
         add_filter('determine_current_user', fn ($user) => is_admin() ? 1 : $user, 99);
         add_filter('pre_option_users_can_register', '__return_true');",
    );
    for (number, text) in ["Over the ridge at dawn.", "Along the river.", "Through the old town."].iter().enumerate() {
        site.post(&format!("walk-{number}"), &format!("<p>{text}</p>"));
    }
    site.insert(serde_json::json!({ "post_name": "locked", "post_title": "Locked", "post_password": "open" }));
    let read = |path: &&str| {
        let (status, html) = request("GET", &format!("{}{path}", site.url), None, None);
        assert_eq!(status, 200, "{path}");
        // The port differs from run to run.
        let port = site.url.trim_end_matches('/').rsplit(':').next().unwrap();
        let html = html
            .as_str()
            .unwrap()
            .replace(&site.url, "https://blog.test/")
            .replace(&format!("127.0.0.1:{port}"), "blog.test");
        Page::parse(format!("https://blog.test/{path}").parse().unwrap(), html, Syntax::Html).unwrap()
    };
    paths.iter().map(read).collect()
}
