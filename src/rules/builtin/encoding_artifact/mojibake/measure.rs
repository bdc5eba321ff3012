//! The figures in docs/encoding.md, from a corpus of correct text that is not part of the repository.

use super::codec::{CODECS, SingleByteCodec};
use super::{find, repaired};

/// One line in this many is garbled and repaired again, for each kind of garbling.
const SAMPLE: usize = 400;

fn report(kind: &str, lines: &[&str], garble: impl Fn(&str) -> String) {
    let (mut exact, mut held, mut missed, mut wrong, mut total) = (0, 0, 0, 0, 0);
    for line in lines.iter().step_by(SAMPLE) {
        let garbled = garble(line);
        let found = find(&garbled);
        let result = repaired(&garbled, 0, &found);
        let mut repairs = found.iter().filter_map(|part| part.repair.as_deref());
        let (tally, verdict) = if result == *line {
            (&mut exact, None)
        } else if repairs.any(|repair| !line.contains(repair) && !garbled.contains(repair)) {
            (&mut wrong, Some("wrong"))
        } else if found.iter().any(|part| part.repair.is_none()) {
            (&mut held, Some("held"))
        } else {
            (&mut missed, Some("missed"))
        };
        *tally += 1;
        total += 1;
        if let Some(verdict) = verdict {
            println!("{verdict}\t{kind}\t{line}\t{result}");
        }
    }
    let share = |count: i32| format!("{:.2}%", 100.0 * f64::from(count) / f64::from(total));
    println!("| {kind} | {total} | {} | {} | {} | {} |", share(exact), share(held), share(missed), share(wrong));
}

fn corpus() -> String {
    std::fs::read_to_string(std::env::var("CORPUS").unwrap()).unwrap()
}

#[test]
#[ignore = "needs CORPUS, a file of correct text with one passage a line"]
fn on_a_corpus_garbled() {
    let corpus = corpus();
    let lines: Vec<&str> = corpus.lines().filter(|line| !line.is_ascii()).collect();
    let usual: &SingleByteCodec = &CODECS[0];
    for codec in CODECS.iter() {
        report(codec.name, &lines, |line| codec.garble(line));
    }
    report("Latin-1", &lines, |line| line.bytes().map(char::from).collect());
    report("windows-1252 twice", &lines, |line| usual.garble(&usual.garble(line)));
    let mac_roman = CODECS.iter().find(|codec| codec.name == "MacRoman").unwrap();
    report("MacRoman, then windows-1252", &lines, |line| usual.garble(&mac_roman.garble(line)));
    report("windows-1252, second half only", &lines, |line| {
        let middle = line.floor_char_boundary(line.len() / 2);
        let (head, tail) = line.split_at(line[..middle].rfind(' ').unwrap_or(0));
        format!("{head}{}", usual.garble(tail))
    });
    report("windows-1252, bytes lost", &lines, |line| {
        usual.garble(line).replace('\u{a0}', " ").replace(|c| matches!(c, '\u{80}'..'\u{a0}'), "\u{fffd}")
    });
}

#[test]
#[ignore = "needs CORPUS, a file of correct text with one passage a line"]
fn on_a_corpus_as_written() {
    let corpus = corpus();
    let lines: Vec<&str> = corpus.lines().filter(|line| !line.is_ascii()).collect();
    let mut reported = 0;
    for line in &lines {
        if let Some(first) = find(line).first() {
            println!("reported\t{}\t{}\t{:?}\t{line}", first.misread_as, &line[first.range.clone()], first.repair);
            reported += 1;
        }
    }
    println!("| as written | {} | {reported} reported |", lines.len());
    assert!(reported * 1000 < lines.len(), "either the corpus or the engine is not sound");
}
