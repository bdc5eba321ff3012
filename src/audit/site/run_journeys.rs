//! Decides which journeys an audit takes, takes them, and keeps the login's session for the crawl.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_config::journey::Journey;
use sitemend_page::element_fingerprint::SelectorOwner;
use sitemend_page::name_of;
use sitemend_rules::findings::{Occurrence, Unverified};

use super::Site;
use super::journey_results::{JourneyResults, NOT_LOGGED_IN};
use crate::journey::{JourneyOutcome, JourneyRunner, start_of};
use crate::plan::AuditPlan;

impl Site {
    /// Takes the plan's journeys, and asks the model for a selector for each counter or stamp that has been lost.
    pub(super) async fn run_journeys_and_suggest(&self, plan: &AuditPlan) -> Result<JourneyResults<'_>> {
        let mut results = self.run_journeys(plan).await?;
        let runner = &mut results.runner;
        if runner.model().is_none() {
            return Ok(results);
        }
        // One page is read for each selector, and the answer is tried on all of them.
        let one_page_each: BTreeMap<_, _> = (runner.remembered.elements.iter())
            .filter(|(key, ..)| !matches!(key.owner, SelectorOwner::Journey(_)))
            .map(|(key, page, known)| (key.clone(), (page.clone(), known.clone())))
            .collect();
        for (key, (name, known)) in one_page_each {
            let Ok(url) = self.config.url().join(&name) else { continue };
            let Ok(page) = self.read_page(&url, false).await else { continue };
            let suggested = runner.suggest(&key, &known, page).await;
            runner.remembered.elements.retain(|other, _, known| {
                if *other == key {
                    known.suggested = suggested.clone();
                }
                true
            });
        }
        Ok(results)
    }

    /// Logs in, if nothing has tried to yet, and tells whether that failed. Without a session a private page looks
    /// dead.
    pub(super) async fn lacks_login(&self) -> bool {
        let journeys = &self.config.journeys;
        if !journeys.iter().any(|journey| journey.login) {
            // Any page may show what a journey once typed, so its secrets are needed. An audit reports a failure.
            if self.journey_secrets.get().is_none() && !journeys.is_empty() {
                let _ = self.journey_runner(journeys, false).await;
            }
            return false;
        }
        let is_logged_in = *self.is_logged_in.lock().await;
        match is_logged_in {
            Some(false) => true,
            Some(true) if !self.crawler.has_lost_session() => false,
            _ => {
                let plan = AuditPlan { follows_links: false, ..AuditPlan::default() };
                self.run_journeys(&plan).await.map_or(true, |results| results.lacks_login)
            }
        }
    }

    /// Masks the journeys' secrets in what was found on a page from [`Site::read_page`], as an audit does.
    pub fn redact(&self, occurrences: &mut [Occurrence]) {
        if let Some(secrets) = self.journey_secrets.get() {
            secrets.redact_occurrences(occurrences);
        }
    }

    /// Masks the journeys' secrets in some text of a page from [`Site::read_page`].
    pub fn redact_text(&self, text: &str) -> String {
        self.journey_secrets.get().map_or_else(|| text.into(), |secrets| secrets.redact(text))
    }

    /// Makes a runner, and keeps the secrets that it has read for [`Self::redact`].
    async fn journey_runner<'s>(&'s self, journeys: &'s [Journey], keeps_state: bool) -> Result<JourneyRunner<'s>> {
        let history = self.services.history.as_deref();
        let runner = JourneyRunner::new(&self.config, journeys, &self.rules, history, keeps_state).await?;
        self.journey_secrets.get_or_init(|| runner.secrets.clone());
        Ok(runner)
    }

    /// A whole audit takes every journey. A look at some pages takes those that start or end there.
    async fn run_journeys(&self, plan: &AuditPlan) -> Result<JourneyResults<'_>> {
        let Self { config, crawler, .. } = self;
        let journeys: &[Journey] = if crawler.is_in_folder(config.url()) { &[] } else { &config.journeys };
        let mut results = JourneyResults::new(self.journey_runner(journeys, plan.keeps_state).await?);
        if journeys.len() < config.journeys.len() {
            results.runner.notices.push("The journeys were left out: they need the site's server.".into());
        }
        let mut planned = Vec::new();
        for journey in journeys {
            let start = start_of(config, journey)?;
            let ending = results.runner.remembered.endings.get(&journey.name);
            let is_due = plan.follows_links
                || plan.watched_pages.names.contains(name_of(&start))
                || ending.is_some_and(|ending| plan.watched_pages.names.contains(ending));
            // Only the journey can show that its failure is over.
            if is_due && !plan.takes_journeys {
                results.undecided.insert(name_of(&start).into());
            }
            planned.push((journey, start, is_due && plan.takes_journeys));
        }
        let mut is_logged_in = self.is_logged_in.lock().await;
        if crawler.has_lost_session() {
            *is_logged_in = None;
        }
        let logs_in =
            is_logged_in.is_none() || planned.iter().any(|(journey, _, is_wanted)| journey.login && *is_wanted);
        if !logs_in {
            results.runner.cookies = crawler.session_cookies();
            results.lacks_login = *is_logged_in == Some(false);
        }
        for (journey, start, is_wanted) in planned {
            if !(is_wanted || journey.login && logs_in) {
                continue;
            }
            let outcome = if results.lacks_login {
                JourneyOutcome::Unverified(format!("the journey `{}` was {NOT_LOGGED_IN}", journey.name))
            } else {
                results.runner.run(journey, &start, crawler, plan.follows_links).await
            };
            results.lacks_login |= journey.login && !matches!(outcome, JourneyOutcome::Ended(_));
            match outcome {
                JourneyOutcome::Ended(ending) => {
                    if journey.login {
                        crawler.set_login_landing(&ending.page.url);
                    }
                    if is_wanted {
                        results.endings.push((journey.name.clone(), *ending));
                    }
                }
                JourneyOutcome::Failed(found) => results.failures.push((start, *found)),
                JourneyOutcome::Unverified(reason) => {
                    results.undecided.insert(name_of(&start).into());
                    results.unverified.push(Unverified { target: start.into(), reason });
                }
            }
        }
        *is_logged_in = Some(!results.lacks_login);
        crawler.set_session(std::mem::take(&mut results.runner.cookies));
        Ok(results)
    }
}
