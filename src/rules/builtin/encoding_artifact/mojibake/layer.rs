//! Finds one layer of garbling: which codecs were at work, and which of their runs to believe.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use unicode_script::Script;

use super::codec::{CODECS, ROLES, SingleByteCodec};
use super::decodable_run::{self, DecodableRun};
use super::lost_bytes::{self, LOST};
use super::straightened_quotes;
use super::{GarbledText, oddness};

pub(super) fn find(text: &str) -> Vec<GarbledText> {
    let suspects = suspected_codecs(text);
    let codecs = CODECS.iter().enumerate().filter(|(index, _)| suspects & 1 << index != 0);
    let mut readings: Vec<CodecReading> = codecs.map(|(_, codec)| CodecReading::new(codec, text)).collect();
    readings.sort_by_key(|reading| Reverse(reading.weight));

    let mut found: BTreeMap<usize, GarbledText> = BTreeMap::new();
    for reading in &readings {
        let is_free = |run: &&DecodableRun| {
            found.range(..run.range.end).next_back().is_none_or(|(_, taken)| taken.range.end <= run.range.start)
        };
        let free: Vec<&DecodableRun> = reading.runs.iter().filter(is_free).collect();
        let rivals: Vec<&CodecReading> = readings.iter().filter(|rival| reading.is_rivalled_by(rival)).collect();
        for (run, repairable) in accepted_runs(text, &free) {
            let repair = (repairable && rivals.iter().all(|rival| rival.agrees(run))).then(|| run.meant.clone());
            let garbled = GarbledText { range: run.range.clone(), repair, misread_as: reading.codec.name };
            found.insert(run.range.start, garbled);
        }
    }
    found.into_values().collect()
}

/// Returns a bit for each codec that certainly garbled something. All the time spent on clean text is spent here.
fn suspected_codecs(text: &str) -> u16 {
    let roles = ROLES.as_slice();
    let mut suspects = 0;
    let mut read_to = [0; u16::BITS as usize];
    let mut at = 0;
    while at < text.len() {
        at += encoding_rs::Encoding::ascii_valid_up_to(&text.as_bytes()[at..]);
        let (mut last, mut leads) = (' ', 0);
        for c in text[at..].chars() {
            let role = roles.get(c as usize).copied().unwrap_or_default();
            if leads != 0 {
                let start = at - last.len_utf8();
                let mut open = leads & role.continues & !suspects;
                while open != 0 {
                    let index = open.trailing_zeros() as usize;
                    open &= open - 1;
                    if start >= read_to[index]
                        && let Some(run) = DecodableRun::read(&CODECS[index], text, start)
                    {
                        read_to[index] = run.range.end;
                        suspects |= u16::from(run.is_certain()) << index;
                    }
                }
                if (lost_bytes::may_stand_alone(last, c) || straightened_quotes::may_start(last, c))
                    && suspects & 1 == 0
                {
                    let previous = text[..start].chars().next_back().unwrap_or(' ');
                    suspects |= u16::from(read_damaged(&CODECS[0], text, start, previous, |_| false).is_some());
                }
            }
            at += c.len_utf8();
            if c.is_ascii() {
                break;
            }
            (last, leads) = (c, role.leads);
        }
    }
    suspects
}

/// The text as one codec explains it.
struct CodecReading {
    codec: &'static SingleByteCodec,
    runs: Vec<DecodableRun>,
    /// How much of the text this reading explains, then how well.
    weight: (usize, i32),
}

impl CodecReading {
    fn new(codec: &'static SingleByteCodec, text: &str) -> Self {
        let mut whole: Vec<DecodableRun> = Vec::new();
        for (at, c) in text.char_indices() {
            if !c.is_ascii() && whole.last().is_none_or(|run| run.range.end <= at) {
                whole.extend(DecodableRun::read(codec, text, at));
            }
        }
        let likely = || whole.iter().filter(|run| run.evidence >= 0);
        let explained = likely().map(|run| text[run.range.clone()].chars().count()).sum();
        // Between two readings that both fit, letters that only a language or two have are the less likely.
        // A text that has one of them may well have more.
        let is_unusual = likely().any(|run| run.meant.to_lowercase().contains(|c| "ĉċĝġĥħĩĵŉŋŗŝŧũŭŵŷ".contains(c)));
        let evidence = likely().map(|run| run.evidence).sum::<i32>() - 3 * i32::from(is_unusual);
        let weight = (explained, evidence + 2 * i32::from(codec.is_windows_1252));
        Self { codec, runs: with_damage(codec, text, whole), weight }
    }

