//! One place that digests go to. Its address is often its password, so no error holds it.

use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use sitemend_base::settings::secret::Setting;
use sitemend_config::Config;
use sitemend_config::secrets::ReadSecret;
use sitemend_crawl as crawl;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::digest::Digest;
use super::mail::Mailer;
use super::text;

pub const ANSWER_TIME: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);
const MAX_ANSWER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Slack,
    Discord,
    Webhook,
    Email,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

pub struct Channel {
    pub kind: Kind,
    way: Way,
}

enum Way {
    Web(Endpoint),
    Mail(Box<Mailer>),
}

#[derive(Debug, Default)]
pub struct Undelivered {
    pub why: String,
    /// How long the service asks to be left alone.
    pub pause: Option<Duration>,
    /// The message itself is refused, so another try cannot help.
    pub is_final: bool,
}

impl Undelivered {
    pub fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), ..Self::default() }
    }
}

impl Channel {
    pub async fn all(config: &Config) -> Result<Vec<Self>> {
        let (settings, mut channels) = (&config.notify, Vec::new());
        for (kind, address) in
            [(Kind::Slack, &settings.slack), (Kind::Discord, &settings.discord), (Kind::Webhook, &settings.webhook)]
        {
            if let Some(address) = address {
                channels.push(Self { kind, way: Way::Web(Endpoint::open(config, address, &kind.to_string()).await?) });
            }
        }
        if let Some(email) = &settings.email {
            channels.push(Self { kind: Kind::Email, way: Way::Mail(Box::new(Mailer::open(config, email).await?)) });
        }
        Ok(channels)
    }

    pub async fn send(&self, digest: &Digest) -> Result<(), Undelivered> {
        let endpoint = match &self.way {
            Way::Mail(mailer) => return mailer.send(digest).await,
            Way::Web(endpoint) => endpoint,
        };
        let post = endpoint.client.post(endpoint.url.clone());
        let request = match self.kind {
            Kind::Slack => post.json(&text::slack(digest)),
            // Without `wait`, Discord answers 204 to a message that it then fails to save.
            Kind::Discord => post.query(&[("wait", "true")]).json(&text::discord(digest)),
            Kind::Webhook | Kind::Email => post.json(&text::webhook(digest)),
        };
        self.wait_turn().await;
        exchange(request).await
    }

    /// Slack takes a message a second, and a Discord channel 30 a minute. Several sites may share one webhook.
    async fn wait_turn(&self) {
        static SLACK: Mutex<Option<Instant>> = Mutex::const_new(None);
        static DISCORD: Mutex<Option<Instant>> = Mutex::const_new(None);
        let (mut next, gap) = match self.kind {
            Kind::Slack => (SLACK.lock().await, Duration::from_secs(1)),
            Kind::Discord => (DISCORD.lock().await, Duration::from_secs(2)),
            Kind::Webhook | Kind::Email => return,
        };
        tokio::time::sleep_until(next.unwrap_or_else(Instant::now)).await;
        *next = Some(Instant::now() + gap);
    }
}

pub struct Endpoint {
    pub client: Client,
    pub url: Url,
}

impl Endpoint {
    /// `name` is its key in `[notify]`.
    pub async fn open(config: &Config, address: &Setting, name: &str) -> Result<Self> {
        let address = address.read(&config.folder, &format!("notify.{name}")).await?;
        let url = Url::parse(address.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| anyhow!("`{name}` in [notify] is not a web address\nIt must start with https://."))?;
        Ok(Self { client: crawl::client::builder(config).await?.timeout(ANSWER_TIME).build()?, url })
    }
}

pub async fn exchange(request: RequestBuilder) -> Result<(), Undelivered> {
    let mut answer = request.send().await.map_err(|error| {
        Undelivered::because(match error {
            error if error.is_timeout() => "it did not answer in time",
            error if error.is_connect() => "no connection could be made",
            _ => "the connection broke",
        })
    })?;
    let status = answer.status();
    if status.is_success() {
        return Ok(());
    }
    let header = answer.headers().get("retry-after").and_then(|value| value.to_str().ok()).map(str::trim);
    let seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).ok();
    let until = |date: &str| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    let mut pause = header.and_then(|value| value.parse().map_or_else(|_| until(value), seconds));
    if pause.is_none()
        && status == StatusCode::TOO_MANY_REQUESTS
        && let Ok(Some(body)) = answer.chunk().await
        && let Ok(body) = serde_json::from_slice::<serde_json::Value>(&body[..body.len().min(MAX_ANSWER_BYTES)])
    {
        pause = body["retry_after"].as_f64().and_then(seconds);
    }
    let is_final = matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE);
    Err(Undelivered {
        why: format!("it answered {status}"),
        pause: pause.map(|pause| pause.min(LONGEST_PAUSE)),
        is_final,
    })
}
