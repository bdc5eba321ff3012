//! The Wayback Machine's three services: the availability API, the CDX index, and the snapshots themselves.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use sitemend_audit::Site;
use sitemend_base::address::{is_within_domain, with_template_marks_encoded};
use sitemend_crawl::{HttpResponse, status_line};
use tokio::sync::OnceCell;
use url::Url;

const API: &str = "https://archive.org/wayback/available";
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// So much of a snapshot is read, and of the page that it is compared with.
pub(super) const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_REQUESTS_PER_RUN: usize = 500;
/// After so many requests in a row without an answer, the archive is left alone for the rest of the run.
const MAX_FAILURES: usize = 3;
const MAX_REDIRECTS: usize = 3;
/// The index is asked for one capture a month, which is at most this many.
const MAX_CAPTURES: &str = "400";
const STAMP: &str = "%Y%m%d%H%M%S";

#[derive(Deserialize)]
struct AvailabilityResponse {
    #[serde(default)]
    archived_snapshots: ArchivedSnapshots,
}

#[derive(Default, Deserialize)]
struct ArchivedSnapshots {
    closest: Option<ClosestSnapshot>,
}

#[derive(Deserialize)]
struct ClosestSnapshot {
    available: bool,
    url: Url,
    /// What the page answered when it was captured.
    status: String,
    timestamp: Option<String>,
}

/// One capture of a page.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Snapshot {
    pub url: Url,
    pub taken: Option<Timestamp>,
    pub answered_200: bool,
}

/// The archive, as one run may use it.
pub(super) struct WaybackMachine<'a> {
    site: &'a Site,
    pub api: Url,
    client: OnceCell<reqwest::Client>,
    requests: AtomicUsize,
    failures: AtomicUsize,
}

impl<'a> WaybackMachine<'a> {
    pub(super) fn new(site: &'a Site) -> Self {
        let configured = site.config.heal.archive_api.as_ref().map(|api| api.0.clone());
        let api = configured.unwrap_or_else(|| Url::parse(API).expect("the default is an address"));
        Self { site, api, client: OnceCell::new(), requests: 0.into(), failures: 0.into() }
    }

    /// Whether this is the Internet Archive itself, and no service of the user's.
    pub(super) fn is_public(&self) -> bool {
        is_within_domain(self.api.host_str().unwrap_or_default(), "archive.org")
    }

    /// Asks the availability API for the snapshot nearest to `date`, or else for the latest.
    pub(super) async fn closest(&self, page: &Url, date: Option<Timestamp>) -> Result<Option<Snapshot>> {
        let mut question = self.api.clone();
        question.query_pairs_mut().append_pair("url", page.as_str());
        question.query_pairs_mut().extend_pairs(date.map(|date| ("timestamp", stamp_of(date))));
        let answer: AvailabilityResponse = serde_json::from_slice(&self.ask(&question).await?.body)
            .context("its answer is not the JSON of the availability API")?;
        let Some(ClosestSnapshot { mut url, status, timestamp, .. }) =
            answer.archived_snapshots.closest.filter(|closest| closest.available)
        else {
            return Ok(None);
        };
        ensure!(self.has(&url), "it named a snapshot on another host, {}", url.host_str().unwrap_or_default());
        // The API names its snapshots with http.
        ensure!(url.set_scheme(self.api.scheme()).is_ok(), "it named a snapshot that is no web address");
        let taken = timestamp.as_deref().or(stamp_in(&url)).and_then(time_of);
        Ok(Some(Snapshot { url: with_template_marks_encoded(&url), taken, answered_200: status == "200" }))
    }

