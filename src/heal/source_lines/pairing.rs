//! Decides which of a source's places is which occurrence on the built page, among those with one target or text.

use std::collections::BTreeMap;

/// So much of a link's text, or of an excerpt, tells places apart. An excerpt may end before the text does.
const LABEL_CHARS: usize = 24;

/// The letters and digits that a place shows. A generator changes quotes, dashes and spaces. It is empty if not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PlaceLabel(String);

impl PlaceLabel {
    pub(super) fn of(text: &str) -> Self {
        Self(text.chars().filter(|c| c.is_alphanumeric()).take(LABEL_CHARS).collect())
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }
}

/// An index, and the label of the place there.
pub(super) type LabelledPlace<'l> = (usize, &'l PlaceLabel);

/// Pairs the places in their order, if there are as many on the page as in the source and no text speaks against it.
pub(super) fn in_order(built: &[LabelledPlace], written: &[LabelledPlace]) -> Option<Vec<(usize, usize)>> {
    let is_alike =
        built.len() == written.len() && built.iter().zip(written).all(|(one, other)| one.1.agrees_with(other.1));
    is_alike.then(|| built.iter().zip(written).map(|(one, other)| (one.0, other.0)).collect())
}

/// Pairs the places whose label is as frequent on the page as in the source. If `pairs_last` is set, and one is left on
/// each side, those are paired whatever they read.
pub(super) fn by_label(built: &[LabelledPlace], written: &[LabelledPlace], pairs_last: bool) -> Vec<(usize, usize)> {
    let mut groups = BTreeMap::<&PlaceLabel, [Vec<usize>; 2]>::new();
    for (side, places) in [built, written].into_iter().enumerate() {
        for (index, label) in places {
            groups.entry(label).or_default()[side].push(*index);
        }
    }
    let (mut pairs, mut built_left, mut written_left) = (Vec::new(), Vec::new(), Vec::new());
    for [built, written] in groups.into_values() {
        if built.len() == written.len() {
            pairs.extend(built.into_iter().zip(written));
        } else {
            built_left.extend(built);
            written_left.extend(written);
        }
    }
    if let (true, [built], [written]) = (pairs_last, &built_left[..], &written_left[..]) {
        pairs.push((*built, *written));
    }
    pairs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels(texts: &[impl AsRef<str>]) -> Vec<PlaceLabel> {
        texts.iter().map(|text| PlaceLabel::of(text.as_ref())).collect()
    }

    fn places(labels: &[PlaceLabel]) -> Vec<LabelledPlace<'_>> {
        labels.iter().enumerate().collect()
    }

    #[test]
    fn a_cut_or_unknown_text_agrees_and_another_does_not() {
        let written = labels(&["the \"menu\" -- today", "prices"]);
        assert_eq!(
            in_order(&places(&labels(&["the “menu” – to…", ""])), &places(&written)),
            Some(vec![(0, 0), (1, 1)])
        );
        assert_eq!(in_order(&places(&labels(&["the menu", "Imprint"])), &places(&written)), None);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]

        #[test]
        fn a_place_is_paired_once_and_never_where_the_theme_has_its_text_too(
            written in prop::collection::vec("[a-d]", 0..6),
            theme in prop::collection::vec("[c-f]", 0..3),
        ) {
            let (built, in_source) = (labels(&[&theme[..], &written[..]].concat()), labels(&written));
            let mut pairs = by_label(&places(&built), &places(&in_source), true);
            pairs.sort();
            let expected = (0..written.len()).filter(|at| !theme.contains(&written[*at])).map(|at| (at + theme.len(), at));
            prop_assert_eq!(pairs, Vec::from_iter(expected));
        }
    }
}
