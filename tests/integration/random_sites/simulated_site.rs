//! A site in memory: its store, the generator that serves it, another host, and a clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use jiff::Timestamp;
use sitemend_audit::clock::Clock;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::fingerprint::digest;
use sitemend_base::locked;
use sitemend_page::{Page, Syntax};
use sitemend_stores::{AddressClaim, Store, StoreError, StoredDocument};
use tokio::net::TcpListener;
use url::Url;

pub(super) const BASE: &str = "/docs/";

#[derive(Clone)]
pub(super) struct SimulatedPost {
    pub slug: String,
    pub markdown: String,
    pub is_draft: bool,
    /// The slugs that the store remembers it by.
    pub old_slugs: Vec<String>,
}

/// The ways of a generator that sitemend has never met.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SimulatedGenerator {
    /// It puts the base path before each link that starts with a slash.
    pub adds_base: bool,
    /// A post's address ends in a hash of its first heading.
    pub address_from_title: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SimulatedOutage {
    Status(u16),
    MaintenancePage,
    MaintenanceRedirect,
}

#[derive(Default)]
pub(super) struct SimulatedContent {
    pub generator: SimulatedGenerator,
    pub posts: BTreeMap<String, SimulatedPost>,
    /// The paths that answer 410.
    pub gone: BTreeSet<String>,
    /// The living paths of the other host.
    pub elsewhere: BTreeSet<String>,
    /// What readers get in place of the store's posts.
    pub cache: Option<BTreeMap<String, SimulatedPost>>,
    /// It begins after so many more requests.
    pub outage: Option<(usize, SimulatedOutage)>,
    pub now: Timestamp,
}

impl SimulatedContent {
    pub(super) fn path_of(&self, post: &SimulatedPost) -> String {
        let title = post.markdown.lines().next().unwrap_or_default();
        let ending =
            if self.generator.address_from_title { format!("-{}", &digest(title)[..4]) } else { String::new() };
        format!("{BASE}{}{ending}/", post.slug)
    }

    /// The id of the published post at this path.
    pub(super) fn post_at(&self, path: &str) -> Option<&String> {
        self.posts.iter().find(|(_, post)| !post.is_draft && self.path_of(post) == path).map(|(id, _)| id)
    }

    pub(super) fn heading_id(text: &str) -> String {
        format!("part-{}", &digest(text)[..6])
    }

    pub(super) fn render(&self, post: &SimulatedPost) -> String {
        let mut markdown = String::new();
        for line in post.markdown.lines() {
            markdown += &match line.strip_prefix("## ") {
                Some(text) => format!("<h2 id='{}'>{text}</h2>\n", Self::heading_id(text)),
                None if self.generator.adds_base => line.replace("](/", &format!("]({BASE}")) + "\n",
                None => format!("{line}\n"),
            };
        }
        let mut body = String::new();
        pulldown_cmark::html::push_html(&mut body, pulldown_cmark::Parser::new(&markdown));
        page(&post.slug, &body)
    }

