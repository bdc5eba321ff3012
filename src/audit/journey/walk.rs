//! One pass through a journey's steps, in one tab.

use std::time::Duration;

use reqwest::StatusCode;
use sitemend_base::settings::secret::Setting;
use sitemend_browser::{Driver, RenderError, Unready};
use sitemend_config::journey::{Journey, Step};
use sitemend_page::relocate::{Known, Owner, REDACTED, Sighting, Subject};
use sitemend_page::{Page, Selector, Syntax};
use sitemend_rules::{Facts, Slug};
use tokio::time::{Instant, sleep};

use super::network::Route;
use super::scene::{Scene, Target, holds, is_seen};
use super::{Failure, Traveller, model};

const POLL: Duration = Duration::from_millis(100);
/// How long the selector's own element has to arrive before another is considered.
const GRACE: Duration = Duration::from_secs(1);

pub struct Walk<'a, 's> {
    pub traveller: &'a mut Traveller<'s>,
    pub journey: &'a Journey,
    pub driver: &'a Driver,
    pub route: &'a Route,
    /// The step in hand, from 1. 0 while the start page loads.
    pub step: usize,
    /// Healed selectors that were acted on, and whose outcome is yet to be seen.
    pub unproven: Vec<Sighting>,
}

impl Walk<'_, '_> {
    /// Returns the page that it ends on, without any secret.
    pub async fn run(&mut self) -> Result<Page, Failure> {
        self.driver.load().await?;
        match self.status() {
            status if matches!(status.as_u16(), 401 | 403) => {
                Err(Failure::Hindered(format!("the page answers {status}")))
            }
            status if status.as_u16() >= 400 => Err(Failure::Status(status)),
            _ => Ok(()),
        }?;
        let journey = self.journey;
        for step in &journey.steps {
            self.step += 1;
            match step {
                Step::Expect(text) => self.expect(text).await?,
                Step::Click(target) | Step::Fill(target, _) | Step::Select(target, _) => self.act(step, target).await?,
            }
            if self.status().is_server_error() {
                return Err(Failure::Status(self.status()));
            }
        }
        let ending = self.ending().await?;
        self.traveller.seen.extend(self.unproven.drain(..));
        Ok(ending)
    }

    pub fn status(&self) -> StatusCode {
        self.driver.document().map_or(StatusCode::OK, |(_, status)| status)
    }

    pub async fn scene(&self) -> Result<Scene, RenderError> {
        Scene::new(&self.driver.survey().await?, &self.traveller.secrets)
    }

    async fn expect(&mut self, expected: &str) -> Result<(), Failure> {
        let deadline = Instant::now() + self.journey.timeout.0;
        loop {
            let is_last = Instant::now() >= deadline;
            match self.look_for(expected).await {
                Ok(()) => break,
                Err(failure) if is_last || !failure.may_pass() => return Err(failure),
                Err(_) => sleep(POLL).await,
            }
        }
        self.traveller.seen.extend(self.unproven.drain(..));
        Ok(())
    }

    async fn look_for(&self, expected: &str) -> Result<(), Failure> {
        let as_selector = expected.parse::<Selector>().ok().filter(|_| expected.starts_with(['#', '.', '[']));
        match as_selector {
            _ if holds(&self.driver.text().await?, expected) => Ok(()),
            Some(selector) if self.scene().await?.shows(&selector) => Ok(()),
            _ => Err(Failure::TimedOut("the page does not show it")),
        }
    }

