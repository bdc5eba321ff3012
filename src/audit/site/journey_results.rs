//! Adds the journeys to an audit: the pages that they end on are judged with the rest, their failures are findings,
//! and what a journey did not reach is not vouched for.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use sitemend_crawl::link_graph::{UrlId, UrlRoles};
use sitemend_page::element_fingerprint::SelectorOwner;
use sitemend_page::name_of;
use sitemend_rules::findings::{Finding, Occurrence, Unverified};
use sitemend_rules::{RuleFacts, Slug};
use url::Url;

use super::Site;
use crate::analyzer::Analyzer;
use crate::crawl_state::page_findings::WatchedPage;
use crate::crawl_state::record_page::AnalyzedPage;
use crate::crawl_state::{CrawlState, FetchJob};
use crate::journey::{JourneyEnding, JourneyRunner, healed_selectors};
use crate::result::coverage::SiteCoverage;
use crate::result::{AuditResult, PageCoverage};

pub(crate) const NOT_LOGGED_IN: &str = "not judged, because the login did not succeed";

/// What the journeys of one audit came to.
pub(super) struct JourneyResults<'s> {
    pub runner: JourneyRunner<'s>,
    /// The pages that the journeys ended on, with each journey's name, until they are recorded.
    pub endings: Vec<(String, JourneyEnding)>,
    /// The failures, each with its journey's start page.
    pub failures: Vec<(Url, Occurrence)>,
    pub unverified: Vec<Unverified>,
    /// The start pages of the journeys that proved nothing.
    pub undecided: BTreeSet<String>,
    /// Each ending that was recorded: its journey's name, its id in the graph, and its page's name.
    recorded: Vec<(String, UrlId, String)>,
    /// What the recorded endings vouch for.
    pub ending_coverage: BTreeMap<UrlId, WatchedPage>,
    pub lacks_login: bool,
}

impl<'s> JourneyResults<'s> {
    pub(super) fn new(runner: JourneyRunner<'s>) -> Self {
        let (endings, failures, unverified, undecided, recorded, ending_coverage) = Default::default();
        Self { runner, endings, failures, unverified, undecided, recorded, ending_coverage, lacks_login: false }
    }

    /// Records each ending as a variant of the page at its address: it adds what that page, requested anew, lacks.
    pub(crate) async fn record_endings(&mut self, analyzer: &Arc<Analyzer>, state: &mut CrawlState) {
        let context = &analyzer.context;
        for (index, (journey, JourneyEnding { page, is_whole })) in take(&mut self.endings).into_iter().enumerate() {
            let (url, mut address) = (page.url.clone(), page.url.clone());
            if !context.crawler.is_on_site(&url) || context.config.crawl.exclude.matches(&url) {
                continue;
            }
            // A user name keeps it apart from that page in the graph.
            let _ = address.set_username(&format!("journey-{index}"));
            let id = state.graph.intern(address.as_str());
            let Ok(result) = analyzer.analyze_journey_ending(page, is_whole).await else { continue };
            let name = name_of(&url).to_owned();
            let job = FetchJob { url, roles: UrlRoles { watched: true, ..UrlRoles::default() }, ..state.start_job(id) };
            if let Some(links) = state.record_page(*AnalyzedPage::new(context, job, result, None)) {
                state.pending_links.add_blocking(links.locate());
            }
            self.recorded.push((journey, id, state.findings.variants.entry(id).or_insert(name).clone()));
        }
    }

    /// Adds the journeys to what the crawl found.
    pub(super) fn add_to(mut self, site: &Site, audit: &mut AuditResult) {
        if self.lacks_login || site.crawler.has_lost_session() {
            doubt_what_needs_login(site, audit);
        }
        self.limit_coverage(&mut audit.coverage);
        self.file_failures(site, &mut audit.report.findings);

        let JourneyRunner { mut remembered, sightings, secrets, notices, .. } = self.runner;
        let mut sightings = Vec::from(sightings);
        sightings.retain(|sighting| !secrets.are_in(&sighting.known.plain_text()));
        let report = &mut audit.report;
        report.healed_selectors = healed_selectors::report(&site.config, &sightings);
        report.notices.extend(notices.into_iter().chain(report.healed_selectors.iter().map(healed_selectors::notice)));
        report.unverified.append(&mut self.unverified);
        report.unverified.sort();
        report.unverified.dedup();
        secrets.redact_report(report);

        remembered.endings.extend(self.recorded.into_iter().map(|(journey, _, page)| (journey, page)));
        let (endings, is_complete) = (&remembered.endings, report.summary.complete);
        remembered.elements.retain(|key, page, known| {
            known.suggested = None;
            let is_living = || audit.living_pages.contains(page) || endings.values().any(|ending| ending == page);
            let may_return = || !is_complete || report.unverified.iter().any(|entry| entry.target.ends_with(page));
            matches!(key.owner, SelectorOwner::Journey(_)) || is_living() || may_return()
        });
        if site.config.selectors.heal {
            remembered.elements.extend(sightings);
        }
        audit.selector_memory = site.config.has_selectors().then_some(remembered);
    }

