<?php
/**
 * Loads what checks a post as it is published.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-draft.php';
require_once __DIR__ . '/class-sitemend-link-targets.php';
require_once __DIR__ . '/class-sitemend-post-lint.php';
require_once __DIR__ . '/class-sitemend-finding-text.php';
require_once __DIR__ . '/class-sitemend-held-text.php';
require_once __DIR__ . '/class-sitemend-classic-notice.php';
require_once __DIR__ . '/class-sitemend-editor-panel.php';
require_once __DIR__ . '/class-sitemend-rest-gate.php';
require_once __DIR__ . '/class-sitemend-form-gate.php';
require_once __DIR__ . '/class-sitemend-refusal-setting.php';
require_once __DIR__ . '/class-sitemend-page-checks.php';

add_action( 'rest_api_init', array( 'Sitemend_Editor_Panel', 'add_routes' ) );
add_action( 'enqueue_block_editor_assets', array( 'Sitemend_Editor_Panel', 'enqueue' ) );
add_action( 'edit_form_top', array( 'Sitemend_Classic_Notice', 'show_in_editor' ) );
add_action( 'admin_notices', array( 'Sitemend_Classic_Notice', 'show_in_list' ) );
add_action( 'admin_post_' . Sitemend_Held_Text::DISCARD, array( 'Sitemend_Held_Text', 'discard' ) );

add_action( 'rest_api_init', array( 'Sitemend_Rest_Gate', 'add_filters' ), PHP_INT_MAX );
add_action( 'xmlrpc_call', array( 'Sitemend_Form_Gate', 'note_remote_call' ) );
add_filter( 'wp_insert_post_data', array( 'Sitemend_Form_Gate', 'guard' ), PHP_INT_MAX, 2 );
add_action( 'post_updated', array( 'Sitemend_Form_Gate', 'release_held_text' ) );
add_filter( 'redirect_post_location', array( 'Sitemend_Form_Gate', 'without_success_message' ) );

add_action( 'admin_init', array( 'Sitemend_Refusal_Setting', 'register' ) );
add_action( 'added_option', array( 'Sitemend_Refusal_Setting', 'note_change' ) );
add_action( 'updated_option', array( 'Sitemend_Refusal_Setting', 'note_change' ) );
add_action( 'delete_option', array( 'Sitemend_Refusal_Setting', 'note_disconnection' ) );
add_action( 'deleted_option', array( 'Sitemend_Refusal_Setting', 'note_change' ) );
add_action( 'deactivated_plugin', array( 'Sitemend_Refusal_Setting', 'note_deactivation' ) );

add_action( 'save_post', array( 'Sitemend_Page_Checks', 'note_saved' ) );
add_action( 'shutdown', array( 'Sitemend_Page_Checks', 'ask_for_check' ), PHP_INT_MAX );
add_action( Sitemend_Page_Checks::RETRY, array( 'Sitemend_Page_Checks', 'retry' ) );
