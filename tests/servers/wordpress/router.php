<?php

/**
 * For PHP's own web server: what the rewrite rules of Apache or nginx do for WordPress.
 */

declare(strict_types=1);

$requested = $_SERVER['DOCUMENT_ROOT'] . rawurldecode(strtok($_SERVER['REQUEST_URI'], '?'));
if (is_file($requested) || is_file($requested . '/index.php')) {
    return false;
}
$folder = (string) getenv('WORDPRESS_FOLDER');
if (!str_starts_with($_SERVER['REQUEST_URI'], $folder . '/')) {
    http_response_code(404);
    return true;
}
unset($_SERVER['PATH_INFO']);
$_SERVER['PHP_SELF'] = $_SERVER['SCRIPT_NAME'] = $folder . '/index.php';
$_SERVER['SCRIPT_FILENAME'] = $_SERVER['DOCUMENT_ROOT'] . $_SERVER['SCRIPT_NAME'];
require $_SERVER['SCRIPT_FILENAME'];
