//! Finds a remembered page again, by its place in the store or by its text.

use rustc_hash::FxHashMap;

use super::MoveSearch;
use super::hash_index::HashIndex;
use super::lead::{Lead, Strength};
use super::living::{MAX_PER_KEY, destinations};
use super::text_index::{TextMatches, find_matches};
use crate::address_key::{address_key, folder_numbers_differ, last_segment_key, numbers_differ};
use crate::identity::{Identity, Lifetime, PageIdentity};
use crate::site_memory::RememberedAddress;
use crate::text_sketch::SketchOverlap;

/// A text is on a page that is this much like it, and [`LEAD`] more so than any other.
pub(super) const FOUND: f32 = 0.3;
pub(super) const LEAD: f32 = 0.2;
/// A page with another title and another name needs this much, as it may only be made from the same template.
const RETITLED: f32 = 0.5;
/// Two texts that are this much alike are copies.
const COPY: f32 = 0.8;
/// In the folder of another year or version, a page must be this much alike.
const COPY_IN_SERIES: f32 = 0.9;
/// Two texts that are less alike have nothing to do with each other.
const UNRELATED: f32 = 0.1;
/// Fewer marks than this prove nothing, unless the two texts are the very same.
const MIN_MARKS: u32 = 6;

/// What has become of the text of each page that is gone.
pub(super) struct GonePages {
    /// The positions in [`MoveSearch::gone_pages`], by the key of their address.
    by_key: FxHashMap<String, usize>,
    /// For each of those pages, the living ones that are most like it.
    matches: Vec<TextMatches<usize>>,
    /// Where each of those pages is: in the memory, or past its end among the deleted sources.
    positions: Vec<usize>,
    living_by_place: HashIndex,
}

impl MoveSearch {
    /// Lists the pages that sweeps saw and that are gone, and then those that only the store's history has.
    pub(super) fn gone_pages(&self) -> impl Iterator<Item = (usize, &RememberedAddress, &PageIdentity)> {
        let all = self.memory.addresses.iter().chain(&self.records.deleted).enumerate();
        all.filter(|(_, one)| one.is_gone()).filter_map(|(position, one)| Some((position, one, one.page()?)))
    }

    fn successors(&self) -> &GonePages {
        self.successors.get_or_init(|| {
            let (mut by_key, mut positions, mut texts) = (FxHashMap::default(), Vec::new(), Vec::new());
            for (position, gone, page) in self.gone_pages() {
                by_key.entry(address_key(&gone.name)).or_insert(positions.len());
                positions.push(position);
                texts.push(&page.text);
            }
            let living = destinations(&self.memory).filter_map(|(position, one)| Some((position, one.page()?)));
            let places = living.clone().filter(|_| !texts.is_empty());
            GonePages {
                matches: find_matches(&texts, living.map(|(position, page)| (position, &page.text))),
                living_by_place: places
                    .filter_map(|(position, page)| Some((page.place.as_deref()?, position)))
                    .collect(),
                by_key,
                positions,
            }
        })
    }

    /// Returns the page that was at this address, in any spelling, and the living pages that are like it.
    pub(super) fn gone_page(&self, name: &str) -> Option<(&RememberedAddress, &PageIdentity, &TextMatches<usize>)> {
        let pages = self.successors();
        let exact = self.memory.position(name).and_then(|position| pages.positions.binary_search(&position).ok());
        let index = exact.or_else(|| pages.by_key.get(&address_key(name)).copied())?;
        let (position, remembered) = (pages.positions[index], &self.memory.addresses);
        let gone = remembered.get(position).unwrap_or_else(|| &self.records.deleted[position - remembered.len()]);
        Some((gone, gone.page()?, &pages.matches[index]))
    }

    pub(super) fn trace_identity(&self, name: &str) -> Vec<Lead> {
        let Some((gone, page, matches)) = self.gone_page(name) else { return Vec::new() };
        let alike: Vec<_> = matches.best.iter().map(|(at, overlap)| (&self.memory.addresses[*at], *overlap)).collect();
        let distinct = self.distinct(alike.iter().map(|(living, _)| *living));
        let mut alike = alike;
        alike.retain(|(living, _)| distinct.iter().any(|kept| kept.name == living.name));
        let heir = heir_of(gone, page, &alike);
        let lead = |(living, overlap): &(&RememberedAddress, SketchOverlap)| match overlap.similarity() {
            _ if heir.is_some_and(|heir| heir.name == living.name) => {
                self.lead_to(living, Strength::Traced, "the page's text is there now")
            }
            share if share >= FOUND => {
                self.lead_to(living, Strength::Guess(0.9 + share), "it has much of the page's text")
            }
            share => self.lead_to(living, Strength::Guess(0.55 + 2.0 * share), "it has some of the page's text"),
        };
        self.trace_place(gone, page).into_iter().chain(alike.iter().filter_map(lead)).collect()
    }

