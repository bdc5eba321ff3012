<?php

/**
 * A must-use plugin that makes the test site what the tests of publishing need.
 */

declare(strict_types=1);

// The site may reach the daemon.
add_filter(
    'pre_http_request',
    fn ($stop, $request, $url) => parse_url($url, PHP_URL_HOST) === '127.0.0.1' ? false : $stop,
    99,
    3
);

// The crawler sees one private post, as a crawl with a login would.
add_filter('determine_current_user', function ($user) {
    $isCrawler = strpos($_SERVER['HTTP_USER_AGENT'] ?? '', 'sitemend/') !== false;
    return $isCrawler && strpos($_SERVER['REQUEST_URI'], '/secret-plans/') !== false ? 1 : $user;
}, 99);

add_filter('use_block_editor_for_post_type', fn (): bool => !isset($_COOKIE['classic']));
add_filter('pre_option_show_avatars', '__return_zero');
