<?php

// phpcs:disable PSR1.Files.SideEffects -- WordPress has its config both define constants and start it.

$testSite = json_decode(file_get_contents(__DIR__ . '/../site.json'));

define('DB_HOST', 'localhost:' . $testSite->socket);
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', $testSite->origin . $testSite->folder);
define('WP_SITEURL', $testSite->origin . $testSite->folder);
define('WP_DEFAULT_THEME', 'twentytwentythree');
// Over plain http, only a local site accepts application passwords.
define('WP_ENVIRONMENT_TYPE', 'local');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');

$table_prefix = 'wp_';

require_once ABSPATH . 'wp-settings.php';
