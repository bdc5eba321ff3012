//! Any CMS with a JSON API, as the config describes it. It writes only once `doctor` has seen a stale write refused.

mod template;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use url::Url;

use self::template::text_of;
use super::api::{Answer, Api, basic_login, secret_header};
use super::{Claim, Cms, CmsError, Document, DocumentId, segments_of, version_of};
use crate::config::Config;
use crate::config::cms::{self, Codec, Marker, Place, Pointer, RestSyntax};
use crate::page::{Page, Syntax};

const PROOF_FORMAT: u64 = 1;

pub struct Rest {
    api: Api,
    login: HeaderMap,
    settings: cms::Rest,
    /// Where `doctor` notes the settings that it has proved.
    proof: PathBuf,
}

/// A document as the API gave it.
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
        let proof = config.state_folder().join("rest-proof.json");
        Ok(Self { api: Api::new(config, "the CMS").await?, login, settings: settings.clone(), proof })
    }

    /// The ids of the documents, of any status, that have this address.
    async fn find(&self, address: &Url) -> Result<Vec<String>, CmsError> {
        let (find, segments) = (&self.settings.find, segments_of(address));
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
        let edit_at = self.settings.edit_url.as_ref().and_then(|url| template::url(url, &[("id", json!(id.0))]).ok());
        let edit_at = edit_at.map_or_else(|| format!("the document {}", id.0), String::from);
        Document {
            id: id.clone(),
            version: text_of(&record.version),
            body: record.body,
            syntax,
            untouchable,
            edit_at,
            published: None,
        }
    }

    /// A proof holds only for the settings that it was made with.
    fn proof_of_settings(&self) -> Value {
        let settings = format!("{:?}", (&self.settings.read, &self.settings.write));
        json!({ "format": PROOF_FORMAT, "settings": version_of(settings.as_bytes()) })
    }

    fn ensure_proven(&self) -> Result<(), CmsError> {
        let noted: Value =
            std::fs::read(&self.proof).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Err(CmsError::Setup(match noted["format"].as_u64() {
            _ if noted == self.proof_of_settings() => return Ok(()),
            Some(format) if format > PROOF_FORMAT => {
                format!("{} is from a newer sitemend\nUpdate this one.", self.proof.display())
            }
            _ => "it is not yet proved that this CMS, with these settings, refuses a stale write\n\
                  Set `test-document` in [cms], and run `sitemend doctor`."
                .into(),
        }))
    }

    /// Changes the text, so that the first version is really stale, and then puts it back under that version.
    async fn try_guard(&self, id: &str) -> Result<(), CmsError> {
        const SUMMARY: &str = "sitemend doctor: test of the version guard";
        let failed = |why: String| Err(CmsError::Setup(why));
        let first = self.fetch_published(id).await?;
        let marked = format!("{}\n<!-- sitemend -->", first.body);
        self.store(id, &first, &marked, SUMMARY).await.map_err(|error| match error {
            CmsError::Conflict => CmsError::Setup(
                "the CMS refused a write with the current version\nCheck how [cms.write] sends {version}.".into(),
            ),
            other => other,
        })?;
        let second = self.fetch(id).await?;
        let stale = self.store(id, &first, &first.body, SUMMARY).await;
        let third = self.fetch(id).await?;
        if third.body != first.body && third.body == second.body {
            self.store(id, &third, &first.body, SUMMARY).await?;
        }
        let id = DocumentId(id.into());
        let (before, after) = (self.document(&id, first), self.read(&id).await?);
        match stale {
            _ if after.body != before.body => failed(format!("the text of {} did not come back as it was\nLook at it; the CMS alters what it saves.", id.0)),
            _ if after.untouchable != before.untouchable => {
                failed(format!("a write changed other values of {}: {:?} became {:?}\nCorrect [cms.write].", id.0, before.untouchable, after.untouchable))
            }
            _ if second.body != marked => failed("the CMS did not store the text that was sent\nCheck `json` in [cms.write].".into()),
            Err(CmsError::Conflict) if third.body == marked => Ok(()),
            _ if third.body != marked => failed("the CMS accepted a stale write, so a repair could overwrite an edit\nCheck how [cms.write] sends {version}.".into()),
            Ok(_) => failed("the CMS ignored a stale write, but reported success\nDescribe its answer in `cms.write.conflict`.".into()),
            Err(error) => failed(format!("the CMS refused a stale write in a way that `cms.write.conflict` does not describe: {error}")),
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
        let Some(id) = &self.settings.test_document else { return self.check().await };
        let outcome = self.try_guard(id).await;
        if matches!(outcome, Err(CmsError::Setup(_))) {
            let _ = std::fs::remove_file(&self.proof);
        }
        outcome?;
        let folder = self.proof.parent().unwrap_or(&self.proof);
        let noted = std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&self.proof, self.proof_of_settings().to_string()));
        noted.map_err(|error| CmsError::Setup(format!("cannot write {}: {error}", self.proof.display())))?;
        Ok(format!("the CMS refused a stale write to {id}, whose text is as it was"))
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, CmsError> {
        match self.find(&page.url).await?.as_slice() {
            [id] => self.fetch_published(id).await.map(|_| DocumentId(id.clone())),
            [] => Err(CmsError::Refused(
                "the CMS has no document with this address\nRepair what the page is made from.".into(),
            )),
            several => {
                Err(CmsError::Refused(format!("{} documents have this address\nNarrow `cms.find.url`.", several.len())))
            }
        }
    }

    async fn read(&self, id: &DocumentId) -> Result<Document, CmsError> {
        Ok(self.document(id, self.fetch(&id.0).await?))
    }

    async fn write(&self, read: &Document, body: &str, summary: &str) -> Result<String, CmsError> {
        self.ensure_proven()?;
        let record = self.fetch_published(&read.id.0).await?;
        if text_of(&record.version) != read.version {
            return Err(CmsError::Conflict);
        }
        if let Some(version) = self.store(&read.id.0, &record, body, summary).await? {
            return Ok(text_of(&version));
        }
        // The answer named no version. A later one is this write's only if it has this write's text.
        let now = self.fetch(&read.id.0).await.ok().filter(|now| now.body == body);
        now.map(|now| text_of(&now.version))
            .ok_or_else(|| CmsError::Unavailable("the CMS did not say what it stored".into()))
    }

    async fn claim_on(&self, address: &Url) -> Result<Claim, CmsError> {
        Ok(self.find(address).await?.first().map_or(Claim::Nobody, |id| Claim::Owned(format!("the document {id}"))))
    }
}
