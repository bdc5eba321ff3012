//! Tries each thing that a run depends on, and goes on past a failure.

use std::sync::Arc;

use anyhow::bail;
use async_trait::async_trait;
use futures::future::OptionFuture;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Serialize;
use sitemend_audit::{PageReadError, Site};
use sitemend_base::address::is_loopback;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_browser::{Browser, BrowserNetwork, BrowserRequest, BrowserResponse, RequestFailure};
use sitemend_config::cms::CmsConfig;
use sitemend_config::render::RenderMode;
use sitemend_config::{Config, Mode, rule_files};
use sitemend_heal::sweep::StoredHistory;
use sitemend_ledger::Ledger;
use sitemend_report::open_work::{OpenWorkSnapshot, headline};
use sitemend_stores as cms;

#[derive(Serialize)]
pub(crate) struct DoctorCheck {
    pub name: &'static str,
    pub status: DoctorStatus,
    /// What was found and, if it is a fault, what to do.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DoctorStatus {
    Ok,
    /// Runs work, but do less than they could.
    Warning,
    Failed,
}

type DoctorResult = anyhow::Result<(DoctorStatus, String)>;

/// Inside a daemon, the checks are of its own environment, which is the one that its runs have.
pub(crate) async fn run_checks(
    config: &Config,
    ledger: anyhow::Result<Arc<Ledger>>,
    is_in_daemon: bool,
) -> Vec<DoctorCheck> {
    let try_store = async {
        // No run may write while the store's guard is tried.
        let turn = OptionFuture::from(ledger.as_ref().ok().map(|ledger| ledger.turn())).await;
        store(config, turn.is_some()).await
    };
    let (site, chrome, store) = tokio::join!(site(config), chrome(config), try_store);
    let ledger = ledger.and_then(|ledger| {
        let open = OpenWorkSnapshot::read(&ledger, config.url().as_str())?.counts();
        let holds = if ledger.has_inventory() { headline(&open).to_lowercase() } else { "not swept yet".into() };
        let holder = if is_in_daemon { "; a running daemon holds it, and has made these checks" } else { "" };
        Ok((DoctorStatus::Ok, format!("{}: {holds}{holder}", config.state_folder().display())))
    });
    let check = |(name, found): (&'static str, DoctorResult)| {
        let (status, detail) = found.unwrap_or_else(|error| (DoctorStatus::Failed, format!("{error:#}")));
        DoctorCheck { name, status, detail }
    };
    [("config", rules(config)), ("site", site), ("chrome", chrome), ("ledger", ledger), ("store", store)]
        .map(check)
        .into()
}

fn rules(config: &Config) -> DoctorResult {
    let rules = count(rule_files::load(config)?.summaries().len(), "rule");
    let mode = match config.mode {
        Mode::Detect => "\"detect\" never writes",
        Mode::Review => "\"review\" asks before each write",
        Mode::Heal => "\"heal\" writes without asking",
    };
    Ok((DoctorStatus::Ok, format!("{rules}; mode {mode}")))
}

async fn site(config: &Config) -> DoctorResult {
    let (url, mut unrendered) = (config.url(), config.clone());
    (unrendered.render.mode, unrendered.render.pages) = (RenderMode::Never, Default::default());
    match Site::open(unrendered, StoredHistory::without_workers()).await?.read_page(url, false).await {
        Ok(page) if page.url.origin() == url.origin() => {
            Ok((DoctorStatus::Ok, format!("{url} answers, with {}", count(page.links.len(), "link"))))
        }
        Ok(page) => bail!(UserError::new(
            format!("{url} redirects to {}, where a sweep will not follow", page.url),
            "Make that the config's `url`."
        )),
        Err(PageReadError::Failed(why)) => bail!(UserError::new(
            format!("cannot read {url}: {why}"),
            "Set `url` to where the front page really is. A login, or `robots = false`, goes under [crawl]."
        )),
        Err(why) => {
            bail!(UserError::new(format!("cannot read {url}: {why}"), "Check the address, and that the site is up."))
        }
    }
}

struct OfflineNetwork;

#[async_trait]
impl BrowserNetwork for OfflineNetwork {
    async fn fetch(&self, _: BrowserRequest) -> Result<BrowserResponse, RequestFailure> {
        Err(RequestFailure("this page needs nothing".into()))
    }
}

async fn chrome(config: &Config) -> DoctorResult {
    let render = &config.render;
    let is_required = render.mode == RenderMode::Always || !render.pages.is_empty();
    if render.mode == RenderMode::Never && !is_required {
        return Ok((DoctorStatus::Ok, "not needed, as nothing is rendered".into()));
    }
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("text/html"))]);
    let sample =
        BrowserResponse { status: StatusCode::OK, headers, body: "<script>document.write(6 * 7)</script>".into() };
    let trouble = match Browser::new(render, Arc::new(OfflineNetwork)).render(config.url(), Some(sample)).await {
        Ok(page) if page.html.contains("42") => return Ok((DoctorStatus::Ok, "starts, and runs scripts".into())),
        Ok(_) => "Chrome runs no scripts\nLook for a policy that switches JavaScript off.".into(),
        Err(error) => error.to_string(),
    };
    Ok(match is_required {
        true => (DoctorStatus::Failed, trouble),
        false => {
            (DoctorStatus::Warning, format!("{trouble}\nUntil then, pages that need scripts are listed as unverified."))
        }
    })
}

/// Checks the store. Without the ledger's lock a run may be writing, so the store's guard is then not tried.
async fn store(config: &Config, has_lock: bool) -> DoctorResult {
    let api = match &config.cms {
        None if config.mode == Mode::Detect => {
            return Ok((DoctorStatus::Ok, "none, so defects are found but not repaired".into()));
        }
        Some(CmsConfig::WordPress(settings)) => Some(&settings.api),
        Some(CmsConfig::Ghost(settings)) => Some(&settings.api),
        _ => None,
    };
    let cms = cms::open(config).await?;
    let found = if has_lock { cms.prove_guard().await? } else { cms.check().await? };
    Ok(match api.map(|api| api.as_ref().map_or(config.url(), |api| &api.0)) {
        Some(api) if api.scheme() == "http" && !is_loopback(api) => {
            (DoctorStatus::Warning, format!("{found}\nThe login crosses the network unencrypted. Use https."))
        }
        _ => (DoctorStatus::Ok, found),
    })
}
