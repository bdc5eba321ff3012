<?php
/**
 * Loads what finds, reads and writes the places where a page's links and text are stored.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-cell.php';
require_once __DIR__ . '/class-sitemend-json-strings.php';
require_once __DIR__ . '/class-sitemend-serialized-strings.php';
require_once __DIR__ . '/class-sitemend-value.php';
require_once __DIR__ . '/class-sitemend-place.php';
require_once __DIR__ . '/class-sitemend-post-places.php';
require_once __DIR__ . '/class-sitemend-site-places.php';
require_once __DIR__ . '/class-sitemend-builders.php';
require_once __DIR__ . '/class-sitemend-query.php';
require_once __DIR__ . '/class-sitemend-place-search.php';
require_once __DIR__ . '/class-sitemend-theme-files.php';
require_once __DIR__ . '/class-sitemend-shown-fields.php';
require_once __DIR__ . '/class-sitemend-place-routes.php';

add_action( 'rest_api_init', array( 'Sitemend_Place_Routes', 'add_routes' ) );
add_action( 'init', array( 'Sitemend_Shown_Fields', 'watch_if_asked' ), 0 );
