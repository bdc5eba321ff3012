<?php

/**
 * For PHP's own web server: what the rewrite rules of Apache or nginx do for WordPress.
 */

declare(strict_types=1);

// `reset` waits for the requests that hold this lock.
$requestLock = fopen($_SERVER['DOCUMENT_ROOT'] . '/../requests.lock', 'r');
flock($requestLock, LOCK_SH);

$folder = json_decode(file_get_contents($_SERVER['DOCUMENT_ROOT'] . '/../site.json'))->folder;
$requestedPath = rawurldecode(strtok($_SERVER['REQUEST_URI'], '?'));
if (!str_starts_with($requestedPath . '/', $folder . '/')) {
    http_response_code(404);
    return true;
}
$requested = $_SERVER['DOCUMENT_ROOT'] . $requestedPath;
if (is_file($requested) || is_file($requested . '/index.php')) {
    return false;
}
unset($_SERVER['PATH_INFO']);
$_SERVER['PHP_SELF'] = $_SERVER['SCRIPT_NAME'] = $folder . '/index.php';
$_SERVER['SCRIPT_FILENAME'] = $_SERVER['DOCUMENT_ROOT'] . $_SERVER['SCRIPT_NAME'];
require $_SERVER['SCRIPT_FILENAME'];
