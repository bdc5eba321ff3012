//! Ghost, through its Admin API.
//!
//! Ghost refuses a write whose `updated_at` is stale, but counts in whole seconds. So sitemend waits until the last
//! save is two seconds old by the server's clock, compares the text once more, and only then writes. Someone who has
//! the post open meanwhile is told by Ghost, at their next save, that it has changed.
//!
//! | in | text | a link is |
//! | --- | --- | --- |
//! | paragraphs, headings, lists, quotes | repaired, unless it is code or runs across a change of format | changed or removed |
//! | HTML and Markdown cards, captions, callouts, toggles, headers, products | repaired | changed or removed |
//! | buttons, bookmarks, linked images | a button's label and an image's `alt` are repaired | changed, never removed |
//! | the title, the custom excerpt | repaired | |
//! | the navigation | held, with a link to its settings: Ghost's API cannot guard a change to those | the same |
//! | code, embed and email cards; the theme | left alone | left alone |
//!
//! Even with `dead-internal = "unlink"`, a link to a dead address is kept while a post or page of any status, a tag or
//! an author has that slug. It is also kept where Ghost cannot tell: for uploads and other files, previews, and
//! addresses outside Ghost's own folder.

mod places;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_base::wording::shorten;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, cms};
use sitemend_page::Page;
use url::Url;

use self::places::PostField;
use crate::api_client::{ApiClient, ApiResponse, authorization};
use crate::url_shape::{names_a_file, naming_segments};
use crate::{
    AddressClaim, DocumentRole, FoundPlace, PlaceQuery, Store, StoreError, StoreResult, StoredDocument, cannot_tell,
    content_hash, segments_of, single_name,
};

const KINDS: [&str; 2] = ["posts", "pages"];
/// The folders of uploads, of the theme, and of addresses that go by an id.
const RESERVED_FOLDERS: [&str; 7] = ["content", "assets", "p", "r", "email", "members", "ghost"];
/// Ghost's version is the second of the last save, so two saves within one second share it.
const VERSION_SETTLE_TIME: SignedDuration = SignedDuration::from_secs(2);
const KEY_HELP: &str = "Copy the Admin API key from Settings > Integrations > your custom integration.";

pub(crate) struct GhostStore {
    api: ApiClient,
    /// The admin pages' address, which ends in `/ghost/`.
    admin: Url,
    key_id: String,
    signer: Hmac<Sha256>,
}

#[derive(Deserialize)]
struct GhostPost {
    id: String,
    title: String,
    slug: String,
    status: String,
    visibility: String,
    url: Url,
    lexical: Option<String>,
    custom_excerpt: Option<String>,
    published_at: Option<Timestamp>,
    updated_at: String,
}

impl GhostPost {
    fn text(&self, field: PostField) -> &str {
        match field {
            PostField::Lexical => self.lexical.as_deref().unwrap_or_default(),
            PostField::Title => &self.title,
            PostField::Excerpt => self.custom_excerpt.as_deref().unwrap_or_default(),
        }
    }

    fn version(&self, field: PostField) -> String {
        format!("{} {}", self.updated_at, content_hash(self.text(field)))
    }
}

impl GhostStore {
    pub(crate) async fn open(config: &Config, settings: &cms::GhostConfig) -> anyhow::Result<Self> {
        let key = settings.key.read(&config.folder, "cms.key").await?;
        let parts = key.expose().split_once(':').and_then(|(id, secret)| Some((id, hex::decode(secret).ok()?)));
        let cause = "`cms.key` is not an Admin API key, which is two hex numbers with a colon between";
        let (key_id, secret) = parts.ok_or_else(|| UserError::new(cause, KEY_HELP))?;
        let mut admin = settings.api.as_ref().map_or(config.url(), |api| &api.0).clone();
        let folder = format!("{}/", admin.path().trim_end_matches('/'));
        let folder =
            ["/ghost/api/admin/", "/ghost/"].iter().find_map(|end| folder.strip_suffix(end)).unwrap_or(&folder);
        admin.set_path(&format!("{}/ghost/", folder.trim_end_matches('/')));
        admin.set_query(None);
        let signer = Hmac::new_from_slice(&secret)?;
        Ok(Self { api: ApiClient::new(config, "Ghost").await?, admin, key_id: key_id.into(), signer })
    }

