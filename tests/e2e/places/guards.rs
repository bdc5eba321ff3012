//! What the plugin's places refuse, and the awkward values that they must get right.

use serde_json::json;

use crate::support::wordpress::WordPress;

const THEME: &str = "<?php add_filter('the_content', function ($html) {
    $field = fn (string $key) => get_post_meta(get_the_ID(), $key, true);
    return $field('_door_code') ? \"$html <a href='{$field('source_url')}'>{$field('quote')}</a> {$field('tooltip')}\" : $html;
});";

#[test]
fn places_give_and_store_only_what_wordpress_would() {
    let site = WordPress::start();
    site.add_plugin("theme", THEME);
    assert_eq!(site.php(include_str!("guards.php").trim_start_matches("<?php")), json!([]));
}
