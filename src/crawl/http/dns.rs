//! Name lookups: which addresses a request may connect to, and whether a domain is really missing.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use dns_lookup::LookupErrorKind;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::http::network_zone::NetworkZone;

/// A name that always exists. While it does not resolve, the resolver's "no such name" means nothing.
pub const CONTROL_DOMAIN: &str = "example.com";
/// Endings that only some networks can resolve.
const LOCAL_ENDINGS: &[&str] =
    &["arpa", "corp", "home", "i2p", "internal", "intranet", "lan", "local", "localdomain", "onion", "test"];
/// Endings under which no name has ever existed.
const RESERVED_ENDINGS: &[&str] = &["example", "invalid"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("no such domain")]
    NoSuchName,
    #[error("the name lookup failed")]
    Failed,
    #[error("the name leads to a private address")]
    Private,
}

/// A blocking lookup. Tests put their own in the system's place.
pub type DnsLookup = Arc<dyn Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync>;

pub(crate) fn system_lookup() -> DnsLookup {
    Arc::new(|name| match dns_lookup::lookup_host(name) {
        Ok(addresses) => Ok(addresses.collect()),
        Err(error) if matches!(error.kind(), LookupErrorKind::NoName) => Err(LookupError::NoSuchName),
        Err(_) => Err(LookupError::Failed),
    })
}

/// The client's resolver. The client connects only to what it returns, so a name cannot change its address after the
/// check.
#[derive(Clone)]
pub(crate) struct DnsResolver {
    pub lookup: DnsLookup,
    /// The innermost zone that requests may enter.
    pub innermost_zone: NetworkZone,
    /// The hosts of the user's proxies, which may be in any zone.
    pub proxy_hosts: Arc<[String]>,
}

impl DnsResolver {
    pub(crate) async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        let (lookup, name) = (self.lookup.clone(), name.to_owned());
        tokio::task::spawn_blocking(move || lookup(&name)).await.unwrap_or(Err(LookupError::Failed))
    }

    /// Finds the zone of the address's host. For a name it is the outermost, as the name's owner can add any inner one.
    pub(crate) async fn zone_of(&self, url: &Url) -> NetworkZone {
        if let Some(zone) = NetworkZone::of_literal(url) {
            return zone;
        }
        let addresses = self.addresses(url.host_str().unwrap_or_default()).await.unwrap_or_default();
        addresses.into_iter().map(NetworkZone::of).min().unwrap_or(NetworkZone::Public)
    }

    pub(crate) async fn permitted_addresses(&self, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        let addresses = self.addresses(name).await?;
        if addresses.iter().any(|&address| NetworkZone::of(address) > self.innermost_zone) {
            return Err(LookupError::Private);
        }
        Ok(addresses)
    }

    /// Whether "no such name" for this name is the word of the public DNS.
    pub(crate) async fn can_prove_missing(&self, name: &str) -> bool {
        public_ending(name).is_some() && self.addresses(CONTROL_DOMAIN).await.is_ok()
    }

    /// Whether the name could be registered, and leads to no private address.
    pub(crate) async fn is_public_name(&self, name: &str) -> bool {
        let is_public = |address: &IpAddr| NetworkZone::of(*address) == NetworkZone::Public;
        public_ending(name).is_some_and(|ending| !RESERVED_ENDINGS.contains(&ending))
            && self.addresses(name).await.unwrap_or_default().iter().all(is_public)
    }
}

/// Returns the name's last label, unless only some networks can resolve the name.
fn public_ending(name: &str) -> Option<&str> {
    let (_, ending) = name.trim_end_matches('.').rsplit_once('.')?;
    (!LOCAL_ENDINGS.contains(&ending)).then_some(ending)
}

impl Resolve for DnsResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let name = name.as_str();
            let addresses = match resolver.proxy_hosts.iter().any(|proxy| proxy == name) {
                // A proxy's missing name must not pass for the link's.
                true => resolver.addresses(name).await.map_err(|_| LookupError::Failed)?,
                false => resolver.permitted_addresses(name).await?,
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
