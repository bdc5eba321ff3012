//! Reads numbers as sites write them: `1,204`, `1.204`, `1 204`, `1.2k`, `500+`.

use std::sync::LazyLock;

use regex::Regex;

/// One way to read a shown number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ShownNumber {
    pub value: f64,
    /// The worth of the number's last digit: 100 for `1.2k`.
    step: f64,
    bound: NumberPrecision,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum NumberPrecision {
    Exact,
    /// The number is abbreviated, by rounding or by cutting off.
    Short,
    AtLeast,
    AtMost,
    About,
}

impl ShownNumber {
    /// Whether a site could rightly show this for `truth`.
    pub(crate) fn stands_for(self, truth: f64, tolerance: f64) -> bool {
        let half = self.step / 2.0;
        let (below, above) = match self.bound {
            NumberPrecision::Exact => (half, half),
            NumberPrecision::Short => (half, self.step * (1.0 - 1e-9)),
            NumberPrecision::AtLeast if self.step > 1.0 => (half, f64::INFINITY),
            NumberPrecision::AtLeast => (0.0, f64::INFINITY),
            NumberPrecision::AtMost => (f64::INFINITY, 0.0),
            NumberPrecision::About => (half.max(self.value.abs() / 10.0), half.max(self.value.abs() / 10.0)),
        };
        let slack = tolerance + truth.abs() * 1e-12;
        (self.value - below - slack..=self.value + above + slack).contains(&truth)
    }
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let at_least = r"\+|>|≥|over|more than|at least|más de|plus de|über|mehr als|mais de";
    let about = r"~|≈|about|around|approx\.?|approximately|nearly|almost|roughly|casi|cerca de|unos|environ|près de|ca\.|rund|etwa|fast|quase";
    let at_most =
        r"<|≤|under|up to|less than|fewer than|at most|hasta|menos de|moins de|jusqu['’]à|bis zu|weniger als|até";
    let digits = r"[0-9]+(?:[.,'’][0-9]+| [0-9]{3}(?-u:\b))*";
    let scale = r"(?:[\p{Latin}\p{Cyrillic}]+\b|[万萬億亿千])";
    Regex::new(&format!(
        r"(?i)(?:(?:^|[\s(])(?:(?<least>{at_least})|(?<most>{at_most})|(?<about>{about})) ?)?(?<sign>[-−])?[$€£]?(?<digits>{digits})(?<plus>\+)?(?<gap> ?)(?<scale>{scale})?(?<more>\+| or more)?"
    ))
    .unwrap()
});

/// Returns every reading of every number in the text. `1.204` has two.
pub(crate) fn readings(text: &str) -> Vec<ShownNumber> {
    let text: String = text.chars().map(plain).collect();
    let mut found = Vec::new();
    for parts in NUMBER.captures_iter(&text) {
        // In `1-20` the hyphen is no sign.
        let is_negative = parts.name("sign").is_some_and(|sign| !text[..sign.start()].ends_with(char::is_alphanumeric));
        let scales = parts.name("scale").map_or(&[][..], |word| scales(word.as_str(), parts["gap"].is_empty()));
        let is_least = ["least", "plus", "more"].iter().any(|name| parts.name(name).is_some());
        let mut values = values(&parts["digits"]);
        // Nobody means "at least two" by `2,000+`.
        if is_least && scales.is_empty() && values.iter().any(|(_, step)| *step == 1.0) {
            values.retain(|(_, step)| *step == 1.0);
        }
        let stated = if is_least {
            Some(NumberPrecision::AtLeast)
        } else if parts.name("most").is_some() {
            Some(NumberPrecision::AtMost)
        } else {
            parts.name("about").map(|_| NumberPrecision::About)
        };
        let sign = if is_negative { -1.0 } else { 1.0 };
        for (value, step) in values {
            for &scale in if scales.is_empty() { &[1.0] } else { scales } {
                let bound = stated.unwrap_or(if scale > 1.0 { NumberPrecision::Short } else { NumberPrecision::Exact });
                found.push(ShownNumber { value: sign * value * scale, step: step * scale, bound });
            }
        }
    }
    found
}

