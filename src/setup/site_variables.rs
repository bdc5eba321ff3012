//! The names of the environment variables that `init` gives each site for its secrets.

use sitemend_base::address::host_and_port;
use sitemend_base::site::SiteScope;
use url::Url;

/// Returns a site's own form of a variable, such as `WP_APP_PASSWORD_FOR_EXAMPLE_COM_NEWS`.
pub(super) fn name_for(plain: &str, site: &Url) -> String {
    let scope = SiteScope::around(site);
    let address = format!("{}{}", host_and_port(site), scope.root().path().trim_end_matches('/'));
    // `my-shop.example` and `my.shop.example` are two sites.
    let address = address.replace('-', "__").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{plain}_FOR_{}", address.to_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_site_gets_a_name_that_a_shell_accepts() {
        for (site, name) in [
            ("https://example.com/", "EXAMPLE_COM"),
            ("https://example.com/news/index.php", "EXAMPLE_COM_NEWS"),
            ("https://my-shop.example", "MY__SHOP_EXAMPLE"),
            ("https://my.shop.example", "MY_SHOP_EXAMPLE"),
            ("http://[::1]:8080/é", "___1__8080__C3_A9"),
        ] {
            assert_eq!(name_for("GHOST_ADMIN_KEY", &site.parse().unwrap()), format!("GHOST_ADMIN_KEY_FOR_{name}"));
        }
    }
}
