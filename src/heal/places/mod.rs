//! Finds the places outside a page's own document that hold one of its links or texts. Start at [`PlaceFinder::find`].
//!
//! The store is asked for shared places once in a run for each thing that is sought, however many pages show it. It is
//! asked for a page's own places only if those leave something unexplained.

mod sought;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sitemend_audit::Site;
use sitemend_base::document::DocumentId;
use sitemend_page::Page;
use sitemend_page::editable_content::EditableContent;
use sitemend_stores::{FoundPlace, PlaceQuery, Store, StoreError, StoreResult, StoredDocument};

pub(crate) use self::sought::Sought;
use self::sought::{PlaceFit, ShownLabels};
use crate::addresses::normalized_destination;
use crate::source_parsing::ThemeFrame;

pub(crate) struct PlaceFinder<'a> {
    site: &'a Site,
    store: Option<Arc<dyn Store>>,
    shared: BTreeMap<PlaceQuery, Vec<FoundPlace>>,
    /// What each shared place has, so that it is not parsed again for every page.
    labels: RefCell<BTreeMap<DocumentId, BTreeMap<Sought, Vec<String>>>>,
}

/// The part of a page in which something is a defect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DefectExtent {
    Anywhere,
    /// The rule has found it only in the content. It may have no objection to the same in a title or a menu.
    Content,
}

/// The places that may hold what is sought, by how sure that is.
#[derive(Default)]
struct SortedPlaces {
    shown: Vec<FoundPlace>,
    /// One for each time that those have it.
    labels: Vec<String>,
    unlabelled: Vec<FoundPlace>,
    /// The store names these and does not give their text.
    withheld: Vec<FoundPlace>,
}

impl<'a> PlaceFinder<'a> {
    pub(crate) fn new(site: &'a Site, store: Option<Arc<dyn Store>>) -> Self {
        Self { site, store, shared: BTreeMap::new(), labels: RefCell::default() }
    }

    /// Whether an earlier search explains all `count` times that the page shows it, so that its own document need not
    /// be read.
    pub(crate) fn is_known_elsewhere(&self, public: &Page, sought: &Sought, count: usize) -> bool {
        let Some(known) = sought.query(self.site.scope()).and_then(|query| self.shared.get(&query)) else {
            return false;
        };
        let shown = self.shown_in(public, sought);
        shown.in_content.is_empty() && self.sort(known, public, sought, &shown).explain(count, &shown)
    }

    /// Finds the places of what the page shows `count` times more than its own document has it.
    pub(crate) async fn find(
        &mut self,
        public: &Page,
        sought: &Sought,
        count: usize,
        extent: DefectExtent,
    ) -> StoreResult<Vec<FoundPlace>> {
        let (Some(store), Some(query)) = (&self.store, sought.query(self.site.scope())) else { return Ok(Vec::new()) };
        if !self.shared.contains_key(&query) {
            self.shared.insert(query.clone(), none_if_refused(store.shared_places(&query).await)?);
        }
        let mut shown = self.shown_in(public, sought);
        // A theme may give a field's link a label of its own.
        let may_have_other_words =
            extent == DefectExtent::Anywhere || matches!(sought, Sought::Link(_)) && shown.outside.is_empty();
        if extent == DefectExtent::Content {
            shown.outside.clear();
        }
        let mut found = self.sort(&self.shared[&query], public, sought, &shown);
        if !found.explain(count, &shown) {
            for place in none_if_refused(store.places_of(public, &query).await)? {
                if found.shown.iter().any(|known| known.document.id == place.document.id) {
                    continue;
                }
                let labels = stored_labels(&place, public, sought, self.site);
                match shown.fit(&labels) {
                    Some(PlaceFit::Another) if !may_have_other_words => {}
                    Some(_) => found.add_shown(place, labels),
                    None if is_withheld(&place) => found.withheld.push(place),
                    None => {}
                }
            }
        }
        if found.labels.len() < count && !shown.repeat(&found.labels) {
            found.shown.append(if found.unlabelled.is_empty() { &mut found.withheld } else { &mut found.unlabelled });
        }
        Ok(found.shown)
    }

    /// Keeps what was found up to date with a place that has been read or written.
    pub(crate) fn update(&mut self, document: &StoredDocument) {
        self.labels.get_mut().remove(&document.id);
        let found = self.shared.values_mut().flatten().filter(|place| place.document.id == document.id);
        found.for_each(|place| place.document = document.clone());
    }

    fn shown_in(&self, public: &Page, sought: &Sought) -> ShownLabels {
        sought.shown_in(public, &EditableContent::of(public, self.site.config.rules.content.as_ref()))
    }

    fn sort(&self, shared: &[FoundPlace], public: &Page, sought: &Sought, shown: &ShownLabels) -> SortedPlaces {
        let (mut sorted, mut known) = (SortedPlaces::default(), self.labels.borrow_mut());
        let linked: BTreeSet<String> = public.targets.iter().chain([&public.url]).map(normalized_destination).collect();
        let may_be_shown =
            |place: &&FoundPlace| place.page.as_ref().is_none_or(|page| linked.contains(&normalized_destination(page)));
        for place in shared.iter().filter(may_be_shown) {
            let labels = known.entry(place.document.id.clone()).or_default().entry(sought.clone());
            let labels = labels.or_insert_with(|| stored_labels(place, public, sought, self.site));
            match shown.fit(labels) {
                Some(PlaceFit::Shown) => sorted.add_shown(place.clone(), labels.clone()),
                Some(PlaceFit::Unlabelled) => sorted.unlabelled.push(place.clone()),
                None if is_withheld(place) => sorted.withheld.push(place.clone()),
                _ => {}
            }
        }
        sorted
    }
}

impl SortedPlaces {
    fn add_shown(&mut self, place: FoundPlace, labels: Vec<String>) {
        self.shown.push(place);
        self.labels.extend(labels);
    }

    /// Whether these account for `count` occurrences. A place that is only likely does so outside the page's content.
    fn explain(&self, count: usize, shown: &ShownLabels) -> bool {
        let likely = if shown.in_content.is_empty() { self.unlabelled.len() + self.withheld.len() } else { 0 };
        self.labels.len() + likely >= count || shown.repeat(&self.labels)
    }
}

/// Whether the page shows the text with the words that a stored source has around it.
pub(crate) fn shows_text_of(public: &Page, text: &str, source: &Page) -> bool {
    let sought = Sought::Text(text.into());
    let shown = sought.shown_in(public, &EditableContent::of(public, None));
    shown.fit(&sought.stored_labels(source, None)) > Some(PlaceFit::Another)
}

fn stored_labels(place: &FoundPlace, public: &Page, sought: &Sought, site: &Site) -> Vec<String> {
    let document = &place.document;
    let source = ThemeFrame::for_links(public, &site.config).parse_as(document, &public.url, document.text());
    source.map(|source| sought.stored_labels(&source, place.label.as_deref())).unwrap_or_default()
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
