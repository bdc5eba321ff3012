//! Journeys: a reader's steps, taken in Chrome, with selectors that heal.

mod failure;
pub(crate) mod healed_selectors;
mod language_model;
mod network;
mod page_snapshot;
mod redaction;
mod screenshots;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use reqwest::StatusCode;
use sitemend_base::settings::secret::{SecretString, TextOrSecret};
use sitemend_base::site::SiteScope;
use sitemend_browser::{Browser, RenderError};
use sitemend_config::Config;
use sitemend_config::journey::Journey;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::selectors::ModelConfig;
use sitemend_crawl::{BrowserCookie, Crawler};
use sitemend_page::element_fingerprint::{
    ElementMemory, ElementSighting, RememberedElement, SelectorKey, SelectorState,
};
use sitemend_page::{Page, Selector, name_of};
use sitemend_rules::RuleSet;
use sitemend_rules::findings::Occurrence;
use url::Url;

use self::failure::JourneyFailure;
use self::healed_selectors::is_configured;
use self::network::JourneyNetwork;
pub(crate) use self::redaction::JourneySecrets;
use self::steps::JourneyAttempt;
use crate::services::SiteHistory;

/// Takes one run's journeys, and gathers what they see.
pub(crate) struct JourneyRunner<'s> {
    config: &'s Config,
    rules: &'s RuleSet,
    /// Whether a sweep will store what is learnt.
    keeps_state: bool,
    /// What each step types or selects, by the journey's name and the step's number.
    values: BTreeMap<(String, usize), SecretString>,
    pub secrets: JourneySecrets,
    pub remembered: SelectorState,
    pub sightings: ElementMemory,
    pub notices: Vec<String>,
    /// The cookies that the logins have left.
    pub cookies: Vec<BrowserCookie>,
    /// The start pages of the journeys that succeeded.
    pub passed: BTreeSet<String>,
}

/// How a journey went.
pub(crate) enum JourneyOutcome {
    Ended(Box<JourneyEnding>),
    Failed(Box<Occurrence>),
    Unverified(String),
}

/// The page that a journey ended on, without any secret.
pub(crate) struct JourneyEnding {
    pub page: Page,
    /// Whether the page got all the scripts and data that it asked for.
    pub is_whole: bool,
}

/// Returns the page that a journey starts on.
pub(crate) fn start_of(config: &Config, journey: &Journey) -> Result<Url> {
    let site = SiteScope::around(config.url());
    let start = config.url().join(journey.start.trim()).ok().filter(|start| site.is_own_origin(start));
    start.ok_or_else(|| {
        let problem = format!("the journey `{}` does not start on {}", journey.name, config.url());
        config.error_at(&journey.start, &problem, "write one of the site's paths, like \"/login\"")
    })
}

impl<'s> JourneyRunner<'s> {
    /// Reads the journeys' secrets, and what the ledger remembers.
    pub(crate) async fn new(
        config: &'s Config,
        journeys: &'s [Journey],
        rules: &'s RuleSet,
        history: Option<&dyn SiteHistory>,
        keeps_state: bool,
    ) -> Result<Self> {
        let (mut values, mut secrets) = (BTreeMap::new(), Vec::new());
        for journey in journeys {
            for (number, step) in (1..).zip(&journey.steps) {
                let Some(setting) = step.value() else { continue };
                let value = setting.read(&config.folder, &format!("journey {}, step {number}", journey.name)).await?;
                if matches!(setting, TextOrSecret::Secret(_)) {
                    secrets.push(value.clone());
                }
                values.insert((journey.name.clone(), number), value);
            }
        }
        let mut remembered = match history {
            Some(history) if config.has_selectors() => history.selectors(config)?.unwrap_or_default(),
            _ => SelectorState::default(),
        };
        remembered.elements.retain(|subject, _, _| config.selectors.heal && is_configured(config, subject));
        remembered.endings.retain(|name, _| config.journeys.iter().any(|journey| journey.name == *name));
        let secrets = JourneySecrets::new(secrets.iter())?;
        let (sightings, notices, cookies, passed) = Default::default();
        Ok(Self { config, rules, keeps_state, values, secrets, remembered, sightings, notices, cookies, passed })
    }

    /// Returns the remembered elements for the rules, or `None` if there is nothing to heal with and nothing will be
    /// stored.
    pub(crate) fn elements(&self) -> Option<Arc<ElementMemory>> {
        let elements = &self.remembered.elements;
        (self.config.selectors.heal && (self.keeps_state || !elements.is_empty())).then(|| Arc::new(elements.clone()))
    }

