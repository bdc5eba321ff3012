<?php

/**
 * Publishes the pages that tests/web/wordpress-admin.js decides on, and returns their ids by slug.
 */

declare(strict_types=1);

$link = fn (string $address, string $text): string => "<p>Before you go, read <a href=\"$address\">$text</a>.</p>";
$many = array_map(fn (int $number): string => $link("/zz-$number/", 'this'), range(10, 29));
$pages = [
    'tripods' => ['Choosing a tripod', '<p>Three legs are enough, &lt;img src=x onerror=alert(1)&gt; or not.</p>'],
    'night' => ['Night walks', $link('/old/legs/', 'Choosing a tripod') . "\n<!-- a note for editors -->"],
    'dawn' => ['Dawn walks', $link('/old/legs/', 'Choosing a tripod')],
    'fees' => ['Fees', $link('/prices/?a=1&amp;amp;b=&lt;b&gt;', 'the list')],
    'shop' => ['Shop', $link('/closed/', 'our offers')],
    'archive' => ['Archive', implode("\n", $many)],
];
$ids = [];
foreach ($pages as $slug => [$title, $content]) {
    $ids[$slug] = wp_insert_post([
        'post_type' => 'page',
        'post_status' => 'publish',
        'post_name' => $slug,
        'post_title' => $title,
        'post_content' => $content,
    ]);
}
update_option('show_avatars', 0);
return $ids;
