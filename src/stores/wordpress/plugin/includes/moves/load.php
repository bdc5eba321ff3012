<?php
/**
 * Loads what knows where an address went, and what sends visitors there.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-content.php';
require_once __DIR__ . '/class-sitemend-slugs.php';
require_once __DIR__ . '/class-sitemend-address.php';
require_once __DIR__ . '/class-sitemend-redirection.php';
require_once __DIR__ . '/class-sitemend-move-records.php';
require_once __DIR__ . '/class-sitemend-renames.php';
require_once __DIR__ . '/class-sitemend-redirects.php';
require_once __DIR__ . '/class-sitemend-redirect-routes.php';
require_once __DIR__ . '/class-sitemend-owners.php';
require_once __DIR__ . '/class-sitemend-lead.php';
require_once __DIR__ . '/class-sitemend-page-leads.php';
require_once __DIR__ . '/class-sitemend-media-leads.php';
require_once __DIR__ . '/class-sitemend-lead-routes.php';

Sitemend_Renames::add_hooks();
// WordPress guesses at priority 10.
add_action( 'template_redirect', array( 'Sitemend_Redirects', 'serve' ), 9 );
add_action( 'rest_api_init', array( 'Sitemend_Owners', 'add_routes' ) );
add_action( 'rest_api_init', array( 'Sitemend_Lead_Routes', 'add_routes' ) );
add_action( 'rest_api_init', array( 'Sitemend_Redirect_Routes', 'add_routes' ) );