    fn respond(&mut self, path: &str) -> Response {
        let maintenance = Html(page("Maintenance", "<h1>Down for maintenance</h1><p>We will be back soon.</p>"));
        match &mut self.outage {
            Some((0, SimulatedOutage::Status(status))) => {
                return StatusCode::from_u16(*status).unwrap().into_response();
            }
            Some((0, SimulatedOutage::MaintenanceRedirect)) if path != "/soon" => {
                return Redirect::temporary("/soon").into_response();
            }
            Some((0, _)) => return maintenance.into_response(),
            Some((left, _)) => *left -= 1,
            None => {}
        }
        let mut posts = self.cache.as_ref().unwrap_or(&self.posts).values().filter(|post| !post.is_draft);
        if path == BASE {
            let list: String =
                posts.map(|post| format!("<li><a href='{}'>{}</a>", self.path_of(post), post.slug)).collect();
            return Html(page("Notes", &format!("<h1>All the notes from our walks</h1><ul>{list}</ul>")))
                .into_response();
        }
        match posts.find(|post| self.path_of(post) == path) {
            Some(post) => Html(self.render(post)).into_response(),
            None if self.gone.contains(path) => StatusCode::GONE.into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    }
}

fn page(title: &str, body: &str) -> String {
    format!("<!doctype html><meta charset=utf-8><title>{title}</title><main>{body}</main>")
}

pub(super) struct SimulatedSite {
    pub site: Url,
    pub other_host: Url,
    contents: Mutex<SimulatedContent>,
}

impl SimulatedSite {
    /// Its servers end with the test's runtime.
    pub(super) async fn start() -> Arc<Self> {
        let (own, other) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url =
            |listener: &TcpListener, path| format!("http://{}{path}", listener.local_addr().unwrap()).parse().unwrap();
        let world = Arc::new(Self { site: url(&own, BASE), other_host: url(&other, "/"), contents: Mutex::default() });
        let site = async |State(world): State<Arc<Self>>, uri: Uri| world.contents().respond(uri.path());
        let elsewhere =
            async |State(world): State<Arc<Self>>, uri: Uri| match world.contents().elsewhere.get(uri.path()) {
                Some(path) => Html(page(path, "<p>A page of someone else's.</p>")).into_response(),
                None => StatusCode::NOT_FOUND.into_response(),
            };
        tokio::spawn(axum::serve(own, axum::Router::new().fallback(site).with_state(world.clone())).into_future());
        tokio::spawn(
            axum::serve(other, axum::Router::new().fallback(elsewhere).with_state(world.clone())).into_future(),
        );
        world
    }

    pub(super) fn contents(&self) -> MutexGuard<'_, SimulatedContent> {
        locked(&self.contents)
    }
}

#[async_trait]
impl Clock for SimulatedSite {
    fn now(&self) -> Timestamp {
        self.contents().now
    }

    async fn sleep(&self, time: std::time::Duration) {
        self.contents().now += time;
    }
}

#[async_trait]
impl Store for SimulatedSite {
    async fn check(&self) -> Result<String, StoreError> {
        Ok("in memory".into())
    }

    async fn locate(&self, page: &Page) -> Result<DocumentId, StoreError> {
        let id = self.contents().post_at(page.url.path()).cloned();
        id.map(DocumentId::Single).ok_or_else(|| StoreError::refused("no post has this address"))
    }

    async fn read(&self, id: &DocumentId) -> Result<StoredDocument, StoreError> {
        let body = self.contents().posts.get(&id.to_string()).map(|post| post.markdown.clone());
        let body = body.ok_or_else(|| StoreError::refused("the post is deleted"))?;
        let (version, untouchable) = (digest(&body), BTreeMap::new());
        Ok(StoredDocument {
            id: id.clone(),
            version,
            body: DocumentBody::Text(body),
            syntax: Syntax::Markdown,
            role: sitemend_stores::DocumentRole::Body,
            untouchable,
            edit_at: id.to_string(),
            published: None,
            origin: None,
        })
    }

    async fn write(&self, read: &StoredDocument, body: &str, _: &str) -> Result<String, StoreError> {
        let mut contents = self.contents();
        let post = contents.posts.get_mut(&read.id.to_string()).filter(|post| digest(&post.markdown) == read.version);
        post.ok_or(StoreError::Conflict)?.markdown = body.into();
        Ok(digest(body))
    }

    async fn claim_on(&self, address: &Url) -> Result<AddressClaim, StoreError> {
        let contents = self.contents();
        for post in contents.posts.values() {
            let had = |slug: &String| {
                contents.path_of(&SimulatedPost { slug: slug.clone(), ..post.clone() }) == address.path()
            };
            if had(&post.slug) {
                return Ok(AddressClaim::Owned("a draft".into()));
            }
            if post.old_slugs.iter().any(had) {
                return Ok(AddressClaim::Moved(self.site.join(&contents.path_of(post)).unwrap()));
            }
        }
        Ok(AddressClaim::Nobody)
    }
}
