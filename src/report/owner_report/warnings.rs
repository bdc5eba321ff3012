//! What is wrong with the site as a whole, which the report says before anything else.

use sitemend_base::wording::count;
use sitemend_ledger::{SiteAlert, SiteAlertKind};

use super::page_titles::PageTitles;
use super::period::ReportPeriod;
use super::quoting::quoted;

/// `is_failing` says that the latest sweep could not read the site.
pub(super) fn list(alerts: &[SiteAlert], is_failing: bool, titles: &PageTitles, period: &ReportPeriod) -> Vec<String> {
    let pressing = alerts.iter().filter(|alert| alert.is_pressing(period.now));
    let failure = "Our latest check of the site could not be completed, so the lists below are from an earlier one.";
    pressing.map(|alert| describe(alert, titles, period)).chain(is_failing.then(|| failure.into())).collect()
}

fn describe(alert: &SiteAlert, titles: &PageTitles, period: &ReportPeriod) -> String {
    let example = match alert.sample.first() {
        Some(page) if !alert.has_start_page => quoted(&titles.title(page)),
        _ => "your home page".into(),
    };
    let pages = if alert.pages == 1 { example } else { format!("{}, including {example}", count(alert.pages, "page")) };
    let (since, names) = (period.day(alert.since), alert.names.join(" and "));
    let what = match alert.kind {
        SiteAlertKind::Noindex => "asked search engines not to list".into(),
        SiteAlertKind::RobotsTxt => format!("forbidden {names} to read"),
        SiteAlertKind::Canonical => format!("told search engines to list {names} in place of"),
        SiteAlertKind::Certificate => {
            let expires = alert.expires.unwrap_or(alert.since);
            let verb = if expires < period.now { "ran out" } else { "runs out" };
            let day = period.day(expires);
            return format!(
                "Your site’s security certificate {verb} on {day}. Without a new one, browsers warn visitors away."
            );
        }
    };
    format!("Since {since}, your site has {what} {pages}. Unless that is meant, it will cost you visitors.")
}
