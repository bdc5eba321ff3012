<?php
/**
 * Plugin Name: sitemend
 * Description: Lets sitemend repair links and text without overwriting anyone's edit, and checks posts before they are published.
 * Version: 2.0.0
 * Requires at least: 5.6
 * Requires PHP: 7.4
 * License: MIT
 * Text Domain: sitemend
 *
 * @package sitemend
 */

// A site may have this both as a must-use plugin and as an uploaded one.
if ( defined( 'ABSPATH' ) && ! defined( 'SITEMEND_VERSION' ) ) {
	define( 'SITEMEND_VERSION', '2.0.0' );

	require_once __DIR__ . '/includes/class-sitemend-rest.php';
	require_once __DIR__ . '/includes/class-sitemend-daemon.php';
	require_once __DIR__ . '/includes/places/load.php';
	require_once __DIR__ . '/includes/moves/load.php';
	require_once __DIR__ . '/includes/publishing/load.php';
	require_once __DIR__ . '/includes/admin/load.php';

	add_action( 'rest_api_init', array( 'Sitemend_Rest', 'add_routes' ) );
}
