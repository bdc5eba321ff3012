//! Any CMS with a JSON API, as the config describes it. It writes only once `doctor` has seen a stale write refused.

mod format_1;
mod proof;
mod template;
mod version;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::cms::{Codec, Marker, Place, Pointer, RestSyntax};
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, cms};
use sitemend_page::{Page, Syntax};
use url::Url;

use self::template::text_of;
use crate::address::{is_listing, is_view, names_a_file, naming_segments};
use crate::api::{Answer, Api, basic_login, secret_header};
use crate::shown::Shown;
use crate::{Claim, Cms, CmsError, Document, cannot_tell, segments_of, single_name};

pub struct Rest {
    api: Api,
    login: HeaderMap,
    settings: cms::Rest,
    /// The state folder, where `doctor` notes the settings that it has proved.
    state: PathBuf,
    /// A proof holds only for the settings that it was made with, which this stands for.
    guard_digest: String,
}

/// A document as the API gave it.
#[derive(Clone)]
struct Record {
    json: Value,
    /// A number stays one, for APIs that mind.
    version: Value,
    body: String,
}

impl Rest {
    pub async fn open(config: &Config, settings: &cms::Rest) -> anyhow::Result<Self> {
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
        Ok(Self { api: Api::new(config, "the CMS").await?, login, settings: settings.clone(), state, guard_digest })
    }

    /// The ids of the documents, of any status, that have the address with these segments.
    async fn find(&self, segments: &[String]) -> Result<Vec<String>, CmsError> {
        let find = &self.settings.find;
        let slug = segments.last().map_or("", |last| last.trim_end_matches(".html"));
        let url = template::url(&find.url, &[("slug", json!(slug)), ("path", json!(segments.join("/")))])?;
        let answer = self.api.send(Method::GET, url, self.login.clone(), None).await?;
        // For a search, 404 means that the URL is wrong, and says nothing of the address.
        if answer.status == 404 && !answer.json.is_null() && find.results.0.is_empty() {
            return Ok(Vec::new());
        }
        let found = match answer.part(&find.results.0)? {
            Value::Array(found) => found,
            Value::Null => return Err(missing("find.results", &find.results)),
            one => vec![one],
        };
        found.iter().map(|one| at(one, &find.id).map(text_of).ok_or_else(|| missing("find.id", &find.id))).collect()
    }

    async fn fetch(&self, id: &str) -> Result<Record, CmsError> {
        let read = &self.settings.read;
        let answer = self
            .api
            .send(Method::GET, template::url(&read.url, &[("id", json!(id))])?, self.login.clone(), None)
            .await?;
        let json: Value = answer.part("")?;
        let packed = at(&json, &read.body).and_then(Value::as_str).ok_or_else(|| missing("read.body", &read.body))?;
        let body = match read.codec {
            Codec::Plain => Some(packed.into()),
            Codec::Base64 => BASE64_STANDARD
                .decode(packed.replace(['\r', '\n'], ""))
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok()),
        };
        let body = body.ok_or_else(|| CmsError::Refused(format!("the text of {id} is not UTF-8 in base64")))?;
        let version = version_in(&answer, &read.version).ok_or_else(|| {
            CmsError::Setup("the CMS's answer has no version where `cms.read.version` says\nCorrect that key.".into())
        })?;
        Ok(Record { json, version, body })
    }

    fn is_published(&self, record: &Record) -> bool {
        self.settings.read.published.as_ref().is_none_or(|marker| marks(marker, &record.json))
    }

    async fn fetch_published(&self, id: &str) -> Result<Record, CmsError> {
        Some(self.fetch(id).await?)
            .filter(|record| self.is_published(record))
            .ok_or_else(|| CmsError::Refused(format!("the document {id} is not published")))
    }

    /// Sends `body` on condition of `record`'s version, and gives the new version where the answer has it.
    async fn store(&self, id: &str, record: &Record, body: &str, summary: &str) -> Result<Option<Value>, CmsError> {
        match (self.send(id, record, body, summary).await, version::unaltered(&record.version)) {
            // The API may not know the ETag that a proxy made of its own. A stale version is stale in either form.
            (Err(CmsError::Conflict | CmsError::Refused(_)), Some(version)) => {
                self.send(id, &Record { version, ..record.clone() }, body, summary).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn send(&self, id: &str, record: &Record, body: &str, summary: &str) -> Result<Option<Value>, CmsError> {
        let (read, write) = (&self.settings.read, &self.settings.write);
        let body = match read.codec {
            Codec::Plain => json!(body),
            Codec::Base64 => json!(BASE64_STANDARD.encode(body)),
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
                    .ok_or_else(|| CmsError::Refused(format!("the version does not fit in the header {name}")))?]);
        }
        let method = match write.method {
            cms::Method::Put => Method::PUT,
            cms::Method::Patch => Method::PATCH,
            cms::Method::Post => Method::POST,
        };
        let url = template::url(write.url.as_ref().unwrap_or(&read.url), &values)?;
        let answer = self.api.send(method, url, headers, Some(&json)).await?;
        let conflict = &write.conflict;
        if conflict.status.contains(&answer.status.as_u16())
            || conflict.body.as_ref().is_some_and(|marker| marks(marker, &answer.json))
        {
            return Err(CmsError::Conflict);
        }
        if !answer.status.is_success() || answer.json.is_null() && !answer.bytes.is_empty() {
            return Err(answer.trouble());
        }
        Ok(version_in(&answer, write.version.as_ref().unwrap_or(&read.version)))
    }

    fn document(&self, id: &DocumentId, record: Record) -> Document {
        let read = &self.settings.read;
        let kept = read.keep.iter().chain(read.published.as_ref().map(|marker| &marker.pointer));
        let untouchable: BTreeMap<_, _> = kept
            .map(|pointer| (pointer.0.clone(), at(&record.json, pointer).map(text_of).unwrap_or_default()))
            .collect();
        let syntax = match read.syntax {
            RestSyntax::Html => Syntax::Html,
            RestSyntax::Markdown => Syntax::Markdown,
        };
        let edit_at =
            self.settings.edit_url.as_ref().and_then(|url| template::url(url, &[("id", json!(id.to_string()))]).ok());
        let edit_at = edit_at.map_or_else(|| format!("the document {id}"), String::from);
        Document {
            id: id.clone(),
            version: version::plain(&record.version),
            body: DocumentBody::Text(record.body),
            syntax,
            untouchable,
            edit_at,
            published: None,
        }
    }
}

