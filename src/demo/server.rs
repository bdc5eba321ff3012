//! Serves a folder of Markdown as a site, from the files as they are at each request.

use std::io;
use std::path::PathBuf;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::Html;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// The one page of which the site says that it is gone for good.
const TAKEN_DOWN: &str = "events/spring";

pub(super) struct DemoServer {
    pub origin: String,
    task: JoinHandle<io::Result<()>>,
}

impl DemoServer {
    pub(super) async fn start(content: PathBuf) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let app = Router::new().fallback(page).with_state(content);
        Ok(Self { origin, task: tokio::spawn(axum::serve(listener, app).into_future()) })
    }
}

impl Drop for DemoServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn page(State(content): State<PathBuf>, uri: Uri) -> Result<Html<String>, StatusCode> {
    let name = uri.path().trim_matches('/');
    if name == TAKEN_DOWN {
        return Err(StatusCode::GONE);
    }
    // With no dot in it, a name cannot leave the folder.
    if name.contains('.') {
        return Err(StatusCode::NOT_FOUND);
    }
    let file = content.join(if name.is_empty() { "index" } else { name }).with_extension("md");
    let markdown = tokio::fs::read_to_string(file).await.map_err(|_| StatusCode::NOT_FOUND)?;
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, pulldown_cmark::Parser::new(&markdown));
    Ok(Html(format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Slow Shutter</title>\n\
         <nav><a href=\"/\">Slow Shutter</a></nav>\n<main>\n{body}</main>\n"
    )))
}