    /// Takes a journey. A failure must show twice, unless the journey has sent something: that could order twice, or
    /// lock an account.
    pub(crate) fn run<'t>(
        &'t mut self,
        journey: &'t Journey,
        start: &'t Url,
        crawler: &'t Crawler,
        wants_screenshot: bool,
    ) -> LocalBoxFuture<'t, JourneyOutcome> {
        Box::pin(async move {
            let trusted = journey.trust.iter().map(|site| &site.0).chain([start]).map(SiteScope::around).collect();
            let network = Arc::new(JourneyNetwork::new(crawler, self.secrets.clone(), trusted));
            let notices = self.notices.len();
            let mut outcome = self.attempt(journey, start, &network, &|| wants_screenshot && network.has_acted()).await;
            if matches!(outcome, JourneyOutcome::Failed(_)) && !network.has_acted() {
                self.notices.truncate(notices);
                outcome = self.attempt(journey, start, &network, &|| wants_screenshot).await;
            }
            if matches!(outcome, JourneyOutcome::Ended(_)) {
                self.passed.insert(name_of(start).into());
            }
            outcome
        })
    }

    /// Takes a journey once, in a browser of its own, so that no journey inherits another's cart or consent.
    async fn attempt(
        &mut self,
        journey: &Journey,
        start: &Url,
        network: &Arc<JourneyNetwork>,
        wants_screenshot: &(dyn Fn() -> bool + Sync),
    ) -> JourneyOutcome {
        let unverified = |why: String| JourneyOutcome::Unverified(format!("the journey `{}` {why}", journey.name));
        let browser = Browser::new(&self.config.render, network.clone());
        let driver = match browser.drive(start, &self.cookies).await {
            Ok(driver) => driver,
            Err(error) => return unverified(format!("did not run: {error}")),
        };
        let mut attempt =
            JourneyAttempt { runner: self, journey, driver: &driver, network, step: 0, unproven: Vec::new() };
        let ended = |page| JourneyOutcome::Ended(JourneyEnding { page, is_whole: driver.withheld().is_none() }.into());
        let failure = match attempt.run().await {
            Ok(page) if !journey.login => return ended(page),
            Ok(page) => match driver.cookies().await {
                Ok(cookies) if cookies.is_empty() => return unverified("left no cookie for the crawl".into()),
                Ok(cookies) => {
                    self.cookies = cookies;
                    return ended(page);
                }
                Err(error) => error.into(),
            },
            Err(failure) => failure,
        };
        let step = attempt.step.checked_sub(1).map(|index| &journey.steps[index]);
        let at = step.map_or("its start".into(), |step| format!("step {} ({step})", attempt.step));
        let is_throttled = attempt.status() == StatusCode::TOO_MANY_REQUESTS;
        let kind = match (failure.kind(), driver.withheld()) {
            (None, _) => return unverified(format!("stopped at {at}: {failure}")),
            _ if is_throttled => return unverified(format!("stopped at {at}: the page answers {}", attempt.status())),
            (_, Some(withheld)) => return unverified(format!("stopped at {at}, on a page that lacked {withheld}")),
            (kind, None) => kind,
        };
        let hint = attempt.unproven.last().and_then(|ElementSighting { subject, known, .. }| {
            Some(format!("`{}` was tried in place of `{}`, and is not kept", known.healed.as_ref()?, subject.selector))
        });
        let step = u16::try_from(attempt.step).ok();
        let png = if wants_screenshot() { Some(take_screenshot(&attempt).await) } else { None };
        let screenshot = png.and_then(|png| self.save_screenshot(journey, png));
        JourneyOutcome::Failed(Box::new(Occurrence {
            key: format!("journey {}", journey.name),
            line: 1,
            column: 1,
            message: format!("the journey `{}` fails at {at}: {failure}", journey.name),
            fix: Some(failure.help().into()),
            hint,
            step,
            excerpt: screenshot.as_ref().map(|path| format!("screenshot: {path}")).unwrap_or_default(),
            screenshot,
            failure: kind,
            ..Occurrence::default()
        }))
    }

    fn save_screenshot(&mut self, journey: &Journey, png: Result<Vec<u8>, RenderError>) -> Option<String> {
        let saved = png.map_err(anyhow::Error::from);
        let saved = saved.and_then(|png| Ok(screenshots::save(self.config, self.keeps_state, &journey.name, &png)?));
        let failed = |error| self.notices.push(format!("No screenshot of the journey `{}`: {error}.", journey.name));
        saved.map(|path| path.display().to_string()).map_err(failed).ok()
    }

    fn value(&self, journey: &Journey, step: usize) -> &str {
        self.values.get(&(journey.name.clone(), step)).map_or("", SecretString::expose)
    }

    /// Returns the model, if this is a sweep: nothing else could count the questions.
    pub(crate) fn model(&self) -> Option<&'s ModelConfig> {
        self.config.selectors.model.as_ref().filter(|_| self.keeps_state)
    }

    /// Asks the model for a selector for the rules to try, if the page has lost a counter or a stamp.
    pub(crate) async fn suggest(
        &mut self,
        subject: &SelectorKey,
        known: &RememberedElement,
        page: Page,
    ) -> Option<String> {
        let page = Page::parse(page.url, self.secrets.redact(&page.source), page.syntax).ok()?;
        let is_lost = page.select(&subject.selector.parse::<Selector>().ok()?).is_empty();
        let question = language_model::question(&subject.selector, known, &page, &|element| !element.is_hidden());
        self.ask_model(subject, &question.filter(|_| is_lost)?).await
    }

    async fn ask_model(&mut self, subject: &SelectorKey, question: &str) -> Option<String> {
        let asked = language_model::ask(self.config, self.model()?, &mut self.remembered.model, question).await;
        let failed =
            |error| self.notices.push(format!("The model gave no selector for `{}`: {error:#}.", subject.selector));
        asked.map_err(failed).ok()?
    }
}

/// Takes a screenshot with the secrets concealed. If one cannot be hidden, there is no screenshot.
async fn take_screenshot(attempt: &JourneyAttempt<'_, '_>) -> Result<Vec<u8>, RenderError> {
    let secrets = &attempt.runner.secrets;
    if !secrets.is_empty() {
        attempt.driver.freeze().await?;
        let showing = attempt.snapshot().await?.elements_showing(secrets);
        attempt.driver.conceal(&showing).await?;
    }
    attempt.driver.screenshot().await
}
