//! The plugin's page in wp-admin, in Chromium and with a real daemon. The steps are in `tests/web/wordpress-admin.js`.

use serde_json::json;

use super::dashboard::browse;
use super::site_tokens::{add_neighbour, new_token};
use super::{Daemon, SITE};
use crate::support::command::Project;
use crate::support::in_repository;
use crate::support::wordpress::WordPress;

/// The test site sends no request unless a test lets it.
const ALLOW_LOOPBACK: &str = "<?php add_filter('pre_http_request', \
    fn ($stop, $request, $url) => parse_url($url, PHP_URL_HOST) === '127.0.0.1' ? false : $stop, 99, 3);";
const GIVE_NONCES: &str = "<?php add_action('wp_ajax_nonce', fn () => wp_die(wp_create_nonce($_GET['for'])));";

#[test]
fn colleagues_decide_and_undo_in_wp_admin_as_far_as_wordpress_lets_them() {
    let (wordpress, project) = (WordPress::start(), Project::new());
    let pages = in_repository("tests/e2e/daemon/wordpress_admin/pages.php");
    let ids = wordpress.php(&format!("return require '{}';", pages.display()));
    let contents = || ["night", "dawn", "fees", "shop"].map(|slug| wordpress.content(ids[slug].as_u64().unwrap()));
    let [night, dawn, fees, _] = contents();
    wordpress.add_plugin("loopback", ALLOW_LOOPBACK);
    wordpress.add_plugin("nonces", GIVE_NONCES);
    let configure = |mode: &str, user: &str| {
        let start =
            format!("url = '{}'\nmode = '{mode}'\ncrawl.external = false\nrender.mode = 'never'", wordpress.url);
        project.write("sitemend.toml", format!("{start}\n{}", wordpress.cms_section(user)));
    };
    configure("review", "admin");
    let _neighbour = add_neighbour(&project);
    let daemon = Daemon::start(&project, &["."]);
    let tokens = json!({
        "deciding": new_token(&project, &["add", "wordpress", "--deciding"]),
        "readOnly": new_token(&project, &["add", "client"]),
        "neighbours": new_token(&project, &["add", "wordpress", "--deciding", "--config", "neighbour.toml"]),
        "owners": daemon.token,
    });
    let take_steps = |part: &str| browse("wordpress-admin.js", &daemon, &[&wordpress.url, &tokens.to_string(), part]);
    daemon.wait_for("dispatched", 1);

    take_steps("as-administrator");
    let repointed = |content: &str| content.replace("/old/legs/", "/tripods/");
    let unlinked = "<p>Before you go, read our offers.</p>";
    let written = contents().map(|content| content.replace(&wordpress.url, "/"));
    assert_eq!(written, [repointed(&night), repointed(&dawn), fees.clone(), unlinked.into()]);
    let autoload = wordpress
        .php("return $wpdb->get_var(\"SELECT autoload FROM wp_options WHERE option_name = 'sitemend_daemon'\");");
    assert!(autoload == "no" || autoload == "off", "{autoload}");

    configure("heal", "editor");
    daemon.signal(libc::SIGHUP);
    daemon.until("the new user", || daemon.get(SITE)["wordpress"]["user"] == "editor");
    take_steps("as-editor");
    let [_, _, fees_now, shop_now] = contents();
    assert!(fees_now.contains("/shop/\">the list") && shop_now.contains("\"/closed/\""), "{fees_now} {shop_now}");
}
