//! Asks the Wayback Machine for a snapshot of a dead page.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use sitemend_base::address::is_within_domain;
use sitemend_config::Config;
use url::Url;

const API: &str = "https://archive.org/wayback/available";
const MAX_RESPONSE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct AvailabilityResponse {
    archived_snapshots: ArchivedSnapshots,
}

#[derive(Deserialize)]
struct ArchivedSnapshots {
    closest: Option<ArchivedSnapshot>,
}

#[derive(Deserialize)]
struct ArchivedSnapshot {
    available: bool,
    url: Url,
    /// What the page answered when it was captured.
    status: String,
}

/// Returns the snapshot nearest to `date`, if it is of a page that answered 200.
pub(crate) async fn nearest_snapshot(config: &Config, page: &Url, date: Option<Timestamp>) -> Result<Option<Url>> {
    let api = config.heal.archive_api.as_ref().map_or_else(|| Url::parse(API), |api| Ok(api.0.clone()))?;
    let client = sitemend_crawl::client::builder(config).await?.timeout(config.crawl.timeout.0).build()?;
    let mut request = client.get(api.clone()).query(&[("url", page.as_str())]);
    if let Some(date) = date {
        request = request.query(&[("timestamp", date.strftime("%Y%m%d%H%M%S").to_string())]);
    }
    let mut response = request.send().await?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    let mut body = Vec::new();
    let is_whole = sitemend_crawl::read_body(&mut response, &mut body, MAX_RESPONSE_BYTES).await?;
    ensure!(is_whole, "its answer is longer than {} KB", MAX_RESPONSE_BYTES >> 10);
    let answer: AvailabilityResponse =
        serde_json::from_slice(&body).context("its answer is not the JSON of the availability API")?;
    let good = answer.archived_snapshots.closest.filter(|snapshot| snapshot.available && snapshot.status == "200");
    let Some(ArchivedSnapshot { mut url, .. }) = good else { return Ok(None) };
    let (host, archive) = (url.host_str().unwrap_or_default(), api.host_str().unwrap_or_default());
    ensure!(is_within_domain(host, archive), "it named a snapshot on another host, {host}");
    // The API names its snapshots with http.
    ensure!(url.set_scheme(api.scheme()).is_ok(), "it named a snapshot that is no web address");
    Ok(Some(url))
}
