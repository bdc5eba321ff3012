//! With `guard = "checked"`, a post is written only if the REST API shows it as it is stored.

use crate::support::command::Project;
use crate::support::ledger::LedgerCommands;
use crate::support::wordpress::WordPress;

/// Hooks a block in after each heading. On a WordPress before 6.8, it does to the API's answers what that version does.
const HOOKING_PLUGIN: &str = r#"<?php
add_action('init', fn() => register_block_type('acme/share', ['block_hooks' => ['core/heading' => 'after']]));
if (version_compare($GLOBALS['wp_version'], '6.8', '<')) add_filter('rest_prepare_post', function ($response) {
    $response->data['class_list'] = [];
    if (isset($response->data['content']['raw'])) $response->data['content']['raw'] = preg_replace(
        '~<!-- wp:heading -->(.*?<!-- /wp:heading -->)~s',
        '<!-- wp:heading {"metadata":{"ignoredHookedBlocks":["acme/share"]}} -->$1<!-- wp:acme/share /-->',
        $response->data['content']['raw']
    );
    return $response;
});"#;

#[test]
fn wordpress_hooked_blocks_are_never_stored_by_a_repair() {
    let site = WordPress::start();
    site.remove_plugin("sitemend");
    site.add_plugin("share", HOOKING_PLUGIN);
    let text = "<!-- wp:paragraph -->\n<p>We met in a cafÃ© by the river.</p>\n<!-- /wp:paragraph -->";
    let heading = "<!-- wp:heading -->\n<h2>Lisbon</h2>\n<!-- /wp:heading -->";
    let hooked = format!("{heading}\n\n{text}");
    let posts = [site.post("hooked", &hooked), site.post("saved", &hooked), site.post("plain", text)];
    // An editor's save stores the hooked block, after which the API has nothing to add.
    let route = format!("/wp/v2/posts/{}", posts[1].id);
    let shown = site.rest("GET", &format!("{route}?context=edit"), serde_json::Value::Null);
    site.rest("POST", &route, serde_json::json!({ "content": shown["content"]["raw"] }));
    let stored = || posts.each_ref().map(|post| site.content(post.id));
    let before = stored();
    assert!(before[1].contains("wp:acme/share"));

    let project = Project::new();
    let start = format!("url = '{}'\nmode = 'heal'\nrender.mode = 'never'\ncrawl.external = false\n", site.url);
    project.write("sitemend.toml", start + &site.cms_section("editor") + "guard = 'checked'");
    project.sweep();
    let run = project.json(&["heal"])["run"].to_string();
    project.assert_bug("encoding-artifact: /blog/hooked/", "blocked", "hooked blocks");
    assert_eq!(stored(), [hooked, before[1].replace("Ã©", "é"), before[2].replace("Ã©", "é")]);
    project.run(&["undo", "--run", &run]).exits(0);
    assert_eq!(stored(), before);
}
