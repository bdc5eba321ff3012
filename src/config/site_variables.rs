//! The names of the environment variables that `init` gives each site for its secrets.
//!
//! A script may run `init` and then export the plain `WP_APP_PASSWORD`. That still works, but only while nothing
//! shows that there is another site, whose password it might be.

use std::collections::BTreeSet;
use std::sync::Mutex;

use sitemend_base::address::host_and_port;
use sitemend_base::locked;
use sitemend_base::site::SiteScope;
use url::Url;

pub const WORDPRESS_PASSWORD: &str = "WP_APP_PASSWORD";
pub const GHOST_KEY: &str = "GHOST_ADMIN_KEY";
const SEPARATOR: &str = "_FOR_";

/// The variables that the configs of this process name.
static CONFIGURED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Returns a site's own form of a variable, such as `WP_APP_PASSWORD_FOR_EXAMPLE_COM_NEWS`.
pub fn name_for(plain: &str, site: &Url) -> String {
    let scope = SiteScope::around(site);
    let address = format!("{}{}", host_and_port(site), scope.root().path().trim_end_matches('/'));
    // `my-shop.example` and `my.shop.example` are two sites.
    let address = address.replace('-', "__").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{plain}{SEPARATOR}{}", address.to_ascii_uppercase())
}

/// Returns the plain variable that this one is a site's own form of.
pub(crate) fn plain_name(name: &str) -> Option<&'static str> {
    let (start, _) = name.split_once(SEPARATOR)?;
    [WORDPRESS_PASSWORD, GHOST_KEY].into_iter().find(|plain| *plain == start)
}

pub(crate) fn add_configured(name: &str) {
    locked(&CONFIGURED).insert(name.into());
}

/// Returns the variable to read for `name`: itself, or the plain one if only that is set and no other site is known.
pub(crate) fn to_read(name: &str) -> &str {
    let set: Vec<String> = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    choose(name, &set, &locked(&CONFIGURED))
}

fn choose<'n>(name: &'n str, set: &[String], configured: &BTreeSet<String>) -> &'n str {
    let Some(plain) = plain_name(name) else { return name };
    let is_only_one_set = set.iter().filter(|other| other.starts_with(plain)).eq([plain]);
    let is_only_site = configured.iter().all(|other| other == name || !other.starts_with(plain));
    if is_only_one_set && is_only_site { plain } else { name }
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
            assert_eq!(name_for(GHOST_KEY, &site.parse().unwrap()), format!("GHOST_ADMIN_KEY_FOR_{name}"));
        }
    }

    #[test]
    fn the_plain_variable_serves_only_a_site_that_is_alone() {
        let [plain, own, other] = [WORDPRESS_PASSWORD, "WP_APP_PASSWORD_FOR_A", "WP_APP_PASSWORD_FOR_B"];
        let chosen = |name: &'static str, set: &[&str], configured: &[&str]| {
            let set: Vec<String> = set.iter().map(ToString::to_string).collect();
            choose(name, &set, &configured.iter().map(ToString::to_string).collect())
        };
        assert_eq!(chosen(own, &[plain, "PATH"], &[own, GHOST_KEY]), plain);
        assert_eq!(chosen(own, &[], &[own]), own);
        assert_eq!(chosen(own, &[plain, own], &[own]), own);
        assert_eq!(chosen(own, &[plain, other], &[own]), own);
        assert_eq!(chosen(own, &[plain], &[own, other]), own);
        assert_eq!(chosen(own, &[plain], &[own, plain]), own);
        assert_eq!(chosen("WP_APP_PASSWORD_BLOG", &[plain], &[]), "WP_APP_PASSWORD_BLOG");
    }
}
