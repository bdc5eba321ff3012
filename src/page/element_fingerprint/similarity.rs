//! Scores how alike two elements' features are, and finds what rules a match out.

use super::TEST_IDS;
use super::features::ElementFeatures;
use super::words::WordSet;

/// A difference in what deploys often change counts this much of an agreement in it.
const CHANGEABLE: f32 = 0.25;

/// What a neighbour counts when something has come between.
const DISPLACED: f32 = 0.7;

#[derive(Default)]
struct WeightedAverage {
    sum: f32,
    weight: f32,
}

impl WeightedAverage {
    fn add(&mut self, weight: f32, similarity: Option<f32>) {
        if let Some(similarity) = similarity {
            self.sum += weight * similarity;
            self.weight += weight;
        }
    }

    fn add_changeable(&mut self, weight: f32, similarity: Option<f32>) {
        if let Some(similarity) = similarity {
            self.sum += weight * similarity;
            self.weight += weight * (similarity + (1.0 - similarity) * CHANGEABLE);
        }
    }

    fn value(&self) -> f32 {
        self.sum / self.weight
    }
}

/// The evidence that two sets of features are of one element, apart from where it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdentityEvidence {
    /// Something says that the two are different elements.
    Against,
    None,
    /// Neither has a name, or the names share half of their words.
    Slight,
    /// Both have the same name.
    Name,
    /// Both have the same address, field name, id or test id.
    Anchor,
}

impl ElementFeatures {
    /// Scores from 0 to 1 how much `other`, seen now, is like this element as remembered.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        let mut average = self.surroundings(other);
        let same = |same: bool| Some(f32::from(u8::from(same)));
        average.add(3.0, self.gist.similarity(&other.gist));
        average.add(0.5, self.text.similarity(&other.text));
        average.add_changeable(0.5, self.label.similarity(&other.label));
        average.add(0.5, same(self.role == other.role));
        average.add(0.5, same(self.tag == other.tag));
        average.add_changeable(1.0, self.hooks.similarity(&other.hooks));
        for (name, value) in &self.attributes {
            let is_same = same(other.attributes.get(name) == Some(value));
            match name.as_str() {
                "name" if self.is_button_without_name(other) => average.add_changeable(0.7, is_same),
                "href" | "name" => average.add(2.5, is_same),
                name if is_anchor(name) => average.add_changeable(2.5, is_same),
                _ => average.add_changeable(0.7, is_same),
            }
        }
        average.value()
    }

    /// Scores from 0 to 1 whether `other` stands in the same place.
    pub(crate) fn context_similarity(&self, other: &Self) -> f32 {
        self.surroundings(other).value()
    }

    fn surroundings(&self, other: &Self) -> WeightedAverage {
        let mut average = WeightedAverage::default();
        let near = |own: &WordSet, theirs: &WordSet, further: &WordSet| {
            Some(own.similarity(theirs)?.max(DISPLACED * own.share_in(further).unwrap_or(0.0)))
        };
        average.add(1.0, near(&self.before, &other.before, &other.further.before));
        average.add(1.0, near(&self.after, &other.after, &other.further.after));
        average.add(1.5, near(&self.item, &other.item, &other.further.item));
        average.add(0.7, self.heading.similarity(&other.heading));
        average.add(1.5, self.form.similarity(&other.form));
        average.add(0.8, self.region.similarity(&other.region));
        average.add(0.5, Some((1.0 - 3.0 * (self.position - other.position).abs()).max(0.0)));
        average
    }

    /// Weighs the two elements' own features. Their context need not be filled in.
    pub fn evidence(&self, other: &Self) -> IdentityEvidence {
        let both = |name: &str| Some((self.attributes.get(name)?, other.attributes.get(name)?));
        let differs = |name: &str| both(name).is_some_and(|(own, theirs)| own != theirs);
        let resets = |of: &Self| of.attributes.get("type").is_some_and(|kind| kind == "reset");
        let is_anchored = self.attributes.keys().any(|name| is_anchor(name) && both(name).is_some() && !differs(name));
        let is_reversed = self.reversing != other.reversing;
        if ["href", "value", "formaction", "itemprop", "property"].into_iter().any(differs)
            || resets(self) != resets(other)
            // A link does what its address says, whatever it is called.
            || is_reversed && both("href").is_none()
        {
            return IdentityEvidence::Against;
        }
        match self.gist.similarity(&other.gist) {
            _ if is_anchored => IdentityEvidence::Anchor,
            Some(1.0) => IdentityEvidence::Name,
            None | Some(0.5..) if self.role == other.role => IdentityEvidence::Slight,
            _ => IdentityEvidence::None,
        }
    }

    /// Whether an attribute that says what the element is for now says something else, or nothing.
    pub(crate) fn has_other_purpose(&self, other: &Self) -> bool {
        let mut purposes = self.attributes.iter().filter(|(name, _)| is_anchor(name) && *name != "id");
        purposes.any(|(name, value)| {
            other.attributes.get(name) != Some(value) && !(name == "name" && self.is_button_without_name(other))
        })
    }

    /// A field needs its `name`. A button often has one for no reason, and its words say what it is for.
    fn is_button_without_name(&self, other: &Self) -> bool {
        [self, other].iter().all(|one| one.role == "button")
            && self.gist == other.gist
            && !other.attributes.contains_key("name")
    }
}

fn is_anchor(attribute: &str) -> bool {
    matches!(attribute, "href" | "name" | "id" | "itemprop" | "property") || TEST_IDS.contains(&attribute)
}
