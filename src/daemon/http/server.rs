//! The listening socket, and the limits on each connection.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::App;
use crate::config::secret::Hidden;
use crate::daemon::sites::Sites;

const USUAL_PORT: u16 = 7878;
const SHORTEST_TOKEN: usize = 16;
const MOST_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's head, and so also for an idle connection.
const HEAD_TIME: Duration = Duration::from_secs(15);

/// Where to listen, and for whom.
pub struct Door {
    /// `HOST:PORT`, an IP address, or a port on loopback.
    pub address: String,
    pub token: Option<Hidden>,
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Hidden>,
}

impl Door {
    pub async fn open(self) -> Result<Server> {
        let address = resolve(&self.address).await?;
        check_token(address, self.token.as_ref().map(Hidden::expose))?;
        let listener = TcpListener::bind(address).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {address}; give --listen another address"))?;
        Ok(Server { address: listener.local_addr()?, listener, token: self.token })
    }
}

fn check_token(address: SocketAddr, token: Option<&str>) -> Result<()> {
    match token {
        None if !address.ip().to_canonical().is_loopback() => bail!(
            "{address} can be reached from other machines, and there is no token\nSet SITEMEND_TOKEN or --token-file \
                 (`openssl rand -hex 32` makes one), or listen on 127.0.0.1."
        ),
        Some(token) if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) => bail!(
            "a token is at least {SHORTEST_TOKEN} ASCII characters, with no space\nMake one with `openssl rand -hex 32`."
        ),
        _ => Ok(()),
    }
}

async fn resolve(text: &str) -> Result<SocketAddr> {
    let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok((ip, USUAL_PORT).into());
    }
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = tokio::net::lookup_host(text).await.ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.with_context(|| format!("`{text}` is not an address to listen on\nWrite it like 127.0.0.1:{USUAL_PORT}."))
}

impl Server {
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub async fn serve(self, sites: Arc<Sites>, stop: CancellationToken) {
        let service = TowerToHyperService::new(super::router(Arc::new(App { sites, token: self.token })));
        let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(MAX_HEAD_BYTES);
        let next = async || (places.clone().acquire_owned().await, self.listener.accept().await);
        while let Some((place, accepted)) = stop.run_until_cancelled(next()).await {
            let Ok((stream, _)) = accepted else {
                // Out of descriptors, most likely, which takes a moment to pass.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let connection = http.serve_connection(TokioIo::new(stream), service.clone());
            tokio::spawn(async move {
                // A client may hang up whenever it likes.
                let _ = connection.await;
                drop(place);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_loopback_does_without_a_token() {
        for address in ["127.0.0.1:1", "[::1]:1", "::1", "7000", ":7000", "http://127.0.0.1:7000/"] {
            assert!(check_token(resolve(address).await.unwrap(), None).is_ok(), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1"] {
            let address = resolve(address).await.unwrap();
            assert!(check_token(address, None).unwrap_err().to_string().contains("SITEMEND_TOKEN"));
            assert!(check_token(address, Some("short")).is_err());
            assert!(check_token(address, Some("0123456789abcdef")).is_ok());
        }
    }
}