    /// The element is looked up anew at each try, so one that the page has replaced is no obstacle.
    async fn act(&mut self, step: &Step, selector: &Selector) -> Result<(), Failure> {
        let subject = Subject::new(Owner::Journey(self.journey.name.clone()), selector);
        let earlier = self.journey.steps[..self.step - 1].iter().filter_map(Step::selector);
        let place = earlier.filter(|earlier| earlier.to_string() == subject.selector).count().to_string();
        let mut known = self.traveller.remembered.elements.get(&subject, &place).cloned();
        let (began, mut has_asked) = (Instant::now(), false);
        let mut deadline = began + self.journey.timeout.0;
        let (target, mark) = loop {
            let is_last = Instant::now() >= deadline;
            let may_heal = is_last || began.elapsed() >= GRACE && !self.driver.is_loading();
            match self.try_once(step, selector, known.as_ref().filter(|_| may_heal)).await {
                Ok(done) => break done,
                Err(failure) if !failure.may_pass() => return Err(failure),
                Err(_) if !is_last => sleep(POLL).await,
                Err(failure @ Failure::NotFound(Some(_))) if !has_asked => {
                    has_asked = true;
                    let Some(known) = &mut known else { return Err(failure) };
                    known.suggested = Some(self.suggestion(&subject, known).await.ok_or(failure)?);
                    deadline = Instant::now() + GRACE;
                }
                Err(failure) => return Err(failure),
            }
        };
        self.driver.settle().await?;
        let sighting = Sighting { subject, place, known: target.known };
        if sighting.known.healed.is_none() {
            self.traveller.seen.extend([sighting]);
            return Ok(());
        }
        // A click that changes nothing proves nothing, even if what is expected next was there all along.
        let is_checked_later = self.journey.steps[self.step..].iter().any(|later| matches!(later, Step::Expect(_)));
        let deadline = Instant::now() + if is_checked_later { self.journey.timeout.0 } else { GRACE };
        while mark.is_some() && self.driver.mark().await.ok() == mark {
            if Instant::now() >= deadline {
                let to = sighting.known.healed.unwrap_or_default();
                let name = &self.journey.name;
                self.traveller.notices.push(format!(
                    "The journey `{name}` clicked `{to}` in place of `{selector}`, to no effect, so that is not kept."
                ));
                return Ok(());
            }
            sleep(POLL).await;
        }
        self.unproven.push(sighting);
        Ok(())
    }

    /// Also returns the page's mark from before a healed click.
    async fn try_once(
        &self,
        step: &Step,
        selector: &Selector,
        known: Option<&Known>,
    ) -> Result<(Target, Option<i64>), Failure> {
        let scene = self.scene().await?;
        let target = scene.target(selector, known)?;
        if matches!(step.value(), Some(Setting::Secret(_))) && !self.route.trusts(&scene.clean.url) {
            let site = scene.clean.url.origin().ascii_serialization();
            return Err(Failure::Hindered(format!(
                "a secret is not typed at {site}, unless the journey's `trust` names it"
            )));
        }
        let value = self.traveller.value(self.journey, self.step);
        let mut mark = None;
        let acted: Result<(), Unready> = match step {
            Step::Fill(..) => self.driver.fill(target.number, value).await?,
            Step::Select(..) => self.driver.choose(target.number, value).await?,
            _ => {
                if target.known.healed.is_some() {
                    mark = Some(self.driver.mark().await?);
                }
                self.driver.click(target.number).await?
            }
        };
        acted?;
        Ok((target, mark))
    }

    async fn suggestion(&mut self, subject: &Subject, known: &Known) -> Option<String> {
        self.traveller.model()?;
        let scene = self.scene().await.ok()?;
        let question = model::question(&subject.selector, known, &scene.clean, &is_seen)?;
        self.traveller.ask_model(subject, &question).await
    }

    async fn ending(&self) -> Result<Page, Failure> {
        // An `expect` has said what the page should be, even if that is an error page or a form.
        let is_as_expected = matches!(self.journey.steps.last(), Some(Step::Expect(_)));
        if is_as_expected {
            self.driver.settle().await?;
        } else if self.status().as_u16() >= 400 {
            return Err(Failure::Status(self.status()));
        }
        let scene = self.scene().await?;
        if self.journey.login && !is_as_expected && scene.shows(&Selector::known("input[type=password i]")) {
            return Err(Failure::NotLoggedIn);
        }
        let html = self.traveller.secrets.redact(&self.driver.html().await?);
        let page = Page::parse(scene.clean.url.clone(), html, Syntax::Html);
        let mut page = page.map_err(|error| RenderError::Failed(error.to_string()))?;
        let outcome = self.traveller.rules.judge_by(&Slug::ReaderError, &page, &Facts::new(page.url.clone(), None));
        if let Some(fault) = outcome.occurrences.into_iter().next() {
            return Err(Failure::Broken(fault.message));
        }
        // Asked for anew, its own address may give another page, or none.
        let is_checkable = |target: &url::Url| *target != page.url && !target.as_str().contains(REDACTED);
        let checkable: Vec<bool> = page.targets.iter().map(is_checkable).collect();
        page.links.retain(|link| checkable[link.target as usize]);
        Ok(page)
    }
}
