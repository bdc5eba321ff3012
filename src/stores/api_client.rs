//! Requests to a store's HTTP API. They carry a login, so no redirect is ever followed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, CACHE_CONTROL, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sitemend_base::utf8::decode_strict;
use sitemend_base::wording::shorten;
use sitemend_config::Config;
use sitemend_crawl::client;
use sitemend_crawl::credentials::RequestCredentials;
use url::{Position, Url};

use crate::StoreError;

const MAX_BYTES: usize = 32 << 20;
/// A save may set off slow hooks, so a store gets at least this long, whatever the crawl's time-out.
const MIN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct ApiClient {
    client: Client,
    /// The crawl's headers and cookies, which a staging site wants on its API too.
    credentials: RequestCredentials,
    /// The store's name, for messages.
    name: &'static str,
}

pub struct ApiResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// Null if the answer is not JSON.
    pub json: Value,
    /// Who was asked what, for messages. It has no query, which may hold a token.
    request_label: String,
}

impl ApiClient {
    pub async fn new(config: &Config, name: &'static str) -> anyhow::Result<Self> {
        let client = client::builder(config).await?.timeout(config.crawl.timeout.0.max(MIN_TIMEOUT)).build()?;
        Ok(Self { client, credentials: RequestCredentials::read(config).await?, name })
    }

    pub async fn send(
        &self,
        method: Method,
        url: Url,
        own: HeaderMap,
        body: Option<&Value>,
    ) -> Result<ApiResponse, StoreError> {
        let asked = format!("{} at {}", self.name, &url[..Position::AfterPath]);
        let silent = |error: reqwest::Error| {
            let cause = anyhow::Error::from(error.without_url());
            StoreError::Unavailable(format!(
                "{asked} gave no answer: {}\nCheck that it is up, and try again.",
                cause.root_cause()
            ))
        };
        let mut headers = self.credentials.headers_for(&url);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        headers.extend(own);
        let mut request = self.client.request(method, url).headers(headers);
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(silent)?;
        let mut bytes = Vec::new();
        if !sitemend_crawl::read_body(&mut response, &mut bytes, MAX_BYTES).await.map_err(silent)? {
            return Err(StoreError::Unavailable(format!("{asked} sent more than {} MB", MAX_BYTES >> 20)));
        }
        let json = decode_strict(&bytes).ok().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        Ok(ApiResponse {
            status: response.status(),
            headers: response.headers().clone(),
            bytes,
            json,
            request_label: asked,
        })
    }
}

impl ApiResponse {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The text at a JSON pointer, or none, as a message can quote it.
    pub fn text_at(&self, pointer: &str) -> String {
        shorten(self.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default(), 300).into()
    }

    /// The part at `pointer` of a successful answer.
    pub fn parse_at<T: DeserializeOwned>(&self, pointer: &str) -> Result<T, StoreError> {
        if !self.status.is_success() || self.json.is_null() {
            return Err(self.to_error());
        }
        T::deserialize(self.json.pointer(pointer).unwrap_or(&Value::Null)).map_err(|error| {
            let error = error.to_string();
            StoreError::Unavailable(format!(
                "{} sent JSON of another shape: {}",
                self.request_label,
                shorten(&error, 200)
            ))
        })
    }

    /// What an answer means that the adapter has no better word for.
    pub fn to_error(&self) -> StoreError {
        let said = format!("{} answered {}", self.request_label, self.status);
        match self.status.as_u16() {
            // A form's handler may redirect after it has saved, so this does not say that nothing was written.
            300..400 => {
                let to = self.header(LOCATION.as_str()).unwrap_or_default().split('?').next().unwrap_or_default();
                StoreError::Unavailable(format!(
                    "{said}, a redirect to {}\nA login is never sent on. Put the final address in the config.",
                    shorten(to, 200)
                ))
            }
            401 | 403 | 406 if self.json.is_null() => StoreError::Setup(format!(
                "{said}, and not in JSON: a firewall or a login page stands in front of the API\nLet sitemend's requests through."
            )),
            401 | 403 => StoreError::Setup(format!("{said}\nCheck the login in [cms], and what it is allowed to do.")),
            404 | 405 if self.json.is_null() => StoreError::Setup(format!(
                "{said}: there is no API at that address\nCheck the addresses in the config."
            )),
            408 | 429 | 500.. => StoreError::Unavailable(format!("{said}\nTry again later.")),
            400..500 => StoreError::Refused(said),
            _ => StoreError::Unavailable(format!(
                "{said}, but not in JSON\nLook for a maintenance page, a bot challenge or a printed warning there."
            )),
        }
    }
}

/// A header's value that debug output leaves out.
pub fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

pub fn basic_login(user: &str, password: &str) -> HeaderMap {
    authorization(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

pub fn authorization(value: &str) -> HeaderMap {
    secret_header(value).map(|value| (reqwest::header::AUTHORIZATION, value)).into_iter().collect()
}
