<?php

// Shows what a classic theme, ACF and Elementor would, and logs the requests to sitemend's plugin.

add_action('widgets_init', fn () => register_sidebar(['id' => 'side']));
add_action('wp_footer', function () {
    wp_nav_menu(['menu' => 'Footer', 'fallback_cb' => false]);
    dynamic_sidebar('side');
});
add_shortcode('cta', fn ($given, $text) => '<a href="' . esc_url($given['url']) . "\">$text</a>");
add_filter('the_content', function ($html) {
    $meta = fn (string $key) => get_post_meta(get_the_ID(), $key, true);
    if (!is_singular()) {
        return '';
    }
    if ($meta('_elementor_edit_mode')) {
        $widgets = array_column(json_decode($meta('_elementor_data'), true), 'settings');
        $draw = fn ($set) => $set['editor'] ?? "<a href=\"{$set['link']['url']}\">{$set['text']}</a>";
        $html = implode(array_map($draw, $widgets));
    }
    foreach (json_decode($meta('footnotes') ?: '[]', true) as $note) {
        $html .= "<p>{$note['content']}</p>";
    }
    $link = $meta('related');
    return $html . ($link ? "<p><a href=\"{$link['url']}\">{$link['title']}</a></p>" : '') . $meta('strapline');
}, 20);
add_filter('rest_pre_dispatch', function ($result, $server, $request) {
    $line = $request->get_method() . ' ' . $request->get_route() . "\n";
    file_put_contents(ABSPATH . 'requests.log', $line, FILE_APPEND);
    return $result;
}, 10, 3);
