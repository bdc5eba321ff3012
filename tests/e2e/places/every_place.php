<?php

// Stores a link to /old/, and garbled text, in every kind of place. Some of them no page shows.

kses_remove_filters();
remove_filter('pre_term_description', 'wp_filter_kses');
$old = home_url('/old/');
$link = fn (string $text): string => "<a href=\"$old\">$text</a>";
$make = fn (string $title, array $fields = []): int => wp_insert_post(wp_slash($fields + [
    'post_title' => $title, 'post_status' => 'publish', 'post_content' => "<p>All about $title.</p>",
]));
$make('New', ['post_type' => 'page']);

$menu = wp_create_nav_menu('Footer');
$item = ['menu-item-title' => 'In the menÃ¼', 'menu-item-url' => $old, 'menu-item-status' => 'publish'];
wp_update_nav_menu_item($menu, 0, $item);
wp_update_nav_menu_item(wp_create_nav_menu('Unused'), 0, ['menu-item-title' => 'Never shown'] + $item);
$block = '<!-- wp:navigation-link {"label":"In the rÃ©gie","url":"' . $old . '"} /-->';
$make('Header', ['post_type' => 'wp_navigation', 'post_content' => $block]);
$widgets = [2 => ['content' => $link('In a widget')], 3 => ['content' => $link('Never shown')], '_multiwidget' => 1];
update_option('widget_custom_html', $widgets);
update_option('sidebars_widgets', ['side' => ['custom_html-2'], 'array_version' => 3]);
$part = $make('footer', ['post_type' => 'wp_template_part', 'post_content' => $link('In a template part')]);
wp_set_object_terms($part, get_stylesheet(), 'wp_theme');
wp_set_object_terms($part, 'footer', 'wp_template_part_area');

$term = wp_insert_term('Trips', 'category', ['description' => $link('In a description')])['term_id'];
$listing = '<!-- wp:term-description /--><!-- wp:query {"query":{"inherit":true}} --><div><!-- wp:post-template -->'
    . '<!-- wp:post-title {"isLink":true} /--><!-- wp:post-excerpt /--><!-- /wp:post-template --></div><!-- /wp:query -->';
wp_set_object_terms($make('category', ['post_type' => 'wp_template', 'post_content' => $listing]), get_stylesheet(), 'wp_theme');

$pattern = $make('Pattern', ['post_type' => 'wp_block', 'post_content' => $link('In a pattern')]);
$post = $make('The skipperâ€™s notes', [
    'post_name' => 'notes',
    'post_category' => [$term],
    'post_excerpt' => 'An excerpt with a soufflÃ©',
    'post_content' => "<p>{$link('In the content')} [cta url=\"$old\"]In a shortcode[/cta]</p><!-- wp:block {\"ref\":$pattern} /-->",
]);
wp_insert_comment(wp_slash(['comment_post_ID' => $post, 'comment_content' => $link('In a comment')]));
wp_insert_comment(wp_slash(['comment_post_ID' => $post, 'comment_content' => $link('Never shown'), 'comment_approved' => 0]));
add_post_meta($post, 'related', ['title' => 'In a field, soufflÃ©', 'url' => $old, 'key' => 'hunter2']);
add_post_meta($post, 'strapline', 'A plain field in a cafÃ©');
add_post_meta($post, 'never_shown', $old);
$note = json_encode([['content' => $link('In a footnote'), 'id' => 'n1']], JSON_UNESCAPED_SLASHES);
$wpdb->insert($wpdb->postmeta, ['post_id' => $post, 'meta_key' => 'footnotes', 'meta_value' => $note]);

$text = "<p>{$link('In Elementor')}, a crÃªpe</p>";
$built = $make('Built', ['post_content' => $text . $link('In a button')]);
add_post_meta($built, '_elementor_edit_mode', 'builder');
add_post_meta($built, '_elementor_data', wp_slash(json_encode([
    ['id' => 'a1', 'settings' => ['editor' => $text]],
    ['id' => 'a2', 'settings' => ['text' => 'In a button', 'link' => ['url' => $old], 'mailchimp_api_key' => 'hunter2']],
])));
return $built;
