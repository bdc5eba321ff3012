<?php
/**
 * Loads the page in wp-admin.
 *
 * @package sitemend
 */

require_once __DIR__ . '/class-sitemend-admin-access.php';
require_once __DIR__ . '/class-sitemend-admin-view.php';
require_once __DIR__ . '/class-sitemend-admin-html.php';
require_once __DIR__ . '/class-sitemend-admin-notice.php';
require_once __DIR__ . '/class-sitemend-connection.php';
require_once __DIR__ . '/class-sitemend-watched-site.php';
require_once __DIR__ . '/class-sitemend-decisions.php';
require_once __DIR__ . '/class-sitemend-causes-tab.php';
require_once __DIR__ . '/class-sitemend-approvals-tab.php';
require_once __DIR__ . '/class-sitemend-changes-tab.php';
require_once __DIR__ . '/class-sitemend-settings-tab.php';
require_once __DIR__ . '/class-sitemend-admin-page.php';

add_action( 'admin_menu', array( 'Sitemend_Admin_Page', 'add_to_menu' ) );
