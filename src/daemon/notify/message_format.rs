//! A digest as each service wants it. A page's text stays text: it pings nobody and formats nothing.

use serde_json::{Value, json};
use sitemend_base::wording::{count, printable, shorten};
use sitemend_report::open_work;
use sitemend_rules::findings::{OpenWork, SCHEMA_VERSION};

use super::digest::{CauseGroup, Digest, MAX_GROUPS, OpenTotals};

/// Slack splits a message at 4,000 characters.
const SLACK_LENGTH: usize = 3900;
const DISCORD_LENGTH: usize = 2000;
const MAIL_LENGTH: usize = 100_000;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;
const PAGES_NAMED: usize = 3;
const TRUNCATION_NOTE: &str = "…and more: see sitemend bugs";

pub(super) fn slack(digest: &Digest) -> Value {
    let text = render_within(digest, SLACK_LENGTH, escape_for_slack);
    json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
}

pub(super) fn discord(digest: &Digest) -> Value {
    let content = render_within(digest, DISCORD_LENGTH, escape_for_discord);
    json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": DISCORD_SUPPRESS_EMBEDS })
}

/// Gives the digest as JSON, with a `text` that the chat services which copy Slack's format will show.
pub(super) fn webhook(digest: &Digest) -> Value {
    let mut value = json!(digest);
    value["schema"] = SCHEMA_VERSION.into();
    value["text"] = render_within(digest, SLACK_LENGTH, escape_for_slack).into();
    value
}

pub(super) fn mail(digest: &Digest) -> String {
    render_within(digest, MAIL_LENGTH, str::to_owned) + "\n"
}

/// Sums the digest up in one line, which holds nothing that a page wrote.
pub(super) fn headline(digest: &Digest) -> String {
    let site = digest.site[url::Position::BeforeHost..url::Position::AfterPath].trim_end_matches('/');
    let alerts = |over: bool| Some(digest.alerts.iter().filter(|alert| alert.over == over).count()).filter(|n| *n > 0);
    let open = digest.things_to_fix.map(|OpenTotals { total: things, need_decision, pages, .. }| {
        open_work::headline(&OpenWork { things, need_decision, pages, ..OpenWork::default() }).to_lowercase()
    });
    let parts = [
        alerts(false).map(|raised| count(raised, "alert")),
        alerts(true).map(|ended| format!("{} over", count(ended, "alert"))),
        open,
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!("sitemend on {}{}{}", shorten(site, 100), if parts.is_empty() { "" } else { ": " }, parts.join(", "))
}

/// Renders the digest in at most `most` UTF-16 units, the strictest way to count. Each section gets a line before any
/// gets a second.
fn render_within(digest: &Digest, most: usize, escape: fn(&str) -> String) -> String {
    let line = |text: &str| escape(&printable(text));
    let mut room = most - TRUNCATION_NOTE.len() - 2;
    let mut fits = |line: &String| room.checked_sub(line.encode_utf16().count() + 2).map(|left| room = left).is_some();
    let alerts = digest.alerts.iter().map(|alert| line(&alert.text));
    let will_repair = digest.things_to_fix.map(|open| open.will_repair).filter(|things| *things > 0);
    let will_repair = will_repair.map(|things| format!("sitemend will repair {}.", count(things, "thing")));
    let start = [line(&headline(digest))].into_iter().chain(will_repair);
    let mut lines: Vec<String> = start.chain(alerts).filter(&mut fits).collect();
    let sections = digest.sections();
    let mut listed = sections.map(|_| Vec::new());
    let mut is_cut = sections.iter().any(|(_, section)| section.causes.len() == MAX_GROUPS);
    for rank in 0..sections.iter().map(|(_, section)| section.causes.len()).max().unwrap_or(0) {
        for ((name, section), listed) in sections.iter().zip(&mut listed) {
            let Some(group) = section.causes.get(rank) else { continue };
            let title = if listed.is_empty() { format!("\n{}\n", name.to_uppercase()) } else { String::new() };
            let entry =
                format!("{title}{}", describe(group).iter().map(|text| line(text)).collect::<Vec<_>>().join("\n"));
            if fits(&entry) {
                listed.push(entry);
            } else {
                is_cut = true;
            }
        }
    }
    lines.extend(listed.into_iter().flatten());
    if is_cut {
        lines.push(format!("\n{TRUNCATION_NOTE}"));
    }
    lines.join("\n")
}

fn describe(group: &CauseGroup) -> Vec<String> {
    let named: Vec<_> = group.pages.iter().take(PAGES_NAMED).map(|page| shorten(page, 80)).collect();
    let more = Some(group.bugs - named.len()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    let pages = format!("    on {}{}", named.join(", "), more.unwrap_or_default());
    let reason = group.reason.iter().map(|reason| format!("    {}", shorten(reason, 200)));
    [format!("• {}: {}", group.rule, shorten(&group.cause, 200)), pages].into_iter().chain(reason).collect()
}

/// A zero-width space keeps `@channel` and `@everyone` from being names.
fn without_mentions(text: &str) -> String {
    text.replace('@', "@\u{200b}")
}

fn escape_for_slack(text: &str) -> String {
    without_mentions(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn escape_for_discord(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if "\\*_~`|[]<>".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    without_mentions(&escaped)
}
