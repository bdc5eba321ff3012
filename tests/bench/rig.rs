//! What the benchmark measures sitemend against, and the generated sites. `tests/bench/run` calls it.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;
use chromiumoxide::{Browser, BrowserConfig};
use clap::Parser;
use futures::{StreamExt, TryStreamExt};
use lol_html::{HtmlRewriter, Settings, doc_text, element};

/// As in sitemend, so that the floor pays the same for memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LINKS: u64 = 50;
const NETWORK_WAIT: Duration = Duration::from_secs(1);

#[derive(Parser)]
enum Job {
    /// Fetches each listed page, and makes one bare pass over its links and text
    Floor { list: PathBuf },
    /// Loads each listed page in one Chrome tab
    OneTab { list: PathBuf },
    /// Serves `/plain/`, `/footer/` and `/waiting/`, three sites of so many pages, and prints its origin
    Serve { pages: u64 },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Job::parse() {
        Job::Floor { list } => floor(&std::fs::read_to_string(list)?).await,
        Job::OneTab { list } => one_tab(&std::fs::read_to_string(list)?).await,
        Job::Serve { pages } => serve(pages).await,
    }
}

async fn floor(list: &str) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let read = |url: &str| {
        let request = client.get(url);
        tokio::spawn(async move { pass_over(&request.send().await?.error_for_status()?.bytes().await?) })
    };
    let mut pages = futures::stream::iter(list.lines()).map(read).buffer_unordered(16);
    let (mut links, mut text) = (0, 0);
    while let Some(page) = pages.try_next().await? {
        let page = page?;
        (links, text) = (links + page.0, text + page.1);
    }
    println!("{links} links, {text} bytes of text");
    Ok(())
}

fn pass_over(html: &[u8]) -> Result<(usize, usize)> {
    let (mut links, mut text) = (0, 0);
    let settings = Settings::new()
        .with_strict(false)
        .append_element_content_handler(element!("[href], [src]", |element| {
            links += usize::from(element.get_attribute("href").or_else(|| element.get_attribute("src")).is_some());
            Ok(())
        }))
        .append_document_content_handler(doc_text!(|chunk| {
            text += chunk.as_str().len();
            Ok(())
        }));
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    rewriter.write(html)?;
    rewriter.end()?;
    Ok((links, text))
}

async fn one_tab(list: &str) -> Result<()> {
    let profile = tempfile::tempdir()?;
    let config = BrowserConfig::builder()
        .user_data_dir(profile.path())
        .arg("no-proxy-server")
        .arg("host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    // SAFETY: a plain system call. Chrome refuses to run as root with its sandbox.
    let config = if unsafe { libc::geteuid() } == 0 { config.no_sandbox() } else { config };
    let (mut browser, handler) = Browser::launch(config.build().map_err(Error::msg)?).await?;
    tokio::spawn(handler.for_each(|_| async {}));
    let tab = browser.new_page("about:blank").await?;
    let mut filled = 0;
    for url in list.lines() {
        filled += usize::from(tab.goto(url).await?.content().await?.contains("Filled in"));
    }
    browser.close().await?;
    browser.wait().await?;
    println!("{filled}");
    Ok(())
}

async fn serve(pages: u64) -> Result<()> {
    let script = || async {
        tokio::time::sleep(NETWORK_WAIT).await;
        ([(CONTENT_TYPE, "text/javascript")], "document.querySelector('output').append('Filled', ' in')")
    };
    let routes = ["plain", "footer", "waiting"].into_iter().fold(axum::Router::new(), |routes, site| {
        let page = move |number: Path<String>| async move {
            let number = number.parse().ok().filter(|number| (1..pages).contains(number));
            number.map(|number| Html(generated(site, number, pages))).ok_or(StatusCode::NOT_FOUND)
        };
        let start = move || async move { Html(generated(site, 0, pages)) };
        routes.route(&format!("/{site}/"), get(start)).route(&format!("/{site}/{{number}}"), get(page))
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.route("/script/{number}", get(script))).await?)
}

/// Two links make a tree, so that every page is reached. The rest go anywhere, which is the worst case for memory:
/// half of them lead to a page that has not been read yet.
fn generated(site: &str, number: u64, pages: u64) -> String {
    let mut html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><title>Field report {number}</title><main>\
         <h1 id=top>Field report {number}</h1><p>Some ordinary sentences on lenses, tripods and the weather.</p><ul>"
    );
    let mut random = fastrand::Rng::with_seed(number);
    for link in 1..=LINKS {
        let target = if link <= 2 { (2 * number + link).min(pages - 1) } else { random.u64(1..pages) };
        let _ = writeln!(html, "<li><a href=\"/{site}/{target}\">Field report {target}</a>");
    }
    // Pages differ in length, so a footer's link is on another line of each.
    html.push_str(&"\n".repeat(random.usize(..500)));
    html.push_str("</ul></main>");
    match site {
        "footer" => html + "<footer><a href=\"/imprint\">Imprint</a></footer>",
        "waiting" => html + &format!("<output></output><script src=\"/script/{number}\"></script>"),
        _ => html,
    }
}
