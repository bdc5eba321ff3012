//! Finds UTF-8 that was misread through a single-byte encoding, and says what it meant where that is certain.
//!
//! Valid UTF-8 also arises by chance (`OLÉ…` is the bytes of `OLɅ`), so a round trip proves nothing. A run counts
//! as garbled only when it is odd as writing and what it decodes to is not.
//!
//! Each run is scored twice, as it stands and as it would read, for what writing does not do: a capital after a small
//! letter, a symbol inside a word, mixed scripts, a letter that hardly anyone uses. It is garbled only if it is clearly
//! odd and its decoding is not. A run that could be either, such as `PÃ…`, follows the garbled text around it, if
//! nothing there escaped garbling.
//!
//! The encoding that explains most of a paragraph wins. Where two explain it equally and disagree (`juĹĽ` is `już`
//! through Windows-1250 and `juť` through ISO-8859-2), the finding is held.

mod codec;
mod decodable_run;
mod layer;
mod lost_bytes;
mod oddness;
mod plausibility;
mod straightened_quotes;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::codec::{CODECS, without_control};

/// How many times over a text can have been garbled and still be repaired in one go.
const MAX_LAYERS: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct GarbledText {
    pub range: Range<usize>,
    /// The text that was meant, where only one reading is possible and that one is plausible.
    pub repair: Option<String>,
    /// The encoding that it was last misread through.
    pub misread_as: &'static str,
}

/// Returns the garbled parts of one passage, in order and without overlap.
pub fn find(text: &str) -> Vec<GarbledText> {
    let mut found = through_layers(text, MAX_LAYERS);
    for part in &mut found {
        // A garbled byte order mark never was part of the text.
        let meant = part.repair.take().map(|meant| meant.replace('\u{feff}', ""));
        part.repair = meant.filter(|meant| plausibility::is_plausible(text, part, meant));
    }
    found
}

/// Makes the repairs among `found` in `text`. Their ranges count from `offset` bytes before it.
pub fn repaired(text: &str, offset: usize, found: &[GarbledText]) -> String {
    let mut result = String::with_capacity(text.len());
    let mut at = 0;
    for garbled in found {
        if let Some(repair) = &garbled.repair {
            result.push_str(&text[at..garbled.range.start - offset]);
            result.push_str(repair);
            at = garbled.range.end - offset;
        }
    }
    result + &text[at..]
}

fn through_layers(text: &str, layers: usize) -> Vec<GarbledText> {
    let mut outer = layer::find(text);
    for part in &mut outer {
        if layers == 0 || plausibility::is_end_of_another_sequence(text, part) {
            part.repair = None;
        }
    }
    if outer.iter().all(|garbled| garbled.repair.is_none()) {
        return outer;
    }
    let peeled = repaired(text, 0, &outer);
    let inner = through_layers(&peeled, layers - 1);

    // Walk both lists in the offsets of `peeled`, and join the parts that overlap there.
    let (mut outer, mut inner) = (outer.into_iter().peekable(), inner.into_iter().peekable());
    let mut found = Vec::new();
    let mut shift = 0_isize;
    loop {
        let next_outer = outer.peek().map(|part| (part.range.start.wrapping_add_signed(shift), part.misread_as));
        let next_inner = inner.peek().map(|part| (part.range.start, part.misread_as));
        let Some((start, misread_as)) = next_outer.into_iter().chain(next_inner).min_by_key(|(start, _)| *start) else {
            return found;
        };
        let source_start = start.wrapping_add_signed(-shift);
        let (mut end, mut certain, mut within) = (start + 1, true, Vec::new());
        loop {
            if let Some(part) = outer.next_if(|part| part.range.start.wrapping_add_signed(shift) < end) {
                certain &= part.repair.is_some();
                shift += part.repair.map_or(0, |repair| repair.len() as isize - part.range.len() as isize);
                end = end.max(part.range.end.wrapping_add_signed(shift));
            } else if let Some(part) = inner.next_if(|part| part.range.start < end) {
                certain &= part.repair.is_some();
                end = end.max(part.range.end);
                within.push(part);
            } else {
                break;
            }
        }
        let repair = certain.then(|| repaired(&peeled[start..end], start, &within));
        found.push(GarbledText { range: source_start..end.wrapping_add_signed(-shift), repair, misread_as });
    }
}
