//! An element as it was when its selector last worked, and the search for it in a changed page.

use serde::{Deserialize, Serialize};

use super::features::{ElementFeatures, ElementKind, FeatureExtractor};
use super::similarity::IdentityEvidence;
use super::words::{WordSet, stable_words};
use crate::{Element, Page};

const MAX_RIVALS: usize = 6;
const MAX_OTHER_NAMES: usize = 100;
/// A page with more elements of one kind is not searched.
const MAX_CANDIDATES: usize = 50_000;

const MIN_SIMILARITY: f32 = 0.5;
/// The similarity by which the winner must lead the next candidate.
const MARGIN: f32 = 0.1;
/// How far the winner must be from a rival, toward the element as it was. See `lead_over`.
const LEAD: f32 = 0.25;
/// The lead that is needed when one of several look-alikes has gone, as that may well be this one.
const SURE_LEAD: f32 = 0.6;
/// The similarity of an element that has not changed to speak of.
const UNCHANGED: f32 = 0.9;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ElementFingerprint {
    pub kind: ElementKind,
    #[serde(rename = "portrait")]
    pub features: ElementFeatures,
    /// The elements that could have been taken for it. When it is removed, they are what is left.
    rivals: Vec<ElementFeatures>,
    /// How many rivals there were, including those that are not kept.
    rival_count: usize,
    /// The similarity of the closest rival that is not in `rivals`.
    floor: f32,
    /// The words of its row or card that no rival's had.
    own_words: WordSet,
    /// Whether `own_words` are all numbers, which may pass to the next row when this one goes.
    #[serde(default)]
    is_numbered: bool,
    /// The names of the nearest other elements. A name among them is no rewording of this one's.
    other_names: WordSet,
}

#[derive(Clone, Copy, Debug)]
pub struct ElementMatch<'p> {
    pub element: Element<'p>,
    /// Whether the element's name or an identifying attribute is unchanged.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ElementNotFound {
    #[error("no element is like the one that it matched before")]
    Gone,
    #[error("several elements are equally like the one that it matched before")]
    Ambiguous,
}

struct ElementCandidate<'p> {
    element: Element<'p>,
    features: ElementFeatures,
    evidence: IdentityEvidence,
    similarity: f32,
}

impl ElementFingerprint {
    /// Fingerprints a counter or a stamp.
    pub fn of_value(element: Element) -> Self {
        Self::new(element, ElementKind::Value)
    }

    /// Fingerprints what a journey acts on. A click on a button's icon is a click on the button.
    pub fn of_control(element: Element) -> Self {
        let mut nearest = element.self_and_ancestors().take(3);
        let control = nearest.find(|outer| ElementKind::of(*outer) != ElementKind::Plain).unwrap_or(element);
        Self::new(control, ElementKind::of(control))
    }

    fn new(element: Element, kind: ElementKind) -> Self {
        let (page, extractor) = (element.page(), FeatureExtractor::new(element.page()));
        let features = extractor.features(element, kind);
        let others = page.elements().filter(|other| kind.admits(*other) && !is_nested(*other, element));
        let mut others: Vec<_> =
            others.take(MAX_CANDIDATES).map(|other| (other, extractor.own_features(other, kind))).collect();
        others.sort_by_key(|(other, _)| other.index.abs_diff(element.index));
        let names = others.iter().map(|(_, own_features)| own_features.gist.digest()).take(MAX_OTHER_NAMES);
        let other_names = names.collect::<Vec<_>>().into();

        others.retain(|(_, own_features)| features.evidence(own_features) >= IdentityEvidence::Slight);
        let rivals: Vec<_> =
            others.into_iter().map(|(other, own)| (other, extractor.add_context(other, own))).collect();
        // In a list, each row has such an element, and only the row's own words say which one this is.
        let twins: Vec<_> = rivals.iter().filter(|(_, rival)| is_twin(&features, rival)).collect();
        let row =
            extractor.row(element).filter(|row| !twins.is_empty() && twins.iter().all(|twin| !row.contains(twin.0)));
        let mut own_words = row.map(|_| features.item.clone()).unwrap_or_default();
        twins.iter().for_each(|(_, twin)| own_words.remove_all(&twin.item));
        let is_numbered =
            row.is_some_and(|row| own_words.share_in(&WordSet::of(stable_words(&row.text()))) == Some(0.0));
        let mut rivals: Vec<_> = rivals.into_iter().map(|(_, rival)| (features.similarity(&rival), rival)).collect();
        rivals.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (rival_count, floor) = (rivals.len(), rivals.get(MAX_RIVALS).map_or(0.0, |rival| rival.0));
        let rivals = rivals.into_iter().take(MAX_RIVALS).map(|rival| rival.1).collect();
        Self { kind, features, rivals, rival_count, floor, own_words, is_numbered, other_names }
    }

