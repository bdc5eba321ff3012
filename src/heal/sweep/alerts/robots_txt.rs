//! The alert about pages that robots.txt newly forbids to a search engine. No I/O.

use anyhow::Result;
use jiff::Timestamp;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_crawl::{Robots, SEARCH_ENGINES};
use sitemend_ledger::{AlertState, SiteAlertKind};
use url::{Position, Url};

use super::incident::{NewlyHidden, end_if_over, standing};

/// One robots.txt, as each search engine reads it.
pub(super) struct SearchRobots {
    origin: String,
    engines: [(&'static str, Robots); SEARCH_ENGINES.len()],
}

impl SearchRobots {
    pub(super) fn parse(text: &str, site: &Url) -> Self {
        let engines = SEARCH_ENGINES.map(|engine| (engine.name, Robots::for_search_engine(text, &engine)));
        Self { origin: site[..Position::BeforePath].into(), engines }
    }

    /// Names the search engines that may not read the page.
    fn forbidden_to(&self, page: &str) -> Vec<&'static str> {
        let Ok(url) = Url::parse(&format!("{}{page}", self.origin)) else { return Vec::new() };
        self.engines.iter().filter(|(_, robots)| !robots.allows(&url)).map(|(name, _)| *name).collect()
    }

    pub(super) fn is_open_to_any(&self, page: &str) -> bool {
        self.forbidden_to(page).len() < self.engines.len()
    }
}

/// Ends and raises alerts by the file's new text, and keeps that. `known_names` are read only if it has changed.
pub(super) fn compare(
    state: &mut AlertState,
    site: &Url,
    text: &str,
    known_names: impl Iterator<Item = Result<Box<str>>>,
    now: Timestamp,
) -> Result<()> {
    let Some(earlier) = state.robots_txt.replace(text.into()).filter(|earlier| earlier != text) else { return Ok(()) };
    let [before, after] = [&earlier, text].map(|text| SearchRobots::parse(text, site));
    for alert in standing(&mut state.alerts, SiteAlertKind::RobotsTxt) {
        let engines = alert.names.clone();
        let is_named = |engine: &&str| engines.iter().any(|named| named == engine);
        end_if_over(alert, |page| after.forbidden_to(page).iter().any(is_named), now);
    }
    let mut forbidden = NewlyHidden::new(state, SiteAlertKind::RobotsTxt, now);
    for page in known_names {
        let page = page?;
        if state.indexable.binary_search(&fingerprint_of(&page)).is_err() {
            continue;
        }
        let mut engines = after.forbidden_to(&page);
        engines.retain(|engine| !before.forbidden_to(&page).contains(engine));
        if !engines.is_empty() {
            forbidden.add(&page);
            engines.into_iter().for_each(|engine| forbidden.add_name(engine));
        }
    }
    let raised = forbidden.into_alert();
    state.alerts.extend(raised);
    Ok(())
}
