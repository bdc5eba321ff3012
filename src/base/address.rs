//! Questions about one address that do not depend on which site is being checked.

use url::{Host, Position, Url};

/// Returns the host, with its port if that is not the scheme's default. It is the same for `http` and `https`.
pub fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Whether the address is one that can be requested: `http` or `https`.
pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Returns the domain that someone has registered for the address's host, or the host if it is under none.
pub fn registered_domain(url: &Url) -> Option<&str> {
    url.domain().and_then(psl::domain_str).or(url.host_str())
}

/// Whether the address names this machine, by its spelling alone.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => is_within_domain(name, "localhost"),
        None => false,
    }
}

/// Whether `host` is `domain` or one of its subdomains.
pub fn is_within_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Parses the address of a server, which must have one of `schemes`. An address that has no scheme gets the first.
pub fn parse_server(text: &str, schemes: &[&str]) -> Option<Url> {
    let text = text.trim();
    let whole = if text.contains("://") { text.into() } else { format!("{}://{text}", schemes.first()?) };
    Url::parse(&whole).ok().filter(|url| url.has_host() && schemes.contains(&url.scheme()))
}
