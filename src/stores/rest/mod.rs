//! Any CMS with a JSON API, as the config describes it. It writes only once `doctor` has seen a stale write refused.

mod etag;
mod format_1;
mod guard_proof;
mod template;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::cms::{JsonCondition, JsonPointer, RestBodyEncoding, RestSyntax, VersionLocation};
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, cms};
use sitemend_page::{Page, Syntax};
use url::Url;

use self::template::text_of;
use crate::api_client::{ApiClient, ApiResponse, basic_login, secret_header};
use crate::page_match::PageMatcher;
use crate::url_shape::{is_listing, is_view_segment, names_a_file, naming_segments};
use crate::{AddressClaim, Store, StoreError, StoredDocument, cannot_tell, segments_of, single_name};

pub struct RestStore {
    api: ApiClient,
    login: HeaderMap,
    settings: cms::RestConfig,
    /// The state folder, where `doctor` notes the settings that it has proved.
    state: PathBuf,
    /// A proof holds only for the settings that it was made with, which this stands for.
    guard_digest: String,
}

/// A document as the API gave it.
#[derive(Clone)]
struct RestDocument {
    json: Value,
    /// A number stays one, for APIs that mind.
    version: Value,
    body: String,
}

impl RestStore {
    pub async fn open(config: &Config, settings: &cms::RestConfig) -> anyhow::Result<Self> {
        template::check(settings)?;
        let mut login = match (&settings.user, &settings.password) {
            (Some(user), Some(password)) => {
                basic_login(user, password.read(&config.folder, "cms.password").await?.expose())
            }
            (None, None) => HeaderMap::new(),
            _ => bail!("[cms] has only one of `user` and `password`\nGive both, or neither."),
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
        Ok(Self {
            api: ApiClient::new(config, "the CMS").await?,
            login,
            settings: settings.clone(),
            state,
            guard_digest,
        })
    }

    /// The ids of the documents, of any status, that have the address with these segments.
    async fn find_ids(&self, segments: &[String]) -> Result<Vec<String>, StoreError> {
        let find = &self.settings.find;
        let slug = segments.last().map_or("", |last| last.trim_end_matches(".html"));
        let url = template::url(&find.url, &[("slug", json!(slug)), ("path", json!(segments.join("/")))])?;
        let answer = self.api.send(Method::GET, url, self.login.clone(), None).await?;
        // For a search, 404 means that the URL is wrong, and says nothing of the address.
        if answer.status == 404 && !answer.json.is_null() && find.results.0.is_empty() {
            return Ok(Vec::new());
        }
        let found = match answer.parse_at(&find.results.0)? {
            Value::Array(found) => found,
            Value::Null => return Err(missing_value("find.results", &find.results)),
            one => vec![one],
        };
        found
            .iter()
            .map(|one| value_at(one, &find.id).map(text_of).ok_or_else(|| missing_value("find.id", &find.id)))
            .collect()
    }

    async fn fetch(&self, id: &str) -> Result<RestDocument, StoreError> {
        let read = &self.settings.read;
        let answer = self
            .api
            .send(Method::GET, template::url(&read.url, &[("id", json!(id))])?, self.login.clone(), None)
            .await?;
        let json: Value = answer.parse_at("")?;
        let packed = value_at(&json, &read.body)
            .and_then(Value::as_str)
            .ok_or_else(|| missing_value("read.body", &read.body))?;
        let body = match read.codec {
            RestBodyEncoding::Plain => Some(packed.into()),
            RestBodyEncoding::Base64 => BASE64_STANDARD
                .decode(packed.replace(['\r', '\n'], ""))
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok()),
        };
        let body = body.ok_or_else(|| StoreError::Refused(format!("the text of {id} is not UTF-8 in base64")))?;
        let version = version_in(&answer, &read.version).ok_or_else(|| {
            StoreError::Setup("the CMS's answer has no version where `cms.read.version` says\nCorrect that key.".into())
        })?;
        Ok(RestDocument { json, version, body })
    }

    fn is_published(&self, record: &RestDocument) -> bool {
        self.settings.read.published.as_ref().is_none_or(|marker| has_marker(marker, &record.json))
    }

    async fn fetch_published(&self, id: &str) -> Result<RestDocument, StoreError> {
        Some(self.fetch(id).await?)
            .filter(|record| self.is_published(record))
            .ok_or_else(|| StoreError::Refused(format!("the document {id} is not published")))
    }