    /// A bug that a journey found is proven gone only by that journey.
    fn limit_coverage(&mut self, coverage: &mut SiteCoverage) {
        for (_, id, name) in &self.recorded {
            let Some((page, ending)) = coverage.get_mut(name).zip(self.ending_coverage.remove(id)) else { continue };
            match page {
                PageCoverage::Read { applied, undecided, .. } if applied.len() > 1 => {
                    Arc::make_mut(applied).retain(|rule| ending.applied.contains(rule));
                    undecided.extend(ending.undecided);
                }
                // The page can be reached only by the journey.
                _ => {
                    *page = PageCoverage::Read { rendered: true, applied: ending.applied, undecided: ending.undecided }
                }
            }
        }
        for (journey, name) in &self.runner.remembered.endings {
            if self.recorded.iter().all(|(recorded, ..)| recorded != journey) {
                coverage.modify(name, |page| *page = PageCoverage::Unread);
            }
        }
        for name in &self.undecided {
            coverage.modify(name, PageCoverage::doubt_working);
        }
        for name in self.runner.passed.difference(&self.undecided).filter(|_| !self.lacks_login) {
            // robots.txt may keep the crawl from a page that a journey starts on.
            if let Some(page @ PageCoverage::Unread) = coverage.get_mut(name) {
                *page = PageCoverage::only_working();
            }
        }
    }

    fn file_failures(&mut self, site: &Site, findings: &mut Vec<Finding>) {
        let facts = RuleFacts::new(site.config.url().clone(), None);
        for (start, found) in take(&mut self.failures) {
            let (page, rule) = (name_of(&start), &Slug::ReaderError);
            if !site.rules.runs_on(rule, &start) || site.rules.ignores(rule, &start, &found, &facts) {
                self.runner.notices.push(format!("Not filed, as `{rule}` leaves it out: {}.", found.message));
                continue;
            }
            let earlier = findings.extract_if(.., |finding| finding.page == page && finding.rule == *rule).next();
            let (mut occurrences, rendered) =
                earlier.map(|own| (Arc::unwrap_or_clone(own.occurrences), own.rendered)).unwrap_or_default();
            occurrences.push(found);
            findings.extend(site.rules.finding(page, rule, occurrences).map(|finding| Finding { rendered, ..finding }));
        }
        findings.sort_by(|one, other| (&one.page, &one.rule).cmp(&(&other.page, &other.rule)));
    }
}

/// To a stranger, a private page is missing or is a form. What is wrong for anyone still counts.
fn doubt_what_needs_login(site: &Site, audit: &mut AuditResult) {
    let report = &mut audit.report;
    for Finding { page, rule, occurrences, rendered, .. } in take(&mut report.findings) {
        let page_address = site.config.url().join(&page).map_or(page.clone(), String::from);
        let mut standing = Vec::new();
        for found in Arc::unwrap_or_clone(occurrences) {
            let link =
                found.target.as_deref().filter(|_| rule.checks_link_targets()).and_then(|to| Url::parse(to).ok());
            if rule.holds_without_login() || link.as_ref().is_some_and(|link| !site.crawler.is_on_site(link)) {
                standing.push(found);
            } else {
                let target = link.map_or_else(|| page_address.clone(), String::from);
                report.unverified.push(Unverified { target, reason: NOT_LOGGED_IN.into() });
            }
        }
        report.findings.extend(site.rules.finding(&page, &rule, standing).map(|rest| Finding { rendered, ..rest }));
    }
    audit.coverage.values_mut().for_each(|page| *page = PageCoverage::Unread);
    report.summary.complete = false;
    report.notices.push("The login did not succeed, so the site was read as a stranger sees it.".into());
}
