//! Verdicts that depend on DNS, against a resolver of the test's own and servers on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::Redirect;
use axum::routing::get;
use sitemend_config::Config;
use sitemend_crawl::{
    CONTROL_DOMAIN, Crawler, DeadReason, DnsLookup, FetchError, FetchOptions, HostLimiters, LinkSource, LookupError,
    SiteCookies, UnverifiedReason,
};
use sitemend_page::ReferrerPolicy;

use crate::support::host::ScriptedHost;

/// A server that counts its requests. `/out` redirects to the same server by its address.
async fn server() -> (u16, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, asked) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counter = asked.clone();
    let app = axum::Router::new()
        .route("/out", get(async move || Redirect::to(&format!("http://127.0.0.1:{port}/"))))
        .fallback(async move || counter.fetch_add(1, Ordering::SeqCst).to_string());
    tokio::spawn(async { axum::serve(listener, app).await });
    (port, asked)
}

/// Names that start with `inner` are this machine. The site, and the control if `online`, are never connected to.
fn lookup(online: bool) -> DnsLookup {
    Arc::new(move |name| match name {
        _ if name.starts_with("inner") => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
        "site.example" | "www.example.org" => Ok(vec![Ipv4Addr::new(203, 0, 113, 1).into()]),
        CONTROL_DOMAIN if online => Ok(vec![Ipv4Addr::new(203, 0, 113, 2).into()]),
        "flaky.example" => Err(LookupError::Failed),
        _ => Err(LookupError::NoSuchName),
    })
}

async fn verdict(config: &str, online: bool, url: &str) -> Result<u16, FetchError> {
    let config: Arc<Config> = Arc::new(toml::from_str(config).unwrap());
    let crawler = Crawler::open_with_lookup(config, None, HostLimiters::default(), lookup(online)).await.unwrap();
    crawler.fetch(&url.parse().unwrap(), FetchOptions::PAGE).await.result.map(|reply| reply.status)
}

const PUBLIC: &str = "url = 'https://site.example'";

#[tokio::test]
async fn a_public_site_cannot_lead_inside_by_address_or_by_name() {
    let (port, asked) = server().await;
    for host in ["127.0.0.1", "localhost", "0x7f.1", "inner.example"] {
        assert_eq!(
            verdict(PUBLIC, true, &format!("http://{host}:{port}/")).await,
            Err(UnverifiedReason::PrivateAddress.into()),
            "{host}"
        );
    }
    assert_eq!(asked.load(Ordering::SeqCst), 0);
    let inside = format!("http://inner.example:{port}/");
    assert_eq!(verdict(&format!("{PUBLIC}\ncrawl.allow-private = true"), true, &inside).await, Ok(200));
    assert_eq!(verdict("url = 'http://inner-wiki.example'", true, &inside).await, Ok(200));
}

#[tokio::test]
async fn behind_a_private_proxy_neither_a_redirect_nor_a_name_leads_inside() {
    let (port, asked) = server().await;
    let config = format!("{PUBLIC}\ncrawl.proxy = 'inner-proxy.example:{port}'");
    for url in ["http://site.example/out", "http://inner.example/", "http://inner-proxy.example/"] {
        assert_eq!(verdict(&config, true, url).await, Err(UnverifiedReason::PrivateAddress.into()), "{url}");
    }
    assert_eq!(asked.load(Ordering::SeqCst), 0);
    assert_eq!(verdict(&config, true, "http://only-the-proxy-knows.example/").await, Ok(200));
}

#[tokio::test]
async fn a_missing_domain_is_dead_only_while_the_control_resolves() {
    let missing_proxy = format!("{PUBLIC}\ncrawl.proxy = 'missing.example:1'");
    let (dead, offline, flaky, local, proxied) = tokio::join!(
        verdict(PUBLIC, true, "https://lapsed.example/"),
        verdict(PUBLIC, false, "https://lapsed.example/"),
        verdict(PUBLIC, true, "https://flaky.example/"),
        verdict(PUBLIC, true, "https://printer.local/"),
        verdict(&missing_proxy, true, "http://site.example/"),
    );
    assert_eq!(dead, Err(DeadReason::Domain.into()));
    for unsure in [offline, flaky, local, proxied] {
        assert_eq!(unsure, Err(UnverifiedReason::Unresolved.into()));
    }
}

#[tokio::test]
async fn only_a_site_that_is_open_to_all_tells_other_hosts_its_name() {
    for (site, settings, expected) in [
        ("www.example.org", "", Some("http://www.example.org/")),
        ("www.example.org", "crawl.cookies = { preview = '1' }", None),
        ("www.example.org", "crawl.headers = { X-Key = 'sesame' }", None),
        ("www.example.org", "host = [{ name = 'www.example.org', headers = { X-Key = 'sesame' } }]", None),
        ("inner.example.org", "", None),
        ("only-the-proxy-knows.example.org", "", None),
    ] {
        let other = ScriptedHost::start("'/' = 'Here.'");
        let config = format!("url = 'http://{site}/'\ncrawl.allow-private = true\n{settings}");
        let config: Arc<Config> = Arc::new(toml::from_str(&config).unwrap());
        let page = config.url().join("/private/plans").unwrap();
        let source = LinkSource { page, policy: ReferrerPolicy::default(), cookies: SiteCookies::default() };
        let crawler = Crawler::open_with_lookup(config, None, HostLimiters::default(), lookup(true)).await.unwrap();
        let options = FetchOptions { linked_from: Some(&source), ..FetchOptions::PAGE };
        crawler.fetch(&other.url("/").parse().unwrap(), options).await.result.unwrap();
        assert_eq!(other.requests("/")[0].headers.get("referer").map(String::as_str), expected, "{site} {settings}");
    }
}
