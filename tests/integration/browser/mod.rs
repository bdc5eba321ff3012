//! Real Chrome, on sites that exist only behind [`BrowserNetwork`].

mod crash_recovery;
mod link_extraction;
mod network_isolation;
mod waiting_for_content;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use sitemend_base::locked;
use sitemend_base::settings::values::Period;
use sitemend_browser::{
    Browser, BrowserNetwork, BrowserRequest, BrowserResponse, RenderError, RenderedPage, RequestFailure,
};
use sitemend_config::render::RenderConfig;

const SITE: &str = "https://site.test";

/// Answers by path. `?delay=MS`, `?status=N`, `?location=PATH` and `?set-cookie=TEXT` shape the answer.
struct FakeNetwork {
    bodies: HashMap<&'static str, String>,
    asked: Mutex<Vec<BrowserRequest>>,
}

#[async_trait]
impl BrowserNetwork for FakeNetwork {
    async fn fetch(&self, request: BrowserRequest) -> Result<BrowserResponse, RequestFailure> {
        locked(&self.asked).push(request.clone());
        let path = request.url.path();
        let body = self.bodies.get(path).ok_or_else(|| RequestFailure("not allowed".into()))?;
        let content_type = mime_guess::from_path(path).first_raw().unwrap_or("text/html");
        let mut response =
            BrowserResponse { status: StatusCode::OK, headers: HeaderMap::new(), body: body.clone().into() };
        response.headers.insert("content-type", format!("{content_type}; charset=utf-8").parse().unwrap());
        for (name, value) in request.url.query_pairs() {
            match &*name {
                "delay" => tokio::time::sleep(Duration::from_millis(value.parse().unwrap())).await,
                "status" => response.status = value.parse().unwrap(),
                "location" => drop(response.headers.insert("location", value.parse().unwrap())),
                "set-cookie" => drop(response.headers.insert("set-cookie", value.parse().unwrap())),
                _ => {}
            }
        }
        Ok(response)
    }
}

struct TestBrowser {
    browser: Browser,
    pages: Arc<FakeNetwork>,
}

impl TestBrowser {
    fn new(pages: &[(&'static str, &str)]) -> Self {
        Self::with(RenderConfig { timeout: Period::seconds(90), ..RenderConfig::default() }, pages)
    }

    fn with(settings: RenderConfig, pages: &[(&'static str, &str)]) -> Self {
        let bodies = pages.iter().map(|(path, body)| (*path, body.to_string())).collect();
        let pages = Arc::new(FakeNetwork { bodies, asked: Mutex::default() });
        Self { browser: Browser::new(&settings, pages.clone()), pages }
    }

    async fn try_render(&self, path: &str) -> Result<RenderedPage, RenderError> {
        self.browser.render(&format!("{SITE}{path}").parse().unwrap(), None).await
    }

    async fn render(&self, path: &str) -> RenderedPage {
        self.try_render(path).await.unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The text that a reader would see.
    async fn text(&self, path: &str) -> String {
        sitemend_page::Page::sample(&self.render(path).await.html).body().text()
    }

    /// Each as "METHOD address", sorted, with the site's origin left out.
    fn asked(&self) -> Vec<String> {
        let line = |request: &BrowserRequest| format!("{} {}", request.method, request.url).replace(SITE, "");
        let mut lines: Vec<String> = locked(&self.pages.asked).iter().map(line).collect();
        lines.sort();
        lines
    }
}
