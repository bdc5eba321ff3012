//! Name lookups: which addresses a request may connect to, and whether a domain is really missing.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use dns_lookup::LookupErrorKind;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::address::Zone;

/// A name that always exists. While it does not resolve, the resolver's "no such name" means nothing.
pub const CONTROL: &str = "example.com";
/// Endings that only some networks can resolve.
const LOCAL_ENDINGS: &[&str] =
    &["arpa", "corp", "home", "i2p", "internal", "intranet", "lan", "local", "localdomain", "onion", "test"];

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
pub type Lookup = Arc<dyn Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync>;

pub fn system() -> Lookup {
    Arc::new(|name| match dns_lookup::lookup_host(name) {
        Ok(addresses) => Ok(addresses.collect()),
        Err(error) if matches!(error.kind(), LookupErrorKind::NoName) => Err(LookupError::NoSuchName),
        Err(_) => Err(LookupError::Failed),
    })
}

/// The client connects only to what this returns, so a name cannot change its address after the check.
#[derive(Clone)]
pub struct Resolver {
    pub lookup: Lookup,
    /// The innermost zone that requests may enter.
    pub reach: Zone,
    /// The user's proxies, which may be anywhere.
    pub trusted: Arc<[String]>,
}

impl Resolver {
    pub async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        let (lookup, name) = (self.lookup.clone(), name.to_owned());
        tokio::task::spawn_blocking(move || lookup(&name)).await.unwrap_or(Err(LookupError::Failed))
    }

    /// The zone of a name: that of its outermost address, as its owner can add any inner one.
    pub async fn zone_of(&self, name: &str) -> Zone {
        self.addresses(name).await.unwrap_or_default().into_iter().map(Zone::of).min().unwrap_or(Zone::Public)
    }

    pub async fn permitted(&self, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        let addresses = self.addresses(name).await?;
        if addresses.iter().any(|&address| Zone::of(address) > self.reach) {
            return Err(LookupError::Private);
        }
        Ok(addresses)
    }

    /// Whether "no such name" for this name is the word of the public DNS.
    pub async fn can_condemn(&self, name: &str) -> bool {
        let ending = name.trim_end_matches('.').rsplit_once('.').map(|(_, ending)| ending);
        ending.is_some_and(|ending| !LOCAL_ENDINGS.contains(&ending)) && self.addresses(CONTROL).await.is_ok()
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let name = name.as_str();
            let addresses = match resolver.trusted.iter().any(|proxy| proxy == name) {
                // A proxy's missing name must not pass for the link's.
                true => resolver.addresses(name).await.map_err(|_| LookupError::Failed)?,
                false => resolver.permitted(name).await?,
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
