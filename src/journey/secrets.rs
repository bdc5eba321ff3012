//! The secrets that journeys type, and how to know them again in whatever a site sends back.

use std::ops::Range;

use anyhow::{Context, Result};
use regex::{Regex, RegexBuilder};
use url::{Position, Url};

use crate::config::secret::Hidden;
use crate::findings::Report;
use crate::relocate::REDACTED;

#[derive(Clone, Default)]
pub struct Secrets(Option<Regex>);

impl Secrets {
    pub fn new<'a>(values: impl Iterator<Item = &'a Hidden>) -> Result<Self> {
        let mut values: Vec<&str> = values.map(Hidden::expose).collect();
        // One secret may start with another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let patterns: Vec<String> = values.iter().map(|value| value.chars().map(spellings).collect()).collect();
        let built = RegexBuilder::new(&patterns.join("|")).case_insensitive(true).size_limit(256 << 20).build();
        // The error would quote the pattern.
        let regex = built.ok().context("a journey's secret is too long to be kept out of the reports")?;
        Ok(Self((!values.is_empty()).then_some(regex)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        self.0.iter().flat_map(|regex| regex.find_iter(text)).map(|found| found.range()).collect()
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.as_ref().map_or_else(|| text.into(), |regex| regex.replace_all(text, REDACTED).into_owned())
    }

    pub fn redact_address(&self, address: &Url) -> Url {
        let rest = self.redact(&address[Position::BeforePath..Position::AfterQuery]);
        Url::parse(&format!("{}{rest}", &address[..Position::BeforePath])).unwrap_or_else(|_| address.clone())
    }

    /// With a session, any page may show what the login typed.
    pub fn redact_report(&self, report: &mut Report) {
        let mut texts: Vec<&mut String> = report.notices.iter_mut().collect();
        texts.extend(report.unverified.iter_mut().flat_map(|entry| [&mut entry.target, &mut entry.reason]));
        for finding in &mut report.findings {
            if self.are_in(&finding.detail) {
                finding.detail = self.redact(&finding.detail).into();
            }
            for found in std::sync::Arc::make_mut(&mut finding.occurrences) {
                texts.extend([&mut found.key, &mut found.excerpt, &mut found.message]);
                texts.extend([&mut found.target, &mut found.fix, &mut found.hint].into_iter().flatten());
            }
        }
        texts.into_iter().filter(|text| self.are_in(text)).for_each(|text| *text = self.redact(text));
    }
}

/// A pattern for one character as a page, an address or JSON may write it.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let escaped: String = c.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02x}")).collect();
    let in_json: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\u{unit:04x}")).collect();
    let named = match c {
        '&' => "&amp;|",
        '<' => "&lt;|",
        '>' => "&gt;|",
        '"' => "&quot;|",
        '\'' => "&apos;|",
        c if c.is_whitespace() => r"\+|&nbsp;|\s+|",
        _ => "",
    };
    let (number, plain) = (u32::from(c), regex::escape(&c.to_string()));
    format!(r"(?:{named}{escaped}|{in_json}|&#0*{number};|&#x0*{number:x};|\\?{plain})")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::secret::Setting;

    #[tokio::test]
    async fn a_secret_is_known_in_every_usual_spelling() {
        let setting: Setting = toml::Value::from("p&ss wö/rd").try_into().unwrap();
        let secrets = Secrets::new([&setting.read(".".as_ref(), "value").await.unwrap()].into_iter()).unwrap();
        for spelling in [
            "p&ss wö/rd",
            "P&AMP;SS WÖ/RD",
            "p%26ss+w%C3%B6%2Frd",
            "p%2526ss%2520w%25c3%25b6/rd",
            r"p\u0026ss w\u00f6\/rd",
        ] {
            assert_eq!(secrets.redact(&format!("<{spelling}>")), "<REDACTED>", "{spelling}");
        }
        assert!(!secrets.are_in("p&ss") && !Secrets::new(std::iter::empty()).unwrap().are_in("anything"));
    }
}
