//! Journeys within an audit: they run first, the pages that they end on are judged with the rest, and what a
//! journey did not reach is not vouched for.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use anyhow::Result;
use sitemend_config::journey::Journey;
use sitemend_crawl::link_graph::{AnchorTrust, PageAnchors, UrlId};
use sitemend_page::element_fingerprint::{ElementMemory, SelectorOwner};
use sitemend_page::name_of;
use sitemend_rules::findings::{Finding, Occurrence, Unverified};
use sitemend_rules::{RuleFacts, Slug};
use url::Url;

use crate::crawl_state::{AuditRun, FetchJob, WatchedPage};
use crate::journey::{JourneyEnding, JourneyOutcome, JourneyRunner, healed_selectors, start_of};
use crate::page_result::{PageCondition, PageResult};
use crate::{AuditPlan, AuditResult, PageCoverage, Site};

const NOT_LOGGED_IN: &str = "not judged, because the login did not succeed";

/// What the journeys of one audit came to.
pub struct JourneyResults<'s> {
    runner: JourneyRunner<'s>,
    /// By the journey's name, until the run has taken them.
    endings: Vec<(String, JourneyEnding)>,
    failures: Vec<(Url, Occurrence)>,
    unverified: Vec<Unverified>,
    /// The start pages of the journeys that proved nothing.
    undecided: BTreeSet<String>,
    /// Each ending that was judged: its journey, its place in the graph, and its page's name.
    judged: Vec<(String, UrlId, String)>,
    /// What the endings vouch for, by page.
    ending_coverage: Vec<(String, WatchedPage)>,
    lacks_login: bool,
}