    /// Lists the page's captures that answered 200, oldest first. The index is a second source, so any fault of it
    /// gives an empty list.
    pub(super) async fn captures(&self, page: &Url) -> Vec<Snapshot> {
        let Some(root) = index_root(&self.api) else { return Vec::new() };
        let Ok(mut question) = root.join("cdx/search/cdx") else { return Vec::new() };
        question.query_pairs_mut().extend_pairs([
            ("url", page.as_str()),
            ("output", "json"),
            ("fl", "timestamp"),
            ("filter", "statuscode:200"),
            ("collapse", "timestamp:6"),
            ("limit", MAX_CAPTURES),
        ]);
        let answer = self.ask(&question).await.ok();
        let rows: Option<Vec<Vec<String>>> = answer.and_then(|answer| serde_json::from_slice(&answer.body).ok());
        let snapshot = |stamp: &str| {
            let (taken, url) = (time_of(stamp)?, Url::parse(&format!("{root}web/{stamp}/{page}")).ok()?);
            Some(Snapshot { url: with_template_marks_encoded(&url), taken: Some(taken), answered_200: true })
        };
        good_stamps(&rows.unwrap_or_default()).into_iter().filter_map(snapshot).collect()
    }

    /// Reads a snapshot, and returns when the capture was taken that its redirects ended at. Returns `None` if the
    /// archive does not show it.
    pub(super) async fn read(&self, snapshot: &Url) -> Result<Option<(HttpResponse, Option<Timestamp>)>> {
        let mut url = snapshot.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url, MAX_PAGE_BYTES).await?;
            let location = response.headers.get("location").and_then(|value| url.join(value.to_str().ok()?).ok());
            match (response.status, location) {
                (200, _) => return Ok(Some((response, stamp_in(&url).and_then(time_of)))),
                (300..400, Some(next)) if self.has(&next) => url = next,
                (300..429, _) => break,
                (status, _) => bail!("it answered {}", status_line(status)),
            }
        }
        Ok(None)
    }

    /// Whether the address is the archive's own.
    pub(super) fn has(&self, url: &Url) -> bool {
        is_within_domain(url.host_str().unwrap_or_default(), self.api.host_str().unwrap_or_default())
    }

    /// Says why this run sends no more requests, if that is so.
    pub(super) fn reason_to_stop(&self) -> Option<String> {
        if self.failures.load(Ordering::Relaxed) >= MAX_FAILURES {
            return Some("it keeps failing, or has asked for a pause".into());
        }
        let is_used_up = self.requests.load(Ordering::Relaxed) >= MAX_REQUESTS_PER_RUN;
        is_used_up.then(|| format!("this run has sent it {MAX_REQUESTS_PER_RUN} requests, which is the limit"))
    }

    async fn ask(&self, question: &Url) -> Result<HttpResponse> {
        let response = self.get(question, MAX_ANSWER_BYTES).await?;
        ensure!((200..300).contains(&response.status), "it answered {}", status_line(response.status));
        ensure!(response.is_whole, "its answer is longer than {} KB", MAX_ANSWER_BYTES >> 10);
        Ok(response)
    }

    /// Sends one request. The user chose the archive, so it may be on a private address, which a crawler would refuse.
    async fn get(&self, url: &Url, limit: usize) -> Result<HttpResponse> {
        if let Some(why) = self.reason_to_stop() {
            bail!(why);
        }
        self.requests.fetch_add(1, Ordering::Relaxed);
        let build = || async { anyhow::Ok(sitemend_crawl::client::builder(&self.site.config).await?.build()?) };
        let client = self.client.get_or_try_init(build).await?;
        let request = async {
            let mut stream = client.get(url.clone()).send().await?;
            let mut body = Vec::new();
            let is_whole = sitemend_crawl::read_body(&mut stream, &mut body, limit).await?;
            let (status, headers) = (stream.status().as_u16(), stream.headers().clone());
            Ok::<_, reqwest::Error>(HttpResponse { status, headers, body: body.into(), is_whole })
        };
        let answer = self.site.other_hosts().within_limits(url, request).await?;
        match answer.as_ref().map(|response| response.status) {
            Ok(429) => self.failures.store(MAX_FAILURES, Ordering::Relaxed),
            Ok(500..) | Err(_) => _ = self.failures.fetch_add(1, Ordering::Relaxed),
            Ok(_) => self.failures.store(0, Ordering::Relaxed),
        }
        // The address of the API may hold a key.
        Ok(answer.map_err(reqwest::Error::without_url)?)
    }
}

