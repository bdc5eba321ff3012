<?php

// Asks the plugin for what it must refuse or get right, and lists the promises that it breaks.

$broken = [];
$expect = function (string $promise, bool $isKept) use (&$broken) {
    $isKept || $broken[] = $promise;
};
$ask = function (string $user, string $method, string $route, array $parameters): WP_REST_Response {
    wp_set_current_user(get_user_by('login', $user)->ID);
    $request = new WP_REST_Request($method, "/sitemend/v1/$route");
    $request->set_query_params($parameters);
    return rest_do_request($request);
};
$search = fn (string $user, array $words, bool $isAddress = false): array
    => $ask($user, 'POST', 'places/search', ['words' => $words, 'is_address' => $isAddress])->get_data();
$write = function (string $user, string $id, string $text, string $proof = '') use ($ask): int {
    $place = ['id' => $id, 'proof' => $proof];
    $version = $ask($user, 'GET', 'places', $place)->get_data()['version'] ?? '';
    return $ask($user, 'POST', 'places', $place + ['version' => $version, 'content' => base64_encode($text)])->get_status();
};
$make = fn (array $fields): int => wp_insert_post($fields + ['post_status' => 'publish', 'post_title' => 'A post']);
$post = $make(['post_author' => get_user_by('login', 'author')->ID, 'post_content' => 'Codes: 4710 4711 4712']);

// Custom fields, as the theme of `guards.rs` shows them.
$fields = ['quote' => '"Teh best"', 'source_url' => '/old/', 'tooltip' => 'Some help', '_door_code' => '4711'];
$rows = array_map(fn (string $key) => add_post_meta($post, $key, $fields[$key]), array_combine(array_keys($fields), array_keys($fields)));
$proofs = json_decode(file_get_contents(Sitemend_Shown_Fields::address($post, null)), true)['proofs'];
$writeField = fn (string $user, string $key, string $text): int
    => $write($user, "field:$rows[$key]:0:/", $text, $proofs["field:$rows[$key]:0:/"]);
$writeField('admin', 'quote', '"The café / bar"');
$expect('a quotation is not JSON', get_post_meta($post, 'quote', true) === '"The café / bar"');
$expect('a protected code cannot be guessed', !isset($proofs["field:{$rows['_door_code']}:0:/"]));
foreach (['javascript:go()', '&#106avascript:go()', 'java&Tab;script&colon;go()', '/a"b'] as $address) {
    $expect("an author cannot store $address", $writeField('author', 'source_url', $address) === 422);
    update_post_meta($post, 'source_url', '/old/');
}
foreach (['/wiki/Help:Links?at=1:2&b', 'https://example.org:8080/a', 'mailto:a@example.org', 'page#a:b'] as $address) {
    $expect("an author can store $address", $writeField('author', 'source_url', $address) === 200);
}
register_post_meta('post', 'tooltip', ['sanitize_callback' => 'sanitize_text_field']);
$expect("a field's sanitizer counts", $writeField('author', 'tooltip', '<b>Help</b>') === 422);
$expect('what it keeps is stored', $writeField('author', 'tooltip', 'More help') === 200);

$link = fn (string $address): string => "<a href=\"$address\" rel=\"nofollow ugc\">Here</a>";
$comment = 'comment:' . wp_insert_comment(['comment_post_ID' => $post, 'comment_content' => $link('/old/')]);
$expect("an author can repair a comment's link", $write('author', $comment, $link('/new/')) === 200);
$purges = did_action('litespeed_purge_post');
$write('admin', $comment, 'Thanks');
$expect("a comment's page is purged", did_action('litespeed_purge_post') === $purges + 1);
$expect('a text is not cut short', $write('admin', $comment, str_repeat('é', 40000)) === 422 || $wpdb instanceof WP_SQLite_DB);

// A search must not spell out what its user may not read.
$widget = '<a href="/seen/">Seen</a> [calendar key="hunter2" url="/hunter2.ics"] <!-- wp:rss {"feedURL":"/hunter2.xml"} /-->'
    . '<!-- wp:navigation-link {"label":"Menu","url":"/listed/"} /-->';
update_option('widget_block', [2 => ['content' => $widget]]);
register_sidebar(['id' => 'guarded']);
add_filter('sidebars_widgets', fn () => ['guarded' => ['block-2']]);
$found = fn (...$query): int => count($search(...$query)['places'] ?? []);
$expect('an editor is told of a widget', $found('editor', ['seen'], true) + $found('editor', ['listed'], true) === 2);
$expect('an editor cannot probe its settings', $found('editor', ['hunter2'], true) + $found('editor', ['hunter2']) === 0);
$expect('an administrator finds them', $found('admin', ['hunter2'], true) === 1);
for ($count = 0; $count < 210; $count++) {
    $wpdb->insert($wpdb->posts, ['post_title' => "Harbour $count", 'post_excerpt' => 'Swordfish', 'post_password' => $count < 205 ? 'x' : '']);
}
$expect('hidden matches do not show in the paging', $search('author', ['Swordfish']) === ['places' => []]);
$expect('nor do they fill an answer', $found('admin', ['Swordfish']) === 5);

$huge = $make([]);
$widgets = array_map(fn (int $at) => ['id' => "w$at", 'settings' => ['text' => 'Go', 'size' => ['unit' => 'px', 'sizes' => []]]], range(1, 15000));
add_post_meta($huge, '_elementor_edit_mode', 'builder');
$row = add_post_meta($huge, '_elementor_data', json_encode($widgets));
unset($widgets);
$peak = memory_get_peak_usage();
$expect('a large page is repaired', $write('admin', "meta:$row:0:/w15000/settings/text", 'Stop') === 200);
$expect('within the memory of a small host', memory_get_peak_usage() - $peak < 64 << 20);

// As for the administrator of one site in a network.
add_filter('map_meta_cap', fn ($needs, $capability) => $capability === 'unfiltered_html' ? ['do_not_allow'] : $needs, 10, 2);
$expect("the site's title stays escaped", $write('admin', 'option:blogname', 'A" onfocus="go()') === 422);
$expect('and can be repaired', $write('admin', 'option:blogname', 'Tea &amp; café') === 200);

foreach ($wpdb instanceof WP_SQLite_DB ? [] : ['utf8', 'latin1'] as $charset) {
    $wpdb->query("ALTER TABLE $wpdb->term_taxonomy CONVERT TO CHARACTER SET $charset");
    (fn () => $this->table_charset = $this->col_meta = [])->call($wpdb);
    $expect("a $charset table is searched for any text", isset($search('admin', ['чай😀'])['places']));
    $wpdb->query("ALTER TABLE $wpdb->term_taxonomy CONVERT TO CHARACTER SET $wpdb->charset COLLATE $wpdb->collate");
}
return $broken;