impl Site {
    /// A whole audit takes every journey; a look at some pages, those that start or end there.
    pub(crate) async fn run_journeys_and_suggest(&self, plan: &AuditPlan) -> Result<JourneyResults<'_>> {
        let mut travels = self.run_journeys(plan).await?;
        let traveller = &mut travels.runner;
        if traveller.model().is_some() {
            // One page for each selector: the answer is tried on all of them.
            let values =
                traveller.remembered.elements.iter().filter(|(of, ..)| !matches!(of.owner, SelectorOwner::Journey(_)));
            let firsts: BTreeMap<_, _> =
                values.map(|(of, page, known)| (of.clone(), (page.clone(), known.clone()))).collect();
            for (subject, (name, known)) in firsts {
                let Ok(url) = self.config.url().join(&name) else { continue };
                let Ok(page) = self.read_page(&url, false).await else { continue };
                let suggested = traveller.suggest(&subject, &known, page).await;
                traveller.remembered.elements.retain(|of, _, known| {
                    if *of == subject {
                        known.suggested = suggested.clone();
                    }
                    true
                });
            }
        }
        Ok(travels)
    }

    /// Logs in, if nothing has tried to yet. Without its session, a private page looks dead.
    pub(crate) async fn lacks_login(&self) -> bool {
        if !self.config.journeys.iter().any(|journey| journey.login) {
            // Any page may show what a journey once typed.
            if self.journey_secrets.get().is_none()
                && !self.config.journeys.is_empty()
                && let Ok(traveller) = JourneyRunner::new(
                    &self.config,
                    &self.config.journeys,
                    &self.rules,
                    self.services.history.as_deref(),
                    false,
                )
                .await
            {
                self.journey_secrets.get_or_init(|| traveller.secrets);
            }
            return false;
        }
        let tried =
            self.is_logged_in.lock().await.filter(|is_logged_in| !is_logged_in || !self.crawler.has_lost_session());
        match tried {
            Some(is_logged_in) => !is_logged_in,
            None => {
                let plan = AuditPlan { follows_links: false, ..AuditPlan::default() };
                self.run_journeys(&plan).await.map_or(true, |travels| travels.lacks_login)
            }
        }
    }

    /// Masks the journeys' secrets in what was found on a page from [`Site::read_page`], as an audit does.
    pub fn redact(&self, occurrences: &mut [Occurrence]) {
        if let Some(secrets) = self.journey_secrets.get() {
            secrets.redact_occurrences(occurrences);
        }
    }

    async fn run_journeys(&self, plan: &AuditPlan) -> Result<JourneyResults<'_>> {
        let config = &*self.config;
        let is_folder = self.crawler.is_in_folder(config.url());
        let journeys: &[Journey] = if is_folder { &[] } else { &config.journeys };
        let mut travels = JourneyResults::new(
            JourneyRunner::new(config, journeys, &self.rules, self.services.history.as_deref(), plan.keeps_state)
                .await?,
        );
        self.journey_secrets.get_or_init(|| travels.runner.secrets.clone());
        if journeys.len() < config.journeys.len() {
            travels.runner.notices.push("The journeys were left out: they need the site's server.".into());
        }
        let mut wanted = Vec::new();
        for journey in journeys {
            let start = start_of(config, journey)?;
            let ending = travels.runner.remembered.endings.get(&journey.name);
            let is_watched = plan.watched_pages.contains_key(name_of(&start))
                || ending.is_some_and(|end| plan.watched_pages.contains_key(end));
            let is_due = plan.follows_links || is_watched;
            // Only the journey can show that its failure is over.
            if is_due && !plan.takes_journeys {
                travels.undecided.insert(name_of(&start).into());
            }
            wanted.push((journey, start, is_due && plan.takes_journeys));
        }
        let mut is_logged_in = self.is_logged_in.lock().await;
        if self.crawler.has_lost_session() {
            *is_logged_in = None;
        }
        let logs_in =
            is_logged_in.is_none() || wanted.iter().any(|(journey, _, is_wanted)| journey.login && *is_wanted);
        if !logs_in {
            travels.runner.cookies = self.crawler.session_cookies();
            travels.lacks_login = *is_logged_in == Some(false);
        }
        for (journey, start, is_wanted) in wanted {
            if !(is_wanted || journey.login && logs_in) {
                continue;
            }
            let trip = match travels.lacks_login {
                true => JourneyOutcome::Unverified(format!("the journey `{}` was {NOT_LOGGED_IN}", journey.name)),
                false => travels.runner.run(journey, &start, &self.crawler, plan.follows_links).await,
            };
            travels.lacks_login |= journey.login && !matches!(trip, JourneyOutcome::Ended(_));
            if let JourneyOutcome::Ended(ending) = &trip
                && journey.login
            {
                self.crawler.set_login_landing(&ending.page.url);
            }
            match trip {
                JourneyOutcome::Ended(ending) if is_wanted => travels.endings.push((journey.name.clone(), *ending)),
                JourneyOutcome::Ended(_) => {}
                JourneyOutcome::Failed(found) => travels.failures.push((start, *found)),
                JourneyOutcome::Unverified(reason) => {
                    travels.undecided.insert(name_of(&start).into());
                    travels.unverified.push(Unverified { target: start.into(), reason });
                }
            }
        }
        *is_logged_in = Some(!travels.lacks_login);
        self.crawler.set_session(take(&mut travels.runner.cookies));
        Ok(travels)
    }
}

impl AuditRun {
    /// Each is a variant of the page at its address: it adds what that page, asked for anew, does not have.
    pub async fn judge_endings(self: &Arc<Self>, travels: &mut JourneyResults<'_>) {
        for (index, (journey, JourneyEnding { page, is_whole })) in take(&mut travels.endings).into_iter().enumerate() {
            if !self.crawler.is_on_site(&page.url) || self.config.crawl.exclude.matches(&page.url) {
                continue;
            }
            // A user name keeps it apart from that page in the graph.
            let mut address = page.url.clone();
            let _ = address.set_username(&format!("journey-{index}"));
            let id = self.state().graph.intern(address.as_str());
            let job = FetchJob::watched(id, page.url.clone());
            let get = |url: Url| async move { self.crawler.fetch_api_body(&url).await };
            let facts = RuleFacts { source_answers: self.sources.read_for(&page.url, get).await, ..self.facts.clone() };
            let name = self.compute(move |run| {
                let document = PageAnchors { trust: AnchorTrust::None, ..run.anchors_only(&page) };
                let mut outcomes = run.rules.check_all(&page, &facts);
                outcomes.retain(|outcome| is_whole || !matches!(outcome.rule, Slug::CounterSanity | Slug::Freshness));
                outcomes.iter_mut().for_each(|outcome| outcome.claims.clear());
                let script_made_rules = outcomes.iter().map(|outcome| outcome.rule.clone()).collect();
                let mut digest = run.page_result(&page, PageCondition::Read(document), outcomes);
                digest.links.locate_rendered(&page, None);
                run.record_page(&job, PageResult { was_rendered: true, script_made_rules, ..digest }, None);
                run.state().variants.entry(id).or_insert_with(|| page.name().into()).clone()
            });
            travels.judged.extend(name.await.map(|name| (journey, id, name)));
        }
    }
}

