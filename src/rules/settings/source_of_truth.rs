//! A source of truth, for a counter or a stamp.

use schemars::JsonSchema;
use serde::Deserialize;
use sitemend_base::error::UserError;
use sitemend_base::settings::command_line::CommandLine;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_page::Selector;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "RawSourceOfTruth")]
#[schemars(with = "RawSourceOfTruth")]
pub enum SourceOfTruth {
    Count(Selector),
    Http { address: String, pointer: String },
    Sql { query: String, database: TextOrSecret },
    Command(CommandLine),
}

/// One of `count`, `http`, `sql` and `command`.
///
/// A source of truth has `[crawl] timeout` to answer. Its answer is reused for 5 seconds, so that each page is compared
/// with the truth of its own moment, and a failure for a minute. `lint` asks no source. A source that fails leaves its
/// counter or stamp unverified.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Source")]
struct RawSourceOfTruth {
    /// The number of elements on the page that match this selector.
    count: Option<Selector>,
    /// A JSON API: a path on the site, or a whole address.
    ///
    /// The value is a number, a text or a list's length. The request keeps to the crawl's rate, and has the site's
    /// credentials if it goes to the site.
    http: Option<String>,
    /// Where the value is in the API's answer, as a JSON pointer such as "/models".
    pointer: Option<String>,
    /// One statement, whose first row starts with the value.
    ///
    /// It runs read-only. A database user that can only read is still the better guard.
    sql: Option<String>,
    /// Such as `postgres://…`, `mysql://…`, `mariadb://…`, or an SQLite file as `sqlite://shop.db` or `shop.db`.
    /// An address with a password must be a secret.
    database: Option<TextOrSecret>,
    /// A program that prints the value. It runs in the config's folder.
    command: Option<CommandLine>,
}

impl SourceOfTruth {
    pub fn is_outside_page(&self) -> bool {
        !matches!(self, Self::Count(_))
    }

    /// Tells one source's answer from another's. It holds no secret.
    pub fn key(&self) -> String {
        match self {
            Self::Sql { query, database: TextOrSecret::Plain(place) } => format!("{query} in {}", place.expose()),
            other => format!("{other:?}"),
        }
    }

    /// Names the source for a person.
    pub fn describe(&self) -> String {
        match self {
            Self::Count(selector) => format!("the count of `{selector}`"),
            Self::Http { address, .. } => address.split('?').next().unwrap_or(address).into(),
            Self::Sql { .. } => "the database".into(),
            Self::Command(command) => format!("`{}`", command.program()),
        }
    }
}

impl TryFrom<RawSourceOfTruth> for SourceOfTruth {
    type Error = UserError;

    fn try_from(written: RawSourceOfTruth) -> Result<Self, Self::Error> {
        let RawSourceOfTruth { count, http, pointer, sql, database, command } = written;
        match (count, http, pointer, sql, database, command) {
            (Some(selector), None, None, None, None, None) => Ok(Self::Count(selector)),
            (None, None, None, None, None, Some(command)) => Ok(Self::Command(command)),
            (None, Some(address), ..) if holds_password(&address) => Err(UserError::new(
                "an address may not hold a password",
                "send it in the `headers` of [crawl], or of a [[host]]",
            )),
            (None, Some(_), Some(pointer), None, None, None) if !pointer.is_empty() && !pointer.starts_with('/') => {
                Err(UserError::new("a JSON pointer starts with a slash", r#"write it like pointer = "/stats/models""#))
            }
            (None, Some(address), pointer, None, None, None) => {
                Ok(Self::Http { address, pointer: pointer.unwrap_or_default() })
            }
            (None, None, None, Some(_), Some(TextOrSecret::Plain(place)), None) if holds_password(place.expose()) => {
                Err(UserError::new(
                    "a database's password may not stand in the config",
                    r#"write database = { env = "DATABASE_URL" }"#,
                ))
            }
            (None, None, None, Some(query), Some(database), None) => Ok(Self::Sql { query, database }),
            _ => Err(UserError::new(
                "this names no one source",
                "write { count }, { http, pointer }, { sql, database } or { command }",
            )),
        }
    }
}

fn holds_password(address: &str) -> bool {
    url::Url::parse(address)
        .is_ok_and(|url| url.password().is_some() || url.query_pairs().any(|(name, _)| name == "password"))
}
