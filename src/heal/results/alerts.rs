//! Words an alert for those who run the site, in the same way for a sweep's notes and for notifications.

use sitemend_base::wording::{count, shorten};
use sitemend_ledger::{SiteAlert, SiteAlertKind};

const PAGES_NAMED: usize = 3;

/// Says what has happened, where, and what helps.
pub fn describe_start(alert: &SiteAlert) -> String {
    let (pages, names) = (count(alert.pages, "page"), alert.names.join(" and "));
    let (what, help) = match alert.kind {
        SiteAlertKind::Noindex => (
            format!("{pages} turned `noindex`, so search engines will drop {}", it_or_them(alert)),
            "take it out of the robots meta tag or the X-Robots-Tag header",
        ),
        SiteAlertKind::RobotsTxt => {
            (format!("robots.txt now forbids {names} to read {pages}"), "take the new Disallow line out")
        }
        SiteAlertKind::Canonical => (
            format!("the canonical address of {pages} moved to {names}, so search engines will list that host instead"),
            "correct the site's address in its CMS or generator",
        ),
        SiteAlertKind::Certificate => {
            let day = expiry_day(alert);
            return format!(
                "Alert: the site's certificate expires on {day}. Browsers will then refuse the site. Renew it."
            );
        }
    };
    format!(
        "Alert since {}: {what}: {}. Unless that is meant, {help}.",
        alert.since.strftime("%Y-%m-%d"),
        examples(alert)
    )
}

pub fn describe_end(alert: &SiteAlert) -> String {
    let pages = format!("{} ({})", count(alert.pages, "page"), examples(alert));
    let what = match alert.kind {
        SiteAlertKind::Noindex => format!("`noindex` is gone from {pages}"),
        SiteAlertKind::RobotsTxt => format!("robots.txt lets {} read {pages} again", alert.names.join(" and ")),
        SiteAlertKind::Canonical => format!("the canonical address of {pages} is no longer on another host"),
        SiteAlertKind::Certificate => format!("the site's certificate is now valid until {}", expiry_day(alert)),
    };
    format!("Alert over: {what}.")
}

fn it_or_them(alert: &SiteAlert) -> &'static str {
    if alert.pages == 1 { "it" } else { "them" }
}

fn expiry_day(alert: &SiteAlert) -> String {
    alert.expires.unwrap_or(alert.since).strftime("%Y-%m-%d").to_string()
}

fn examples(alert: &SiteAlert) -> String {
    let mut named: Vec<_> = alert.sample.iter().take(PAGES_NAMED).map(|page| shorten(page, 80)).collect();
    if let Some(start) = named.first_mut().filter(|_| alert.has_start_page) {
        *start = "the start page".into();
    }
    match alert.pages.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
