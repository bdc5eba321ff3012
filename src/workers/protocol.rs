//! The messages between a sweep and its workers. A change to them needs a new version in every subject here.

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sitemend_crawl::LoadSignal;
use url::Url;

pub(crate) const STREAM: &str = "SITEMEND_V1";
pub(crate) const CONSUMER: &str = "workers";
/// Any worker answers here, however busy it is.
pub(crate) const PING_SUBJECT: &str = "sitemend.v1.roll-call";

/// The size limit of a sweep's settings and of a job's result, which travel in parts.
pub(crate) const MAX_BYTES: usize = 64 << 20;
/// The size limit of a job, and of the JSON line of a request.
pub(crate) const MAX_HEAD_BYTES: usize = 64 << 10;
const SWEEP_NAME_BYTES: usize = 32;

pub(crate) fn jobs_subject(sweep: &str) -> String {
    format!("sitemend.v1.jobs.{sweep}")
}

pub(crate) fn coordinator_subject(sweep: &str) -> String {
    format!("sitemend.v1.desk.{sweep}")
}

pub(crate) fn new_sweep_name() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(SWEEP_NAME_BYTES).collect()
}

/// A job: one page to read.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageJob {
    pub sweep: String,
    pub number: u64,
    pub url: Url,
}

impl PageJob {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() <= MAX_HEAD_BYTES, "it is larger than {} KB", MAX_HEAD_BYTES >> 10);
        let job: Self = serde_json::from_slice(bytes)?;
        // The name becomes part of a subject.
        let name = job.sweep.as_bytes();
        ensure!(name.len() == SWEEP_NAME_BYTES && name.iter().all(u8::is_ascii_alphanumeric), "it names no sweep");
        Ok(job)
    }
}

/// A request from a worker to a sweep. It travels as one line of JSON, followed by the bytes of a part if it is one.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) enum CoordinatorRequest {
    /// Asks for the next bytes of the sweep's settings. An empty reply marks their end.
    #[serde(rename = "brief")]
    GetConfig { offset: usize },
    /// Asks for a permit to request the address. The reply is a [`PermitResponse`].
    #[serde(rename = "enter")]
    AcquirePermit { url: Url },
    /// Says that the permit is still in use. It has no reply.
    #[serde(rename = "hold")]
    RenewPermit { turn: u64, signal: Option<LoadSignal> },
    /// Gives the permit back. It has no reply.
    #[serde(rename = "leave")]
    ReleasePermit { turn: u64 },
    /// Carries a part of a job's result. The reply is `true` if the sweep accepts it.
    #[serde(rename = "part")]
    ResultPart { job: u64, attempt: u64, offset: usize, is_last: bool },
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PermitResponse {
    #[serde(rename = "turn")]
    Granted(u64),
    /// The host's queue is long: ask again.
    NotYet,
    Denied(String),
}

impl CoordinatorRequest {
    pub(crate) fn encode(&self, bytes: &[u8]) -> Bytes {
        [&json(self)[..], &b"\n"[..], bytes].concat().into()
    }

    pub(crate) fn decode(message: &[u8]) -> Option<(Self, &[u8])> {
        let end = memchr::memchr(b'\n', message).filter(|end| *end <= MAX_HEAD_BYTES)?;
        Some((serde_json::from_slice(&message[..end]).ok()?, &message[end + 1..]))
    }
}

pub(crate) fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("the protocol's types have only text for keys").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_cannot_choose_the_subject_that_a_worker_calls() {
        let job =
            |sweep: &str| json(&PageJob { sweep: sweep.into(), number: 1, url: "https://a.test".parse().unwrap() });
        assert!(PageJob::read(&job(&new_sweep_name())).is_ok());
        for sweep in ["", ">", &"a.".repeat(16), &"a ".repeat(16)] {
            assert!(PageJob::read(&job(sweep)).is_err(), "{sweep}");
        }
    }

    #[test]
    fn a_part_keeps_its_line_breaks() {
        let message = CoordinatorRequest::ResultPart { job: 1, attempt: 2, offset: 0, is_last: true }.encode(b"\na\n");
        assert!(matches!(
            CoordinatorRequest::decode(&message),
            Some((CoordinatorRequest::ResultPart { job: 1, .. }, b"\na\n"))
        ));
        assert!(CoordinatorRequest::decode(b"{}\n").is_none());
    }
}