impl<'s> JourneyResults<'s> {
    fn new(runner: JourneyRunner<'s>) -> Self {
        let (endings, failures, unverified, undecided, judged, ending_coverage) = Default::default();
        Self { runner, endings, failures, unverified, undecided, judged, ending_coverage, lacks_login: false }
    }

    /// For the rules. None where they need neither heal nor remember.
    pub fn elements(&self) -> Option<Arc<ElementMemory>> {
        self.runner.elements().map(|elements| Arc::new(elements.clone()))
    }

    /// After the run's conclusion.
    pub fn gather(&mut self, run: &AuditRun) {
        let mut tally = run.state();
        self.runner.sightings.extend(Vec::from(take(&mut tally.sightings)));
        self.ending_coverage
            .extend(self.judged.iter().filter_map(|(_, id, name)| Some((name.clone(), tally.watched.remove(id)?))));
    }

    /// Adds the journeys to what the crawl found.
    pub fn conclude(mut self, site: &Site, crawled: Result<AuditResult>) -> Result<AuditResult> {
        let mut audit = match crawled {
            // A site that is all private cannot be crawled, and the failed login is the news.
            Err(error) if self.lacks_login && !self.failures.is_empty() => {
                let mut audit = site.interrupted_result();
                audit.report.notices = vec![format!("{error:#}").lines().next().unwrap_or_default().into()];
                audit
            }
            crawled => crawled?,
        };
        if self.lacks_login || site.crawler.has_lost_session() {
            doubt_what_needs_login(site, &mut audit);
        }
        self.limit_coverage(&mut audit.coverage);
        self.file_failures(site, &mut audit);

        let JourneyRunner { mut remembered, sightings, secrets, notices, .. } = self.runner;
        let mut seen = Vec::from(sightings);
        seen.retain(|sighting| !secrets.are_in(&sighting.known.plain_text()));
        let report = &mut audit.report;
        report.healed_selectors = healed_selectors::report(&site.config, &seen);
        report.notices.extend(notices.into_iter().chain(report.healed_selectors.iter().map(healed_selectors::notice)));
        report.unverified.append(&mut self.unverified);
        report.unverified.sort();
        report.unverified.dedup();
        secrets.redact_report(report);

        remembered.endings.extend(self.judged.into_iter().map(|(journey, _, page)| (journey, page)));
        let (endings, is_complete) = (&remembered.endings, report.summary.complete);
        remembered.elements.retain(|subject, place, known| {
            known.suggested = None;
            let is_living = || audit.living_pages.contains(place) || endings.values().any(|ending| ending == place);
            let may_return = || !is_complete || report.unverified.iter().any(|entry| entry.target.ends_with(place));
            matches!(subject.owner, SelectorOwner::Journey(_)) || is_living() || may_return()
        });
        if site.config.selectors.heal {
            remembered.elements.extend(seen);
        }
        audit.selector_memory = Some(remembered).filter(|_| site.config.has_selectors());
        Ok(audit)
    }

