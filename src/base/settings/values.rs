//! Small checked values, read as people write them.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::address::is_loopback;
use crate::error::UserError;

/// A web address. Without a scheme it is `https`, or `http` on this machine.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct SiteUrl(pub Url);

impl FromStr for SiteUrl {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        const EXAMPLE: &str = "write it like https://example.com/";
        let text = text.trim();
        let has_scheme = text.contains("://");
        let whole = if has_scheme { text.into() } else { format!("https://{}", text.trim_start_matches("//")) };
        let mut url = Url::parse(&whole)
            .map_err(|error| UserError::new(format!("this is not a web address ({error})"), EXAMPLE))?;
        if !matches!(url.scheme(), "http" | "https") || text.starts_with(['/', '.']) && !text.starts_with("//") {
            return Err(UserError::new("this is not an http or https address", EXAMPLE));
        }
        if !url.username().is_empty() || url.password().is_some() {
            let help = "put them in `[crawl] basic-auth`";
            return Err(UserError::new("an address may not hold a user name or password", help));
        }
        if !has_scheme && is_loopback(&url) {
            url = Url::parse(&whole.replacen("https", "http", 1)).map_err(|error| error.to_string())?;
        }
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl TryFrom<String> for SiteUrl {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        text.parse()
    }
}

/// A length of time, such as "20s", "7d", "7 days" or "1h 30m".
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub struct Period(pub Duration);

impl Period {
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// Serves as a field's `#[serde(default = "…")]`, which takes no argument.
    pub const fn of_seconds<const SECONDS: u64>() -> Self {
        Self::seconds(SECONDS)
    }
}

impl std::fmt::Display for Period {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let seconds = self.0.as_secs();
        let units = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")];
        match units.into_iter().find(|(length, _)| seconds.is_multiple_of(*length) && self.0.subsec_nanos() == 0) {
            Some((length, unit)) => out.write_str(&crate::wording::count((seconds / length) as usize, unit)),
            None => humantime::format_duration(self.0).fmt(out),
        }
    }
}

impl FromStr for Period {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        // "1M" is a month to humantime, and a minute to many people.
        if text.trim_end().strip_suffix('M').is_some_and(|rest| rest.trim_end().ends_with(char::is_numeric)) {
            return Err(UserError::new(format!("`{text}` could mean minutes or months"), r#"write "min" or "months""#));
        }
        match humantime::parse_duration(text.trim().to_lowercase().as_str()) {
            Ok(length) if length <= Self::LONGEST => Ok(Self(length)),
            Ok(_) => Err(format!("`{text}` is longer than 100 years").into()),
            Err(_) => Err(UserError::new(
                format!("`{text}` is not a length of time"),
                r#"give a number and a unit, like "20s", "12h" or "7 days""#,
            )),
        }
    }
}

impl TryFrom<toml::Value> for Period {
    type Error = UserError;

    fn try_from(value: toml::Value) -> Result<Self, UserError> {
        value.as_str().map_or_else(|| value.to_string(), String::from).parse()
    }
}

/// Requests a second.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl Rate {
    pub fn per_second(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (0.001..=1e6).contains(&rate).then_some(Self(rate)).ok_or("a rate is from 0.001 to 1000000 requests a second")
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_without_a_scheme_gets_the_likely_one() {
        for (given, meant) in [
            ("example.com", "https://example.com/"),
            (" Example.COM/docs/#top ", "https://example.com/docs/"),
            ("localhost:8080", "http://localhost:8080/"),
            ("127.0.0.1:443/a", "http://127.0.0.1:443/a"),
            ("HTTP://example.com", "http://example.com/"),
        ] {
            assert_eq!(given.parse::<SiteUrl>().unwrap().0.as_str(), meant);
        }
        for bad in ["", "ftp://example.com", "./public", "/srv/www", "https://"] {
            assert!(bad.parse::<SiteUrl>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_period_reads_in_its_usual_spellings() {
        for text in ["7d", "7 days", "7 Days", "7D", "1 week", "168h", "6d 24h"] {
            assert_eq!(text.parse(), Ok(Period::seconds(7 * 86_400)), "{text}");
        }
        assert!("7".parse::<Period>().unwrap_err().to_string().contains("unit"));
        assert!("3M".parse::<Period>().unwrap_err().to_string().contains("minutes or months"));
    }
}
