//! What is remembered of each selector between runs, and what one run has seen.
//!
//! Fingerprints are in the ledger's `selectors.json`, and travel with `export` and `import`. An `audit` heals with
//! them, and stores none. A selector that has never worked in a sweep cannot heal. A counter or stamp is remembered on
//! up to 200 pages; another page that its `pages` names tries the fingerprints of three of those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::search::{ElementFingerprint, ElementMatch, ElementNotFound};
use super::unique_selector::{matches_only, only_match, selector_for};
use crate::{Element, Page, Selector};

/// A selector that is used on more pages than this is remembered on so many.
const MAX_PLACES: usize = 200;

/// The setting that a selector stands in.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SelectorOwner {
    Counter,
    Freshness,
    /// The journey of this name.
    Journey(String),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SelectorKey {
    pub owner: SelectorOwner,
    pub selector: String,
}

impl SelectorKey {
    pub fn new(owner: SelectorOwner, selector: &Selector) -> Self {
        Self { owner, selector: selector.to_string() }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RememberedElement {
    pub fingerprint: ElementFingerprint,
    /// The selector that was verified to work in place of the config's.
    pub healed: Option<String>,
    /// A model's answer, which nothing has verified yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggested: Option<String>,
}

impl RememberedElement {
    /// Finds the element when its selector matches nothing, or several things.
    pub fn find<'p>(
        &self,
        page: &'p Page,
        usable: &dyn Fn(Element) -> bool,
    ) -> Result<ElementMatch<'p>, ElementNotFound> {
        let cached = self.healed.as_deref().and_then(|healed| only_match(page, healed));
        if let Some(element) = cached.filter(|element| usable(*element) && self.fingerprint.is_unchanged(*element)) {
            return Ok(ElementMatch { element, is_certain: true });
        }
        match self.fingerprint.find(page, usable) {
            // Between equals, a model could only guess.
            Err(ElementNotFound::Gone) => {
                let suggested = self.suggested.as_deref().and_then(|suggested| only_match(page, suggested));
                let element = suggested.ok_or(ElementNotFound::Gone)?;
                let fits = self.fingerprint.possible_matches(page, usable).iter().any(|fit| fit.index == element.index);
                if fits { Ok(ElementMatch { element, is_certain: false }) } else { Err(ElementNotFound::Gone) }
            }
            found => found,
        }
    }

    /// Returns all of the page's text that this record holds unhashed.
    pub fn plain_text(&self) -> String {
        let all_features = self.fingerprint.all_features();
        let texts = all_features.flat_map(|features| features.attributes.values().chain([&features.name]));
        texts.chain(&self.healed).map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    /// Returns the selector to write in the config for an element that [`Self::find`] gave.
    pub fn selector_for(&self, element: Element) -> String {
        self.healed.clone().filter(|healed| matches_only(healed, element)).unwrap_or_else(|| selector_for(element))
    }
}

/// A selector's element, found and seen to work.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ElementSighting {
    pub subject: SelectorKey,
    /// The page's name; in a journey, which use of the selector this is.
    pub place: String,
    pub known: RememberedElement,
}

/// The remembered elements, by selector and by the place where it is used.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(from = "Vec<ElementSighting>", into = "Vec<ElementSighting>")]
pub struct ElementMemory(BTreeMap<SelectorKey, BTreeMap<String, RememberedElement>>);

impl ElementMemory {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, subject: &SelectorKey, place: &str) -> Option<&RememberedElement> {
        self.0.get(subject)?.get(place)
    }

    pub fn places(&self, subject: &SelectorKey) -> impl Iterator<Item = (&String, &RememberedElement)> {
        self.0.get(subject).into_iter().flatten()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SelectorKey, &String, &RememberedElement)> {
        self.0.iter().flat_map(|(subject, places)| places.iter().map(move |(place, known)| (subject, place, known)))
    }

    pub fn has_room_for(&self, subject: &SelectorKey, place: &str) -> bool {
        self.0.get(subject).is_none_or(|places| places.len() < MAX_PLACES || places.contains_key(place))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&SelectorKey, &str, &mut RememberedElement) -> bool) {
        self.0.retain(|subject, places| {
            places.retain(|place, known| keep(subject, place, known));
            !places.is_empty()
        });
    }
}

impl Extend<ElementSighting> for ElementMemory {
    fn extend<I: IntoIterator<Item = ElementSighting>>(&mut self, sightings: I) {
        for ElementSighting { subject, place, known } in sightings {
            let is_healed = known.healed.is_some();
            let places = self.0.entry(subject).or_default();
            places.insert(place, known);
            if places.len() > MAX_PLACES {
                // A healed one has to be reported, so it is the last to go.
                let unhealed = places.iter().rev().find(|(_, known)| is_healed && known.healed.is_none());
                match unhealed.map(|(place, _)| place.clone()) {
                    Some(place) => drop(places.remove(&place)),
                    None => drop(places.pop_last()),
                }
            }
        }
    }
}

impl From<Vec<ElementSighting>> for ElementMemory {
    fn from(sightings: Vec<ElementSighting>) -> Self {
        let mut memory = Self::default();
        memory.extend(sightings);
        memory
    }
}

impl From<ElementMemory> for Vec<ElementSighting> {
    fn from(memory: ElementMemory) -> Self {
        let sightings = memory.0.into_iter().flat_map(|(subject, places)| {
            places.into_iter().map(move |(place, known)| ElementSighting { subject: subject.clone(), place, known })
        });
        sightings.collect()
    }
}

/// What the sweeps remember of the elements that journeys, counters and stamps select.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SelectorState {
    pub elements: ElementMemory,
    /// The page that each journey last ended on.
    pub endings: BTreeMap<String, String>,
    pub model: ModelUse,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ModelUse {
    /// The day of the last question, in days since 1970 by UTC.
    pub day: i64,
    /// How many questions were asked on that day.
    pub questions: u32,
    /// The digest of each question and the selector that it got, if any, oldest first.
    pub answers: Vec<(String, Option<String>)>,
}
