//! The `former-hosts` setting: where the site used to be, or was tried out.

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

use crate::address::{host_and_port, is_web, parse_server};
use crate::error::UserError;

/// Hosts whose links are meant for this site.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct FormerHosts(Vec<FormerHost>);

/// A host's name, with its port if that is not 80 or 443. It stands for its `www.` twin too.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
struct FormerHost {
    written: String,
    host_and_port: String,
}

impl TryFrom<String> for FormerHost {
    type Error = UserError;

    fn try_from(written: String) -> Result<Self, UserError> {
        const EXAMPLE: &str = r#"name one host, like "old.example" or "staging.example:8080""#;
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let has_plain_host = |url: &Url| match url.host() {
            Some(Host::Domain(name)) => name.split('.').all(is_label),
            // A bare number, which may be a port, is read as an IPv4 address.
            _ => written.contains(['.', '[']),
        };
        let text = written.trim().strip_prefix("//").unwrap_or(written.trim());
        let url = parse_server(text, &["https", "http"]).filter(|url| has_plain_host(url) && !text.starts_with('/'));
        let url = url.ok_or_else(|| UserError::new("this is not the name of a host", EXAMPLE))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(UserError::new("a former host may not hold a user name or password", EXAMPLE));
        }
        let host_and_port = without_usual_port(host_and_port(&url)).to_owned();
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            let help =
                format!("write \"{host_and_port}\" if all of it was this site, or list its pages in [redirects]");
            return Err(UserError::new("a former host has no path", help));
        }
        Ok(Self { written, host_and_port })
    }
}

impl FormerHosts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the address is on a former host. The host of `site` never is one, though it may be the twin of one.
    pub fn contains(&self, url: &Url, site: &Url) -> bool {
        !self.is_empty() && is_web(url) && self.has_host(host_and_port(url), site)
    }

    /// Works like [`Self::contains`] on an address as [`Url`] spells it, and spares parsing it.
    pub fn contains_address(&self, address: &str, site: &Url) -> bool {
        if self.is_empty() {
            return false;
        }
        let after_scheme = address.strip_prefix("https://").or_else(|| address.strip_prefix("http://"));
        let host = after_scheme.and_then(|rest| rest.split('/').next()?.rsplit('@').next());
        host.is_some_and(|host| self.has_host(host, site))
    }

    fn has_host(&self, host: &str, site: &Url) -> bool {
        let host = without_usual_port(host);
        let is_twin =
            |former: &FormerHost| former.host_and_port.trim_start_matches("www.") == host.trim_start_matches("www.");
        host != without_usual_port(host_and_port(site)) && self.0.iter().any(is_twin)
    }

    /// Returns the entry that names the site's present host, as it is written.
    pub fn naming(&self, site: &Url) -> Option<&str> {
        let own = without_usual_port(host_and_port(site));
        self.0.iter().find(|former| former.host_and_port == own).map(|former| former.written.as_str())
    }
}

fn without_usual_port(host: &str) -> &str {
    host.strip_suffix(":80").or_else(|| host.strip_suffix(":443")).unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_former(entry: &str, address: &str) -> bool {
        let hosts = FormerHosts(vec![entry.to_owned().try_into().unwrap()]);
        let [url, site] = [address, "https://example.com/"].map(|text| Url::parse(text).unwrap());
        assert_eq!(hosts.contains(&url, &site), hosts.contains_address(url.as_str(), &site), "{address}");
        hosts.contains(&url, &site)
    }

    #[test]
    fn a_host_is_read_as_people_type_it() {
        for entry in ["old.example", " OLD.Example/ ", "http://old.example/", "//www.old.example", "old.example:80"] {
            for address in ["http://old.example/a", "https://ann@www.old.example:443/a@b"] {
                assert!(is_former(entry, address), "{entry} {address}");
            }
        }
        assert!(
            is_former("bücher.example", "http://xn--bcher-kva.example/") && is_former("[::1]:81", "http://[::1]:81/")
        );
    }

    #[test]
    fn another_port_a_subdomain_and_the_site_itself_are_not_meant() {
        for (entry, address) in [
            ("old.example", "http://old.example:8080/"),
            ("old.example:8080", "http://old.example/"),
            ("old.example", "http://shop.old.example/"),
            ("old.example", "http://old.example@example.org/"),
            ("old.example", "ftp://old.example/"),
            ("www.example.com", "http://example.com/"),
        ] {
            assert!(!is_former(entry, address), "{entry} {address}");
        }
        assert!(is_former("www.example.com", "http://www.example.com/"));
    }

    #[test]
    fn nonsense_is_refused() {
        for entry in
            ["", "8080", "/old", "a b", "a,b", "*.old.example", "old.example/blog", "ftp://a.b", "a:b@c.d", "a.b:x"]
        {
            assert!(FormerHost::try_from(entry.to_owned()).is_err(), "{entry}");
        }
    }
}
