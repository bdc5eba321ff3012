<?php

/**
 * Plugin Name: sitemend
 * Description: Lets sitemend repair a post's content without overwriting anyone's edit or changing its dates.
 * Version: 1.2.0
 * Requires at least: 5.6
 * Requires PHP: 7.4
 * License: MIT
 */

// phpcs:disable PSR1.Files.SideEffects -- a must-use plugin is one file, which also has to hook itself in.

declare(strict_types=1);

namespace Sitemend;

use stdClass;
use WP_Error;
use WP_Post;
use WP_REST_Request;

// The second test allows for a site that has this both as a must-use plugin and as an uploaded one.
if (defined('ABSPATH') && !class_exists(Plugin::class, false)) {
    final class Plugin
    {
        /** Changes when a route's meaning does. */
        private const PROTOCOL = 1;

        private const MAX_OWNERS = 50;

        /** As many as the daemon takes in one request. */
        private const MAX_CHECKS = 1000;

        /** @var array<int, true> The posts that this request has saved. */
        private static array $saved = [];

        /** Post meta that shows the page to be made from something other than the post's content. */
        private const BUILDERS = [
            '_elementor_edit_mode' => 'Elementor',
            '_elementor_data' => 'Elementor',
            '_fl_builder_enabled' => 'Beaver Builder',
            '_et_pb_use_builder' => 'Divi',
            '_wpb_vc_js_status' => 'WPBakery',
            'panels_data' => 'SiteOrigin Page Builder',
            'ct_builder_shortcodes' => 'Oxygen',
            'ct_builder_json' => 'Oxygen',
            '_bricks_page_content_2' => 'Bricks',
            '_breakdance_data' => 'Breakdance',
            'brizy_enabled' => 'Brizy',
            'tcb_editor_enabled' => 'Thrive Architect',
            '_wpcom_is_markdown' => 'Jetpack Markdown',
        ];

        public static function addRoutes(): void
        {
            $isWriter = static fn (): bool => current_user_can('edit_posts') || current_user_can('edit_pages');
            $mayEdit = static fn (WP_REST_Request $request): bool => get_post((int) $request['id'])
                ? current_user_can('edit_post', (int) $request['id'])
                : $isWriter();
            $text = ['type' => 'string', 'required' => true];

            register_rest_route('sitemend/v1', '/status', [
                'callback' => [self::class, 'status'],
                // WordPress notes why an application password failed, but often too late to say so itself.
                'permission_callback' => static fn () => is_user_logged_in()
                    ? $isWriter()
                    : (rest_application_password_check_errors(null) ?? false),
                'args' => ['host' => ['type' => 'string', 'default' => '']],
            ]);
            register_rest_route('sitemend/v1', '/owners', [
                'callback' => [self::class, 'owners'],
                'permission_callback' => $isWriter,
                'args' => ['slug' => $text, 'post' => ['type' => 'integer', 'default' => 0]],
            ]);
            register_rest_route('sitemend/v1', '/documents/(?P<id>\d+)', [
                ['methods' => 'GET', 'callback' => [self::class, 'read'], 'permission_callback' => $mayEdit],
                [
                    'methods' => 'POST',
                    'callback' => [self::class, 'write'],
                    'permission_callback' => $mayEdit,
                    'args' => ['version' => $text, 'content' => $text],
                ],
            ]);
        }

        public static function noteSaved(int $id, WP_Post $post): void
        {
            $isPublic = $post->post_status === 'publish' && is_post_type_viewable($post->post_type);
            if ($isPublic && defined('SITEMEND_CHECK_URL')) {
                self::$saved[$id] = true;
            }
        }

        /** Runs last of all, when the posts are stored whole and caches have been purged. */
        public static function askForCheck(): void
        {
            $ids = array_slice(array_keys(self::$saved), 0, self::MAX_CHECKS);
            $pages = array_filter(array_map('get_permalink', $ids));
            if (!$pages) {
                return;
            }
            $login = defined('SITEMEND_CHECK_SECRET') ? ['Authorization' => 'Bearer ' . SITEMEND_CHECK_SECRET] : [];
            // The daemon answers before it checks, and one that is down must not keep an author waiting.
            $answer = wp_remote_post(SITEMEND_CHECK_URL, [
                'headers' => ['Content-Type' => 'application/json'] + $login,
                'body' => wp_json_encode(['pages' => array_values($pages)]),
                'timeout' => 2,
                'redirection' => 0,
            ]);
            $status = wp_remote_retrieve_response_code($answer);
            if ($status !== 202) {
                $why = $answer instanceof WP_Error ? $answer->get_error_message() : "it answered $status";
                error_log("sitemend: the daemon at SITEMEND_CHECK_URL took no check: $why");
            }
        }

        /** @return array{protocol: int, has_site: bool} `has_site`: a site of this network lives at `host`. */
        public static function status(WP_REST_Request $request): array
        {
            $host = preg_replace('/^www\./', '', strtolower($request['host']));
            $hasSite = $host !== '' && is_multisite()
                && get_sites(['domain__in' => [$host, "www.$host"], 'count' => true]) > 0;
            return ['protocol' => self::PROTOCOL, 'has_site' => $hasSite];
        }

        /**
         * Content travels as base64, which firewalls and output filters leave alone.
         *
         * @return array<string, string|null>|WP_Error
         */
        public static function read(WP_REST_Request $request)
        {
            $row = self::row((int) $request['id']);
            if ($row instanceof WP_Error) {
                return $row;
            }
            return [
                'type' => $row->post_type,
                'status' => $row->post_status,
                'title' => $row->post_title,
                'slug' => $row->post_name,
                'date' => $row->post_date_gmt,
                'modified' => $row->post_modified_gmt,
                'link' => (string) get_permalink((int) $row->ID),
                'edit' => admin_url("post.php?post=$row->ID&action=edit"),
                'content' => base64_encode($row->post_content),
                'version' => $row->version,
                'obstacle' => self::obstacle($row),
            ];
        }

        /** @return array{version: string}|WP_Error The version that this write left. */
        public static function write(WP_REST_Request $request)
        {
            global $wpdb;

            $id = (int) $request['id'];
            $row = self::row($id);
            if ($row instanceof WP_Error) {
                return $row;
            }
            $content = base64_decode($request['content'], true);
            if ($content === false) {
                return new WP_Error('sitemend_refused', 'the content is not base64', ['status' => 400]);
            }
            // In hex, because wpdb rejects all but ASCII in a query that names no table.
            $preview = $wpdb->get_row($wpdb->prepare(
                "SELECT SHA2(kept, 256) AS version, HEX(CONVERT(kept USING $row->sent_as)) AS bytes
                 FROM (SELECT CONVERT(CONVERT(UNHEX(%s) USING $row->sent_as) USING $row->stored_as) AS kept) AS p",
                bin2hex($content)
            ));
            if (!$preview) {
                return self::databaseError();
            }
            $obstacle = self::obstacle($row) ?? self::damage($content);
            // An old table silently stores a question mark for each character that it cannot hold.
            if (strcasecmp((string) $preview->bytes, bin2hex($content)) !== 0) {
                $obstacle ??= "the posts table ($row->stored_as) cannot hold the repaired text\nConvert it to utf8mb4.";
            }
            if ($obstacle !== null) {
                return new WP_Error('sitemend_refused', $obstacle, ['status' => 422]);
            }
            if (self::isOpenInEditor($id)) {
                return new WP_Error('sitemend_locked', 'someone has the post open in the editor', ['status' => 423]);
            }

            // One statement compares and writes, so it needs no transaction, which MyISAM lacks. It also passes by
            // wp_update_post, which would move the modified date, queue pings and tell subscribers.
            $changed = $wpdb->query($wpdb->prepare(
                "UPDATE $wpdb->posts SET post_content = %s
                 WHERE ID = %d AND post_status = 'publish' AND SHA2(post_content, 256) = %s",
                $content,
                $id,
                $request['version']
            ));
            if ($changed === false) {
                return self::databaseError();
            }
            // MySQL does not count a row that already has the new value.
            if ($changed === 0 && ($content !== $row->post_content || $request['version'] !== $row->version)) {
                return new WP_Error('sitemend_conflict', 'the post has changed since it was read', ['status' => 409]);
            }
            if ($changed > 0) {
                clean_post_cache($id);
                do_action('litespeed_purge_post', $id);
                do_action('sitemend_repaired', $id);
            }
            return ['version' => $preview->version];
        }

        /**
         * Every post, of any status, and every term that has this slug or had it, and the post with this number.
         *
         * @return array<int, array<string, string|bool>>|WP_Error
         */
        public static function owners(WP_REST_Request $request)
        {
            global $wpdb;

            $slug = sanitize_title_for_query($request['slug']);
            $found = $wpdb->get_results($wpdb->prepare(
                "SELECT ID, 0 AS former FROM $wpdb->posts
                 WHERE ID = %d OR (post_name <> '' AND post_name IN (%s, %s))
                 UNION SELECT post_id, meta_key = '_wp_old_slug' FROM $wpdb->postmeta
                 WHERE meta_key IN ('_wp_old_slug', '_wp_desired_post_slug') AND meta_value <> '' AND meta_value = %s",
                $request['post'],
                $slug,
                $slug . '__trashed',
                $slug
            ));
            if ($wpdb->last_error) {
                return self::databaseError();
            }
            // A draft has no slug yet. It will get one from its title.
            $unnamed = $wpdb->get_results(
                "SELECT ID, post_title, 0 AS former FROM $wpdb->posts
                 WHERE (post_name = '' OR LEFT(post_name, 9) = '__trashed') AND post_title <> ''
                 AND post_status <> 'auto-draft'"
            );
            if ($wpdb->last_error) {
                return self::databaseError();
            }
            $willHaveIt = static fn (stdClass $row): bool => $slug !== '' && sanitize_title($row->post_title) === $slug;

            $owners = [];
            foreach (array_merge($found, array_filter($unnamed, $willHaveIt)) as $row) {
                $post = get_post((int) $row->ID);
                if ($post && !in_array($post->post_type, ['revision', 'nav_menu_item'], true)) {
                    $owners[] = self::owner($post, (bool) $row->former);
                }
            }
            $terms = $slug === '' ? [] : get_terms(['slug' => $slug, 'hide_empty' => false, 'lang' => '']);
            foreach (is_array($terms) ? $terms : [] as $term) {
                $owners[] = ['type' => $term->taxonomy, 'title' => $term->name];
            }
            return array_slice($owners, 0, self::MAX_OWNERS);
        }

        /** @return array<string, string|bool> */
        private static function owner(WP_Post $post, bool $former): array
        {
            $owner = ['type' => $post->post_type, 'status' => $post->post_status, 'former' => $former];
            if (is_post_type_viewable($post->post_type) && current_user_can('read_post', $post->ID)) {
                $owner += ['title' => $post->post_title, 'link' => (string) get_permalink($post)];
            }
            return $owner;
        }

        /**
         * From the database, as an object cache may be behind it.
         *
         * @return stdClass|WP_Error
         */
        private static function row(int $id)
        {
            global $wpdb;

            $row = $wpdb->get_row($wpdb->prepare(
                "SELECT *, SHA2(post_content, 256) AS version, CHARSET(post_content) AS stored_as,
                 @@character_set_client AS sent_as FROM $wpdb->posts WHERE ID = %d",
                $id
            ));
            if ($wpdb->last_error) {
                return self::databaseError();
            }
            if (!$row || !is_post_type_viewable($row->post_type)) {
                return new WP_Error('sitemend_missing', "there is no post $id", ['status' => 404]);
            }
            return $row;
        }

        /** Why this post may not be written, if anything. */
        private static function obstacle(stdClass $row): ?string
        {
            if ($row->post_status !== 'publish') {
                return "the post is not published (its status is $row->post_status)";
            }
            foreach (self::BUILDERS as $key => $builder) {
                $value = get_post_meta((int) $row->ID, $key, true);
                if ($value && !in_array($value, ['off', 'false', '[]'], true)) {
                    return "the post is made with $builder, which keeps its own copy of the text\nRepair it there.";
                }
            }
            return self::damage($row->post_content);
        }

        /** A user may store here only what a save in the editor would let them store. */
        private static function damage(string $content): ?string
        {
            if (
                current_user_can('unfiltered_html')
                || wp_unslash(apply_filters('content_save_pre', wp_slash($content))) === $content
            ) {
                return null;
            }
            return "a save by this user would strip or alter some of the post's HTML\n"
                . 'Give sitemend a user who has the unfiltered_html capability, such as an editor.';
        }

        /** Unlike wp_check_post_lock, this counts a lock that the same user holds. */
        private static function isOpenInEditor(int $id): bool
        {
            $lockedAt = (int) get_post_meta($id, '_edit_lock', true);
            return $lockedAt > time() - (int) apply_filters('wp_check_post_lock_window', 150);
        }

        private static function databaseError(): WP_Error
        {
            return new WP_Error('sitemend_database', 'a database query failed; see the PHP log', ['status' => 500]);
        }
    }

    add_action('rest_api_init', [Plugin::class, 'addRoutes']);
    add_action('save_post', [Plugin::class, 'noteSaved'], 10, 2);
    add_action('shutdown', [Plugin::class, 'askForCheck'], PHP_INT_MAX);
}
