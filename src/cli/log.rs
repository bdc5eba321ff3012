//! Writes sitemend's `tracing` events to stderr, one line each.
//!
//! An event of the daemon has an `event` field that names it, and a `site` field if it is about one site. A worker's
//! event has only a message.

use std::borrow::Cow;
use std::fmt::Debug;
use std::io::Write;

use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Map, Value};
use sitemend_base::url_passwords;
use sitemend_base::wording::{printable, shorten};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

#[derive(Clone, Copy)]
pub(super) enum LogFormat {
    /// The JSON lines that `docs/reference/output.md` describes.
    Json,
    /// The same fields, laid out for a terminal.
    Human,
    MessageOnly,
}

pub(super) fn start(format: LogFormat) -> anyhow::Result<()> {
    // A full disk or a closed pipe must not end the process.
    let write = |line: &str| drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
    Ok(tracing::subscriber::set_global_default(subscriber(format, write))?)
}

/// Only sitemend's own crates are logged, as a library's events may hold addresses and headers with secrets in them.
fn subscriber(format: LogFormat, write: impl Fn(&str) + Send + Sync + 'static) -> impl Subscriber {
    let own_crates = Targets::new().with_target("sitemend", Level::INFO);
    tracing_subscriber::registry().with(own_crates).with(LineWriter { format, write })
}

struct LineWriter<W> {
    format: LogFormat,
    write: W,
}

impl<S: Subscriber, W: Fn(&str) + 'static> Layer<S> for LineWriter<W> {
    fn on_event(&self, event: &Event, _: Context<S>) {
        // `tracing` records nothing for a `None`, which the log shows as null.
        let mut fields = EventFields(event.fields().map(|field| (field.name().into(), Value::Null)).collect());
        event.record(&mut fields);
        let level = event.metadata().level().as_str().to_lowercase();
        (self.write)(&match self.format {
            LogFormat::Json => fields.json_line(&level),
            LogFormat::Human => printable(&fields.human_line(&level)).into_owned(),
            LogFormat::MessageOnly => printable(&shorten(&fields.take("message").unwrap_or_default(), 1000)).into(),
        });
    }
}

struct EventFields(Map<String, Value>);

impl EventFields {
    fn take(&mut self, name: &str) -> Option<String> {
        self.0.shift_remove(name).as_ref().map(plain_text)
    }

    fn json_line(mut self, level: &str) -> String {
        let mut line = serde_json::json!({ "time": format!("{:.3}", Timestamp::now()), "level": level });
        let leading = ["event", "site"].map(|name| self.0.shift_remove_entry(name));
        for (name, value) in leading.into_iter().flatten().chain(self.0) {
            line[name] = value;
        }
        // JSON lets through some characters that act on a terminal.
        let escape = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
            Cow::Borrowed(same) => same.to_owned(),
            Cow::Owned(_) => format!("\\u{:04x}", u32::from(c)),
        };
        line.to_string().chars().map(escape).collect()
    }

    fn human_line(mut self, level: &str) -> String {
        let site = self.take("site").map(|site| format!("[{site}] ")).unwrap_or_default();
        let event = self.take("event").unwrap_or_default();
        let mut line = format!("{} {level:<5} {site}{event}", ZonedDateTime::now().strftime("%F %T"));
        for (name, value) in &self.0 {
            line += &format!("  {name}: {}", plain_text(value));
        }
        line
    }
}

fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Visit for EventFields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = url_passwords::mask(value).into();
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0[field.name()] = value.into();
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0[field.name()] = value.into();
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0[field.name()] = value.into();
    }

    /// The alternate form makes `%error` show an `anyhow` error with all its causes.
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:#?}"));
    }
}

#[cfg(test)]
mod tests {
    use tracing::{error, info, warn};

    use super::*;

    fn logged(format: LogFormat) -> String {
        let (sender, lines) = std::sync::mpsc::channel();
        tracing::subscriber::with_default(
            subscriber(format, move |line| sender.send(line.to_owned()).unwrap()),
            || {
                info!(
                    event = "swept",
                    site = "blog",
                    pages = 3_usize,
                    complete = true,
                    seconds = 1.5,
                    run = None::<u64>
                );
                warn!(event = "no screenshot", site = "blog", "bug {}: \u{202e}gone", 7);
                let error = anyhow::anyhow!("https://ann:hunter2@example.com/ is down").context("cannot read");
                error!(event = "reload failed", %error);
                error!(target: "async_nats", token = "hunter2", "a library's event");
            },
        );
        let time = regex::Regex::new(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{3}Z)?").unwrap();
        time.replace_all(&lines.try_iter().collect::<Vec<_>>().join("\n"), "TIME").into_owned()
    }

    #[test]
    fn json_lines_hold_only_own_events_and_no_password() {
        insta::assert_snapshot!(logged(LogFormat::Json), @r#"
        {"time":"TIME","level":"info","event":"swept","site":"blog","pages":3,"complete":true,"seconds":1.5,"run":null}
        {"time":"TIME","level":"warn","event":"no screenshot","site":"blog","message":"bug 7: \u202egone"}
        {"time":"TIME","level":"error","event":"reload failed","error":"cannot read: https://ann:REDACTED@example.com/ is down"}
        "#);
    }

    #[test]
    fn lines_for_people_hold_the_same_fields() {
        insta::assert_snapshot!(logged(LogFormat::Human), @r"
        TIME info  [blog] swept  pages: 3  complete: true  seconds: 1.5  run: null
        TIME warn  [blog] no screenshot  message: bug 7: \u{202e}gone
        TIME error reload failed  error: cannot read: https://ann:REDACTED@example.com/ is down
        ");
    }
}
