//! A change to one text, which can be reversed and rebased onto other changes. No I/O.

use std::ops::Range;

use sitemend_base::fingerprint::digest;
use sitemend_page::edit;
use sitemend_page::edit::Edit;

#[derive(Clone, Debug)]
pub(crate) struct TextChange {
    pub before: String,
    pub after: String,
    /// The edits are in order, and have text between them.
    pub edits: Vec<Edit>,
}

impl TextChange {
    /// Applies the edits to `before`. Returns None if they overlap, or do not fit the text.
    pub(crate) fn new(before: &str, mut given: Vec<Edit>) -> Option<Self> {
        given.sort_by_key(|edit| (edit.span.start, edit.span.end));
        let mut edits: Vec<Edit> = Vec::new();
        for edit in given {
            match edits.last_mut() {
                Some(last) if last.span.end == edit.span.start => {
                    last.span.end = edit.span.end;
                    last.text.push_str(&edit.text);
                }
                _ => edits.push(edit),
            }
        }
        let (after, taken) = edit::apply(before, [edits.as_slice()]);
        (taken == [true]).then(|| Self { before: before.into(), after, edits })
    }

    /// Returns the change as one edit, from the first byte that differs to the last.
    pub(crate) fn between(before: &str, after: &str) -> Self {
        let (head, tail) = edit::common_affixes(before, after);
        let edit = Edit { span: head..before.len() - tail, text: after[head..after.len() - tail].into() };
        Self { before: before.into(), after: after.into(), edits: vec![edit] }
    }

    /// Returns each edit with the span of its new text in `after`.
    pub(super) fn edits_with_new_spans(&self) -> impl Iterator<Item = (&Edit, Range<usize>)> {
        self.edits.iter().scan((0, 0), |(old_end, new_end), edit| {
            let start = *new_end + edit.span.start - *old_end;
            (*old_end, *new_end) = (edit.span.end, start + edit.text.len());
            Some((edit, start..*new_end))
        })
    }

    pub(crate) fn reversed(&self) -> Self {
        let edits =
            self.edits_with_new_spans().map(|(edit, span)| Edit { span, text: self.before[edit.span.clone()].into() });
        Self { edits: edits.collect(), before: self.after.clone(), after: self.before.clone() }
    }

    /// Returns the same change, made after `other`, which starts from the same text. None if the two overlap.
    pub(crate) fn rebased_onto(&self, other: &Self) -> Option<Self> {
        let carry = |edit: &Edit| {
            let mut start = edit.span.start;
            for (passed, place) in other.edits_with_new_spans() {
                if passed.span == edit.span || passed.span.start < edit.span.end && edit.span.start < passed.span.end {
                    return None;
                }
                if passed.span.end <= edit.span.start {
                    start = place.end + edit.span.start - passed.span.end;
                }
            }
            Some(Edit { span: start..start + edit.span.len(), text: edit.text.clone() })
        };
        Self::new(&other.after, self.edits.iter().map(carry).collect::<Option<_>>()?)
    }

    /// Whether a text that has been edited since shows a trace of this change.
    pub(crate) fn is_visible_in(&self, text: &str) -> bool {
        const CONTEXT: usize = 12;
        self.edits_with_new_spans().any(|(_, place)| {
            let start = self.after.floor_char_boundary(place.start.saturating_sub(CONTEXT));
            let trace = &self.after[start..self.after.ceil_char_boundary(place.end + CONTEXT)];
            text.matches(trace).count() > self.before.matches(trace).count()
        })
    }

    /// Returns a digest of what is taken out and put in, wherever in the text that is.
    pub(crate) fn fingerprint(&self) -> String {
        let pairs: Vec<_> = self.edits.iter().map(|edit| (&self.before[edit.span.clone()], &edit.text)).collect();
        digest(&serde_json::json!(pairs).to_string())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn change(before: &str, edits: &[(Range<usize>, &str)]) -> TextChange {
        let edits = edits.iter().map(|(span, text)| Edit { span: span.clone(), text: (*text).into() });
        TextChange::new(before, edits.collect()).unwrap()
    }

    #[test]
    fn a_reversal_carries_over_a_later_change_unless_they_meet() {
        let unlink = change("<a>cafe</a> <a>x</a>", &[(0..3, ""), (7..11, "")]);
        let accent = change(&unlink.after, &[(3..4, "é")]);
        assert_eq!(unlink.reversed().rebased_onto(&accent).unwrap().after, "<a>café</a> <a>x</a>");
        assert!(unlink.reversed().rebased_onto(&change(&unlink.after, &[(2..6, "")])).is_none());
        assert!(unlink.reversed().rebased_onto(&change(&unlink.after, &[(4..4, "s")])).is_none());
    }

    #[test]
    fn a_change_shows_through_later_edits_only_if_it_was_made() {
        let unlink = change("Read <a href=/x>this</a> before you go on.", &[(5..16, ""), (20..24, "")]);
        assert!(unlink.is_visible_in(&format!("New. {} More.", unlink.after)));
        assert!(!unlink.is_visible_in(&format!("New. {} More.", unlink.before)));
    }

    /// Replaces the chosen characters, each of which is unique in `text`.
    fn replacing(text: &str, chosen: &[(char, String)]) -> Option<TextChange> {
        let edit = |(old, new): &(char, String)| {
            text.find(*old).map(|at| Edit { span: at..at + old.len_utf8(), text: new.clone() })
        };
        TextChange::new(text, chosen.iter().filter_map(edit).collect())
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn taking_back_the_first_of_two_changes_leaves_exactly_the_second(
            parts in prop::collection::vec((0..3u8, "[0-9ü]{0,3}"), 8),
        ) {
            let text = "abçdéfgh";
            let of = |which| text.chars().zip(&parts).filter(|(_, part)| part.0 == which).map(|(old, part)| (old, part.1.clone())).collect::<Vec<_>>();
            if let Some(first) = replacing(text, &of(1)) && let Some(second) = replacing(&first.after, &of(2)) {
                prop_assert_eq!(TextChange::new(&first.after, first.reversed().edits).unwrap().after, text);
                prop_assert_eq!(TextChange::new(text, TextChange::between(text, &second.after).edits).unwrap().after, &*second.after);
                if let Some(undo) = first.reversed().rebased_onto(&second) {
                    prop_assert_eq!(undo.after, replacing(text, &of(2)).unwrap().after);
                }
            }
        }
    }
}
