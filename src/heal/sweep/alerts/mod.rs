//! Raises an alert when search engines are newly kept from the site's pages or its certificate is running out, and ends
//! it when that is over. Only a whole sweep of a healthy site does either.

mod hidden_pages;
mod incident;
mod robots_txt;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sitemend_audit::{AuditResult, Site};
use sitemend_ledger::{AlertState, Ledger, SiteAlert, SiteAlertKind};
use url::Url;

use self::incident::standing;
use self::robots_txt::SearchRobots;
use super::kind::SweepKind;
use crate::results::alerts::{describe_end, describe_start};

/// The oldest alerts make way beyond this number, those that are over first.
const MAX_ALERTS: usize = 50;

/// Updates the alerts after a sweep, and returns a notice for each that began, ended or is still pressing.
pub(super) fn update(site: &Site, ledger: &Ledger, kind: &SweepKind, audit: &mut AuditResult) -> Result<Vec<String>> {
    // WordPress takes its sitemap away with the same setting that makes every page `noindex`, and a new robots.txt may
    // lack the line that named it. Such a sweep is incomplete, so only the pages that it read count.
    let are_pages_healthy = audit.failure.as_ref().is_none_or(|failure| failure.is_only_sitemap);
    let is_evidence = kind.covers_whole_site() && are_pages_healthy && !audit.is_interrupted;
    let Some(seen) = audit.census.visibility.take().filter(|_| is_evidence) else { return Ok(Vec::new()) };
    let (now, mut state) = (site.clock.now(), ledger.alert_state()?.unwrap_or_default());
    let before = (state.alerts.clone(), state.robots_txt.clone());
    state.start_page.clone_from(&seen.start_page);
    if let Some(text) = &audit.robots_txt {
        compare_robots_txt(&mut state, ledger, site.config.url(), text, now)?;
    }
    let robots = SearchRobots::parse(state.robots_txt.as_deref().unwrap_or_default(), site.config.url());
    hidden_pages::compare(&mut state, &seen, &robots, now);
    let has_other_pages = hidden_pages::remember(&mut state, seen, now);
    if let Some(expires) = audit.certificate_expiry {
        check_certificate(&mut state.alerts, expires, site.config.alerts.certificate.0, now);
    }
    if has_other_pages || (&state.alerts, &state.robots_txt) != (&before.0, &before.1) {
        save(ledger, &mut state)?;
    }
    let notice = |alert: &SiteAlert| match alert.ended {
        Some(_) if before.0.contains(alert) => None,
        Some(_) => Some(describe_end(alert)),
        None => alert.is_pressing(now).then(|| describe_start(alert)),
    };
    Ok(state.alerts.iter().filter_map(notice).collect())
}

/// Updates the alerts about robots.txt alone, where that file has kept sitemend itself from the start page.
pub(super) fn update_without_crawl(site: &Site, ledger: &Ledger, kind: &SweepKind, robots_txt: &str) -> Result<()> {
    let Some(mut state) = ledger.alert_state()?.filter(|_| kind.covers_whole_site()) else { return Ok(()) };
    compare_robots_txt(&mut state, ledger, site.config.url(), robots_txt, site.clock.now())?;
    save(ledger, &mut state)
}

fn compare_robots_txt(state: &mut AlertState, ledger: &Ledger, site: &Url, text: &str, now: Timestamp) -> Result<()> {
    // The crawl may have obeyed the new file, so the names are those that earlier sweeps remember.
    let names = ledger.identities()?.map(|address| address.map(|address| address.name));
    robots_txt::compare(state, site, text, names, now)
}

fn save(ledger: &Ledger, state: &mut AlertState) -> Result<()> {
    while state.alerts.len() > MAX_ALERTS {
        state.alerts.remove(state.alerts.iter().position(|alert| alert.ended.is_some()).unwrap_or(0));
    }
    ledger.save_alert_state(state)
}

fn check_certificate(alerts: &mut Vec<SiteAlert>, expires: Timestamp, least: Duration, now: Timestamp) {
    let is_running_out = Duration::try_from(expires.duration_since(now)).unwrap_or_default() < least;
    if let Some(alert) = standing(alerts, SiteAlertKind::Certificate).next() {
        (alert.expires, alert.ended) = (Some(expires), (!is_running_out).then_some(now));
        return;
    }
    if is_running_out {
        alerts.push(SiteAlert { expires: Some(expires), ..SiteAlert::new(SiteAlertKind::Certificate, now) });
    }
}
