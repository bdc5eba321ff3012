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

use crate::{StoreError, StoreResult};

const MAX_BYTES: usize = 32 << 20;
/// A save may set off slow hooks, so a store gets at least this long, whatever the crawl's time-out.
const MIN_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct ApiClient {
    client: Client,
    /// The crawl's headers and cookies, which a staging site wants on its API too.
    credentials: RequestCredentials,
    /// The store's name, for messages.
    name: &'static str,
}

pub(crate) struct ApiResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    /// The parsed body. It is null unless the body is JSON in strict UTF-8.
    pub json: Value,
    /// Who was asked what, for messages. It has no query, which may hold a token.
    request_label: String,
}

impl ApiClient {
    pub(crate) async fn new(config: &Config, name: &'static str) -> anyhow::Result<Self> {
        let client = client::builder(config).await?.timeout(config.crawl.timeout.0.max(MIN_TIMEOUT)).build()?;
        Ok(Self { client, credentials: RequestCredentials::read(config).await?, name })
    }

    pub(crate) async fn get(&self, url: Url, headers: HeaderMap) -> StoreResult<ApiResponse> {
        self.send(Method::GET, url, headers, None).await
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        url: Url,
        own: HeaderMap,
        body: Option<&Value>,
    ) -> StoreResult<ApiResponse> {
        let request_label = format!("{} at {}", self.name, &url[..Position::AfterPath]);
        let no_answer = |error: reqwest::Error| {
            let cause = anyhow::Error::from(error.without_url());
            StoreError::unavailable(format!("{request_label} gave no answer: {}", cause.root_cause()))
                .help("Check that it is up, and try again.")
        };
        let mut headers = self.credentials.headers_for(&url);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        headers.extend(own);
        let mut request = self.client.request(method, url).headers(headers);
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(no_answer)?;
        let mut bytes = Vec::new();
        if !sitemend_crawl::read_body(&mut response, &mut bytes, MAX_BYTES).await.map_err(no_answer)? {
            return Err(StoreError::unavailable(format!("{request_label} sent more than {} MB", MAX_BYTES >> 20)));
        }
        let json = decode_strict(&bytes).ok().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        Ok(ApiResponse { status: response.status(), headers: response.headers().clone(), bytes, json, request_label })
    }
}

impl ApiResponse {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Returns the text at a JSON pointer, shortened for a message. It is empty if there is none.
    pub(crate) fn text_at(&self, pointer: &str) -> String {
        shorten(self.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default(), 300).into()
    }

    /// Parses the part at `pointer` of a successful response.
    pub(crate) fn parse_at<T: DeserializeOwned>(&self, pointer: &str) -> StoreResult<T> {
        if !self.status.is_success() || self.json.is_null() {
            return Err(self.to_error());
        }
        T::deserialize(self.json.pointer(pointer).unwrap_or(&Value::Null)).map_err(|error| {
            let error = shorten(&error.to_string(), 200).into_owned();
            StoreError::unavailable(format!("{} sent JSON of another shape: {error}", self.request_label))
        })
    }

    /// Explains a response for which the store has no better words.
    pub(crate) fn to_error(&self) -> StoreError {
        let said = format!("{} answered {}", self.request_label, self.status);
        match self.status.as_u16() {
            // A form's handler may redirect after it has saved, so this does not say that nothing was written.
            300..400 => {
                let to = self.header(LOCATION.as_str()).unwrap_or_default().split('?').next().unwrap_or_default();
                StoreError::unavailable(format!("{said}, a redirect to {}", shorten(to, 200)))
                    .help("A login is never sent on. Put the final address in the config.")
            }
            401 | 403 | 406 if self.json.is_null() => StoreError::setup(format!(
                "{said}, and not in JSON: a firewall or a login page stands in front of the API"
            ))
            .help("Let sitemend's requests through."),
            401 | 403 => StoreError::setup(said).help("Check the login in [cms], and what it is allowed to do."),
            404 | 405 if self.json.is_null() => StoreError::setup(format!("{said}: there is no API at that address"))
                .help("Check the addresses in the config."),
            408 | 429 | 500.. => StoreError::unavailable(said).help("Try again later."),
            400..500 => StoreError::refused(said),
            _ => StoreError::unavailable(format!("{said}, but not in JSON"))
                .help("Look for a maintenance page, a bot challenge or a printed warning there."),
        }
    }
}

/// Makes a header's value that debug output leaves out.
pub(crate) fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

pub(crate) fn basic_login(user: &str, password: &str) -> HeaderMap {
    authorization(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

pub(crate) fn authorization(value: &str) -> HeaderMap {
    secret_header(value).map(|value| (reqwest::header::AUTHORIZATION, value)).into_iter().collect()
}