    /// A bug that a journey found is proven gone only by that journey.
    fn limit_coverage(&mut self, coverage: &mut BTreeMap<String, PageCoverage>) {
        for (name, ending) in take(&mut self.ending_coverage) {
            match coverage.get_mut(&name) {
                Some(PageCoverage::Read { applied, undecided, .. }) if applied.len() > 1 => {
                    Arc::make_mut(applied).retain(|rule| ending.applied.contains(rule));
                    undecided.extend(ending.undecided);
                }
                // The page can be reached only by the journey.
                Some(other) => {
                    *other = PageCoverage::Read { rendered: true, applied: ending.applied, undecided: ending.undecided }
                }
                None => {}
            }
        }
        let endings = self.runner.remembered.endings.iter();
        for (_, name) in endings.filter(|(journey, _)| self.judged.iter().all(|(judged, ..)| judged != *journey)) {
            coverage.entry(name.clone()).and_modify(|page| *page = PageCoverage::Unread);
        }
        for name in &self.undecided {
            match coverage.get_mut(name) {
                Some(PageCoverage::Read { applied, .. }) => drop(Arc::make_mut(applied).remove(&Slug::ReaderError)),
                Some(other) => *other = PageCoverage::Unread,
                None => {}
            }
        }
        for name in self.runner.passed.iter().filter(|name| !self.undecided.contains(*name) && !self.lacks_login) {
            // robots.txt may keep the crawl from a page that a journey starts on.
            if let Some(page @ PageCoverage::Unread) = coverage.get_mut(name) {
                *page = PageCoverage::Read {
                    rendered: false,
                    applied: Arc::new([Slug::ReaderError].into()),
                    undecided: BTreeSet::new(),
                };
            }
        }
    }

    fn file_failures(&mut self, site: &Site, audit: &mut AuditResult) {
        let (findings, facts) = (&mut audit.report.findings, RuleFacts::new(site.config.url().clone(), None));
        for (start, found) in take(&mut self.failures) {
            let (page, rule) = (name_of(&start), &Slug::ReaderError);
            if !site.rules.runs_on(rule, &start) || site.rules.ignores(rule, &start, &found, &facts) {
                self.runner.notices.push(format!("Not filed, as `{rule}` leaves it out: {}.", found.message));
                continue;
            }
            let same = findings.iter().position(|finding| finding.page == page && finding.rule == *rule);
            let (mut occurrences, rendered) = same
                .map(|at| findings.remove(at))
                .map(|own| (Arc::unwrap_or_clone(own.occurrences), own.rendered))
                .unwrap_or_default();
            occurrences.push(found);
            findings.extend(site.rules.finding(page, rule, occurrences).map(|finding| Finding { rendered, ..finding }));
        }
        findings.sort_by(|a, b| (&a.page, &a.rule).cmp(&(&b.page, &b.rule)));
    }
}

/// To a stranger, a private page is missing or is a form. What is wrong for anyone still counts.
fn doubt_what_needs_login(site: &Site, audit: &mut AuditResult) {
    let report = &mut audit.report;
    for mut finding in take(&mut report.findings) {
        let own_page = site.config.url().join(&finding.page).map_or(finding.page.clone(), String::from);
        Arc::make_mut(&mut finding.occurrences).retain(|found| {
            let target = found.target.as_deref().and_then(|target| Url::parse(target).ok());
            let doubted = match (&finding.rule, target) {
                (Slug::AbsoluteSelfLink | Slug::EncodingArtifact | Slug::VocabDrift, _) => None,
                (Slug::DeadLink, Some(target)) => site.crawler.is_on_site(&target).then(|| target.into()),
                _ => Some(own_page.clone()),
            };
            let stands = doubted.is_none();
            report.unverified.extend(doubted.map(|target| Unverified { target, reason: NOT_LOGGED_IN.into() }));
            stands
        });
        let rest = site.rules.finding(&finding.page, &finding.rule, Arc::unwrap_or_clone(finding.occurrences));
        report.findings.extend(rest.map(|rest| Finding { rendered: finding.rendered, ..rest }));
    }
    audit.coverage.values_mut().for_each(|page| *page = PageCoverage::Unread);
    report.summary.complete = false;
    report.notices.push("The login did not succeed, so the site was read as a stranger sees it.".into());
}
