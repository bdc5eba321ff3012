//! Which changes from one sweep to the next begin or end an alert.

use std::ops::Range;

use sitemend_audit::SearchVisibility;
use sitemend_base::fingerprint::fingerprint_of;

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn site() -> Url {
    "https://example.com/".parse().unwrap()
}

fn names(pages: Range<usize>) -> Vec<String> {
    pages.map(|page| format!("/{page}")).collect()
}

fn sweep(state: &mut AlertState, read: Range<usize>, noindex: Range<usize>) {
    sweep_on(0, state, read, noindex);
}

/// Sweeps a site that starts at `/0`. A page that is not `read` has given no answer, or has no link to it.
fn sweep_on(day: u64, state: &mut AlertState, read: Range<usize>, noindex: Range<usize>) {
    let now = NOW + Duration::from_hours(24 * day);
    let hidden = names(noindex);
    let open = names(read).into_iter().filter(|name| !hidden.contains(name));
    let mut indexable: Vec<u64> = open.map(|name| fingerprint_of(&name)).collect();
    indexable.sort_unstable();
    let noindex = hidden.iter().map(String::as_str).collect();
    let seen = SearchVisibility { indexable, noindex, ..SearchVisibility::default() };
    state.start_page = "/0".into();
    hidden_pages::compare(state, &seen, &SearchRobots::parse("", &site()), now);
    hidden_pages::remember(state, seen, now);
}

/// Gives each alert's number of pages, and whether it stands.
fn alerts(state: &AlertState) -> Vec<(usize, bool)> {
    state.alerts.iter().map(|alert| (alert.pages, alert.ended.is_none())).collect()
}

#[test]
fn an_alert_takes_the_start_page_or_two_pages_that_are_one_in_a_hundred() {
    for (pages, noindex, is_raised) in
        [(3, 1..2, false), (3, 1..3, true), (1000, 1..10, false), (1000, 1..11, true), (1000, 0..1, true)]
    {
        let mut state = AlertState::default();
        sweep(&mut state, 0..pages, 0..0);
        sweep(&mut state, 0..pages, noindex.clone());
        assert_eq!(state.alerts.len(), usize::from(is_raised), "{noindex:?} of {pages}");
    }
}

#[test]
fn single_pages_add_up_within_30_days() {
    for (day, expected) in [(29, vec![(2, true)]), (40, vec![])] {
        let mut state = AlertState::default();
        sweep(&mut state, 0..9, 0..0);
        (1..day).for_each(|day| sweep_on(day, &mut state, 0..9, 1..2));
        sweep_on(day, &mut state, 0..9, 1..3);
        sweep_on(day, &mut state, 0..9, 1..3);
        assert_eq!(alerts(&state), expected);
    }
}

#[test]
fn pages_behind_a_holding_page_are_compared_when_it_goes() {
    let mut state = AlertState::default();
    sweep(&mut state, 0..9, 0..0);
    sweep(&mut state, 0..1, 0..1);
    sweep(&mut state, 0..9, 1..9);
    assert_eq!(alerts(&state), [(1, false), (8, true)]);
}

#[test]
fn an_alert_stops_naming_the_start_page_once_that_is_back() {
    let mut state = AlertState::default();
    sweep(&mut state, 0..9, 0..0);
    sweep(&mut state, 0..9, 0..9);
    sweep(&mut state, 0..1, 0..0);
    assert_eq!((alerts(&state), state.alerts[0].has_start_page), (vec![(8, true)], false));
}

#[test]
fn a_page_that_was_never_listed_raises_nothing() {
    let mut state = AlertState::default();
    sweep(&mut state, 0..5, 0..3);
    sweep(&mut state, 0..5, 0..3);
    assert_eq!(alerts(&state), []);
}

#[test]
fn a_page_without_an_answer_keeps_both_its_alert_and_its_past() {
    let mut state = AlertState::default();
    sweep(&mut state, 0..5, 0..0);
    sweep(&mut state, 0..1, 0..0);
    sweep(&mut state, 0..5, 1..5);
    sweep(&mut state, 0..1, 0..0);
    assert_eq!(alerts(&state), [(4, true)]);
}

#[test]
fn an_alert_that_is_meant_hides_no_later_one_and_a_few_pages_left_keep_none_open() {
    let mut state = AlertState::default();
    sweep(&mut state, 0..30, 0..0);
    sweep(&mut state, 0..30, 28..30);
    sweep(&mut state, 0..30, 0..30);
    assert_eq!(alerts(&state), [(2, true), (28, true)]);
    sweep(&mut state, 0..30, 27..30);
    assert_eq!(alerts(&state), [(2, true), (28, false)]);
}

#[test]
fn a_search_engine_that_was_always_forbidden_neither_raises_nor_holds_an_alert() {
    const NO_BING: &str = "User-agent: bingbot\nDisallow: /\n";
    let mut state = AlertState::default();
    sweep(&mut state, 0..4, 0..0);
    let mut read = |text: &str| {
        let known = names(0..4).into_iter().map(|name| Ok(name.into()));
        robots_txt::compare(&mut state, &site(), text, known, NOW).unwrap();
        state.alerts.iter().map(|alert| (alert.names.concat(), alert.ended.is_none())).collect::<Vec<_>>()
    };
    assert_eq!(read(NO_BING), []);
    assert_eq!(read(&format!("{NO_BING}User-agent: *\nDisallow: /")), [("Google".into(), true)]);
    assert_eq!(read(NO_BING), [("Google".into(), false)]);
}

#[test]
fn a_certificate_is_one_alert_until_one_with_enough_time_replaces_it() {
    let (mut alerts, days) = (Vec::new(), |days: u64| Duration::from_hours(24 * days));
    let standing = [14, 13, 6, 90].map(|left| {
        check_certificate(&mut alerts, NOW + days(left), days(14), NOW);
        alerts.iter().filter(|alert| alert.ended.is_none()).count()
    });
    assert_eq!((standing, alerts.len()), ([0, 1, 1, 0], 1));
}
