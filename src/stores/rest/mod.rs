//! Any CMS with a JSON API, as the config describes it. It writes only once `doctor` has seen a stale write refused.

mod etag;
mod migrate_guard_proof;
mod template;
mod version_guard_proof;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_config::cms::{JsonCondition, JsonPointer, RestBodyEncoding, RestSyntax, VersionLocation};
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, cms};
use sitemend_page::{Page, Syntax};
use url::Url;

use self::template::text_of;
use crate::api_client::{ApiClient, ApiResponse, basic_login, secret_header};
use crate::page_match::PageMatcher;
use crate::url_shape::{is_listing, is_view_segment, names_a_file, naming_segments};
use crate::{
    AddressClaim, DocumentRole, Store, StoreError, StoreResult, StoredDocument, cannot_tell, segments_of, single_name,
    text_from_base64,
};

pub(crate) struct RestStore {
    api: ApiClient,
    login: HeaderMap,
    settings: cms::RestConfig,
    /// The state folder, where `doctor` notes the settings that it has proved.
    state: PathBuf,
    /// A digest of `[cms.read]` and `[cms.write]`. A proof holds only for the settings that it was made with.
    guard_digest: String,
}

/// A document as the API gave it.
#[derive(Clone)]
struct RestDocument {
    id: String,
    json: Value,
    /// The version as the API spelt it. A number stays a number, for APIs that mind.
    version: Value,
    body: String,
}

impl RestStore {
    pub(crate) async fn open(config: &Config, settings: &cms::RestConfig) -> anyhow::Result<Self> {
        template::check(settings)?;
        let mut login = match (&settings.user, &settings.password) {
            (Some(user), Some(password)) => {
                basic_login(user, password.read(&config.folder, "cms.password").await?.expose())
            }
            (None, None) => HeaderMap::new(),
            _ => bail!(UserError::new("[cms] has only one of `user` and `password`", "Give both, or neither.")),
        };
        for (name, value) in &settings.headers {
            let value = secret_header(value.read(&config.folder, &format!("cms.headers.{name}")).await?.expose());
            let header = HeaderName::try_from(name).ok().zip(value);
            login.extend([header.with_context(|| format!("`cms.headers.{name}` is not a valid header"))?]);
        }
        for name in settings.write.headers.keys() {
            ensure!(HeaderName::try_from(name).is_ok(), "`cms.write.headers.{name}` is not a valid header");
        }
        // A proxy that compresses an answer alters its ETag.
        login.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let (state, guard_digest) = (config.state_folder(), config.digests.rest_guard.clone());
        let api = ApiClient::new(config, "the CMS").await?;
        Ok(Self { api, login, settings: settings.clone(), state, guard_digest })
    }

    /// Finds the ids of the documents, of any status, that have the address with these segments.
    async fn find_ids(&self, segments: &[String]) -> StoreResult<Vec<String>> {
        let find = &self.settings.find;
        let slug = segments.last().map_or("", |last| last.trim_end_matches(".html"));
        let url = template::url(&find.url, &[("slug", json!(slug)), ("path", json!(segments.join("/")))])?;
        let response = self.api.get(url, self.login.clone()).await?;
        // For a search, 404 means that the URL is wrong, and says nothing of the address.
        if response.status == 404 && !response.json.is_null() && find.results.0.is_empty() {
            return Ok(Vec::new());
        }
        let found = match response.parse_at(&find.results.0)? {
            Value::Array(found) => found,
            Value::Null => return Err(missing_value("find.results", &find.results)),
            one => vec![one],
        };
        let id_of = |one| value_at(one, &find.id).map(text_of).ok_or_else(|| missing_value("find.id", &find.id));
        found.iter().map(id_of).collect()
    }

    async fn fetch(&self, id: &str) -> StoreResult<RestDocument> {
        let read = &self.settings.read;
        let response = self.api.get(template::url(&read.url, &[("id", json!(id))])?, self.login.clone()).await?;
        let json: Value = response.parse_at("")?;
        let packed = value_at(&json, &read.body).and_then(Value::as_str);
        let packed = packed.ok_or_else(|| missing_value("read.body", &read.body))?;
        let body = match read.codec {
            RestBodyEncoding::Plain => Some(packed.into()),
            RestBodyEncoding::Base64 => text_from_base64(&packed.replace(['\r', '\n'], "")),
        };
        let body = body.ok_or_else(|| StoreError::refused(format!("the text of {id} is not UTF-8 in base64")))?;
        let version = version_in(&response, &read.version).ok_or_else(|| {
            StoreError::setup("the CMS's answer has no version where `cms.read.version` says").help("Correct that key.")
        })?;
        Ok(RestDocument { id: id.into(), json, version, body })
    }