fn at<'j>(json: &'j Value, pointer: &Pointer) -> Option<&'j Value> {
    json.pointer(&pointer.0).filter(|value| !value.is_null())
}

fn marks(marker: &Marker, json: &Value) -> bool {
    at(json, &marker.pointer) == Some(&marker.equals)
}

fn version_in(answer: &Answer, place: &Place) -> Option<Value> {
    match place {
        Place::Header(name) => answer.header(name).map(Value::from),
        Place::Pointer(pointer) => at(&answer.json, pointer).cloned(),
    }
}

fn missing(key: &str, pointer: &Pointer) -> CmsError {
    CmsError::Setup(format!("the CMS's answer has nothing usable at \"{}\"\nCorrect `cms.{key}`.", pointer.0))
}

#[async_trait]
impl Cms for Rest {
    async fn check(&self) -> Result<String, CmsError> {
        self.ensure_proven()?;
        if let Some(id) = &self.settings.test_document {
            self.fetch(id).await?;
        }
        Ok("the CMS has been seen to refuse a stale write".into())
    }

    async fn prove(&self) -> Result<String, CmsError> {
        match &self.settings.test_document {
            Some(id) => self.prove_on(id).await,
            None => {
                self.restore_leftover().await?;
                self.check().await
            }
        }
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError> {
        let refused = |why: &str| Err(CmsError::Refused(format!("{why}\nRepair what the page is made from.")));
        let id = match self.find(&segments_of(&page.url)).await?.as_slice() {
            [id] => DocumentId::Single(id.clone()),
            [] => return refused("the CMS has no document with this address"),
            several => {
                let why = format!("{} documents have this address\nNarrow `cms.find.url`.", several.len());
                return Err(CmsError::Refused(why));
            }
        };
        let document = self.document(&id, self.fetch_published(single_name(&id)?).await?);
        if !Shown::of(page).has_words_of(document.text(), document.syntax) {
            return refused(&format!("the address fits the document {id}, but the page does not show its words"));
        }
        // A tag's page may show the whole of a post that is named like the tag.
        if is_listing(&page.url) && !self.settings.find.url.contains("{path}") {
            return refused(&format!("the page may be a listing, which only ends like the document {id}"));
        }
        Ok(id)
    }

    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError> {
        Ok(self.document(id, self.fetch(single_name(id)?).await?))
    }

    async fn write(&self, read: &Document, body: &str, summary: &str) -> Result<String, CmsError> {
        self.ensure_proven()?;
        let id = single_name(&read.id)?;
        let record = self.fetch_published(id).await?;
        if version::plain(&record.version) != read.version {
            return Err(CmsError::Conflict);
        }
        let answered = self.store(id, &record, body, summary).await?;
        // A read spells the version as later reads will. It is this write's only if it has this write's text.
        let now = self.fetch(id).await.ok().filter(|now| now.body == body);
        match now.map(|now| now.version).or(answered) {
            Some(version) => Ok(version::plain(&version)),
            None => Err(CmsError::Unavailable("the CMS did not say what it stored".into())),
        }
    }

    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError> {
        let mut segments = segments_of(address);
        let is_part = segments.last().is_none_or(|last| is_view(last));
        for _ in naming_segments(address) {
            let mut spellings = vec![segments.clone(), segments.iter().map(|part| part.to_lowercase()).collect()];
            spellings.dedup();
            for spelling in spellings {
                if let Some(id) = self.find(&spelling).await?.first() {
                    return Ok(Claim::Owned(format!("the document {id}")));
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
        Ok(Claim::Nobody)
    }
}
