//! Finds the places outside a page's own document that hold one of its links or texts. Start at [`PlaceFinder::find`].
//!
//! The store is asked for shared places once in a run for each thing that is sought, however many pages show it. It is
//! asked for a page's own places only if those leave something unexplained.

mod sought;

use std::collections::BTreeMap;
use std::sync::Arc;

use sitemend_audit::Site;
use sitemend_page::Page;
use sitemend_page::editable_content::EditableContent;
use sitemend_stores::{FoundPlace, PlaceQuery, Store, StoreError, StoreResult, StoredDocument};

use self::sought::PlaceFit;
pub(crate) use self::sought::Sought;
use crate::addresses::normalized_destination;
use crate::source_parsing::ThemeFrame;

pub(crate) struct PlaceFinder<'a> {
    site: &'a Site,
    store: Option<Arc<dyn Store>>,
    shared: BTreeMap<PlaceQuery, Vec<FoundPlace>>,
}

/// The places that may hold what is sought, by how sure that is.
#[derive(Default)]
struct SortedPlaces {
    shown: Vec<FoundPlace>,
    /// How often those have it.
    count: usize,
    unlabelled: Vec<FoundPlace>,
    /// The store names these and does not give their text.
    withheld: Vec<FoundPlace>,
}

impl<'a> PlaceFinder<'a> {
    pub(crate) fn new(site: &'a Site, store: Option<Arc<dyn Store>>) -> Self {
        Self { site, store, shared: BTreeMap::new() }
    }

    /// Whether an earlier search explains all `count` times that the page shows it, so that its own document need not
    /// be read.
    pub(crate) fn is_known_elsewhere(&self, public: &Page, sought: &Sought, count: usize) -> bool {
        let known = sought.query(self.site.scope()).and_then(|query| self.shared.get(&query));
        known.is_some_and(|known| self.sort(known, public, sought).explain(count, true))
            && !self.may_be_in_content(public, sought)
    }

    /// Finds the places of what the page shows `count` times more than its own document has it.
    pub(crate) async fn find(&mut self, public: &Page, sought: &Sought, count: usize) -> StoreResult<Vec<FoundPlace>> {
        let (Some(store), Some(query)) = (&self.store, sought.query(self.site.scope())) else { return Ok(Vec::new()) };
        if !self.shared.contains_key(&query) {
            self.shared.insert(query.clone(), none_if_refused(store.shared_places(&query).await)?);
        }
        let mut found = self.sort(&self.shared[&query], public, sought);
        if !found.explain(count, !self.may_be_in_content(public, sought)) {
            for place in none_if_refused(store.places_of(public, &query).await)? {
                if found.shown.iter().any(|known| known.document.id == place.document.id) {
                    continue;
                }
                match self.fit(&place, public, sought) {
                    Some((_, count)) => {
                        found.count += count;
                        found.shown.push(place);
                    }
                    None if is_withheld(&place) => found.withheld.push(place),
                    None => {}
                }
            }
        }
        if found.count < count {
            found.shown.append(if found.unlabelled.is_empty() { &mut found.withheld } else { &mut found.unlabelled });
        }
        Ok(found.shown)
    }

    /// Keeps what was found up to date with a place that has been read or written.
    pub(crate) fn update(&mut self, document: &StoredDocument) {
        let found = self.shared.values_mut().flatten().filter(|place| place.document.id == document.id);
        found.for_each(|place| place.document = document.clone());
    }

    fn may_be_in_content(&self, public: &Page, sought: &Sought) -> bool {
        sought.may_be_in(&EditableContent::of(public, self.site.config.rules.content.as_ref()), public)
    }

    fn sort(&self, shared: &[FoundPlace], public: &Page, sought: &Sought) -> SortedPlaces {
        let mut sorted = SortedPlaces::default();
        let linked: std::collections::BTreeSet<String> =
            public.targets.iter().chain([&public.url]).map(normalized_destination).collect();
        let may_be_shown =
            |place: &&FoundPlace| place.page.as_ref().is_none_or(|page| linked.contains(&normalized_destination(page)));
        for place in shared.iter().filter(may_be_shown) {
            match self.fit(place, public, sought) {
                Some((PlaceFit::Shown, count)) => {
                    sorted.count += count;
                    sorted.shown.push(place.clone());
                }
                Some((PlaceFit::Unlabelled, _)) => sorted.unlabelled.push(place.clone()),
                None if is_withheld(place) => sorted.withheld.push(place.clone()),
                _ => {}
            }
        }
        sorted
    }

    fn fit(&self, place: &FoundPlace, public: &Page, sought: &Sought) -> Option<(PlaceFit, usize)> {
        let source = ThemeFrame::default().parse(&public.url, place.document.text(), place.document.syntax).ok()?;
        sought.fit(&source, place.label.as_deref(), public)
    }
}

impl SortedPlaces {
    /// Whether these account for `count` occurrences. A place that is only likely does so outside the page's content.
    fn explain(&self, count: usize, is_outside_content: bool) -> bool {
        self.count >= count || is_outside_content && self.count + self.unlabelled.len() + self.withheld.len() >= count
    }
}

fn is_withheld(place: &FoundPlace) -> bool {
    place.obstacle.is_some() && place.document.text().is_empty()
}

/// A store that will not search leaves the page's own document still to be repaired.
fn none_if_refused(found: StoreResult<Vec<FoundPlace>>) -> StoreResult<Vec<FoundPlace>> {
    match found {
        Err(StoreError::Refused(_)) => Ok(Vec::new()),
        found => found,
    }
}
