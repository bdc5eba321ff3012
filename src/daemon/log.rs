//! The daemon's log: one line on stderr for each event, as JSON or for people.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde_json::{Value, json};
use sitemend_base::wording::printable;

static AS_JSON: AtomicBool = AtomicBool::new(true);

pub fn write_as_json(as_json: bool) {
    AS_JSON.store(as_json, Ordering::Relaxed);
}

/// `site` is empty for an event of the daemon as a whole.
pub fn info(site: &str, event: &str, fields: Value) {
    write("info", site, event, fields);
}

pub fn warn(site: &str, event: &str, message: &str) {
    write("warn", site, event, json!({ "message": message }));
}

pub fn error(site: &str, event: &str, error: &anyhow::Error) {
    write("error", site, event, json!({ "error": format!("{error:#}") }));
}

fn write(level: &str, site: &str, event: &str, fields: Value) {
    let fields = fields.as_object().into_iter().flatten();
    let line = if AS_JSON.load(Ordering::Relaxed) {
        let mut line = json!({ "time": format!("{:.3}", Timestamp::now()), "level": level, "event": event });
        if !site.is_empty() {
            line["site"] = site.into();
        }
        fields.for_each(|(name, value)| line[name] = value.clone());
        // JSON lets through some characters that act on a terminal.
        let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
            std::borrow::Cow::Borrowed(same) => same.to_owned(),
            _ => format!("\\u{:04x}", u32::from(c)),
        };
        line.to_string().chars().map(escaped).collect()
    } else {
        let time = jiff::ZonedDateTime::now().strftime("%F %T").to_string();
        let site = if site.is_empty() { String::new() } else { format!("[{site}] ") };
        let shown = |(name, value): (&String, &Value)| match value.as_str() {
            Some(text) => format!("  {name}: {text}"),
            None => format!("  {name}: {value}"),
        };
        printable(&format!("{time} {level:<5} {site}{event}{}", fields.map(shown).collect::<String>())).into_owned()
    };
    // A full disk or a closed pipe must not end the daemon.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
