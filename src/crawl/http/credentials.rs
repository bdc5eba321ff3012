//! The headers, cookies and passwords of the config, and the one place that decides who gets them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use sitemend_base::error::UserError;
use sitemend_base::settings::secret::TextOrSecret;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_config::crawl::HostConfig;
use sitemend_config::secrets::ReadSecret;
use url::Url;

use super::cookies::add_cookies;

#[derive(Clone)]
pub struct RequestCredentials {
    scope: SiteScope,
    site: HeaderMap,
    hosts: Vec<(HostConfig, HeaderMap)>,
}

impl RequestCredentials {
    pub async fn read(config: &Config) -> Result<Self> {
        let (crawl, folder) = (&config.crawl, &config.folder);
        let mut site = read_headers(&crawl.headers, folder, "crawl.headers").await?;
        for (name, setting) in &crawl.cookies {
            let key = format!("crawl.cookies.{name}");
            let cookie = format!("{name}={}", setting.read(folder, &key).await?.expose());
            add_cookies(&mut site, sensitive(&cookie, &key)?.as_bytes());
        }
        if let Some(basic) = &crawl.basic_auth {
            let key = "crawl.basic-auth.password";
            let pair = format!("{}:{}", basic.user, basic.password.read(folder, key).await?.expose());
            site.insert(AUTHORIZATION, sensitive(&format!("Basic {}", STANDARD.encode(pair)), key)?);
        }
        let mut hosts = Vec::new();
        for host in config.hosts.iter().filter(|host| !host.headers.is_empty()) {
            hosts.push((host.clone(), read_headers(&host.headers, folder, "host.headers").await?));
        }
        Ok(Self { scope: SiteScope::around(config.url()), site, hosts })
    }

    pub(crate) fn without_cookies(&self) -> Self {
        let mut credentials = self.clone();
        credentials.site.remove(COOKIE);
        credentials
    }

    /// Returns the headers for a request to `url`. The site's own go only to its exact scheme, host and port.
    pub fn headers_for(&self, url: &Url) -> HeaderMap {
        let host = self.hosts.iter().find(|(host, _)| host.matches(url));
        let mut headers = host.map(|(_, headers)| headers.clone()).unwrap_or_default();
        if !self.site.is_empty() && self.scope.is_own_origin(url) {
            headers.extend(self.site.clone());
        }
        headers
    }
}

async fn read_headers(settings: &BTreeMap<String, TextOrSecret>, folder: &Path, section: &str) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, setting) in settings {
        let key = format!("{section}.{name}");
        let name = HeaderName::try_from(name.trim())
            .with_context(|| format!("`{key}` does not name a header: use letters, digits and hyphens"))?;
        headers.insert(name, sensitive(setting.read(folder, &key).await?.expose(), &key)?);
    }
    Ok(headers)
}

fn sensitive(text: &str, key: &str) -> Result<HeaderValue> {
    let Ok(mut value) = HeaderValue::from_bytes(text.as_bytes()) else {
        let cause = format!("the value of `{key}` holds a line break or a control character");
        bail!(UserError::new(cause, "Keep it to one line."));
    };
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_header_goes_to_its_own_origin_alone() {
        let config: Config = toml::from_str(
            "url = 'https://example.com/docs/'\n[crawl]\nheaders = { X-Key = 'k' }\ncookies = { a = '1', b = '2' }\n\
             [[host]]\nname = 'api.example.org'\nheaders = { X-Token = 't' }",
        )
        .unwrap();
        let credentials = RequestCredentials::read(&config).await.unwrap();
        let sent = |url: &str| credentials.headers_for(&url.parse().unwrap());
        assert_eq!(sent("https://example.com/a")["cookie"], "a=1; b=2");
        assert_eq!(sent("https://api.example.org/").keys().collect::<Vec<_>>(), ["x-token"]);
        for other in ["http://example.com/", "https://example.com:8443/", "https://www.example.com/"] {
            assert!(sent(other).is_empty(), "{other}");
        }
    }
}
