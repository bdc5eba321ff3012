<?php

/**
 * Keeps the test site from sending requests or mail.
 */

declare(strict_types=1);

add_filter('pre_http_request', fn (): WP_Error => new WP_Error('offline', 'The test site sends no requests.'));
add_filter('pre_wp_mail', '__return_true');
