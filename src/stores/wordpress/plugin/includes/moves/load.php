<?php
/**
 * Loads what knows where an address went.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-owners.php';

add_action( 'rest_api_init', array( 'Sitemend_Owners', 'add_routes' ) );
