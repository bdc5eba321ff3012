//! A Markdown site that is served from its sources at each request, and whose answers a test can replace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};

use super::command::Project;

type RequestHook = Box<dyn FnMut(&str) + Send>;

#[derive(Default)]
pub(crate) struct BlogState {
    content: Option<PathBuf>,
    /// The status and text that replace a path's page. For a redirect, the text is its target.
    answers: BTreeMap<String, (u16, String)>,
    /// The theme adds this HTML to every post.
    pub footer: String,
    /// Every address shows a maintenance page while this file exists.
    pub maintenance_from: Option<PathBuf>,
    /// This hook is called with each request's path before it is answered.
    pub on_request: Option<RequestHook>,
    pub requests: Vec<String>,
}

pub(crate) struct BlogServer {
    pub origin: String,
    served: Arc<Mutex<BlogState>>,
    _runtime: tokio::runtime::Runtime,
}

impl BlogServer {
    /// Starts another host, where every path is dead until it is given an answer.
    pub(crate) fn other_host() -> Self {
        Self::start("127.0.0.2", None)
    }

    fn start(host: &str, content: Option<PathBuf>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((host, 0))).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let served = Arc::new(Mutex::new(BlogState { content, ..BlogState::default() }));
        runtime.spawn(
            axum::serve(listener, axum::Router::new().fallback(respond).with_state(served.clone())).into_future(),
        );
        Self { origin, served, _runtime: runtime }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, BlogState> {
        self.served.lock().unwrap()
    }

    pub(crate) fn answer(&self, path: &str, status: u16, text: &str) {
        self.state().answers.insert(path.into(), (status, text.into()));
    }

    pub(crate) fn forget(&self, path: &str) {
        self.state().answers.remove(path);
    }
}

async fn respond(State(served): State<Arc<Mutex<BlogState>>>, uri: Uri) -> Response {
    let served = &mut *served.lock().unwrap();
    served.requests.push(uri.to_string());
    served.on_request.iter_mut().for_each(|hook| hook(uri.path()));
    let page = |body: &str, footer: &str| {
        Html(format!(
            "<!doctype html><meta charset=utf-8><title>Blog</title><main>{body}</main><footer>{footer}</footer>"
        ))
    };
    if served.maintenance_from.as_ref().is_some_and(|file| file.exists()) {
        return page("<h1>Down for maintenance</h1><p>We will be back soon.", "").into_response();
    }
    if let Some((status, text)) = served.answers.get(uri.path()) {
        let status = StatusCode::from_u16(*status).unwrap();
        return match text.chars().next() {
            _ if status.is_redirection() => (status, [("location", text.clone())]).into_response(),
            Some('{' | '[') => (status, [("content-type", "application/json")], text.clone()).into_response(),
            _ if uri.path().ends_with(".xml") => {
                (status, [("content-type", "application/xml")], text.clone()).into_response()
            }
            _ if uri.path().ends_with(".png") && status.is_success() => {
                (status, [("content-type", "image/png")], text.clone()).into_response()
            }
            _ => (status, page(text, "")).into_response(),
        };
    }
    let Some(content) = &served.content else { return StatusCode::NOT_FOUND.into_response() };
    let source = |name: &str| {
        std::fs::read_to_string(content.join(format!("{name}.md"))).ok().filter(|text| !text.contains("draft: true"))
    };
    if uri.path() == "/" {
        let names: BTreeSet<String> = std::fs::read_dir(content)
            .unwrap()
            .filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".md")?.to_owned()))
            .collect();
        let links: String = names
            .iter()
            .filter(|name| source(name).is_some())
            .map(|name| format!("<li><a href=\"/{name}/\">{name}</a>"))
            .collect();
        return page(&format!("<h1>All the posts of this blog</h1><ul>{links}</ul>"), "").into_response();
    }
    let Some(markdown) = source(uri.path().trim_matches('/')) else { return StatusCode::NOT_FOUND.into_response() };
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, pulldown_cmark::Parser::new(markdown.trim_start_matches('\u{feff}')));
    page(&body, &served.footer).into_response()
}

/// The post `a` is the file `content/a.md` and the page `/a/`. The front page lists the posts and has no source.
pub(crate) struct Blog {
    pub server: BlogServer,
    project: Project,
}

impl Deref for Blog {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Blog {
    /// Returns a blog in `heal` mode, with the one sound post `about`.
    pub(crate) fn new() -> Self {
        let project = Project::new();
        let blog = Self { server: BlogServer::start("127.0.0.1", Some(project.path("content"))), project };
        blog.post("about", "# About\n\nThis blog is written to be broken.\n").configure("heal", "");
        blog
    }

    /// `settings` follow the keys of `[cms]`. A dead link to the blog may be removed, which gives tests a quick repair.
    pub(crate) fn configure(&self, mode: &str, settings: &str) -> &Self {
        self.write("unlinking.toml", "heal.dead-internal = 'unlink'");
        self.configure_after("extends = 'unlinking.toml'", mode, settings)
    }

    /// Configures `heal` mode, in which dead links to the blog are kept, as they are by default.
    pub(crate) fn configure_as_default(&self, settings: &str) -> &Self {
        self.configure_after("", "heal", settings)
    }

    fn configure_after(&self, first_line: &str, mode: &str, settings: &str) -> &Self {
        let origin = &self.server.origin;
        let start = format!(
            "{first_line}\nurl = '{origin}'\nmode = '{mode}'\nrender.mode = 'never'\n[cms]\nkind = 'files'\nroot = 'content'\n"
        );
        self.write("sitemend.toml", start + settings);
        self
    }

    /// Writes a post, in which `{site}` stands for the blog's origin.
    pub(crate) fn post(&self, name: &str, markdown: &str) -> &Self {
        self.write(&format!("content/{name}.md"), markdown.replace("{site}", &self.server.origin));
        self
    }

    /// Reads a post, with `{site}` in place of the blog's origin.
    pub(crate) fn source(&self, name: &str) -> String {
        self.read(&format!("content/{name}.md")).replace(&self.server.origin, "{site}")
    }
}