    async fn fetch_published(&self, id: &str) -> StoreResult<RestDocument> {
        let record = self.fetch(id).await?;
        if self.settings.read.published.as_ref().is_some_and(|marker| !has_marker(marker, &record.json)) {
            return Err(StoreError::refused(format!("the document {id} is not published")));
        }
        Ok(record)
    }

    /// Sends `body` on condition of `record`'s version, and returns the new version where the answer has it.
    async fn write_if_current(&self, record: &RestDocument, body: &str, summary: &str) -> StoreResult<Option<Value>> {
        match (self.send_write(record, body, summary).await, etag::original_form(&record.version)) {
            // The API may not know the ETag that a proxy made of its own. A stale version is stale in either form.
            (Err(StoreError::Conflict | StoreError::Refused(_)), Some(version)) => {
                self.send_write(&RestDocument { version, ..record.clone() }, body, summary).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn send_write(&self, record: &RestDocument, body: &str, summary: &str) -> StoreResult<Option<Value>> {
        let (read, write) = (&self.settings.read, &self.settings.write);
        let body = match read.codec {
            RestBodyEncoding::Plain => json!(body),
            RestBodyEncoding::Base64 => json!(BASE64_STANDARD.encode(body)),
        };
        let values = [
            ("id", json!(record.id)),
            ("version", record.version.clone()),
            ("body", body.clone()),
            ("summary", json!(summary.lines().next().unwrap_or_default())),
        ];
        let json = write.json.as_ref().map(|shape| template::json(shape, &values)).unwrap_or_else(|| {
            let mut whole = record.json.clone();
            if let Some(old) = whole.pointer_mut(&read.body.0) {
                *old = body;
            }
            whole
        });
        let mut headers = self.login.clone();
        for (name, value) in &write.headers {
            let header = HeaderName::try_from(name).ok().zip(secret_header(&template::text(value, &values)));
            let unfit = || StoreError::refused(format!("the version does not fit in the header {name}"));
            headers.extend([header.ok_or_else(unfit)?]);
        }
        let method = match write.method {
            cms::RestMethod::Put => Method::PUT,
            cms::RestMethod::Patch => Method::PATCH,
            cms::RestMethod::Post => Method::POST,
        };
        let url = template::url(write.url.as_ref().unwrap_or(&read.url), &values)?;
        let response = self.api.send(method, url, headers, Some(&json)).await?;
        let conflict = &write.conflict;
        if conflict.status.contains(&response.status.as_u16())
            || conflict.body.as_ref().is_some_and(|marker| has_marker(marker, &response.json))
        {
            return Err(StoreError::Conflict);
        }
        if !response.status.is_success() || response.json.is_null() && !response.bytes.is_empty() {
            return Err(response.to_error());
        }
        Ok(version_in(&response, write.version.as_ref().unwrap_or(&read.version)))
    }

    /// Returns the values that a write must leave as they are, by their pointers.
    fn untouchable(&self, record: &RestDocument) -> BTreeMap<String, String> {
        let read = &self.settings.read;
        let pointers = read.keep.iter().chain(read.published.as_ref().map(|marker| &marker.pointer));
        let text_at = |pointer| value_at(&record.json, pointer).map(text_of).unwrap_or_default();
        pointers.map(|pointer| (pointer.0.clone(), text_at(pointer))).collect()
    }

    fn syntax(&self) -> Syntax {
        match self.settings.read.syntax {
            RestSyntax::Html => Syntax::Html,
            RestSyntax::Markdown => Syntax::Markdown,
        }
    }
}

fn value_at<'j>(json: &'j Value, pointer: &JsonPointer) -> Option<&'j Value> {
    json.pointer(&pointer.0).filter(|value| !value.is_null())
}

fn has_marker(marker: &JsonCondition, json: &Value) -> bool {
    value_at(json, &marker.pointer) == Some(&marker.equals)
}

fn version_in(response: &ApiResponse, place: &VersionLocation) -> Option<Value> {
    match place {
        VersionLocation::Header(name) => response.header(name).map(Value::from),
        VersionLocation::Pointer(pointer) => value_at(&response.json, pointer).cloned(),
    }
}

fn missing_value(key: &str, pointer: &JsonPointer) -> StoreError {
    StoreError::setup(format!("the CMS's answer has nothing usable at \"{}\"", pointer.0))
        .help(format!("Correct `cms.{key}`."))
}

#[async_trait]
impl Store for RestStore {
    async fn check(&self) -> StoreResult<String> {
        self.ensure_proven()?;
        if let Some(id) = &self.settings.test_document {
            self.fetch(id).await?;
        }
        Ok("the CMS has been seen to refuse a stale write".into())
    }

