<?php
/**
 * Loads what checks a post as it is published.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-page-checks.php';

add_action( 'save_post', array( 'Sitemend_Page_Checks', 'note_saved' ), 10, 2 );
add_action( 'shutdown', array( 'Sitemend_Page_Checks', 'ask_for_check' ), PHP_INT_MAX );
