//! Garbles correct text through each encoding, and counts how often it is restored.
//! `docs/internals/measurements.md` has the figures.
//!
//! `CORPUS` names a file of correct text with one passage a line. Without it, a few lines of the repository's stand in.

use sitemend_rules::mojibake::{CODECS, find, repaired};

/// At most about so many lines are garbled, for each kind of garbling: every 400th of the documented corpus.
const MOST_GARBLED_LINES: usize = 2_662;

/// Prints a row of the table, and returns the share of the lines that were restored exactly.
fn measure(kind: &str, lines: &[&str], garble: impl Fn(&str) -> String) -> f64 {
    let (mut exact, mut held, mut missed, mut wrong, mut total) = (0, 0, 0, 0, 0);
    for line in lines.iter().step_by(lines.len().div_ceil(MOST_GARBLED_LINES)) {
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
    assert!(wrong * 100 < total, "{kind}: too many lines became another text");
    f64::from(exact) / f64::from(total)
}

fn corpus() -> String {
    match std::env::var("CORPUS") {
        Ok(file) => std::fs::read_to_string(file).unwrap(),
        Err(_) => include_str!("mojibake-corpus.txt").into(),
    }
}

#[test]
fn on_a_corpus_garbled() {
    let corpus = corpus();
    let lines: Vec<&str> = corpus.lines().filter(|line| !line.is_ascii()).collect();
    let usual = &CODECS[0];
    for codec in CODECS.iter() {
        let restored = measure(codec.name, &lines, |line| codec.garble(line));
        assert!(restored >= 0.75, "too few were restored from {}", codec.name);
    }
    measure("Latin-1", &lines, |line| line.bytes().map(char::from).collect());
    measure("windows-1252 twice", &lines, |line| usual.garble(&usual.garble(line)));
    let mac_roman = CODECS.iter().find(|codec| codec.name == "MacRoman").unwrap();
    measure("MacRoman, then windows-1252", &lines, |line| usual.garble(&mac_roman.garble(line)));
    measure("windows-1252, second half only", &lines, |line| {
        let middle = line.floor_char_boundary(line.len() / 2);
        let (head, tail) = line.split_at(line[..middle].rfind(' ').unwrap_or(0));
        format!("{head}{}", usual.garble(tail))
    });
    measure("windows-1252, bytes lost", &lines, |line| {
        usual.garble(line).replace('\u{a0}', " ").replace(|c| matches!(c, '\u{80}'..'\u{a0}'), "\u{fffd}")
    });
}

#[test]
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