    /// Whether `rival` explains the text so well that both must agree on a repair.
    fn is_rivalled_by(&self, rival: &Self) -> bool {
        if !self.codec.is_windows_1252 {
            return rival.weight == self.weight;
        }
        // Its close relatives start a letter as the usual codec does, and may end it as another letter.
        rival.codec.byte('Ä') == self.codec.byte('Ä') && rival.weight.0 >= self.weight.0
    }

    fn agrees(&self, run: &DecodableRun) -> bool {
        let own = self.runs.binary_search_by_key(&run.range.start, |own| own.range.start).map(|at| &self.runs[at]);
        own.ok().is_none_or(|own| own.range != run.range || own.meant == run.meant)
    }
}

/// Groups the lead bytes that one language uses together.
fn family(lead: u8) -> usize {
    usize::from(match lead {
        0xc2..=0xdf => lead & !1,
        0xe3..=0xed => 0xe3,
        0xef | 0xf0 => 0xe2,
        _ => lead,
    })
}

fn read_damaged(
    codec: &SingleByteCodec,
    text: &str,
    start: usize,
    last: char,
    garbled: impl Fn(u8) -> bool,
) -> Option<DecodableRun> {
    straightened_quotes::read(codec, text, start, last).or_else(|| lost_bytes::read(codec, text, start, last, garbled))
}

/// Adds the damaged sequences between the `whole` runs, and joins what touches.
fn with_damage(codec: &SingleByteCodec, text: &str, whole: Vec<DecodableRun>) -> Vec<DecodableRun> {
    let mut garbled = [false; 256];
    for c in whole.iter().filter(|run| run.evidence > 0).flat_map(|run| run.meant.chars()) {
        garbled[family(c.encode_utf8(&mut [0; 4]).as_bytes()[0])] = true;
        garbled[family(0xc2)] |= codec.is_windows_1252 || oddness::script(c) == Some(Script::Latin);
    }
    let mut whole = whole.into_iter().peekable();
    let mut runs: Vec<DecodableRun> = Vec::new();
    let (mut at, mut last) = (0, ' ');
    while let Some(c) = text[at..].chars().next() {
        let run = whole.next_if(|run| run.range.start <= at).or_else(|| {
            let may_be_damaged = !c.is_ascii() && decodable_run::sequence(codec, &text[at..]).is_none();
            if may_be_damaged { read_damaged(codec, text, at, last, |lead| garbled[family(lead)]) } else { None }
        });
        let Some(run) = run else {
            (at, last) = (at + c.len_utf8(), c);
            continue;
        };
        (at, last) = (run.range.end, run.meant.chars().next_back().unwrap_or(c));
        match runs.last_mut().filter(|previous| previous.range.end == run.range.start) {
            Some(previous) => {
                previous.range.end = run.range.end;
                previous.meant.push_str(&run.meant);
                previous.evidence = previous.evidence.max(run.evidence);
                previous.decoded_oddness = previous.decoded_oddness.min(run.decoded_oddness);
            }
            None => runs.push(run),
        }
    }
    runs
}

/// Returns the runs that are garbled, and whether each may be repaired. A run that could be correct text is accepted
/// only in a stretch where nothing escaped garbling.
fn accepted_runs<'a>(text: &str, runs: &[&'a DecodableRun]) -> Vec<(&'a DecodableRun, bool)> {
    let mut accepted = Vec::new();
    for stretch in runs.chunk_by(|a, b| text[a.range.end..b.range.start].is_ascii()) {
        let Some(first) = stretch.iter().position(|run| run.is_certain()) else { continue };
        let last = stretch.iter().rposition(|run| run.is_certain()).unwrap_or(first);
        let clean_before = text[..stretch[0].range.start].bytes().rev().all(|byte| byte.is_ascii());
        let clean_after = text[stretch[stretch.len() - 1].range.end..].is_ascii();
        let mut kept: Vec<(&DecodableRun, bool)> = Vec::new();
        for (index, run) in stretch.iter().enumerate() {
            let enclosed = (index > first || clean_before) && (index < last || clean_after);
            if run.evidence > 0 || enclosed && (run.decoded_oddness <= 1 || run.evidence == 0) {
                kept.push((run, !run.meant.contains(LOST)));
            }
        }
        // Repairing all the certain runs would hide a doubtful one that cannot be repaired, so one stays with it.
        let unrepaired = |certain| kept.iter().position(|(run, repair)| !repair && run.is_certain() == certain);
        if let (Some(doubtful), None) = (unrepaired(false), unrepaired(true)) {
            let certain = (0..kept.len()).filter(|index| kept[*index].0.is_certain());
            if let Some(nearest) = certain.min_by_key(|index| index.abs_diff(doubtful)) {
                kept[nearest].1 = false;
            }
        }
        accepted.append(&mut kept);
    }
    accepted
}