    fn token(&self) -> String {
        let now = Timestamp::now().as_second();
        let head = json!({ "alg": "HS256", "typ": "JWT", "kid": self.key_id });
        let claims = json!({ "iat": now, "exp": now + 300, "aud": "/admin/" });
        let signed = [head, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = self.signer.clone().chain_update(&signed).finalize().into_bytes();
        format!("Ghost {signed}.{}", BASE64.encode(signature))
    }

    /// Reads a route, or puts `body` there.
    async fn send(&self, route: &[&str], query: &str, body: Option<&Value>) -> StoreResult<ApiResponse> {
        let mut url = self.admin.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "admin"]).extend(route).push("");
        }
        url.set_query(Some(query));
        let method = if body.is_some() { Method::PUT } else { Method::GET };
        let response = self.api.send(method, url, authorization(&self.token()), body).await?;
        let message = format!("{} {}", response.text_at("/errors/0/message"), response.text_at("/errors/0/context"));
        let message = message.trim();
        Err(match (response.status.as_u16(), response.text_at("/errors/0/code").as_str()) {
            (_, "UPDATE_COLLISION") => StoreError::Conflict,
            (_, "INVALID_JWT") if ["expired", "maxAge", "not active"].iter().any(|word| message.contains(word)) => {
                StoreError::setup("Ghost takes the login for an old one")
                    .help("Set this machine's clock, or the server's.")
            }
            (401 | 403, _) | (_, "INVALID_JWT") if !message.is_empty() => {
                StoreError::setup(format!("Ghost refused the key: {message}")).help(KEY_HELP)
            }
            (422, _) if !message.is_empty() => StoreError::refused(format!("Ghost refused the request: {message}")),
            _ => return Ok(response),
        })
    }

    /// Reads a route. Returns `None` where Ghost itself says that there is no such thing.
    async fn find(&self, route: &[&str]) -> StoreResult<Option<ApiResponse>> {
        let query = if KINDS.contains(&route[0]) { "formats=lexical" } else { "" };
        let response = self.send(route, query, None).await?;
        Ok(Some(response).filter(|response| response.text_at("/errors/0/type") != "NotFoundError"))
    }

    /// Finds what has this slug, among things of this kind. Ghost rejects a malformed slug, which nothing can have.
    async fn by_slug(&self, kind: &str, slug: &str) -> StoreResult<Option<ApiResponse>> {
        let is_slug = !slug.is_empty() && slug.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        // Ghost redirects any address that ends in `/amp/`, those of its API too.
        if is_slug && slug != "amp" { self.find(&[kind, "slug", slug]).await } else { Ok(None) }
    }

    /// Returns the post, and how long its version has yet to settle by the server's own clock.
    async fn fetch(&self, id: &DocumentId) -> StoreResult<(GhostPost, Duration)> {
        let (kind, key, _) = parse_id(id)?;
        let response =
            self.find(&[kind, key]).await?.ok_or_else(|| StoreError::refused("the post no longer exists"))?;
        let post: GhostPost = response.parse_at(&format!("/{kind}/0"))?;
        let now =
            response.header("date").and_then(|date| Timestamp::try_from(httpdate::parse_http_date(date).ok()?).ok());
        let saved = post.updated_at.parse::<Timestamp>().map_err(|_| response.to_error())?;
        let age = now.unwrap_or_else(Timestamp::now).duration_since(saved);
        Ok((post, (VERSION_SETTLE_TIME - age).clamp(SignedDuration::ZERO, VERSION_SETTLE_TIME).unsigned_abs()))
    }

    fn edit_url(&self, kind: &str, post: &GhostPost) -> String {
        format!("{}#/editor/{}/{}", self.admin, kind.trim_end_matches('s'), post.id)
    }

    fn document_of(&self, kind: &str, post: &GhostPost, field: PostField) -> StoredDocument {
        let date = post.published_at.map(|date| date.to_string()).unwrap_or_default();
        let kept = [
            ("title", &post.title),
            ("slug", &post.slug),
            ("status", &post.status),
            ("visibility", &post.visibility),
            ("date", &date),
        ];
        let kept = kept.into_iter().filter(|(name, _)| *name != field.key());
        let name = |part| format!("the {part} of \"{}\"", shorten(&post.title, 60));
        StoredDocument {
            id: DocumentId::Single(field.id_in(kind, &post.id)),
            version: post.version(field),
            body: DocumentBody::Text(post.text(field).into()),
            syntax: field.syntax(),
            role: field
                .part()
                .map_or(DocumentRole::Body, |part| DocumentRole::Place { name: name(part), is_shared: true }),
            untouchable: BTreeMap::from_iter(kept.map(|(name, value)| (name.to_string(), value.clone()))),
            edit_at: self.edit_url(kind, post),
            published: post.published_at,
            origin: None,
        }
    }

    fn ensure_editable(&self, kind: &str, post: &GhostPost) -> StoreResult<()> {
        let refusal = if post.status != "published" {
            StoreError::refused(format!("the post is not published (its status is {})", post.status))
        } else if post.lexical.is_none() {
            StoreError::refused("the post is in Ghost's old format, which a write would convert")
                .help("Save it once in the editor.")
        } else {
            return Ok(());
        };
        Err(refusal.help(format!("The post is at {}", self.edit_url(kind, post))))
    }
}

