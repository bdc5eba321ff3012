//! Which proxy, if any, a request goes through.

use anyhow::Result;
use reqwest::{ClientBuilder, NoProxy, Proxy};
use sitemend_base::address::{is_loopback, parse_server};
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_config::secrets::ReadSecret;
use url::Url;

/// The proxies for each scheme. It has no `Debug`, as a proxy's address may hold a password.
#[derive(Clone, Default)]
pub(super) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// The `NO_PROXY` list, where the proxies came from variables.
    except: Option<String>,
}

impl Proxies {
    pub(super) async fn read(config: &Config) -> Result<Self> {
        let Some(setting) = &config.crawl.proxy else { return Self::from_variables(|name| std::env::var(name).ok()) };
        let proxy = parse(setting.read(&config.folder, "crawl.proxy").await?.expose(), "`crawl.proxy`")?;
        Ok(Self { http: Some(proxy.clone()), https: Some(proxy), except: None })
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let read = |name: &str| {
            [name.to_lowercase(), name.into()].iter().filter_map(|name| variable(name)).find(|v| !v.trim().is_empty())
        };
        let proxy = |name| [name, "ALL_PROXY"].into_iter().find_map(|name| Some(parse(&read(name)?, name))).transpose();
        let except = read("NO_PROXY").unwrap_or_default();
        if except.split(',').any(|entry| entry.trim() == "*") {
            return Ok(Self::default());
        }
        // A proxy for the internet cannot reach this machine's own servers.
        let except = Some(format!("localhost,127.0.0.0/8,::1,{except}"));
        Ok(Self { http: proxy("HTTP_PROXY")?, https: proxy("HTTPS_PROXY")?, except })
    }

    pub(super) fn install(&self, builder: ClientBuilder) -> ClientBuilder {
        let proxies = [self.http.clone().map(Proxy::http), self.https.clone().map(Proxy::https)];
        proxies.into_iter().flatten().flatten().fold(builder.no_proxy(), |builder, proxy| {
            builder.proxy(proxy.no_proxy(self.except.as_deref().and_then(NoProxy::from_string)))
        })
    }

    /// Whether a proxy may carry this request, and so look its name up in our place.
    pub(crate) fn may_carry(&self, url: &Url) -> bool {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
        proxy.is_some() && !(self.except.is_some() && is_loopback(url))
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &str> {
        self.http.iter().chain(&self.https).filter_map(Url::host_str)
    }
}

fn parse(text: &str, origin: &str) -> Result<Url> {
    let help = "Write it like http://proxy.example.com:3128.";
    let proxy = parse_server(text, &["http", "https", "socks4", "socks5", "socks5h"]);
    Ok(proxy.ok_or_else(|| UserError::new(format!("{origin} is not a proxy's address"), help))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Proxies> {
        Proxies::from_variables(|name| variables.iter().find(|(key, _)| *key == name).map(|(_, v)| v.to_string()))
    }

    #[test]
    fn variables_apply_by_scheme_and_never_to_loopback() {
        let carries = |proxies: &Proxies, url: &str| proxies.may_carry(&url.parse().unwrap());
        let secure = from(&[("https_proxy", "proxy.example:3128")]).unwrap();
        assert!(carries(&secure, "https://example.com/"));
        assert!(!carries(&secure, "http://example.com/"));
        assert!(!carries(&secure, "https://127.0.0.1/"));
        let none = from(&[("ALL_PROXY", "socks5://proxy.example"), ("NO_PROXY", "*")]).unwrap();
        assert!(!carries(&none, "https://example.com/"));
    }

    #[test]
    fn a_bad_address_is_refused_without_showing_its_password() {
        let message = from(&[("HTTP_PROXY", "ftp://me:hunter2@proxy.example")]).err().unwrap().to_string();
        assert!(message.contains("HTTP_PROXY") && !message.contains("hunter2"), "{message}");
    }
}
