//! One place that digests go to. Its address is often its password, so no error holds it.

mod mail;

use std::time::{Duration, SystemTime};

use anyhow::Result;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_config::Config;
use sitemend_config::secrets::ReadSecret;
use sitemend_crawl::{client, read_body};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

pub(super) use self::mail::Mailer;
use super::digest::Digest;
use super::message_format;

pub(crate) const DELIVERY_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(86_400);
const MAX_ANSWER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ChannelKind {
    Slack,
    Discord,
    Webhook,
    Email,
}

impl std::fmt::Display for ChannelKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

pub(super) struct NotifyChannel {
    pub kind: ChannelKind,
    transport: ChannelTransport,
}

enum ChannelTransport {
    Web(WebhookEndpoint),
    Mail(Box<Mailer>),
}

#[derive(Debug, Default)]
pub(super) struct DeliveryError {
    pub reason: String,
    /// How long the service asks to be left alone.
    pub retry_after: Option<Duration>,
    /// The message itself is refused, so another try cannot help.
    pub is_final: bool,
}

impl DeliveryError {
    pub(super) fn new(why: impl Into<String>) -> Self {
        Self { reason: why.into(), ..Self::default() }
    }
}

impl NotifyChannel {
    pub(crate) async fn open_all(config: &Config) -> Result<Vec<Self>> {
        let (settings, mut channels) = (&config.notify, Vec::new());
        for (kind, address) in [
            (ChannelKind::Slack, &settings.slack),
            (ChannelKind::Discord, &settings.discord),
            (ChannelKind::Webhook, &settings.webhook),
        ] {
            if let Some(address) = address {
                let endpoint = WebhookEndpoint::open(config, address, &kind.to_string()).await?;
                channels.push(Self { kind, transport: ChannelTransport::Web(endpoint) });
            }
        }
        if let Some(email) = &settings.email {
            let mailer = Box::new(Mailer::open(config, email).await?);
            channels.push(Self { kind: ChannelKind::Email, transport: ChannelTransport::Mail(mailer) });
        }
        Ok(channels)
    }

    pub(super) async fn send(&self, digest: &Digest) -> Result<(), DeliveryError> {
        let endpoint = match &self.transport {
            ChannelTransport::Mail(mailer) => return mailer.send_digest(digest).await,
            ChannelTransport::Web(endpoint) => endpoint,
        };
        let post = endpoint.client.post(endpoint.url.clone());
        let request = match self.kind {
            ChannelKind::Slack => post.json(&message_format::slack(digest)),
            // Without `wait`, Discord answers 204 to a message that it then fails to save.
            ChannelKind::Discord => post.query(&[("wait", "true")]).json(&message_format::discord(digest)),
            ChannelKind::Webhook | ChannelKind::Email => post.json(&message_format::webhook(digest)),
        };
        self.wait_for_rate_limit().await;
        send_request(request).await
    }

    /// Slack takes a message a second, and a Discord channel 30 a minute. Several sites may share one webhook.
    async fn wait_for_rate_limit(&self) {
        static SLACK: Mutex<Option<Instant>> = Mutex::const_new(None);
        static DISCORD: Mutex<Option<Instant>> = Mutex::const_new(None);
        let (mut next, gap) = match self.kind {
            ChannelKind::Slack => (SLACK.lock().await, Duration::from_secs(1)),
            ChannelKind::Discord => (DISCORD.lock().await, Duration::from_secs(2)),
            ChannelKind::Webhook | ChannelKind::Email => return,
        };
        tokio::time::sleep_until(next.unwrap_or_else(Instant::now)).await;
        *next = Some(Instant::now() + gap);
    }
}

pub(super) struct WebhookEndpoint {
    pub client: Client,
    pub url: Url,
}

impl WebhookEndpoint {
    /// Reads the endpoint's address. `name` is its key in `[notify]`.
    pub(super) async fn open(config: &Config, address: &TextOrSecret, name: &str) -> Result<Self> {
        let address = address.read(&config.folder, &format!("notify.{name}")).await?;
        let url = Url::parse(address.expose()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let cause = format!("`{name}` in [notify] is not a web address");
        let url = url.ok_or(UserError::new(cause, "It must start with https://."))?;
        Ok(Self { client: client::builder(config).await?.timeout(DELIVERY_TIMEOUT).build()?, url })
    }
}

pub(crate) async fn send_request(request: RequestBuilder) -> Result<(), DeliveryError> {
    let mut answer = request.send().await.map_err(|error| {
        DeliveryError::new(match error {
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
    let mut body = Vec::new();
    if pause.is_none()
        && status == StatusCode::TOO_MANY_REQUESTS
        && let Ok(true) = read_body(&mut answer, &mut body, MAX_ANSWER_BYTES).await
        && let Ok(body) = serde_json::from_slice::<serde_json::Value>(&body)
    {
        pause = body["retry_after"].as_f64().and_then(seconds);
    }
    let is_final = matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE);
    let retry_after = pause.map(|pause| pause.min(MAX_RETRY_AFTER));
    Err(DeliveryError { reason: format!("it answered {status}"), retry_after, is_final })
}