/// Returns where the index and the snapshots are, if the API's address has the Wayback Machine's shape.
fn index_root(api: &Url) -> Option<Url> {
    api.path().strip_suffix("/wayback/available")?;
    let mut root = api.join("../").ok()?;
    // Snapshots are linked to from the site, so they get no login.
    root.set_username("").and(root.set_password(None)).ok()?;
    if root.host_str() == Some("archive.org") {
        root.set_host(Some("web.archive.org")).ok()?;
    }
    Some(root)
}

/// Returns the times in the index's answer, whose first row names the columns.
fn good_stamps(rows: &[Vec<String>]) -> Vec<&str> {
    let Some((names, rows)) = rows.split_first() else { return Vec::new() };
    let [stamp, status] = ["timestamp", "statuscode"].map(|wanted| names.iter().position(|name| name == wanted));
    let good = rows.iter().filter(|row| status.and_then(|status| row.get(status)).is_none_or(|status| status == "200"));
    good.filter_map(|row| Some(row.get(stamp?)?.as_str())).collect()
}

fn stamp_of(time: Timestamp) -> String {
    time.strftime(STAMP).to_string()
}

/// Reads a time such as `20190304120000`, which may be cut short after the year.
fn time_of(stamp: &str) -> Option<Timestamp> {
    let rest = "00000101000000".get(stamp.len()..).filter(|_| stamp.len() >= 4)?;
    let time = jiff::fmt::strtime::parse(STAMP, format!("{stamp}{rest}")).ok()?.to_datetime().ok()?;
    TimeZone::UTC.to_timestamp(time).ok().filter(|_| stamp.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Returns the time in an address such as `/web/20190304120000/https://example.com/`.
fn stamp_in(snapshot: &Url) -> Option<&str> {
    let (segment, _) = snapshot.path().split_once("/web/")?.1.split_once('/')?;
    Some(segment.trim_end_matches("id_")).filter(|stamp| time_of(stamp).is_some())
}

/// Returns the address of the capture's own bytes, without the archive's toolbar.
pub(super) fn raw_form(snapshot: &Url) -> Option<Url> {
    let stamp = stamp_in(snapshot)?;
    let raw = snapshot.as_str().replacen(&format!("/web/{stamp}/"), &format!("/web/{stamp}id_/"), 1);
    Url::parse(&raw).ok().filter(|raw| raw != snapshot)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn the_index_is_derived_only_from_an_address_of_the_wayback_machines_shape() {
        assert_eq!(index_root(&url(API)), Some(url("https://web.archive.org/")));
        assert_eq!(index_root(&url("http://u:p@a.test/m/wayback/available?key=1")), Some(url("http://a.test/m/")));
        assert_eq!(index_root(&url("http://a.test/available")), None);
    }

    #[test]
    fn only_a_dated_snapshot_has_a_raw_form() {
        let raw = raw_form(&url("https://a.test/web/2019/https://b.test/web/2019/c"));
        assert_eq!(raw, Some(url("https://a.test/web/2019id_/https://b.test/web/2019/c")));
        for other in ["https://a.test/copy/1", "https://a.test/web/design/c", "https://a.test/web/2019id_/c"] {
            assert_eq!(raw_form(&url(other)), None, "{other}");
        }
    }

    #[test]
    fn the_index_is_read_by_the_names_of_its_columns() {
        let rows: Vec<Vec<String>> =
            serde_json::from_str(r#"[["statuscode", "timestamp"], ["301", "2018"], ["200", "2019"], []]"#).unwrap();
        assert_eq!(good_stamps(&rows), ["2019"]);
    }

    proptest! {
        #![proptest_config(sitemend_base::seeded(200))]
        #[test]
        fn a_stamp_reads_back_as_its_time(second in 800_000_000..4_000_000_000_i64, junk in "[0-9é+-]{0,3}[a/é]") {
            let time = Timestamp::from_second(second).unwrap();
            prop_assert_eq!(time_of(&stamp_of(time)), Some(time));
            prop_assert_eq!(time_of(&format!("2019{junk}")), None);
        }
    }
}
