//! The secrets that journeys type, and how to know them again in whatever a site sends back.

use std::ops::Range;

use anyhow::{Context, Result};
use regex::{Regex, RegexBuilder};
use sitemend_base::settings::secret::SecretString;
use sitemend_config::secret_masking::patterns::spellings;
use sitemend_page::element_fingerprint::REDACTED;
use sitemend_rules::findings::{Occurrence, Report};
use url::{Position, Url};

/// This character marks where a text was shortened.
const CUT: char = '…';
/// A shorter piece of a secret at a cut says next to nothing, and is more likely chance.
const SHORTEST_PIECE: usize = 4;
/// Of a longer secret, a piece is looked for at the start and at the end only.
const LONGEST_PIECE: usize = 200;

#[derive(Clone, Default)]
pub(crate) struct JourneySecrets {
    whole: Option<Regex>,
    /// Each pattern matches any piece of one secret that runs into the start or the end of a text.
    pieces: Vec<Regex>,
}

impl JourneySecrets {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a SecretString>) -> Result<Self> {
        let mut values: Vec<&str> = values.map(SecretString::expose).collect();
        // One secret may start with another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values.dedup();
        let patterns: Vec<String> = values.iter().map(|value| value.chars().map(spellings).collect()).collect();
        let whole = if values.is_empty() { None } else { Some(compile(&patterns.join("|"))?) };
        let mut pieces = Vec::new();
        for value in values {
            let characters: Vec<char> = value.chars().collect();
            let start = &characters[..characters.len().min(LONGEST_PIECE)];
            pieces.push(compile(&piece_pattern(start))?);
            if characters.len() > LONGEST_PIECE {
                pieces.push(compile(&piece_pattern(&characters[characters.len() - LONGEST_PIECE..]))?);
            }
        }
        Ok(Self { whole, pieces })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.whole.is_none()
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.whole.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    pub(crate) fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        self.whole.iter().flat_map(|regex| regex.find_iter(text)).map(|found| found.range()).collect()
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.whole.as_ref().map_or_else(|| text.into(), |regex| regex.replace_all(text, REDACTED).into_owned())
    }

    pub(crate) fn redact_address(&self, address: &Url) -> Url {
        let rest = self.redact(&address[Position::BeforePath..Position::AfterQuery]);
        Url::parse(&format!("{}{rest}", &address[..Position::BeforePath])).unwrap_or_else(|_| address.clone())
    }

    /// Masks the secrets in a whole report. With a session, any page may show what the login typed.
    pub(crate) fn redact_report(&self, report: &mut Report) {
        if self.is_empty() {
            return;
        }
        let unverified = report.unverified.iter_mut().flat_map(|entry| [&mut entry.target, &mut entry.reason]);
        for text in report.notices.iter_mut().chain(unverified) {
            *text = self.redact_shortened(text, false);
        }
        for finding in &mut report.findings {
            let detail = self.redact_shortened(&finding.detail, false);
            if detail != *finding.detail {
                finding.detail = detail.into();
            }
            self.redact_occurrences(std::sync::Arc::make_mut(&mut finding.occurrences).as_mut_slice());
        }
    }

    pub(crate) fn redact_occurrences(&self, occurrences: &mut [Occurrence]) {
        if self.is_empty() {
            return;
        }
        for found in occurrences {
            found.excerpt = self.redact_shortened(&found.excerpt, true);
            let optional = [&mut found.target, &mut found.fix, &mut found.hint].into_iter().flatten();
            for text in optional.chain([&mut found.key, &mut found.message]) {
                *text = self.redact_shortened(text, false);
            }
        }
    }

    /// Masks the secrets, and what a cut has left of one. An excerpt may be cut at either end without a mark.
    fn redact_shortened(&self, text: &str, is_excerpt: bool) -> String {
        let text = self.redact(text);
        if !is_excerpt && !text.contains(CUT) {
            return text;
        }
        // The padding keeps a piece from matching at an end that is no cut.
        let padding = if is_excerpt { "" } else { "\0" };
        let padded = format!("{padding}{text}{padding}");
        let parts: Vec<String> = padded.split(CUT).map(|part| self.redact_pieces(part)).collect();
        let joined = parts.join(&CUT.to_string());
        joined[padding.len()..joined.len() - padding.len()].into()
    }

    fn redact_pieces(&self, part: &str) -> String {
        let mut part = part.to_owned();
        for pattern in &self.pieces {
            let mask = |found: &regex::Captures| {
                if found[0].chars().count() >= SHORTEST_PIECE { REDACTED.to_owned() } else { found[0].to_owned() }
            };
            part = pattern.replace_all(&part, mask).into_owned();
        }
        part
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    let built = RegexBuilder::new(pattern).case_insensitive(true).size_limit(256 << 20).build();
    // The error would quote the pattern.
    built.ok().context("a journey's secret is too long to be kept out of the reports")
}

/// Returns a pattern in which each character is there, is cut within its escape, or lies beyond an end of the text.
fn piece_pattern(characters: &[char]) -> String {
    let mut pattern = String::new();
    for c in characters {
        let half_escape = if c.is_ascii_alphanumeric() { "" } else { r"|[%&\\][#a-z0-9%]{0,8}$|^[#a-z0-9]{0,6};" };
        pattern += &format!("(?:{}{half_escape}|^|$)", spellings(*c));
    }
    pattern
}

#[cfg(test)]
mod tests {
    use sitemend_base::settings::secret::TextOrSecret;
    use sitemend_config::secrets::ReadSecret;

    use super::*;

    async fn secrets(value: &str) -> JourneySecrets {
        let setting: TextOrSecret = toml::Value::from(value).try_into().unwrap();
        JourneySecrets::new([&setting.read(".".as_ref(), "value").await.unwrap()].into_iter()).unwrap()
    }

    #[tokio::test]
    async fn what_a_cut_leaves_of_a_secret_is_masked() {
        let secrets = secrets("plum kettle&sparrow nine").await;
        for (excerpt, masked) in [
            ("A cafÃ© for plum kettle&sparrow…", "A cafÃ© for REDACTED…"),
            ("…sparrow nine at the cafÃ©", "…REDACTED at the cafÃ©"),
            ("<a title=\"plum kettle&am…", "<a title=\"REDACTED…"),
            ("row nine\" href=\"/gone", "REDACTED\" href=\"/gone"),
            ("…kettle&sparrow…", "…REDACTED…"),
            ("A kettle of nine plums, pl…", "A kettle of nine plums, pl…"),
        ] {
            let mut found = [Occurrence { excerpt: excerpt.into(), key: "a plum".into(), ..Occurrence::default() }];
            secrets.redact_occurrences(&mut found);
            assert_eq!((&*found[0].excerpt, &*found[0].key), (masked, "a plum"));
        }
    }

    #[tokio::test]
    async fn a_secret_is_known_in_every_usual_spelling() {
        let secrets = secrets("p&ss wö/rd").await;
        for spelling in [
            "p&ss wö/rd",
            "p&ss wÃ¶/rd",
            "p&amp;ss w&ouml;/rd",
            "P&AMP;SS WÖ/RD",
            "p%26ss+w%C3%B6%2Frd",
            "p%2526ss%2520w%25c3%25b6/rd",
            r"p\u0026ss w\u00f6\/rd",
        ] {
            assert_eq!(secrets.redact(&format!("<{spelling}>")), "<REDACTED>", "{spelling}");
        }
        assert!(!secrets.are_in("p&ss") && !JourneySecrets::new(std::iter::empty()).unwrap().are_in("anything"));
    }
}