    async fn prove_guard(&self) -> StoreResult<String> {
        match &self.settings.test_document {
            Some(id) => self.prove_on(id).await,
            None => {
                self.restore_leftover().await?;
                self.check().await
            }
        }
    }

    async fn locate(&self, page: &Page) -> StoreResult<DocumentId> {
        let refused = |why: &str| Err(StoreError::refused(why).help("Repair what the page is made from."));
        let ids = self.find_ids(&segments_of(&page.url)).await?;
        let id = match ids.as_slice() {
            [id] => id,
            [] => return refused("the CMS has no document with this address"),
            several => {
                let why = format!("{} documents have this address", several.len());
                return Err(StoreError::refused(why).help("Narrow `cms.find.url`."));
            }
        };
        if !PageMatcher::of(page).has_words_of(&self.fetch_published(id).await?.body, self.syntax()) {
            return refused(&format!("the address fits the document {id}, but the page does not show its words"));
        }
        // A tag's page may show the whole of a post that is named like the tag.
        if is_listing(&page.url) && !self.settings.find.url.contains("{path}") {
            return refused(&format!("the page may be a listing, which only ends like the document {id}"));
        }
        Ok(DocumentId::Single(id.clone()))
    }

    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument> {
        let name = single_name(id)?;
        let record = self.fetch(name).await?;
        let edit_url = self.settings.edit_url.as_ref().and_then(|url| template::url(url, &[("id", json!(name))]).ok());
        let edit_at = edit_url.map_or_else(|| format!("the document {id}"), String::from);
        let (version, untouchable) = (etag::normalize(&record.version), self.untouchable(&record));
        let (body, syntax) = (DocumentBody::Text(record.body), self.syntax());
        Ok(StoredDocument {
            id: id.clone(),
            version,
            body,
            syntax,
            role: DocumentRole::Body,
            untouchable,
            edit_at,
            published: None,
            origin: None,
        })
    }

    async fn write(&self, read: &StoredDocument, body: &str, summary: &str) -> StoreResult<String> {
        self.ensure_proven()?;
        let id = single_name(&read.id)?;
        let record = self.fetch_published(id).await?;
        if etag::normalize(&record.version) != read.version {
            return Err(StoreError::Conflict);
        }
        let answered = self.write_if_current(&record, body, summary).await?;
        // A read spells the version as later reads will. It is this write's only if it has this write's text.
        let now = self.fetch(id).await.ok().filter(|now| now.body == body);
        match now.map(|now| now.version).or(answered) {
            Some(version) => Ok(etag::normalize(&version)),
            None => Err(StoreError::unavailable("the CMS did not say what it stored")),
        }
    }

    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        let mut segments = segments_of(address);
        let is_part = segments.last().is_none_or(|last| is_view_segment(last));
        for _ in naming_segments(address) {
            let mut spellings = vec![segments.clone(), segments.iter().map(|part| part.to_lowercase()).collect()];
            spellings.dedup();
            for spelling in spellings {
                if let Some(id) = self.find_ids(&spelling).await?.first() {
                    return Ok(AddressClaim::Owned(format!("the document {id}")));
                }
            }
            segments.pop();
        }
        if names_a_file(address) {
            return cannot_tell("it names a file, and `cms.find` searches only documents");
        }
        if is_part || is_listing(address) || address.query_pairs().any(|(name, _)| !name.starts_with("utm_")) {
            return cannot_tell("it may name a listing, or a document by something that `cms.find` does not search");
        }
        Ok(AddressClaim::Nobody)
    }
}
