<?php
/**
 * Loads the page in wp-admin.
 *
 * @package sitemend
 */