/// Splits an id, which is `posts/ID` or `pages/ID`, perhaps with `/title` or `/excerpt` after it.
fn parse_id(id: &DocumentId) -> StoreResult<(&str, &str, PostField)> {
    let mut parts = single_name(id)?.splitn(3, '/');
    let (kind, key, part) = (parts.next().filter(|kind| KINDS.contains(kind)), parts.next(), parts.next());
    let field = PostField::ALL.into_iter().find(|field| field.part() == part);
    let parsed = kind.zip(key).zip(field).map(|((kind, key), field)| (kind, key, field));
    parsed.ok_or_else(|| StoreError::refused(format!("{id} is not a Ghost document")))
}

#[async_trait]
impl Store for GhostStore {
    async fn check(&self) -> StoreResult<String> {
        let posts = self.send(&["posts"], "limit=1&fields=id", None).await?;
        let total = sitemend_base::wording::count(posts.parse_at("/meta/pagination/total")?, "post");
        Ok(format!("the key works, and sees {total}; Ghost refuses stale writes by itself"))
    }

    async fn locate(&self, page: &Page) -> StoreResult<DocumentId> {
        let path = segments_of(&page.url);
        // A route may put the slug before a date or an id.
        for slug in path.iter().rev().take(2) {
            for kind in KINDS {
                let Some(response) = self.by_slug(kind, slug).await? else { continue };
                let post: GhostPost = response.parse_at(&format!("/{kind}/0"))?;
                if segments_of(&post.url) == path {
                    self.ensure_editable(kind, &post)?;
                    return Ok(DocumentId::Single(format!("{kind}/{}", post.id)));
                }
            }
        }
        Err(StoreError::refused("no published post or page has this address")
            .help("Repair the posts that it lists, or the theme."))
    }

    async fn read(&self, id: &DocumentId) -> StoreResult<StoredDocument> {
        let (kind, _, field) = parse_id(id)?;
        Ok(self.document_of(kind, &self.fetch(id).await?.0, field))
    }

    async fn shared_places(&self, query: &PlaceQuery) -> StoreResult<Vec<FoundPlace>> {
        let mut found = self.navigation_with(query).await?;
        if !query.is_address {
            found.extend(self.titles_and_excerpts_with(query).await?);
        }
        Ok(found)
    }

    async fn write(&self, read: &StoredDocument, body: &str, _: &str) -> StoreResult<String> {
        let (kind, key, field) = parse_id(&read.id)?;
        for _ in 0..3 {
            let (post, unsettled) = self.fetch(&read.id).await?;
            if post.version(field) != read.version {
                return Err(StoreError::Conflict);
            }
            self.ensure_editable(kind, &post)?;
            if unsettled.is_zero() {
                let change = json!({ kind: [{ field.key(): body, "updated_at": post.updated_at }] });
                let saved = self.send(&[kind, key], "formats=lexical&save_revision=true", Some(&change)).await?;
                return Ok(saved.parse_at::<GhostPost>(&format!("/{kind}/0"))?.version(field));
            }
            tokio::time::sleep(unsettled).await;
        }
        Err(StoreError::busy("the post's last save is dated in the future").help("Check the server's clock."))
    }

    async fn claim_on(&self, address: &Url) -> StoreResult<AddressClaim> {
        for segment in naming_segments(address) {
            let slug = segment.trim_end_matches(".html").to_lowercase();
            for kind in ["posts", "pages", "tags", "users"] {
                if let Some(response) = self.by_slug(kind, &slug).await? {
                    response.parse_at::<Value>("")?;
                    let field = |name: &str| response.text_at(&format!("/{kind}/0/{name}"));
                    let what = format!("{} {}", field("status"), kind.trim_end_matches('s'));
                    let name = field("title") + &field("name");
                    return Ok(AddressClaim::Owned(format!("the {} \"{name}\"", what.trim())));
                }
            }
        }
        let home: Url = self.send(&["site"], "", None).await?.parse_at("/site/url")?;
        let (home, segments) = (segments_of(&home), segments_of(address));
        // A route may name a post by its id.
        let ends_in_id = segments.last().is_some_and(|last| last.len() == 24 && hex::decode(last).is_ok());
        let Some(within) = segments.strip_prefix(home.as_slice()) else {
            return cannot_tell("it lies outside the folder that Ghost serves");
        };
        let is_reserved = within.first().is_none_or(|first| RESERVED_FOLDERS.contains(&first.as_str()));
        if names_a_file(address) || ends_in_id || is_reserved {
            return cannot_tell("Ghost keeps no list of its files, previews and other addresses without a slug");
        }
        Ok(AddressClaim::Nobody)
    }
}
