//! One pass through a journey's steps, in one tab.

use std::time::Duration;

use reqwest::StatusCode;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_browser::{PageDriver, RenderError};
use sitemend_config::journey::{Journey, JourneyStep};
use sitemend_page::element_fingerprint::{ElementSighting, REDACTED, RememberedElement, SelectorKey, SelectorOwner};
use sitemend_page::{Page, Selector, Syntax};
use sitemend_rules::{RuleFacts, Slug};
use tokio::time::{Instant, sleep};

use super::network::JourneyNetwork;
use super::page_snapshot::{PageSnapshot, StepTarget, contains_words, is_visible};
use super::{JourneyFailure, JourneyRunner, language_model};

const POLL: Duration = Duration::from_millis(100);
/// How long the selector's own element has to arrive before another is considered.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct JourneyAttempt<'a, 's> {
    pub runner: &'a mut JourneyRunner<'s>,
    pub journey: &'a Journey,
    pub driver: &'a PageDriver,
    pub network: &'a JourneyNetwork,
    /// The number of the current step, from 1. It is 0 while the start page loads.
    pub step: usize,
    /// Healed selectors that were acted on, and whose outcome is yet to be seen.
    pub unproven: Vec<ElementSighting>,
}

impl JourneyAttempt<'_, '_> {
    /// Takes the steps, and returns the page that they end on, without any secret.
    pub(super) async fn run(&mut self) -> Result<Page, JourneyFailure> {
        self.driver.load().await?;
        let status = self.status();
        match status.as_u16() {
            401 | 403 => return Err(JourneyFailure::Blocked(format!("the page answers {status}"))),
            400.. => return Err(JourneyFailure::Status(status)),
            _ => {}
        }
        let journey = self.journey;
        for step in &journey.steps {
            self.step += 1;
            match step {
                JourneyStep::Expect(text) => self.expect(text).await?,
                JourneyStep::Click(target) | JourneyStep::Fill(target, _) | JourneyStep::Select(target, _) => {
                    self.act(step, target).await?
                }
            }
            if self.status().is_server_error() {
                return Err(JourneyFailure::Status(self.status()));
            }
        }
        let ending = self.ending().await?;
        self.runner.sightings.extend(self.unproven.drain(..));
        Ok(ending)
    }

    pub(super) fn status(&self) -> StatusCode {
        self.driver.document().map_or(StatusCode::OK, |(_, status)| status)
    }

    pub(super) async fn snapshot(&self) -> Result<PageSnapshot, RenderError> {
        PageSnapshot::new(&self.driver.dom_snapshot().await?, &self.runner.secrets)
    }

    async fn expect(&mut self, expected: &str) -> Result<(), JourneyFailure> {
        let deadline = Instant::now() + self.journey.timeout.0;
        loop {
            let is_last = Instant::now() >= deadline;
            match self.look_for(expected).await {
                Ok(()) => break,
                Err(failure) if is_last || !failure.is_retryable() => return Err(failure),
                Err(_) => sleep(POLL).await,
            }
        }
        self.runner.sightings.extend(self.unproven.drain(..));
        Ok(())
    }

    async fn look_for(&self, expected: &str) -> Result<(), JourneyFailure> {
        let as_selector = expected.parse::<Selector>().ok().filter(|_| expected.starts_with(['#', '.', '[']));
        match as_selector {
            _ if contains_words(&self.driver.text().await?, expected) => Ok(()),
            Some(selector) if self.snapshot().await?.shows(&selector) => Ok(()),
            _ => Err(JourneyFailure::TimedOut("the page does not show it")),
        }
    }