    pub(super) fn all_features(&self) -> impl Iterator<Item = &ElementFeatures> {
        self.rivals.iter().chain([&self.features])
    }

    /// Finds the clear winner among the elements that are `usable`.
    pub fn find<'p>(
        &self,
        page: &'p Page,
        usable: &dyn Fn(Element) -> bool,
    ) -> Result<ElementMatch<'p>, ElementNotFound> {
        let mut candidates = self.candidates(page, IdentityEvidence::Slight)?;
        let has_fewer = candidates.len() <= self.rival_count;
        candidates.retain(|candidate| usable(candidate.element) && self.may_be_it(candidate));
        // Two copies of one menu may swap places, so the other copy must be there, much as it was.
        let is_unsure = |rival: &ElementFeatures| {
            let is_copy = rival.gist == self.features.gist && rival.item.similarity(&self.features.item) >= Some(0.8);
            has_fewer || is_copy && candidates.iter().all(|other| self.lead_over(rival, other) > -SURE_LEAD)
        };
        let unsure: Vec<bool> = self.rivals.iter().map(is_unsure).collect();
        let by_row =
            !(self.is_numbered && has_fewer) && candidates.iter().any(|candidate| self.is_in_its_row(candidate));
        if by_row {
            candidates.retain(|candidate| self.is_in_its_row(candidate));
        } else {
            candidates.retain(|candidate| self.rivals.iter().all(|rival| self.lead_over(rival, candidate) > -LEAD));
        }
        let (best, others) =
            candidates.split_first().filter(|(best, _)| self.is_plausible(best)).ok_or(ElementNotFound::Gone)?;
        let rivals =
            || self.rivals.iter().zip(&unsure).filter(|(rival, _)| !(by_row && is_twin(&self.features, rival)));
        let is_told_apart = rivals()
            .all(|(rival, unsure)| self.lead_over(rival, best) >= if *unsure { SURE_LEAD } else { LEAD })
            && (by_row || best.similarity > self.floor + MARGIN * (1.0 - self.floor));
        let is_beaten = |other: &ElementCandidate| {
            best.similarity - other.similarity >= MARGIN
                || !self.is_plausible(other)
                || rivals().any(|(rival, _)| self.lead_over(rival, other) < 0.0)
        };
        let mut others = others.iter().filter(|other| !is_nested(other.element, best.element));
        if !is_told_apart || !others.all(|other| other.evidence <= best.evidence && is_beaten(other)) {
            return Err(ElementNotFound::Ambiguous);
        }
        Ok(ElementMatch { element: best.element, is_certain: best.evidence >= IdentityEvidence::Name })
    }

    /// Whether this is the element as it was.
    pub(crate) fn is_unchanged(&self, element: Element) -> bool {
        let candidate = self.candidate(&FeatureExtractor::new(element.page()), element, IdentityEvidence::Name);
        candidate.filter(|_| self.kind.admits(element)).is_some_and(|candidate| {
            candidate.similarity >= UNCHANGED
                && self.may_be_it(&candidate)
                && self.is_plausible(&candidate)
                && self.rivals.iter().all(|rival| self.lead_over(rival, &candidate) >= SURE_LEAD)
        })
    }

    /// Returns the elements that nothing rules out, the likeliest first.
    pub fn possible_matches<'p>(&self, page: &'p Page, usable: &dyn Fn(Element) -> bool) -> Vec<Element<'p>> {
        let candidates = self.candidates(page, IdentityEvidence::None).unwrap_or_default().into_iter();
        let open = candidates.filter(|candidate| {
            let is_rival = self.rivals.iter().any(|rival| self.lead_over(rival, candidate) <= -LEAD);
            usable(candidate.element) && self.may_be_it(candidate) && !is_rival
        });
        open.map(|candidate| candidate.element).collect()
    }

    fn candidates<'p>(
        &self,
        page: &'p Page,
        least: IdentityEvidence,
    ) -> Result<Vec<ElementCandidate<'p>>, ElementNotFound> {
        let elements: Vec<_> = page.elements().filter(|element| self.kind.admits(*element)).collect();
        if elements.len() > MAX_CANDIDATES {
            return Err(ElementNotFound::Ambiguous);
        }
        let extractor = FeatureExtractor::new(page);
        let mut candidates: Vec<_> =
            elements.into_iter().filter_map(|element| self.candidate(&extractor, element, least)).collect();
        // Of a value and the boxes around it, the innermost.
        candidates.sort_by(|a, b| b.similarity.total_cmp(&a.similarity).then(b.element.index.cmp(&a.element.index)));
        Ok(candidates)
    }

    fn candidate<'p>(
        &self,
        extractor: &FeatureExtractor,
        element: Element<'p>,
        least: IdentityEvidence,
    ) -> Option<ElementCandidate<'p>> {
        let own_features = extractor.own_features(element, self.kind);
        let evidence = Some(self.features.evidence(&own_features)).filter(|evidence| *evidence >= least)?;
        let features = extractor.add_context(element, own_features);
        Some(ElementCandidate { element, similarity: self.features.similarity(&features), evidence, features })
    }

    /// Rules out a candidate that has another element's name, or is far from the words of this one's row.
    fn may_be_it(&self, candidate: &ElementCandidate) -> bool {
        let ElementFeatures { gist, further, .. } = &candidate.features;
        let is_another = *gist != self.features.gist && !gist.is_empty() && self.other_names.has(gist.digest());
        let is_near_its_row = self.own_words.share_in(&further.item).is_none_or(|share| share > 0.5);
        !is_another && (is_near_its_row || self.is_in_its_row(candidate))
    }

    /// Whether the candidate's row is much as it was. A row that has lost its words takes in its neighbours'.
    fn is_in_its_row(&self, candidate: &ElementCandidate) -> bool {
        let item = &candidate.features.item;
        self.own_words.share_in(item) > Some(0.5) && self.features.item.similarity(item) >= Some(0.6)
    }

    /// Scores a candidate: 1 for the element as it was, -1 for the rival as it was, 0 if the two cannot be told apart.
    fn lead_over(&self, rival: &ElementFeatures, candidate: &ElementCandidate) -> f32 {
        let apart = 1.0 - rival.similarity(&self.features);
        (candidate.similarity - rival.similarity(&candidate.features)) / apart.max(0.05)
    }

    /// Whether the candidate is similar enough. The less that its own features say, the more its context must.
    fn is_plausible(&self, candidate: &ElementCandidate) -> bool {
        let (own, theirs) = (&self.features, &candidate.features);
        let least_place = match candidate.evidence {
            IdentityEvidence::Anchor if own.gist == theirs.gist => 0.0,
            IdentityEvidence::Anchor => 0.3,
            IdentityEvidence::Name if !own.has_other_purpose(theirs) => 0.3,
            IdentityEvidence::Name => 0.6,
            _ if own.has_other_purpose(theirs) => return false,
            _ if own.gist.is_empty() => 0.8,
            _ => 0.65,
        };
        let is_in_other_form = !theirs.form.is_empty() && own.form.share_in(&theirs.form) == Some(0.0);
        let differs = |own: &WordSet, theirs: &WordSet| own.similarity(theirs).is_some_and(|same| same < 0.3);
        let is_in_other_section = differs(&own.heading, &theirs.heading)
            && differs(&own.item, &theirs.item)
            && differs(&own.region, &theirs.region);
        candidate.similarity >= MIN_SIMILARITY
            && (candidate.evidence == IdentityEvidence::Anchor || !is_in_other_section)
            && own.context_similarity(theirs) >= least_place
            && !(is_in_other_form && own.context_similarity(theirs) < 0.5)
    }
}

/// Whether the rival is the same element of another row.
fn is_twin(own: &ElementFeatures, rival: &ElementFeatures) -> bool {
    rival.gist == own.gist && rival.region.similarity(&own.region).is_none_or(|same| same >= 0.7)
}

fn is_nested(one: Element, other: Element) -> bool {
    one.contains(other) || other.contains(one)
}
