//! The listening socket, and the limits on each connection.

use std::io::{IsTerminal, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::SecretString;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::ApiState;
use super::token::ApiToken;
use crate::site_registry::SiteRegistry;

const DEFAULT_PORT: u16 = 7878;
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The time allowed for a request's head, and so also for an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);

/// Where to listen, and for whom.
pub struct ListenConfig {
    /// `HOST:PORT`, an IP address, or a port on loopback.
    pub address: String,
    /// The token that every request needs. Without one, the daemon makes its own.
    pub token: Option<SecretString>,
}

pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    given_token: Option<ApiToken>,
}

impl ListenConfig {
    pub async fn bind(self) -> Result<HttpServer> {
        let address = resolve(&self.address).await?;
        let given_token = self.token.map(ApiToken::given).transpose()?;
        let cannot_listen = || format!("cannot listen on {address}; give --listen another address");
        let listener = TcpListener::bind(address).await.with_context(cannot_listen)?;
        Ok(HttpServer { address: listener.local_addr()?, listener, given_token })
    }
}

async fn resolve(text: &str) -> Result<SocketAddr> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok((ip, DEFAULT_PORT).into());
    }
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = tokio::net::lookup_host(text).await.ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    let help = format!("Write it like 127.0.0.1:{DEFAULT_PORT}.");
    Ok(found.ok_or(UserError::new(format!("`{text}` is not an address to listen on"), help))?)
}

impl HttpServer {
    /// Serves in the background, until `stop`. The sites must be open, as a token may be kept beside a ledger.
    pub async fn start(mut self, sites: Arc<SiteRegistry>, stop: CancellationToken) -> Result<()> {
        let state_folders: Vec<_> = sites.all().iter().map(|watched| watched.config().state_folder()).collect();
        let token = match self.given_token.take() {
            Some(token) => token,
            None => ApiToken::read_or_create(&state_folders).await?,
        };
        let (url, count) = (format!("http://{}/", self.address), state_folders.len());
        match &token.file {
            Some(file) => info!(event = "listening", url, sites = count, token_file = %file.display()),
            None => info!(event = "listening", url, sites = count),
        }
        // A log is kept and shipped elsewhere, so only a terminal gets the token itself.
        if token.file.is_some() && std::io::stderr().is_terminal() {
            let link = sign_in_link(self.address, token.secret.expose());
            let _ = writeln!(std::io::stderr(), "Sign in to the dashboard: {link}");
        }
        tokio::spawn(self.serve(ApiState { sites, token }, stop));
        Ok(())
    }

    async fn serve(self, state: ApiState, stop: CancellationToken) {
        let service = TowerToHyperService::new(super::router(Arc::new(state)));
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        let next = async || (slots.clone().acquire_owned().await, self.listener.accept().await);
        while let Some((slot, accepted)) = stop.run_until_cancelled(next()).await {
            let Ok((stream, peer)) = accepted else {
                // Out of descriptors, most likely, which takes a moment to pass.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let service = service.clone();
            let with_peer = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(ConnectInfo(peer));
                service.call(request)
            });
            let connection = http.serve_connection(TokioIo::new(stream), with_peer);
            tokio::spawn(async move {
                // A client may hang up whenever it likes.
                let _ = connection.await;
                drop(slot);
            });
        }
    }
}

/// The token is in the fragment, which a browser sends to no server.
fn sign_in_link(mut address: SocketAddr, token: &str) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let token: String = url::form_urlencoded::byte_serialize(token.as_bytes()).collect();
    format!("http://{address}/#token={token}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_port_alone_means_loopback() {
        for address in ["127.0.0.1:1", "[::1]:1", "::1", "7000", ":7000", "http://127.0.0.1:7000/"] {
            assert!(resolve(address).await.unwrap().ip().is_loopback(), "{address}");
        }
        assert_eq!(resolve("192.0.2.1").await.unwrap().to_string(), "192.0.2.1:7878");
    }

    #[test]
    fn the_sign_in_link_is_one_that_a_browser_can_open() {
        assert_eq!(sign_in_link("0.0.0.0:7878".parse().unwrap(), "a&b"), "http://127.0.0.1:7878/#token=a%26b");
    }
}
