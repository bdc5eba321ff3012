//! What the config and the site say of an address: whose it is, where it has moved, and whether it may be linked to.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::audit::{Site, Verdict};
use crate::config::Config;

/// A private page on these answers 404 to a stranger.
const CODE_HOSTS: [&str; 8] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "sr.ht",
    "gitea.com",
    "dev.azure.com",
    "huggingface.co",
];

/// Why an address cannot be taken for a known one.
pub enum NotKnown {
    Wrong(String),
    Unverified(String),
}

/// A redirect is no proof: WordPress sends an unknown address to any post with a similar one.
pub async fn answers_200(site: &Site, address: &Url) -> Result<(), NotKnown> {
    match site.check_link(address).await {
        Verdict::Alive { url, .. }
            if !same_page(without_fragment(&url).as_str(), without_fragment(address).as_str()) =>
        {
            Err(NotKnown::Wrong(format!("{address} redirects to {url}")))
        }
        Verdict::Alive { status: 200, .. } => Ok(()),
        Verdict::Alive { status, .. } => Err(NotKnown::Wrong(format!("{address} answers {status}, not 200"))),
        Verdict::Dead { reason, .. } => Err(NotKnown::Wrong(format!("{address} is dead ({reason})"))),
        Verdict::Unverified(why) | Verdict::Skipped(why) => {
            Err(NotKnown::Unverified(format!("{address} gave no good answer ({why})")))
        }
    }
}

/// The entry of `[redirects]` that names the target most exactly.
pub fn redirect(config: &Config, target: &Url) -> Option<Url> {
    let site = config.url();
    let rest = |url: &Url| url[url::Position::BeforeHost..].to_owned();
    let entry_for = |wanted: &Url| {
        let (_, new) = config
            .redirects
            .iter()
            .find(|(old, _)| site.join(old.trim()).is_ok_and(|old| same_page(&rest(&old), &rest(wanted))))?;
        site.join(new.trim()).ok()
    };
    let page = without_fragment(target);
    entry_for(target).or_else(|| entry_for(&page)).or_else(|| {
        let mut path = page.clone();
        path.set_query(None);
        let mut new = entry_for(&path)?;
        if new.query().is_none() {
            new.set_query(page.query());
        }
        Some(new)
    })
}

/// The same but for percent-encoding and a last slash.
pub fn same_page(one: &str, other: &str) -> bool {
    let plain = |address: &str| {
        let (path, rest) = address.split_at(address.find(['?', '#']).unwrap_or(address.len()));
        percent_decode_str(path.trim_end_matches('/')).chain(percent_decode_str(rest)).collect::<Vec<u8>>()
    };
    plain(one) == plain(other)
}

pub fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Under the site's address, in either scheme, with `www.` or without. The CMS knows nothing of the rest of its host.
pub fn is_own(site: &Url, address: &Url) -> bool {
    let host = |url: &Url| (url.host_str().map(|host| host.trim_start_matches("www.").to_owned()), url.port());
    let path = site.path();
    let scope = if path.rsplit('/').next().is_some_and(|last| last.contains('.')) {
        &path[..path.rfind('/').unwrap_or(0)]
    } else {
        path
    };
    let within = address
        .path()
        .strip_prefix(scope.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    host(site) == host(address) && within
}

pub fn may_unlink(config: &Config, address: &Url) -> bool {
    let host = address.host_str().unwrap_or_default();
    let is_code_host = CODE_HOSTS
        .iter()
        .any(|name| host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')));
    config
        .hosts
        .iter()
        .filter(|listed| listed.matches(address))
        .find_map(|listed| listed.unlink)
        .unwrap_or(!is_code_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(settings: &str) -> Config {
        let mut config: Config = toml::from_str(settings).unwrap();
        config.set_url(url("https://example.com/"));
        config
    }

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_redirect_matches_however_its_address_is_spelt() {
        let config = config("[redirects]\n'/old' = '/new'\n'/café/' = 'https://example.org/'\n'/a#b' = '/c#d'");
        for (target, new) in [
            ("https://example.com/old/", Some("https://example.com/new")),
            ("http://example.com/old?x=1#y", Some("https://example.com/new?x=1")),
            ("https://example.com/caf%c3%a9", Some("https://example.org/")),
            ("https://example.com/a#b", Some("https://example.com/c#d")),
            ("https://example.com/a", None),
            ("https://example.org/old", None),
        ] {
            assert_eq!(redirect(&config, &url(target)), new.map(url), "{target}");
        }
    }

    #[test]
    fn code_hosts_are_not_unlinked_unless_the_config_says_so() {
        let (default, allowed) = (config(""), config("[[host]]\nname = 'github.com'\nunlink = true"));
        assert!(
            !may_unlink(&default, &url("https://github.com/a/b"))
                && !may_unlink(&default, &url("https://gist.github.com/a"))
        );
        assert!(
            may_unlink(&default, &url("https://notgithub.com/"))
                && may_unlink(&allowed, &url("https://github.com/a/b"))
        );
    }

    #[test]
    fn the_rest_of_the_host_is_not_the_site() {
        let site = url("https://example.com/docs/");
        assert!(is_own(&site, &url("http://www.example.com/docs/a")));
        assert!(
            !is_own(&site, &url("https://example.com/docs-2/")) && !is_own(&site, &url("https://example.com:8/docs/"))
        );
    }
}