    /// Clicks, fills or selects. The element is looked up anew at each try, since the page may replace it.
    async fn act(&mut self, step: &JourneyStep, selector: &Selector) -> Result<(), JourneyFailure> {
        let subject = SelectorKey::new(SelectorOwner::Journey(self.journey.name.clone()), selector);
        let earlier = self.journey.steps[..self.step - 1].iter().filter_map(JourneyStep::selector);
        let place = earlier.filter(|earlier| earlier.to_string() == subject.selector).count().to_string();
        let mut known = self.runner.remembered.elements.get(&subject, &place).cloned();
        let (began, mut has_asked) = (Instant::now(), false);
        let mut deadline = began + self.journey.timeout.0;
        let (target, hash_before) = loop {
            let is_last = Instant::now() >= deadline;
            let may_heal = is_last || began.elapsed() >= GRACE && !self.driver.is_loading();
            match self.try_once(step, selector, known.as_ref().filter(|_| may_heal)).await {
                Ok(done) => break done,
                Err(failure) if !failure.is_retryable() => return Err(failure),
                Err(_) if !is_last => sleep(POLL).await,
                Err(failure @ JourneyFailure::NotFound(Some(_))) if !has_asked => {
                    has_asked = true;
                    let Some(known) = &mut known else { return Err(failure) };
                    known.suggested = Some(self.suggestion(&subject, known).await.ok_or(failure)?);
                    deadline = Instant::now() + GRACE;
                }
                Err(failure) => return Err(failure),
            }
        };
        self.driver.settle().await?;
        let sighting = ElementSighting { subject, place, known: target.known };
        if sighting.known.healed.is_none() {
            self.runner.sightings.extend([sighting]);
            return Ok(());
        }
        // A click that changes nothing proves nothing, even if what is expected next was there all along.
        let is_checked_later =
            self.journey.steps[self.step..].iter().any(|later| matches!(later, JourneyStep::Expect(_)));
        let deadline = Instant::now() + if is_checked_later { self.journey.timeout.0 } else { GRACE };
        while hash_before.is_some() && self.driver.state_hash().await.ok() == hash_before {
            if Instant::now() >= deadline {
                let to = sighting.known.healed.unwrap_or_default();
                let name = &self.journey.name;
                self.runner.notices.push(format!(
                    "The journey `{name}` clicked `{to}` in place of `{selector}`, to no effect, so that is not kept."
                ));
                return Ok(());
            }
            sleep(POLL).await;
        }
        self.unproven.push(sighting);
        Ok(())
    }

    /// Tries a step once. Returns its target, and the page's state hash from before a healed click.
    async fn try_once(
        &self,
        step: &JourneyStep,
        selector: &Selector,
        known: Option<&RememberedElement>,
    ) -> Result<(StepTarget, Option<i64>), JourneyFailure> {
        let snapshot = self.snapshot().await?;
        let target = snapshot.target(selector, known)?;
        if matches!(step.value(), Some(TextOrSecret::Secret(_))) && !self.network.trusts(&snapshot.redacted.url) {
            let site = snapshot.redacted.url.origin().ascii_serialization();
            let reason = format!("a secret is not typed at {site}, unless the journey's `trust` names it");
            return Err(JourneyFailure::Blocked(reason));
        }
        let value = self.runner.value(self.journey, self.step);
        let mut hash_before = None;
        match step {
            JourneyStep::Fill(..) => self.driver.fill(target.number, value).await??,
            JourneyStep::Select(..) => self.driver.choose(target.number, value).await??,
            _ => {
                if target.known.healed.is_some() {
                    hash_before = Some(self.driver.state_hash().await?);
                }
                self.driver.click(target.number).await??;
            }
        }
        Ok((target, hash_before))
    }

    async fn suggestion(&mut self, subject: &SelectorKey, known: &RememberedElement) -> Option<String> {
        self.runner.model()?;
        let snapshot = self.snapshot().await.ok()?;
        let question = language_model::question(&subject.selector, known, &snapshot.redacted, &is_visible)?;
        self.runner.ask_model(subject, &question).await
    }

    async fn ending(&self) -> Result<Page, JourneyFailure> {
        // An `expect` has said what the page should be, even if that is an error page or a form.
        let is_as_expected = matches!(self.journey.steps.last(), Some(JourneyStep::Expect(_)));
        if is_as_expected {
            self.driver.settle().await?;
        } else if self.status().as_u16() >= 400 {
            return Err(JourneyFailure::Status(self.status()));
        }
        let snapshot = self.snapshot().await?;
        if self.journey.login && !is_as_expected && snapshot.shows(&Selector::from_static("input[type=password i]")) {
            return Err(JourneyFailure::NotLoggedIn);
        }
        let html = self.runner.secrets.redact(&self.driver.html().await?);
        let mut page = Page::parse(snapshot.redacted.url, html, Syntax::Html).map_err(RenderError::failed)?;
        let outcome = self.runner.rules.check_rule(&Slug::ReaderError, &page, &RuleFacts::new(page.url.clone(), None));
        if let Some(fault) = outcome.occurrences.into_iter().next() {
            return Err(JourneyFailure::Broken(fault.message));
        }
        // Asked for anew, its own address may give another page, or none.
        let is_checkable = |target: &url::Url| *target != page.url && !target.as_str().contains(REDACTED);
        let checkable: Vec<bool> = page.targets.iter().map(is_checkable).collect();
        page.links.retain(|link| checkable[link.target as usize]);
        Ok(page)
    }
}