    /// Finds the address that the same document has now.
    fn trace_place(&self, gone: &RememberedAddress, page: &PageIdentity) -> Option<Lead> {
        let place = page.place.as_deref()?;
        let evidence = format!("it is the same document, {place}");
        let views = self.successors().living_by_place.get(place).take(MAX_PER_KEY).map(|at| &self.memory.addresses[at]);
        let views = views.filter_map(|living| Some((living, living.page().filter(|now| now.place == page.place)?)));
        // A document may show in parts, such as the pages of a listing.
        let last = last_segment_key(&gone.name);
        let Some((living, now)) = views.min_by_key(|(one, _)| (last_segment_key(&one.name) != last, one.name.len()))
        else {
            // Nothing may link to the new address yet.
            let address = self.sources.get(place).filter(|address| address_key(address) != address_key(&gone.name))?;
            return self.lead_to_name(address, Strength::Inferred, evidence);
        };
        // After a migration, the same number may be another post's.
        let is_same = now.title == page.title || now.text.similarity(&page.text) >= UNRELATED;
        let strength = match living.lifetime.follows(gone.lifetime) {
            true if is_same => Strength::Stated,
            _ => Strength::Guess(1.0),
        };
        self.lead_to(living, strength, evidence)
    }

    /// Whether a sweep saw both pages or files side by side, with different content.
    pub(super) fn is_another_page(&self, dead: &str, living: &RememberedAddress) -> bool {
        let exact = self.memory.get(dead).filter(|gone| gone.is_gone());
        let Some(gone) = exact.or_else(|| Some(self.gone_page(dead)?.0)) else { return false };
        let differs = match (&gone.identity, &living.identity) {
            (Identity::Page(page), Identity::Page(now)) => {
                page.text.length >= MIN_MARKS && page.text.similarity(&now.text) < COPY
            }
            (Identity::File(file), Identity::File(now)) => file != now,
            _ => false,
        };
        differs && gone.lifetime != Lifetime::UNKNOWN && !living.lifetime.follows(gone.lifetime)
    }

    /// Whether the living page has neither the title nor any of the text that the dead address is known to have had.
    pub(super) fn is_unrelated(before: Option<&PageIdentity>, living: &RememberedAddress) -> bool {
        before.zip(living.page()).is_some_and(|(page, now)| {
            page.text.length >= MIN_MARKS && page.title != now.title && page.text.similarity(&now.text) < UNRELATED
        })
    }

    /// Whether the page had a text of its own, and no living page has any of it.
    pub(super) fn is_text_nowhere(&self, name: &str) -> bool {
        self.gone_page(name).is_some_and(|(.., matches)| {
            matches.own_marks >= MIN_MARKS as usize
                && matches.best.iter().all(|(_, overlap)| overlap.similarity() < UNRELATED)
        })
    }
}

/// Picks the one page that has the gone page's text now. `alike` is sorted, best first.
fn heir_of<'m>(
    gone: &RememberedAddress,
    page: &PageIdentity,
    alike: &[(&'m RememberedAddress, SketchOverlap)],
) -> Option<&'m RememberedAddress> {
    let best = alike.first()?.1.similarity();
    let mut rivals: Vec<_> = alike.iter().filter(|(_, overlap)| overlap.similarity() > best - LEAD).collect();
    let is_new = |living: &RememberedAddress| living.lifetime.follows(gone.lifetime);
    let has_title = |living: &RememberedAddress| !page.title.is_empty() && *living.title() == *page.title;
    let old_name = last_segment_key(&gone.name);
    let is_named_so = |living: &RememberedAddress| has_title(living) || last_segment_key(&living.name) == old_name;
    // A listing may show a post's whole text, and did so before the post moved. But older pages that are as much like
    // the gone one as a new page is may also show that all are made from one template.
    let has_listing = best >= COPY || rivals.iter().any(|(living, _)| is_new(living) && is_named_so(living));
    let is_newer = |living: &RememberedAddress| has_listing && is_new(living);
    for tells_apart in [&is_newer as &dyn Fn(&RememberedAddress) -> bool, &has_title] {
        if rivals.iter().any(|(living, _)| tells_apart(living)) {
            rivals.retain(|(living, _)| tells_apart(living));
        }
    }
    let [(heir, overlap)] = rivals[..] else { return None };
    let needed = if folder_numbers_differ(&gone.name, &heir.name) {
        COPY_IN_SERIES
    } else if is_named_so(heir) {
        FOUND
    } else {
        RETITLED
    };
    let is_alike = |needed: f32| overlap.shared >= MIN_MARKS && overlap.similarity() >= needed;
    let is_found = if gone.lifetime == Lifetime::UNKNOWN {
        has_title(heir) && is_alike(needed.max(COPY))
    } else {
        // A copy that stood beside the gone page, such as an older version's, is another page.
        is_new(heir) && (is_alike(needed) || has_title(heir) && heir.page().is_some_and(|now| now.text == page.text))
    };
    // The next of a series is made from the last, as are the pages of a listing.
    let is_numbered = old_name.chars().all(|letter| letter.is_ascii_digit());
    let is_next_in_series = numbers_differ(&page.title, heir.title())
        || numbers_differ(&old_name, &last_segment_key(&heir.name)) && (!has_title(heir) || is_numbered);
    (is_found && !is_next_in_series).then_some(*heir)
}
