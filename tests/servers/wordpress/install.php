<?php

/**
 * Installs an empty site with a user of each role. Runs in the site's folder, and prints their application passwords.
 */

// phpcs:disable PSR1.Files.SideEffects -- the installer needs this constant before it loads.

declare(strict_types=1);

define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = '127.0.0.1';
require 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Test site', 'admin', 'admin@example.test', true, '', 'admin-login');
foreach (get_posts(['post_type' => ['post', 'page'], 'post_status' => 'any']) as $sample) {
    wp_delete_post($sample->ID, true);
}
update_option('permalink_structure', '/blog/%postname%/');
delete_option('rewrite_rules');

$passwords = [];
foreach (['admin', 'editor', 'author'] as $name) {
    $user = username_exists($name) ?: wp_insert_user([
        'user_login' => $name,
        'user_pass' => "$name-login",
        'user_email' => "$name@example.test",
        'role' => $name,
    ]);
    [$passwords[$name]] = WP_Application_Passwords::create_new_application_password($user, ['name' => 'tests']);
}
echo json_encode($passwords);