/// Maps other scripts' digits and separators to ASCII.
fn plain(c: char) -> char {
    let zeros = ['\u{660}', '\u{6f0}', '\u{966}', '\u{9e6}', '\u{e50}', '\u{ff10}'];
    match (c, zeros.into_iter().find_map(|zero| char::from_digit((c as u32).checked_sub(zero as u32)?, 10))) {
        (_, Some(digit)) => digit,
        ('\u{66c}' | '\u{ff0c}', _) => ',',
        ('\u{66b}', _) => '.',
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}

/// Returns what the word after a number may multiply it by.
fn scales(word: &str, is_attached: bool) -> &'static [f64] {
    match word.to_lowercase().as_str() {
        "k" | "thousand" | "mille" | "tsd" | "tausend" | "tys" | "тыс" | "тис" | "千" => &[1e3],
        "mil" => &[1e3, 1e6],
        "万" | "萬" => &[1e4],
        // Also metres, or minutes.
        "m" | "mi" => &[1e6, 1.0],
        "mn" | "mln" | "млн" | "mio" | "million" | "millions" | "millionen" | "millón" | "millones" | "milhão"
        | "milhões" => &[1e6],
        "億" | "亿" => &[1e8],
        "b" if is_attached => &[1e9, 1.0],
        "bn" | "млрд" | "billion" | "mrd" | "milliard" | "milliards" | "milliarden" | "bilhão" | "bilhões" => {
            &[1e9]
        }
        _ => &[],
    }
}

/// Returns the values that digits and separators can mean, each with the worth of its last digit.
fn values(written: &str) -> Vec<(f64, f64)> {
    let groups: Vec<&str> = written.split(|c: char| !c.is_ascii_digit()).collect();
    let marks: Vec<char> = written.chars().filter(|c| !c.is_ascii_digit()).collect();
    // In India the groups before the last have two digits.
    let whole = |groups: &[&str], marks: &[char]| {
        let (first, rest) = groups.split_first()?;
        let grouped =
            rest.last().is_some_and(|last| last.len() == 3) && rest.iter().all(|group| matches!(group.len(), 2 | 3));
        let one_mark = marks.windows(2).all(|two| two[0] == two[1]);
        (rest.is_empty() || grouped && one_mark && first.len() <= 3 && !first.starts_with('0')).then(|| groups.concat())
    };
    let mut values = Vec::from_iter(whole(&groups, &marks).and_then(|digits| Some((digits.parse().ok()?, 1.0))));
    if let (Some((point @ ('.' | ','), marks)), Some((fraction, groups))) = (marks.split_last(), groups.split_last())
        && !marks.contains(point)
        && let Some(value) = whole(groups, marks).and_then(|digits| format!("{digits}.{fraction}").parse().ok())
    {
        values.push((value, 0.1_f64.powi(fraction.len().min(300) as i32)));
    }
    // "Page 2 120 models" is two numbers.
    if marks.contains(&' ') && values.is_empty() {
        values.extend(written.split(' ').flat_map(self::values));
    }
    values
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn agrees(text: &str, truth: f64) -> bool {
        readings(text).iter().any(|shown| shown.stands_for(truth, 0.0))
    }

    #[test]
    fn a_number_stands_for_the_truths_that_a_reader_would_accept() {
        for (text, right, wrong) in [
            ("1,204 models", 1204.0, 1205.0),
            ("1.204 modelos", 1204.0, 204.0),
            ("1\u{202f}204 modèles", 1204.0, 204.0),
            ("1'204", 1204.0, 1.0),
            ("12,34,567", 1_234_567.0, 12.0),
            ("1.234,50 €", 1234.5, 1234.0),
            ("1.2k", 1249.0, 1300.0),
            ("1,2 K", 1299.0, 1149.0),
            ("3 Mio. Leser", 3_200_000.0, 3.0),
            ("500+ shops", 9000.0, 499.0),
            ("Más de 500", 500.0, 499.0),
            ("2,000+", 2100.0, 1204.0),
            ("under 1,500", 1204.0, 1600.0),
            ("1,2 тыс.", 1204.0, 1.2),
            ("10k+", 25_000.0, 9000.0),
            ("about 1,200", 1260.0, 1400.0),
            ("4.7 stars", 4.66, 4.6),
            ("-3", -3.0, 3.0),
            ("1-20 of 57", 20.0, -20.0),
            ("١٬٢٠٤", 1204.0, 1.0),
            ("1.2万", 12_345.0, 1.2),
            ("12 kits", 12.0, 12_000.0),
        ] {
            assert!(agrees(text, right) && !agrees(text, wrong), "{text}: {:?}", readings(text));
        }
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn any_grouping_of_a_count_reads_as_that_count(count in 2u64..10_000_000_000, mark in "[,.' \u{a0}]") {
            let text = format!("{} items", indicatif::HumanCount(count).to_string().replace(',', &mark));
            prop_assert!(agrees(&text, count as f64) && !agrees(&text, count as f64 + 1.0), "{}", text);
        }
    }
}