    /// Sends `body` on condition of `record`'s version, and gives the new version where the answer has it.
    async fn write_if_current(
        &self,
        id: &str,
        record: &RestDocument,
        body: &str,
        summary: &str,
    ) -> Result<Option<Value>, StoreError> {
        match (self.send_write(id, record, body, summary).await, etag::original_form(&record.version)) {
            // The API may not know the ETag that a proxy made of its own. A stale version is stale in either form.
            (Err(StoreError::Conflict | StoreError::Refused(_)), Some(version)) => {
                self.send_write(id, &RestDocument { version, ..record.clone() }, body, summary).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn send_write(
        &self,
        id: &str,
        record: &RestDocument,
        body: &str,
        summary: &str,
    ) -> Result<Option<Value>, StoreError> {
        let (read, write) = (&self.settings.read, &self.settings.write);
        let body = match read.codec {
            RestBodyEncoding::Plain => json!(body),
            RestBodyEncoding::Base64 => json!(BASE64_STANDARD.encode(body)),
        };
        let values = [
            ("id", json!(id)),
            ("version", record.version.clone()),
            ("body", body.clone()),
            ("summary", json!(summary)),
        ];
        let json = write.json.as_ref().map(|shape| template::json(shape, &values)).unwrap_or_else(|| {
            let mut whole = record.json.clone();
            whole.pointer_mut(&read.body.0).into_iter().for_each(|old| *old = body.clone());
            whole
        });
        let mut headers = self.login.clone();
        for (name, value) in &write.headers {
            let header = HeaderName::try_from(name).ok().zip(secret_header(&template::text(value, &values)));
            headers
                .extend([header
                    .ok_or_else(|| StoreError::Refused(format!("the version does not fit in the header {name}")))?]);
        }
        let method = match write.method {
            cms::RestMethod::Put => Method::PUT,
            cms::RestMethod::Patch => Method::PATCH,
            cms::RestMethod::Post => Method::POST,
        };
        let url = template::url(write.url.as_ref().unwrap_or(&read.url), &values)?;
        let answer = self.api.send(method, url, headers, Some(&json)).await?;
        let conflict = &write.conflict;
        if conflict.status.contains(&answer.status.as_u16())
            || conflict.body.as_ref().is_some_and(|marker| has_marker(marker, &answer.json))
        {
            return Err(StoreError::Conflict);
        }
        if !answer.status.is_success() || answer.json.is_null() && !answer.bytes.is_empty() {
            return Err(answer.to_error());
        }
        Ok(version_in(&answer, write.version.as_ref().unwrap_or(&read.version)))
    }

    fn document(&self, id: &DocumentId, record: RestDocument) -> StoredDocument {
        let read = &self.settings.read;
        let kept = read.keep.iter().chain(read.published.as_ref().map(|marker| &marker.pointer));
        let untouchable: BTreeMap<_, _> = kept
            .map(|pointer| (pointer.0.clone(), value_at(&record.json, pointer).map(text_of).unwrap_or_default()))
            .collect();
        let syntax = match read.syntax {
            RestSyntax::Html => Syntax::Html,
            RestSyntax::Markdown => Syntax::Markdown,
        };
        let edit_at =
            self.settings.edit_url.as_ref().and_then(|url| template::url(url, &[("id", json!(id.to_string()))]).ok());
        let edit_at = edit_at.map_or_else(|| format!("the document {id}"), String::from);
        StoredDocument {
            id: id.clone(),
            version: etag::normalize(&record.version),
            body: DocumentBody::Text(record.body),
            syntax,
            untouchable,
            edit_at,
            published: None,
        }
    }
}

fn value_at<'j>(json: &'j Value, pointer: &JsonPointer) -> Option<&'j Value> {
    json.pointer(&pointer.0).filter(|value| !value.is_null())
}

fn has_marker(marker: &JsonCondition, json: &Value) -> bool {
    value_at(json, &marker.pointer) == Some(&marker.equals)
}

fn version_in(answer: &ApiResponse, place: &VersionLocation) -> Option<Value> {
    match place {
        VersionLocation::Header(name) => answer.header(name).map(Value::from),
        VersionLocation::Pointer(pointer) => value_at(&answer.json, pointer).cloned(),
    }
}

fn missing_value(key: &str, pointer: &JsonPointer) -> StoreError {
    StoreError::Setup(format!("the CMS's answer has nothing usable at \"{}\"\nCorrect `cms.{key}`.", pointer.0))
}

#[async_trait]
impl Store for RestStore {
    async fn check(&self) -> Result<String, StoreError> {
        self.ensure_proven()?;
        if let Some(id) = &self.settings.test_document {
            self.fetch(id).await?;
        }
        Ok("the CMS has been seen to refuse a stale write".into())
    }

    async fn prove_guard(&self) -> Result<String, StoreError> {
        match &self.settings.test_document {
            Some(id) => self.prove_on(id).await,
            None => {
                self.restore_leftover().await?;
                self.check().await
            }
        }
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, StoreError> {
        let refused = |why: &str| Err(StoreError::Refused(format!("{why}\nRepair what the page is made from.")));
        let id = match self.find_ids(&segments_of(&page.url)).await?.as_slice() {
            [id] => DocumentId::Single(id.clone()),
            [] => return refused("the CMS has no document with this address"),
            several => {
                let why = format!("{} documents have this address\nNarrow `cms.find.url`.", several.len());
                return Err(StoreError::Refused(why));
            }
        };
        let document = self.document(&id, self.fetch_published(single_name(&id)?).await?);
        if !PageMatcher::of(page).has_words_of(document.text(), document.syntax) {
            return refused(&format!("the address fits the document {id}, but the page does not show its words"));
        }
        // A tag's page may show the whole of a post that is named like the tag.
        if is_listing(&page.url) && !self.settings.find.url.contains("{path}") {
            return refused(&format!("the page may be a listing, which only ends like the document {id}"));
        }
        Ok(id)
    }

    async fn read(&self, id: &DocumentId) -> Result<StoredDocument, StoreError> {
        Ok(self.document(id, self.fetch(single_name(id)?).await?))
    }

    async fn write(&self, read: &StoredDocument, body: &str, summary: &str) -> Result<String, StoreError> {
        self.ensure_proven()?;
        let id = single_name(&read.id)?;
        let record = self.fetch_published(id).await?;
        if etag::normalize(&record.version) != read.version {
            return Err(StoreError::Conflict);
        }
        let answered = self.write_if_current(id, &record, body, summary).await?;
        // A read spells the version as later reads will. It is this write's only if it has this write's text.
        let now = self.fetch(id).await.ok().filter(|now| now.body == body);
        match now.map(|now| now.version).or(answered) {
            Some(version) => Ok(etag::normalize(&version)),
            None => Err(StoreError::Unavailable("the CMS did not say what it stored".into())),
        }
    }

    async fn claim_on(&self, address: &Url) -> Result<AddressClaim, StoreError> {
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
