//! Tells whether a stranger would learn from a site's links what only its members can read. No I/O.

use sitemend_config::Config;
use sitemend_config::heal::DeadExternalPolicy;

/// Whether the public archive may be told of none of the site's links. Whoever sets `dead-external = "archive"` asks
/// for it to be told.
pub(super) fn keeps_links_private(config: &Config, is_on_public_network: bool) -> bool {
    (config.has_site_login() || !is_on_public_network) && config.heal.dead_external != DeadExternalPolicy::Archive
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
