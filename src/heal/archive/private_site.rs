//! Tells whether a stranger would learn from a site's links what only its members can read. No I/O.

use sitemend_config::Config;
use sitemend_config::heal::DeadExternalPolicy;

/// Whether the public archive may be told of none of the site's links. Whoever sets `dead-external = "archive"` asks
/// for it to be told.
pub(super) fn keeps_links_private(config: &Config, is_on_public_network: bool) -> bool {
    (has_site_login(config) || !is_on_public_network) && config.heal.dead_external != DeadExternalPolicy::Archive
}

/// Whether requests to the site carry something that a stranger's do not. Any header may be a key.
pub(super) fn has_site_login(config: &Config) -> bool {
    let (crawl, site) = (&config.crawl, config.url());
    !(crawl.headers.is_empty() && crawl.cookies.is_empty() && site.username().is_empty())
        || crawl.basic_auth.is_some()
        || config.has_login_journey()
        || config.hosts.iter().any(|host| !host.headers.is_empty() && host.matches(site))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_a_header_or_a_private_network_keeps_links_private_unless_the_archive_is_asked_for() {
        for (settings, is_on_public_network, is_private) in [
            ("", true, false),
            ("", false, true),
            ("crawl.headers = { X-Key = 'k' }", true, true),
            ("crawl.cookies = { member = 'k' }", true, true),
            ("host = [{ name = 'example.com', headers = { X-Key = 'k' } }]", true, true),
            ("host = [{ name = 'example.org', headers = { X-Key = 'k' } }]", true, false),
        ] {
            let mut config: Config = toml::from_str(&format!("url = 'https://example.com/'\n{settings}")).unwrap();
            assert_eq!(keeps_links_private(&config, is_on_public_network), is_private, "{settings}");
            config.heal.dead_external = DeadExternalPolicy::Archive;
            assert!(!keeps_links_private(&config, is_on_public_network), "{settings}");
        }
    }
}
