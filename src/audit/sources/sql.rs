//! One read-only query on PostgreSQL, MySQL, MariaDB or SQLite.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use futures::TryStreamExt;
use futures::future::BoxFuture;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, Row, SqlSafeStr};

/// Runs a query read-only. The database itself refuses a write. Preparing the query refuses a second statement, which
/// could lift that; running it unprepared then gives a value of any type as text.
macro_rules! ask {
    ($options:expr, $read_only:literal, $query:expr) => {
        async {
            let mut connection = $options.connect().await?;
            connection.execute($read_only).await?;
            connection.prepare(AssertSqlSafe($query.to_owned()).into_sql_str()).await?;
            let row = connection.fetch(sqlx::raw_sql(AssertSqlSafe($query.to_owned()))).try_next().await?;
            row.map(|row| row.try_get_unchecked::<Option<String>, _>(0)).transpose()
        }
    };
}

/// Returns the first column of the first row.
pub(crate) fn first_value<'a>(database: &'a str, query: &'a str, folder: &'a Path) -> BoxFuture<'a, Result<String>> {
    Box::pin(async move {
        // The parser's own message could quote the password.
        let unreadable =
            |_| anyhow!("`database` is not a valid address; percent-encode any special character in its password");
        let (scheme, rest) = database.split_once(':').unwrap_or(("sqlite", database));
        let answer = match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => {
                let options: PgConnectOptions = database.parse().map_err(unreadable)?;
                ask!(options, "BEGIN READ ONLY", query).await
            }
            "mysql" | "mariadb" => {
                let options: MySqlConnectOptions = database.parse().map_err(unreadable)?;
                ask!(options, "SET SESSION TRANSACTION READ ONLY", query).await
            }
            "sqlite" | "sqlite3" | "file" => {
                let path = rest.strip_prefix("//").unwrap_or(rest).split('?').next().unwrap_or_default();
                let options = SqliteConnectOptions::new().filename(folder.join(path)).read_only(true);
                ask!(options, "PRAGMA query_only = ON", query).await
            }
            _ => bail!("`database` starts with none of postgres://, mysql://, mariadb:// and sqlite:"),
        };
        answer.map_err(without_repeated_cause)?.context("the query gave no row")?.context("the query gave NULL")
    })
}

/// Flattens an error, since sqlx repeats its text in its cause.
fn without_repeated_cause(error: sqlx::Error) -> anyhow::Error {
    anyhow!("{}", error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().into()))
}
